"""Open a raster with GDAL, wherever its file is kept."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

import rasterio
from rasterio.errors import RasterioError

from lsm_cloud.inputs import files
from lsm_cloud.inputs.bucket_files import BucketFiles, failures_raised, local_copy, read_by_range

# The files that a thread keeps open, of the 1,024 that a process commonly may.
MOST_KEPT = 16


def gdal_options(location: str) -> dict[str, Any]:
    if not files.on_the_web(location):
        # A bucket's folder may hold thousands of files, to be listed for every tile.
        return {"GDAL_DISABLE_READDIR_ON_OPEN": "TRUE"} if files.remote(location) else {}
    alone = files.suffix(location) in (".tif", ".tiff", "")
    return {
        "GDAL_HTTP_MAX_RETRY": files.RETRIES,
        "GDAL_HTTP_RETRY_DELAY": 0.25,
        "GDAL_HTTP_TIMEOUT": 120,
        "CPL_VSIL_CURL_USE_HEAD": "?" not in location,
        # A worker outlives a run, and must not serve the next from an earlier file's bytes.
        "CPL_VSIL_CURL_NON_CACHED": "/vsicurl/http",
        "GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR" if alone else "TRUE",
    }


@contextmanager
def reading(location: str) -> Iterator[None]:
    """GDAL's settings for a file, and its failures as errors that name the file."""
    try:
        with rasterio.Env(**gdal_options(location)), failures_raised():
            yield
    except (RasterioError, OSError) as error:
        raise files.unreadable(location, error.__cause__ or error) from None


def open_dataset(location: str, variable: str | None = None) -> Any:
    address, opener = location, None
    if files.suffix(location) == ".sgrd":
        address = location[: -len("sgrd")] + "sdat"
    if files.on_the_web(location):
        address = f"/vsicurl/{address}"
    elif files.remote(location) and not read_by_range(location):
        address = local_copy(address)
    elif files.remote(location):
        # Through fsspec, so that inputs and the store are reached with the same credentials.
        fs, address = files.filesystem(address)
        opener = BucketFiles(fs)
    return rasterio.open(f'netcdf:"{address}":{variable}' if variable else address, opener=opener)


_kept: ContextVar[tuple[ExitStack, dict[object, Any]] | None] = ContextVar("kept", default=None)


@contextmanager
def files_kept() -> Iterator[None]:
    """Meanwhile keep files open, so that GDAL decodes each of their blocks and strips once."""
    with ExitStack() as stack:
        stack.callback(_kept.reset, _kept.set((stack, {})))
        yield


@contextmanager
def kept_dataset(location: str, variable: str | None) -> Iterator[Any]:
    file = location, variable
    with reading(location), ExitStack() as own:
        stack, datasets = _kept.get() or (own, {})
        if file not in datasets and len(datasets) >= MOST_KEPT:
            stack, datasets = own, {}
        if file not in datasets:
            datasets[file] = open_dataset(location, variable)
            stack.callback(datasets[file].close)
        yield datasets[file]
