"""The ways in which a quantity travels over a study's drainage network.

It is carried along D8 paths, spreads over hillslopes and is then carried by the channels, or climbs
the slopes against the flow. `sources` wires all that the formulas can start from.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lsm_cloud.engine.promise import later
from lsm_cloud.geo.grid import Window
from lsm_cloud.hydrology import directions, flow_graph, spreading
from lsm_cloud.hydrology.flow_graph import Carry, FlowGraph, Summary
from lsm_cloud.hydrology.formulas import Source
from lsm_cloud.hydrology.slopes import Slopes
from lsm_cloud.hydrology.steps.borders import Borders, Solution
from lsm_cloud.hydrology.steps.rounds import Planes, Rounds
from lsm_cloud.hydrology.steps.routing import Routing, route
from lsm_cloud.inputs.ground import Ground
from lsm_cloud.store import Artefact, Raster


@dataclass(frozen=True)
class Channels:
    """The cells that at least `least` cells drain through, and fewer than `most`."""

    routing: Routing
    least: float
    most: float = np.inf

    def __call__(self, window: Window) -> np.ndarray:
        cells = self.routing.cells.read(window)
        return (cells >= self.least) & (cells < self.most)


def catchment_cells(km2: float, size: float) -> float:
    """Convert a catchment to cells: at least 2, or the sea and every ridge would be a channel."""
    return max(km2 * 1e6 / size**2, 2)


class Carried(Borders):
    """A quantity that is carried along D8 paths. It needs `graph`."""

    direction: Raster
    carry: Carry

    def graph(self, tile: Window) -> FlowGraph:
        raise NotImplementedError

    def summarise(self, artefact: Artefact, tile: Window) -> Summary:
        return self.graph(tile).summary()

    def join(self, parts: Sequence[Summary], region: Window | None) -> flow_graph.Joined:
        return flow_graph.Joined(self.carry, parts, region)

    def values(self, artefact: Artefact, tile: Window, outside: np.ndarray) -> np.ndarray:
        return self.graph(tile).solve(outside)


class LongestPath(Carried):
    """The longest path to each cell. Given `slopes`, one ends where the slope falls by half."""

    slopes: Slopes | None

    def graph(self, tile: Window) -> FlowGraph:
        marked = self.direction.read(tile)
        if self.slopes is not None:
            degrees = self.slopes.read(tile.pad(1))
            below = directions.at_receivers(marked, degrees)
            marked = directions.stopped(marked, 2 * below <= degrees[1:-1, 1:-1])
        steps = directions.STEP_LENGTHS[marked.ravel() % directions.ENTRY]
        return directions.graph(self.carry, tile, marked, np.zeros(tile.shape), steps)


class CarriedHeight(Carried):
    """The `largest` height above each cell, or that of its `root`: an outlet, or one of `stops`."""

    stops: Channels | None

    def graph(self, tile: Window) -> FlowGraph:
        marked = self.direction.read(tile)
        marked = directions.stopped(marked, self.stops(tile)) if self.stops else marked
        return directions.graph(self.carry, tile, marked, np.nan_to_num(self.filled.read(tile)))


class Hillslopes(Rounds):
    """The sum of a load that spreads down to each cell, as far as the channels."""

    routing: Routing
    load: Raster | Slopes | None
    """What each cell adds to the flow. With None, that is 1."""
    parts: float
    """The load moves in whole parts, of which so many make 1."""
    channels: Channels | None
    """With None, the flow runs backward, until it ends on the summits."""

    @property
    def dtypes(self) -> tuple[str, ...]:
        return ("f4", "u1") if self.load is None else ("f4", "u1", "f4")

    def planes(self, window: Window) -> Planes:
        heights = self.filled.read(window)
        if self.channels is None:
            wide = window.pad(1)
            uphill = spreading.donors_of(self.routing.downhill.read(wide)).reshape(wide.shape)
            paths = -heights, uphill[window.within(wide)].copy()
        else:
            paths = heights, self.routing.downhill.read(window) * ~self.channels(window)
        if self.load is None:
            return paths
        return *paths, np.rint(np.nan_to_num(self.load.read(window)) * np.float32(self.parts))

    def evaluate(
        self, planes: Planes, cells: np.ndarray, given: np.ndarray, wanted: np.ndarray | None
    ) -> np.ndarray:
        heights, downhill, *own = planes
        flow = own[0].astype(float) if own else np.full(heights.shape, self.parts)
        flow[[1, -2]] = flow[:, [1, -2]] = 0
        flow.ravel()[cells] = given
        spreading.spread(heights, downhill, flow.ravel(), wanted)
        return flow.ravel()


class ChannelFlow(Borders):
    """The sum of a load over each cell's catchment, once the channels have carried it on."""

    channels: Channels
    hillslopes: Solution

    def summarise(self, artefact: Artefact, tile: Window) -> Summary:
        self._gathered(artefact).write(tile, flow := self.hillslopes.read(tile))
        return self._graph(tile, flow).summary()

    def values(self, artefact: Artefact, tile: Window, outside: np.ndarray) -> np.ndarray:
        return self._graph(tile, self._gathered(artefact).read(tile)).solve(outside)

    def _gathered(self, artefact: Artefact) -> Raster:
        return self.filled.like(artefact, "gathered", "float64")

    def _graph(self, tile: Window, flow: np.ndarray) -> FlowGraph:
        marked = self.channels.routing.direction.read(tile)
        marked = directions.stopped(marked, ~self.channels(tile))
        return directions.graph("sum", tile, marked, flow)


class Strahler(Rounds):
    """Strahler's order of each channel."""

    dtypes = "u1", "?"

    channels: Channels

    def planes(self, window: Window) -> Planes:
        channel = self.channels(window)
        direction = self.channels.routing.direction.read(window) * channel
        direction[[0, -1]] = direction[:, [0, -1]] = 0
        return direction, channel

    def evaluate(
        self, planes: Planes, cells: np.ndarray, given: np.ndarray, wanted: np.ndarray | None
    ) -> np.ndarray:
        least = planes[1].ravel().astype(np.uint8)
        least[cells] = given
        receivers = directions.receivers_of(planes[0])
        return spreading.strahler(receivers, flow_graph.upstream_first(receivers), least)


@later
def _in_units(solution: Solution, parts: float) -> Source:
    return lambda tile: solution.read(tile) / parts


def sources(ground: Ground, channel_km2: float, sea_level: float | None) -> dict[str, Source]:
    """Promise, for each name that a formula may start from, the function that gives a tile of it.

    Names with spaces are not factors.
    """
    filled, routing = route(ground, sea_level)
    paths = filled, routing.direction
    size, slopes = ground.grid.resolution, Slopes.of(ground)
    channels = later(Channels)(routing, catchment_cells(channel_km2, size))

    def above(load: Raster | Slopes | None, parts: float) -> Source:
        hillslopes = Hillslopes(filled, routing, load, parts, channels).result
        return _in_units(ChannelFlow(filled, channels, hillslopes).result, parts)

    def below(load: Raster | None, parts: float) -> Source:
        return _in_units(Hillslopes(filled, routing, load, parts, None).result, parts)

    # The parts are fine enough that a mean height, one sum over another, is right to a centimetre.
    return {
        "cell size": lambda tile: np.array(size, np.float32),
        "own height": ground.dem.read,
        "own gradient": slopes.gradient,
        "filled_elevation": filled.read,
        "marked direction": routing.direction.read,
        "d8 cells": routing.cells.read,
        "channel_network": channels,
        "stream_order": Strahler(filled, channels).result.read,
        "cells above": above(None, 2.0**20),
        "slopes above": above(slopes, 2.0**12),
        "heights above": above(filled, 2.0**10),
        "cells below": below(None, 2.0**20),
        "heights below": below(filled, 2.0**10),
        "longest path": LongestPath(*paths, "largest", None).result.read,
        "longest slope": LongestPath(*paths, "largest", slopes).result.read,
        "highest point": CarriedHeight(*paths, "largest", None).result.read,
        "channel height": CarriedHeight(*paths, "root", channels).result.read,
    }
