"""Read a window of STAC items with stackstac, on the items' own cells.

stackstac resamples nothing here: its warp depends on the chunk size and rounds integer heights,
so the study's grid is reached afterwards, in the same way as from any other raster.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import stackstac
from affine import Affine

from lsm_cloud.geo.grid import Window
from lsm_cloud.io import files, watch
from lsm_cloud.io.gdal_files import gdal_options
from lsm_cloud.io.rasters.raster_file import RasterFile
from lsm_cloud.io.signing import signed


def _described(item: RasterFile) -> dict[str, Any]:
    """Describe an item as its file's header does, since stackstac ignores `proj:code`."""
    x, y = item.outline(2)
    placed = {"proj:epsg": item.stack_epsg, "proj:bbox": (x.min(), y.min(), x.max(), y.max())}
    return {
        "id": files.name(item.location),
        "properties": {"datetime": None},
        "assets": {"data": {"href": signed(item.location), **placed}},
    }


def read_items(items: Sequence[RasterFile], transform: Affine, window: Window) -> np.ndarray:
    """Read a window of the cells of `transform`, each from the first item that has data there."""
    wide, _, west, _, tall, north = transform[:6]
    west, north = west + window.col * wide, north + window.row * tall
    east, south = west + window.width * wide, north + window.height * tall
    # Each stage gets settings of its own. Shared ones are entered twice, and then stay in force.
    options = gdal_options(items[0].location)
    stages = stackstac.rio_env.LayeredEnv(options, open=options, open_vrt=options, read=options)
    stacked = stackstac.stack(
        [_described(item) for item in items],
        assets=["data"],
        epsg=items[0].stack_epsg,
        resolution=(wide, -tall),
        bounds=(west, south, east, north),
        snap_bounds=False,
        chunksize=(1, 1, -1, -1),
        dtype=np.dtype("float32"),
        fill_value=np.float32("nan"),
        rescale=False,
        sortby_date=False,
        xy_coords=False,
        properties=False,
        band_coords=False,
        gdal_env=stages,
        # By default an asset that answers 404 would become a hole in the map.
        errors_as_nodata=(),
    )
    values = np.full(window.shape, np.nan, np.float32)
    for item, lazy in zip(items, stacked.data[:, 0], strict=True):
        try:
            with watch.unchanged(item.location):
                stored = np.array(lazy.compute(scheduler="synchronous"))
        except RuntimeError as error:
            raise files.unreadable(item.location, error.__cause__ or error) from None
        np.copyto(values, item.decode(stored), where=np.isnan(values))
        if not np.isnan(values).any():
            break
    return values
