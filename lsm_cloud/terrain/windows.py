"""What the moving windows share: squares, discs and octagons each have a module of their own.

A window uses its valid cells. Sums are of whole numbers, since in floats their rounding would
depend on where the tile starts. Each function answers for the cells inside a `rim`, which must be
at least as wide as the window.
"""

import numpy as np

from lsm_cloud.kernel import kernel, whole


@kernel(forceinline=True)
def in_steps(value: np.float32, steps: float) -> np.int64:
    """Round a value to a whole number of steps. NaN counts as 0."""
    return whole((value if value == value else np.float32(0)) * steps)


def inside(values: np.ndarray, rim: int) -> np.ndarray:
    """A view without the rim."""
    return values[..., rim : values.shape[-2] - rim, rim : values.shape[-1] - rim]


def blank(values: np.ndarray, rim: int) -> np.ndarray:
    """An array for the answers inside the rim."""
    return np.empty(inside(values, rim).shape, np.float32)
