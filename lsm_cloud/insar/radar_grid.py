"""A track's own pixels, which may be in degrees and need not be square."""

from dataclasses import dataclass

import numpy as np
from affine import Affine

from lsm_cloud.geo.grid import Grid, Window

# Tiles follow from the grid alone, so no setting can move their borders.
WIDEST_TILE = 320
TILE_STEP = 32


def tile_side(height: int, width: int) -> int:
    """The side of tiles that divide the longer axis about evenly."""
    longer = max(height, width)
    tiles = -(-longer // WIDEST_TILE)
    return TILE_STEP * -(-longer // (tiles * TILE_STEP))


def window_holding(rows: np.ndarray, cols: np.ndarray) -> Window:
    """Give the least window that holds these rows and columns."""
    return Window(int(rows.min()), int(cols.min()), int(np.ptp(rows)) + 1, int(np.ptp(cols)) + 1)


@dataclass(frozen=True)
class RadarGrid(Grid):
    """A grid whose `resolution` is a pixel's width, in the unit of its CRS."""

    row_step: float
    """A pixel's height."""
    metres: float
    """The side of a square with a pixel's area on the ground."""
    stride: int
    """Each pixel whose row and column are multiples of this is a probe. Probes are a sample by
    which a pair can be referenced and checked without reading it."""

    def bounds(self, window: Window) -> tuple[float, float, float, float]:
        west, _, east, _ = super().bounds(window)
        south = self.north - (window.row + window.height) * self.row_step
        return west, south, east, self.north - window.row * self.row_step

    def transform(self, window: Window) -> Affine:
        west, _, _, north = self.bounds(window)
        return Affine(self.resolution, 0, west, 0, -self.row_step, north)

    def centres(self, rows: np.ndarray, cols: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.west + (cols + 0.5) * self.resolution, self.north - (rows + 0.5) * self.row_step

    def locate(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = np.floor((self.north - y) / self.row_step)
        return rows.astype(np.int64), super().locate(x, y)[1]

    def probes(self, window: Window) -> Window:
        """The probes that a window of pixels holds, counted in probes."""
        row, col, height, width = window
        top, left, bottom, right = (
            -(-edge // self.stride) for edge in (row, col, row + height, col + width)
        )
        return Window(top, left, bottom - top, right - left)

    def at_probes(self, values: np.ndarray, window: Window) -> np.ndarray:
        """The probes' part of an array that covers `window`."""
        step = self.stride
        return values[-window.row % step :: step, -window.col % step :: step]
