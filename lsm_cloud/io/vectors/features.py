"""Points, lines and polygons from any kind of file, and their move onto a grid's system."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import numpy as np
import pandas as pd
import shapely

from lsm_cloud.errors import InputError
from lsm_cloud.geo import crs as systems
from lsm_cloud.geo.grid import Grid
from lsm_cloud.io import contents, files
from lsm_cloud.io.copies import on_disk
from lsm_cloud.io.rasters.raster_file import open_raster
from lsm_cloud.io.values import fields
from lsm_cloud.io.vectors import gis_files as vectors
from lsm_cloud.io.vectors import tables
from lsm_cloud.io.vectors.masks import patches
from lsm_cloud.io.vectors.shapes import outlined
from lsm_cloud.mapper import Mapper

# Shapes in degrees are cut off this far from the grid, where its projection may still be trusted.
FAR_DEGREES = 10.0
# A straight edge bends in another projection, so long ones are divided first.
LONGEST_EDGE_METRES = 1000.0
# Work on a vertex takes hundreds of bytes, so a batch has about so many.
VERTICES_AT_ONCE = 100_000
# By dimension, and last for a shape that is empty.
_STAND_INS = np.array(
    [shapely.Point(0, 0), shapely.LineString(np.eye(2)), shapely.box(0, 0, 1, 1), shapely.Point()]
)


@dataclass(frozen=True)
class Features:
    """Valid shapes, None where a feature has no position, with a row of `table` for each."""

    shown: str
    """The file, as messages name it."""
    crs: str
    shapes: np.ndarray
    table: pd.DataFrame
    """The fields asked for, under the names by which they were asked for."""
    filtered_out: int = 0
    not_polygons: int = 0
    """How many features `areas` has left out."""
    systems: tuple[str, ...] = ()
    """The coordinate systems of the files that they, and any earlier batches, were read from."""
    east_or_west: bool = False
    """Whether their longitudes are marked O, which is west in Spanish and east in German."""

    def take(self, chosen: np.ndarray) -> Features:
        table = self.table.iloc[chosen].reset_index(drop=True)
        return replace(self, shapes=self.shapes[chosen], table=table)

    @property
    def dimensions(self) -> np.ndarray:
        """0 for points, 1 for lines, 2 for polygons and -1 for nothing."""
        return np.where(shapely.is_empty(self.shapes), -1, shapely.get_dimensions(self.shapes))

    @property
    def counts(self) -> np.ndarray:
        """How many are points, lines and polygons."""
        return np.bincount(self.dimensions + 1, minlength=4)[1:]

    def bare(self) -> Features:
        """Let go of the shapes. All of one dimension share a stand-in, so they can be counted."""
        missing = shapely.is_missing(self.shapes)
        return replace(self, shapes=np.where(missing, self.shapes, _STAND_INS[self.dimensions]))

    def outlined(self) -> Features:
        """Put a polygon in place of each closed line."""
        return replace(self, shapes=outlined(self.shapes))

    def areas(self) -> Features:
        """Keep the polygons and closed lines."""
        features = self.outlined()
        areas = features.dimensions == 2
        return replace(features.take(areas), not_polygons=self.not_polygons + int((~areas).sum()))

    def polygons(self, mend: str) -> Features:
        """Keep the `areas`, of which there must be some."""
        if not len((areas := self.areas()).shapes):
            raise InputError(f"{self.shown} holds no polygons or closed lines. {mend}")
        return areas

    def omissions(self) -> list[str]:
        """Write the notes on features that have no position, or that `areas` has left out."""
        return omissions(self.shown, int(shapely.is_missing(self.shapes).sum()), self.not_polygons)

    def swapped(self) -> Features:
        return replace(self, shapes=shapely.transform(self.shapes, lambda xy: xy[:, ::-1]))

    def on(self, grid: Grid) -> Features:
        """Move into the grid's system. A shape too far away to be projected becomes empty."""
        shapes = self.shapes.copy()
        if systems.period(self.crs) == 360:
            if self.east_or_west and 0 <= systems.box(grid, grid.extent)[0] % 360 < 180:
                shapes = shapely.transform(shapes, lambda x, y: (np.abs(x), y), interleaved=False)
            _cut_off_far_parts(shapes, self.crs, grid)
        return replace(self, shapes=shapes).to(grid.crs)

    def to(self, crs: str) -> Features:
        if systems.same(self.crs, crs):
            return replace(self, crs=crs)
        system = systems.parse(self.crs, self.shown)
        metres = system.axis_info[0].unit_conversion_factor * (6.4e6 if system.is_geographic else 1)
        shapes, longest = self.shapes.copy(), LONGEST_EDGE_METRES / metres
        length = shapely.length(shapes)
        # A stray vertex at 1e300 must not be joined to the rest by endless steps.
        long = (length > longest) & (length < 1e6 * longest)
        shapes[long] = shapely.segmentize(shapes[long], longest)
        shapes = shapely.transform(
            shapes, lambda x, y: systems.move(self.crs, crs, x, y), interleaved=False
        )
        shapes[_unplaced(shapes)] = shapely.Point()
        return replace(self, crs=crs, shapes=shapes)


def omissions(shown: str, unplaced: int, not_polygons: int = 0) -> list[str]:
    """Write a note for each count of features that a file has lost."""
    counts = {"a position": unplaced, "a polygon or a closed line": not_polygons}
    return [
        f"Features of {files.name(shown)} left out for want of {wanted}: {count:,}."
        for wanted, count in counts.items()
        if count
    ]


def _portions(shapes: np.ndarray) -> list[np.ndarray]:
    """Cut the shapes' indices into at least one part, each of about `VERTICES_AT_ONCE`."""
    part = np.cumsum(shapely.get_num_coordinates(shapes)) // VERTICES_AT_ONCE
    return np.split(np.arange(len(shapes)), np.flatnonzero(np.diff(part)) + 1)


def _unplaced(shapes: np.ndarray) -> np.ndarray:
    """Find the shapes that have a vertex on no map."""
    found = []
    for part in _portions(shapes):
        points, owners = shapely.get_coordinates(shapes[part], return_index=True)
        found.append(part[np.unique(owners[~(np.abs(points) < 1e9).all(axis=1)])])
    return np.concatenate(found)


def _cut_off_far_parts(shapes: np.ndarray, crs: str, grid: Grid) -> None:
    west, south, east, north = systems.box(grid, grid.extent, crs)
    boxes = [
        shapely.box(west + turn, south, east + turn, north).buffer(FAR_DEGREES, join_style="mitre")
        for turn in (-360, 0, 360)
    ]
    near = shapely.union_all(boxes)
    shapely.prepare(near)
    beyond = np.flatnonzero(~shapely.contains(near, shapes) & ~shapely.is_missing(shapes))
    reach = shapely.intersects(near, shapes[beyond])
    shapes[beyond[reach]] = shapely.intersection(shapes[beyond[reach]], near)
    shapes[beyond[~reach]] = shapely.Point()


def _repaired(shapes: np.ndarray) -> np.ndarray:
    shapes = np.array(shapes, object)
    shapes[_unplaced(shapes)] = None
    shapes[shapely.is_empty(shapes)] = None
    invalid = np.flatnonzero(shapely.get_dimensions(shapes) == 2)
    invalid = invalid[~shapely.is_valid(shapes[invalid])]
    shapes[invalid] = shapely.make_valid(shapes[invalid], method="structure")
    return shapes


def read_features(path: str, wanted: Sequence[str] = (), **options: Any) -> Features:
    """Read all that `read_batches` gives, as one."""
    return joined(read_batches(path, wanted, **options))


def joined(batches: Iterable[Features]) -> Features:
    found = list(batches)
    return replace(
        found[-1],
        shapes=np.concatenate([features.shapes for features in found]),
        table=pd.concat([features.table for features in found], ignore_index=True),
        filtered_out=sum(features.filtered_out for features in found),
        not_polygons=sum(features.not_polygons for features in found),
        east_or_west=any(features.east_or_west for features in found),
    )


def read_batches(
    path: str,
    wanted: Sequence[str] = (),
    *,
    also: re.Pattern[str] | None = None,
    mapper: Mapper = map,
    crs: str | None = None,
    layer: str | None = None,
    x: str | None = None,
    y: str | None = None,
    swap_xy: bool = False,
    encoding: str | None = None,
    where: Mapping[str, Any] | None = None,
) -> Iterator[Features]:
    """Read a file, or the files of a glob, in the CRS of the first. Some batch holds a feature.

    The table gets the `wanted` fields, and any whose folded name matches `also`. A raster gives
    its patches, with the field `value`, and `mapper` shares out that work.
    """
    asked = list(dict.fromkeys([*wanted, *(where or {})]))
    seen: dict[str, None] = {}
    kept, refusal = 0, None
    for location in files.expand(path):
        shown = files.unsigned(location)

        def named(names: list[str], shown: str = shown) -> dict[str, str]:
            extra = [name for name in names if also and also.fullmatch(fields.fold(name))]
            given = {name: fields.find(names, name, "field", shown) for name in asked}
            return {name: name for name in extra if names.count(name) == 1} | given

        def pick(names: list[str]) -> list[str]:
            return list(dict.fromkeys(named(names).values()))

        for shapes, table, own in _read(location, crs, layer, x, y, encoding, pick, mapper):
            if also is fields.ANY:
                table = table.set_axis(_told_apart(table.columns), axis="columns")
            columns = {key: fields.single_values(table[n]) for key, n in named(list(table)).items()}
            system = systems.parse(crs or own, shown).to_2d().to_wkt()
            seen[system] = None
            picked = pd.DataFrame(columns, range(len(shapes)))
            about = {"systems": tuple(seen), "east_or_west": table.attrs.get("east_or_west", False)}
            features = Features(shown, system, _repaired(shapes), picked, **about)
            features = features.swapped() if swap_xy else features
            _require_plausible_degrees(features)
            features, failed = _filtered(features.to(next(iter(seen))), where or {})
            kept, refusal = kept + len(features.shapes), refusal or failed
            features = replace(features, shown=files.unsigned(path))
            for part in _portions(features.shapes):
                yield features.take(part)
                features = replace(features, filtered_out=0)
    if not kept:
        empty = f"{files.unsigned(path)} is empty: it holds no features. Check the file."
        raise InputError(refusal or empty)


def _told_apart(names: Iterable[str]) -> list[str]:
    """Number the repeats of a name, in any letter case, as in `note.1`."""
    taken: dict[str, str] = {}
    for name in names:
        spellings = (f"{name}.{number}" if number else name for number in count())
        own = next(own for own in spellings if own.lower() not in taken)
        taken[own.lower()] = own
    return list(taken.values())


def _read(
    location: str,
    crs: str | None,
    layer: str | None,
    x: str | None,
    y: str | None,
    encoding: str | None,
    pick: vectors.Pick,
    mapper: Mapper,
) -> Iterator[vectors.Read]:
    for file, own in contents.features_at(location, layer):
        shown = files.unsigned(file).removesuffix(files.INSIDE)
        kind = contents.SHAPES if file.endswith(files.INSIDE) else contents.kind(file)
        if kind == contents.RASTER:
            raster = open_raster(file, crs, int(own) if own and own.isdigit() else own)
            shapes, values = patches(raster, mapper)
            yield shapes, pd.DataFrame({"value": values}), raster.crs
            continue
        with on_disk(file) as path:
            if kind == contents.TABLE:
                yield tables.read_table(path, shown, own, encoding, crs, x, y)
            elif files.suffix(file) in (".parquet", ".geoparquet"):
                yield vectors.read_parquet(path, shown, pick)
            else:
                yield from vectors.read_vector(path, shown, own, encoding, crs, pick)


def _require_plausible_degrees(features: Features) -> None:
    if systems.period(features.crs) != 360:
        return
    corners = shapely.bounds(features.shapes)[:, :2]
    corners = corners[~np.isnan(corners[:, 0])]
    x, y = np.median(np.abs(corners), axis=0) if len(corners) else (0, 0)
    if x <= 90 < y <= 360:
        raise swapped_error(features.shown, f"its latitudes are about {y:.0f}")
    if x > 360 or y > 90:
        raise InputError(
            f"{features.shown} is said to be in degrees, but has coordinates such as {x:.0f}, "
            f"{y:.0f}. Give its true coordinate system (CRS) with the key `crs`."
        )


def swapped_error(shown: str, evidence: str) -> InputError:
    return InputError(
        f"{shown} seems to have latitude and longitude (y and x) swapped: {evidence}. "
        "Set `swap_xy: true`, or name a table's columns with the keys `x` and `y`."
    )


def _filtered(features: Features, where: Mapping[str, Any]) -> tuple[Features, str | None]:
    """Keep the features that pass `where`, and say why if none does."""
    kept, refusal = np.ones(len(features.shapes), bool), None
    for name, rule in where.items():
        values = features.table[name]
        passed = fields.matches(values, rule, features.shown)
        if kept.any() and not (kept & passed).any():
            present = fields.words(values[kept]).value_counts().index
            refusal = (
                f"No feature of {features.shown} passes `where` on '{name}', whose values are: "
                f"{fields.listing(present, 20)}."
            )
        kept &= passed
    return replace(features.take(kept), filtered_out=int((~kept).sum())), refusal
