"""A stored raster as a Cloud-Optimized GeoTIFF, written in flat memory.

GDAL makes one only by copying a finished file, which it reads again for each overview. Here one
pass gives the blocks of every level, and GDAL only supplies the tags and compresses.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Generator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import rasterio
import rasterio.shutil

from lsm_cloud.export.tiff import BLOCK, Place, write_tiff
from lsm_cloud.grid import Window
from lsm_cloud.report.style import Palette
from lsm_cloud.store import Raster

CACHE_BYTES = 32 * 2**20
# The size of GDAL's cache is the whole process's, so the first of two copies to end would lift it.
_copying = threading.Lock()
# Says which cells of a window are wanted.
Mask = Callable[[Window], np.ndarray]


def file_type(raster: Raster, palette: Palette) -> tuple[str, float]:
    """The data type and the no-data value. Classes become the least integers that hold them."""
    if raster.dtype == "float32" and palette.codes and min(palette.codes) >= 0:
        for dtype in ("uint8", "uint16"):
            if max(palette.codes) < np.iinfo(dtype).max:
                return dtype, np.iinfo(dtype).max
    return raster.dtype, raster.fill


def write_cog(
    raster: Raster,
    path: Path,
    palette: Palette,
    window: Window | None = None,
    mask: Mask | None = None,
) -> None:
    """As `write_plain_cog`, but deflated, which takes several times as long."""
    floats = np.dtype(file_type(raster, palette)[0]).kind == "f"
    packing = {"compress": "deflate", "level": 1, "predictor": "yes" if floats else "no"}
    with TemporaryDirectory(dir=path.parent) as folder:
        write_plain_cog(raster, plain := Path(folder, "plain.tif"), palette, window, mask)
        with _copying, rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES):
            rasterio.shutil.copy(
                plain, path, driver="COG", num_threads="all_cpus", bigtiff="if_safer", **packing
            )


def write_plain_cog(
    raster: Raster,
    path: Path,
    palette: Palette,
    window: Window | None = None,
    mask: Mask | None = None,
) -> None:
    """All of the raster, or the cells of `window` that `mask` keeps."""
    window = window or raster.grid.extent
    dtype, nodata = file_type(raster, palette)

    def under(place: Place) -> Window:
        side = BLOCK << place[0]
        corner = window.row + place[1] * side, window.col + place[2] * side
        return Window(*corner, side, side).clip(window)

    def read(place: Place) -> np.ndarray:
        values, side = raster.read(part := under(place)), BLOCK << place[0]
        if mask:
            values[~mask(part)] = raster.fill
        if dtype != raster.dtype:
            values = np.nan_to_num(values, copy=False, nan=nodata).astype(dtype)
        beyond = (0, side - part.height), (0, side - part.width)
        return np.pad(values, beyond, constant_values=nodata) if np.any(beyond) else values

    shapes = [window.shape]
    while max(shapes[-1]) > BLOCK:
        shapes.append((-(-shapes[-1][0] // 2), -(-shapes[-1][1] // 2)))
    held = [np.zeros([-(-side // BLOCK) for side in shape], bool) for shape in shapes]
    for row, col in np.ndindex(held[0].shape):
        if raster.tiles_in(under((0, row, col))):
            for level, own in enumerate(held):
                own[row >> level, col >> level] = True
    # A mean of classes, or of directions, is none of them.
    discrete = palette.codes or raster.attrs.get("kind") == "circular" or dtype != "float32"
    halve = (lambda values: values[::2, ::2]) if discrete else _means
    blocks = _pyramid(
        read, halve, held, np.full((BLOCK, BLOCK), nodata, dtype), (len(held) - 1, 0, 0)
    )
    sizes = [own * (BLOCK**2 * np.dtype(dtype).itemsize) for own in held]
    write_tiff(
        path, _first_cell(raster, palette, window), shapes, sizes, blocks if held[0].any() else ()
    )


def _pyramid(
    read: Callable[[Place], np.ndarray],
    halve: Callable[[np.ndarray], np.ndarray],
    held: Sequence[np.ndarray],
    blank: np.ndarray,
    place: Place,
) -> Generator[tuple[Place, np.ndarray], None, np.ndarray]:
    """Yield the blocks under this one that hold data, and then itself, which is also returned."""
    level, row, col = place
    # Four blocks at once are a tile of the default size.
    cells = read(place) if level < 2 else blank.copy()
    block = halve(cells) if level == 1 else cells
    if level:
        for down, across in np.argwhere(held[level - 1][2 * row :, 2 * col :][:2, :2]).tolist():
            quarter = level - 1, 2 * row + down, 2 * col + across
            if level == 1:
                yield quarter, _quarter(cells, down, across)
            else:
                finer = yield from _pyramid(read, halve, held, blank, quarter)
                _quarter(block, down, across)[:] = halve(finer)
    yield place, block
    return block


def _quarter(square: np.ndarray, down: int, across: int) -> np.ndarray:
    half = len(square) // 2
    return square[down * half :, across * half :][:half, :half]


def _means(values: np.ndarray) -> np.ndarray:
    """Of each two by two cells, or of those among them that have data."""

    def sums(terms: np.ndarray) -> np.ndarray:
        pairs = terms[::2] + terms[1::2]
        return pairs[:, ::2] + pairs[:, 1::2]

    if not np.isnan(total := sums(values)).any():
        return total / 4
    known = values == values
    with np.errstate(invalid="ignore"):
        return sums(np.where(known, values, 0)) / sums(known.view(np.uint8))


def _first_cell(raster: Raster, palette: Palette, window: Window) -> bytes:
    """A GeoTIFF of one cell, with all the tags that GDAL would give the whole."""
    dtype, nodata = file_type(raster, palette)
    place = {"crs": raster.grid.crs, "transform": raster.grid.transform(window), "nodata": nodata}
    layout = {"tiled": True, "blockxsize": BLOCK, "blockysize": BLOCK, "endianness": "little"}
    with rasterio.MemoryFile() as memory:
        with memory.open("GTiff", 1, 1, 1, dtype=dtype, **place, **layout) as file:
            _describe(file, raster, palette)
        return memory.read()


def _describe(file: rasterio.io.DatasetWriter, raster: Raster, palette: Palette) -> None:
    file.set_band_description(1, raster.attrs.get("long_name", raster.name))
    file.set_band_unit(1, raster.attrs.get("units") or "")
    classes = list(zip(palette.codes, palette.labels, palette.colours, strict=False))
    file.update_tags(**{f"class_{code}": label for code, label, _ in classes})
    if raster.name == "zone" and (edges := raster.artefact.facts.get("edges")):
        file.update_tags(susceptibility_edges=" ".join(f"{edge:.8g}" for edge in edges))
    if classes and file.dtypes[0] in ("uint8", "uint16"):
        file.write_colormap(1, {code: (*bytes.fromhex(hue[1:]), 255) for code, _, hue in classes})
