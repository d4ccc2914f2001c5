"""The three ways in which a quantity travels over a study's drainage network.

It is `carried` along D8 paths, `spread` over hillslopes and then carried by the channels, or
`climbed` up the slopes against the flow. Each runs the passes that it needs, unless the store holds
their results, and returns a function from which any task can get a tile's values.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from lsm_cloud.engine.job import Job
from lsm_cloud.geo.grid import Window
from lsm_cloud.hydrology import directions, spreading
from lsm_cloud.hydrology import flow_graph as forest
from lsm_cloud.hydrology.flow_graph import Carry, Forest
from lsm_cloud.hydrology.settings import DrainageSettings
from lsm_cloud.hydrology.steps.borders import Arrays, Borders
from lsm_cloud.hydrology.steps.rounds import Planes, Result, Rounds
from lsm_cloud.hydrology.steps.routing import REVISION, Routing, fill, route
from lsm_cloud.inputs.ground import Ground
from lsm_cloud.store import Artefact, Raster

# Gives the values of one of the routing's tiles.
Plane = Callable[[Window], np.ndarray]


@dataclass(frozen=True)
class Channels:
    """The cells that at least `least` cells drain through, and fewer than `most`."""

    routing: Routing
    least: float
    most: float = np.inf

    def __call__(self, window: Window) -> np.ndarray:
        cells = self.routing.cells.read(window)
        return (cells >= self.least) & (cells < self.most)


@dataclass(frozen=True)
class Load:
    """What each cell of any window adds to the flow (None: 1), rounded to 1 / `parts`."""

    name: str
    values: Callable[[Window], np.ndarray] | None
    parts: float

    @property
    def dtypes(self) -> tuple[str, ...]:
        return ("f4", "u1") if self.values is None else ("f4", "u1", "f4")

    def planes(self, window: Window) -> Planes:
        if self.values is None:
            return ()
        return (np.rint(np.nan_to_num(self.values(window)) * np.float32(self.parts)),)

    def spread(
        self, planes: Planes, cells: np.ndarray, given: np.ndarray, wanted: np.ndarray | None
    ) -> np.ndarray:
        heights, downhill, *own = planes
        flow = own[0].astype(float) if own else np.full(heights.shape, self.parts)
        flow[[1, -2]] = flow[:, [1, -2]] = 0
        flow.ravel()[cells] = given
        spreading.spread(heights, downhill, flow.ravel(), wanted)
        return flow.ravel()


class Network:
    """A study's drainage, of which each part is worked out when it is first asked for."""

    def __init__(self, job: Job, ground: Ground, settings: DrainageSettings) -> None:
        self.job, self.ground, self.settings = job, ground, settings

    @cached_property
    def filled(self) -> Raster:
        return fill(self.job, self.ground, self.settings.sea_level)

    @cached_property
    def routing(self) -> Routing:
        return route(self.job, self.ground, self.filled, self.settings.sea_level)

    @cached_property
    def channels(self) -> Channels:
        return Channels(self.routing, self.cells_in(self.settings.channel_km2))

    def cells_in(self, km2: float) -> float:
        """At least 2, or the sea and every ridge would be a channel."""
        return max(km2 * 1e6 / self.ground.grid.resolution**2, 2)

    def _artefact(self, name: str, *ingredients: object) -> Artefact:
        return self.job.artefact(name.replace(" ", "_"), REVISION, self.routing, *ingredients)

    def carried(
        self, name: str, carry: Carry, grow: Callable[[Carry, Window], Forest], *ingredients: object
    ) -> Plane:
        """The result on the forests that `grow` makes of the tiles."""
        borders = Borders(self._artefact(name, *ingredients), self.filled)
        join = partial(forest.Joined, carry)
        borders.solve(self.job, name, lambda tile: grow(carry, tile).summary(), join)
        return lambda tile: grow(carry, tile).solve(borders.answer(tile)).reshape(tile.shape)

    def spread(self, load: Load) -> Plane:
        """The sum of a load over the ground that drains to each cell."""
        channels, name = self.channels, f"spreading {load.name}"
        borders = Borders(self._artefact(name, channels.least), self.filled)
        gathered = self.filled.like(borders.artefact, "gathered", "float64")
        if not borders.artefact.done:
            artefact = self._artefact("hillslopes", gathered)
            planes = partial(_downhill, channels, load)
            rounds = Rounds(artefact, self.filled, load.dtypes, planes, load.spread)
            task = partial(_gather, channels, rounds.settle(self.job, name), gathered)
            borders.solve(self.job, name, task, partial(forest.Joined, "sum"))

        def total(tile: Window) -> np.ndarray:
            streams = _channel_forest(channels, tile, gathered.read(tile))
            return streams.solve(borders.answer(tile)).reshape(tile.shape) / load.parts

        return total

    def climbed(self, load: Load) -> Plane:
        """As `spread`, were the flow to run backward, until it ends on the summits."""
        name, planes = f"climbing {load.name}", partial(_uphill, self.routing, load)
        rounds = Rounds(self._artefact(name), self.filled, load.dtypes, planes, load.spread)
        result = rounds.settle(self.job, name)
        return lambda tile: _core(result, tile) / load.parts

    def stream_order(self) -> Plane:
        artefact = self._artefact("stream order", self.channels.least)
        planes = partial(_streams, self.channels)
        rounds = Rounds(artefact, self.filled, ("u1", "?"), planes, _strahler)
        return partial(_core, rounds.settle(self.job, "stream order"))


def _core(result: Result, tile: Window) -> np.ndarray:
    window, _, values = result(tile)
    return np.ascontiguousarray(values.reshape(window.shape)[tile.within(window)])


def _downhill(channels: Channels, load: Load, window: Window) -> Planes:
    downhill = channels.routing.downhill.read(window)
    downhill *= ~channels(window)
    return channels.routing.filled.read(window), downhill, *load.planes(window)


def _uphill(routing: Routing, load: Load, window: Window) -> Planes:
    wide = window.pad(1)
    uphill = spreading.donors_of(routing.downhill.read(wide)).reshape(wide.shape)
    return -routing.filled.read(window), uphill[window.within(wide)].copy(), *load.planes(window)


def _channel_forest(channels: Channels, tile: Window, flow: np.ndarray) -> Forest:
    marked = directions.stopped(channels.routing.direction.read(tile), ~channels(tile))
    return directions.forest("sum", tile, marked, flow)


def _gather(channels: Channels, result: Result, gathered: Raster, tile: Window) -> Arrays:
    flow = _core(result, tile)
    gathered.write(tile, flow)
    return _channel_forest(channels, tile, flow).summary()


def _streams(channels: Channels, window: Window) -> Planes:
    channel = channels(window)
    direction = channels.routing.direction.read(window) * channel
    direction[[0, -1]] = direction[:, [0, -1]] = 0
    return direction, channel


def _strahler(planes: Planes, cells: np.ndarray, given: np.ndarray, _: object) -> np.ndarray:
    least = planes[1].ravel().astype(np.uint8)
    least[cells] = given
    receivers = directions.receivers_of(planes[0])
    return spreading.strahler(receivers, forest.upstream_first(receivers), least)
