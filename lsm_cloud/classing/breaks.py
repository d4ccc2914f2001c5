"""Edges that cut values into classes.

Each method takes values, a number of classes and optional weights, such as a histogram's counts.
It returns the rising inner edges. A value on an edge belongs to the class below it, and there are
fewer edges where the values cannot fill so many classes. Missing values are left out.
"""

import numpy as np
from numpy.typing import ArrayLike

from lsm_cloud.errors import InputError
from lsm_cloud.kernel import kernel


def distinct(values: ArrayLike, weights: ArrayLike | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The finite values that have weight, rising and each once, and the weight of each."""
    values = np.asarray(values, float).ravel()
    known = np.isfinite(values)
    if weights is None:
        levels, counts = np.unique(values[known], return_counts=True)
        return levels, counts.astype(float)
    weights = np.asarray(weights, float).ravel()
    known &= weights > 0
    levels, level = np.unique(values[known], return_inverse=True)
    return levels, np.bincount(level, weights[known])


def quantiles(levels: np.ndarray, weights: np.ndarray, shares: ArrayLike) -> np.ndarray:
    """The least of the rising `levels` at or below which each share of the weight lies."""
    total = np.cumsum(weights)
    # Without the allowance, 3/10 of 10 values would round to more than 3.
    return levels[np.searchsorted(total, np.asarray(shares) * total[-1] * (1 - 1e-14))]


def quantile_breaks(
    values: ArrayLike, classes: int, weights: ArrayLike | None = None
) -> np.ndarray:
    """Classes of equal weight, as nearly as tied values allow.

    Parameters
    ----------
    values : array_like
        The values to cut. Missing ones are left out.
    classes : int
        The number of classes.
    weights : array_like, optional
        The weight of each value, such as a histogram's counts.

    Returns
    -------
    numpy.ndarray
        The rising inner edges. A value on an edge belongs to the class below it.

    Examples
    --------
    >>> quantile_breaks([1, 2, 3, 4, 5, 60], 3).tolist()
    [2.0, 4.0]
    """
    levels, weights = _levels(values, classes, weights)
    if len(levels) <= classes:
        return levels[:-1]
    edges = quantiles(levels, weights, np.arange(1, classes) / classes)
    return np.unique(np.minimum(edges, levels[-2]))


def equal_breaks(values: ArrayLike, classes: int, weights: ArrayLike | None = None) -> np.ndarray:
    """Classes of equal width between the least and the greatest value.

    Parameters
    ----------
    values : array_like
        The values to cut. Missing ones are left out.
    classes : int
        The number of classes.
    weights : array_like, optional
        The weight of each value, such as a histogram's counts.

    Returns
    -------
    numpy.ndarray
        The rising inner edges. A value on an edge belongs to the class below it.

    Examples
    --------
    >>> equal_breaks([0, 1, 2, 30], 3).tolist()
    [10.0, 20.0]
    """
    levels, _ = _levels(values, classes, weights)
    if len(levels) < 2:
        return levels[:0]
    return np.linspace(levels[0], levels[-1], classes + 1)[1:-1]


def natural_breaks(values: ArrayLike, classes: int, weights: ArrayLike | None = None) -> np.ndarray:
    """The classes with the least sum of squares about their means (Fisher 1958; Jenks 1977).

    The optimum is exact, and takes time in step with classes x n log n.

    Parameters
    ----------
    values : array_like
        The values to cut. Missing ones are left out.
    classes : int
        The number of classes.
    weights : array_like, optional
        The weight of each value, such as a histogram's counts.

    Returns
    -------
    numpy.ndarray
        The rising inner edges. A value on an edge belongs to the class below it.

    Examples
    --------
    >>> natural_breaks([1, 2, 3, 20, 21, 50], 3).tolist()
    [3.0, 21.0]
    """
    levels, weights = _levels(values, classes, weights)
    if len(levels) <= classes:
        return levels[:-1]
    centred = levels - quantiles(levels, weights, 0.5)
    mass, moment = (np.concatenate([[0], np.cumsum(x)]) for x in (weights, weights * centred))
    # The total sum of squares is fixed, so the least within classes is the most between them.
    between = np.concatenate([[-np.inf], moment[1:] ** 2 / mass[1:]])
    starts = np.zeros((classes - 1, len(mass)), np.int64)
    for start in starts:
        before, between = between, np.full(len(mass), -np.inf)
        _add_class(mass, moment, before, between, start)
    ends = [len(levels)]
    for start in starts[::-1]:
        ends.append(start[ends[-1]])
    return levels[np.array(ends[:0:-1], int) - 1]


@kernel
def _add_class(
    mass: np.ndarray, moment: np.ndarray, before: np.ndarray, after: np.ndarray, start: np.ndarray
) -> None:
    """For the first `end` levels, where one more class best starts, and the sum that it gives.

    The best start never falls as `end` rises, so ends already solved bound those between them.
    """
    count = len(mass) - 1
    step = 1
    while 2 * step <= count:
        step *= 2
    while step:
        for end in range(step, count + 1, 2 * step):
            last = min(start[end + step], end - 1) if end + step <= count else end - 1
            best, chosen = -np.inf, last
            for first in range(start[end - step], last + 1):
                total = moment[end] - moment[first]
                between = before[first] + total * total / (mass[end] - mass[first])
                if between > best:
                    best, chosen = between, first
            after[end], start[end] = best, chosen
        step //= 2


def _levels(
    values: ArrayLike, classes: int, weights: ArrayLike | None
) -> tuple[np.ndarray, np.ndarray]:
    if classes < 1:
        raise InputError(f"Cannot cut values into {classes} classes. Ask for 1 or more.")
    return distinct(values, weights)


BREAKS = {
    "quantiles": quantile_breaks,
    "equal_intervals": equal_breaks,
    "natural_breaks": natural_breaks,
}
