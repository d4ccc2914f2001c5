"""From an input's settings to its files, their identity and their content."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from lsm_cloud.inputs.settings import FeatureInput, RasterInput
from lsm_cloud.io import files, watch
from lsm_cloud.io.contents import rasters_at
from lsm_cloud.io.identity import identify
from lsm_cloud.spread import Spread
from lsm_cloud.store import Store, fingerprint

if TYPE_CHECKING:
    import numpy as np

    from lsm_cloud.io.rasters.raster_file import RasterFile
    from lsm_cloud.io.stac import Box
    from lsm_cloud.io.vectors.features import Features

# Raised when the same file gives other features.
FEATURES_REVISION = 2
# Takes all the shapes of a distance layer, batch by batch, in the grid's system.
Keep = Callable[[Iterable[Any]], Any]


@dataclass(frozen=True)
class RasterSource:
    """The files of a raster input, in the order in which they win where they overlap."""

    given: RasterInput
    stated: Mapping[str, Mapping[str, Any]]
    """Each file's location, and what a catalogue says about it."""

    @classmethod
    def find(cls, given: RasterInput, box: Callable[[], Box]) -> RasterSource:
        """`box` gives the area to search a catalogue for, in degrees."""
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
        content, given = identify(list(self.stated), store), self.given
        return fingerprint(content, list(self.stated.values()), given.crs, given.band, given.nodata)

    @cached_property
    def headers(self) -> list[RasterFile]:
        with ThreadPoolExecutor(8) as pool:
            # Each thread needs the run's watch.
            coming = [pool.submit(copy_context().run, self._headers, file) for file in self.stated]
            return [header for headers in coming for header in headers.result()]

    def _headers(self, location: str) -> list[RasterFile]:
        from lsm_cloud.io.rasters.raster_file import as_item, open_raster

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
        from lsm_cloud.geo import crs

        file = self.headers[0]
        unit = crs.parse(file.crs, self.shown).axis_info[0].unit_name
        unit = {"metre": " m", "degree": "°"}.get(unit.lower(), f" {unit}")
        a, b, _, d, e, _ = file.transform[:6]
        sizes = dict.fromkeys(f"{(p**2 + q**2) ** 0.5:.4g}" for p, q in ((a, d), (b, e)))
        systems = list(dict.fromkeys(file.crs for file in self.headers))
        named = ", ".join(map(crs.describe, systems))
        return {"crs": named, "resolution": " x ".join(sizes) + unit, "systems": systems}


def identify_features(given: FeatureInput, store: Store) -> str:
    """A digest of the files' content and of the settings by which it is read."""
    return fingerprint(
        FEATURES_REVISION, identify(files.expand(given.path), store), given.settings(FeatureInput)
    )


def batches_of(
    given: FeatureInput,
    wanted: Sequence[str | None] = (),
    spread: Spread = map,
    also: re.Pattern[str] | None = None,
) -> Iterator[Features]:
    """Read an input's shapes with the `wanted` fields, in the file's own CRS."""
    from lsm_cloud.io.vectors.features import read_batches

    names = [name for name in wanted if name]
    return read_batches(given.path, names, also=also, spread=spread, **given.settings(FeatureInput))


def features_of(given: FeatureInput, *args: Any, **options: Any) -> Features:
    """All that `batches_of` gives, as one."""
    from lsm_cloud.io.vectors.features import joined

    return joined(batches_of(given, *args, **options))


def outline_of(given: FeatureInput, key: str, spread: Spread = map) -> Features:
    """The polygons of an input that marks out an area; `key` is its name in the config."""
    return features_of(given, spread=spread).polygons(f"`{key}` needs polygons or a raster mask.")


def describe_features(features: Features, counts: np.ndarray | None = None) -> dict[str, Any]:
    """The CRS and the features' number, or the `counts` of all batches, for the table of inputs."""
    from lsm_cloud.geo import crs

    counts = features.counts if counts is None else counts
    nouns = zip(counts, ("point", "line", "polygon"), strict=True)
    content = ", ".join(f"{count:,} {noun}{'s' * int(count > 1)}" for count, noun in nouns if count)
    return {
        "crs": crs.describe(features.crs),
        "resolution": content,
        "systems": [*features.systems],
    }
