"""From an input's settings to its files, their identity and their content."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Generic, Self, TypeVar

import numpy as np

from lsm_cloud.geo import crs
from lsm_cloud.geo.grid import Grid
from lsm_cloud.inputs.settings import FeatureInput, RasterInput
from lsm_cloud.io import files, watch
from lsm_cloud.io.contents import holds_features, rasters_at
from lsm_cloud.io.identity import Identified, identify
from lsm_cloud.io.rasters.raster_file import RasterFile, as_item, open_raster
from lsm_cloud.io.vectors.features import Features, joined, read_batches
from lsm_cloud.mapper import Mapper
from lsm_cloud.store import Store, fingerprint

Given = TypeVar("Given", bound=RasterInput)
# West, south, east and north, in degrees.
Box = tuple[float, float, float, float]

# Raised when the same file gives other features.
FEATURES_REVISION = 2


@dataclass(frozen=True)
class RasterSource(Generic[Given]):
    """The files of a raster input, in the order in which they win where they overlap."""

    given: Given
    stated: Mapping[str, Mapping[str, Any]]
    """Each file's location, and what a catalogue says about it."""

    @classmethod
    def find(cls, given: Given, box: Callable[[], Box]) -> Self:
        """List an input's files. `box` gives the area to search a catalogue for."""
        if not given.stac:
            return cls(given, {location: {} for location in files.expand(given.path)})
        from lsm_cloud.io.stac import search

        assets = search(
            given.stac, given.collection, given.asset, given.datetime, box(), given.asset_location
        )
        return cls(given, {asset.href.removeprefix("file://"): asset.stated for asset in assets})

    @property
    def shown(self) -> str:
        return files.unsigned(self.given.stac or self.given.path)

    def identify(self, store: Store) -> str:
        """A digest of the files' content and of the settings by which it is read."""
        content = identify(list(self.stated), store)
        return fingerprint(content, list(self.stated.values()), self.given.reading())

    @cached_property
    def headers(self) -> list[RasterFile]:
        return [file for found in watch.in_threads(self._headers, self.stated) for file in found]

    def _headers(self, location: str) -> list[RasterFile]:
        given, seen = self.given, watch.expected(location)
        found = [
            open_raster(own, given.crs, given.band, given.nodata) for own in rasters_at(location)
        ]
        if not given.stac:
            return found
        found = [as_item(file, self.stated[location]) for file in found]
        # stackstac would go by the file's own CRS, and reads only from the server itself.
        untagged = seen is not None and seen.stamps[location].tag is None
        in_place = not (given.crs or untagged) and found[0].location == location
        return found if in_place else [replace(file, stack_epsg=None) for file in found]

    def describe(self) -> dict[str, Any]:
        """The CRS and the cell size, for the table of inputs."""
        file = self.headers[0]
        unit = crs.parse(file.crs, self.shown).axis_info[0].unit_name
        unit = {"metre": " m", "degree": "°"}.get(unit.lower(), f" {unit}")
        a, b, _, d, e, _ = file.transform[:6]
        sizes = dict.fromkeys(f"{(p**2 + q**2) ** 0.5:.4g}" for p, q in ((a, d), (b, e)))
        systems = list(dict.fromkeys(file.crs for file in self.headers))
        named = ", ".join(map(crs.describe, systems))
        return {"crs": named, "resolution": " x ".join(sizes) + unit, "systems": systems}


def find_raster(given: Given, grid: Grid) -> RasterSource[Given]:
    """List the files of a raster input, as far as a catalogue has them for the grid."""
    return RasterSource.find(given, lambda: crs.box(grid, grid.extent.pad(1)))


def raster_or_features(given: Any, grid: Grid) -> Any:
    """The `RasterSource` of an input that may be either, or the input itself if it is features."""
    is_raster = given.stac or not holds_features(given.path, bool(given.field))
    return find_raster(given, grid) if is_raster else given


def identified(files: Any, store: Store) -> Identified[Any]:
    """A `RasterSource` or a `FeatureInput` as a step's field."""
    is_raster = isinstance(files, RasterSource)
    digest = files.identify(store) if is_raster else identify_features(files, store)
    return Identified(files, digest)


def identify_features(given: FeatureInput, store: Store) -> str:
    """A digest of the files' content and of the settings by which it is read."""
    content = identify(files.expand(given.path), store)
    return fingerprint(FEATURES_REVISION, content, given.reading())


def batches_of(
    given: FeatureInput,
    wanted: Sequence[str | None] = (),
    mapper: Mapper = map,
    also: re.Pattern[str] | None = None,
) -> Iterator[Features]:
    """Read an input's shapes with the `wanted` fields, in the file's own CRS."""
    names = [name for name in wanted if name]
    options = given.model_dump(include=set(FeatureInput.model_fields) - {"path"})
    return read_batches(given.path, names, also=also, mapper=mapper, **options)


def features_of(given: FeatureInput, *args: Any, **options: Any) -> Features:
    """All that `batches_of` gives, as one."""
    return joined(batches_of(given, *args, **options))


def bare_features_of(given: FeatureInput, *args: Any, **options: Any) -> Features:
    """The fields and the kinds of shape of a file of any size."""
    return joined(features.bare() for features in batches_of(given, *args, **options))


def needs_polygons(key: str) -> str:
    return f"`{key}` needs polygons or a raster mask."


def outline_of(given: FeatureInput, key: str, mapper: Mapper = map) -> Features:
    """The polygons of an input that marks out an area; `key` is its name in the config."""
    return features_of(given, mapper=mapper).polygons(needs_polygons(key))


def describe_features(features: Features, counts: np.ndarray | None = None) -> dict[str, Any]:
    """The CRS and the features' number, or the `counts` of all batches, for the table of inputs."""
    counts = features.counts if counts is None else counts
    nouns = zip(counts, ("point", "line", "polygon"), strict=True)
    content = ", ".join(f"{count:,} {noun}{'s' * int(count > 1)}" for count, noun in nouns if count)
    return {
        "crs": crs.describe(features.crs),
        "resolution": content,
        "systems": [*features.systems],
    }
