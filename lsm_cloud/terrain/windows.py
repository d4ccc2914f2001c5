"""What the moving windows share: squares, discs and octagons each have a module of their own.

A window uses its valid cells. Sums are of whole numbers, since in floats their rounding would
depend on where the tile starts. Each function answers for the cells inside a `rim`, which must be
at least as wide as the window.
"""

from __future__ import annotations

import numpy as np

from lsm_cloud.kernel import kernel

# Adding this rounds a float64 to a whole number and leaves that in its low bits, by steps that
# AVX2 can take on four at once.
_SHIFT, _SHIFT_BITS = 1.5 * 2.0**52, 0x4338000000000000


@kernel(forceinline=True)
def whole(value: np.float32, steps: float) -> np.int64:
    """The nearest whole number of steps, under 2^51. NaN counts as 0."""
    known = value if value == value else np.float32(0)
    return np.float64(known * steps + _SHIFT).view(np.int64) - _SHIFT_BITS


@kernel(forceinline=True)
def as_float(number: int) -> float:
    """Of a whole number under 2^51."""
    return np.int64(number + _SHIFT_BITS).view(np.float64) - _SHIFT


def inside(values: np.ndarray, rim: int) -> np.ndarray:
    """A view without the rim."""
    return values[..., rim : values.shape[-2] - rim, rim : values.shape[-1] - rim]


def blank(values: np.ndarray, rim: int) -> np.ndarray:
    """An array for the answers inside the rim."""
    return np.empty(inside(values, rim).shape, np.float32)
