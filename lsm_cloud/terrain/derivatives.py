"""What a cell's eight neighbours say about the ground (Zevenbergen & Thorne 1987).

With x east and y north, p = dz/dx, q = dz/dy, r = d²z/dx², s = d²z/dxdy and t = d²z/dy².
Each kernel takes heights with a rim of `halo` cells and answers for the cells inside it.
Heights are subtracted before anything else, which float32 does exactly at any altitude.
"""

import numpy as np

from lsm_cloud.kernel import kernel
from lsm_cloud.terrain.angles import angle

ZERO, HALF, QUARTER = np.float32(0), np.float32(0.5), np.float32(0.25)


@kernel(forceinline=True)
def _or(value: np.float32, otherwise: np.float32) -> np.float32:
    return value if value == value else otherwise


@kernel(forceinline=True)
def _rise(before: np.float32, centre: np.float32, after: np.float32) -> np.float32:
    """The rise across one cell, from one side where the other is missing."""
    return _or(_or((after - before) * HALF, after - centre), _or(centre - before, ZERO))


@kernel
def _rows(heights: np.ndarray, halo: int, row: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A row with those north and south of it, each starting one cell west of the first inside."""
    row, west = row + halo, halo - 1
    return heights[row - 1, west:], heights[row, west:], heights[row + 1, west:]


@kernel
def gradient(heights: np.ndarray, halo: int, size: float, p: np.ndarray, q: np.ndarray) -> None:
    """Fill in the first derivatives p and q."""
    per_metre = np.float32(1 / size)
    for row in range(p.shape[0]):
        north, level, south = _rows(heights, halo, row)
        for col in range(p.shape[1]):
            centre = level[col + 1]
            p[row, col] = _rise(level[col], centre, level[col + 2]) * per_metre
            q[row, col] = _rise(south[col + 1], centre, north[col + 1]) * per_metre


@kernel
def bending(
    heights: np.ndarray, halo: int, size: float, r: np.ndarray, s: np.ndarray, t: np.ndarray
) -> None:
    """Fill in r, s and t. One that lacks a neighbour is 0: the ground is taken to run straight."""
    per_area = np.float32(1 / size**2)
    for row in range(r.shape[0]):
        north, level, south = _rows(heights, halo, row)
        for col in range(r.shape[1]):
            centre = level[col + 1]
            along_x = (level[col] - centre) + (level[col + 2] - centre)
            along_y = (north[col + 1] - centre) + (south[col + 1] - centre)
            twist = (north[col + 2] - north[col]) - (south[col + 2] - south[col])
            r[row, col] = _or(along_x, ZERO) * per_area
            s[row, col] = _or(twist, ZERO) * QUARTER * per_area
            t[row, col] = _or(along_y, ZERO) * per_area


@kernel
def rates(
    p: np.ndarray,
    q: np.ndarray,
    step: int,
    size: float,
    r: np.ndarray,
    s: np.ndarray,
    t: np.ndarray,
) -> None:
    """Fill in r, s and t from the gradient `step` cells to either side, inside a rim that wide."""
    per_metre = np.float32(1 / (2 * step * size))
    for row in range(r.shape[0]):
        north, level, south = row, row + step, row + 2 * step
        _rate(p[level, 2 * step :], p[level], per_metre, r[row])
        _rate(q[north, step:], q[south, step:], per_metre, t[row])
        p_north, p_south = p[north, step:], p[south, step:]
        q_east, q_west = q[level, 2 * step :], q[level]
        for col in range(r.shape[1]):
            twist = (p_north[col] - p_south[col]) + (q_east[col] - q_west[col])
            s[row, col] = HALF * twist * per_metre


@kernel
def _rate(after: np.ndarray, before: np.ndarray, per_metre: np.float32, out: np.ndarray) -> None:
    for col in range(out.size):
        out[col] = (after[col] - before[col]) * per_metre


@kernel(forceinline=True)
def _opposites(
    first: np.float32, centre: np.float32, second: np.float32
) -> tuple[np.float32, np.float32]:
    """How far two opposite neighbours stand above the centre. A missing one mirrors the other."""
    return (
        _or(first - centre, _or(centre - second, ZERO)),
        _or(second - centre, _or(centre - first, ZERO)),
    )


@kernel(forceinline=True)
def _divergence(corner: np.float32, across: np.float32) -> tuple[np.float32, np.float32]:
    """By how many degrees over 90 a 2 x 2 block faces away from its inner cell, and its weight."""
    if (corner == ZERO) & (across == ZERO):
        return ZERO, ZERO
    turn = angle(abs(corner), abs(across))
    return (turn if corner < ZERO else -turn), np.float32(1)


@kernel
def convergence(heights: np.ndarray, halo: int, out: np.ndarray) -> None:
    """Koethe & Lehmeier's (1996) index: -100 in a pit, 0 on a plane and 100 on a peak."""
    for row in range(out.shape[0]):
        north, level, south = _rows(heights, halo, row)
        for col in range(out.shape[1]):
            centre = level[col + 1]
            n, s = _opposites(north[col + 1], centre, south[col + 1])
            e, w = _opposites(level[col + 2], centre, level[col])
            ne, sw = _opposites(north[col + 2], centre, south[col])
            nw, se = _opposites(north[col], centre, south[col + 2])
            a, b = _divergence(ne, n - e), _divergence(sw, s - w)
            c, d = _divergence(nw, n - w), _divergence(se, s - e)
            blocks = max(a[1] + b[1] + c[1] + d[1], np.float32(1))
            out[row, col] = ((a[0] + b[0]) + (c[0] + d[0])) / (blocks * np.float32(0.9))


@kernel
def pits_and_peaks(heights: np.ndarray, out: np.ndarray) -> None:
    """Mark with 100 the cells over 1 m off their 3 x 3 median, inside a rim of one cell.

    That is so when most of the window's cells lie that far to one side of it.
    """
    one = np.float32(1)
    for row in range(out.shape[0]):
        for col in range(out.shape[1]):
            above = below = cells = ZERO
            for down in range(3):
                for across in range(3):
                    rise = heights[row + down, col + across] - heights[row + 1, col + 1]
                    above += one if rise > one else ZERO
                    below += one if rise < -one else ZERO
                    cells += one if rise == rise else ZERO
            out[row, col] = np.float32(100) if max(above, below) > HALF * cells else ZERO
