"""A pair and a look geometry as the store holds them.

A track has thousands of pairs, and each object of theirs is a request to a bucket. So a pair is no
Zarr group: it has its `probes`, and one object a tile with a Blosc frame for each of `LAYERS`.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np

from lsm_cloud.errors import InputError
from lsm_cloud.geo.grid import Window
from lsm_cloud.insar.radar_grid import RadarGrid
from lsm_cloud.store import Artefact, Raster, Store
from lsm_cloud.store.raster import CODEC, encode, read_plain

REVISION = 3
TOWARD = "positive toward the satellite"
ANGLES = ("heading", "incidence")
LAYERS = {"displacement": "float32", "coherence": "uint8"}
# Thousands of pairs share a few windows.
_window = lru_cache(maxsize=1024)(Window)


class StoredPair(NamedTuple):
    """An artefact with a pair's `LAYERS`, as they came."""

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


def tile_name(tile: Window) -> str:
    return f"{tile.row}_{tile.col}"


def write_tile(pair: Artefact, tile: Window, values: np.ndarray, coherence: np.ndarray) -> None:
    layers = map(np.ascontiguousarray, (values, coherence), LAYERS.values())
    pair.store.write(pair.name(tile_name(tile)), *map(encode, layers))


def read_tile(
    pair: Artefact, extent: Window, tile: Window, values: np.ndarray, coherence: np.ndarray
) -> None:
    """Fill two contiguous arrays with a tile of a pair whose files reach `extent`."""
    if not extent.clip(tile).cells:
        values[:], coherence[:] = np.nan, 0
        return
    store, name = pair.store, pair.name(tile_name(tile))
    if read_plain(store, name, values, coherence):
        return
    frames = memoryview(store.view(name))
    # A Blosc frame's header gives its length.
    length = int.from_bytes(frames[12:16], "little")
    CODEC.decode(frames[:length], out=values)
    CODEC.decode(frames[length:], out=coherence)


def look_rasters(artefact: Artefact, grid: RadarGrid, extent: Window) -> dict[str, Raster]:
    tiles = grid.tiles(extent)
    return {name: Raster.plan(artefact, name, grid, tiles, units="degrees") for name in ANGLES}


def no_look(missing: Sequence[str]) -> InputError:
    keys = " and ".join(f"`{name}`" for name in missing)
    return InputError(
        f"no look geometry: the files give no {' or '.join(missing)}. Give the track's {keys} in "
        "degrees, or add the files with the look vectors"
    )
