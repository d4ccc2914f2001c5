"""The part of a study that an export covers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from zlib import crc32

import geopandas as gpd
import numpy as np
from rasterio.features import geometry_mask
from rasterio.warp import transform_bounds

from lsm_cloud.areas.named import NamedAreas
from lsm_cloud.errors import InputError, unknown
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.mapper import Mapper, on_threads
from lsm_cloud.report.results import Results
from lsm_cloud.store import fingerprint


@dataclass(frozen=True)
class Region:
    name: str
    window: Window
    holds: Callable[[Window], np.ndarray]
    """Which cells of any window of the study's grid are in it."""
    digest: str
    """Identifies its cells, since two files of polygons may have one name."""


def find_region(study: Results, wanted: str) -> Region:
    """A name among the regions and summaries, as it is or as `key/name`; or a file of polygons."""
    listed = NamedAreas.all_of(study.store, study.grid, study.contents["areas"])
    known = {
        f"{key}/{name}": (str(name), areas, code)
        for key, areas in listed.items()
        for code, name in enumerate(areas.table()["name"], 1)
    }
    found = {full: entry for full, entry in known.items() if wanted in (full, entry[0])}
    if len(found) > 1:
        raise InputError(f"'{wanted}' names several areas. Give one of: {', '.join(found)}.")
    if found:
        ((_, areas, code),) = found.values()
        tiles = areas.polygons.tiles
        return _trimmed(wanted, tiles, lambda window: areas.read(window) == code, on_threads)
    if Path(wanted).is_file():
        return _from_file(study.grid, wanted)
    names = [name for name, _, _ in known.values()]
    problem = unknown("region", wanted, names[:200]) if names else "The study has no regions."
    raise InputError(f"{problem} Nor is there a file of polygons named {wanted}.")


def _from_file(grid: Grid, path: str) -> Region:
    # The readers of all formats are slow to load, and no other export needs them.
    from lsm_cloud.io.vectors.features import read_features

    try:
        outline = read_features(str(Path(path).resolve())).polygons("A region needs them.")
    except InputError as error:
        raise InputError(
            f"The region {path} is no file of polygons that is read. {error}"
        ) from None
    shapes = gpd.GeoSeries(outline.on(grid).shapes)
    # Not on threads: rasterio silences a warning of its own in a way that they undo.
    return _trimmed(Path(path).stem, grid.tiles(), partial(_inside, grid, shapes), map)


def _inside(grid: Grid, shapes: gpd.GeoSeries, window: Window) -> np.ndarray:
    west, south, east, north = grid.bounds(window)
    if (near := shapes.cx[west:east, south:north]).empty:
        return np.zeros(window.shape, bool)
    return geometry_mask(near, window.shape, grid.transform(window), invert=True)


def _trimmed(
    name: str, tiles: list[Window], holds: Callable[[Window], np.ndarray], mapper: Mapper
) -> Region:
    def box(tile: Window) -> tuple[Window, int] | None:
        inside = holds(tile)
        rows, cols = (np.flatnonzero(inside.any(axis)).tolist() for axis in (1, 0))
        if not rows:
            return None
        size = rows[-1] - rows[0] + 1, cols[-1] - cols[0] + 1
        window = Window(tile.row + rows[0], tile.col + cols[0], *size)
        return window, crc32(np.packbits(inside).data)

    if not (boxes := [found for found in mapper(box, tiles) if found]):
        raise InputError(f"The region '{name}' holds no cell of the study.")
    return Region(name, Window.around([window for window, _ in boxes]), holds, fingerprint(boxes))


def window_on(other: Grid, grid: Grid, window: Window) -> Window:
    """The cells of another grid, such as a radar track's, under a window of the study's."""
    west, south, east, north = transform_bounds(grid.crs, other.crs, *grid.bounds(window))
    rows, cols = other.locate(np.array([west, east]), np.array([north, south]))
    return Window(int(rows[0]), int(cols[0]), int(np.ptp(rows)) + 1, int(np.ptp(cols)) + 1)
