"""From runs to a tile of values, and what a layer's tile needs before it is stored."""

import numpy as np

from lsm_cloud.geo.grid import Window
from lsm_cloud.geo.runs import OWNER, ROW, START, STOP
from lsm_cloud.kernel import kernel


@kernel
def _paint(runs: np.ndarray, row: int, col: int, owners: np.ndarray) -> None:
    for k in range(len(runs)):
        cells = owners[runs[k, ROW] - row, runs[k, START] - col : runs[k, STOP] - col]
        owner = runs[k, OWNER]
        for j in range(cells.size):
            cells[j] = owner


def paint(runs: np.ndarray, window: Window) -> np.ndarray:
    """Give each cell of a window its run's owner, or -1. A later run covers an earlier."""
    owners = np.full(window.shape, -1, np.int32)
    _paint(np.ascontiguousarray(runs, np.int32), window.row, window.col, owners)
    return owners


@kernel
def mask(values: np.ndarray, area: np.ndarray, fill: np.float32) -> int:
    """Blank the cells outside the area. Give `fill` to the holes inside, and count those."""
    flat, inside, holes = values.reshape(-1), area.reshape(-1), 0
    for cell in range(flat.size):
        hole = np.isnan(flat[cell])
        holes += hole & (inside[cell] > 0)
        flat[cell] = (fill if hole else flat[cell]) if inside[cell] else np.float32(np.nan)
    return holes


def changes(values: np.ndarray) -> np.ndarray:
    """List the values at which a row changes: every distinct one, with far fewer repeats."""
    flat = values.ravel()
    return np.append(flat[0], flat[1:][flat[1:] != flat[:-1]])
