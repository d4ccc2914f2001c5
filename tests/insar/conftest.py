from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from lsm_cloud.demo import insar
from lsm_cloud.geo.grid import Grid, Window

SIDE = 48


@dataclass
class Site:
    """A generated hillside of 20° that faces east, with one slide of 60 mm/year in it."""

    folder: Path
    scene: insar.Scene
    run: object

    def pairs(self, dates=5, heading=-12, weather=insar.CALM, **more):
        rng = np.random.default_rng(0)
        return list(
            insar.interferograms(self.scene, heading, dates, rng, weather, **{"links": 2, **more})
        )

    def write(self, pairs, form="geotiff", folder="pairs", heading=-12, grid=None):
        insar.WRITERS[form](self.folder / folder, pairs, grid or self.scene.grid, heading)
        return {"path": str(self.folder / folder), "format": form}

    def study(self, track, store="store", grid=None, **settings):
        study = {"store": str(self.folder / store), "dem": str(self.folder / "dem.tif")}
        tracks = {"ascending": track} if "format" in track else track
        study |= {"factors": ["elevation"], "insar": {"tracks": tracks, **settings}, "grid": grid}
        return self.run(study, "deformation")

    def velocity(self, track, **settings):
        return self.study(track, **settings).deformation["ascending"].velocity.to_numpy()

    @property
    def truth(self):
        return self.scene.toward(-12)


@pytest.fixture
def site(tmp_path, run):
    grid = Grid("EPSG:32633", 80.0, 498_000.0, 5_000_000.0, Window(0, 0, SIDE, SIDE), SIDE)
    rows, cols = np.indices((SIDE, SIDE))
    dip = np.radians(20)
    heights = (2000 - np.tan(dip) * 80 * cols).astype("f4")
    slide = np.hypot(rows - 20, cols - 30) <= 4
    motion = 60 * np.multiply.outer([np.cos(dip), 0, -np.sin(dip)], slide)
    insar.write_band(tmp_path / "dem.tif", heights, grid)
    return Site(tmp_path, insar.Scene(grid, heights, slide.astype(int), motion), run)
