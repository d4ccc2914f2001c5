"""The highest and lowest values in octagons, which leave no blocks on a map as squares do.

An octagon is a cell swept along both axes and both diagonals, and a sweep doubles its length at
each step. Each octagon grows from the last where it can.
"""

import numpy as np

from lsm_cloud.kernel import kernel
from lsm_cloud.terrain.windows import blank

LOWEST = np.float32(-np.inf)


class Octagons:
    def __init__(self, values: np.ndarray) -> None:
        self._values = values
        # The highest values, and minus the lowest, each at its octagon's upper left corner.
        self._peaks = np.empty((2, *values.shape), np.float32)
        self._restart()

    def _restart(self) -> None:
        _start(self._values.ravel(), *self._peaks.reshape(2, -1))
        self._straight = self._diagonal = 1

    def range(self, radius: int, rim: int) -> np.ndarray:
        """Give the highest less the lowest value, for the cells inside the rim."""
        cut = min(round(radius * (1 - 0.5**0.5)), (radius - 1) // 2)
        straight, diagonal = 2 * (radius - 2 * cut) + 1, 2 * cut + 1
        if straight < self._straight or diagonal < self._diagonal:
            self._restart()
        while step := min(self._straight, straight - self._straight):
            self._sweep((0, 0), (0, step), (step, 0), (step, step))
            self._straight += step
        while step := min(self._diagonal, diagonal - self._diagonal):
            self._sweep((0, step), (step, 0), (step, 2 * step), (2 * step, step))
            self._diagonal += step
        out, first = blank(self._values, rim), rim - radius
        high, low = self._peaks[:, first : first + out.shape[0], first : first + out.shape[1]]
        return np.add(high, low, out=out)

    def _sweep(self, *corners: tuple[int, int]) -> None:
        offsets = np.array(corners) @ [self._values.shape[1], 1]
        _sweep(self._peaks.reshape(-1), *offsets)


@kernel
def _start(values: np.ndarray, high: np.ndarray, low: np.ndarray) -> None:
    for i in range(values.size):
        known = values[i] == values[i]
        high[i], low[i] = (values[i] if known else LOWEST), (-values[i] if known else LOWEST)


@kernel
def _sweep(peaks: np.ndarray, first: int, second: int, third: int, last: int) -> None:
    """In place, each value becomes the greatest of four that lie so far on.

    What wraps round the end of a row lands only where no octagon fits.
    """
    greatest = np.empty(1024, np.float32)
    for start in range(0, peaks.size - last, greatest.size):
        here = peaks[start : min(start + greatest.size, peaks.size - last)]
        a, b = peaks[start + first :], peaks[start + second :]
        c, d = peaks[start + third :], peaks[start + last :]
        for i in range(here.size):
            one, other = (a[i] if a[i] > b[i] else b[i]), (c[i] if c[i] > d[i] else d[i])
            greatest[i] = one if one > other else other
        for i in range(here.size):
            here[i] = greatest[i]
