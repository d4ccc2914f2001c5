"""One number for a cell of the grid, by which every tile knows it."""

import numpy as np

from lsm_cloud.geo.grid import Window

NOWHERE = -1
_ORIGIN = 1 << 30


def at(rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
    return (rows + _ORIGIN) << 31 | (cols + _ORIGIN)


def position(places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the places' rows and columns."""
    return (places >> 31) - _ORIGIN, (places & (1 << 31) - 1) - _ORIGIN


def cells(window: Window, places: np.ndarray) -> np.ndarray:
    """Number the places within a window whose cells are counted row by row."""
    rows, cols = position(places)
    return (rows - window.row) * window.width + cols - window.col


def within(window: Window, places: np.ndarray) -> np.ndarray:
    return window.holds(*position(places))


def rim(window: Window, inside: Window | None = None) -> np.ndarray:
    """List the places of a window's outermost cells in order: all, or those `inside` another."""
    row, col, height, width = window
    sides = [Window(r, col, 1, width) for r in (row, row + height - 1)]
    sides += [Window(row, c, height, 1) for c in (col, col + width - 1)]
    found = [np.empty(0, np.int64)]
    for side in (side.clip(inside or window) for side in sides):
        if side.cells:
            rows, cols = np.arange(side.height) + side.row, np.arange(side.width) + side.col
            found.append(at(rows, cols))
    return distinct(np.concatenate(found))


def ranges(starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """List every whole number of every range, after the index of the range that it is from."""
    starts, lengths = starts.astype(np.int64), np.maximum(stops - starts, 0).astype(np.int64)
    which = np.repeat(np.arange(len(starts)), lengths)
    return which, np.arange(len(which)) + (starts - np.cumsum(lengths) + lengths)[which]


def distinct(values: np.ndarray) -> np.ndarray:
    """Sort out the distinct values, many times faster than the hash table of `np.unique`."""
    values = np.sort(values)
    return values[np.diff(values, prepend=values[:1] - 1) != 0]
