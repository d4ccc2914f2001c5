"""A raster in Zarr, one chunk a tile.

Chunks are encoded here and move as whole objects. Going through zarr-python would put every
thread's reads on one event loop, and would read a lost chunk as no data.
"""

import base64
import os
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import cache, cached_property, lru_cache, partial
from math import prod
from typing import Any, Self

import numpy as np
from numcodecs import Blosc

from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.store.artefact import Artefact
from lsm_cloud.store.checked import Store, split
from lsm_cloud.store.checksums import TRAILER_BYTES, Buffer, trailer
from lsm_cloud.store.packing import Packed, Packing

# Blosc frames describe themselves, so any reader of one of these codecs reads the others.
CODEC = Blosc(cname="lz4", clevel=5, shuffle=Blosc.SHUFFLE)
# Few values use all of their 16 bits, and shuffling single bits lays the unused ones together.
BY_BITS = Blosc(cname="lz4", clevel=5, shuffle=Blosc.BITSHUFFLE)
STORED = Blosc(cname="lz4", clevel=0, shuffle=Blosc.NOSHUFFLE)
GROUP = "data.zarr"
HEADER_BYTES = 16


@dataclass(frozen=True, eq=False)
class Raster:
    """The variable `name` in an artefact's Zarr group.

    No data is NaN in a raster of floats, and 0 in one of integers. Only the tiles marked in
    `present` are ever written; the others read as no data. `attrs` become the variable's
    attributes: `units`, `long_name`, `kind` and, for categories, `classes` (code as text: name).
    """

    artefact: Artefact
    name: str
    grid: Grid
    dtype: str
    present: bytes
    attrs: Mapping[str, Any] = field(default_factory=dict)
    packing: Packing | None = None
    """With this, the chunks hold 16-bit codes. `read` and `write` still deal in float32."""

    @classmethod
    def plan(
        cls,
        artefact: Artefact,
        name: str,
        grid: Grid,
        tiles: Iterable[Window],
        dtype: str = "float32",
        **attrs: Any,
    ) -> Self:
        """Describe a raster with these tiles. Nothing is read or written."""
        present = np.zeros(grid.tile_shape, bool)
        for tile in tiles:
            present[grid.tile_index(tile)] = True
        return cls(artefact, name, grid, dtype, np.packbits(present).tobytes(), attrs)

    def like(self, artefact: Artefact, name: str, dtype: str = "float32", **attrs: Any) -> Self:
        """Describe another raster with the same grid and tiles."""
        return type(self)(artefact, name, self.grid, dtype, self.present, attrs)

    def to_dict(self) -> dict[str, Any]:
        return {
            "artefact": self.artefact.key,
            "name": self.name,
            "dtype": self.dtype,
            "present": base64.b64encode(self.present).decode(),
            "attrs": dict(self.attrs),
            **({"packing": asdict(self.packing)} if self.packing else {}),
        }

    @classmethod
    def from_dict(cls, store: Store, grid: Grid, fields: Mapping[str, Any]) -> Self:
        artefact, present = Artefact(store, fields["artefact"]), base64.b64decode(fields["present"])
        packing = Packing(**fields["packing"]) if "packing" in fields else None
        return cls(
            artefact, fields["name"], grid, fields["dtype"], present, fields["attrs"], packing
        )

    @property
    def key(self) -> str:
        return f"{self.artefact.key}/{self.name}"

    @property
    def fill(self) -> float:
        return np.nan if np.dtype(self.dtype).kind == "f" else 0

    @property
    def stored_as(self) -> "Raster | Packing":
        """The `dtype` and `fill` of the chunks are the packing's, or else the raster's own."""
        return self.packing or self

    @cached_property
    def tiles(self) -> list[Window]:
        return self.tiles_in(self.grid.extent)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "tiles"}

    def tiles_in(self, window: Window) -> list[Window]:
        """Those of its tiles that share a cell with the window."""
        return [tile for tile in self.grid.tiles(window) if self.has(tile)]

    def has(self, tile: Window) -> bool:
        down, across = self.grid.tile_index(tile)
        index = down * self.grid.tile_shape[1] + across
        return bool(self.present[index >> 3] & (0x80 >> (index & 7)))

    def read(self, window: Window, out: np.ndarray | None = None) -> np.ndarray:
        """Any window, with no data where it passes the raster's edge. `out` is contiguous."""
        if self.packing:
            return self.packing.unpack(self._read_stored(window), out)
        return self._read_stored(window, out)

    def _read_stored(self, window: Window, out: np.ndarray | None = None) -> np.ndarray:
        values = np.empty(window.shape, self.stored_as.dtype) if out is None else out
        store = self.artefact.store
        tiles = self.tiles_in(window)
        if tiles == [window]:
            name, whole = self._chunk_name(window), window.shape == self.chunk_shape
            if whole and read_plain(store, name, values):
                return values
            frame = store.view(name)
            if whole:
                return _decode(store, name, frame, values)
            values[:] = self._tile_in(frame, window)
            return values
        parts = [window.clip(tile) for tile in tiles]
        if sum(part.cells for part in parts) < window.cells:
            values.fill(self.stored_as.fill)
        names = map(self._chunk_name, tiles)
        fetch = partial(_shared_chunk, store, self.stored_as.dtype, self.chunk_shape)
        for tile, part, chunk in zip(tiles, parts, store.each(fetch, names), strict=True):
            values[part.within(window)] = chunk[part.within(tile)]
        return values

    def _tile_in(self, frame: Buffer, tile: Window) -> np.ndarray:
        store, name = self.artefact.store, self._chunk_name(tile)
        chunk = chunk_in(store, name, frame, self.stored_as.dtype, self.chunk_shape)
        return chunk[: tile.height, : tile.width]

    def unpacked(self, stored: np.ndarray) -> np.ndarray:
        """Turn cells from the form in which they are stored into their values."""
        return self.packing.unpack(stored) if self.packing else stored

    def as_row(self, stored: np.ndarray) -> np.ndarray | Packed:
        """Lay out stored cells row after row, without unpacking them."""
        return Packed(self.packing, stored.ravel()) if self.packing else stored.ravel()

    def write(self, tile: Window, values: np.ndarray) -> np.ndarray:
        """Store one whole tile, and return its cells as they are stored."""
        if self.grid.tiles(tile) != [tile] or values.shape != tile.shape or not self.has(tile):
            raise ValueError(f"{tile} with values {values.shape} is not a tile of {self.key}")
        stored = self.packing.pack(values) if self.packing else values
        if tile.shape == self.chunk_shape:
            chunk = np.ascontiguousarray(stored, self.stored_as.dtype)
        else:
            chunk = np.full(self.chunk_shape, self.stored_as.fill, self.stored_as.dtype)
            chunk[: tile.height, : tile.width] = stored
        self.artefact.store.write(self._chunk_name(tile), encode(chunk))
        return stored

    def share(self, tile: Window, source: Self) -> None:
        """Take a tile from a raster of the same grid and type. A disk holds it only once."""
        self.artefact.store.share(source._chunk_name(tile), self._chunk_name(tile))

    def shares_chunk(self, tile: Window, source: Self) -> bool:
        """Whether a tile of another raster is one chunk, laid out as this raster's would be."""
        alike = (self.dtype, self.packing, self.chunk_shape)
        same = alike == (source.dtype, source.packing, source.chunk_shape)
        return same and source.tiles_in(tile) == [tile]

    @property
    def chunk_names(self) -> list[str]:
        return [self._chunk_name(tile) for tile in self.tiles]

    @property
    def chunk_shape(self) -> tuple[int, int]:
        grid = self.grid
        return min(grid.tile, grid.extent.height), min(grid.tile, grid.extent.width)

    def _chunk_name(self, tile: Window) -> str:
        down, across = self.grid.tile_index(tile)
        return self.artefact.name(f"{GROUP}/{self.name}/c.{down}.{across}")


def read_plain(store: Store, name: str, *chunks: np.ndarray) -> bool:
    """Read an object's frames into place, if it lies on a disk, is only stored and is sound."""
    if not store.local:
        return False
    with suppress(OSError), open(store.path(name), "rb", buffering=0) as file:  # noqa: PTH123
        if os.fstat(file.fileno()).st_size < sum(HEADER_BYTES + chunk.nbytes for chunk in chunks):
            return False
        parts: list[Buffer] = []
        for chunk in chunks:
            header = file.read(HEADER_BYTES)
            if not _only_stored(header, chunk.nbytes) or file.readinto(chunk.data) < chunk.nbytes:
                return False
            parts += header, chunk.data
        if last := file.read(TRAILER_BYTES + 1):
            return last == trailer(*parts)
        return store.in_format_1(split(name)[0])
    return False


def view_tiles(rasters: Sequence[Raster], window: Window) -> list[np.ndarray]:
    """Give a window of each raster, not to be changed. A bucket is asked for all at once."""
    return list(map(Raster.unpacked, rasters, view_stored(rasters, window)))


def view_stored(rasters: Sequence[Raster], window: Window) -> list[np.ndarray]:
    """Like `view_tiles`, but with the codes of those rasters that are packed."""
    if any(raster.tiles_in(window) != [window] for raster in rasters):
        return [raster._read_stored(window) for raster in rasters]
    store = rasters[0].artefact.store
    frames = store.each(store.view, [raster._chunk_name(window) for raster in rasters])
    return [raster._tile_in(frame, window) for raster, frame in zip(rasters, frames, strict=True)]


def encode(chunk: np.ndarray) -> bytes:
    """Compress a chunk, unless it is as noisy as curvature, which shrinks by under an eighth."""
    sample, codec = np.ascontiguousarray(chunk[::61]), BY_BITS if chunk.itemsize == 2 else CODEC
    return (codec if len(codec.encode(sample)) < 0.87 * sample.nbytes else STORED).encode(chunk)


def _only_stored(frame: Buffer, size: int) -> bool:
    """Whether a Blosc header says that an array's own bytes, of this size, follow it."""
    whole = int.from_bytes(frame[12:16], "little") == HEADER_BYTES + size
    return whole and bool(frame[2] & 0x02)


def _decode(store: Store, name: str, frame: Buffer, chunk: np.ndarray) -> np.ndarray:
    try:
        # Blosc trusts the length in its header, and would read on past a truncated frame.
        if not frame or int.from_bytes(frame[12:16], "little") != len(frame):
            raise ValueError
        CODEC.decode(frame, out=chunk)
    except (RuntimeError, ValueError) as error:
        raise store.damage(name) from error
    return chunk


def chunk_in(
    store: Store, name: str, frame: Buffer, dtype: str, shape: tuple[int, ...]
) -> np.ndarray:
    """The array in a frame: read-only, and without a copy where the frame is only stored."""
    size = np.dtype(dtype).itemsize * prod(shape)
    if len(frame) == HEADER_BYTES + size and _only_stored(frame, size):
        return np.frombuffer(frame, dtype, offset=HEADER_BYTES).reshape(shape)
    chunk = _decode(store, name, frame, np.empty(shape, dtype))
    chunk.flags.writeable = False
    return chunk


def _shared_chunk(store: Store, dtype: str, shape: tuple[int, int], name: str) -> np.ndarray:
    """A chunk that neighbouring tiles fetch once, even if they ask at the same moment."""
    lock, fetch = _fetcher(store, dtype, shape, name)
    with lock:
        return fetch()


# A tile's halo lies in eight more chunks, of which the next tile in the row needs five again.
@lru_cache(maxsize=20)
def _fetcher(
    store: Store, dtype: str, shape: tuple[int, int], name: str
) -> tuple[threading.Lock, Callable[[], np.ndarray]]:
    def fetch() -> np.ndarray:
        return _decode(store, name, store.view(name), np.empty(shape, dtype))

    return threading.Lock(), cache(fetch)
