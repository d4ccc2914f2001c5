"""Which cells of a grid a polygon holds."""

from collections.abc import Iterator

import numpy as np
import shapely

from lsm_cloud.geo.grid import Grid
from lsm_cloud.geo.places import ranges
from lsm_cloud.geo.runs import START, STOP, groups


def parts(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split shapes into single points, lines or polygons, each with the index of its shape.

    Of a mixed collection, such as KML's outline with a pin, only the largest kind is kept.
    """
    pieces, owners = shapes, np.arange(len(shapes))
    while (several := shapely.get_type_id(pieces) > 3).any():
        inner, index = shapely.get_parts(pieces[several], return_index=True)
        pieces = np.concatenate([pieces[~several], inner])
        owners = np.concatenate([owners[~several], owners[several][index]])
    kept = shapely.get_dimensions(pieces) == shapely.get_dimensions(shapes)[owners]
    kept &= ~shapely.is_empty(pieces) & ~shapely.is_missing(pieces)
    order = np.argsort(owners[kept], kind="stable")
    return pieces[kept][order], owners[kept][order]


def polygon_runs(shapes: np.ndarray, grid: Grid) -> Iterator[np.ndarray]:
    """Find the cells whose centres lie in each polygon, a row of tiles at a time, by owner."""
    polygons, owners = parts(shapes)
    rings, polygon_of_ring = shapely.get_rings(polygons, return_index=True)
    points, ring = shapely.get_coordinates(rings, return_index=True)
    # In these units, cell centres stand at whole numbers.
    u = (points[:, 0] - grid.west) / grid.resolution - 0.5
    v = (grid.north - points[:, 1]) / grid.resolution - 0.5
    level = np.ceil(v).clip(0, grid.extent.height).astype(np.int64)
    edges = np.flatnonzero((ring[1:] == ring[:-1]) & (level[1:] != level[:-1]))
    # Each edge is followed from its top, so that two polygons agree on the edge they share.
    down = level[edges] < level[edges + 1]
    top, bottom = edges + ~down, edges + down
    crossing, band = ranges(level[top] // grid.tile, (level[bottom] - 1) // grid.tile + 1)
    for number, places in groups(band):
        a, b = top[crossing[places]], bottom[crossing[places]]
        first, last = number * grid.tile, (number + 1) * grid.tile
        which, rows = ranges(np.maximum(level[a], first), np.minimum(level[b], last))
        a, b = a[which], b[which]
        cols = np.ceil(u[a] + (rows - v[a]) * (u[b] - u[a]) / (v[b] - v[a]))
        cols = cols.clip(0, grid.extent.width).astype(np.int64)
        polygon = polygon_of_ring[ring[a]]
        # Along a row, a polygon is entered at each odd crossing and left at the next.
        order = np.lexsort((cols, polygon * grid.tile + rows - first))
        enter, leave = order[::2], order[1::2]
        runs = np.column_stack([owners[polygon[enter]], rows[enter], cols[enter], cols[leave]])
        yield runs[runs[:, START] < runs[:, STOP]].astype(np.int32)
