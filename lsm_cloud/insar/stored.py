"""A pair and a look geometry as the store holds them."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np

from lsm_cloud.errors import InputError
from lsm_cloud.geo.grid import Window
from lsm_cloud.insar.radar_grid import RadarGrid
from lsm_cloud.store import Artefact, Raster, Store
from lsm_cloud.store.raster import chunk_name, read_plain

REVISION = 2
TOWARD = "positive toward the satellite"
ANGLES = ("heading", "incidence")
LAYERS = ("displacement", "coherence")
# Thousands of pairs share a few windows.
_window = lru_cache(maxsize=1024)(Window)


class StoredPair(NamedTuple):
    """An artefact with a pair's `displacement` and `coherence`, as they came."""

    key: str
    first: int
    second: int
    wavelength: float
    extent: Window
    """The pixels that its files reach."""
    covered: Window
    """The least window around its `pixels` with a phase."""
    pixels: int

    @classmethod
    def of(cls, fields: Sequence[Any]) -> Self:
        key, first, second, wavelength, extent, covered, pixels = fields
        return cls(key, first, second, wavelength, _window(*extent), _window(*covered), pixels)

    @property
    def dates(self) -> tuple[int, int]:
        return self.first, self.second

    @property
    def half_cycle(self) -> float:
        """The mm of motion that turn the phase by π."""
        return 250 * self.wavelength

    def rasters(self, store: Store, grid: RadarGrid) -> tuple[Raster, Raster]:
        artefact = Artefact(store, self.key)
        about = {"units": "mm", "long_name": f"Displacement, {TOWARD}"}
        tiles = grid.tiles(self.extent)
        displacement = Raster.plan(artefact, "displacement", grid, tiles, "float32", **about)
        return displacement, displacement.like(artefact, "coherence", "uint8", scale_factor=1 / 255)

    def read(self, store: Store, grid: RadarGrid, tile: Window, *planes: np.ndarray) -> None:
        """Read one tile's displacement and coherence into the two arrays given."""
        artefact = Artefact(store, self.key)
        index = tile.row // grid.tile, tile.col // grid.tile
        for place, (name, plane) in enumerate(zip(LAYERS, planes, strict=True)):
            if not read_plain(store, chunk_name(artefact, name, *index), plane):
                here = self._replace(extent=self.extent.clip(tile))
                here.rasters(store, grid)[place].read(tile, out=plane)

    def probes(self, store: Store, grid: RadarGrid, window: Window, least: int) -> np.ndarray:
        """Read the displacement in a window of probes; NaN where the coherence is under `least`."""
        own, data = grid.probes(self.extent), Artefact(store, self.key).read("probes")
        coherence = np.frombuffer(data, np.uint8, offset=4 * own.cells).reshape(own.shape)
        values = np.frombuffer(data, np.float32, own.cells).reshape(own.shape)
        values = np.where(coherence >= least, values, np.nan)
        if own == window:
            return values
        placed = np.full(window.shape, np.nan, np.float32)
        if (part := own.clip(window)).cells:
            placed[part.within(window)] = values[part.within(own)]
        return placed


def look_rasters(artefact: Artefact, grid: RadarGrid, extent: Window) -> dict[str, Raster]:
    tiles = grid.tiles(extent)
    return {name: Raster.plan(artefact, name, grid, tiles, units="degrees") for name in ANGLES}


def no_look(missing: Sequence[str]) -> InputError:
    keys = " and ".join(f"`{name}`" for name in missing)
    return InputError(
        f"no look geometry: the files give no {' or '.join(missing)}. Give the track's {keys} in "
        "degrees, or add the files with the look vectors"
    )
