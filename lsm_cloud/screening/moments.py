"""Sums and products of factors in whole numbers, so that no order of adding changes them.

Each factor is rounded to one of 2^27 or more steps across its range, which is finer than float32
at the top of that range. Nothing is rounded after that, so a small range far from zero, as of
heights near 8,000 m, loses no digits.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from lsm_cloud.kernel import kernel, whole
from lsm_cloud.store.packing import Packed

# The products of a block must sum to less than 2^63: 2 x 27 bits, and 8 for its length.
BITS = 27
BLOCK = 256
# A sum is kept in two parts, so that it holds any number of blocks.
LOW_BITS = 31
# Cells that are laid side by side at once.
STRIP = 32_768

# A row of cells for each factor.
Planes = Sequence[np.ndarray | Packed] | np.ndarray


@dataclass(frozen=True)
class Quantiser:
    """Turns each factor into whole numbers: (value - centre) / size."""

    centre: np.ndarray
    size: np.ndarray

    @classmethod
    def across(cls, least: np.ndarray, greatest: np.ndarray) -> Self:
        size = np.ldexp(1.0, np.frexp((greatest - least) / 2)[1] - BITS)
        middle = np.rint((least + greatest) / 2 / size) * size
        return cls(np.where(least == greatest, least, middle), size)

    def sums(self, values: Planes, rows: np.ndarray) -> dict[str, np.ndarray]:
        """The sums of these rows of `values` (factor, cell). Those of tiles simply add up."""
        count = len(rows)
        own = np.zeros((count, 3, 2), np.int64)
        # One more row holds 1 in each complete cell, and the kernel takes rows several at a time.
        joint = np.zeros((count + 2, count + 4, 2), np.int64)
        planes, cells = [values[row] for row in rows], len(values[0])
        dtype = np.result_type("f4", *(own for own in planes if not isinstance(own, Packed)))
        for start in range(0, cells, STRIP):
            strip = np.empty((count, min(STRIP, cells - start)), dtype)
            for plane, row in zip(planes, strip, strict=True):
                copy_cells(plane, start, row)
            _sum_blocks(strip, self.centre, 1 / self.size, own, joint)
        return {"own": own, "joint": joint[: count + 1, : count + 1]}

    def mean_and_deviation(self, own: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of each factor over the cells where it has a value; the deviation divides by n."""
        cells, total, squares = _unbounded(own).T
        scatter = (cells * squares - total * total).astype(float)
        cells = np.where(cells > 0, cells, np.nan).astype(float)
        mean = self.centre + self.size * total.astype(float) / cells
        return mean, self.size * np.sqrt(scatter) / cells


def copy_cells(plane: np.ndarray | Packed, start: int, row: np.ndarray) -> None:
    """Fill a row with the values of a plane's cells from `start` on."""
    if isinstance(plane, Packed):
        plane.packing.unpack(plane.codes[start : start + len(row)], row)
    else:
        row[:] = plane[start : start + len(row)]


def correlation(joint: np.ndarray) -> np.ndarray:
    """Pearson's, over the cells that have every factor. It is NaN for a constant."""
    upper = _unbounded(joint)
    products = np.triu(upper) + np.triu(upper, 1).T
    cells, totals = products[-1, -1], products[-1, :-1]
    scatter = (cells * products[:-1, :-1] - np.outer(totals, totals)).astype(float)
    with np.errstate(invalid="ignore"):
        return np.clip(scatter / np.sqrt(np.outer(scatter.diagonal(), scatter.diagonal())), -1, 1)


def _unbounded(parts: np.ndarray) -> np.ndarray:
    """As Python's integers, which do not overflow."""
    return (parts[..., 0].astype(object) << LOW_BITS) + parts[..., 1].astype(object)


@kernel(inline="always")
def _add(sums: np.ndarray, row: int, column: int, value: np.int64) -> None:
    sums[row, column, 0] += value >> LOW_BITS
    sums[row, column, 1] += value & ((1 << LOW_BITS) - 1)


@kernel
def _sum_blocks(
    values: np.ndarray, centre: np.ndarray, scale: np.ndarray, own: np.ndarray, joint: np.ndarray
) -> None:
    count = len(values)
    block = np.zeros((count + 4, BLOCK), np.int64)
    complete = block[count]
    for start in range(0, values.shape[1], BLOCK):
        length = min(BLOCK, values.shape[1] - start)
        for i in range(length):
            complete[i] = 1
        gaps = False
        for f in range(count):
            source, steps = values[f, start : start + length], block[f]
            middle, per_unit = centre[f], scale[f]
            cells = total = squares = np.int64(0)
            for i in range(length):
                known = abs(source[i]) < np.inf
                steps[i] = whole((source[i] - middle) * per_unit if known else 0.0)
                cells += known
                total += steps[i]
                squares += _short(steps[i]) * _short(steps[i])
            _add(own, f, 0, cells)
            _add(own, f, 1, total)
            _add(own, f, 2, squares)
            if cells < length:
                gaps = True
                for i in range(length):
                    complete[i] &= abs(source[i]) < np.inf
        if gaps:
            for f in range(count):
                for i in range(length):
                    block[f, i] &= -complete[i]
        for f in range(0, count + 1, 2):
            for g in range(f, count + 1, 4):
                _add_products(block, length, f, g, joint)


@kernel(forceinline=True)
def _short(step: np.int64) -> np.int64:
    """Tells the compiler that a step has 32 bits, which it can multiply four at once."""
    return np.int64(np.int32(step))


@kernel(forceinline=True)
def _add_products(block: np.ndarray, length: int, f: int, g: int, joint: np.ndarray) -> None:
    """Of two rows from `f` on with four from `g` on."""
    a = b = c = d = p = q = r = s = np.int64(0)
    for i in range(length):
        one, two = _short(block[f, i]), _short(block[f + 1, i])
        w, x = _short(block[g, i]), _short(block[g + 1, i])
        y, z = _short(block[g + 2, i]), _short(block[g + 3, i])
        a, b, c, d = a + one * w, b + one * x, c + one * y, d + one * z
        p, q, r, s = p + two * w, q + two * x, r + two * y, s + two * z
    for k, (upper, lower) in enumerate(((a, p), (b, q), (c, r), (d, s))):
        _add(joint, f, g + k, upper)
        _add(joint, f + 1, g + k, lower)
