"""The axes of a NetCDF variable, and its cells where GDAL would misplace them.

GDAL takes a variable's last two axes for y and x whatever they are, and does not tell their names.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy.io import netcdf_file

from lsm_cloud.errors import InputError
from lsm_cloud.geo.grid import Window
from lsm_cloud.io import files
from lsm_cloud.io.copies import on_disk
from lsm_cloud.io.rasters.axes import Axis, Plane

LABELS = ("units", "standard_name", "axis")


def variable_axes(location: str, name: str) -> list[Axis]:
    with _variables(location) as variables:
        if isinstance(variables, h5py.File):
            return _hdf5_axes(_find(variables, name))
        return _classic_axes(variables, name)


def read_window(location: str, name: str, plane: Plane, window: Window) -> np.ndarray:
    with _variables(location) as variables:
        return plane.read(_find(variables, name), window)


@contextmanager
def _variables(location: str) -> Iterator[Mapping[str, Any]]:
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
                yield opened if isinstance(opened, h5py.File) else _Classic(opened)
        except OSError as error:
            raise files.unreadable(location, error) from None


class _Classic(Mapping[str, Any]):
    """A classic file's variables. scipy can unmap the file only if nothing else holds them."""

    def __init__(self, file: netcdf_file) -> None:
        self._file = file

    def __getitem__(self, name: str) -> Any:
        return self._file.variables[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._file.variables)

    def __len__(self) -> int:
        return len(self._file.variables)


def _find(variables: Any, name: str) -> Any:
    """GDAL names a file's only variable without the group that holds it."""
    if name not in variables:
        name = variables.visit(lambda path: path if path.endswith(f"/{name}") else None)
    return variables[name]


def _text(value: Any) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _classic_axes(variables: Mapping[str, Any], name: str) -> list[Axis]:
    axes = []
    for dimension, size in zip(variables[name].dimensions, variables[name].shape, strict=True):
        scale = variables.get(dimension)
        attrs = {key: _text(getattr(scale, key, "")) for key in LABELS}
        axes.append(Axis(dimension, size, None if scale is None else np.array(scale[:]), attrs))
    return axes


def _hdf5_axes(variable: h5py.Dataset) -> list[Axis]:
    axes = []
    for dimension, size in zip(variable.dims, variable.shape, strict=True):
        if not len(dimension):
            axes.append(Axis(dimension.label, size, None, {}))
            continue
        scale = dimension[0]
        attrs = {key: _text(scale.attrs.get(key, "")) for key in LABELS}
        bare = "not a netCDF variable" in _text(scale.attrs.get("NAME", ""))
        axes.append(Axis(scale.name.rpartition("/")[2], size, None if bare else scale[:], attrs))
    return axes
