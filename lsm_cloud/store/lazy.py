"""Stored rasters as an xarray Dataset of dask arrays."""

import json
from collections.abc import Mapping

import dask.array as da
import numpy as np
import rioxarray  # noqa: F401 (gives the Dataset its `rio` accessor)
import xarray as xr

from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.store.artefact import fingerprint
from lsm_cloud.store.raster import Raster
from lsm_cloud.store.zarr_group import coordinates


class _Sliceable:
    """A raster with the shape, type and slicing by which dask reads an array."""

    ndim = 2

    def __init__(self, raster: Raster) -> None:
        self.raster = raster
        self.shape = raster.grid.extent.shape
        self.dtype = np.dtype(raster.dtype)

    def __getitem__(self, index: tuple[slice | int, ...]) -> np.ndarray:
        spans = []
        steps: list[int | slice] = []
        for length, along in zip(self.shape, (*index, slice(None), slice(None)), strict=False):
            wanted = range(length)[along]
            if isinstance(wanted, int):
                spans.append((wanted, 1))
                steps.append(0)
            else:
                first, last = sorted((wanted[0], wanted[-1])) if wanted else (0, -1)
                spans.append((first, last - first + 1))
                steps.append(slice(None, None, wanted.step))
        (row, height), (col, width) = spans
        return self.raster.read(Window(row, col, height, width))[tuple(steps)]


def dataset(grid: Grid, rasters: Mapping[str, Raster]) -> xr.Dataset:
    variables = {}
    for name, raster in rasters.items():
        values = da.from_array(
            _Sliceable(raster),
            chunks=raster.chunk_shape,
            name=f"{name}-{fingerprint(raster.artefact.store.url, raster)}",
            fancy=False,
            meta=np.empty((0, 0), raster.dtype),
        )
        # rioxarray reads `nodata`. A `_FillValue` would turn saved zones into floats.
        attrs = {**raster.attrs, "nodata": raster.fill}
        # NetCDF takes only numbers and text.
        attrs = {
            key: json.dumps(value, ensure_ascii=False) if isinstance(value, dict) else value
            for key, value in attrs.items()
            if value is not None
        }
        variables[name] = xr.Variable(("y", "x"), values, attrs, {"grid_mapping": "spatial_ref"})
    return xr.Dataset(variables, coordinates(grid))
