"""How the ground runs up, down and to either side of a cell's fall line."""

import numpy as np

from lsm_cloud.kernel import kernel
from lsm_cloud.terrain.angles import ONE, ZERO


def fall_line(
    heights: np.ndarray, p: np.ndarray, q: np.ndarray, distance: int, rim: int, size: float
) -> np.ndarray:
    """Give four gradients in m/m, to points a `distance` in cells away that is under the `rim`.

    They are the rise uphill, the fall downhill, and the rises to the lower and the higher side.
    `p` and `q` are the gradient along the grid's axes inside the rim. Where a point lies in a
    void, the ground is taken to go on as a plane.
    """
    out = np.empty((4, *p.shape), np.float32)
    _gradients(heights, p, q, distance, rim, size, out)
    return out


@kernel(forceinline=True)
def _rise(flat: np.ndarray, cell: int, width: int, south: np.float32, east: np.float32) -> float:
    """From a cell to the bilinear surface at an offset, whose rounding is the same in any tile."""
    rows, cols = np.floor(south), np.floor(east)
    down, across = south - rows, east - cols
    corner, own = cell + int(rows) * width + int(cols), flat[np.uint64(cell)]
    a, b = flat[np.uint64(corner)] - own, flat[np.uint64(corner + 1)] - own
    c, d = flat[np.uint64(corner + width)] - own, flat[np.uint64(corner + width + 1)] - own
    upper, lower = a + across * (b - a), c + across * (d - c)
    return upper + down * (lower - upper)


@kernel
def _gradients(
    heights: np.ndarray,
    p: np.ndarray,
    q: np.ndarray,
    distance: int,
    rim: int,
    size: float,
    out: np.ndarray,
) -> None:
    flat, width = heights.ravel(), heights.shape[1]
    reach, per_metre = np.float32(distance), np.float32(1 / (distance * size))
    for row in range(p.shape[0]):
        for col in range(p.shape[1]):
            plane = np.sqrt(p[row, col] * p[row, col] + q[row, col] * q[row, col])
            # Level ground has no fall line, and is looked at from north to south.
            east = reach * (p[row, col] / plane if plane > ZERO else ZERO)
            south = reach * (-q[row, col] / plane if plane > ZERO else ONE)
            cell = (row + rim) * width + col + rim
            up = _rise(flat, cell, width, south, east) * per_metre
            down = -_rise(flat, cell, width, -south, -east) * per_metre
            left = _rise(flat, cell, width, -east, south) * per_metre
            right = _rise(flat, cell, width, east, -south) * per_metre
            left, right = left if left == left else ZERO, right if right == right else ZERO
            out[0, row, col] = up if up == up else plane
            out[1, row, col] = down if down == down else plane
            out[2, row, col], out[3, row, col] = min(left, right), max(left, right)
