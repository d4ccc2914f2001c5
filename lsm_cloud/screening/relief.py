"""Relief-F: a factor matters if it parts near neighbours of different classes, and not of one."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from distributed import Client
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite, check_scalar, validate_data

from lsm_cloud.classing.columns import Columns, kinds_of, text_as_codes
from lsm_cloud.errors import InputError
from lsm_cloud.kernel import kernel
from lsm_cloud.mapper import Mapper
from lsm_cloud.screening.clients import mapper_of

KINDS = ("continuous", "categorical", "circular")
# Rows are held against a query so many at a time, which keeps them in the nearest cache.
BLOCK = 512
PAIRS_PER_TASK = 100_000_000
MAX_QUERIES = 50_000
FLAT = -1.0


class ReliefF(BaseEstimator):
    """Relief-F (Kononenko 1994), with exact neighbours by the sum of the factors' differences.

    A difference runs from 0 to 1: the share of a continuous factor's range, 1 between two
    categories, and the angle over 180° between two directions, with 1 between flat ground (NaN)
    and any direction. Of equally near rows, the earlier is the neighbour.

    Parameters
    ----------
    n_neighbors
        The nearest hits, and the nearest misses, of each row.
    categorical_features
        The names or indices of the columns that hold classes. Text and pandas categories are
        categorical by themselves.
    circular_features
        Those of the columns that hold directions in degrees.
    max_queries
        Neighbours are sought among all rows, but for a sample of at most this many.
    random_state
        The seed of that sample.

    Attributes
    ----------
    feature_importances_
        Each factor's weight, from -1 to 1. Noise weighs about 0 if the classes are of equal size.
    n_queries_
        The number of rows behind those weights.

    Examples
    --------
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> ReliefF(n_neighbors=1).fit(X, [0, 0, 1, 1]).feature_importances_.tolist()
    [1.0, -1.0]
    """

    def __init__(
        self,
        n_neighbors: int = 10,
        *,
        categorical_features: Columns = None,
        circular_features: Columns = None,
        max_queries: int = MAX_QUERIES,
        random_state: int | None = 0,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.categorical_features = categorical_features
        self.circular_features = circular_features
        self.max_queries = max_queries
        self.random_state = random_state

    def fit(self, X: Any, y: ArrayLike, client: Client | None = None) -> Self:
        """Weigh the factors, here or on the workers of a dask `client`, which changes no digit."""
        for name in ("n_neighbors", "max_queries"):
            check_scalar(getattr(self, name), name, Integral, min_val=1)
        X, text = text_as_codes(X) if isinstance(X, pd.DataFrame) else (X, {})
        values, y = validate_data(self, X, y, dtype=np.float64, ensure_all_finite="allow-nan")
        check_classification_targets(y)
        names = list(getattr(self, "feature_names_in_", range(self.n_features_in_)))
        kinds = kinds_of(names, text, self.categorical_features, self.circular_features)
        assert_all_finite(values[:, np.not_equal(kinds, "circular")], input_name="X")
        self.classes_, label = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("y holds only one class. Relief-F needs landslides and stable sites.")

        given = self.n_neighbors, self.random_state, mapper_of(client), self.max_queries
        self.feature_importances_ = relief_weights(values, label, kinds, *given)
        self.n_queries_ = min(len(label), self.max_queries)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def relief_weights(
    values: np.ndarray,
    label: np.ndarray,
    kinds: Sequence[str],
    neighbours: int,
    seed: int | None,
    mapper: Mapper,
    max_queries: int = MAX_QUERIES,
) -> np.ndarray:
    """The weight of each column of float64 `values`, whose rows have classes numbered from 0."""
    kind = np.array([KINDS.index(one) for one in kinds])
    rows, columns = np.argsort(label, kind="stable"), np.argsort(kind, kind="stable")
    queries = np.arange(len(rows))
    if len(rows) > max_queries:
        queries = np.sort(check_random_state(seed).permutation(len(rows))[:max_queries])
    search = _Search.of(values[np.ix_(rows, columns)], label[rows], kind[columns], neighbours)
    length = int(np.clip(PAIRS_PER_TASK // len(rows), 256, 2048))
    pieces = [queries[start : start + length] for start in range(0, len(queries), length)]
    totals = sum(mapper(search, pieces), np.zeros(len(columns)))
    return totals[np.argsort(columns)] / len(queries)


@dataclass(frozen=True)
class _Search:
    """Finds the nearest hits and misses of rows, and sums their differences.

    It holds rows in order of class and columns in order of kind, scaled so differences reach 1.
    Nearly every row is ruled out by its distance in 16-bit whole numbers, sixteen at a time.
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
    def of(cls, values: np.ndarray, label: np.ndarray, kind: np.ndarray, count: int) -> Self:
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
            span = self.classes[index : index + 2]
            _find(self.exact, self.rough, self.unit, self.kinds, span, queries, nearest, distances)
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
    span: np.ndarray,
    queries: np.ndarray,
    nearest: np.ndarray,
    distances: np.ndarray,
) -> None:
    """Fill in each query's nearest other rows within the `span` of a class, the nearest first."""
    columns, last = exact.shape[1], nearest.shape[1] - 1
    (categorical, circular), (first, end) = kinds, span
    asked = np.empty((len(queries), columns), np.int16)
    for q in range(len(queries)):
        for f in range(columns):
            asked[q, f] = rough[queries[q] // BLOCK, f, queries[q] % BLOCK]
    about = np.empty(BLOCK, np.int16)
    for block in range(first // BLOCK, (end - 1) // BLOCK + 1):
        others = rough[block]
        for q in range(len(queries)):
            furthest = distances[q, last]
            if furthest == 0:
                continue
            _rough_distances(others, asked[q], unit, categorical, circular, about)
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
