"""Extremely randomised trees (Geurts et al. 2006) that a few more landslides change little.

A node's candidate splits depend only on its tree and its place in that tree. So two fits to
nearly the same sites grow nearly the same trees, where boosted trees would part ways for good.
"""

import math

import numpy as np
from scipy.special import ndtr

from lsm_cloud.kernel import kernel
from lsm_cloud.models.kernels.tree_sums import LargeTrees, SmallTrees, Tree, compile_trees

# The deepest trees whose leaves can be numbered in a byte, which the quick kernel needs.
DEPTH = 8
FORKS = 2**DEPTH - 1
LEVELS = 32
# The normal score of the outer thresholds.
OUTERMOST = 2.3
COLUMN_SHARE = 0.25
# The least share of a node's weight that a cut is aimed to leave on either side.
LEAST_CUT = 0.03
# Each node starts with this many sites that score as its parent does.
PARENT_SITES = 1.0


def grow_forest(
    table: np.ndarray,
    label: np.ndarray,
    weight: np.ndarray,
    rising: np.ndarray,
    count: int,
    lightest: float,
) -> SmallTrees | LargeTrees:
    """Grow `count` trees whose total is the share of landslides, with no leaf under `lightest`.

    The total never falls as a column that is marked in `rising` grows.
    """
    edges, ranks = _ranked(table, weight)
    weights = np.column_stack([weight * label, weight]).astype(np.float32)
    rng, offered, trees = np.random.default_rng(0), math.ceil(COLUMN_SHARE * len(edges)), []
    for _ in range(count):
        picks, cuts = rng.random((2, FORKS, offered))
        columns = (picks * len(edges)).astype(np.uint32)
        cuts = LEAST_CUT + (1 - 2 * LEAST_CUT) * cuts
        left, column, rank, value = _grow(ranks, weights, columns, cuts, rising, lightest)
        trees.append(Tree(left, left + 1, column, edges[column, rank], value / count))
    return compile_trees(trees, len(edges))


def _ranked(table: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Edges (column, rank) at the quantiles of even normal scores, and the ranks (site, column)."""
    shares = ndtr(np.linspace(-OUTERMOST, OUTERMOST, LEVELS - 1)) * weight.sum()
    edges, ranks = np.empty((table.shape[1], LEVELS - 1)), np.empty(table.shape, np.uint8)
    for column, values in enumerate(table.T):
        order = values.argsort()
        ordered = values[order]
        edges[column] = ordered[weight[order].cumsum().searchsorted(shares)]
        ranks[order, column] = edges[column].searchsorted(ordered)
    return edges, ranks


@kernel
def _grow(
    ranks: np.ndarray,
    weights: np.ndarray,
    columns: np.ndarray,
    cuts: np.ndarray,
    rising: np.ndarray,
    lightest: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """One tree's nodes: their left child, column, last rank on the left, and score.

    `weights` holds each site's weight as a landslide, and in all. A node's `place` is its number
    in a full tree, and picks its row of `columns` and `cuts`.
    """
    order, spare = np.arange(len(ranks)).astype(np.uint32), np.empty(len(ranks), np.uint32)
    left, column, rank, place, first, past = np.zeros((6, 2 * FORKS + 1), np.int64)
    value, floor, ceiling = np.zeros(len(left)), np.zeros(len(left)), np.ones(len(left))
    value[0], past[0], count = weights[:, 0].sum() / weights[:, 1].sum(), len(ranks), 1
    for node in range(len(left)):
        if node == count or place[node] >= FORKS:
            break
        own, at = order[first[node] : past[node]], place[node]
        chosen, cut, low, high = _best_split(
            ranks, weights, own, columns[at], cuts[at], rising, lightest, value[node]
        )
        if chosen < 0:
            continue
        left[node], column[node], rank[node] = count, chosen, cut
        for side, score in enumerate((low, high)):
            place[count + side] = 2 * at + 1 + side
            floor[count + side], ceiling[count + side] = floor[node], ceiling[node]
            value[count + side] = min(max(score, floor[node]), ceiling[node])
        if rising[chosen]:
            # No leaf on the left may then outscore one on the right.
            ceiling[count] = floor[count + 1] = (value[count] + value[count + 1]) / 2
        first[count], past[count + 1] = first[node], past[node]
        past[count] = first[count + 1] = first[node] + _partition(own, spare, ranks[:, chosen], cut)
        count += 2
    return left[:count], column[:count], rank[:count], value[:count]


@kernel
def _partition(sites: np.ndarray, spare: np.ndarray, ranks: np.ndarray, cut: int) -> int:
    """Move the sites with a rank up to `cut` to the front, and count them."""
    low = high = np.uint64(0)
    for at in range(len(sites)):
        site = sites[at]
        sites[low] = spare[high] = site
        passed = np.uint64(ranks[site] > cut)
        low, high = low + np.uint64(1) - passed, high + passed
    for i in range(high):
        sites[low + i] = spare[i]
    return int(np.int64(low))


@kernel
def _best_split(
    ranks: np.ndarray,
    weights: np.ndarray,
    sites: np.ndarray,
    columns: np.ndarray,
    cuts: np.ndarray,
    rising: np.ndarray,
    lightest: float,
    score: float,
) -> tuple[int, int, float, float]:
    """Of columns cut at these shares of the weight, the best by Gini's index, or -1.

    With it come the last rank on the left, and the scores of the two sides.
    """
    sums = np.zeros((len(columns), LEVELS, 2), np.float32)
    for site in sites:
        slid, weight = weights[site, 0], weights[site, 1]
        for k in range(len(columns)):
            level = ranks[site, columns[k]]
            sums[k, level, 0] += slid
            sums[k, level, 1] += weight
    slides, total = float(sums[0, :, 0].sum()), float(sums[0, :, 1].sum())
    best, split = 1e-9, (-1, 0, score, score)
    for k in range(len(columns)):
        slides_left, left, level = 0.0, 0.0, 0
        while level < LEVELS - 1 and left + sums[k, level, 1] / 2 <= cuts[k] * total:
            slides_left, left = slides_left + sums[k, level, 0], left + sums[k, level, 1]
            level += 1
        if min(left, total - left) < lightest:
            continue
        low = (slides_left + PARENT_SITES * score) / (left + PARENT_SITES)
        high = (slides - slides_left + PARENT_SITES * score) / (total - left + PARENT_SITES)
        gain = (slides_left - slides * left / total) ** 2 * (1 / left + 1 / (total - left))
        if gain > best and not (rising[columns[k]] and low > high):
            best, split = gain, (int(np.int64(columns[k])), level - 1, low, high)
    return split
