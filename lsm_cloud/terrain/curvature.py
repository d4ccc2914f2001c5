"""Curvatures in 1/m, convex positive, from the derivatives p, q, r, s and t of the heights.

Those that follow the direction of the slope are 0 on level ground, which has none.
"""

import numpy as np
from numpy import ndarray as Array

from lsm_cloud.kernel import kernel

ZERO, HALF, ONE, TWO = np.float32(0), np.float32(0.5), np.float32(1), np.float32(2)

# The squared gradient of a millimetre in a kilometre. Dividing by less would only magnify rounding.
LEVEL = np.float32(1e-12)


@kernel(forceinline=True)
def _convexity(x: float, y: float, r: float, s: float, t: float) -> np.float32:
    """Minus the second derivative of the heights in the direction (x, y)."""
    g = x * x + y * y
    return -(r * x * x + TWO * s * x * y + t * y * y) / g if g > LEVEL else ZERO


@kernel
def profile(p: Array, q: Array, r: Array, s: Array, t: Array, out: Array) -> None:
    """Fill in the curvature down the slope. Flow gathers speed where it is positive."""
    for i in range(out.size):
        stretch = ONE + p[i] * p[i] + q[i] * q[i]
        out[i] = _convexity(p[i], q[i], r[i], s[i], t[i]) / (stretch * np.sqrt(stretch))


@kernel
def plan(p: Array, q: Array, r: Array, s: Array, t: Array, out: Array) -> None:
    """Fill in the curvature of the contour line. Flow spreads where it is positive."""
    for i in range(out.size):
        g = max(p[i] * p[i] + q[i] * q[i], LEVEL)
        out[i] = _convexity(-q[i], p[i], r[i], s[i], t[i]) / np.sqrt(g)


@kernel
def tangential(p: Array, q: Array, r: Array, s: Array, t: Array, out: Array) -> None:
    """Fill in the curvature across the slope: plan curvature times the sine of the slope."""
    for i in range(out.size):
        stretch = ONE + p[i] * p[i] + q[i] * q[i]
        out[i] = _convexity(-q[i], p[i], r[i], s[i], t[i]) / np.sqrt(stretch)


@kernel
def longitudinal(p: Array, q: Array, r: Array, s: Array, t: Array, out: Array) -> None:
    """Fill in profile curvature as if the ground were level, however steep it is."""
    for i in range(out.size):
        out[i] = _convexity(p[i], q[i], r[i], s[i], t[i])


@kernel
def cross_sectional(p: Array, q: Array, r: Array, s: Array, t: Array, out: Array) -> None:
    """Fill in tangential curvature as if the ground were level, however steep it is."""
    for i in range(out.size):
        out[i] = _convexity(-q[i], p[i], r[i], s[i], t[i])


@kernel
def flow_line(p: Array, q: Array, r: Array, s: Array, t: Array, out: Array) -> None:
    """Fill in the flow line's curvature on the map, positive where it turns clockwise downhill."""
    for i in range(out.size):
        g = p[i] * p[i] + q[i] * q[i]
        turn = (p[i] * p[i] - q[i] * q[i]) * s[i] - p[i] * q[i] * (r[i] - t[i])
        out[i] = turn / (g * np.sqrt(g)) if g > LEVEL else ZERO


@kernel
def general(p: Array, q: Array, r: Array, s: Array, t: Array, out: Array) -> None:
    for i in range(out.size):
        out[i] = -(r[i] + t[i])


@kernel
def total(p: Array, q: Array, r: Array, s: Array, t: Array, out: Array) -> None:
    """Fill in total curvature, which is in 1/m² and never negative."""
    for i in range(out.size):
        out[i] = r[i] * r[i] + TWO * s[i] * s[i] + t[i] * t[i]


@kernel
def minimal(p: Array, q: Array, r: Array, s: Array, t: Array, out: Array) -> None:
    for i in range(out.size):
        half = HALF * (r[i] - t[i])
        out[i] = -HALF * (r[i] + t[i]) - np.sqrt(half * half + s[i] * s[i])


@kernel
def maximal(p: Array, q: Array, r: Array, s: Array, t: Array, out: Array) -> None:
    for i in range(out.size):
        half = HALF * (r[i] - t[i])
        out[i] = -HALF * (r[i] + t[i]) + np.sqrt(half * half + s[i] * s[i])
