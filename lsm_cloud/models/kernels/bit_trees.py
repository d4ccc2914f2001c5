"""The kernel of small trees, which applies each split to 256 sites with one instruction.

A value becomes its rank among its column's edges, and a set of sites is a bit for each. A split
gives the set of the sites that end in its first leaf on the right or in a later one. That set flips
one digit of the Gray code of the leaf's number, so the digits come with no branch and no search.
"""

import numpy as np
from numpy import uint8, uint32, uint64

from lsm_cloud.kernel import kernel

# The sites that are taken together, and the size of a set of them.
LANES = 4096
BYTES, WORDS = LANES // 8, LANES // 64
LOWEST_BIT = np.array([(n & -n).bit_length() - 1 for n in range(256)])
# How far a swap moves the bits of each byte, and which of them it moves.
_BITS, _PAIRS, _FOURS = (
    (uint64(by), uint64(kept * 0x0101010101010101))
    for by, kept in ((1, 0x55), (2, 0x33), (4, 0x0F))
)


@kernel
def add_small_trees(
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
        first[column + 1] = first[column]
        for edge in edges[column]:
            first[column + 1] += edge < np.inf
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
    """Find the set of the sites over each edge. Bit g of byte i is site g BYTES + i."""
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
def _swap(low: uint64, high: uint64, by: uint64, kept: uint64) -> tuple[uint64, uint64]:
    moved = ((low >> by) ^ high) & kept
    return low ^ (moved << by), high ^ moved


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
        (a, b), (c, d) = _swap(a, b, *_BITS), _swap(c, d, *_BITS)
        (e, f), (g, h) = _swap(e, f, *_BITS), _swap(g, h, *_BITS)
        (a, c), (b, d) = _swap(a, c, *_PAIRS), _swap(b, d, *_PAIRS)
        (e, g), (f, h) = _swap(e, g, *_PAIRS), _swap(f, h, *_PAIRS)
        digits[w], digits[4 * WORDS + w] = _swap(a, e, *_FOURS)
        digits[WORDS + w], digits[5 * WORDS + w] = _swap(b, f, *_FOURS)
        digits[2 * WORDS + w], digits[6 * WORDS + w] = _swap(c, g, *_FOURS)
        digits[3 * WORDS + w], digits[7 * WORDS + w] = _swap(d, h, *_FOURS)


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
