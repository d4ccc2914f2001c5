"""Factors cut into classes, as the bivariate models and the statistical trees see them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lsm_cloud.classing.breaks import BREAKS
from lsm_cloud.classing.classes import Classes
from lsm_cloud.errors import InputError, unknown
from lsm_cloud.models.fitting.sites import Sites

ClassNames = Mapping[str, Mapping[str, str]]


def factor_names(model: Any) -> list[str]:
    """The columns of a fitted model, or x0, x1 and so on where its table had no names."""
    unnamed = [f"x{column}" for column in range(model.n_features_in_)]
    return list(getattr(model, "feature_names_in_", unnamed))


def nominal_classes(sites: Sites, column: int, factor: str) -> Classes:
    """The categories that the sites hold, or the eight directions and flat ground."""
    if sites.circular[column]:
        return Classes.of_compass()
    codes = np.unique(sites.values[:, column]).tolist()
    return Classes.of_codes(factor, {code: f"{code:.15g}" for code in codes})


def cut(
    sites: Sites,
    factors: Sequence[str],
    count: int,
    method: str = "quantiles",
    edges: Mapping[str, Sequence[float]] | None = None,
) -> list[Classes]:
    """The classes of each column. One without `edges` of its own is cut by `method`."""
    edges = edges or {}
    nominal = sites.categorical | sites.circular
    continuous = [factor for factor, other in zip(factors, nominal, strict=True) if not other]
    if method not in BREAKS:
        raise InputError(f"breaks: {unknown('method', method, BREAKS)}")
    for factor, given in edges.items():
        if factor not in continuous:
            raise InputError(f"edges: {unknown('continuous factor', factor, continuous)}")
        if not (np.isfinite(given).all() and (np.diff(given) > 0).all()):
            raise InputError(f"edges: those of '{factor}' must be rising numbers, not {given}.")
    weight = sites.sample_weight

    def classes(column: int, factor: str) -> Classes:
        if nominal[column]:
            return nominal_classes(sites, column, factor)
        if factor in edges:
            return Classes.between(edges[factor])
        return Classes.between(BREAKS[method](sites.values[:, column], count, weight))

    return [classes(column, factor) for column, factor in enumerate(factors)]


def slots(classes: Classes, values: np.ndarray) -> np.ndarray:
    """Each value's class. A category unseen in training gets the spare last slot."""
    if classes.kind == "circular":
        with np.errstate(invalid="ignore"):
            values = values - 360 * np.floor(values / 360)
    found = classes.index(values)
    if classes.kind == "categorical":
        codes = classes.edges.astype(values.dtype)
        found[codes.take(found, mode="clip") != values] = len(codes)
    return found


def counts(slot: np.ndarray, label: np.ndarray, weight: np.ndarray, size: int) -> np.ndarray:
    """The weight of stable sites and of landslides in each of `size` slots, as two columns."""
    return np.bincount(2 * slot + label, weight, 2 * size).reshape(size, 2)


def class_names(model: Any, column: int, classes: Classes, given: ClassNames | None) -> list[str]:
    """What a column's classes are called: by the table's own text, by `given`, or by code."""
    if column in model.levels_:
        return [str(model.levels_[column][int(code)]) for code in classes.edges]
    named = (given or {}).get(factor_names(model)[column], {})
    return [named.get(code, code) for code in classes.names]
