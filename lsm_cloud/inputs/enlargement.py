"""Notice a DEM that was enlarged by nearest neighbour, whose slopes come in false stripes.

Such a DEM repeats cells, so a steady slope turns into level treads between risers. Whole metres,
flats and lakes repeat heights too, but not in the middle of a steady, steep slope.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

import numpy as np
import shapely

from lsm_cloud.geo import crs
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.inputs.layout import cell_metres
from lsm_cloud.io.files import name
from lsm_cloud.io.rasters.raster_file import RasterFile

# So many blocks of so many cells a side lie all over the study area. Each file adds its middle.
BLOCKS, BLOCK = 32, 256
# Level ground of more cells than this is a flat.
LONGEST_TREAD = 64
# A riser is at least this many times the step to which the heights are rounded.
RISER = 2.5
# Treads must break this share of the steady slopes, of which there must be so many.
BROKEN, FEWEST_SLOPES = 0.25, 200
# A row of fewer heights than this can repeat by chance, and so can fewer rows than this.
SHORTEST_ROW, FEWEST_REPEATS = 24, 3


def enlargement_notes(files: Sequence[RasterFile], area: shapely.Geometry, grid: Grid) -> list[str]:
    """A note if the DEM is enlarged within an area, unless the grid's cells average that away."""
    with ThreadPoolExecutor(8) as pool:
        # The files may lie far away, and each thread needs the run's watch on them.
        coming = [
            (pool.submit(copy_context().run, _ratio_in, file, block), file)
            for file, block in _sample(files, area, grid)
        ]
    found = [(ratio, file) for future, file in coming if (ratio := future.result()) > 1]
    if not found:
        return []
    found.sort(key=lambda pair: pair[0])
    ratio, file = found[len(found) // 2]
    # A source is averaged only by cells that are at least 1.5 times as large.
    enough = float(f"{max(ratio, 1.6) * cell_metres(file):.2g}")
    if grid.resolution >= 0.95 * enough:
        return []
    return [
        f"The DEM {name(file.location)} is made of repeated cells: it seems to have been "
        f"enlarged about {ratio:.3g} times by nearest neighbour. That gives stripes of false "
        "slope and curvature. Give the original DEM, with `grid.resolution` if you want finer "
        f"cells; or set `grid.resolution: {enough:g}` to average the steps."
    ]


def _ratio_in(file: RasterFile, block: Window) -> float:
    return enlargement(file.read(block))


def enlargement(heights: np.ndarray) -> float:
    """How many times a block of heights, in metres, was enlarged; 1 if it was not."""
    rises = (np.diff(lines, axis=1) for lines in (heights, heights.T))
    return max(max(_by_treads(rise), _by_repeats(rise)) for rise in rises)


def _by_treads(rises: np.ndarray) -> float:
    """The mean cells from riser to riser on steady slopes, which holds after reprojection too."""
    rows, cols = np.nonzero(rises)
    steps = rises[rows, cols]
    steep = np.abs(steps) > RISER * np.fmin.reduce(np.abs(steps), initial=1)
    widths = np.diff(cols)
    steady = steep[1:] & steep[:-1] & (steps[1:] * steps[:-1] > 0) & (np.diff(rows) == 0)
    widths = widths[steady & (widths <= LONGEST_TREAD)]
    broken = len(widths) >= FEWEST_SLOPES and (widths > 1).mean() >= BROKEN
    return float(widths.mean()) if broken else 1.0


def _by_repeats(rises: np.ndarray) -> float:
    """The ratio by whole columns that repeat, which shows on gentle ground and at small ratios."""
    known = np.isfinite(rises)
    kept = known.sum(axis=0) >= SHORTEST_ROW
    rises, counts = np.where(known, rises, 0)[:, kept], known.sum(axis=0)[kept]
    changing = np.flatnonzero(rises.any(axis=0))
    rises, counts, widths = rises[:, changing], counts[changing], np.diff(changing)
    # Rounding makes a gentle plane rise in single steps, and alike all along a column.
    lively = (np.count_nonzero(rises, axis=0) >= counts / 4) & (np.ptp(rises, axis=0) > 0)
    # A symmetrical crest repeats a column too, but there the slope turns.
    steady = lively[1:] & lively[:-1] & ((rises[:, 1:] * rises[:, :-1]).sum(axis=0) > 0)
    widths = widths[steady & (widths <= LONGEST_TREAD)]
    return float(widths.mean()) if (widths > 1).sum() >= FEWEST_REPEATS else 1.0


def _sample(
    files: Sequence[RasterFile], area: shapely.Geometry, grid: Grid
) -> Iterator[tuple[RasterFile, Window]]:
    """Blocks of the files' own cells, under places that are scattered over an area of the grid."""
    west, south, east, north = area.bounds
    x, y = np.random.default_rng(0).uniform((west, south), (east, north), (100 * BLOCKS, 2)).T
    inside = np.flatnonzero(shapely.contains_xy(area, x, y))[:BLOCKS]
    for file in files:
        u, v = crs.move(grid.crs, file.crs, x[inside], y[inside])
        if turn := crs.period(file.crs):
            u = crs.unwrap(u, file.outline(2)[0].mean(), turn)
        middle = np.array([[file.width], [file.height]]) / 2
        with np.errstate(invalid="ignore"):
            cells = np.array(~file.transform @ (u, v))[::-1]
        if shapely.contains_xy(area, *crs.move(file.crs, grid.crs, *file.transform @ (*middle,))):
            cells = np.hstack([cells, middle[::-1]])
        for row, col in np.unique(cells.T[file.extent.holds(*cells)] // BLOCK * BLOCK, axis=0):
            yield file, Window(int(row), int(col), BLOCK, BLOCK).clip(file.extent)
