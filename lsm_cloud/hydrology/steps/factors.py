"""Write drainage factors on the study area's tiles."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from lsm_cloud.distance.steps import to_sites
from lsm_cloud.engine.passes import Summaries, write_rasters
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.hydrology import indices
from lsm_cloud.hydrology.steps.formulas import Values, sources_of
from lsm_cloud.hydrology.steps.network import Channels, Network, Plane
from lsm_cloud.store import Raster


def write_factors(network: Network, rasters: Mapping[str, Raster]) -> None:
    """Factors that follow from the network cell by cell, in one pass."""
    sources = sources_of(network, list(rasters))
    # The last tiles of the study area may be cut shorter than those of the routing.
    grid = network.ground.grid if set(sources) <= _LOCAL else network.filled.grid
    task = partial(_factor_tile, network.ground.area, grid, sources, rasters)
    write_rasters(network.job.runner, "drainage", list(rasters.values()), task, _extremes)


_LOCAL = {"cell size", "own gradient"}


def _factor_tile(
    area: Raster,
    grid: Grid,
    sources: Mapping[str, Plane],
    rasters: Mapping[str, Raster],
    tile: Window,
) -> dict[str, tuple[float, float]]:
    (whole,) = grid.tiles(tile)
    values, blank, extremes = Values(sources, whole), area.read(tile) == 0, {}
    for name, raster in rasters.items():
        factor = values[name][tile.within(whole)].astype(np.float32)
        np.copyto(factor, np.nan, where=blank)
        raster.write(tile, factor)
        extremes[name] = np.fmin.reduce(factor, None), np.fmax.reduce(factor, None)
    return extremes


def _extremes(summaries: Summaries) -> dict[str, list[float]]:
    found: dict[str, list[float]] = {}
    for summary in summaries:
        for name, (low, high) in summary.items():
            lowest, highest = found.get(name, (low, high))
            found[name] = [float(np.fmin(low, lowest)), float(np.fmax(high, highest))]
    return found


def write_lowland(network: Network, raster: Raster, above: Raster, twi: Raster) -> None:
    """TCI low, which is scaled by the extremes of the two factors that it combines."""
    ranges = [np.array(part.artefact.facts[part.name]) for part in (above, twi)]

    def task(tile: Window) -> None:
        raster.write(tile, indices.lowland(above.read(tile), twi.read(tile), *ranges))

    write_rasters(network.job.runner, raster.name, [raster], task)


# From the cells at which rivers and main streams begin, the range of catchments of each kind.
_STREAMS: Mapping[str, Callable[[float, float], tuple[float, float]]] = {
    "distance_to_rivers": lambda river, main: (river, np.inf),
    "distance_to_main_streams": lambda river, main: (main, np.inf),
    "distance_to_tributaries": lambda river, main: (river, main),
}


def write_distance(network: Network, raster: Raster) -> None:
    """To the streams of one kind. A small DEM has them too, as its largest catchment caps both."""
    routing, settings = network.routing, network.settings
    largest = routing.cells.artefact.facts["largest"]
    main = min(network.cells_in(settings.main_stream_km2), max(largest / 2, 3))
    river = min(network.channels.least, max(largest / 8, 2))
    streams = Channels(routing, *_STREAMS[raster.name](river, main))
    size = routing.cells.grid.tile
    blocks = [Window(tile.row, tile.col, size, size) for tile in routing.cells.tiles]
    to_sites(network.job, network.ground.area, raster, blocks, streams)
