"""The tests by which CHAID and QUEST choose a factor.

They give the natural logarithm of p, since with thousands of sites p itself rounds to 0 for every
good factor, and the first would always win.
"""

import math

import numpy as np
from scipy.special import betaln, chdtrc, fdtrc

from lsm_cloud.kernel import kernel

# Below this, the leading term of the tail's expansion takes over.
_TINY = 1e-290


@kernel
def chi_squared(table: np.ndarray) -> float:
    """Pearson's statistic for rows of (stable, landslide) counts. Empty rows add nothing."""
    stable = slid = 0.0
    for row in range(len(table)):
        stable, slid = stable + table[row, 0], slid + table[row, 1]
    total = 0.0
    for row in range(len(table)):
        excess = table[row, 1] * stable - table[row, 0] * slid
        if excess:
            total += excess * excess / ((table[row, 0] + table[row, 1]) * stable * slid)
    return total


def chi_squared_log_p(statistic: float, freedom: int) -> float:
    """The upper tail of the chi-squared distribution."""
    if (p := chdtrc(freedom, statistic)) > _TINY:
        return math.log(p)
    shape, x = freedom / 2, statistic / 2
    return shape * math.log(x) - x - math.lgamma(shape) - math.log(x - shape + 1)


def class_moments(
    values: np.ndarray, label: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The weight of each class, and by (class, column) its mean and sum of squares about that."""
    sizes, means, squares = [], [], []
    for members in (label == 0, label == 1):
        own, share = values[members], weight[members]
        sizes.append(share.sum())
        # Measured from the first site, equal values have exactly no variance.
        means.append(own[0] + share @ (own - own[0]) / sizes[-1])
        squares.append(share @ (own - means[-1]) ** 2)
    return np.array(sizes), np.array(means), np.array(squares)


def anova_log_p(values: np.ndarray, label: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The F test that landslides and stable sites have the same mean, for each column."""
    sizes, means, squares = class_moments(values, label, weight)
    between, within = sizes.prod() / sizes.sum() * (means[1] - means[0]) ** 2, squares.sum(axis=0)
    freedom = sizes.sum() - 2
    with np.errstate(divide="ignore", invalid="ignore"):
        p = fdtrc(1, freedom, freedom * between / within)
        left, half = within / (within + between), freedom / 2
        tail = half * np.log(left) - np.log(half * np.sqrt(1 - left)) - betaln(half, 0.5)
        return np.where((between > 0) & (freedom > 0), np.where(p > _TINY, np.log(p), tail), 0)


def levene_log_p(values: np.ndarray, label: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Levene's test that the two classes have the same variance, for each column."""
    means = class_moments(values, label, weight)[1]
    return anova_log_p(np.abs(values - means[label]), label, weight)
