"""How each drainage factor follows from the network and from other factors."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from lsm_cloud.geo.grid import Window
from lsm_cloud.hydrology import directions, indices
from lsm_cloud.hydrology.flow_graph import Carry, Forest
from lsm_cloud.hydrology.steps.network import Channels, Load, Network, Plane
from lsm_cloud.hydrology.steps.routing import Routing
from lsm_cloud.inputs.ground import Ground
from lsm_cloud.store import Raster
from lsm_cloud.terrain import angles
from lsm_cloud.terrain.distortion import Distortion
from lsm_cloud.terrain.surface import Block, Scale

# Fine enough that a mean height, which is one sum over another, is right to a centimetre.
CELLS = Load("flow", None, 2.0**20)


@dataclass(frozen=True)
class Slopes:
    """Of the DEM as it was before filling."""

    dem: Raster
    distortion: Distortion | None

    @classmethod
    def of(cls, ground: Ground) -> Slopes:
        return cls(ground.dem, Distortion.of(ground.grid))

    def gradient(self, window: Window) -> np.ndarray:
        wide = window.pad(1)
        jacobian = None if self.distortion is None else self.distortion.jacobian(wide)
        heights, size = self.dem.read(wide), float(self.dem.grid.resolution)
        gradient = np.array(Scale(Block(heights, 1, size, jacobian), 1).gradient)
        # A void is level, like the lake that stands in for it.
        np.copyto(gradient, 0, where=np.isnan(heights[1:-1, 1:-1]))
        return gradient

    def degrees(self, window: Window) -> np.ndarray:
        p, q = self.gradient(window)
        degrees = np.empty_like(p)
        angles.slope(p.ravel(), q.ravel(), degrees.ravel())
        return degrees


def _longest_paths(routing: Routing, slopes: Slopes | None, carry: Carry, tile: Window) -> Forest:
    """Given `slopes`, a path ends where the slope falls by half or more."""
    marked = routing.direction.read(tile)
    if slopes is not None:
        degrees = slopes.degrees(tile.pad(1))
        below = directions.at_receivers(marked, degrees)
        marked = directions.stopped(marked, 2 * below <= degrees[1:-1, 1:-1])
    steps = directions.STEP_LENGTHS[marked.ravel() % directions.ENTRY]
    return directions.forest(carry, tile, marked, np.zeros(tile.shape), steps)


def _heights(routing: Routing, stops: Channels | None, carry: Carry, tile: Window) -> Forest:
    marked = routing.direction.read(tile)
    marked = marked if stops is None else directions.stopped(marked, stops(tile))
    return directions.forest(carry, tile, marked, np.nan_to_num(routing.filled.read(tile)))


def _height_load(network: Network) -> Load:
    return Load("heights", network.filled.read, 2.0**10)


def _constant(value: float) -> Plane:
    return lambda tile: np.float32(value)  # type: ignore[return-value]


# What comes from the store or the network. Names with spaces are not factors.
SOURCES: Mapping[str, Callable[[Network], Plane]] = {
    "cell size": lambda n: _constant(n.ground.grid.resolution),
    "own height": lambda n: n.ground.dem.read,
    "own gradient": lambda n: Slopes.of(n.ground).gradient,
    "filled_elevation": lambda n: n.filled.read,
    "marked direction": lambda n: n.routing.direction.read,
    "d8 cells": lambda n: n.routing.cells.read,
    "channel_network": lambda n: n.channels,
    "stream_order": Network.stream_order,
    "cells above": lambda n: n.spread(CELLS),
    "slopes above": lambda n: n.spread(Load("slopes", Slopes.of(n.ground).degrees, 2.0**12)),
    "heights above": lambda n: n.spread(_height_load(n)),
    "cells below": lambda n: n.climbed(CELLS),
    "heights below": lambda n: n.climbed(_height_load(n)),
    "longest path": lambda n: n.carried(
        "longest path", "largest", partial(_longest_paths, n.routing, None)
    ),
    "longest slope": lambda n: n.carried(
        "longest slope", "largest", partial(_longest_paths, n.routing, Slopes.of(n.ground))
    ),
    "highest point": lambda n: n.carried(
        "highest point", "largest", partial(_heights, n.routing, None)
    ),
    "channel height": lambda n: n.carried(
        "channel height", "root", partial(_heights, n.routing, n.channels), n.channels.least
    ),
}


def _area(cells: np.ndarray, size: float) -> np.ndarray:
    return cells.astype(np.float32) * size**2


def _excess(high: np.ndarray, low: np.ndarray) -> np.ndarray:
    return np.maximum(high - low, 0).astype(np.float32)


# What is worked out cell by cell: a function, and the names of its arguments.
FORMULAS: Mapping[str, tuple[Callable[..., np.ndarray], *tuple[str, ...]]] = {
    "slope tangent": (lambda g: np.sqrt(g[0] * g[0] + g[1] * g[1]), "own gradient"),
    "specific area": (np.divide, "catchment_area", "flow_width"),
    "mean above": (np.divide, "heights above", "cells above"),
    "mean below": (np.divide, "heights below", "cells below"),
    "flow_direction": (lambda marked: marked % directions.ENTRY, "marked direction"),
    "d8_catchment_area": (_area, "d8 cells", "cell size"),
    "catchment_area": (_area, "cells above", "cell size"),
    "catchment_slope": (np.divide, "slopes above", "cells above"),
    "flow_width": (indices.flow_width, "own gradient", "slope tangent", "cell size"),
    "flow_path_length": (np.multiply, "longest path", "cell size"),
    "slope_length": (np.multiply, "longest slope", "cell size"),
    "twi": (indices.wetness, "specific area", "slope tangent"),
    "spi": (np.multiply, "specific area", "slope tangent"),
    "sti": (indices.sediment_transport, "specific area", "slope tangent"),
    "ls_factor": (indices.length_slope, "specific area", "slope tangent"),
    "melton_ruggedness": (indices.melton, "highest point", "filled_elevation", "d8_catchment_area"),
    "vertical_distance_to_channels": (_excess, "filled_elevation", "channel height"),
    "base_level": (np.subtract, "own height", "vertical_distance_to_channels"),
    "valley_depth": (_excess, "mean above", "filled_elevation"),
    "slope_height": (_excess, "filled_elevation", "mean below"),
    "mid_slope_position": (indices.mid_slope_position, "slope_height", "valley_depth"),
}


def sources_of(network: Network, names: Sequence[str]) -> dict[str, Plane]:
    """Prepare the sources that these factors rest on, and no others."""
    sources, waiting = {}, list(names)
    while waiting:
        name = waiting.pop(0)
        if name in FORMULAS:
            waiting += FORMULAS[name][1:]
        elif name not in sources:
            sources[name] = SOURCES[name](network)
    return sources


class Values(dict[str, np.ndarray]):
    """A tile's factors by name, each worked out when it is first looked up."""

    def __init__(self, sources: Mapping[str, Plane], tile: Window) -> None:
        self.sources, self.tile = sources, tile

    def __missing__(self, name: str) -> np.ndarray:
        if name in FORMULAS:
            function, *arguments = FORMULAS[name]
            self[name] = function(*(self[argument] for argument in arguments))
        else:
            self[name] = self.sources[name](self.tile)
        return self[name]
