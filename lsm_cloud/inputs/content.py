"""What a layer holds, read as far as its header or its shapes."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
import shapely

from lsm_cloud.errors import InputError
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.geo.painting import paint
from lsm_cloud.geo.runs import OWNER
from lsm_cloud.inputs.inventory import projected, whereabouts
from lsm_cloud.inputs.polygon_cells import polygon_cells
from lsm_cloud.inputs.settings import LayerInput
from lsm_cloud.inputs.sources import (
    RasterSource,
    batches_of,
    describe_features,
    raster_or_features,
)
from lsm_cloud.io.rasters.attribute_tables import mosaic_legend
from lsm_cloud.io.rasters.band_choice import picture_error
from lsm_cloud.io.rasters.mosaic import Mosaic
from lsm_cloud.io.rasters.raster_file import FILLS
from lsm_cloud.io.values import classes, fields
from lsm_cloud.io.vectors.features import Features, omissions
from lsm_cloud.mapper import Mapper

# A layer whose nearest feature is further off than this has the wrong CRS.
FURTHEST_METRES = 300_000
Read = Callable[[Window], np.ndarray]
# Takes all the shapes of a distance layer, batch by batch, in the grid's system.
Keep = Callable[[Iterable[np.ndarray]], Any]
# A raster layer's files, or the settings of a layer that is read as shapes.
LayerFiles = RasterSource[LayerInput] | LayerInput
# So many batches of a layer are held while its kind is unknown.
OPENING_BATCHES = 4


class Content(NamedTuple):
    """What a layer holds."""

    kind: str
    about: dict[str, Any]
    units: str = ""
    legend: Mapping[int, str] = {}
    runs: Iterable[np.ndarray] = ()
    """The cells of its polygons, by tile. Each run is owned by the bits of its float32 value."""


def burn(runs: Read, tile: Window) -> np.ndarray:
    """The values of a polygon layer, from runs that are owned by their values' bits."""
    # The bits of -1, which marks a cell of no polygon, are those of a NaN.
    return paint(runs(tile), tile).view(np.float32)


def layer_files(layer: LayerInput, grid: Grid) -> LayerFiles:
    if layer.stac and layer.kind == "distance":
        raise InputError("A layer from STAC is a raster, so its `kind` cannot be `distance`.")
    return layer if layer.kind == "distance" else raster_or_features(layer, grid)


def require_fitting_keys(name: str, layer: LayerInput, kind: str) -> None:
    """Refuse `buffers` or a `fill` that a layer of this kind cannot have."""
    if layer.buffers and kind != "distance":
        raise InputError(f"The layer '{name}' has `buffers`, which need `kind: distance`.")
    if isinstance(layer.fill, str) and kind != "categorical":
        raise InputError(f"The layer '{name}' is {kind}, so its `fill` must be a number.")
    if isinstance(layer.fill, float) and kind == "categorical":
        classes.require_classes(np.array([layer.fill]), f"The `fill` of '{name}'")


def mosaic_of(files: LayerFiles, grid: Grid, kind: str | None) -> Mosaic | None:
    """A raster layer on the grid. Only a continuous one is interpolated."""
    method: Any = "linear" if kind == "continuous" else "nearest"
    return Mosaic.of(files.headers, grid, method) if isinstance(files, RasterSource) else None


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
        tables = [first] if isinstance(layer.names, dict) else source.headers
        legend |= mosaic_legend(tables, column)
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


def vector_content(name: str, layer: LayerInput, grid: Grid, mapper: Mapper, keep: Keep) -> Content:
    """Read a layer's polygons, or hand its shapes to `keep` if it is a distance."""
    column = layer.names if isinstance(layer.names, str) else None
    read = partial(batches_of, layer, [layer.field, column], mapper)
    batches: Iterable[Features] = read()
    distance = layer.kind == "distance" or (layer.kind is None and bool(layer.buffers))
    if layer.kind is None and not distance:
        # The shapes decide. Only a large file that opens without a polygon is read twice for that.
        opening = list(islice(batches, OPENING_BATCHES))
        batches = chain(opening, batches)
        if len(opening) == OPENING_BATCHES and not any(own.counts[2] for own in opening):
            distance, batches = not _holds_areas(batches, bool(layer.field)), read()
        else:
            distance = not _holds_areas(opening, bool(layer.field))
    if distance:
        return _distance_content(name, batches, grid, keep)
    return _polygon_content(name, layer, batches, grid)


def _holds_areas(batches: Iterable[Features], outlines_count: bool) -> bool:
    """Whether there is a polygon, or more closed lines than open ones, as on a map drawn in CAD."""
    lines = closed = 0
    for features in batches:
        if features.counts[2]:
            return True
        lines += features.counts[1]
        closed += features.outlined().counts[2] if outlines_count else 0
    return bool(2 * closed > lines)


def _polygon_content(
    name: str, layer: LayerInput, batches: Iterable[Features], grid: Grid
) -> Content:
    counts = np.zeros(3, int)

    def counted(features: Features) -> Features:
        counts[:] += features.counts
        return features

    mend = f"Points and lines make a layer of `kind: distance`, not '{layer.kind}'."
    cells = polygon_cells(map(counted, batches), grid, mend)
    features = cells.polygons
    about = describe_features(features, counts) | {"notes": features.omissions()}
    if layer.field is None:
        names = next(batches_of(layer, also=fields.ANY)).table.columns
        raise InputError(
            f"The layer '{name}' ({features.shown}) holds polygons. Name the `field` to map, one "
            f"of {fields.listing(names, 40) or '(it has none)'}, or set `kind: distance`."
        )
    near = np.flatnonzero(~np.isnan(cells.areas))
    features = features.take(near)
    given = features.table[layer.field]
    kind = layer.kind or _kind_of(name, features, given)
    legend: dict[int, str] = {}
    if kind == "continuous":
        values = fields.strict_numbers(given, features.shown).copy()
    else:
        values, legend = classes.encode(given, f"The field '{layer.field}' of {features.shown}")
        if isinstance(layer.names, str) and layer.names:
            legend |= classes.legend_of(values, features.table[layer.names])
        legend |= layer.names if isinstance(layer.names, dict) else {}
    values[np.isin(values, FILLS if layer.nodata is None else layer.nodata)] = np.nan
    # Where polygons overlap the smaller shows, whatever the order of the file.
    order = np.lexsort((values, -cells.areas[near]))
    order = order[np.isfinite(values[order])]
    ranks = np.full(len(cells.areas), -1, np.int32)
    ranks[near[order]] = np.arange(len(order))
    return Content(kind, about, "", legend, _valued_runs(cells.runs(), ranks, values[order]))


def _valued_runs(
    tiles: Iterable[np.ndarray], ranks: np.ndarray, values: np.ndarray
) -> Iterator[np.ndarray]:
    """Put runs in the order of their owners' `ranks`, and give them the `values` of those ranks."""
    bits = values.astype(np.float32).view(np.int32)
    for runs in tiles:
        runs = runs[ranks[runs[:, OWNER]] >= 0]
        runs = runs[np.argsort(ranks[runs[:, OWNER]], kind="stable")]
        runs[:, OWNER] = bits[ranks[runs[:, OWNER]]]
        yield runs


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
