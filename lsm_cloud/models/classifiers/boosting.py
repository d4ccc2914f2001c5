"""The default model's boosted trees, which see only a few quantiles of each factor.

The method is that of scikit-learn's HistGradientBoostingClassifier. That one grows its trees in
Python, which for trees this shallow takes most of its time and lets no other thread run.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from lsm_cloud.kernel import kernel
from lsm_cloud.models.base import Classifier
from lsm_cloud.models.fitting.encoding import Encoding
from lsm_cloud.models.fitting.sites import Sites
from lsm_cloud.models.kernels.tree_sums import Tree, compile_trees

# The distinct values of a factor that the trees see. More fit and map slower, and no better.
LEVELS = 32
LEARNING_RATE = 0.12
RIDGE = 5.0
FEWEST_IN_LEAF = 20


@dataclass(kw_only=True, eq=False, repr=False)
class ShallowBoosting(Classifier):
    """Boosts `trees` of up to this `depth`. Each split chooses among a `share` of the columns."""

    trees: int = 60
    depth: int = 3
    share: float = 0.25

    def _fit(self, sites: Sites) -> None:
        self.encoding_, table = Encoding.fit(sites)
        edges, ranks = _ranked(table, sites.weight)
        start, root = logit(np.average(sites.label, weights=sites.weight)), np.zeros(1, int)
        trees = [Tree(root, root, root, np.zeros(1), np.array([start]))]
        log_odds, nodes = np.full(len(table), start), 2 ** (self.depth + 1) - 1
        draws = np.random.default_rng(self.random_state).random(
            (self.trees, nodes // 2, len(edges))
        )
        for offered in np.sort(draws.argsort()[..., : math.ceil(self.share * len(edges))]):
            (left, column, rank), value = np.zeros((3, nodes), np.int64), np.zeros(nodes)
            score = expit(log_odds)
            slopes = sites.weight * (score - sites.label), sites.weight * score * (1 - score)
            count = _grow(ranks, *slopes, offered, left, column, rank, value, log_odds)
            grown = left, left + 1, column, edges[column, rank], value
            trees.append(Tree(*(each[:count] for each in grown)))
        self.trees_ = compile_trees(trees, len(edges))

    def _probability(self, block: np.ndarray) -> np.ndarray:
        return expit(self.trees_.total(self.encoding_.apply(block)))


def _ranked(table: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Edges (column, rank) midway between a column's quantiles, and the ranks (site, column)."""
    shares = (np.arange(LEVELS) + 0.5) / LEVELS
    quantiles = np.quantile(table, shares, axis=0, weights=weight, method="inverted_cdf")
    edges, ranks = np.full((table.shape[1], LEVELS), np.inf), np.empty(table.shape, np.uint8)
    for column, levels in enumerate(map(np.unique, quantiles.T.astype(float))):
        edges[column, : len(levels) - 1] = levels[:-1] / 2 + levels[1:] / 2
        ranks[:, column] = edges[column].searchsorted(table[:, column])
    return edges, ranks


@kernel
def _grow(
    ranks: np.ndarray,
    gradient: np.ndarray,
    hessian: np.ndarray,
    offered: np.ndarray,
    left: np.ndarray,
    column: np.ndarray,
    rank: np.ndarray,
    value: np.ndarray,
    log_odds: np.ndarray,
) -> int:
    """Fill in one tree's nodes, add its leaves to the sites' log odds, and count the nodes.

    A node's sites are a stretch of `order`, and its right child follows its `left` one.
    """
    order, spare = np.arange(len(gradient)).astype(np.uint32), np.empty(len(gradient), np.uint32)
    first, past, depth = np.zeros((3, len(left)), np.int64)
    past[0], count = len(order), 1
    for node in range(len(left)):
        if node == count:
            break
        own = order[first[node] : past[node]]
        g = h = 0.0
        for site in own:
            g, h = g + gradient[site], h + hessian[site]
        split = -1, 0
        if 2 ** depth[node] <= len(offered):
            split = _best_split(ranks, gradient, hessian, own, offered[node], g, h)
        if split[0] < 0:
            value[node] = -LEARNING_RATE * g / (h + RIDGE)
            for site in own:
                log_odds[site] += value[node]
            continue
        left[node], (column[node], rank[node]) = count, split
        low = high = np.uint64(0)
        for at in range(len(own)):
            site = own[at]
            own[low] = spare[high] = site
            passed = np.uint64(ranks[site, split[0]] > split[1])
            low, high = low + np.uint64(1) - passed, high + passed
        for i in range(high):
            own[low + i] = spare[i]
        first[count], past[count + 1] = first[node], past[node]
        past[count] = first[count + 1] = first[node] + np.int64(low)
        depth[count] = depth[count + 1] = depth[node] + 1
        count += 2
    return count


@kernel
def _best_split(
    ranks: np.ndarray,
    gradient: np.ndarray,
    hessian: np.ndarray,
    sites: np.ndarray,
    columns: np.ndarray,
    g: float,
    h: float,
) -> tuple[int, int]:
    """The column, and the last rank on the left, that lower the loss most; -1 if none does."""
    sums = np.zeros((len(columns), LEVELS, 4))
    for site in sites:
        slope, bend = gradient[site], hessian[site]
        for k in range(len(columns)):
            level = ranks[site, np.uint64(columns[k])]
            sums[k, level, 0] += slope
            sums[k, level, 1] += bend
            sums[k, level, 2] += 1
    best, split = g * g / (h + RIDGE), (-1, 0)
    for k, column in enumerate(columns):
        g_left = h_left = count = 0.0
        for rank in range(LEVELS):
            g_left, h_left = g_left + sums[k, rank, 0], h_left + sums[k, rank, 1]
            count += sums[k, rank, 2]
            gain = g_left**2 / (h_left + RIDGE) + (g - g_left) ** 2 / (h - h_left + RIDGE)
            if gain > best and FEWEST_IN_LEAF <= count <= len(sites) - FEWEST_IN_LEAF:
                best, split = gain, (column, rank)
    return split
