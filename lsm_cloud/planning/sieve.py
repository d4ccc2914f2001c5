"""Join each patch of zones that is too small to a neighbour.

A patch is a set of cells of one zone that share sides. Patches of one zone never touch, so all the
small ones of a zone can choose at once, in any order, and none of that zone is left small.

The arrays are windows of a map, with a rim of `UNKNOWN` for the ground beyond. A patch whose fate
hangs on that ground becomes `UNKNOWN` too, so every other cell is as the whole map would have it.
"""

import math
from collections.abc import Callable
from itertools import count
from typing import Any, TypeVar

import numpy as np

from lsm_cloud.geo.grid import Window
from lsm_cloud.hydrology.flow_graph import root_of
from lsm_cloud.kernel import kernel

T = TypeVar("T")
HIGHEST, UNKNOWN = 5, 6
# A kernel that only other kernels call compiles faster without its entry from Python.
inner = kernel(cache=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)


def usual_halo(least: int) -> int:
    """Give the cells around a tile that nearly always settle it: a few small patches' width."""
    return 4 * math.isqrt(least) + 16


def widening(attempt: Callable[[Window], T | None], tile: Window, extent: Window, least: int) -> T:
    """Try ever wider windows around a tile, until one shows enough to give an answer."""
    halos = (usual_halo(least) << turn for turn in count())
    answers = (attempt(tile.pad(halo).clip(extent.pad(1))) for halo in halos)
    return next(answer for answer in answers if answer is not None)


def with_rim(zones: np.ndarray, land: np.ndarray) -> np.ndarray:
    """Copy zones, with the outermost cells `UNKNOWN` where there is `land`."""
    rimmed = (land > 0) * np.uint8(UNKNOWN)
    rimmed[1:-1, 1:-1] = zones[1:-1, 1:-1]
    return rimmed


def known(zones: np.ndarray) -> np.ndarray | None:
    """Give the zones, unless any is `UNKNOWN`."""
    return None if zones.max() == UNKNOWN else zones


def sieve(zones: np.ndarray, sizes: list[int], lowest: int = 1) -> np.ndarray:
    """For each size in turn, join the smaller patches of each zone down to `lowest`, in place."""
    turns = [(zone, size) for size in sizes for zone in range(HIGHEST, lowest - 1, -1)]
    if turns:
        flat, width, largest = zones.reshape(-1), zones.shape[1], max(sizes)
        parent, size = label(flat, width)
        small = np.flatnonzero((size > 0) & (size < largest))
        cells = np.empty(largest, np.int64)
        _sieve(flat, width, parent, size, small, np.array(turns, np.int64), cells)
    return zones


@inner
def _join(parent: np.ndarray, size: np.ndarray, one: int, other: int) -> None:
    one, other = root_of(parent, one), root_of(parent, other)
    if one > other:
        one, other = other, one
    if one != other:
        parent[other] = one
        size[one] += size[other]


def label(zones: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Give a forest whose roots are the patches' first cells, and each patch's size at its root."""
    parent, size = np.empty(len(zones), np.int32), np.zeros(len(zones), np.int32)
    _label(zones, width, parent, size)
    return parent, size


@kernel
def _label(zones: np.ndarray, width: int, parent: np.ndarray, size: np.ndarray) -> None:
    # A plain 0 would have `_join` compiled once more, for that constant.
    start: Any = np.int64(0)
    while start < len(zones):
        zone, stop = zones[start], start
        while stop < len(zones) and zones[stop] == zone:
            parent[stop] = start
            stop += 1
        if 0 < zone < UNKNOWN:
            size[start] = stop - start
            for above in range(start - width, stop - width):
                if zones[above] == zone and (above == start - width or zones[above - 1] != zone):
                    _join(parent, size, start, above)
        start = stop


@kernel
def _sieve(
    zones: np.ndarray,
    width: int,
    parent: np.ndarray,
    size: np.ndarray,
    small: np.ndarray,
    turns: np.ndarray,
    cells: np.ndarray,
) -> None:
    """In each turn (zone, least), join that zone's `small` patches of under `least` cells."""
    waiting, largest = len(small), len(cells)
    for turn in range(len(turns)):
        zone, least, kept = turns[turn, 0], turns[turn, 1], 0
        for place in range(waiting):
            first = small[place]
            if parent[first] != first or size[first] >= largest:
                continue
            small[kept] = first
            kept += 1
            if zones[first] != zone or size[first] >= least:
                continue
            # The patch's cells hold 0 while they are listed, so that none is listed twice.
            cells[0], zones[first], listed, done = first, 0, 1, 0
            border: Any = np.int64(0)
            while done < listed:
                cell = cells[done]
                done += 1
                for near in (cell - 1, cell + 1, cell - width, cell + width):
                    if zones[near] == zone:
                        cells[listed], zones[near] = near, 0
                        listed += 1
                    else:
                        border |= 1 << zones[near]
            chosen = _choose(zone, border)
            for done in range(listed):
                zones[cells[done]] = chosen
            if chosen != zone and chosen != UNKNOWN:
                for done in range(listed):
                    cell = cells[done]
                    for near in (cell - 1, cell + 1, cell - width, cell + width):
                        if zones[near] == chosen:
                            _join(parent, size, first, near)
        waiting = kept


@inner
def _choose(zone: int, border: int) -> int:
    """Of the zones with a bit in `border`, pick the nearest in rank, and of two the higher."""
    if border >> UNKNOWN:
        return UNKNOWN
    for step in range(1, HIGHEST):
        for other in (zone + step, zone - step):
            if 1 <= other <= HIGHEST and (border >> other) & 1:
                return other
    return zone
