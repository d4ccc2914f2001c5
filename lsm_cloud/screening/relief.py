"""Relief-F: a factor matters if it parts near neighbours of different classes, and not of one."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite, check_scalar, validate_data

from lsm_cloud.classing.columns import Columns, kinds_of, text_as_codes
from lsm_cloud.errors import InputError
from lsm_cloud.kernel import kernel
from lsm_cloud.spread import Spread

KINDS = ("continuous", "categorical", "circular")
# Candidates are held against a query so many at a time, which keeps them in the nearest cache.
BLOCK = 512
PAIRS_PER_TASK = 100_000_000
FLAT = -1.0


class ReliefF(BaseEstimator):
    """Relief-F (Kononenko 1994), with exact neighbours by the sum of the factors' differences.

    A difference runs from 0 to 1: the share of a continuous factor's range, 1 between two
    categories, and the angle over 180° between two directions, with 1 between flat ground (NaN)
    and any direction. Of equally near rows, the earlier is the neighbour.

    Neighbours are sought among all rows. Beyond `max_queries` rows, they are sought for a sample
    of that many, drawn by `random_state`. `categorical_features` and `circular_features` are
    column names or indices; text and pandas categories are categorical by themselves.

    After `fit`, `feature_importances_` holds each factor's weight, from -1 to 1, and `n_queries_`
    the number of rows behind it. Noise weighs about 0 if the classes are of equal size.
    """

    def __init__(
        self,
        n_neighbors: int = 10,
        *,
        categorical_features: Columns = None,
        circular_features: Columns = None,
        max_queries: int = 50_000,
        random_state: int | None = 0,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.categorical_features = categorical_features
        self.circular_features = circular_features
        self.max_queries = max_queries
        self.random_state = random_state

    def fit(self, X: Any, y: ArrayLike, spread: Spread = map) -> Self:
        """Weigh the factors. `spread` runs the pieces, and where it does so changes no digit."""
        for name in ("n_neighbors", "max_queries"):
            check_scalar(getattr(self, name), name, Integral, min_val=1)
        X, text = text_as_codes(X) if isinstance(X, pd.DataFrame) else (X, {})
        values, y = validate_data(self, X, y, dtype=np.float64, ensure_all_finite="allow-nan")
        check_classification_targets(y)
        names = list(getattr(self, "feature_names_in_", range(self.n_features_in_)))
        kinds = kinds_of(names, text, self.categorical_features, self.circular_features)
        kind = np.array([KINDS.index(one) for one in kinds])
        assert_all_finite(values[:, kind < 2], input_name="X")
        self.classes_, label = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("y holds only one class. Relief-F needs landslides and stable sites.")

        rows, columns = np.argsort(label, kind="stable"), np.argsort(kind, kind="stable")
        queries = np.arange(len(rows))
        if len(rows) > self.max_queries:
            drawn = check_random_state(self.random_state).permutation(len(rows))
            queries = np.sort(drawn[: self.max_queries])
        search = _Search.of(
            values[np.ix_(rows, columns)], label[rows], kind[columns], self.n_neighbors
        )
        length = int(np.clip(PAIRS_PER_TASK // len(rows), 256, 2048))
        pieces = [queries[start : start + length] for start in range(0, len(queries), length)]
        self.feature_importances_ = np.empty(len(columns))
        self.feature_importances_[columns] = sum(spread(search, pieces)) / len(queries)
        self.n_queries_ = len(queries)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


@dataclass(frozen=True)
class _Search:
    """Rows in order of class and columns in order of kind, scaled so that differences reach 1.

    Nearly every candidate is ruled out by its distance in 16-bit whole numbers, sixteen at a time.
    That distance errs by less than 1 a column, so all that it leaves in doubt are measured in full.
    """

    exact: np.ndarray
    rough: np.ndarray
    """(block, column, row), with `unit` for a difference of 1."""
    unit: int
    kinds: np.ndarray
    """Where the categorical and the circular columns start."""
    classes: np.ndarray
    """The row at which each class starts, and the number of rows."""
    neighbours: int

    @classmethod
    def of(cls, values: np.ndarray, label: np.ndarray, kind: np.ndarray, count: int) -> _Search:
        unit = 2**14 // len(kind)
        rough = np.zeros((len(kind), -(-len(values) // BLOCK) * BLOCK), np.int16)
        for column, whole, one in zip(values.T, rough[:, : len(values)], kind, strict=True):
            if KINDS[one] == "continuous":
                column -= column.min()
                column /= column.max() or 1
                whole[:] = column * unit
            elif KINDS[one] == "categorical":
                # Codes that fall together in 16 bits only make the rough distance shorter.
                whole[:] = np.unique(column, return_inverse=True)[1].astype(np.int16)
            else:
                column[:] = np.nan_to_num(column % 360 / 180, nan=FLAT)
                whole[:] = np.maximum(column, 0) * unit
        rough = np.ascontiguousarray(rough.reshape(len(kind), -1, BLOCK).transpose(1, 0, 2))
        classes = np.searchsorted(label, np.arange(label[-1] + 2))
        kinds = np.searchsorted(kind, [1, 2])
        return cls(np.ascontiguousarray(values), rough, unit, kinds, classes, count)

    def __call__(self, queries: np.ndarray) -> np.ndarray:
        """The sum over these rows of their misses' differences less their hits'."""
        sizes = np.diff(self.classes)
        own = np.searchsorted(self.classes, queries, "right") - 1
        total = np.zeros(self.exact.shape[1])
        for index, size in enumerate(sizes):
            shape = len(queries), min(self.neighbours, size)
            nearest, distances = np.full(shape, -1), np.full(shape, np.inf)
            first, end = self.classes[index : index + 2]
            _find(
                self.exact,
                self.rough,
                self.unit,
                self.kinds,
                first,
                end,
                queries,
                nearest,
                distances,
            )
            # A miss counts by its class's share of the rows that are not of the query's class.
            weight = np.where(own == index, -1, size / (sizes.sum() - sizes[own]))
            weight /= np.maximum((nearest >= 0).sum(axis=1), 1)
            _add_differences(self.exact, self.kinds, queries, nearest, weight, total)
        return total


@kernel(inline="always")
def _difference(a: float, b: float, column: int, categorical: int, circular: int) -> float:
    gap = abs(a - b)
    if column < categorical:
        return gap
    if column < circular or a == FLAT or b == FLAT:
        return 1.0 if gap else 0.0
    return min(gap, 2 - gap)


@kernel(inline="always")
def _gap(a: np.int16, b: np.int16) -> np.int16:
    gap = np.int16(a - b)
    return max(gap, np.int16(-gap))


@kernel
def _rough_distances(
    block: np.ndarray,
    query: np.ndarray,
    unit: int,
    categorical: int,
    circular: int,
    out: np.ndarray,
) -> None:
    out[:] = 0
    one, turn = np.int16(unit), np.int16(2 * unit)
    by_four = categorical - categorical % 4
    for f in range(0, by_four, 4):
        a, b, c, d = query[f], query[f + 1], query[f + 2], query[f + 3]
        for j in range(BLOCK):
            pair = _gap(block[f, j], a) + _gap(block[f + 1, j], b)
            out[j] += pair + _gap(block[f + 2, j], c) + _gap(block[f + 3, j], d)
    for f in range(by_four, len(query)):
        a = query[f]
        if f < categorical:
            for j in range(BLOCK):
                out[j] += _gap(block[f, j], a)
        elif f < circular:
            for j in range(BLOCK):
                out[j] += one if block[f, j] != a else np.int16(0)
        else:
            for j in range(BLOCK):
                gap = _gap(block[f, j], a)
                out[j] += min(gap, np.int16(turn - gap))


@kernel
def _find(
    exact: np.ndarray,
    rough: np.ndarray,
    unit: int,
    kinds: np.ndarray,
    first: int,
    end: int,
    queries: np.ndarray,
    nearest: np.ndarray,
    distances: np.ndarray,
) -> None:
    """Fill in each query's nearest other rows from `first` to `end`, the nearest first."""
    columns, last = exact.shape[1], nearest.shape[1] - 1
    categorical, circular = kinds[0], kinds[1]
    asked = np.empty((len(queries), columns), np.int16)
    for q in range(len(queries)):
        for f in range(columns):
            asked[q, f] = rough[queries[q] // BLOCK, f, queries[q] % BLOCK]
    about = np.empty(BLOCK, np.int16)
    for block in range(first // BLOCK, (end - 1) // BLOCK + 1):
        candidates = rough[block]
        for q in range(len(queries)):
            furthest = distances[q, last]
            if furthest == 0:
                continue
            _rough_distances(candidates, asked[q], unit, categorical, circular, about)
            doubt = np.int16(min(furthest * unit + columns + 1, 2**15 - 1))
            for start in range(0, BLOCK, 64):
                hits = np.int16(0)
                for j in range(64):
                    hits = np.int16(hits | np.int16(about[np.uint64(start + j)] < doubt))
                if not hits:
                    continue
                for j in range(start, start + 64):
                    if about[np.uint64(j)] >= doubt:
                        continue
                    row = block * BLOCK + j
                    if not first <= row < end or row == queries[q]:
                        continue
                    distance = 0.0
                    for f in range(columns):
                        a, b = exact[queries[q], f], exact[row, f]
                        distance += _difference(a, b, f, categorical, circular)
                    if distance < distances[q, last]:
                        place = last
                        while place and distance < distances[q, place - 1]:
                            distances[q, place] = distances[q, place - 1]
                            nearest[q, place] = nearest[q, place - 1]
                            place -= 1
                        distances[q, place], nearest[q, place] = distance, row
                        doubt = np.int16(min(distances[q, last] * unit + columns + 1, 2**15 - 1))


@kernel
def _add_differences(
    exact: np.ndarray,
    kinds: np.ndarray,
    queries: np.ndarray,
    nearest: np.ndarray,
    weight: np.ndarray,
    total: np.ndarray,
) -> None:
    for q in range(len(queries)):
        for row in nearest[q]:
            if row >= 0:
                for f in range(len(total)):
                    a, b = exact[queries[q], f], exact[row, f]
                    total[f] += weight[q] * _difference(a, b, f, kinds[0], kinds[1])
