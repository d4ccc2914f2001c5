"""A tile of every factor, as the table that models take."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Self

import numpy as np

from lsm_cloud.geo.grid import Window
from lsm_cloud.store import Raster, view_tiles

# Cells that go through a model together: few enough to stay in the processor's cache.
STRIP_CELLS = 32_768


def of_kind(factors: Mapping[str, Raster], kind: str) -> list[str]:
    return [name for name, raster in factors.items() if raster.attrs.get("kind") == kind]


@dataclass(frozen=True)
class FactorTile:
    """One window of every factor.

    A direction is NaN where it is undefined, as on flat ground, and is not missing there.
    """

    planes: Sequence[np.ndarray]
    inside: np.ndarray
    needed: np.ndarray
    """For each factor, whether a cell is incomplete without it."""

    @classmethod
    def read(cls, factors: Mapping[str, Raster], area: Raster, window: Window) -> Self:
        inside, *planes = view_tiles([area, *factors.values()], window)
        return cls(planes, inside > 0, ~np.isin(list(factors), of_kind(factors, "circular")))

    def complete(self) -> np.ndarray:
        """Which cells, row after row, have every factor."""
        complete = self.inside.copy()
        for plane in compress(self.planes, self.needed):
            complete &= np.isfinite(plane)
        return complete.ravel()

    def at(self, cells: np.ndarray) -> np.ndarray:
        """The values (cell, factor) of the cells at these places, counted row after row."""
        place = np.divmod(cells, self.inside.shape[1])
        return np.column_stack([plane[place] for plane in self.planes]).astype(np.float32)

    def maps(
        self, measure: Callable[[np.ndarray], Sequence[np.ndarray]], names: Sequence[str]
    ) -> dict[str, np.ndarray]:
        """The maps that `measure` gives for values (factor, cell), which it may overwrite.

        It sees the complete cells, a strip at a time. The others are NaN.
        """
        maps = {name: np.full(self.inside.shape, np.nan, np.float32) for name in names}
        for rows, kept, values in self._strips():
            for target, found in zip(maps.values(), measure(values), strict=True):
                target[rows].ravel()[kept] = found
        return maps

    def _strips(self) -> Iterator[tuple[slice, np.ndarray | slice, np.ndarray]]:
        height, width = self.inside.shape
        step = max(STRIP_CELLS // width, 1)
        for rows in (slice(top, top + step) for top in range(0, height, step)):
            if not self.inside[rows].any():
                continue
            values = np.array([plane[rows] for plane in self.planes], np.float32)
            values = values.reshape(len(values), -1)
            kept = np.isfinite(values)[self.needed].all(axis=0) & self.inside[rows].ravel()
            if kept.all():
                yield rows, slice(None), values
            elif kept.any():
                yield rows, kept, values.compress(kept, axis=1)
