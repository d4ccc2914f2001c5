"""The sum of many decision trees' leaves, for a block of sites at a time.

Neither kernel follows one site down a tree, as each step would then wait for the last and guess a
branch. Their indices are unsigned, which spares numba the test for a negative one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy import uint32, uint64

from lsm_cloud.kernel import kernel
from lsm_cloud.models.kernels.bit_trees import add_small_trees

PAIRED_LEAVES = 32
# Large trees: the sites that descend side by side, and the steps that they take before the first
# look for those that have reached a leaf, and between later looks.
ABREAST = 32
FIRST_STEPS = 14
LATER_STEPS = 5


@dataclass(frozen=True)
class Tree:
    """Arrays over nodes, parents first. A site goes `left` where its value <= `threshold`.

    `left` is 0 or less at a leaf, which holds a `value`.
    """

    left: np.ndarray
    right: np.ndarray
    column: np.ndarray
    threshold: np.ndarray
    value: np.ndarray


def _rounded_down(thresholds: np.ndarray) -> np.ndarray:
    """Float32 thresholds that part float32 values just as the exact ones do."""
    rounded = thresholds.astype(np.float32)
    return np.where(rounded > thresholds, np.nextafter(rounded, -np.inf), rounded)


@dataclass(frozen=True)
class LargeTrees:
    """The nodes of all trees, end to end. A node's right child follows its left `child`.

    A leaf is its own child, with a threshold that nothing passes, so spare steps do no harm.
    """

    roots: np.ndarray
    child: np.ndarray
    column: np.ndarray
    threshold: np.ndarray
    threshold32: np.ndarray
    value: np.ndarray

    @classmethod
    def of(cls, trees: Sequence[Tree]) -> Self:
        roots = np.cumsum([0, *(len(tree.left) for tree in trees[:-1])])
        parts = []
        for root, tree in zip(roots, trees, strict=True):
            split = tree.left > 0
            order = np.append(0, np.column_stack([tree.left, tree.right])[split]).astype(int)
            place = root + np.argsort(order)
            child = np.where(split, place[tree.left], place)
            threshold = np.where(split, tree.threshold, np.inf)
            parts.append([a[order] for a in (child, tree.column * split, threshold, tree.value)])
        child, column, threshold, value = map(np.concatenate, zip(*parts, strict=True))
        indices = (roots.astype(uint32), child.astype(uint32), column.astype(uint32))
        return cls(*indices, threshold, _rounded_down(threshold), value)

    def total(self, block: np.ndarray) -> np.ndarray:
        """The sum of the leaves for each site of a block (column, site)."""
        total = np.zeros(block.shape[1])
        threshold = self.threshold32 if block.dtype == np.float32 else self.threshold
        nodes = (self.roots, self.child, self.column, threshold, self.value)
        _add_large_trees(block.T.ravel(), *nodes, total)
        return total


@kernel
def _add_large_trees(
    table: np.ndarray,
    roots: np.ndarray,
    child: np.ndarray,
    column: np.ndarray,
    threshold: np.ndarray,
    value: np.ndarray,
    total: np.ndarray,
) -> None:
    """Add each site's leaves to its total. `table` holds one site's values after another's."""
    width = len(table) // len(total)
    # Of the sites still under way: which they are, where their values start, and their nodes.
    site = np.empty(len(total), uint32)
    start = np.zeros(len(total) + ABREAST, uint32)
    node = np.zeros(len(total) + ABREAST, uint32)
    reached = np.empty(len(total), uint32)
    for root in roots:
        for i in range(len(total)):
            site[i], start[i], node[i] = i, i * width, root
        under_way, steps = uint64(len(total)), FIRST_STEPS
        while under_way:
            for first in range(uint64(0), under_way, uint64(ABREAST)):
                for _ in range(steps):
                    for lane in range(ABREAST):
                        k = first + uint64(lane)
                        at = node[k]
                        node[k] = child[at] + (table[start[k] + column[at]] > threshold[at])
            kept = uint64(0)
            for j in range(under_way):
                at = reached[site[j]] = node[j]
                site[kept], start[kept], node[kept] = site[j], start[j], at
                kept += uint64(child[at] != at)
            under_way, steps = kept, LATER_STEPS
        for i in range(len(total)):
            total[i] += value[reached[i]]


@dataclass(frozen=True)
class SmallTrees:
    """Trees whose leaves, and whose thresholds on each column, can be numbered in a byte.

    Leaves are numbered from the left. A row of `splits` is (column, rank among its `edges`, first
    leaf, first leaf on the right), parents first; `ends` says where each tree's rows end.
    Empty trees bring the count to a multiple of four.
    """

    edges: np.ndarray
    edges32: np.ndarray
    splits: np.ndarray
    ends: np.ndarray
    leaves: np.ndarray

    @classmethod
    def of(cls, trees: Sequence[Tree], edges: list[np.ndarray]) -> Self:
        splits, ends = [], []
        ranks = [{edge: rank for rank, edge in enumerate(own.tolist())} for own in edges]
        spare = -len(trees) % 4
        leaves = np.zeros((len(trees) + spare, max(len(tree.left) for tree in trees) // 2 + 1))
        for index, tree in enumerate(trees):
            left, right = tree.left.tolist(), tree.right.tolist()
            column, threshold = tree.column.tolist(), tree.threshold.tolist()
            parents = [node for node, child in enumerate(left) if child > 0]
            size, first = [1] * len(left), [0] * len(left)
            for node in reversed(parents):
                size[node] = size[left[node]] + size[right[node]]
            for node in parents:
                first[left[node]], first[right[node]] = first[node], first[node] + size[left[node]]
                rank = ranks[column[node]][threshold[node]]
                splits.append((column[node], rank, first[node], first[right[node]]))
            ends.append(len(splits))
            leaves[index, np.array(first)[tree.left <= 0]] = tree.value[tree.left <= 0]
        padded = np.array([np.append(own, [np.inf] * (256 - len(own))) for own in edges])
        return cls(
            padded,
            _rounded_down(padded),
            np.array(splits, uint32).reshape(-1, 4),
            np.array(ends + ends[-1:] * spare),
            leaves,
        )

    def total(self, block: np.ndarray) -> np.ndarray:
        """The sum of the leaves for each site of a block (column, site)."""
        total = np.zeros(block.shape[1])
        edges = self.edges32 if block.dtype == np.float32 else self.edges
        # One look-up serves two trees, where the table of their sums is small.
        count, sums = self.leaves.shape[1], self.leaves
        if count <= PAIRED_LEAVES:
            sums = (sums[::2, :, None] + sums[1::2, None, :]).reshape(-1, count**2)
        add_small_trees(block, edges, self.splits, self.ends, count, sums, total)
        return total


def compile_trees(trees: Sequence[Tree], columns: int) -> SmallTrees | LargeTrees:
    """The trees in the quickest form that holds them."""
    if max(len(tree.left) for tree in trees) < 512:
        column = np.concatenate([tree.column[tree.left > 0] for tree in trees])
        threshold = np.concatenate([tree.threshold[tree.left > 0] for tree in trees])
        edges = [np.unique(threshold[column == j]) for j in range(columns)]
        if max(map(len, edges)) < 256:
            return SmallTrees.of(trees, edges)
    return LargeTrees.of(trees)
