"""Runs of cells, kept in the store by tile."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.geo.runs import by_tile, within
from lsm_cloud.store import Artefact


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
    def open(cls, artefact: Artefact, name: str, grid: Grid) -> Self:
        """The artefact's facts hold, under `name`, what `store_runs` returned."""
        return cls(artefact, name, grid, frozenset(map(tuple, artefact.facts[name])))

    def read(self, window: Window) -> np.ndarray:
        """The runs inside any window."""
        tiles = [tile for tile in self.grid.tiles(window) if tile[:2] in self.corners]
        data = b"".join(self.artefact.read(_object(self.name, tile)) for tile in tiles)
        return within(np.frombuffer(data, "<i4").reshape(-1, 4), window)
