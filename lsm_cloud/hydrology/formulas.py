"""How each drainage factor follows, cell by cell, from the network and from other factors.

A new drainage factor is a line in `FORMULAS` and an entry in `entries.py`. An argument that is no
formula comes from `steps.network.sources`.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy as np

from lsm_cloud.geo.grid import Window
from lsm_cloud.hydrology import directions, indices

# Gives the values of one of the filled DEM's tiles.
Source = Callable[[Window], np.ndarray]


def _area(cells: np.ndarray, size: float) -> np.ndarray:
    return cells.astype(np.float32) * size**2


def _excess(high: np.ndarray, low: np.ndarray) -> np.ndarray:
    return np.maximum(high - low, 0).astype(np.float32)


# For each name: a function, and the names of its arguments.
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


def sources_of(names: Iterable[str]) -> Iterator[str]:
    """Yield the sources that these factors rest on."""
    for name in names:
        yield from sources_of(FORMULAS[name][1:]) if name in FORMULAS else [name]


class Values(dict[str, np.ndarray]):
    """A tile's factors by name, each worked out when it is first looked up."""

    def __init__(self, sources: Mapping[str, Source], tile: Window) -> None:
        self.sources, self.tile = sources, tile

    def __missing__(self, name: str) -> np.ndarray:
        if name in FORMULAS:
            function, *arguments = FORMULAS[name]
            self[name] = function(*(self[argument] for argument in arguments))
        else:
            self[name] = self.sources[name](self.tile)
        return self[name]
