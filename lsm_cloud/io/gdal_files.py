"""How GDAL reaches a file on a disk or a server, and which others it reads along with it."""

import os
import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import rasterio
from rasterio.errors import RasterioError

from lsm_cloud.errors import InputError, PassingError
from lsm_cloud.io import files, watch
from lsm_cloud.io.bucket_files import BucketFiles, failures_raised
from lsm_cloud.io.signing import signed


def from_a_copy(location: str) -> bool:
    """Whether a file is in an archive, or on a server that could change it unseen."""
    seen = watch.expected(location)
    untagged = seen is not None and any(stamp.tag is None for stamp in seen.stamps.values())
    return files.split(location)[1] is not None or (files.remote(location) and untagged)


def gdal_options(location: str) -> dict[str, Any]:
    """GDAL's settings for a file. Each is always set, as a stray one could hide a side file."""
    in_place = not from_a_copy(location)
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
    """Apply GDAL's settings for a file, and turn its failures into errors that name the file."""
    try:
        with rasterio.Env(**gdal_options(location) | _this_version(location)), failures_raised():
            yield
    except (RasterioError, OSError) as error:
        raise files.unreadable(location, error.__cause__ or error) from None


def open_address(
    address: str, variable: str | None = None, opener: BucketFiles | None = None
) -> Any:
    if files.suffix(address) == ".sgrd":
        address = address[: -len("sgrd")] + "sdat"
    driver = "GPKG" if files.suffix(address) == ".gpkg" else "netcdf"
    return rasterio.open(f'{driver}:"{address}":{variable}' if variable else address, opener=opener)


def open_in_place(location: str, variable: str | None = None) -> tuple[Any, BucketFiles | None]:
    if files.on_the_web(location):
        return open_address(f"/vsicurl/{signed(location)}", variable), None
    if not files.remote(location):
        return open_address(location, variable), None
    # Through fsspec, so that inputs and the store are reached with the same credentials.
    fs, path = files.filesystem(location)
    opener = BucketFiles(fs)
    return open_address(path, variable, opener), opener


def side_files(location: str) -> list[str] | None:
    """The other files that GDAL reads for a raster, or None if it cannot open it."""
    try:
        with reading(location):
            dataset, opener = open_in_place(location)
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
