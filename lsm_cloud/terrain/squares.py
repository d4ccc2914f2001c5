"""Means and deviations in squares, of values rounded to 1 / `steps`.

Each column's sum slides down by a row, and a running total along the row gives the squares. So the
cost does not grow with the radius, and the work stays in the processor's cache.
"""

import numpy as np

from lsm_cloud.kernel import as_float, kernel
from lsm_cloud.terrain.windows import blank, in_steps


def mean(values: np.ndarray, steps: float, radius: int, rim: int) -> np.ndarray:
    out = blank(values, rim)
    _mean(values, steps, radius, rim - radius, out)
    return out


def deviation(values: np.ndarray, steps: float, radius: int, rim: int) -> np.ndarray:
    """The standard deviation, dividing by the number of cells."""
    out = blank(values, rim)
    _deviation(values, steps, radius, rim - radius, 0.0, out)
    return out


def scatter(values: np.ndarray, steps: float, radius: int, rim: int) -> np.ndarray:
    """The root mean square of the other cells' differences from each cell."""
    out = blank(values, rim)
    _deviation(values, steps, radius, rim - radius, 1.0, out)
    return out


@kernel
def _accumulate(columns: np.ndarray, totals: np.ndarray) -> None:
    """Fill in running totals. One may overflow: their differences are exact all the same."""
    running = np.int64(0)
    for col in range(columns.size):
        running += columns[col]
        totals[col + 1] = running


@kernel
def _slide(
    entering: np.ndarray, leaving: np.ndarray, steps: float, sums: np.ndarray, cells: np.ndarray
) -> bool:
    """Move the columns' sums and counts down a row, and say whether any count changed."""
    changed = np.int64(0)
    for col in range(sums.size):
        new, old = entering[col], leaving[col]
        sums[col] += in_steps(new, steps) - in_steps(old, steps)
        change = np.int64(new == new) - np.int64(old == old)
        cells[col] += change
        changed |= change
    return changed != 0


@kernel
def _mean(values: np.ndarray, steps: float, radius: int, first: int, out: np.ndarray) -> None:
    side = 2 * radius + 1
    width = out.shape[1] + side - 1
    nothing = np.full(width, np.nan, np.float32)
    sums, cells = np.zeros(width, np.int64), np.zeros(width, np.int64)
    total, counted = np.zeros(width + 1, np.int64), np.zeros(width + 1, np.int64)
    total_past, counted_past = total[side:], counted[side:]
    for row in range(1 - side, out.shape[0]):
        leaving = values[first + row - 1, first:] if row > 0 else nothing
        if _slide(values[first + row + side - 1, first:], leaving, steps, sums, cells):
            _accumulate(cells, counted)
        if row >= 0:
            _accumulate(sums, total)
            for col in range(out.shape[1]):
                count = as_float(counted_past[col] - counted[col])
                out[row, col] = as_float(total_past[col] - total[col]) / (count * steps)


@kernel
def _deviation(
    values: np.ndarray, steps: float, radius: int, first: int, about_own: float, out: np.ndarray
) -> None:
    """The root mean square about the mean or, where `about_own` is 1, about the cell's value."""
    side = 2 * radius + 1
    width = out.shape[1] + side - 1
    nothing = np.full(width, np.nan, np.float32)
    sums, cells = np.zeros(width, np.int64), np.zeros(width, np.int64)
    total, counted = np.zeros(width + 1, np.int64), np.zeros(width + 1, np.int64)
    squares, energy = np.zeros(width, np.int64), np.zeros(width + 1, np.int64)
    total_past, counted_past, energy_past = total[side:], counted[side:], energy[side:]
    for row in range(1 - side, out.shape[0]):
        entering = values[first + row + side - 1, first:]
        leaving = values[first + row - 1, first:] if row > 0 else nothing
        if _slide(entering, leaving, steps, sums, cells):
            _accumulate(cells, counted)
        for col in range(width):
            new, old = in_steps(entering[col], steps), in_steps(leaving[col], steps)
            squares[col] += (new - old) * (new + old)
        if row < 0:
            continue
        _accumulate(sums, total)
        _accumulate(squares, energy)
        own = values[first + row + radius, first + radius :]
        for col in range(out.shape[1]):
            # Squares are taken about a whole number near the mean, so that altitude cancels.
            valid, added = counted_past[col] - counted[col], total_past[col] - total[col]
            count = max(as_float(valid), 1.0)
            average = as_float(added) / count
            near = np.int32(average)
            about = energy_past[col] - energy[col] - near * (2 * added - valid * near)
            offset = about_own * (average - as_float(in_steps(own[col], steps)))
            wide = as_float(about >> 32) * 2.0**32 + as_float(about & 0xFFFFFFFF)
            squared = wide + count * (offset**2 - (average - near) ** 2)
            variance = max(squared, 0.0) / max(count - about_own, 1.0)
            out[row, col] = np.sqrt(np.float32(variance)) / np.float32(steps)
