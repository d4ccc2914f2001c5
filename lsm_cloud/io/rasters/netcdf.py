"""The axes of a NetCDF variable, and its cells where GDAL would misplace them.

GDAL takes a variable's last two axes for y and x whatever they are, and does not tell their names.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy.io import netcdf_file

from lsm_cloud.errors import InputError
from lsm_cloud.geo.grid import Window
from lsm_cloud.io import files
from lsm_cloud.io.copies import on_disk
from lsm_cloud.io.rasters.axes import Axis, Plane, axis_of

LABELS = ("units", "standard_name", "axis")


def variable_axes(location: str, name: str) -> list[Axis]:
    with _open(location) as file:
        if isinstance(file, h5py.File):
            return _hdf5_axes(_variable(file, name))
        return _classic_axes(file, name)


def read_window(location: str, name: str, plane: Plane, window: Window) -> np.ndarray:
    with _open(location) as file:
        return plane.read(_variable(file, name), window)


def only_variable(location: str) -> str | None:
    """Name the one map in an HDF5 file, if it has coordinates."""
    with _open(location) as file:
        return file.visit(lambda path: f"/{path}" if "DIMENSION_LIST" in file[path].attrs else None)


@contextmanager
def _open(location: str) -> Iterator[Any]:
    with on_disk(location) as path, Path(path).open("rb") as file:
        if file.read(4) == b"CDF\x05":
            raise InputError(
                f"{files.unsigned(location)} is in NetCDF's CDF-5 format, in which the order of "
                "the axes cannot be checked. Convert it with `nccopy -k nc4`."
            )
        file.seek(0)
        try:
            opened = h5py.File(path) if h5py.is_hdf5(path) else netcdf_file(file, mmap=True)
        except (ValueError, IndexError):
            # The netCDF library, and so GDAL, would read zeros past the end.
            raise files.unreadable(location, "it is cut short") from None
        try:
            with opened:
                yield opened
        except OSError as error:
            raise files.unreadable(location, error) from None


def _variable(file: Any, name: str) -> Any:
    if isinstance(file, netcdf_file):
        return file.variables[name]
    # GDAL names a file's only variable without the group that holds it.
    if name not in file:
        name = file.visit(lambda path: path if path.endswith(f"/{name}") else None)
    return file[name]


def _text(value: Any) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _axis(name: str, line: Any, attribute: Callable[[str, str], Any]) -> Axis:
    """Copy a variable of one dimension, since scipy can unmap a file only if nothing holds it."""
    attrs = {key: _text(attribute(key, "")) for key in LABELS}
    return Axis(name.rpartition("/")[2], line.shape[0], np.array(line[:]), attrs)


def _classic_axes(file: netcdf_file, name: str) -> list[Axis]:
    lines = [
        (line.dimensions[0], _axis(own, line, partial(getattr, line)))
        for own, line in file.variables.items()
        if len(line.dimensions) == 1
    ]
    sizes = zip(file.variables[name].dimensions, file.variables[name].shape, strict=True)
    return [axis_of(dimension, size, lines) for dimension, size in sizes]


def _hdf5_axes(variable: h5py.Dataset) -> list[Axis]:
    def name_of(dimension: Any) -> str:
        return dimension[0].name.rpartition("/")[2] if len(dimension) else dimension.label

    scales = [dimension[0] for dimension in variable.dims if len(dimension)]
    lines = []
    for line in (*scales, *variable.parent.values()):
        bare = "not a netCDF variable" in _text(line.attrs.get("NAME", ""))
        if isinstance(line, h5py.Dataset) and line.ndim == 1 and not bare:
            axis = _axis(line.name, line, line.attrs.get)
            lines.append((axis.name if line.is_scale else name_of(line.dims[0]), axis))
    sizes = zip(map(name_of, variable.dims), variable.shape, strict=True)
    return [axis_of(dimension, size, lines) for dimension, size in sizes]
