"""Writes a stored raster as a Cloud-Optimized GeoTIFF, in bounded memory.

GDAL's COG driver only copies a finished dataset, so the tiles first go to a sparse scratch file.
"""

import threading
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import rasterio
import rasterio.shutil

from lsm_cloud.geo.grid import Window
from lsm_cloud.report.style import Palette
from lsm_cloud.store import Raster

BLOCK = 512
CACHE_BYTES = 32 * 2**20
# The size of GDAL's cache is the whole process's, so the first of two files to end would lift it.
_writing = threading.Lock()
# Says which cells of a window are wanted.
Mask = Callable[[Window], np.ndarray]


def file_type(raster: Raster, palette: Palette) -> tuple[str, float]:
    """Choose the data type and no-data value. Classes get the smallest integers that fit."""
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
    """Write all of the raster, or the cells of `window` that `mask` keeps, compressed."""
    floats = np.dtype(file_type(raster, palette)[0]).kind == "f"
    packing = {"compress": "deflate", "level": "1", "predictor": "yes" if floats else "no"}
    _write(raster, path, palette, window, mask, num_threads="all_cpus", **packing)


def write_plain_cog(
    raster: Raster, path: Path, palette: Palette, window: Window | None = None
) -> None:
    """Write floats uncompressed, which is several times faster. Empty blocks take no room."""
    packing = {"compress": "none" if raster.dtype == "float32" else "deflate", "level": "1"}
    _write(raster, path, palette, window, None, sparse_ok="yes", **packing)


def _write(
    raster: Raster,
    path: Path,
    palette: Palette,
    window: Window | None,
    mask: Mask | None,
    **options: str,
) -> None:
    # A mean of classes, or of directions, is none of them.
    discrete = palette.codes or raster.attrs.get("kind") == "circular" or raster.dtype != "float32"
    options |= {"resampling": "nearest" if discrete else "average", "bigtiff": "if_safer"}
    with (
        TemporaryDirectory(dir=path.parent) as folder,
        _writing,
        rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES, COG_TMP_COMPRESSION="NONE"),
    ):
        scratch = Path(folder, "scratch.tif")
        _write_sparse(raster, scratch, palette, window or raster.grid.extent, mask)
        rasterio.shutil.copy(scratch, path, driver="COG", blocksize=BLOCK, **options)


def _write_sparse(
    raster: Raster, path: Path, palette: Palette, window: Window, mask: Mask | None
) -> None:
    """Write the tiles that the raster has as a GeoTIFF without overviews."""
    dtype, nodata = file_type(raster, palette)
    place = {"crs": raster.grid.crs, "transform": raster.grid.transform(window), "nodata": nodata}
    layout = {"tiled": True, "blockxsize": BLOCK, "blockysize": BLOCK, "sparse_ok": True}
    size = {"width": window.width, "height": window.height, "count": 1, "dtype": dtype}
    with rasterio.open(path, "w", driver="GTiff", **size, **place, **layout) as file:
        _describe(file, raster, palette)
        parts = [tile.clip(window) for tile in raster.tiles_in(window)]
        read = raster.artefact.store.each(raster.read, parts, at_once=8)
        for part, values in zip(parts, read, strict=True):
            if mask:
                values[~mask(part)] = raster.fill
            if dtype != raster.dtype:
                values = np.nan_to_num(values, copy=False, nan=nodata).astype(dtype)
            rows, cols = part.within(window)
            file.write(values[None], window=((rows.start, rows.stop), (cols.start, cols.stop)))


def _describe(file: rasterio.io.DatasetWriter, raster: Raster, palette: Palette) -> None:
    file.set_band_description(1, raster.attrs.get("long_name", raster.name))
    file.set_band_unit(1, raster.attrs.get("units") or "")
    classes = list(zip(palette.codes, palette.labels, palette.colours, strict=False))
    file.update_tags(**{f"class_{code}": label for code, label, _ in classes})
    if raster.name == "zone" and (edges := raster.artefact.facts.get("edges")):
        file.update_tags(susceptibility_edges=" ".join(f"{edge:.8g}" for edge in edges))
    if classes and file.dtypes[0] in ("uint8", "uint16"):
        file.write_colormap(1, {code: (*bytes.fromhex(hue[1:]), 255) for code, _, hue in classes})
