"""An open finished velocity, whatever the format."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.insar.radar_grid import RadarGrid
from lsm_cloud.insar.settings import Track


@dataclass(frozen=True)
class Velocity:
    """Rates in mm/year toward the satellite, which workers read tile by tile."""

    grid: RadarGrid
    extent: Window
    read: Callable[[Window, Any], Mapping[str, np.ndarray]]
    """Given a tile and its part, gives the `velocity`, and any `error` and look angles."""
    look: Mapping[str, Any] | None
    """The `heading` and `incidence`, unless `read` gives them for each pixel."""
    systems: Sequence[str]
    """The coordinate systems of its files."""
    remarks: Sequence[str]
    """Notes on how it was read, each to follow the track's name."""
    parts: Mapping[Window, Any] = field(default_factory=dict)
    """What only the task of one tile needs."""


# Runs a function of a tile on the workers.
MapTiles = Callable[[Callable[[Window], Any], Sequence[Window]], Iterator[Any]]
VelocityReader = Callable[[Track, Grid, MapTiles], Velocity]
