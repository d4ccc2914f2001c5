"""Spatial folds: whole blocks of ground, held out with a buffer around them."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from lsm_cloud.errors import InputError

# Few blocks make a fold hang on one valley, and many put test ground beside training ground.
FEWEST_BLOCKS_PER_FOLD = 3
MOST_BLOCKS_PER_FOLD = 16
# Landslides count as clustered at a distance while pairs are this much more common than by chance.
CLUSTERED = 1.25
POINTS_FOR_RANGE = 2000


@dataclass(frozen=True)
class Folds:
    """Each sample's block and fold, and the sizes behind them in metres."""

    block: np.ndarray
    fold: np.ndarray
    side: float
    buffer: float


def cluster_range(landslides: np.ndarray, stable: np.ndarray, longest: float) -> float:
    """The distance out to which landslides lie closer together than chance explains.

    This is where the pair correlation function falls to `CLUSTERED`. Landslide-to-stable pairs
    stand for chance, so the shape of the surveyed area needs no edge correction.
    """
    landslides, stable = (
        points[:: -(-len(points) // POINTS_FOR_RANGE)] for points in (landslides, stable)
    )
    radii = longest * np.geomspace(1 / 64, 1, 13)
    tree = cKDTree(landslides)
    pairs = np.diff(tree.count_neighbors(tree, radii) - len(landslides), prepend=0)
    chance = np.diff(tree.count_neighbors(cKDTree(stable), radii), prepend=0)
    expected = chance * (len(landslides) - 1) / len(stable)
    # Each pair is counted twice, which doubles the variance of a count.
    clustered = pairs > CLUSTERED * expected + 2 * np.sqrt(2 * np.maximum(expected, 1))
    return float(radii[clustered].max(initial=0))


def _covered_area(points: np.ndarray) -> float:
    """The area of the cells of a coarse grid that hold a point, so that gaps do not count."""
    span = np.ptp(points, axis=0).max()
    for divisions in (32, 16, 8, 4):
        side = span / divisions
        occupied = len(np.unique((points - points.min(axis=0)) // side, axis=0))
        if len(points) >= 4 * occupied:
            break
    return occupied * side**2


def _blocks(points: np.ndarray, side: float, shift: np.ndarray) -> np.ndarray:
    cells = np.floor(points / side + shift).astype(np.int64)
    return np.unique((cells[:, 0] << 32) + cells[:, 1], return_inverse=True)[1]


def _deal(
    landslides: np.ndarray, stable: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """A fold for each block: the richest first, to the fold with the fewest landslides so far."""
    fold = np.empty(len(landslides), np.int64)
    held = np.zeros((2, count))
    # Blocks without a test sample draw no number, so that they cannot shift the others' draws.
    tested = landslides + stable > 0
    tie = np.ones(len(fold))
    tie[tested] = rng.random(tested.sum())
    for block in np.lexsort((tie, -landslides)):
        fold[block] = np.lexsort(held[::-1] if landslides[block] else held)[0]
        held[:, fold[block]] += landslides[block], stable[block]
    return fold


def beyond_buffer(points: np.ndarray, test_points: np.ndarray, buffer: float) -> np.ndarray:
    """Which points lie further than `buffer` from every test point."""
    bound = np.nextafter(buffer, np.inf)
    return np.isinf(cKDTree(test_points).query(points, distance_upper_bound=bound)[0])


def spatial_folds(
    points: np.ndarray,
    anchors: np.ndarray,
    label: np.ndarray,
    weight: np.ndarray,
    test: np.ndarray,
    count: int,
    cell: float,
    seed: int,
    side: float | None = None,
    buffer: float | None = None,
) -> Folds:
    """Cut the ground into square blocks and deal them into folds that each hold both classes.

    `points` are the samples' x and y. `anchors` are the same for all cells of one landslide and
    decide its block, so that no landslide is split. Only `test` samples shape the folds. Unless
    given, a block's side is twice the range of clustering and the buffer is that range, both
    within what the area and the inventory can afford.
    """
    slid, stable = test & (label == 1), test & (label == 0)
    area = _covered_area(anchors[test])
    largest = np.sqrt(area / (FEWEST_BLOCKS_PER_FOLD * count))
    smallest = np.sqrt(area / (MOST_BLOCKS_PER_FOLD * count))
    reach = cluster_range(np.unique(anchors[slid], axis=0), anchors[stable], largest)
    rng = np.random.default_rng(seed)
    shift = rng.random(2)
    size = side or float(np.clip(2 * reach, smallest, largest))
    while True:
        # The corner comes from the test samples, so that no training setting moves a block.
        block = _blocks(anchors - anchors[test].min(axis=0), size, shift)
        blocks = block.max() + 1
        in_block = [
            np.bincount(block[slid], weight[slid], blocks).round(6),
            np.bincount(block[stable], minlength=blocks),
        ]
        fold = _deal(in_block[0], in_block[1], count, rng)[block]
        if all(len(np.unique(fold[rows])) == count for rows in (slid, stable)):
            break
        if side or size < 4 * cell:
            raise InputError(
                f"Blocks of {size:,.0f} m cannot be dealt into {count} folds that each hold "
                f"landslides and stable ground: landslides lie in {np.count_nonzero(in_block[0])} "
                f"of them and stable sites in {np.count_nonzero(in_block[1])}. "
                "Lower `validation.folds` or `validation.block`, or add landslides from elsewhere."
            )
        size *= 0.75

    def least_kept(distance: float) -> float:
        """The smallest share of the other folds' landslides that a buffer leaves to learn from."""
        return min(
            beyond_buffer(points[slid & (fold != k)], points[test & (fold == k)], distance).mean()
            for k in range(count)
        )

    if buffer is None:
        buffer = min(max(reach, size / 16, 2 * cell), size / 3)
        while buffer > cell and least_kept(buffer) < 0.5:
            buffer *= 0.75
    return Folds(block, fold, size, float(buffer))
