"""Tell the zeros of a DEM that stand for the sea or for nothing from ground at 0 m."""

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np
from scipy import ndimage

from lsm_cloud.geo.grid import Window
from lsm_cloud.io.rasters.raster_file import RasterFile

# A level patch that is longer than this many cells is sea, so no window need look further.
LONGEST_PATCH = 500
# Ground may rise from a patch by this many metres, or by a cell's width if that is more.
GENTLE = 5.0
# Whether a cell borders a patch depends on the cells this far from it.
RIM = 3


def over_squares(join: np.ufunc, values: np.ndarray, side: int) -> np.ndarray:
    """Join the values of every square of this side that fits in the array."""
    height, width = values.shape
    rows = reduce(join, (values[k : height - side + 1 + k] for k in range(side)))
    return reduce(join, (rows[:, k : width - side + 1 + k] for k in range(side)))


def level_patches(heights: np.ndarray) -> np.ndarray:
    """Mark the cells that lie in a square of nine zeros, inside a rim of two cells."""
    return over_squares(np.logical_or, over_squares(np.logical_and, heights == 0, 3), 3)


def sea_or_void(
    read: Callable[[Window], np.ndarray], window: Window, size: float, declared: bool
) -> np.ndarray:
    """Mark the cells in level patches of zeros that are not ground. `size` is in metres.

    Sea is open to the edge of the data, or vast. A void has a step on all its sides. Where a value
    for no data is `declared`, as in SRTM, only a vast patch counts. Each patch is judged as a
    whole, so the answer does not depend on the window.
    """
    for reach in (RIM, 64, LONGEST_PATCH + RIM):
        heights = read(window.pad(reach + 2))
        patch, count = ndimage.label(level_patches(heights))
        own = patch[reach:-reach, reach:-reach]
        heights = heights[1:-1, 1:-1]
        shore = (heights != 0) & (np.abs(heights) <= max(GENTLE, size))
        sea, gentle, cut = np.zeros((3, count + 1), bool)
        sea[patch[over_squares(np.logical_or, np.isnan(heights), 3)]] = not declared
        sea[1:] |= np.array(
            [max(patch[box].shape) > LONGEST_PATCH for box in ndimage.find_objects(patch)], bool
        )
        gentle[patch[over_squares(np.logical_or, shore, 3)]] = True
        cut[patch[[0, -1]]] = cut[patch[:, [0, -1]]] = True
        if not ((cut & ~sea)[own] & (own > 0)).any():
            break
    return (sea if declared else sea | ~gentle)[own] & (own > 0)


def only_zeros(files: Sequence[RasterFile]) -> bool:
    """Tell whether the DEM is a plain at 0 m, which has no land to tell a sea from."""
    middles = ((file, Window(file.height // 2, file.width // 2, 1, 1)) for file in files)
    blocks = (
        (file, Window(row, col, 1024, 1024).clip(file.extent))
        for file in files
        for row in range(0, file.height, 1024)
        for col in range(0, file.width, 1024)
    )
    return not any(
        np.nan_to_num(file.read(window)).any()
        for windows in (middles, blocks)
        for file, window in windows
    )
