"""The map layer `probability`."""

import numpy as np

from lsm_cloud.engine.step import Layer
from lsm_cloud.geo.grid import Window
from lsm_cloud.store import Artefact, Raster
from lsm_cloud.validation.calibration import Calibration


class Probability(Layer):
    """The calibrated chance that a cell lies in a mapped landslide."""

    score: Raster
    calibration: Calibration

    def output(self, artefact: Artefact) -> Raster:
        meaning = "Probability that the cell lies in a landslide of the inventory"
        return self.score.like(artefact, "probability", long_name=meaning)

    def values(self, tile: Window) -> np.ndarray:
        return self.calibration(self.score.read(tile))
