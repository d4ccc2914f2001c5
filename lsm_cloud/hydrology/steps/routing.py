"""From heights to a filled DEM, flow directions and D8 catchments."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lsm_cloud.engine.job import Job
from lsm_cloud.engine.passes import Summary, write_rasters
from lsm_cloud.geo import places
from lsm_cloud.geo.grid import Window
from lsm_cloud.hydrology import depressions, directions
from lsm_cloud.hydrology import flow_graph as forest
from lsm_cloud.hydrology.steps.borders import Arrays, Borders
from lsm_cloud.hydrology.steps.rounds import Planes, Result, Rounds
from lsm_cloud.inputs.ground import Ground
from lsm_cloud.store import Artefact, Raster
from lsm_cloud.store.raster import CODEC

REVISION = 1


@dataclass(frozen=True)
class Routing:
    """Rasters over all of the DEM, cut into tiles where the study area is."""

    filled: Raster
    direction: Raster
    """As `directions.mark_entries` gives them."""
    downhill: Raster
    """The set of neighbours that flow may spread to."""
    cells: Raster
    """The cells that drain through each by D8, itself included. Its facts give the `largest`."""


def fill(job: Job, ground: Ground, sea_level: float | None) -> Raster:
    """The DEM with its depressions and inner voids filled.

    Its facts count the cells `level` with the sea, and the `sunken` ones below that.
    """
    filled = _plan(job.artefact("filled", REVISION, ground.dem, ground.grid, sea_level), ground)
    borders = Borders(job.artefact("basins", filled), filled)
    if not filled.artefact.done:
        borders.solve(job, "basins", partial(_find_basins, ground.dem, borders), depressions.Joined)
        task = partial(_fill_tile, ground.dem, borders, sea_level)
        write_rasters(job.runner, "fill", [filled], task)
    return filled


def _plan(artefact: Artefact, ground: Ground) -> Raster:
    """A raster with the tiles that hold some of the DEM, or are enclosed by those that do."""
    from scipy.ndimage import binary_fill_holes

    size, (row, col, height, width) = ground.grid.tile, ground.dem.grid.extent
    extent = Window(row - row % size, col - col % size, height + row % size, width + col % size)
    grid = replace(ground.grid, extent=extent)
    held = np.zeros(grid.tile_shape, bool)
    for tile in ground.dem.tiles:
        for mine in grid.tiles(tile):
            held[grid.tile_index(mine)] = True
    held = binary_fill_holes(held, np.ones((3, 3)))
    tiles = [tile for tile in grid.tiles() if held[grid.tile_index(tile)]]
    return Raster.plan(artefact, "filled", grid, tiles, units="m")


def _find_basins(dem: Raster, borders: Borders, tile: Window) -> Arrays:
    def outside(asked: np.ndarray) -> np.ndarray:
        layout, position = borders.layout, places.position(asked)
        near = filter(layout.has, layout.grid.tiles(tile.pad(1)))
        return ~np.logical_or.reduce([other.holds(*position) for other in near])

    basin, spills, summary = depressions.drain_tile(dem.read(tile.pad(2)), tile, outside)
    borders.artefact.write(f"basins/{tile.row}_{tile.col}", CODEC.encode(basin))
    borders.artefact.write_arrays(f"basins/{tile.row}_{tile.col}", vars(spills))
    return summary


def _fill_tile(dem: Raster, borders: Borders, sea_level: float | None, tile: Window) -> Summary:
    part, basin = f"basins/{tile.row}_{tile.col}", np.empty(tile.pad(1).shape, np.uint32)
    CODEC.decode(borders.artefact.read(part), out=basin)
    levels = depressions.Spills(**borders.artefact.read_arrays(part)).levels(borders.answer(tile))
    heights = dem.read(tile)
    depressions.raise_cells(heights, basin, levels)
    borders.layout.write(tile, heights)
    sea = np.float32(-np.inf if sea_level is None else sea_level)
    return {"level": np.count_nonzero(heights == sea), "sunken": np.count_nonzero(heights < sea)}


def route(job: Job, ground: Ground, filled: Raster, sea_level: float | None) -> Routing:
    artefact = job.artefact("directions", REVISION, filled)
    routing = Routing(
        filled,
        filled.like(artefact, "direction", "uint8"),
        filled.like(artefact, "downhill", "uint8"),
        filled.like(job.artefact("d8", artefact), "cells"),
    )
    borders = Borders(artefact, filled)
    if not artefact.done:
        # Nothing drains to below the sea but a few stray cells. Otherwise the level is a terrace.
        counts = filled.artefact.facts
        sea_level = sea_level if counts["level"] > 10 * counts["sunken"] else None
        load = partial(_first_directions, ground.dem, filled, sea_level)
        dtypes = "i1", "u1", "u1"
        flats = Rounds(
            job.artefact("flats", artefact, dtypes), filled, dtypes, load, _cross_flats, 1
        )
        task = partial(_direct_tile, routing, flats.settle(job, "flats"))
        borders.solve(job, "directions", task, partial(forest.Joined, "sum"))
    write_rasters(
        job.runner,
        "accumulation",
        [routing.cells],
        partial(_accumulate_tile, routing, borders),
        lambda summaries: {"largest": max(summary["largest"] for summary in summaries)},
    )
    return routing


def _first_directions(
    dem: Raster, filled: Raster, sea_level: float | None, window: Window
) -> Planes:
    heights = filled.read(window)
    direction, downhill = directions.steepest(heights)
    if sea_level is not None and (heights == np.float32(sea_level)).any():
        sea = directions.sea(dem.read(window.pad(directions.SEA_RIM)), heights, sea_level)
        direction[sea] = downhill[sea] = 0
    # Whether the outer rim drains is not known here, so it is no exit for a flat.
    downhill[[1, -2]] = downhill[:, [1, -2]] = 0
    return directions.flats_of(direction, downhill), direction, downhill


def _cross_flats(planes: Planes, cells: np.ndarray, steps: np.ndarray, _: object) -> np.ndarray:
    order = np.argsort(steps)
    return directions.steps_off_flats(planes[0], cells[order], steps[order])


def _direct_tile(routing: Routing, flats: Result, tile: Window) -> Arrays:
    window, (_, direction, downhill), steps = flats(tile)
    directions.drain_flats(direction, downhill, steps)
    marked = directions.mark_entries(direction, window, tile)
    routing.direction.write(tile, marked)
    routing.downhill.write(tile, downhill[tile.within(window)])
    return directions.forest("sum", tile, marked, np.ones(tile.shape)).summary()


def _accumulate_tile(routing: Routing, borders: Borders, tile: Window) -> Arrays:
    network = directions.forest("sum", tile, routing.direction.read(tile), np.ones(tile.shape))
    cells = network.solve(borders.answer(tile)).astype(np.float32)
    routing.cells.write(tile, cells.reshape(tile.shape))
    return {"largest": cells.max()}
