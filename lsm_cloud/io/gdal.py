"""Open a raster with GDAL, wherever its file is kept."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

from rasterio.warp import transform_bounds

from lsm_cloud.errors import InputError
from lsm_cloud.geo.grid import Window
from lsm_cloud.io import files, formats, watch
from lsm_cloud.io.bucket_files import TEXT_DRIVERS, BucketFiles, read_by_range
from lsm_cloud.io.copies import on_disk
from lsm_cloud.io.gdal_files import from_a_copy, open_address, open_in_place, reading
from lsm_cloud.store.filesystems import url_of

# The files that a thread keeps open, of the 1,024 that a process commonly may.
MOST_KEPT = 16


def _misread(dataset: Any, opener: BucketFiles, whole: bool) -> bool:
    """Whether GDAL has read text through an opener, which it garbles.

    A world file matters only when the `whole` dataset is asked for, as for its header.
    """
    unplaced = whole and dataset.transform.is_identity and len(opener.found()) > 1
    return unplaced or dataset.driver in TEXT_DRIVERS


def _held_open(
    held: ExitStack, location: str, variable: str | None, whole: bool
) -> tuple[Any, BucketFiles | None]:
    """Open a dataset in place, or else a copy of it, for as long as `held` lasts."""
    in_bucket = files.remote(location) and not files.on_the_web(location)
    if not from_a_copy(location) and (not in_bucket or read_by_range(location)):
        dataset, opener = open_in_place(location, variable)
        held.callback(dataset.close)
        if not (opener and _misread(dataset, opener, whole)):
            return dataset, opener
    dataset = open_address(held.enter_context(on_disk(location)), variable)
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
