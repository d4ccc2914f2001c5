"""What a layer holds, read as far as its header or its shapes."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely

from lsm_cloud.errors import InputError
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.geo.painting import paint
from lsm_cloud.geo.rasterising import polygon_runs
from lsm_cloud.inputs.inventory import project, projected, whereabouts
from lsm_cloud.inputs.settings import LayerInput
from lsm_cloud.inputs.sources import (
    RasterSource,
    batches_of,
    describe_features,
    features_of,
    find_raster,
)
from lsm_cloud.io.contents import holds_features
from lsm_cloud.io.rasters.attribute_tables import mosaic_legend
from lsm_cloud.io.rasters.band_choice import picture_error
from lsm_cloud.io.rasters.mosaic import Mosaic
from lsm_cloud.io.rasters.raster_file import FILLS
from lsm_cloud.io.values import classes, fields
from lsm_cloud.io.vectors.features import Features, joined, omissions
from lsm_cloud.spread import Spread

# A layer whose nearest feature is further off than this has the wrong CRS.
FURTHEST_METRES = 300_000
# Takes all the shapes of a distance layer, batch by batch, in the grid's system.
Keep = Callable[[Iterable[np.ndarray]], Any]


@dataclass(frozen=True)
class Content:
    """A layer's kind and description. Polygons give `shapes` in the grid's system, and `values`."""

    kind: str
    about: dict[str, Any]
    units: str = ""
    legend: dict[int, str] | None = None
    shapes: Any = None
    values: Any = None

    @property
    def facts(self) -> dict[str, Any]:
        legend = list((self.legend or {}).items())
        return {"kind": self.kind, "units": self.units, "about": self.about, "legend": legend}

    def runs(self, grid: Grid) -> Iterator[np.ndarray]:
        """The polygons' runs, each owned by the bits of its float32 value."""
        bits = self.values.astype(np.float32).view(np.int32)
        for runs in polygon_runs(self.shapes, grid):
            runs[:, 0] = bits[runs[:, 0]]
            yield runs


def burn(runs: Callable[[Window], np.ndarray], tile: Window) -> np.ndarray:
    """The values of a polygon layer, from runs that are owned by their values' bits."""
    # The bits of -1, which marks a cell of no polygon, are those of a NaN.
    return paint(runs(tile), tile).view(np.float32)


def raster_source(layer: LayerInput, grid: Grid) -> RasterSource[LayerInput] | None:
    """The layer's files if it is read cell by cell, and None if it is read as shapes."""
    if layer.stac and layer.kind == "distance":
        raise InputError("A layer from STAC is a raster, so its `kind` cannot be `distance`.")
    if layer.stac or not (
        layer.kind == "distance" or holds_features(layer.path, bool(layer.field))
    ):
        return find_raster(layer, grid)
    return None


def require_fitting_keys(name: str, layer: LayerInput, kind: str) -> None:
    """Refuse `buffers` or a `fill` that a layer of this kind cannot have."""
    if layer.buffers and kind != "distance":
        raise InputError(f"The layer '{name}' has `buffers`, which need `kind: distance`.")
    if isinstance(layer.fill, str) and kind != "categorical":
        raise InputError(f"The layer '{name}' is {kind}, so its `fill` must be a number.")
    if isinstance(layer.fill, float) and kind == "categorical":
        classes.require_classes(np.array([layer.fill]), f"The `fill` of '{name}'")


def mosaic_of(source: RasterSource[LayerInput], grid: Grid, kind: str) -> Mosaic:
    """A raster layer on the grid. Classes are never interpolated."""
    return Mosaic.of(source.headers, grid, "nearest" if kind == "categorical" else "linear")


def raster_content(name: str, source: RasterSource[LayerInput]) -> Content:
    """Settle a raster layer's kind and class names, from its headers and a few of its cells."""
    layer = source.given
    if layer.field or layer.where:
        raise InputError(
            f"The layer '{name}' is a raster, which has no fields. Drop `field` and `where`: "
            "`band` chooses a band, and `names` a column of its attribute table."
        )
    first = source.headers[0]
    # The middle of the file shows at once what a pass over a country would find in an hour.
    middle = Window(first.height // 2, first.width // 2, 0, 0).pad(128).clip(first.extent)
    sample = np.unique(first.read(middle)) if layer.kind != "continuous" else np.empty(0)
    sample = sample[~np.isnan(sample)]
    legend: dict[int, str] = {}
    if layer.kind != "continuous":
        column = layer.names if isinstance(layer.names, str) else None
        # Names that are given settle any dispute among the tiles' tables.
        legend |= mosaic_legend(
            [first] if isinstance(layer.names, dict) else source.headers, column
        )
        legend |= source.stated.get(first.location, {}).get("legend", {})
        legend |= layer.names if isinstance(layer.names, dict) else {}
    kind = layer.kind or ("categorical" if legend else "continuous" if (sample % 1).any() else None)
    if kind is None:
        raise _kind_needed(name, source.shown)
    if kind == "categorical":
        if first.picture:
            raise picture_error(first.location)
        classes.require_classes(sample, source.shown)
    return Content(kind, source.describe(), first.units, legend)


def _kind_needed(name: str, shown: str) -> InputError:
    return InputError(
        f"The layer '{name}' ({shown}) holds whole numbers, which could be classes or amounts. "
        "Say which, with `kind: categorical` or `kind: continuous`."
    )


def vector_content(name: str, layer: LayerInput, grid: Grid, spread: Spread, keep: Keep) -> Content:
    """Read a layer's polygons, or hand its shapes to `keep` if it is a distance."""
    column = layer.names if isinstance(layer.names, str) else None
    batches = batches_of(layer, [layer.field, column], spread)
    if layer.kind == "distance" or (layer.kind is None and layer.buffers):
        return _distance_content(name, batches, grid, keep)
    features = joined(batches)
    areas = (features.dimensions == 2).any() or (layer.field and features.mostly_outlines)
    if layer.kind is None and not areas:
        return _distance_content(name, [features], grid, keep)
    about = describe_features(features)
    features = features.polygons(
        f"Points and lines make a layer of `kind: distance`, not '{layer.kind}'."
    )
    about["notes"] = features.omissions()
    if layer.field is None:
        names = features_of(layer, also=fields.ANY).table.columns
        raise InputError(
            f"The layer '{name}' ({features.shown}) holds polygons. Name the `field` to map, one "
            f"of {fields.listing(names, 40) or '(it has none)'}, or set `kind: distance`."
        )
    features = project(features, grid)
    features = features.take(features.dimensions == 2)
    features = features.take(
        shapely.intersects(
            shapely.envelope(features.shapes), shapely.box(*grid.bounds(grid.extent))
        )
    )
    given = features.table[layer.field]
    kind = layer.kind or _kind_of(name, features, given)
    legend: dict[int, str] = {}
    if kind == "continuous":
        values = fields.strict_numbers(given, features.shown).copy()
    else:
        values, legend = classes.encode(given, f"The field '{layer.field}' of {features.shown}")
        legend |= classes.legend_of(values, features.table[column]) if column else {}
        legend |= layer.names if isinstance(layer.names, dict) else {}
    values[np.isin(values, FILLS if layer.nodata is None else layer.nodata)] = np.nan
    # Where polygons overlap the smaller shows, whatever the order of the file.
    order = np.lexsort((values, -shapely.area(features.shapes)))
    order = order[np.isfinite(values[order])]
    return Content(kind, about, "", legend, shapes=features.shapes[order], values=values[order])


def _kind_of(name: str, features: Features, values: Any) -> str:
    parsed = fields.numbers(values)[~fields.blank(values)]
    if np.isnan(parsed).all():
        return "categorical"
    if (parsed % 1 == 0).all():
        raise _kind_needed(name, features.shown)
    return "continuous"


def _distance_content(name: str, batches: Iterable[Features], grid: Grid, keep: Keep) -> Content:
    """Hand the shapes to `keep` a batch at a time, since a continent's roads would not fit."""
    about: dict[str, Any] = {}

    def near() -> Iterator[np.ndarray]:
        west, south, east, north = grid.bounds(grid.extent)
        counts, nearest, unplaced = np.zeros(3, int), np.inf, 0
        for features, placed in projected((some for some in batches if len(some.shapes)), grid):
            shapes = placed.shapes[placed.dimensions >= 0]
            left, bottom, right, top = shapely.bounds(shapes).T
            gaps = np.max([left - east, west - right, bottom - north, south - top], axis=0)
            counts, nearest = counts + features.counts, gaps.min(initial=nearest)
            unplaced += int(shapely.is_missing(features.shapes).sum())
            yield shapes
        if nearest > FURTHEST_METRES:
            raise InputError(
                f"The layer '{name}' has no feature within {FURTHEST_METRES / 1000:.0f} km of the "
                f"study area. {whereabouts(features, grid)} Check its `crs`."
            )
        about.update(describe_features(features, counts), notes=omissions(features.shown, unplaced))

    keep(near())
    return Content("distance", about, "m")
