"""Amounts that lie on the ground, such as people or lengths of road.

Features are measured as look-ups measure them, by `geo.cover`, so that the two agree.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import shapely

from lsm_cloud.geo import crs
from lsm_cloud.geo.cover import covers, sizes_of
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.geo.runs import OWNER, ROW, START, by_tile, cells_of, numbered
from lsm_cloud.geo.stretches import stretches
from lsm_cloud.inputs.inventory import on_grid
from lsm_cloud.io.rasters.mosaic import Mosaic
from lsm_cloud.io.rasters.raster_file import RasterFile

# A polygon such as a building counts whole, in the highest class that it touches. It has fewer
# cells than the first of these, and is no wider than the second.
FEWEST_CELLS, WIDEST_CELLS = 4, 32
STRETCH_METRES = 500
MOST_SUBDIVISIONS = 4
AREA_BLOCK = 64


class Pieces(NamedTuple):
    """The runs of cells that some features touch, each owned by its feature."""

    runs: np.ndarray
    amount: np.ndarray
    """In each cell of the run, or in the feature if that counts `whole`."""
    whole: np.ndarray
    from_m: np.ndarray
    """Where the run's stretch starts along its line; -1 for any other feature."""

    def times(self, amounts: np.ndarray) -> "Pieces":
        """Turn shares of features into shares of their `amounts`."""
        return self._replace(amount=amounts[self.runs[:, OWNER]] * self.amount)

    def cells(self, classes: np.ndarray, window: Window) -> tuple[np.ndarray, ...]:
        """Give each cell's run, row, column, class and amount, from a window of `classes`."""
        run, rows, cols = cells_of(numbered(self.runs))
        own, amount = classes[rows - window.row, cols - window.col], self.amount[run]
        owners, whole = self.runs[run, OWNER], np.flatnonzero(self.whole[run])
        whole = whole[np.lexsort((own[whole], owners[whole]))]
        amount[whole[:-1][np.diff(owners[whole]) == 0]] = 0
        return run, rows, cols, own, amount


def pieces_of(shapes: np.ndarray, grid: Grid) -> Pieces:
    """Share out an amount of 1 for each shape in the grid's CRS among the cells that they touch."""
    kind, (west, south, east, north) = shapely.get_dimensions(shapes), shapely.bounds(shapes).T
    sizes = sizes_of(shapes)
    whole = (kind == 2) & (sizes < FEWEST_CELLS * grid.resolution**2)
    whole &= np.maximum(east - west, north - south) <= WIDEST_CELLS * grid.resolution
    near = on_grid(shapes, grid)
    lines = near & (kind == 1) & (sizes > 0)
    owners = np.flatnonzero(near & ~lines)
    parts, from_m = shapes[owners], np.full(len(owners), -1.0)
    if lines.any():
        cut, line, start = stretches(shapes[lines], STRETCH_METRES)
        owners = np.append(owners, np.flatnonzero(lines)[line])
        parts, from_m = np.append(parts, cut), np.append(from_m, start)
    nothing = np.empty((0, 4), np.int64), np.empty(0)
    runs, size = map(np.concatenate, zip(nothing, *covers(parts, grid), strict=True))
    runs, size = (own[np.argsort(runs[:, OWNER], kind="stable")] for own in (runs, size))
    from_m, owner = from_m[runs[:, OWNER]], owners[runs[:, OWNER]]
    runs[:, OWNER] = owner
    # A shape with no size is shared among its points.
    share = np.where(sizes[owner] > 0, size, 1)
    share /= np.where(sizes > 0, sizes, shapely.get_num_coordinates(shapes))[owner]
    return Pieces(runs, np.where(whole[owner], 1, share), whole[owner], from_m)


def pieces_by_tile(pieces: Pieces, grid: Grid) -> Iterator[tuple[Window, Pieces]]:
    """Cut pieces at the tiles' borders. A feature that counts whole goes to its first cell's."""
    places, whole = numbered(pieces.runs), pieces.whole
    _, firsts, feature = np.unique(pieces.runs[whole, OWNER], True, True)
    places[whole, ROW:] = places[whole][firsts][feature][:, [ROW, START, START]] + [0, 0, 1]
    for tile, cut in by_tile(places, grid):
        own = Pieces(*(column[cut[:, OWNER]] for column in pieces))
        own.runs[~own.whole, ROW:] = cut[~own.whole, ROW:]
        yield tile, own


@dataclass(frozen=True)
class CellAmounts:
    """A raster of amounts per cell, shared out among the grid's cells by area."""

    mosaic: Mosaic
    file: RasterFile
    grid: Grid
    split: int
    """A finer raster is sampled this many times along each side of a cell."""

    @classmethod
    def of(cls, files: list[RasterFile], grid: Grid) -> Self:
        middle = np.array([grid.extent.height // 2]), np.array([grid.extent.width // 2])
        finer = np.sqrt(_source_cells(files[0], grid, *middle).item())
        split = int(np.clip(np.ceil(finer - 0.01), 1, MOST_SUBDIVISIONS))
        fine = replace(grid, resolution=grid.resolution / split, extent=grid.extent.scaled(split))
        return cls(Mosaic.of(files, fine, "nearest"), files[0], grid, split)

    def read(self, tile: Window) -> np.ndarray:
        """The amount in each cell of a tile. No data counts as 0, as rasters of people mean it."""
        fine = np.nan_to_num(self.mosaic.read(tile.scaled(self.split)))
        mean = fine.reshape(tile.height, self.split, tile.width, self.split).mean((1, 3), float)
        rows, down = _block_middles(tile.row, tile.height)
        cols, across = _block_middles(tile.col, tile.width)
        return mean * _source_cells(self.file, self.grid, rows, cols)[down][:, across]


def _block_middles(first: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The middle of each block that some rows or columns meet, and each one's block."""
    middles = (first + np.arange(count)) // AREA_BLOCK * AREA_BLOCK + AREA_BLOCK // 2
    return np.unique_inverse(middles)


def _source_cells(file: RasterFile, grid: Grid, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
    """How many of a file's cells one of the grid's covers, at each crossing of rows and columns."""
    x, y = np.meshgrid(*grid.centres(rows, cols))
    move = partial(crs.move, grid.crs, file.crs)
    # Steps of a metre, so that one across the 180th meridian is too rare to matter.
    here, east, north = (np.array(move(x + a, y + b)) for a, b in ((0, 0), (1, 0), (0, 1)))
    (a, b), (c, d) = east - here, north - here
    return np.abs((a * d - b * c) / file.transform.determinant) * grid.resolution**2
