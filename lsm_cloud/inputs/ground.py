"""The terrain of a study, which every later step builds on."""

from dataclasses import dataclass

from lsm_cloud.geo.grid import Grid
from lsm_cloud.store import Raster


@dataclass(frozen=True)
class Ground:
    """The terrain of a study."""

    area: Raster
    """1 where a cell has a height and lies inside the boundary; its facts give the `cells`.
    Every factor and map has this raster's grid and tiles, and no data where it is 0."""
    dem: Raster
    """Heights in metres, on the same cells but reaching past the boundary as far as is needed."""
    key: str
    """Identifies the heights and the study area, however far `dem` reaches."""

    @property
    def grid(self) -> Grid:
        return self.area.grid
