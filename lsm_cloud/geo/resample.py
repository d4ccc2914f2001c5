"""Take a raster's values at the cells of another grid.

A cell's place in the source is interpolated between exactly projected nodes, which stand at fixed
places in the grid. So its value does not depend on the window in which it is asked for.
"""

import math

import numpy as np

from lsm_cloud.kernel import kernel

# Cells between nodes. At 30 m a cell is then placed to within 2 cm.
NODE_STEP = 32
NEAREST, LINEAR, CUBIC = 0, 1, 2
METHODS = {"nearest": NEAREST, "linear": LINEAR, "cubic": CUBIC}
# A box has data throughout if it has in this share, which allows for rounding.
WHOLE = 0.9999


@kernel(inline="always")
def _catmull_rom(t: np.float32) -> tuple[np.float32, ...]:
    """Weigh four samples for a point `t` of the way from the second to the third."""
    s, half = np.float32(1) - t, np.float32(0.5)
    before, after = -half * t * s * s, -half * t * t * s
    return before, s - before - before + after, t - after - after + before, after


@kernel(inline="always")
def _rise(taps: np.ndarray, k: int, j: int, weights: tuple[np.float32, ...], base: float) -> float:
    return (weights[0] * (taps[k, j] - base) + weights[1] * (taps[k + 1, j] - base)) + (
        weights[2] * (taps[k + 2, j] - base) + weights[3] * (taps[k + 3, j] - base)
    )


@kernel
def _along_row(
    above: np.ndarray, below: np.ndarray, t: float, places: np.ndarray, sizes: np.ndarray
) -> None:
    """Interpolate one source coordinate along the row `t` of the way between two of nodes.

    `sizes` gets, for each span between nodes, a cell's size along that axis. It is a whole number,
    since a box of any other size ripples as it slides over a plane.
    """
    for b in range(len(sizes)):
        start = above[b] + t * (below[b] - above[b])
        step = (above[b + 1] + t * (below[b + 1] - above[b + 1]) - start) / NODE_STEP
        sizes[b] = max(1.0, np.rint(math.sqrt(step**2 + ((below[b] - above[b]) / NODE_STEP) ** 2)))
        for k in range(NODE_STEP):
            places[np.uint64(b * NODE_STEP + k)] = start + k * step


@kernel(inline="always")
def _box_mean(
    source: np.ndarray, row: int, col: int, u: float, v: float, wide: float, tall: float
) -> tuple[float, float]:
    """Average a box around (u, v) by area, and give the share of it that has data.

    With a box of one source cell this is bilinear interpolation.
    """
    left, right, top, bottom = u - wide / 2, u + wide / 2, v - tall / 2, v + tall / 2
    total = area = 0.0
    for i in range(max(math.floor(top), row), min(math.ceil(bottom), row + source.shape[0])):
        height = min(i + 1.0, bottom) - max(float(i), top)
        for j in range(max(math.floor(left), col), min(math.ceil(right), col + source.shape[1])):
            value = source[i - row, j - col]
            if value == value:
                part = height * (min(j + 1.0, right) - max(float(j), left))
                total += part * value
                area += part
    return total / area, area / (wide * tall)


@kernel(inline="always")
def _gradient(before: float, here: float, after: float) -> float:
    """Estimate the rise across a cell, from whichever of its two neighbours have data."""
    if before == before:
        return (after - before) / 2 if after == after else here - before
    return after - here if after == after else 0.0


@kernel
def _rise_to_centre(
    source: np.ndarray, row: int, col: int, u: float, v: float, wide: float, tall: float
) -> float:
    """Estimate how much higher (u, v) is than the mean of a box that lacks some data.

    Without it a DEM would level off along its edges, its coasts and its voids.
    """
    rows, cols = source.shape
    left, right, top, bottom = u - wide / 2, u + wide / 2, v - tall / 2, v + tall / 2
    total = area = 0.0
    for i in range(max(math.floor(top), row), min(math.ceil(bottom), row + rows)):
        for j in range(max(math.floor(left), col), min(math.ceil(right), col + cols)):
            p, q = i - row, j - col
            here = source[p, q]
            if here == here:
                west = source[p, q - 1] if q > 0 else np.nan
                east = source[p, q + 1] if q < cols - 1 else np.nan
                north = source[p - 1, q] if p > 0 else np.nan
                south = source[p + 1, q] if p < rows - 1 else np.nan
                rise = _gradient(west, here, east) * (u - j - 0.5)
                rise += _gradient(north, here, south) * (v - i - 0.5)
                part = min(i + 1.0, bottom) - max(float(i), top)
                part *= min(j + 1.0, right) - max(float(j), left)
                total += part * rise
                area += part
    return total / area


@kernel
def _cubic_row(
    source: np.ndarray, row: int, col: int, u: np.ndarray, v: np.ndarray, found: np.ndarray
) -> None:
    """Convolve by Keys's (1981) cubic at each (u, v); NaN where any of 16 samples is missing.

    It is held between the four nearest samples, so a lake stays level and a cliff grows no ridge.
    Only the middle loop jumps about in memory, which lets the other two be vectorised.
    """
    rows, cols = source.shape
    count, flat = len(u), source.reshape(-1)
    firsts, taps = np.empty(count, np.uint64), np.empty((16, count), np.float32)
    east, south = np.empty(count, np.float32), np.empty(count, np.float32)
    for j in range(count):
        x, y = np.floor(u[j] - 0.5), np.floor(v[j] - 0.5)
        p, q = y - (row + 1), x - (col + 1)
        whole = (p >= 0) & (q >= 0) & (p < rows - 3) & (q < cols - 3)
        firsts[j] = np.int32(p * cols + q if whole else 0.0)
        east[j], south[j] = u[j] - 0.5 - x if whole else np.nan, v[j] - 0.5 - y
    for k in range(4):
        # Unsigned indices spare numba's test for negative ones.
        line, a, b, c, d = (
            flat[k * cols :],
            taps[4 * k],
            taps[4 * k + 1],
            taps[4 * k + 2],
            taps[4 * k + 3],
        )
        for j in range(count):
            first = firsts[j]
            a[j], b[j] = line[first], line[first + np.uint64(1)]
            c[j], d[j] = line[first + np.uint64(2)], line[first + np.uint64(3)]
    for j in range(count):
        across, down = _catmull_rom(east[j]), _catmull_rom(south[j])
        nw, ne, sw, se = taps[5, j], taps[6, j], taps[9, j], taps[10, j]
        # Summed as rises above one sample, which float32 holds far more finely than heights.
        rise = (
            down[0] * _rise(taps, 0, j, across, nw) + down[1] * _rise(taps, 4, j, across, nw)
        ) + (down[2] * _rise(taps, 8, j, across, nw) + down[3] * _rise(taps, 12, j, across, nw))
        held = min(max(nw + rise, min(min(nw, ne), min(sw, se))), max(max(nw, ne), max(sw, se)))
        found[j] = held if rise == rise else rise


@kernel
def resample(
    source: np.ndarray,
    row: int,
    col: int,
    node_u: np.ndarray,
    node_v: np.ndarray,
    first_row: int,
    first_col: int,
    method: int,
    values: np.ndarray,
    shares: np.ndarray,
) -> None:
    """Fill `values` from `source`, whose first cell is (`row`, `col`) of its own lattice.

    The nodes hold lattice columns (u) and rows (v); the first cell wanted lies `first_row` and
    `first_col` cells past the first node. `shares` says how much of each value's support had
    data: 1 if it is final, and negative while no source covers the cell's centre. Sources that
    only abut thus blend across their seam, each called in turn.
    """
    height, width = values.shape
    rows, cols = source.shape
    spans = node_u.shape[1] - 1
    u, v = np.empty(spans * NODE_STEP), np.empty(spans * NODE_STEP)
    wide, tall = np.empty(spans), np.empty(spans)
    cubic = np.full(len(u), np.nan, np.float32)
    for i in range(height):
        a, down = divmod(first_row + i, NODE_STEP)
        _along_row(node_u[a], node_u[a + 1], down / NODE_STEP, u, wide)
        _along_row(node_v[a], node_v[a + 1], down / NODE_STEP, v, tall)
        if method == CUBIC and rows > 3 and cols > 3:
            _cubic_row(source, row, col, u, v, cubic)
        line, share_line = values[i], shares[i]
        for j in range(width):
            if share_line[j] >= 1:
                continue
            k = np.uint64(first_col + j)
            b = k // np.uint64(NODE_STEP)
            if cubic[k] == cubic[k] and max(wide[b], tall[b]) == 1:
                line[j], share_line[j] = cubic[k], 1
                continue
            if not abs(u[k]) + abs(v[k]) < 1e15:
                continue
            p, q = math.floor(v[k]) - row, math.floor(u[k]) - col
            covered = 0 <= p < rows and 0 <= q < cols and source[p, q] == source[p, q]
            if method == NEAREST:
                if covered:
                    line[j], share_line[j] = source[p, q], 1
                continue
            mean, share = _box_mean(source, row, col, u[k], v[k], wide[b], tall[b])
            earlier = abs(share_line[j])
            if share > WHOLE:
                line[j], share_line[j] = mean, 1
            elif share > 0:
                if method == CUBIC:
                    mean += _rise_to_centre(source, row, col, u[k], v[k], wide[b], tall[b])
                if earlier > 0:
                    mean = (mean * share + line[j] * earlier) / (share + earlier)
                share = min(share + earlier, WHOLE)
                covered = covered or share_line[j] > 0 or share > 0.5
                line[j], share_line[j] = mean, share if covered else -share
