"""The sum of many decision trees' leaves, for a block of sites at a time.

Neither kernel follows one site down a tree, as each step would then wait for the last and guess a
branch. Their indices are unsigned, which spares numba the test for a negative one.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy import uint8, uint32, uint64

from lsm_cloud.kernel import kernel

# Small trees: the sites that are taken together, and the size of a set of them.
LANES = 4096
BYTES, WORDS = LANES // 8, LANES // 64
PAIRED_LEAVES = 32
LOWEST_BIT = np.array([(n & -n).bit_length() - 1 for n in range(256)])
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


def compile_trees(trees: Sequence[Tree], columns: int) -> SmallTrees | LargeTrees:
    """The trees in the quickest form that holds them."""
    if max(len(tree.left) for tree in trees) < 512:
        column = np.concatenate([tree.column[tree.left > 0] for tree in trees])
        threshold = np.concatenate([tree.threshold[tree.left > 0] for tree in trees])
        edges = [np.unique(threshold[column == j]) for j in range(columns)]
        if max(map(len, edges)) < 256:
            return SmallTrees.of(trees, edges)
    return LargeTrees.of(trees)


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
    def of(cls, trees: Sequence[Tree]) -> LargeTrees:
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
    """`table` holds one site's values after another's."""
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

    A value becomes its rank among its column's `edges`, and a set of sites is a bit for each, so
    one instruction applies a split to 256 sites. Leaves are numbered from the left. A row of
    `splits` is (column, rank, first leaf, first leaf on the right), parents first; `ends` says
    where each tree's rows end. A split gives the set of the sites that end in its first leaf on
    the right or a later one, and that set flips one digit of the leaf number's Gray code.
    Empty trees bring the count to a multiple of four.
    """

    edges: np.ndarray
    edges32: np.ndarray
    splits: np.ndarray
    ends: np.ndarray
    leaves: np.ndarray

    @classmethod
    def of(cls, trees: Sequence[Tree], edges: list[np.ndarray]) -> SmallTrees:
        splits, ends = [], []
        spare = -len(trees) % 4
        leaves = np.zeros((len(trees) + spare, max(len(tree.left) for tree in trees) // 2 + 1))
        for index, tree in enumerate(trees):
            left, right = tree.left.tolist(), tree.right.tolist()
            parents = [node for node, child in enumerate(left) if child > 0]
            size, first = [1] * len(left), [0] * len(left)
            for node in reversed(parents):
                size[node] = size[left[node]] + size[right[node]]
            for node in parents:
                first[left[node]], first[right[node]] = first[node], first[node] + size[left[node]]
                rank = edges[tree.column[node]].searchsorted(tree.threshold[node])
                splits.append((tree.column[node], rank, first[node], first[right[node]]))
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
        _add_small_trees(block, edges, self.splits, self.ends, count, sums, total)
        return total


@kernel
def _add_small_trees(
    block: np.ndarray,
    edges: np.ndarray,
    splits: np.ndarray,
    ends: np.ndarray,
    leaves: int,
    sums: np.ndarray,
    total: np.ndarray,
) -> None:
    first = np.zeros(len(edges) + 1, np.int64)
    for column in range(len(edges)):
        first[column + 1] = first[column] + np.searchsorted(edges[column], np.inf)
    over = np.empty(first[-1] * WORDS, uint64)
    from_leaf = np.empty(257 * WORDS, uint64)
    from_leaf[:WORDS], from_leaf[256 * WORDS :] = ~uint64(0), 0
    number, past = np.empty(8 * WORDS, uint64), np.empty(256, uint64)
    leaf, entries = number.view(uint8), np.zeros((2, LANES), np.uint16)
    together = len(ends) // len(sums)
    for start in range(0, len(total), LANES):
        part = total[start : start + LANES]
        _compare(block, start, edges, first, over.view(uint8))
        for tree in range(len(ends)):
            for i in range(8 * WORDS):
                number[i] = 0
            past[0] = 256
            for k in range(ends[tree - 1] if tree else 0, ends[tree]):
                here, right = splits[k, 2], splits[k, 3]
                test = uint64((first[splits[k, 0]] + splits[k, 1]) * WORDS)
                low, middle = uint64(here * WORDS), uint64(right * WORDS)
                high, digit = past[here] * uint64(WORDS), uint64(LOWEST_BIT[right] * WORDS)
                past[right], past[here] = past[here], right
                for w in range(uint64(WORDS)):
                    sites = from_leaf[high + w] | (from_leaf[low + w] & over[test + w])
                    from_leaf[middle + w] = sites
                    number[digit + w] ^= sites
            _as_bytes(number)
            table = tree // together
            entry, earlier = entries[table % 2], np.uint16(leaves * (tree % together))
            for i in range(LANES):
                entry[i] = entry[i] * earlier + leaf[i]
            if (tree + 1) % (2 * together) == 0:
                one, other = sums[table - 1], sums[table]
                for i in range(len(part)):
                    part[i] += one[entries[0, i]] + other[entries[1, i]]


@kernel
def _compare(
    block: np.ndarray, start: int, edges: np.ndarray, first: np.ndarray, over: np.ndarray
) -> None:
    """For each edge, the set of the sites that are over it. Bit g of byte i is site g BYTES + i."""
    counts, ranks = np.empty(LANES, uint32), np.empty(LANES, np.int8)
    for column in range(len(block)):
        if first[column] == first[column + 1]:
            continue
        _rank(block[column, start : start + LANES], edges[column], counts)
        for i in range(LANES):
            # Processors compare signed bytes only.
            ranks[i] = counts[i] - 128
        for edge in range(first[column + 1] - first[column]):
            limit, sites = np.int8(edge - 128), over[(first[column] + edge) * BYTES :]
            for i in range(BYTES):
                byte = 0
                for g in range(8):
                    byte |= (1 << g) if ranks[g * BYTES + i] > limit else 0
                sites[i] = byte


@kernel(forceinline=True)
def _swap(low: uint64, high: uint64, by: int, kept: int) -> tuple[uint64, uint64]:
    moved = ((low >> uint64(by)) ^ high) & uint64(kept * 0x0101010101010101)
    return low ^ (moved << uint64(by)), high ^ moved


@kernel
def _as_bytes(digits: np.ndarray) -> None:
    """Turn the eight digits of a Gray code, each a set of sites, into a byte for each site."""
    for w in range(WORDS):
        h = digits[7 * WORDS + w]
        g = digits[6 * WORDS + w] ^ h
        f = digits[5 * WORDS + w] ^ g
        e = digits[4 * WORDS + w] ^ f
        d = digits[3 * WORDS + w] ^ e
        c = digits[2 * WORDS + w] ^ d
        b = digits[WORDS + w] ^ c
        a = digits[w] ^ b
        # The transpose of 8 x 8 bits, by swapping ever larger blocks.
        (a, b), (c, d) = _swap(a, b, 1, 0x55), _swap(c, d, 1, 0x55)
        (e, f), (g, h) = _swap(e, f, 1, 0x55), _swap(g, h, 1, 0x55)
        (a, c), (b, d) = _swap(a, c, 2, 0x33), _swap(b, d, 2, 0x33)
        (e, g), (f, h) = _swap(e, g, 2, 0x33), _swap(f, h, 2, 0x33)
        digits[w], digits[4 * WORDS + w] = _swap(a, e, 4, 0x0F)
        digits[WORDS + w], digits[5 * WORDS + w] = _swap(b, f, 4, 0x0F)
        digits[2 * WORDS + w], digits[6 * WORDS + w] = _swap(c, g, 4, 0x0F)
        digits[3 * WORDS + w], digits[7 * WORDS + w] = _swap(d, h, 4, 0x0F)


@kernel(inline="always")
def _rank(values: np.ndarray, edges: np.ndarray, below: np.ndarray) -> None:
    """Count the edges below each value: up to 32 of them for all sites at once, then by halving."""
    stride = 1
    while edges[32 * stride - 1] < np.inf:
        stride *= 2
    for i in range(LANES):
        below[i] = 0
    for k in range(stride - 1, 32 * stride, 8 * stride):
        a, b, c, d, e, f, g, h = edges[k : k + 8 * stride : stride]
        if a < np.inf:
            for i in range(len(values)):
                x = values[i]
                below[i] += (x > a) + (x > b) + (x > c) + (x > d)
                below[i] += (x > e) + (x > f) + (x > g) + (x > h)
    while stride > 1:
        stride //= 2
        middles = edges[stride - 1 :]
        for i in range(len(values)):
            passed = uint64(2) * below[i]
            below[i] = passed + (values[i] > middles[passed * uint64(stride)])
