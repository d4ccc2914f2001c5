"""Means in discs, which are cut into rectangles and read from summed-area tables (Crow 1984).

A table overflows, and its differences are exact all the same while their true value fits. So it
has 32 bits wherever it can, which halves the work.
"""

from functools import cache
from itertools import groupby
from math import isqrt

import numpy as np
from numpy import uint64

from lsm_cloud.kernel import as_float, kernel
from lsm_cloud.terrain.windows import blank, in_steps

# The columns that are gone down together, so that the table's rows stay in the cache.
STRIP = 512


@cache
def _bands(radius: int) -> np.ndarray:
    """The cells whose centres lie within the radius: first row, row past the last, half width."""
    bands = []
    for half, group in groupby(range(-radius, radius + 1), lambda row: isqrt(radius**2 - row**2)):
        rows = list(group)
        bands.append([rows[0], rows[-1] + 1, half])
    return np.array(bands, np.int64)


class Discs:
    """Means in discs of `values`, which are first rounded to 1 / `steps`."""

    def __init__(self, values: np.ndarray, steps: float) -> None:
        self._values, self._steps = values, steps
        ends = np.array([np.fmin.reduce(values, None), np.fmax.reduce(values, None)], float)
        self._least, greatest = map(int, np.rint(np.nan_to_num(ends) * steps))
        self._span = greatest - self._least + 1
        self._tables: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def mean(self, radius: int, rim: int) -> np.ndarray:
        return self._mean(radius, rim, 0.0, self._steps)

    def excess(self, radius: int, rim: int) -> np.ndarray:
        """Each cell's own value less the mean."""
        return self._mean(radius, rim, 1.0, -self._steps)

    def _mean(self, radius: int, rim: int, less_own: float, divisor: float) -> np.ndarray:
        bands, out = _bands(radius), blank(self._values, rim)
        largest = int(max((bands[:, 1] - bands[:, 0]) * (2 * bands[:, 2] + 1)))
        bits = 32 if largest * self._span < 2**32 else 64
        if bits not in self._tables:
            self._tables[bits] = tuple(np.empty((2, *np.add(self._values.shape, 1)), f"uint{bits}"))
            _tabulate(self._values, self._steps, self._least, *self._tables[bits])
        room = 2 ** min(bits, 62) // self._span
        rounding = self._steps, self._least, less_own, divisor
        table, cells = self._tables[bits]
        _mean(self._values, table, cells, bands, room, rim, *rounding, out)
        return out


@kernel
def _tabulate(
    values: np.ndarray, steps: float, least: int, table: np.ndarray, cells: np.ndarray
) -> None:
    """Sum, above and left of each corner, the steps over the `least` and the valid cells."""
    table[0], cells[0] = 0, 0
    width = values.shape[1]
    sums, counts = np.zeros(width, np.int64), np.zeros(width, np.int64)
    for row in range(values.shape[0]):
        for col in range(width):
            value = values[row, col]
            sums[col] += in_steps(value, steps) - (least if value == value else 0)
            counts[col] += value == value
        total = count = table[row + 1, 0] = cells[row + 1, 0] = 0
        for col in range(width):
            total += sums[col]
            count += counts[col]
            table[row + 1, col + 1], cells[row + 1, col + 1] = total, count


@kernel
def _sum_stretch(
    table: np.ndarray,
    row: int,
    first: int,
    bands: np.ndarray,
    room: int,
    part: np.ndarray,
    sums: np.ndarray,
) -> None:
    """The discs' sums along a row. `part` holds the sum of up to `room` cells."""
    flat, width, held = table.reshape(-1), table.shape[1], 0
    for col in range(sums.size):
        sums[col] = part[col] = 0
    for band in range(len(bands)):
        top, bottom, half = row + bands[band, 0], row + bands[band, 1], bands[band, 2]
        cells = (bottom - top) * (2 * half + 1)
        if held + cells > room:
            for col in range(sums.size):
                sums[col] += np.int64(part[col])
                part[col] = 0
            held = 0
        held += cells
        a, c = uint64(top * width + first - half), uint64(bottom * width + first - half)
        b, d = a + uint64(2 * half + 1), c + uint64(2 * half + 1)
        for at in range(uint64(sums.size)):
            part[at] += flat[a + at] - flat[b + at] - flat[c + at] + flat[d + at]
    for col in range(sums.size):
        sums[col] += np.int64(part[col])


@kernel
def _mean(
    values: np.ndarray,
    table: np.ndarray,
    cells: np.ndarray,
    bands: np.ndarray,
    room: int,
    rim: int,
    steps: float,
    least: int,
    less_own: float,
    divisor: float,
    out: np.ndarray,
) -> None:
    radius, whole_disc = -bands[0, 0], 0
    for band in range(len(bands)):
        whole_disc += (bands[band, 1] - bands[band, 0]) * (2 * bands[band, 2] + 1)
    part = np.empty(STRIP, table.dtype)
    for start in range(0, out.shape[1], STRIP):
        length, first = min(STRIP, out.shape[1] - start), rim + start
        sums, counts = np.empty(length, np.int64), np.empty(length, np.int64)
        left, right = first - radius, first + length + radius
        for row in range(rim, rim + out.shape[0]):
            _sum_stretch(table, row, first, bands, room, part, sums)
            top, bottom = row - radius, row + radius + 1
            valid = (
                cells[top, left] - cells[top, right] - cells[bottom, left] + cells[bottom, right]
            )
            # Most stretches lack no cell.
            if np.uint32(valid) < (bottom - top) * (right - left):
                _sum_stretch(cells, row, first, bands, whole_disc, part, counts)
            else:
                for col in range(length):
                    counts[col] = whole_disc
            own, found = values[row, first:], out[row - rim, start:]
            for col in range(length):
                count = as_float(counts[col])
                level = least - less_own * as_float(in_steps(own[col], steps))
                found[col] = (as_float(sums[col]) + count * level) / (count * divisor)
