"""Grow a painted patch that is too small, so that it is not lost as a speck."""

import heapq

import numpy as np

from lsm_cloud.hydrology.flow_graph import root_of
from lsm_cloud.kernel import kernel
from lsm_cloud.planning.sieve import UNKNOWN, label

# What a cell is to a patch that grows.
FREE, LAST_RESORT, BARRED = range(3)


def grown(
    zones: np.ndarray, cost: np.ndarray, painted: np.ndarray, zone: int, least: int
) -> np.ndarray | None:
    """Mark the cells that bring each patch of `zone` with a `painted` cell up to `least` cells.

    A patch takes the nearest cells of lower zones, the highest of them first, and counts any patch
    of its own zone that it meets. None means that the answer hangs on `UNKNOWN` ground.
    """
    taken = np.zeros(zones.shape, bool)
    flat, width = (zones.ravel(), cost.ravel(), taken.reshape(-1)), zones.shape[1]
    patches = label(flat[0], width)
    visitor, seeds = np.zeros(zones.size, np.int32), np.flatnonzero(painted)
    return taken if _grow(*flat, *patches, visitor, seeds, width, zone, least) else None


@kernel
def _grow(
    zones: np.ndarray,
    cost: np.ndarray,
    taken: np.ndarray,
    parent: np.ndarray,
    size: np.ndarray,
    visitor: np.ndarray,
    seeds: np.ndarray,
    width: int,
    zone: int,
    least: int,
) -> bool:
    for seed in seeds:
        if zones[seed] == UNKNOWN:
            return False
        first = np.int64(root_of(parent, seed))
        if zones[seed] != zone or size[first] >= least:
            continue
        size[first], cells = least, 0
        # A cell's cost, squared distance and rank; the cell; and where the distance is from.
        front: list[tuple] = [(-1, 0, 0, first, first)]
        while front and cells < least:
            _, _, _, cell, source = heapq.heappop(front)
            if visitor[cell] == first:
                continue
            visitor[cell] = first
            taken[cell] |= zones[cell] != zone
            cells += 1
            for near in (cell - 1, cell + 1, cell - width, cell + width):
                if zones[near] == UNKNOWN:
                    return False
                if zones[near] == zone:
                    heapq.heappush(front, (-1, 0, 0, near, near))
                elif zones[near] < zone and cost[near] != BARRED:
                    down, across = near // width - source // width, near % width - source % width
                    price, rank = np.int64(cost[near]), -np.int64(zones[near])
                    heapq.heappush(
                        front, (price, down * down + across * across, rank, near, source)
                    )
    return True
