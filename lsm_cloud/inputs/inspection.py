"""Look over the inputs for `lsm check` and `lsm init`, with no store and no cluster."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from lsm_cloud.errors import InputError
from lsm_cloud.geo import crs
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.geo.painting import paint
from lsm_cloud.geo.runs import ROW, START, STOP, by_tile, cells_of, stacked, within
from lsm_cloud.inputs import content
from lsm_cloud.inputs.content import Read
from lsm_cloud.inputs.coverage import Row, checked_loss, input_notes, lies_outside, table_of
from lsm_cloud.inputs.dem import StudyArea, dem_mosaic, find_dem, no_heights
from lsm_cloud.inputs.inventory import LABEL_NAMES, likely_label, on_grid
from lsm_cloud.inputs.inventory_files import Sites, find_sites
from lsm_cloud.inputs.inventory_reading import list_file, single_files
from lsm_cloud.inputs.layout import Layout
from lsm_cloud.inputs.polygon_cells import polygon_cells
from lsm_cloud.inputs.settings import (
    DemInput,
    FeatureInput,
    GridSettings,
    InventoryFile,
    InventoryInput,
    LayerInput,
)
from lsm_cloud.inputs.sites import Cells, state_of
from lsm_cloud.inputs.sources import (
    RasterSource,
    bare_features_of,
    batches_of,
    describe_features,
    needs_polygons,
    outline_of,
)
from lsm_cloud.io import files
from lsm_cloud.io.contents import holds_features
from lsm_cloud.io.members import Finder
from lsm_cloud.io.values.classes import require_classes
from lsm_cloud.io.vectors.features import Features

# A grid of up to this many cells is read whole. Of a larger one, only patches are.
READ_WHOLE = 16_000_000
PATCHES, PATCH_RADIUS = 100, 16


@dataclass(frozen=True)
class Sample:
    """Windows of the grid, each with the mask of its cells that the study would map."""

    grid: Grid
    exact: bool
    outline: Any
    inside: Read
    masks: dict[Window, np.ndarray]

    def held_by(self, batches: Iterable[Features], name: str, given: FeatureInput) -> Read:
        """Give a reader of the cells inside some polygons, which must meet the study area."""
        runs = stacked(polygon_cells(batches, self.grid, needs_polygons(name)).runs())
        held = partial(_held, runs)
        if not len(runs) or (self.exact and not self.share(held)):
            raise lies_outside(name, given)
        return held

    def share(self, covered: Read) -> float:
        counts = [(np.sum(covered(part) & mask), mask.sum()) for part, mask in self.masks.items()]
        found, total = np.sum(counts, axis=0)
        return float(found / total)


@dataclass
class Inspection:
    """What a run would find. Unless `exact`, `cells` and the coverages come from a sample."""

    grid: Grid | None = None
    layout: Layout | None = None
    heights: Read | None = None
    """Reads any window of the DEM."""
    cells: int = 0
    exact: bool = True
    landslides: int = 0
    sites: Sites | None = None
    sample: Sample | None = None
    kinds: dict[str, str] = field(default_factory=dict)
    """Each layer's kind of factor."""
    dropped: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=["reason", "count"]))
    problems: list[str] = field(default_factory=list)
    said: list[str] = field(default_factory=list)
    """The notes on inputs that have no row."""
    rows: list[Row] = field(default_factory=list)

    @property
    def inputs(self) -> pd.DataFrame:
        return table_of(self.rows)

    @property
    def notes(self) -> list[str]:
        """What a run would say that it dropped or assumed."""
        about_sites = self.sites.notes if self.sites else []
        return [*input_notes(self.rows, self.grid), *about_sites, *self.said] if self.grid else []

    @contextmanager
    def noting(self) -> Iterator[None]:
        """Record a problem and go on to the next input."""
        try:
            yield
        except InputError as error:
            if str(error) not in self.problems:
                self.problems.append(str(error))


def _held(runs: np.ndarray, window: Window) -> np.ndarray:
    return paint(within(runs, window), window) >= 0


def require_files(*inputs: Any) -> None:
    """Refuse an input if a file that it needs is missing, or a main one is empty."""
    for given in inputs:
        if given.path:
            Finder().find_all([files.split(location)[0] for location in files.expand(given.path)])


def inspect(
    dem: DemInput,
    grid: GridSettings,
    layers: Mapping[str, LayerInput],
    inventory: InventoryInput | None,
) -> Inspection:
    """Find every problem that shows before a run, and what the run would keep and lose."""
    found = Inspection()
    sample = found.sample = _inspect_dem(found, dem, grid)
    first = len(found.rows)
    sites = found.sites = inspect_inventory(found, inventory, sample) if inventory else None
    site_rows, found.rows = found.rows[first:], found.rows[:first]
    for name, layer in layers.items():
        with found.noting():
            require_files(layer)
            if sample:
                _inspect_layer(found, name, layer, sample, sites)
            elif layer.path and not holds_features(layer.path, bool(layer.field)):
                source = RasterSource(layer, {path: {} for path in files.expand(layer.path)})
                found.rows.append({"input": name, **source.describe()})
            elif layer.path:
                features = bare_features_of(layer, [layer.field])
                found.rows.append({"input": name, **describe_features(features)})
    found.rows += site_rows
    return found


def _inspect_dem(found: Inspection, dem: DemInput, settings: GridSettings) -> Sample | None:
    boundary = None
    if settings.boundary:
        with found.noting():
            require_files(settings.boundary)
            boundary = outline_of(settings.boundary, "grid.boundary")
        if boundary is None and dem.stac:
            return None
    with found.noting():
        require_files(dem)
        source = find_dem(dem, settings, lambda: boundary)
        row: Row = {"input": "dem", **source.describe()}
        found.rows.append(row)
        if settings.boundary and boundary is None:
            return None
        area = StudyArea(source, settings, boundary)
        found.layout = area.layout
        grid = found.grid = area.layout.grid
        row["notes"] = area.notes()
        heights, wanted = dem_mosaic(source, grid).read, stacked(area.runs())
        found.heights = heights
        ends = np.cumsum(wanted[:, STOP] - wanted[:, START])
        if not len(ends):
            raise no_heights(source.shown)
        found.exact, windows = grid.extent.cells <= READ_WHOLE, grid.tiles()
        if not found.exact:
            # Drawn evenly from the cells wanted, however thin a country is.
            cells = np.random.default_rng(0).integers(ends[-1], size=PATCHES)
            run = np.searchsorted(ends, cells, "right")
            spots = zip(wanted[run, ROW], wanted[run, STOP] - (ends[run] - cells), strict=True)
            windows = [Window(int(row), int(col), 1, 1).pad(PATCH_RADIUS) for row, col in spots]
        inside = partial(_held, wanted)
        masks = {window: inside(window) & ~np.isnan(heights(window)) for window in windows}
        coverage = sum(map(np.sum, masks.values())) / sum(inside(part).sum() for part in masks)
        found.cells = round(coverage * ends[-1])
        row |= {"coverage": coverage, "cells_lost": int(ends[-1]) - found.cells}
        if not found.cells:
            raise no_heights(source.shown)
        return Sample(grid, found.exact, area.outline, inside, masks)
    return None


def inspect_inventory(
    found: Inspection, given: InventoryInput, sample: Sample | None
) -> Sites | None:
    """Add an inventory's rows and problems to `found`, and give its sites if it has no problem."""
    searched, known = None, len(found.problems)
    if isinstance(given.surveyed, FeatureInput):
        with found.noting():
            require_files(given.surveyed)
            outline = outline_of(given.surveyed, "surveyed")
            row: Row = {"input": "surveyed", **describe_features(outline)}
            found.rows.append(row)
            if sample:
                searched = sample.held_by([outline], "surveyed", given.surveyed)
                row["coverage"] = sample.share(searched)
    with found.noting():
        require_files(*given.files)
        if sample:
            probe = partial(_probe, sample, searched)
            sites = find_sites(given, sample.grid, sample.outline, probe, map)
            found.rows[0]["landslides_lost"] = sites.without_height
            found.rows[1:1] = sites.inputs
            found.dropped, found.landslides = sites.dropped, int(sites.sites["label"].sum())
            return sites
    # The first problem stopped the whole; each file may have one of its own.
    for file in given.files if sample is None or len(found.problems) > known else ():
        with found.noting():
            require_files(file)
            for single in single_files([file]):
                found.rows.append({"input": single.source, **list_file(single).about})
    return None


def _probe(sample: Sample, searched: Read | None, tile: Window, cells: Cells) -> Cells:
    mapped = (sample.masks[tile] if sample.exact else sample.inside(tile))[cells]
    surveyed = True if searched is None else searched(tile)[cells]
    return state_of(mapped, surveyed), np.zeros(len(mapped))


def _inspect_layer(
    found: Inspection, name: str, layer: LayerInput, sample: Sample, sites: Sites | None
) -> None:
    grid, given = sample.grid, content.layer_files(layer, sample.grid)
    if isinstance(given, RasterSource):
        held = content.raster_content(name, given)
    else:
        held = content.vector_content(name, layer, grid, map, partial(deque, maxlen=0))
    content.require_fitting_keys(name, layer, held.kind)
    row: Row = {"input": name, **held.about, "coverage": 1.0}
    found.rows.append(row)
    classed = held.kind == "categorical" or layer.buffers
    found.kinds[name] = "categorical" if classed else "continuous"
    if held.kind == "distance":
        return
    mosaic = content.mosaic_of(given, grid, held.kind)
    sampled = {tile for window in sample.masks for tile in grid.tiles(window)}
    kept = (own for runs in held.runs for tile, own in by_tile(runs, grid) if tile in sampled)
    read = mosaic.read if mosaic else partial(content.burn, partial(within, stacked(kept)))
    valued, codes = {}, np.empty(0, np.float32)
    for window, mask in sample.masks.items():
        values = read(window)
        valued[window] = mask & ~np.isnan(values)
        if isinstance(given, RasterSource) and held.kind == "categorical":
            codes = np.union1d(codes, values[valued[window]])
            require_classes(codes, given.shown)
    row["coverage"] = sample.share(valued.__getitem__)
    landslides = 0
    if layer.fill is None and row["coverage"] < 1:
        row["cells_lost"] = round((1 - row["coverage"]) * found.cells)
        if sites and sample.exact:
            slid = sites.sites["label"].to_numpy() == 1
            landslides = int(slid.sum())
            for tile, runs in by_tile(sites.runs, grid):
                owners, rows, cols = cells_of(runs)
                slid[owners[valued[tile][rows - tile.row, cols - tile.col]]] = False
            row["landslides_lost"] = int(slid.sum())
    checked_loss(layer, held.kind, row, landslides)


def suggest(dem: str, inventory: str) -> dict[str, Any]:
    """The keys that an inventory evidently needs, for the user to see in a new config.

    These are the DEM's `crs` if the file has none and falls on the DEM in it, and the label's.
    """
    keys: dict[str, Any] = {}
    with suppress(InputError):
        given = DemInput(path=dem)
        source = RasterSource.find(given, lambda: (0, 0, 0, 0))
        try:
            features = bare_features_of(InventoryFile(path=inventory), also=LABEL_NAMES)
        except InputError:
            own = source.headers[0].crs
            placed = InventoryFile(path=inventory, crs=own)
            features = bare_features_of(placed, also=LABEL_NAMES)
            grid = StudyArea(source, GridSettings(), None).layout.grid
            inside = sum(on_grid(batch.on(grid).shapes, grid).sum() for batch in batches_of(placed))
            if inside > len(features.shapes) / 2:
                keys["crs"] = crs.as_setting(own)
        keys |= likely_label(features)
    return keys
