"""The cells that shapes hold, as runs along rows.

A set of runs is an array with the columns owner, row, start and stop. Runs are worked out in the
whole grid's cell numbers before they are cut into tiles, so tiling cannot move an edge.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from lsm_cloud.grid import Grid, Window
from lsm_cloud.hydrology.places import ranges
from lsm_cloud.store import Artefact

OWNER, ROW, START, STOP = range(4)


def groups(keys: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each distinct key, in order, with the places at which it stands."""
    order = np.argsort(keys, kind="stable")
    distinct, firsts = np.unique(keys[order], return_index=True)
    return zip(distinct.tolist(), np.split(order, firsts[1:]), strict=False)


def by_tile(runs: np.ndarray, grid: Grid) -> Iterator[tuple[Window, np.ndarray]]:
    """Cut runs at the tiles' borders. Within a tile they keep their order."""
    size, across = grid.tile, grid.tile_shape[1]
    which, column = ranges(runs[:, START] // size, (runs[:, STOP] - 1) // size + 1)
    runs = runs[which]
    runs[:, START] = np.maximum(runs[:, START], column * size)
    runs[:, STOP] = np.minimum(runs[:, STOP], (column + 1) * size)
    for number, places in groups((runs[:, ROW] // size).astype(np.int64) * across + column):
        down, right = divmod(number, across)
        yield Window(down * size, right * size, size, size).clip(grid.extent), runs[places]


def within(runs: np.ndarray, window: Window) -> np.ndarray:
    """The parts of the runs that lie inside a window."""
    runs = runs[(runs[:, ROW] >= window.row) & (runs[:, ROW] < window.row + window.height)]
    runs[:, START:] = runs[:, START:].clip(window.col, window.col + window.width)
    return runs[runs[:, START] < runs[:, STOP]]


def cells_of(runs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The owner, row and column of each cell of the runs."""
    which, cols = ranges(runs[:, START], runs[:, STOP])
    return runs[which, OWNER], runs[which, ROW], cols


def store_runs(artefact: Artefact, name: str, bands: Iterable[np.ndarray], grid: Grid) -> list:
    """Write sets of runs that share no tile, and return the corners of the tiles that have any."""
    corners = []
    for band in bands:
        tiles = dict(by_tile(band, grid))
        objects = {
            _object(name, tile): runs.astype("<i4").tobytes() for tile, runs in tiles.items()
        }
        artefact.store.write_all({artefact.name(part): data for part, data in objects.items()})
        corners += [tile[:2] for tile in tiles]
    return corners


def _object(name: str, tile: Window) -> str:
    return f"{name}/{tile.row}_{tile.col}.int32"


@dataclass(frozen=True)
class StoredRuns:
    """Runs kept in the store by tile, so that a task reads only the shapes that it meets."""

    artefact: Artefact
    name: str
    grid: Grid
    corners: frozenset[tuple[int, int]]

    @classmethod
    def open(cls, artefact: Artefact, name: str, grid: Grid) -> StoredRuns:
        """The artefact's facts hold, under `name`, what `store_runs` returned."""
        return cls(artefact, name, grid, frozenset(map(tuple, artefact.facts[name])))

    def read(self, window: Window) -> np.ndarray:
        """The runs inside any window."""
        tiles = [tile for tile in self.grid.tiles(window) if tile[:2] in self.corners]
        data = b"".join(self.artefact.read(_object(self.name, tile)) for tile in tiles)
        return within(np.frombuffer(data, "<i4").reshape(-1, 4), window)
