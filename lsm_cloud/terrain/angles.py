"""Slope and aspect, in degrees, from the gradient (p, q) to the east and north."""

import numpy as np

from lsm_cloud.kernel import kernel

ZERO, ONE = np.float32(0), np.float32(1)
RIGHT, STRAIGHT, FULL = np.float32(90), np.float32(180), np.float32(360)

# arctan(x) / x in powers of x², within 2e-8 for x up to 1 (Abramowitz & Stegun, 4.4.49).
# Unlike the C library's arctangent, a polynomial runs on eight cells at once.
A0, A1, A2, A3, A4, A5, A6, A7, A8 = np.degrees(
    [
        1.0,
        -0.3333314528,
        0.1999355085,
        -0.1420889944,
        0.1065626393,
        -0.0752896400,
        0.0429096138,
        -0.0161657367,
        0.0028662257,
    ]
).astype(np.float32)


@kernel(forceinline=True)
def angle(rise: np.float32, run: np.float32) -> np.float32:
    """Give arctan(rise / run) in degrees. Neither is negative; if both are 0, it is NaN."""
    steep = rise > run
    x = (run if steep else rise) / (rise if steep else run)
    x2 = x * x
    x4 = x2 * x2
    low = (A0 + A1 * x2) + (A2 + A3 * x2) * x4
    high = (A4 + A5 * x2) + (A6 + A7 * x2 + A8 * x4) * x4
    degrees = x * (low + high * (x4 * x4))
    return RIGHT - degrees if steep else degrees


@kernel
def slope(p: np.ndarray, q: np.ndarray, out: np.ndarray) -> None:
    """Fill in the slope, in degrees from the horizontal."""
    for i in range(out.size):
        out[i] = angle(np.sqrt(p[i] * p[i] + q[i] * q[i]), ONE)


@kernel
def aspect(p: np.ndarray, q: np.ndarray, out: np.ndarray) -> None:
    """Fill in the bearing downhill, clockwise from north. It is NaN on level ground."""
    for i in range(out.size):
        bearing = angle(abs(p[i]), abs(q[i]))
        bearing = STRAIGHT - bearing if q[i] > ZERO else bearing
        bearing = FULL - bearing if p[i] > ZERO else bearing
        out[i] = ZERO if bearing == FULL else bearing
