"""The maps' values at points. This is light to import, so that one place is looked up quickly."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.geo.runs import groups
from lsm_cloud.mapper import on_threads
from lsm_cloud.store import Raster
from lsm_cloud.store.raster import view_tiles

Values = dict[str, np.ma.MaskedArray]


def values_at(maps: Mapping[str, Raster], x: np.ndarray, y: np.ndarray) -> Values:
    """Read each map at points in the CRS of the maps' grid. Only the tiles they lie in are read.

    A value is masked where the map has no data, and at a point that is not finite.
    """
    rasters = list(maps.values())
    grid = rasters[0].grid
    found = [np.full(len(x), raster.fill, raster.dtype) for raster in rasters]

    def read(tile: Window, points: np.ndarray, cells: np.ndarray) -> None:
        # A disk gives one map at a time, so that each is decoded into the memory of the last.
        local = rasters[0].artefact.store.local
        tiles = (
            (view_tiles([own], tile)[0] for own in rasters) if local else view_tiles(rasters, tile)
        )
        for values, stored in zip(found, tiles, strict=True):
            values[points] = stored.take(cells)

    each_tile(read, list(_by_tile(grid, x, y)))
    return masked(maps, found)


def masked(maps: Mapping[str, Raster], stored: Sequence[np.ndarray]) -> Values:
    """Mask no data in what the maps store for some cells.

    In a map with the attribute `zero`, such as `reach`, 0 is an answer wherever any map has data.
    """
    absent = [np.isnan(own) if own.dtype.kind == "f" else own == 0 for own in stored]
    off_the_map = np.logical_and.reduce(absent)
    return {
        name: np.ma.MaskedArray(values, off_the_map if "zero" in raster.attrs else mask)
        for (name, raster), values, mask in zip(maps.items(), stored, absent, strict=True)
    }


def each_tile(read: Callable[..., None], items: Sequence[tuple]) -> None:
    """Call `read` with each item's arguments, a few at a time."""
    list(on_threads(lambda item: read(*item), items))


def _by_tile(grid: Grid, x: np.ndarray, y: np.ndarray) -> Iterator[tuple]:
    """Yield each tile that holds points, with their indices and their cells within it."""
    with np.errstate(invalid="ignore"):
        rows, cols = grid.locate(x, y)
    inside = np.flatnonzero(grid.extent.holds(rows, cols) & np.isfinite(x + y))
    rows, cols = rows[inside], cols[inside]
    tiles = grid.tiles()
    numbers = rows // grid.tile * grid.tile_shape[1] + cols // grid.tile
    # NumPy sorts numbers of 16 bits in linear time.
    for number, own in groups(numbers.astype(np.min_scalar_type(len(tiles)))):
        tile = tiles[number]
        yield tile, inside[own], (rows[own] - tile.row) * tile.width + cols[own] - tile.col
