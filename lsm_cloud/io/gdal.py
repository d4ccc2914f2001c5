"""Open a raster with GDAL, wherever its file is kept."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

import rasterio
from rasterio.errors import RasterioError
from rasterio.warp import transform_bounds

from lsm_cloud.errors import InputError, PassingError
from lsm_cloud.geo.grid import Window
from lsm_cloud.io import files, formats, watch
from lsm_cloud.io.bucket_files import TEXT_DRIVERS, BucketFiles, failures_raised, read_by_range
from lsm_cloud.io.copies import on_disk
from lsm_cloud.io.signing import signed
from lsm_cloud.store.filesystems import url_of

# The files that a thread keeps open, of the 1,024 that a process commonly may.
MOST_KEPT = 16


def _from_a_copy(location: str) -> bool:
    """A server that tags no version of a file could change it unseen between two requests."""
    seen = watch.expected(location)
    untagged = seen is not None and any(stamp.tag is None for stamp in seen.stamps.values())
    return files.split(location)[1] is not None or (files.remote(location) and untagged)


def gdal_options(location: str) -> dict[str, Any]:
    """Each is always set, since the environment's or another thread's could hide a side file."""
    in_place = not _from_a_copy(location)
    on_the_web = in_place and files.on_the_web(location)
    # A bucket's folder may hold thousands of files, to be listed for every tile.
    unlisted = "TRUE" if in_place and files.remote(location) else "FALSE"
    alone = on_the_web and files.suffix(location) in (".tif", ".tiff", "")
    return {
        "GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR" if alone else unlisted,
        "GDAL_HTTP_HEADERS": os.environ.get("GDAL_HTTP_HEADERS", ""),
        "GDAL_HTTP_MAX_RETRY": files.RETRIES,
        "GDAL_HTTP_RETRY_DELAY": 0.25,
        "GDAL_HTTP_TIMEOUT": 120,
        "CPL_VSIL_CURL_USE_HEAD": "?" not in location,
        # A worker outlives a run, and must not serve the next from an earlier file's bytes.
        # A VRT on a disk may have its sources on a server.
        "CPL_VSIL_CURL_NON_CACHED": "/vsicurl/http:/vsis3/:/vsigs/:/vsiaz/",
    }


def _this_version(location: str) -> dict[str, str]:
    """Have a web server refuse each request for a lone file unless it is the one identified."""
    seen = watch.expected(location)
    if not seen or list(seen.stamps) != [location] or not files.on_the_web(location):
        return {}
    etag = seen.stamps[location].etag or ""
    return {"GDAL_HTTP_HEADERS": f"If-Match: {etag}\r\n"} if etag.startswith('"') else {}


@contextmanager
def reading(location: str) -> Iterator[None]:
    """GDAL's settings for a file, and its failures as errors that name the file."""
    try:
        with rasterio.Env(**gdal_options(location) | _this_version(location)), failures_raised():
            yield
    except (RasterioError, OSError) as error:
        raise files.unreadable(location, error.__cause__ or error) from None


def _open(address: str, variable: str | None = None, opener: BucketFiles | None = None) -> Any:
    if files.suffix(address) == ".sgrd":
        address = address[: -len("sgrd")] + "sdat"
    driver = "GPKG" if files.suffix(address) == ".gpkg" else "netcdf"
    return rasterio.open(f'{driver}:"{address}":{variable}' if variable else address, opener=opener)


def _open_in_place(location: str, variable: str | None = None) -> tuple[Any, BucketFiles | None]:
    if files.on_the_web(location):
        return _open(f"/vsicurl/{signed(location)}", variable), None
    if not files.remote(location):
        return _open(location, variable), None
    # Through fsspec, so that inputs and the store are reached with the same credentials.
    fs, path = files.filesystem(location)
    opener = BucketFiles(fs)
    return _open(path, variable, opener), opener


def _misread(dataset: Any, opener: BucketFiles, whole: bool) -> bool:
    """Through an opener GDAL misreads text. A world file matters only to the header."""
    unplaced = whole and dataset.transform.is_identity and len(opener.found()) > 1
    return unplaced or dataset.driver in TEXT_DRIVERS


def _held_open(
    held: ExitStack, location: str, variable: str | None, whole: bool
) -> tuple[Any, BucketFiles | None]:
    """Open a dataset in place, or else a copy of it, for as long as `held` lasts."""
    in_bucket = files.remote(location) and not files.on_the_web(location)
    if not _from_a_copy(location) and (not in_bucket or read_by_range(location)):
        dataset, opener = _open_in_place(location, variable)
        held.callback(dataset.close)
        if not (opener and _misread(dataset, opener, whole)):
            return dataset, opener
    dataset = _open(held.enter_context(on_disk(location)), variable)
    held.callback(dataset.close)
    return dataset, None


_kept: ContextVar[tuple[ExitStack, dict[object, Any]] | None] = ContextVar("kept", default=None)


@contextmanager
def files_kept() -> Iterator[None]:
    """Meanwhile keep files open, so that GDAL decodes each of their blocks and strips once."""
    with ExitStack() as stack:
        stack.callback(_kept.reset, _kept.set((stack, {})))
        yield


@contextmanager
def open_dataset(
    location: str, variable: str | None = None, window: Window | None = None
) -> Iterator[Any]:
    """A dataset to read under `reading`. The block ends in an error if its files have changed.

    Given the `window` that will be read, only the sources of a VRT that reach it are looked at.
    """
    file = location, variable
    with watch.unchanged(location, window), ExitStack() as own:
        stack, datasets = _kept.get() or (own, {})
        if file not in datasets and len(datasets) >= MOST_KEPT:
            stack, datasets = own, {}
        if file not in datasets:
            datasets[file] = _held_open(stack, location, variable, window is None)
        dataset, opener = datasets[file]
        yield dataset
        if opener:
            watch.require_known(location, [url_of(path, location) for path in opener.found()])


@contextmanager
def kept_dataset(
    location: str, variable: str | None, window: Window | None = None
) -> Iterator[Any]:
    with reading(location), open_dataset(location, variable, window) as dataset:
        yield dataset


def side_files(location: str) -> list[str] | None:
    """The other files that GDAL reads for a raster, or None if it cannot open it."""
    try:
        with reading(location):
            dataset, opener = _open_in_place(location)
            with dataset:
                listed = dataset.files
    except InputError as error:
        if isinstance(error, PassingError):
            raise
        return None
    if files.on_the_web(location):
        listed = [name.partition("?")[0] for name in listed]
    found = {
        files.renamed(location, posixpath.relpath(name, posixpath.dirname(names[0])))
        # GDAL does not list a file that it came upon in a bucket and misread.
        for names in (listed, opener.found() if opener else [])
        for name in names
    }
    return sorted(found - {location})


def bounds(location: str) -> tuple[float, float, float, float] | None:
    """A raster's box, in degrees if it has a CRS that gives them; None if it lies nowhere."""
    if files.suffix(location) in formats.FOLDERS:
        return None
    try:
        with kept_dataset(location, None) as dataset:
            if dataset.transform.is_identity:
                return None
            west, south, east, north = dataset.bounds
            box = min(west, east), min(south, north), max(west, east), max(south, north)
            on_earth = dataset.crs and (dataset.crs.is_projected or dataset.crs.is_geographic)
            return transform_bounds(dataset.crs, "EPSG:4326", *box) if on_earth else box
    except InputError:
        return None
