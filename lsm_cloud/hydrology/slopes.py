"""The gradient and slope of the DEM as it was before filling."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lsm_cloud.geo.grid import Window
from lsm_cloud.inputs.ground import Ground
from lsm_cloud.store import Raster
from lsm_cloud.terrain import angles
from lsm_cloud.terrain.block import Block, Scale, each_cell
from lsm_cloud.terrain.distortion import Distortion


@dataclass(frozen=True)
class Slopes:
    """The DEM's slope in degrees, worked out for any window that is `read`."""

    dem: Raster
    distortion: Distortion | None
    key: str

    @classmethod
    def of(cls, ground: Ground) -> Self:
        return cls(ground.dem, Distortion.of(ground.grid), f"slopes of {ground.key}")

    def gradient(self, window: Window) -> np.ndarray:
        wide = window.pad(1)
        jacobian = None if self.distortion is None else self.distortion.jacobian(wide)
        heights, size = self.dem.read(wide), float(self.dem.grid.resolution)
        gradient = np.array(Scale(Block(heights, 1, size, jacobian), 1).gradient)
        # A void is level, like the lake that stands in for it.
        np.copyto(gradient, 0, where=np.isnan(heights[1:-1, 1:-1]))
        return gradient

    def read(self, window: Window) -> np.ndarray:
        return each_cell(angles.slope, *self.gradient(window))
