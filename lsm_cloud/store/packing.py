"""How a raster of floats is stored in 16 bits, in a way that plain xarray undoes."""

from dataclasses import dataclass
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np

NO_DATA = np.iinfo(np.int16).min


@dataclass(frozen=True)
class Packing:
    """A value is divided by `scale`, and stored as the nearest number that `dtype` can hold.

    `int16` suits a quantity with natural bounds, and `float16` one that spans many magnitudes.
    `scale` is a power of two, so every reader gets exactly the same values back.
    """

    dtype: str
    scale: float = 1.0

    @property
    def fill(self) -> float:
        return NO_DATA if self._whole else np.nan

    @property
    def attrs(self) -> dict[str, Any]:
        """The CF attributes by which other programs unpack the values."""
        return {"scale_factor": self.scale} | ({"_FillValue": NO_DATA} if self._whole else {})

    @property
    def _whole(self) -> bool:
        return self.dtype == "int16"

    def pack(self, values: np.ndarray) -> np.ndarray:
        codes = np.empty(values.shape, self.dtype)
        flat = np.ascontiguousarray(values, np.float32).ravel()
        pack = _kernels().to_whole if self._whole else _kernels().to_half
        pack(flat, np.float32(1 / self.scale), codes.ravel().view(np.int16))
        return codes

    def unpack(self, codes: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """Give the values as float32. `out` is contiguous."""
        values = np.empty(codes.shape, np.float32) if out is None else out
        flat = codes.ravel().view(np.int16)
        # numba would compile each kernel again for codes that are writable.
        flat.flags.writeable = False
        unpack = _kernels().from_whole if self._whole else _kernels().from_half
        unpack(flat, np.float32(self.scale), values.ravel())
        return values

    def known(self, codes: np.ndarray) -> np.ndarray:
        """Tell which codes stand for a value."""
        return codes != NO_DATA if self._whole else codes.view(np.int16) & 0x7FFF < 0x7C00


@dataclass(frozen=True)
class Packed:
    """A row of cells that are still packed. What depends only on a value is found once a code."""

    packing: Packing
    codes: np.ndarray

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def levels(self) -> np.ndarray:
        """The value of each of the 65,536 codes."""
        return _levels(self.packing)

    @property
    def places(self) -> np.ndarray:
        """Where each cell's value is among the `levels`."""
        places = self.codes.view(np.uint16)
        places.flags.writeable = False
        return places


@cache
def _levels(packing: Packing) -> np.ndarray:
    return packing.unpack(np.arange(2**16, dtype=np.uint16))


@cache
def _kernels() -> ModuleType:
    # Opening a study, or a run with nothing to do, should not wait for numba.
    from lsm_cloud.store import sixteen_bits

    return sixteen_bits
