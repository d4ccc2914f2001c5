"""The cells of a file's polygons, however many it has."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import shapely

from lsm_cloud.geo.grid import Grid
from lsm_cloud.geo.rasterising import polygon_runs
from lsm_cloud.geo.runs import OWNER, by_tile
from lsm_cloud.inputs.inventory import on_grid, projected
from lsm_cloud.io.spool import Spool
from lsm_cloud.io.vectors.features import Features, joined


class PolygonCells(NamedTuple):
    polygons: Features
    """The file's polygons and closed lines, `bare`."""
    areas: np.ndarray
    """Each one's area in the grid's system, or NaN if it lies beyond the grid."""
    spool: Spool

    def runs(self) -> Iterator[np.ndarray]:
        """Give the runs of one tile after another, in the order of the polygons that own them."""
        return (runs for _, (runs,) in self.spool)


def polygon_cells(batches: Iterable[Features], grid: Grid, mend: str) -> PolygonCells:
    """Rasterise one batch at a time. `mend` says what to do about a file that has no polygons."""
    kept, areas, spool, count = [], [], Spool(), 0
    for polygons, placed in projected((features.areas() for features in batches), grid):
        near = (placed.dimensions == 2) & on_grid(placed.shapes, grid)
        for runs in polygon_runs(np.where(near, placed.shapes, np.array(None)), grid):
            runs[:, OWNER] += count
            spool.add((tile, [own]) for tile, own in by_tile(runs, grid))
        kept.append(polygons.bare())
        areas.append(np.where(near, shapely.area(placed.shapes), np.nan))
        count += len(near)
    return PolygonCells(joined(kept).polygons(mend), np.concatenate(areas), spool)
