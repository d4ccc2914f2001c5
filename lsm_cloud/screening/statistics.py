"""The tables that describe factors over every cell, from counts and sums that merge."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, combinations_with_replacement
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from lsm_cloud.classing.breaks import BREAKS, distinct, quantiles
from lsm_cloud.classing.classes import Classes
from lsm_cloud.classing.columns import Columns, kinds_of, text_as_codes
from lsm_cloud.classing.weights import class_weights, value_entropy
from lsm_cloud.errors import InputError, unknown
from lsm_cloud.screening.class_counts import ClassCounts, Known, barred, count_classes
from lsm_cloud.screening.defaults import CLASSES, CORRELATION, VIF
from lsm_cloud.screening.landslide_counts import count_landslides, landslide_evidence
from lsm_cloud.screening.moments import Planes, Quantiser, correlation
from lsm_cloud.screening.redundancy import cramers_v, redundant_factors, variance_inflation

# A continuous factor's rising values, and the cells that hold each.
Distribution = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class ClassCounter:
    """Counts the cells of each class, and sums the continuous factors and their products."""

    classes: Mapping[str, Classes]
    quantiser: Quantiser

    @classmethod
    def of(
        cls,
        factors: Mapping[str, Classes | Distribution],
        method: str,
        count: int,
        edges: Mapping[str, Sequence[float]],
    ) -> Self:
        """Cut each factor that comes as a distribution at its own `edges`, or else by `method`."""
        if method not in BREAKS:
            raise InputError(unknown("method", method, BREAKS))
        continuous = {n: f for n, f in factors.items() if not isinstance(f, Classes)}
        for name, given in edges.items():
            if name not in continuous:
                raise InputError(
                    f"edges: {unknown('continuous factor', name, map(str, continuous))}"
                )
            if not np.all(np.diff(given) > 0):
                raise InputError(f"edges: each of {name} must be greater than the one before.")
        classes = {
            name: factor
            if isinstance(factor, Classes)
            else Classes.between(
                edges[name] if name in edges else BREAKS[method](factor[0], count, factor[1])
            )
            for name, factor in factors.items()
        }
        limits = [values[[0, -1]] if len(values) else (0, 0) for values, _ in continuous.values()]
        return cls(classes, Quantiser.across(*np.array(limits, float).reshape(-1, 2).T))

    def count(self, values: Planes, group: np.ndarray) -> ClassCounts:
        """Count and sum `values` (factor, cell), given each cell's group."""
        classes = list(self.classes.values())
        rows = np.flatnonzero([one.kind == "continuous" for one in classes])
        return {**count_classes(values, classes, group), **self.quantiser.sums(values, rows)}


@dataclass(frozen=True)
class Statistics:
    """Factors over every cell or row. `describe` makes one from a table."""

    counter: ClassCounter
    distributions: Mapping[str, Distribution]
    totals: ClassCounts

    @cached_property
    def _slots(self) -> dict[str, slice]:
        """Where each factor's classes lie in the totals, less its slot for missing values."""
        classes = self.counter.classes
        ends = np.cumsum([one.slots for one in classes.values()])
        return {
            n: slice(end - classes[n].slots, end - 1) for n, end in zip(classes, ends, strict=True)
        }

    def summary(self) -> pd.DataFrame:
        """A row a factor: its `cells` and `missing` cells, and the moments and quartiles.

        Only a continuous factor has the last two.
        """
        counts = self.totals["by_group"].sum(axis=0)
        moments = zip(*self.counter.quantiser.mean_and_deviation(self.totals["own"]), strict=True)
        rows = []
        for name, slots in self._slots.items():
            row = {"factor": name, "kind": self.counter.classes[name].kind}
            row |= {"cells": counts[slots].sum(), "missing": counts[slots.stop]}
            if name in self.distributions:
                row["mean"], row["sd"] = next(moments)
                if row["cells"]:
                    found = quantiles(*self.distributions[name], np.linspace(0, 1, 5))
                    row |= dict(zip(("min", "q25", "median", "q75", "max"), found, strict=True))
            rows.append(row)
        numbers = ["mean", "sd", "min", "q25", "median", "q75", "max"]
        return pd.DataFrame(rows, columns=["factor", "kind", "cells", "missing", *numbers])

    def correlation(self) -> pd.DataFrame:
        """Pearson's r among the continuous factors, over the cells that have them all."""
        names = list(self.distributions)
        return pd.DataFrame(correlation(self.totals["joint"]), names, names)

    def association(self) -> pd.DataFrame:
        """Pearson's r for two continuous factors; else Cramér's V between their classes."""
        names = list(self._slots)
        matrix = self.correlation().reindex(index=names, columns=names).to_numpy(copy=True)
        size = self.totals["by_group"].shape[1]
        entries = self.totals["by_pair"], divmod(self.totals["pairs"], size)
        shared = sparse.csr_array(entries, shape=(size, size))
        for i, j in combinations_with_replacement(range(len(names)), 2):
            named, other = sorted((names[i], names[j]), key=self.distributions.__contains__)
            if named not in self.distributions:
                counts = shared[self._slots[named], self._slots[other]].toarray()
                matrix[i, j] = matrix[j, i] = cramers_v(counts)
        return pd.DataFrame(matrix, names, names)

    def pairs(self) -> pd.DataFrame:
        """The association as a row a pair: `factor`, `other`, `measure` and `value`."""
        names, matrix = list(self._slots), self.association().to_numpy()
        rows = []
        for (i, one), (j, other) in combinations(enumerate(names), 2):
            measure = "pearson" if {one, other} <= self.distributions.keys() else "cramers_v"
            rows.append((one, other, measure, matrix[i, j]))
        return pd.DataFrame(rows, columns=["factor", "other", "measure", "value"])

    def vif(self, among: Collection[str] | None = None) -> pd.DataFrame:
        """The `vif` and `tolerance` of each continuous factor, or of those `among` these."""
        names = [name for name in self.distributions if among is None or name in among]
        inflation = variance_inflation(self.correlation().loc[names, names])
        table = pd.DataFrame({"vif": inflation, "tolerance": 1 / inflation})
        return table.rename_axis("factor").reset_index()

    def redundant(
        self,
        correlation: float | None = CORRELATION,
        vif: float | None = VIF,
        prefer: Sequence[str] = (),
    ) -> pd.DataFrame:
        """The factors to drop, as `redundant_factors` finds them."""
        continuous = list(self.distributions)
        return redundant_factors(self.association(), continuous, correlation, vif, prefer)

    def counts(self, without: Iterable[int] = ()) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """The surveyed and the landslide cells of each class that these folds may learn from."""
        groups, counts = self.totals["groups"], self.totals["by_group"]
        allowed = groups & sum(map(barred, without)) == 0
        stable, slid = (
            counts[allowed & (groups & 3 == known)].sum(axis=0)
            for known in (Known.STABLE, Known.LANDSLIDE)
        )
        return {name: ((stable + slid)[at], slid[at]) for name, at in self._slots.items()}

    def classes(self, landslides: pd.DataFrame | None = None) -> pd.DataFrame:
        """A row for each class that holds surveyed cells: its limits, counts and weights.

        Parameters
        ----------
        landslides
            Cells of the landslides, with their factors and a `weight` that adds up to 1 for each
            landslide. With them, the classes are also weighed by their numbers of landslides.
        """
        parts = []
        for name, (cells, slid) in self.counts().items():
            one = self.counter.classes[name]
            part = pd.DataFrame(
                {"factor": name, "class": one.names, "above": np.nan, "up_to": np.nan}
            )
            if name in self.distributions:
                part["above"], part["up_to"] = [-np.inf, *one.edges], [*one.edges, np.inf]
            part = part.assign(cells=cells, landslide_cells=slid).join(class_weights(cells, slid))
            if landslides is not None:
                counted = count_landslides(one, landslides[name], landslides["weight"])
                part = part.join(landslide_evidence(cells, counted))
                part["code"] = one.edges if one.kind == "categorical" else np.nan
            parts.append(part[cells > 0])
        return pd.concat(parts, ignore_index=True)

    def value_entropy(self, name: str) -> float:
        """Over the values of a continuous factor, the codes of categories, or the directions."""
        if name in self.distributions:
            return value_entropy(*self.distributions[name])
        one, cells = (
            self.counter.classes[name],
            self.totals["by_group"][:, self._slots[name]].sum(0),
        )
        return value_entropy(one.edges if one.kind == "categorical" else [*range(8), np.nan], cells)


def describe(
    X: pd.DataFrame,
    y: ArrayLike | None = None,
    *,
    categorical: Columns = None,
    circular: Columns = None,
    method: str = "quantiles",
    count: int = CLASSES,
    edges: Mapping[str, Sequence[float]] | None = None,
    folds: ArrayLike | None = None,
) -> Statistics:
    """Describe the factors in a table: their moments, associations, VIFs and class weights.

    Parameters
    ----------
    X
        A row a cell and a column a factor. A column of text is categorical by itself.
    y
        1 for a landslide and 0 for another cell. Only the class weights need it.
    categorical
        The names or indices of further columns that hold classes.
    circular
        Those of the columns that hold directions in degrees, NaN on flat cells.
    method
        How a continuous factor is cut: `quantiles`, `equal_intervals`, `natural_breaks`.
    count
        The number of classes that it is cut into.
    edges
        Edges of your own, by column.
    folds
        A number from 0 up for each row, by which `Statistics.counts` can leave it out.

    Examples
    --------
    >>> X = pd.DataFrame({"slope": [5, 10, 30, 35], "rock": ["clay", "lime", "clay", "clay"]})
    >>> found = describe(X, [0, 0, 1, 1], edges={"slope": [20]})
    >>> found.classes().query("factor == 'slope'")["frequency_ratio"].tolist()
    [0.0, 2.0]
    """
    table, kinds, classes = read_table(X, categorical, circular)
    values = np.ascontiguousarray(table.to_numpy().T)
    distributions = {n: distinct(table[n]) for n, kind in kinds.items() if kind == "continuous"}
    factors = {name: classes.get(name) or distributions[name] for name in kinds}
    counter = ClassCounter.of(factors, method, count, edges or {})
    group = np.full(len(table), Known.STABLE) + (0 if y is None else read_labels(y, len(table)))
    if folds is not None:
        group |= barred(np.asarray(folds, np.int64))
    return Statistics(counter, distributions, counter.count(values, group))


def read_table(
    X: pd.DataFrame, categorical: Columns, circular: Columns
) -> tuple[pd.DataFrame, dict[str, str], dict[str, Classes]]:
    """The table as floats, each column's kind, and the classes of those that are not continuous."""
    table, levels = text_as_codes(pd.DataFrame(X))
    if not table.size or table.columns.has_duplicates:
        raise InputError("The table needs rows, and columns that each have a name of their own.")
    kinds = dict(zip(table, kinds_of(table.columns, levels, categorical, circular), strict=True))
    table = table.astype(np.float32 if (table.dtypes == np.float32).all() else float)
    classes = {}
    for place, (name, kind) in enumerate(kinds.items()):
        if kind == "circular":
            table[name] %= 360
            classes[name] = Classes.of_compass()
        elif kind == "categorical":
            codes = distinct(table[name])[0]
            names = map(str, levels[place]) if place in levels else map("{:.15g}".format, codes)
            classes[name] = Classes.of_codes(name, dict(zip(codes, names, strict=True)))
    return table, kinds, classes


def read_labels(y: ArrayLike, rows: int) -> np.ndarray:
    label = np.asarray(y).ravel()
    if len(label) != rows or not np.isin(label, (0, 1)).all():
        raise InputError(f"`y` needs a 1 (landslide) or a 0 for each of the {rows:,} rows.")
    return label.astype(np.int64)
