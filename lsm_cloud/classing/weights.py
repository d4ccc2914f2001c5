"""What the classes of one factor say about landslides, from two counts a class."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import entr

from lsm_cloud.errors import InputError

# Where a count is zero, this much of a landslide cell is added, with the stable cells that go with
# it at the overall density. Adding as much to both counts would make a small class without
# landslides look dangerous.
CORRECTION = 0.5


def class_weights(cells: ArrayLike, landslide_cells: ArrayLike) -> pd.DataFrame:
    """Give a table of weights, with a row for each class of one factor.

    `frequency_ratio` is the class's landslide density over that of all classes (Lee and Talib
    2005), and `information_value` its natural logarithm (Yin and Yan 1988). `w_plus`, `w_minus`,
    `contrast` and `studentised_contrast` are the weights of evidence (Bonham-Carter 1994).
    All are finite, and neutral for a class without cells. Without both landslides and other cells
    there is nothing to compare, and all are NaN.

    Parameters
    ----------
    cells : array_like
        The cells in each class, landslide cells included.
    landslide_cells : array_like
        The landslide cells in each class. Both counts may be weights.

    Examples
    --------
    >>> class_weights([900, 100], [20, 30])["frequency_ratio"].round(2).tolist()
    [0.44, 6.0]
    """
    cells, slid = np.asarray(cells, float), np.asarray(landslide_cells, float)
    if cells.shape != slid.shape or not np.all((slid >= 0) & (slid <= cells)):
        raise InputError("Each class needs a count of landslide cells between 0 and its `cells`.")
    stable = cells - slid
    odds = slid.sum() / stable.sum() if slid.any() and stable.any() else np.nan
    expected = cells * odds / (1 + odds)
    none = CORRECTION * (slid == 0)
    shrunk = (slid + none) / (expected + none)
    w_plus, inside = _evidence(slid, stable, odds)
    w_minus, outside = _evidence(slid.sum() - slid, stable.sum() - stable, odds)
    return pd.DataFrame(
        {
            "frequency_ratio": shrunk * ((slid > 0) | (cells == 0)),
            "information_value": np.log(shrunk),
            "w_plus": w_plus,
            "w_minus": w_minus,
            "contrast": w_plus - w_minus,
            "studentised_contrast": (w_plus - w_minus) / np.sqrt(inside + outside),
        }
    )


def _evidence(slid: np.ndarray, stable: np.ndarray, odds: float) -> tuple[np.ndarray, np.ndarray]:
    """The log of the odds of a landslide over the overall `odds`, and its variance."""
    added = CORRECTION * ((slid == 0) | (stable == 0))
    slid, stable = slid + added, stable + added / odds
    return np.log(slid / stable / odds), 1 / slid + 1 / stable


def index_of_entropy(cells: ArrayLike, landslide_cells: ArrayLike) -> float:
    """A factor's weight: how unevenly its classes hold landslides (Bednarik et al. 2010).

    With the frequency ratios of the S classes scaled to sum to 1, and H their entropy, it is
    (1 - H / log S) times the mean ratio: 0 where all classes are alike.

    Parameters
    ----------
    cells : array_like
        The cells in each class, landslide cells included.
    landslide_cells : array_like
        The landslide cells in each class.

    Examples
    --------
    >>> round(index_of_entropy([100, 100], [0, 10]), 6)
    1.0
    """
    ratios = class_weights(cells, landslide_cells)["frequency_ratio"].to_numpy()
    ratios = ratios[np.asarray(cells) > 0]
    if len(ratios) < 2:
        return 0.0
    return float((1 - entr(ratios / ratios.sum()).sum() / np.log(len(ratios))) * ratios.mean())


def value_entropy(values: ArrayLike, cells: ArrayLike = 1) -> float:
    """Sum -x ln x over all cells, x being the factor scaled to 0..1. It ignores the landslides.

    The Zigui study calls this the index of entropy.

    Parameters
    ----------
    values : array_like
        The factor's values.
    cells : array_like, optional
        The number of cells that hold each value.

    Examples
    --------
    >>> round(value_entropy([0, 5, 10]), 4)  # -0.5 ln 0.5
    0.3466
    """
    values = np.asarray(values, float)
    known = np.isfinite(values) & (np.asarray(cells) > 0)
    values, cells = values[known], np.broadcast_to(cells, known.shape)[known]
    if not len(values) or not np.ptp(values):
        return 0.0
    return float(np.sum(cells * entr((values - values.min()) / np.ptp(values))))
