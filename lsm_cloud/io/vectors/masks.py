"""The patches of a raster mask, as polygons."""

from functools import partial
from typing import Any

import numpy as np
import rasterio.features
import shapely
from affine import Affine
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from lsm_cloud.errors import InputError
from lsm_cloud.geo.grid import Window, transformed
from lsm_cloud.io import files
from lsm_cloud.io.rasters.raster_file import RasterFile
from lsm_cloud.mapper import Mapper

BLOCK = 2048


def _trace(file: RasterFile, block: Window) -> list[tuple[Any, float]]:
    values = np.nan_to_num(file.read(block))
    if (values != np.round(values)).any():
        raise InputError(
            f"{files.unsigned(file.location)} holds fractions, so it is not a mask. Give a raster "
            "that is 0 or no data outside its patches, and a whole number inside."
        )
    corner = Affine.translation(block.col, block.row)
    traced = rasterio.features.shapes(values, values > 0, transform=corner)
    return [(shapely.geometry.shape(shape), value) for shape, value in traced]


def patches(file: RasterFile, mapper: Mapper) -> tuple[np.ndarray, np.ndarray]:
    """Trace each patch of cells that share a positive value and touch, even at a corner."""
    blocks = [
        Window(row, col, BLOCK, BLOCK).clip(file.extent)
        for row in range(0, file.height, BLOCK)
        for col in range(0, file.width, BLOCK)
    ]
    traced = [piece for found in mapper(partial(_trace, file), blocks) for piece in found]
    pieces = np.array([shape for shape, _ in traced], object)
    values = np.array([value for _, value in traced])
    if not traced:
        return pieces, values
    pairs = shapely.STRtree(pieces).query(pieces, "intersects")
    one, other = pairs[:, values[pairs[0]] == values[pairs[1]]]
    _, patch = connected_components(coo_array((np.ones(len(one)), (one, other))))
    order = np.argsort(patch, kind="stable")
    shapes = shapely.multipolygons(pieces[order], indices=patch[order])
    placed = shapely.transform(shapes, partial(transformed, file.transform), interleaved=False)
    return placed, values[np.unique(patch, return_index=True)[1]]
