"""The study's grid, its DEM and its area."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from lsm_cloud.engine.job import Job
from lsm_cloud.engine.passes import Summaries, Summary
from lsm_cloud.engine.promise import plan
from lsm_cloud.errors import InputError
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.geo.runs import START, STOP
from lsm_cloud.inputs.ground import Ground
from lsm_cloud.inputs.settings import DemInput, GridSettings
from lsm_cloud.inputs.sources import RasterSource, identify_features, outline_of
from lsm_cloud.inputs.steps.stretches import write_from_files
from lsm_cloud.store import Artefact, Raster, fingerprint
from lsm_cloud.store.runs import StoredRuns, store_runs

if TYPE_CHECKING:
    from lsm_cloud.inputs.layout import Layout
    from lsm_cloud.io.rasters.mosaic import Mosaic
    from lsm_cloud.io.vectors.features import Features

REVISION = 6
# A catalogue's DEM has no edge, so this much of it is taken around the boundary.
STAC_MARGIN_METRES = 10_000.0
# More cells than this around a small study are a continent's mosaic, and hardly all meant.
MOST_UNASKED = 2 * 10**9


def margin_of(dem: DemInput, settings: GridSettings) -> float | None:
    return STAC_MARGIN_METRES if dem.stac and settings.margin is None else settings.margin


def find_dem(
    dem: DemInput, settings: GridSettings, boundary: Callable[[], Features | None]
) -> RasterSource:
    def box() -> tuple[float, float, float, float]:
        from lsm_cloud.geo import crs
        from lsm_cloud.inputs.layout import vertices

        if (outline := boundary()) is None:
            raise InputError("A DEM from STAC needs `grid.boundary`, the area to search for.")
        west, south, east, north = crs.box_around(*vertices(outline, crs.DEGREES))
        # The grid's box is turned against the meridians, so its corners stand out.
        up = (margin_of(dem, settings) or 0) / 100_000 + 0.1 * max(east - west, north - south)
        across = up / max(np.cos(np.radians(max(north, -south))), 0.05)
        return west - across, south - up, east + across, north + up

    return RasterSource.find(dem, box)


def plan_layout(
    source: RasterSource, dem: DemInput, settings: GridSettings, boundary: Features | None
) -> Layout:
    from lsm_cloud.inputs.layout import lay_out

    margin = margin_of(dem, settings)
    return lay_out(
        source.headers, boundary, settings.crs, settings.resolution, margin, settings.tile
    )


def dem_mosaic(source: RasterSource, dem: DemInput, grid: Grid) -> Mosaic:
    from lsm_cloud.io.rasters.heights import in_metres
    from lsm_cloud.io.rasters.mosaic import Mosaic
    from lsm_cloud.io.rasters.zeros import only_zeros

    files = in_metres(source.headers, dem.units)
    if only_zeros(files):
        files = [replace(file, zeros_are_ground=True) for file in files]
    return Mosaic.of(files, grid, "cubic", True)


def wanted_shape(source: RasterSource, boundary: Features | None, grid: Grid) -> Any:
    """One shape around the ground to be mapped: the boundary, or else the DEM's files."""
    import shapely

    from lsm_cloud.inputs.layout import footprints

    shapes = footprints(source.headers, grid) if boundary is None else boundary.on(grid).shapes
    return shapely.union_all(shapely.make_valid(shapes, method="structure"))


def ground_notes(source: RasterSource, boundary: Features | None, grid: Grid) -> list[str]:
    """What the user should know about the DEM's cells and the boundary."""
    from lsm_cloud.geo.datums import datum_notes
    from lsm_cloud.inputs.enlargement import enlargement_notes
    from lsm_cloud.io.rasters.heights import in_metres

    files = in_metres(source.headers, getattr(source.given, "units", None))
    notes = enlargement_notes(files, wanted_shape(source, boundary, grid), grid)
    if boundary:
        notes += [*boundary.omissions(), *datum_notes("grid.boundary", [boundary.crs], grid)]
    return notes


@dataclass(frozen=True)
class Plan:
    """Where the study lies, which is all that the other inputs need in order to be read."""

    grid: Grid
    layout: Artefact
    """Holds `outline.wkb`. Its facts count the cells `wanted`, and describe the DEM."""
    source: RasterSource


@plan
def plan_ground(job: Job, dem: DemInput, settings: GridSettings) -> Plan:
    spread = partial(job.runner.map, "boundary")
    given = settings.boundary
    outline = given and identify_features(given, job.store)
    boundary = cache(lambda: outline_of(given, "grid.boundary", spread) if given else None)
    source = find_dem(dem, settings, boundary)
    heights = source.identify(job.store), dem.units
    shape = settings.crs, settings.resolution, margin_of(dem, settings), settings.tile

    def plan(artefact: Artefact) -> dict[str, Any]:
        from lsm_cloud.geo.rasterising import polygon_runs

        layout = plan_layout(source, dem, settings, boundary())
        wanted = wanted_shape(source, boundary(), layout.grid)
        artefact.write("outline.wkb", wanted.wkb)
        bands = list(polygon_runs(np.array([wanted]), layout.grid))
        return {
            **asdict(layout),
            "about": source.describe() | {"notes": ground_notes(source, boundary(), layout.grid)},
            "wanted": sum(int((band[:, STOP] - band[:, START]).sum()) for band in bands),
            "inside": store_runs(artefact, "inside", bands if given else [], layout.grid),
        }

    layout = job.artefact("layout", REVISION, heights, outline, shape).ensure(plan)
    return Plan(Grid.from_dict(layout.facts["grid"]), layout, source)


@plan
def ingest_ground(
    job: Job, plan: Plan, dem: DemInput, settings: GridSettings, halo: int | None
) -> Ground:
    """Store the DEM, up to `halo` cells past the boundary (None: all of it)."""
    grid, layout, source = plan.grid, plan.layout, plan.source
    footprint = Window(*layout.facts["footprint"])
    inside = StoredRuns.open(layout, "inside", grid) if settings.boundary else None
    area, stored = job.artefact("area", layout), job.artefact("dem", layout, halo)
    needed = footprint if halo is None else footprint.clip(grid.extent.pad(halo))
    if settings.margin is None and needed.cells > max(MOST_UNASKED, 100 * grid.extent.cells):
        raise InputError(
            f"Drainage would be worked out on all {needed.cells:.1e} cells of the DEM, for a study "
            f"of {grid.extent.cells:,}. Set `grid.margin` to the metres beyond the boundary that "
            "hold its catchments."
        )
    # The DEM's tiles continue the study's, so that one task writes a tile of each.
    row, col = (start // grid.tile * grid.tile for start in needed[:2])
    extent = Window(row, col, needed.row + needed.height - row, needed.col + needed.width - col)

    def rasters(dem_tiles: Sequence[Window], area_tiles: Sequence[Window]) -> list[Raster]:
        about = {"kind": "continuous", "units": "m", "long_name": "Elevation"}
        return [
            Raster.plan(stored, "dem", grid.covering(extent), dem_tiles, "float32", **about),
            Raster.plan(area, "area", grid, area_tiles, "uint8", long_name="Study area"),
        ]

    def ingest() -> Ground:
        if stale:
            mosaic = dem_mosaic(source, dem, grid)
            study = [tile for tile in grid.tiles() if inside is None or tile[:2] in inside.corners]
            tiles = grid.covering(extent).tiles()
            if halo is not None:
                near = {t for tile in study for t in grid.covering(extent).tiles(tile.pad(halo))}
                tiles = [tile for tile in tiles if tile in near]
            planned = rasters(mosaic.covers(tiles), study)
            task = partial(_ingest_tile, mosaic, needed, inside, planned[0], planned[1])
            finish = partial(_finish, planned[0], planned[1], source.shown)
            write_from_files(job.runner, "dem", planned, task, finish, mosaic)
        dem_raster, area_raster = rasters(*(_filled_tiles(made) for made in (stored, area)))
        return Ground(area_raster, dem_raster, fingerprint(layout))

    if stale := not (stored.done and area.done):
        job.store.require_writable()
    return ingest()


def dem_row(plan: Plan, ground: Ground) -> dict[str, Any]:
    """The DEM's row in the table of inputs."""
    facts, cells = plan.layout.facts, ground.area.artefact.facts["cells"]
    lost = max(facts["wanted"] - cells, 0)
    coverage = cells / (cells + lost)
    return {"input": "dem", **facts["about"], "cells_lost": lost, "coverage": coverage}


def _filled_tiles(artefact: Artefact) -> list[Window]:
    return [Window(*tile) for tile in artefact.read_arrays("tiles")["tiles"].tolist()]


def _ingest_tile(
    mosaic: Mosaic,
    needed: Window,
    inside: StoredRuns | None,
    dem: Raster,
    area: Raster,
    tile: Window,
) -> Summary:
    """The summary lists the tile if it is written, with its cells in the study area."""
    part = tile.clip(needed)
    if part == tile:
        heights = mosaic.read(tile)
    else:
        heights = np.full(tile.shape, np.nan, np.float32)
        heights[part.within(tile)] = mosaic.read(part)
    valid = heights == heights
    if not valid.any():
        return {"written": np.empty(0, int)}
    dem.write(tile, heights)
    own, cells = tile.clip(area.grid.extent), 0
    if own.cells and area.has(own):
        valid = valid[own.within(tile)]
        if inside is not None:
            from lsm_cloud.geo.painting import paint

            valid = valid & (paint(inside.read(own), own) >= 0)
        if cells := int(np.count_nonzero(valid)):
            area.write(own, valid.view(np.uint8))
    return {"written": (*tile, cells)}


def _finish(dem: Raster, area: Raster, shown: str, summaries: Summaries) -> dict[str, Any]:
    """Record which tiles hold anything, so that no later pass visits the others."""
    found = np.hstack([np.empty(0, int), *(summary["written"] for summary in summaries)])
    tiles, cells = np.hsplit(found.reshape(-1, 5), [4])
    if not cells.any():
        raise no_heights(shown)
    dem.artefact.write_arrays("tiles", {"tiles": tiles})
    area.artefact.write_arrays("tiles", {"tiles": tiles[cells[:, 0] > 0]})
    return {"cells": int(cells.sum())}


def no_heights(shown: str) -> InputError:
    return InputError(
        f"The DEM {shown} has no height anywhere in the study area. Check `grid.boundary`, and the "
        "DEM's `crs` and `units`. If its zeros or fill values are true heights, set `nodata: []`."
    )
