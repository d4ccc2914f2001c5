"""Place a NetCDF or Zarr variable by the names and coordinates of its axes, in any order."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from affine import Affine

from lsm_cloud.errors import InputError
from lsm_cloud.geo.grid import Window

# The CF conventions' `units`, `standard_name` and `axis`, and then the usual names.
_LONGITUDE = re.compile(r"degrees?_?e(ast)?|n?lon(g|s|gitudes?)?(_?\d)?")
_LATITUDE = re.compile(r"degrees?_?n(orth)?|n?lat(s|itudes?)?(_?\d)?")
_X = re.compile(rf"{_LONGITUDE.pattern}|x(c|dim|_.*)?|projection_x.*|.*_longitude|rlon|east.*|e")
_Y = re.compile(rf"{_LATITUDE.pattern}|y(c|dim|_.*)?|projection_y.*|.*_latitude|rlat|north.*|n")
# Steps may differ by this share of a cell, as rounded or Gaussian latitudes do.
UNEVEN = 0.05


@dataclass(frozen=True)
class Axis:
    """A dimension of a variable, with its coordinates if it has any."""

    name: str
    size: int
    values: np.ndarray | None
    attrs: Mapping[Any, Any]

    @property
    def labels(self) -> list[str]:
        stated = (self.attrs.get(key, "") for key in ("units", "standard_name", "axis"))
        return [str(label).lower() for label in (*stated, self.name)]

    @property
    def direction(self) -> str | None:
        """`x`, `y`, or None for an axis of anything else."""
        for label in self.labels:
            if _X.fullmatch(label) or _Y.fullmatch(label):
                return "x" if _X.fullmatch(label) else "y"
        return None

    @property
    def is_longitude(self) -> bool:
        return any(map(_LONGITUDE.fullmatch, self.labels))


@dataclass(frozen=True)
class Plane:
    """One map within a variable: the places of its `y` and `x` axes, and a step on each other."""

    y: int
    x: int
    steps: tuple[int, ...]

    def read(self, variable: Any, window: Window) -> np.ndarray:
        """Read a window, rows first, of anything that is indexed as an array is."""
        index: list[int | slice] = list(self.steps)
        index[self.y] = slice(window.row, window.row + window.height)
        index[self.x] = slice(window.col, window.col + window.width)
        values = np.asarray(variable[tuple(index)])
        return np.array(values.T if self.x < self.y else values, order="C")


def axis_of(dimension: str, size: int, lines: Iterable[tuple[str, Axis]]) -> Axis:
    """Choose a dimension's axis among the variables of one dimension, each given with its own.

    That is the one of the same name or else, as for `lon(i)`, one that is named as an x or a y.
    """
    along = [axis for own, axis in lines if own == dimension]
    found = [axis for axis in along if axis.name == dimension]
    found += [axis for axis in along if axis.direction and axis.size > 1]
    return next(iter(found), Axis(dimension, size, None, {}))


def map_axes(axes: Sequence[Axis]) -> tuple[int, int]:
    """Find the places of y and x: by name, or else as the last axes of several steps."""
    named = {axis.direction: place for place, axis in enumerate(axes)}
    others = [place for place in range(len(axes)) if place not in (named.get("x"), named.get("y"))]
    others.sort(key=lambda place: axes[place].size > 1)
    x = named["x"] if "x" in named else others.pop()
    return named["y"] if "y" in named else others.pop(), x


def planes(axes: Sequence[Axis]) -> list[Plane]:
    """List every map in a variable: one for each step in time or height."""
    y, x = map_axes(axes)
    sizes = [1 if place in (y, x) else axis.size for place, axis in enumerate(axes)]
    return [Plane(y, x, steps) for steps in np.ndindex(*sizes)]


def plane_header(axes: Sequence[Axis], plane: Plane, shown: str) -> dict[str, Any]:
    """Give the fields of a `RasterFile` whose cells are centred at a plane's coordinates."""
    y, x = axes[plane.y], axes[plane.x]
    (tall, north), (wide, west) = _spacing(y, shown), _spacing(x, shown)
    if x.is_longitude and west + wide * x.size > 360:
        west -= 360
    place = {"transform": Affine(wide, 0, west, 0, tall, north), "height": y.size, "width": x.size}
    return place | {"plane": plane, "masked": False, "in_strips": False}


def _spacing(axis: Axis, shown: str) -> tuple[float, float]:
    """Measure the step along an axis, and the outer edge of its first cell."""
    if axis.values is None or axis.size < 2:
        raise InputError(
            f"{shown} does not say where it lies: its axis '{axis.name}' needs two or more "
            "coordinates. Export it again from your GIS."
        )
    centres = axis.values.astype(float)
    if axis.is_longitude:
        centres = np.unwrap(centres, period=360)
    step = (centres[-1] - centres[0]) / (axis.size - 1)
    rounding = 2 * np.spacing(np.abs(axis.values).max()) if axis.values.dtype.kind == "f" else 0
    if not step or not np.allclose(np.diff(centres), step, UNEVEN, rounding):
        raise InputError(
            f"The cells of {shown} are unevenly spaced along '{axis.name}'. Regrid it first."
        )
    return float(step), float(centres[0] - step / 2)
