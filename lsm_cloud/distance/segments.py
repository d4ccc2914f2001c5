"""Points, lines and polygons as straight segments, and the cells that those touch.

A segment is four numbers: the row and column of one end and of the other, in cells from the grid's
corner and with their fractions. A point is a segment of no length.
"""

import numpy as np
import shapely

from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.geo.places import ranges
from lsm_cloud.kernel import kernel


def of(geometries: np.ndarray, grid: Grid) -> np.ndarray:
    """The segments of any geometries. Inside the grid, polygons are hatched, a line to a row."""
    kinds = shapely.get_type_id(geometries)
    several = kinds >= shapely.GeometryType.MULTIPOINT
    polygon = kinds == shapely.GeometryType.POLYGON
    rings, polygon_of = shapely.get_rings(geometries[polygon], return_index=True)
    outlines, ring_of = _chains(rings, grid)
    found = [
        _chains(geometries[~several & ~polygon], grid)[0],
        outlines,
        _hatch(outlines, polygon_of[ring_of], grid.extent),
    ]
    if several.any():
        found.append(of(shapely.get_parts(geometries[several]), grid))
    return np.concatenate(found)


def _chains(geometries: np.ndarray, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """The segments of simple geometries, and the geometry of each."""
    points, owner = shapely.get_coordinates(geometries, return_index=True)
    # A point that could not be projected lies nowhere.
    real = (abs(points) < 1e12).all(axis=1)
    points = (points[real, ::-1] - (grid.north, grid.west)) / (-grid.resolution, grid.resolution)
    owner = owner[real]
    goes_on, goes_back = np.diff(owner, append=-1) == 0, np.diff(owner, prepend=-1) == 0
    starts = np.flatnonzero(goes_on | ~goes_back)
    return np.hstack([points[starts], points[starts + goes_on[starts]]]), owner[starts]


def _hatch(outlines: np.ndarray, polygon: np.ndarray, extent: Window) -> np.ndarray:
    """The stretches of each row's centre line between an odd and an even crossing of a polygon."""
    first, last = np.sort(np.ceil(outlines[:, ::2] - 0.5), axis=1).T
    first, last = np.maximum(first, extent.row), np.minimum(last, extent.row + extent.height)
    which, rows = ranges(first, last)
    row0, col0, row1, col1 = outlines[which].T
    rows, polygon = rows + 0.5, polygon[which]
    cols = col0 + (rows - row0) / (row1 - row0) * (col1 - col0)
    order = np.lexsort((cols, rows, polygon))
    rows, cols, polygon = rows[order], cols[order], polygon[order]
    index = np.arange(rows.size)
    same = (np.diff(rows, prepend=np.nan) == 0) & (np.diff(polygon, prepend=-1) == 0)
    ends = index[(index - np.maximum.accumulate(np.where(same, 0, index))) % 2 == 1]
    return np.column_stack([rows[ends], cols[ends - 1], rows[ends], cols[ends]])


def near(segments: np.ndarray, extent: Window, reach: float) -> tuple[np.ndarray, float]:
    """Keep the segments that may be the nearest to a cell of the extent.

    It also gives a distance from the extent's centre beyond which no part of them is the nearest.
    `reach` is that distance for any earlier segments.
    """
    start = segments[:, :2] - (extent.row + extent.height / 2, extent.col + extent.width / 2)
    along = segments[:, 2:] - segments[:, :2]
    lengths = np.maximum(np.einsum("ij,ij->i", along, along), 1e-300)
    share = np.clip(-np.einsum("ij,ij->i", start, along) / lengths, 0, 1)
    distance = np.hypot(*(start + share[:, None] * along).T)
    reach = min(reach, distance.min(initial=np.inf) + np.hypot(*extent.shape) + 2)
    return segments[distance <= reach], float(reach)


@kernel
def _span(segment: np.ndarray, top: int, bottom: int) -> tuple[int, int]:
    """The first and last column that a segment touches between the tops of two rows.

    It is always worked out from the segment's own ends, so that blocks agree to the last bit.
    """
    row0, col0, row1, col1 = segment[0], segment[1], segment[2], segment[3]
    if row0 > row1:
        row0, col0, row1, col1 = row1, col1, row0, col0
    low, high, slant = min(col0, col1), max(col0, col1), (col1 - col0) / (row1 - row0)
    enters = col0 if top <= row0 else min(max(col0 + (top - row0) * slant, low), high)
    leaves = col1 if bottom >= row1 else min(max(col0 + (bottom - row0) * slant, low), high)
    return int(np.floor(min(enters, leaves))), int(np.floor(max(enters, leaves)))


@kernel
def _spans(segments: np.ndarray, which: np.ndarray, tops: np.ndarray, side: int) -> np.ndarray:
    spans = np.empty((2, which.size), np.int64)
    for index in range(which.size):
        top = tops[index]
        spans[0, index], spans[1, index] = _span(segments[which[index]], top, top + side)
    return spans


def by_block(segments: np.ndarray, side: int, bounds: Window) -> dict[Window, np.ndarray]:
    """The segments that touch each square block, for the blocks that touch `bounds`."""
    ends = segments[:, 0], segments[:, 2]
    first = np.maximum(np.minimum(*ends), bounds.row) // side
    last = np.minimum(np.maximum(*ends), bounds.row + bounds.height) // side
    which, down = ranges(first, last + 1)
    left, right = _spans(segments, which, down * side, side)
    first = np.maximum(left, bounds.col) // side
    band, across = ranges(first, np.minimum(right, bounds.col + bounds.width) // side + 1)
    down = down[band]
    order = np.argsort((down << 32) + across)
    down, across, which = down[order], across[order], which[band[order]]
    starts = np.flatnonzero(np.append(True, (np.diff(down) != 0) | (np.diff(across) != 0)))
    return {
        Window(int(down[start]) * side, int(across[start]) * side, side, side): segments[members]
        for start, members in zip(starts, np.split(which, starts[1:]), strict=True)
    }


@kernel
def trace(segments: np.ndarray, top: int, left: int, sites: np.ndarray) -> None:
    """Mark the cells that the segments touch, in a block whose first cell is (`top`, `left`)."""
    height, width = sites.shape
    for segment in segments:
        first = int(np.floor(min(segment[0], segment[2])))
        last = int(np.floor(max(segment[0], segment[2])))
        for row in range(max(first, top), min(last + 1, top + height)):
            start, end = _span(segment, row, row + 1)
            for col in range(max(start - left, 0), min(end - left + 1, width)):
                sites[row - top, col] = True
