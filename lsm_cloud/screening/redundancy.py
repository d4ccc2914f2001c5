"""How much factors repeat each other, and which of them to do without."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lsm_cloud.errors import InputError, unknown
from lsm_cloud.screening.defaults import CORRELATION, VIF

# Beyond this, what the other factors leave unexplained is no more than float32's rounding.
COLLINEAR = 1e10


def cramers_v(counts: ArrayLike) -> float:
    """Measure the association of two classed factors, from 0 to 1 (Cramér 1946).

    Parameters
    ----------
    counts
        The cells in each class of the one (rows) and of the other (columns). If either has a single
        class, the result is NaN.

    Examples
    --------
    >>> cramers_v([[30, 10], [10, 30]])
    0.5
    """
    counts = np.asarray(counts, float)
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    if min(counts.shape) < 2:
        return np.nan
    chance = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    chi_squared = ((counts - chance) ** 2 / chance).sum()
    return float(np.sqrt(chi_squared / counts.sum() / (min(counts.shape) - 1)))


def variance_inflation(correlation: pd.DataFrame) -> pd.Series:
    """Give each factor's variance inflation factor: 1 / (1 - R²) of its fit to the others.

    It is infinite for a factor that others determine exactly, and NaN for a constant.

    Parameters
    ----------
    correlation
        The square table of Pearson's r among the factors.

    Examples
    --------
    >>> names = ["slope", "tri"]
    >>> variance_inflation(pd.DataFrame([[1, 0.6], [0.6, 1]], names, names)).round(4).to_dict()
    {'slope': 1.5625, 'tri': 1.5625}
    """
    matrix = correlation.to_numpy()
    varies = np.isfinite(matrix.diagonal())
    variances, axes = np.linalg.eigh(matrix[varies][:, varies])
    inflation = np.full(len(matrix), np.nan)
    inflation[varies] = (axes**2 / np.maximum(variances, 1e-15)).sum(axis=1)
    inflation[inflation > COLLINEAR] = np.inf
    return pd.Series(np.maximum(inflation, 1), correlation.index, name="vif")


def redundant_factors(
    association: pd.DataFrame,
    continuous: Sequence[str] | None = None,
    correlation: float | None = CORRELATION,
    vif: float | None = VIF,
    prefer: Sequence[str] = (),
) -> pd.DataFrame:
    """List the factors to drop, with the `reason`, its `value` and what each is `displaced_by`.

    A factor is kept unless it is constant, is too closely associated with a kept one, or would
    raise a VIF among those kept too high. The landslides play no part.

    Parameters
    ----------
    association
        A square table of Pearson's r among continuous factors, else Cramér's V.
    continuous
        The names of the continuous factors; by default all.
    correlation
        The greatest absolute association between two kept factors, or None.
    vif
        The greatest variance inflation factor among those kept, or None.
    prefer
        The factors to consider first. The rest follow in the table's order.

    Examples
    --------
    >>> names = ["slope", "tri"]
    >>> redundant_factors(pd.DataFrame([[1, 0.9], [0.9, 1]], names, names), prefer=["tri"])
      factor       reason  value displaced_by
    0  slope  correlation    0.9          tri
    """
    names = list(association.columns)
    for name in prefer:
        if name not in names:
            raise InputError(f"prefer: {unknown('factor', name, map(str, names))}")
    continuous = names if continuous is None else continuous
    kept: list[str] = []
    dropped: list[tuple[Any, ...]] = []
    for name in dict.fromkeys([*prefer, *names]):
        strength = association.loc[name, kept].abs().fillna(0)
        numbers = [other for other in kept if other in continuous]
        if np.isnan(association.loc[name, name]):
            dropped.append((name, "constant", np.nan, None))
        elif correlation is not None and (strength > correlation).any():
            rival = strength.idxmax()
            reason = "correlation" if name in continuous and rival in continuous else "cramers_v"
            dropped.append((name, reason, association.loc[name, rival], rival))
        elif (
            vif is not None
            and name in continuous
            and (found := _inflates(association, numbers, name, vif))
        ):
            dropped.append((name, "vif", *found))
        else:
            kept.append(name)
    columns = ["factor", "reason", "value", "displaced_by"]
    return pd.DataFrame(dropped, columns=columns).astype({"value": float})


def _inflates(
    correlation: pd.DataFrame, kept: list[str], name: str, limit: float
) -> tuple[float, str] | None:
    """The highest VIF with `name` added, if too high, and the kept factor that most explains it."""
    together = [*kept, name]
    highest = variance_inflation(correlation.loc[together, together]).max()
    if not kept or highest <= limit:
        return None
    slopes = np.linalg.solve(correlation.loc[kept, kept], correlation.loc[kept, name])
    return highest, kept[np.abs(slopes).argmax()]
