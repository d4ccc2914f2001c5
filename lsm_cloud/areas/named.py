"""Named polygons on the grid, as a version holds them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np
import pandas as pd

from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.store import Artefact, Raster, Store


@dataclass(frozen=True)
class NamedAreas:
    """A study's `regions`, or one of its `summaries`."""

    polygons: Raster
    """The polygon that holds each cell, from 1; the later one where two overlap."""
    names: Artefact
    """The table `names`, sorted, and each polygon's place in it under `codes`."""

    @classmethod
    def all_of(cls, store: Store, grid: Grid, listed: Mapping[str, Any]) -> dict[str, Self]:
        """Open the areas that a manifest lists under `areas`."""
        return {
            key: cls(Raster.from_dict(store, grid, own["polygons"]), Artefact(store, own["names"]))
            for key, own in listed.items()
        }

    def table(self) -> pd.DataFrame:
        return self.names.read_table("names")

    def stretches(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """The edges between runs of one area among the window's cells, row by row, and each area.

        Areas are counted from 1 in the order of the names; 0 is outside all.
        """
        numbers = self.polygons.read(window).ravel()
        edges = np.r_[0, np.flatnonzero(numbers[1:] != numbers[:-1]) + 1, len(numbers)]
        return edges, _codes(self.names)[numbers[edges[:-1]]]

    def read(self, window: Window) -> np.ndarray:
        """Each cell's area."""
        edges, codes = self.stretches(window)
        return codes.repeat(np.diff(edges)).reshape(window.shape)


@lru_cache(maxsize=4)
def _codes(names: Artefact) -> np.ndarray:
    return np.append(0, names.read_arrays("codes")["codes"] + 1).astype(np.int32)
