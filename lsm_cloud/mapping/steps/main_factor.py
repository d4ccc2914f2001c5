"""The map layer `main_factor`."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from lsm_cloud.engine.step import Layer
from lsm_cloud.geo.grid import Window
from lsm_cloud.models.fit import Fit
from lsm_cloud.store import Artefact, Raster
from lsm_cloud.store.factor_tile import FactorTile
from lsm_cloud.validation.explain import main_factor, typical
from lsm_cloud.validation.samples import Samples


class MainFactor(Layer):
    """The factor that raises a cell's score most, against that factor's typical value."""

    area: Raster
    factors: Mapping[str, Raster]
    samples: Samples
    fit: Fit

    def output(self, artefact: Artefact) -> Raster:
        classes = {str(code): name for code, name in enumerate(["none", *self.fit.spec.columns])}
        meaning = "The factor that raises the score most"
        return self.area.like(artefact, "main_factor", long_name=meaning, classes=classes)

    def values(self, tile: Window) -> np.ndarray:
        samples, used = self.samples, {name: self.factors[name] for name in self.fit.spec.columns}
        usual = typical(samples.background()[list(used)], samples.categorical, samples.circular)
        measure = partial(main_factor, self.fit.block_scorer(), list(usual.values()))
        cells = FactorTile.read(used, self.area, tile)
        return cells.maps(lambda values: [measure(values)], ["main"])["main"]
