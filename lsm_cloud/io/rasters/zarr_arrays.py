"""A raster in Zarr, read through xarray: rasterio's GDAL may not know the format's version 3."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import rioxarray  # noqa: F401  (gives xarray objects their `rio`)
import xarray as xr
from rioxarray.exceptions import RioXarrayError

from lsm_cloud.errors import InputError
from lsm_cloud.geo.crs import DEGREES
from lsm_cloud.geo.grid import Window
from lsm_cloud.io import files
from lsm_cloud.io.rasters.axes import Axis, Plane, axis_of, plane_header, planes
from lsm_cloud.io.rasters.band_choice import choose, several_steps
from lsm_cloud.io.rasters.zarr_files import zarr_store


@contextmanager
def _open(location: str) -> Iterator[xr.Dataset]:
    options: dict[str, Any] = {"mask_and_scale": False, "decode_times": False, "chunks": None}
    try:
        with (
            zarr_store(location) as store,
            xr.open_zarr(store, decode_coords="all", consolidated=False, **options) as dataset,
        ):
            yield dataset
    except InputError:
        raise
    except (OSError, ValueError, KeyError, RuntimeError, RioXarrayError) as error:
        raise files.unreadable(location, error) from None


def _axes(array: xr.DataArray) -> list[Axis]:
    lines = [
        (str(line.dims[0]), Axis(str(name), line.size, line.to_numpy(), line.attrs))
        for name, line in array.coords.items()
        if line.ndim == 1
    ]
    return [axis_of(str(name), size, lines) for name, size in array.sizes.items()]


def zarr_header(location: str, band: int | str | None) -> dict[str, Any]:
    with _open(location) as dataset:
        names = [str(name) for name, array in dataset.data_vars.items() if array.ndim >= 2]
        name = names[choose(location, "variable", band, names)]
        array = dataset[name]
        axes = _axes(array)
        plane, *others = planes(axes)
        if others:
            raise several_steps(location, name, 1 + len(others))
        x = axes[plane.x]
        # A writer may leave the variable that holds the CRS without naming it as the mapping.
        mappings = [found.attrs.get("crs_wkt") for found in dataset.variables.values()]
        crs = array.rio.crs.to_wkt() if array.rio.crs else next(filter(None, mappings), None)
        return plane_header(axes, plane, files.unsigned(location)) | {
            "variable": name,
            "band": 1,
            "crs": crs or (x.is_longitude and DEGREES),
            "axis_unit": x.attrs.get("units"),
            "read_plane": read_window,
            "dtype": array.dtype.name,
            "nodata": array.attrs.get("_FillValue"),
            "scale": float(array.attrs.get("scale_factor", 1)),
            "offset": float(array.attrs.get("add_offset", 0)),
            "metadata": [array.attrs, dataset.attrs],
        }


def read_window(location: str, name: str, plane: Plane, window: Window) -> np.ndarray:
    with _open(location) as dataset:
        return plane.read(dataset[name], window)
