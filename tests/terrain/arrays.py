"""Window factors of an array that fits in memory, with no study."""

from collections.abc import Iterable

import numpy as np

from lsm_cloud.factors.catalogue import find
from lsm_cloud.terrain.block import Block
from lsm_cloud.terrain.factor import halo_for
from lsm_cloud.terrain.formulas import measure


def window_factors(heights: np.ndarray, size: float, names: Iterable[str]) -> dict[str, np.ndarray]:
    """The named window factors of a whole array of heights, on north-up cells of `size` metres."""
    factors = [find(name) for name in names]
    halo = halo_for(factors, size)
    padded = np.pad(np.ascontiguousarray(heights, np.float32), halo, constant_values=np.nan)
    values = dict(measure(Block(padded, halo, float(size), None), factors, np.isnan(heights)))
    return {factor.name: values[factor.name] for factor in factors}
