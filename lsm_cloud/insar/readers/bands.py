"""Rasters from any source as seen from another grid, and the grid that suits a track."""

import hashlib
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from affine import Affine
from pyproj import CRS, Geod

from lsm_cloud.errors import InputError
from lsm_cloud.geo import crs as systems
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.insar.radar_grid import RadarGrid, tile_side
from lsm_cloud.io.rasters.mosaic import Mosaic
from lsm_cloud.io.rasters.raster_file import RasterFile

PROBES_WANTED, WIDEST_STRIDE = 4096, 16
# A million pixels a side is 5,000 km at the finest that Sentinel-1 resolves.
MOST_PIXELS = 1_000_000
ROWS_AT_ONCE = 512
OUTSIDE = "it lies outside the study area"
Read = Callable[[Window], np.ndarray]


@dataclass(frozen=True, kw_only=True)
class Band(RasterFile):
    """A raster whose stored values a function gives."""

    fetch: Read

    @classmethod
    def of(
        cls, crs: str, transform: Affine, shape: tuple[int, int], fetch: Read, *fills: float
    ) -> Self:
        return cls(
            **{"location": "", "variable": None, "band": 1, "dtype": "float32", "units": ""},  # type: ignore[arg-type]
            crs=crs,
            transform=transform,
            height=shape[0],
            width=shape[1],
            fills=fills,
            declares_nodata=True,
            zeros_are_ground=True,
            masked=False,
            scale=1,
            offset=0,
            in_strips=False,
            fetch=fetch,
        )

    @classmethod
    def on(cls, grid: Grid, read: Read) -> Self:
        """Make a band from a function that reads any window of a grid."""
        row, col = grid.extent[:2]

        def fetch(window: Window) -> np.ndarray:
            return read(Window(window.row + row, window.col + col, *window.shape))

        return cls.of(grid.crs, grid.transform(grid.extent), grid.extent.shape, fetch)

    def read(self, window: Window) -> np.ndarray:
        return self.decode(self.fetch(window))


def digest_of(*bands: Band | None) -> str:
    """Hash the places and the stored values of some bands."""
    digest = hashlib.sha256()
    for band in filter(None, bands):
        digest.update(f"{band.crs} {band.transform[:6]} {band.extent} {band.fills}".encode())
        for row in range(0, band.height, ROWS_AT_ONCE):
            rows = Window(row, 0, ROWS_AT_ONCE, band.width).clip(band.extent)
            digest.update(band.fetch(rows).data)
    return digest.hexdigest()


def band_names(dataset: Any) -> list[str]:
    """List the descriptions of an open file's bands, less any alpha band."""
    described = zip(dataset.descriptions, dataset.colorinterp, strict=True)
    return [name or "" for name, colour in described if colour.name != "alpha"]


def choose_band(
    names: Sequence[str], what: str, content: str, words: re.Pattern[str], wanted: int | str | None
) -> int:
    """Give the number of the only band, the `wanted` one, or the one whose name has the `words`."""
    if len(names) == 1:
        return 1
    fitting = [
        number
        for number, name in enumerate(map(str.lower, names), 1)
        if (words.search(name) if wanted is None else str(wanted).lower() in (name, str(number)))
    ]
    if len(fitting) != 1:
        listed = ", ".join(name or str(number) for number, name in enumerate(names[:20], 1))
        lacks = f"nothing says which is the {content}" if wanted is None else f"none is '{wanted}'"
        raise InputError(
            f"{what} has {len(names)} bands ({listed}), and {lacks}. Choose it with the track's "
            "`band`"
        )
    return fitting[0]


def seen_from(grid: Grid, band: RasterFile, method: str) -> Read:
    return Mosaic.of([band], grid, method).read


def metre_steps(grid: Grid, window: Window) -> np.ndarray:
    """Give the metres east and north (down the matrix) of a step in column and one in row."""
    rows = window.row + window.height // 2 + np.array([0, 0, 1])
    cols = window.col + window.width // 2 + np.array([0, 1, 0])
    x, y = systems.move(grid.crs, systems.DEGREES, *grid.centres(rows, cols))
    bearing, _, metres = Geod(ellps="WGS84").inv(x[[0, 0]], y[[0, 0]], x[1:], y[1:])
    return np.array([np.sin(np.radians(bearing)), np.cos(np.radians(bearing))]) * metres


def _span(values: np.ndarray) -> tuple[int, int]:
    """The first whole pixel of a range and their number, forgiving a hundredth of one."""
    first = math.floor(values.min() + 0.01)
    return first, math.ceil(values.max() - 0.01) - first


def window_of(grid: Grid, crs: str, x: np.ndarray, y: np.ndarray) -> Window:
    """The least window of a grid that holds these points, wherever it lies."""
    x, y = systems.move(crs, grid.crs, x, y)
    placed = np.isfinite(x + y)
    if not placed.any():
        return Window(0, 0, 0, 0)
    x, y = x[placed], y[placed]
    west, _, east, _ = grid.bounds(grid.extent)
    if turn := systems.period(grid.crs):
        x = systems.unwrap(x, float(systems.unwrap(x[0], (west + east) / 2, turn)), turn)
    a, _, c, _, e, f = grid.transform(Window(0, 0, 1, 1))[:6]
    (row, height), (col, width) = _span((y - f) / e), _span((x - c) / a)
    return Window(row, col, height, width)


def outline(grid: Grid, window: Window) -> tuple[np.ndarray, np.ndarray]:
    """The x and y of points round a window."""
    return Band.of(grid.crs, grid.transform(window), window.shape, np.asarray).outline()


def footprint(band: RasterFile, grid: Grid) -> Window:
    """The pixels of a grid that a raster may reach."""
    return window_of(grid, band.crs, *band.outline()).clip(grid.extent)


def radar_grid_for(band: RasterFile, study: Grid) -> RadarGrid:
    """Continue a raster's pixels over the whole study, so that later pairs change nothing."""
    a, b, c, d, e, f = band.transform[:6]
    crs = CRS(systems.code(band.crs) or band.crs).to_wkt()
    across, down = (float(f"{math.hypot(*step):.12g}") for step in ((a, d), (b, e)))
    own = RadarGrid(crs, across, c, f, band.extent, 1, down, 0, 1)
    row, col, height, width = window_of(own, study.crs, *outline(study, study.extent))
    west, _, _, north = (round(edge, 9) for edge in own.bounds(Window(row, col, 1, 1)))
    extent, tile = Window(0, 0, height, width), tile_side(max(height, 1), width)
    own = RadarGrid(crs, across, west, north, extent, tile, down, 0, 1)
    if not (pixels := footprint(band, own).cells):
        raise InputError(OUTSIDE)
    if max(height, width) > MOST_PIXELS:
        raise InputError(f"its pixels are so small that the study is {width:,} of them wide")
    metres = float(f"{abs(np.linalg.det(metre_steps(own, extent))) ** 0.5:.4g}")
    stride = min(2 ** max(round(math.log2(pixels / PROBES_WANTED) / 2), 0), WIDEST_STRIDE)
    return RadarGrid(crs, across, west, north, extent, tile, down, metres, stride)
