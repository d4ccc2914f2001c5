"""Any fitted model over a Dataset of factors, lazily, through dask-ml's ParallelPostFit."""

import json
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr
from dask_ml.wrappers import ParallelPostFit
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from lsm_cloud.errors import InputError, unknown
from lsm_cloud.models.class_codes import Recoding, listing, match_classes
from lsm_cloud.models.classifiers.own import landslide_score
from lsm_cloud.models.trained import describe, match_factors, recode

CHUNK = 1024


@dataclass(frozen=True, eq=False)
class _Scorer:
    model: Any
    names: list[str]
    takes_gaps: bool
    recodings: Mapping[int, Recoding]

    def predict(self, values: np.ndarray) -> np.ndarray:
        known = np.isfinite(values)
        complete = known.any(axis=1) if self.takes_gaps else known.all(axis=1)
        score = np.full(len(values), np.nan, np.float32)
        if complete.any():
            table = values if complete.all() else values.T[:, complete].T
            if self.recodings:
                table = table.astype(np.result_type(table, np.float32), order="F")
                recode(table.T, self.recodings)
            if self.names:
                table = pd.DataFrame(table, columns=self.names, copy=False)
                for column, legend in _text_classes(self.model).items():
                    if column in self.recodings:
                        texts = {int(code): name for code, name in legend.items()}
                        texts[self.recodings[column].unseen] = ""
                        table.isetitem(column, table.iloc[:, column].map(texts))
            score[complete] = landslide_score(self.model, table)
        return score


def predict(model: Any, factors: xr.Dataset) -> xr.DataArray:
    """Score each cell with a model, as a float32 dask array on the factors' coordinates.

    The variables are taken by the names that the model was fitted with, or else all in their
    order. A cell that lacks one is NaN; only this package's models take flat ground's NaN aspect.
    A study's model matches classes by name, and refuses another cell size, kind or unit.

    Parameters
    ----------
    model
        A fitted scikit-learn classifier, such as `study.model`.
    factors
        A variable for each factor, such as `study.factors`.

    Examples
    --------
    >>> from lsm_cloud.models import create
    >>> model = create("logistic").fit(pd.DataFrame({"slope": [5, 10, 30, 40]}), [0, 0, 1, 1])
    >>> score = predict(model, xr.Dataset({"slope": (("y", "x"), [[8.0, 35.0]])}))
    >>> (score > 0.5).values.tolist()
    [[False, True]]
    """
    try:
        check_is_fitted(model)
    except NotFittedError as error:
        raise InputError(f"{type(model).__name__} is not fitted. Call its `fit` first.") from error
    named = [str(name) for name in getattr(model, "feature_names_in_", [])]
    names = named or list(map(str, factors.data_vars))
    for name in names:
        if name not in factors:
            known = map(str, factors.data_vars)
            raise InputError(
                f"The model needs a factor that is absent: {unknown('factor', name, known)}"
            )
    if len(names) != getattr(model, "n_features_in_", len(names)):
        raise InputError(
            f"The model was fitted on {model.n_features_in_} unnamed columns, and the Dataset has "
            f"{len(names)} variables. Select the same factors, in the same order."
        )
    recodings = _recodings(model, factors, names)
    layers = factors[names].to_dataarray("factor")
    if layers.chunks is None:
        layers = layers.chunk(CHUNK)
    cube = layers.data.rechunk({0: -1})
    # This package's models tell missing values from undefined ones by themselves.
    ours = type(model).__module__.startswith("lsm_cloud.")
    # As a task of its own, a large model is sent once to each worker, not with every chunk.
    scorer = dask.delayed(_Scorer(model, named, ours, recodings), traverse=False)
    table = da.reshape_blockwise(cube, (len(names), cube[0].size)).T
    score = ParallelPostFit(scorer, predict_meta=np.empty(0, np.float32)).predict(table)
    first = layers.isel(factor=0, drop=True)
    result = first.copy(data=da.reshape_blockwise(score, first.shape, chunks=cube.chunks[1:]))
    result.attrs, result.encoding = {}, {}
    if mapping := factors[names[0]].encoding.get("grid_mapping"):
        result.encoding["grid_mapping"] = mapping
    return result.rename("susceptibility")


def _recodings(model: Any, factors: xr.Dataset, names: list[str]) -> dict[int, Recoding]:
    """Check the factors against what the model knows of them, and match their classes."""
    learnt, texts = getattr(model, "factors_", {}), _text_classes(model)
    if not learnt and not texts:
        return {}
    size = _cell_size(factors)
    given = {name: describe(_attributes(factors[name]), size) for name in names}
    recodings = match_factors(learnt, given)
    for column, legend in texts.items():
        if "classes" not in given[name := names[column]]:
            raise InputError(
                f"The model learnt '{name}' as text, and nothing says which code is which class. "
                "Give the variable the attribute `classes`, such as {1: 'granite'}."
            )
        recodings[column] = match_classes(name, legend, given[name]["classes"])
    for column, recoding in recodings.items():
        if recoding.new and names[column] != "region":
            warnings.warn(
                f"The model never met {listing(recoding.new)} in '{names[column]}', and counts "
                "such ground as neither for nor against a landslide.",
                stacklevel=3,
            )
    return recodings


def _text_classes(model: Any) -> dict[int, dict[str, str]]:
    """A legend for each column that held text in the plain table that the model learnt from."""
    return {
        column: {str(code): name for code, name in enumerate(levels)}
        for column, levels in getattr(model, "levels_", {}).items()
        if all(isinstance(name, str) for name in levels)
    }


def _attributes(variable: xr.DataArray) -> dict[str, Any]:
    """Its attributes, with those that NetCDF makes us keep as JSON text read back."""
    attrs = dict(variable.attrs)
    for key in attrs.keys() & {"classes", "outlines", "settings"}:
        try:
            found = json.loads(attrs[key]) if isinstance(attrs[key], str) else attrs[key]
            attrs[key] = {str(name): value for name, value in found.items()}
        except (ValueError, AttributeError):
            raise InputError(
                f"The attribute `{key}` of '{variable.name}' is neither a dict nor one in JSON."
            ) from None
    return attrs


def _cell_size(factors: xr.Dataset) -> float | None:
    """The side of the cells that the values were made for, if the coordinates tell it."""
    x = np.unique(factors["x"]) if "x" in factors.coords else np.empty(0)
    stated = factors["spatial_ref"].attrs.get("GeoTransform") if "spatial_ref" in factors else None
    # A selection, such as every tenth cell, still lies on the centres of its own grid.
    west, size = map(float, stated.split()[:2]) if stated else (0, None)
    if size and np.allclose((x - west) / size % 1, 0.5, atol=0.01):
        return size
    return float(np.diff(x).min()) if len(x) > 1 and "x" in factors.dims else size
