"""A tile of every factor, as the table that models take."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Self

import numpy as np

from lsm_cloud.geo.grid import Window
from lsm_cloud.store.raster import Raster, view_stored

# Cells that go through a model together: few enough to stay in the processor's cache.
STRIP_CELLS = 32_768


def of_kind(factors: Mapping[str, Raster], kind: str) -> list[str]:
    return [name for name, raster in factors.items() if raster.attrs.get("kind") == kind]


@dataclass(frozen=True)
class FactorTile:
    """One window of every factor.

    A direction is NaN where it is undefined, as on flat ground, and is not missing there.
    """

    factors: Sequence[Raster]
    stored: Sequence[np.ndarray]
    """Each factor's cells as they are stored. Only those that are used get unpacked."""
    inside: np.ndarray
    needed: np.ndarray
    """For each factor, whether a cell is incomplete without it."""

    @classmethod
    def read(cls, factors: Mapping[str, Raster], area: Raster, window: Window) -> Self:
        inside, *stored = view_stored([area, *factors.values()], window)
        needed = ~np.isin(list(factors), of_kind(factors, "circular"))
        return cls([*factors.values()], stored, inside > 0, needed)

    def complete(self) -> np.ndarray:
        """Which cells, row after row, have every factor."""
        complete = self.inside.copy()
        for factor, plane in compress(zip(self.factors, self.stored, strict=True), self.needed):
            complete &= factor.packing.known(plane) if factor.packing else np.isfinite(plane)
        return complete.ravel()

    def at(self, cells: np.ndarray) -> np.ndarray:
        """The values (cell, factor) of the cells at these places, counted row after row."""
        return np.ascontiguousarray(self._values(np.divmod(cells, self.inside.shape[1])).T)

    def _values(self, cells: slice | tuple[np.ndarray, ...]) -> np.ndarray:
        """The values (factor, cell) of some rows, or of some cells."""
        values = np.empty((len(self.stored), self.inside[cells].size), np.float32)
        for factor, plane, own in zip(self.factors, self.stored, values, strict=True):
            if factor.packing:
                factor.packing.unpack(plane[cells], own)
            else:
                own[:] = plane[cells].ravel()
        return values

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
        step, complete = max(STRIP_CELLS // width, 1), self.complete().reshape(height, width)
        for rows in (slice(top, top + step) for top in range(0, height, step)):
            kept = complete[rows].ravel()
            if kept.all():
                yield rows, slice(None), self._values(rows)
            elif kept.any():
                yield rows, kept, self._values(rows).compress(kept, axis=1)
