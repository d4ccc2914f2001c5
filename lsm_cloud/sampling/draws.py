"""Draws of cells, even or seeded, that depend on nothing but each cell's place in the grid."""

from enum import IntEnum

import numpy as np

from lsm_cloud.kernel import kernel


class Cell(IntEnum):
    """What the inventory says of a cell."""

    UNSURVEYED = 0
    LANDSLIDE = 1
    BESIDE = 2  # surveyed, but too near a landslide to be learnt as stable
    STABLE = 3


class Draw(IntEnum):
    """Independent draws, so that changing one leaves the others as they were."""

    LANDSLIDES = 0
    LANDSLIDE_CELLS = 1
    TRAINING = 2
    TEST = 3
    RANDOM_FOLDS = 4
    BACKGROUND = 5


# The draws that shape a map are even, and take no seed. Each starts at this turn of 2^64.
EVEN = {Draw.LANDSLIDES: 0, Draw.LANDSLIDE_CELLS: 0, Draw.TRAINING: 0, Draw.BACKGROUND: 2**63}
# 2^64 over the plastic number and over its square, whose multiples leave few gaps in a plane.
DOWN, ACROSS = np.uint64(0xC13FA9A902A6328F), np.uint64(0x91E10DA5C79E7B1C)


@kernel(inline="always")
def _mix(z: np.uint64) -> np.uint64:
    """The finaliser of SplitMix64 (Steele, Lea and Flood 2014)."""
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@kernel
def _hash(row: int, col: int, salt: np.uint64, even: bool) -> float:
    if even:
        bits = salt + np.uint64(row) * DOWN + np.uint64(col) * ACROSS
    else:
        bits = _mix(_mix(salt + np.uint64(row)) ^ np.uint64(col))
    return np.int64(bits >> np.uint64(11)) * 2.0**-53


@kernel
def _hash_all(
    rows: np.ndarray, cols: np.ndarray, salt: np.uint64, even: bool, out: np.ndarray
) -> None:
    for i in range(out.size):
        out[i] = _hash(rows[i], cols[i], salt, even)


@kernel
def _keep_below(
    chosen: np.ndarray, row: int, col: int, salt: np.uint64, even: bool, share: float
) -> None:
    for i in range(chosen.shape[0]):
        for j in range(chosen.shape[1]):
            chosen[i, j] &= _hash(row + i, col + j, salt, even) < share


def _salt(seed: int, draw: Draw) -> tuple[np.uint64, bool]:
    if draw in EVEN:
        return np.uint64(EVEN[draw]), True
    return np.random.SeedSequence([seed, draw]).generate_state(1, np.uint64)[0], False


def cell_hashes(rows: np.ndarray, cols: np.ndarray, seed: int, draw: Draw) -> np.ndarray:
    """Hash each cell to a number, uniform on 0 to 1. The lowest n are a sample of the ground."""
    out = np.empty(len(rows))
    _hash_all(np.array(rows, np.int64), np.array(cols, np.int64), *_salt(seed, draw), out)
    return out


def draw_cells(
    eligible: np.ndarray, row: int, col: int, share: float, seed: int, draw: Draw
) -> np.ndarray:
    """Flat indices of the eligible cells with a hash below `share`, in an array at row, col."""
    chosen = eligible.copy()
    _keep_below(chosen, row, col, *_salt(seed, draw), float(share))
    return np.flatnonzero(chosen)


def lowest_per_group(groups: np.ndarray, hashes: np.ndarray, count: int) -> np.ndarray:
    """Indices of the `count` lowest hashes of each group."""
    order = np.lexsort((hashes, groups))
    ordered = groups[order]
    return order[np.arange(order.size) - np.searchsorted(ordered, ordered) < count]


@kernel
def mark_landslides(state: np.ndarray, rows: np.ndarray, cols: np.ndarray, radius: float) -> None:
    """Turn STABLE into BESIDE within `radius` cells of landslide cells, which may lie outside."""
    height, width = state.shape
    reach = int(radius)
    for k in range(rows.size):
        for i in range(max(rows[k] - reach, 0), min(rows[k] + reach + 1, height)):
            span = int(np.sqrt(radius * radius - (i - rows[k]) ** 2))
            for j in range(max(cols[k] - span, 0), min(cols[k] + span + 1, width)):
                if state[i, j] == Cell.STABLE:
                    state[i, j] = Cell.BESIDE
