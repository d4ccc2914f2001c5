"""A finished velocity in a raster or MintPy's `velocity.h5`, as mm/year toward the satellite."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from lsm_cloud.errors import InputError
from lsm_cloud.geo.grid import Window
from lsm_cloud.insar.readers import mintpy
from lsm_cloud.insar.readers.bands import band_names, choose_band
from lsm_cloud.insar.readers.listing import side_files
from lsm_cloud.insar.readers.statements import Statement, lines_of, text_of
from lsm_cloud.insar.readers.units import mm_per_unit, stated_unit
from lsm_cloud.insar.zeros import RIM, zero_patches
from lsm_cloud.io import copies, files, gdal
from lsm_cloud.io.rasters.raster_file import FILLS, RasterFile, open_raster

_VELOCITY = re.compile(r"^(?!.*(std|err|sig|unc|var)).*(vel|rate)")
# MintPy fits a rate to each delay that it removes, and names the file after the delay's model.
_OF_A_DELAY = re.compile(r"velocity(ERA5|ERAI|ECMWF|MERRA|NARR|GACOS|SET)\.h5$")


@dataclass(frozen=True)
class Velocity:
    """One file's layers by name: `velocity`, and any `error`, `heading` and `incidence`."""

    layers: dict[str, RasterFile]
    states_unit: bool
    look: dict[str, float | None]
    """The angles that it gives as one number."""


def _header(file: RasterFile) -> dict[str, Any]:
    return {field.name: getattr(file, field.name) for field in fields(RasterFile)}


@dataclass(frozen=True, kw_only=True)
class _Dataset(RasterFile):
    """A dataset of a MintPy file, with no data where its `mask` is false."""

    mask: RasterFile | None = None

    def read(self, window: Window) -> np.ndarray:
        with mintpy.opened(self.location) as (file, attributes):
            values = self.decode(mintpy.band_of(file[self.variable], attributes, ()).fetch(window))
        if self.mask:
            values[self.mask.read(window) == 0] = np.nan
        return values


@dataclass(frozen=True, kw_only=True)
class _WithoutZeros(RasterFile):
    source: RasterFile
    scattered: bool

    def read(self, window: Window) -> np.ndarray:
        around = window.pad(RIM).clip(self.extent)
        values = self.source.read(around)
        values[values == 0 if self.scattered else zero_patches(values)] = np.nan
        return np.ascontiguousarray(values[window.within(around)])


def without_zeros(file: RasterFile, scattered: bool) -> RasterFile:
    """Give the raster with no data in its patches of zeros, and in `scattered` zeros too."""
    return _WithoutZeros(**_header(file), source=file, scattered=scattered)


def _dataset(location: str, name: str, *fills: float) -> _Dataset | None:
    with mintpy.opened(location) as (file, attributes):
        if name not in file:
            return None
        header = _header(mintpy.band_of(file[name], attributes, (), *fills))
        units = file[name].attrs.get("UNIT", attributes.get("UNIT", "m/year"))
    units = units.decode() if isinstance(units, bytes) else str(units)
    return replace(_Dataset(**header), location=location, variable=name, units=units)


def _mintpy_layers(
    location: str, attributes: dict[str, str], band: str, error: str | None, fills: Sequence[float]
) -> dict[str, RasterFile]:
    name, sides = files.name(location), side_files(location)
    if _OF_A_DELAY.search(name):
        raise InputError(f"{name} is the rate of a delay, not of the ground. Give velocity.h5")
    if re.fullmatch(r"-?[\d.]+", declared := attributes.get("NO_DATA_VALUE", "")):
        fills = [*fills, float(declared)]
    velocity, doubt = (_dataset(location, n, *fills) for n in (band, error or f"{band}Std"))
    if not velocity or (error and not doubt):
        raise InputError(
            f"{name} has no dataset '{error if velocity else band}'. Give MintPy's geocoded "
            "velocity.h5, or its ifgramStack.h5 with `format: mintpy`"
        )
    if "mask" in sides:
        mask = _dataset(sides["mask"], "mask")
        if not mask or (mask.transform, mask.extent) != (velocity.transform, velocity.extent):
            raise InputError(
                f"{files.name(sides['mask'])} is no mask on the pixels of {name}. Subset it in the "
                "same way, or move it to another folder"
            )
        velocity = replace(velocity, mask=mask)
    layers: dict[str, RasterFile] = {"velocity": velocity} | ({"error": doubt} if doubt else {})
    for angle, (dataset, scale, offset) in mintpy.ANGLES.items() if "geometry" in sides else ():
        if found := _dataset(sides["geometry"], dataset, 0.0):
            layers[angle] = replace(found, scale=scale, offset=offset)
    return layers


def _velocity_band(
    location: str, wanted: int | str | None, error: str | None
) -> tuple[int | str | None, str]:
    """The band or variable that holds the velocity, and its name."""
    if files.suffix(location) == ".zarr":
        return wanted, ""
    with gdal.reading(location), gdal.open_dataset(location) as dataset:
        variables = [] if dataset.count else [n.rpartition(":")[2] for n in dataset.subdatasets]
        variables = [name for name in variables if not name.endswith(("_bnds", "_bounds"))]
        names = variables or band_names(dataset)
    if wanted is None and error and len(names) == 2:
        wanted = 2 if error.lower() in ("1", names[0].lower()) else 1
    number = choose_band(names, files.unsigned(location), "velocity", _VELOCITY, wanted)
    return names[number - 1] if variables else number, names[number - 1]


def _units_in_header(location: str | None) -> list[str]:
    if not location:
        return []
    with copies.opened(location) as file:
        return re.findall(r"^UNIT\s+(.*\S)", text_of(file), re.M)


def open_velocity(
    location: str,
    crs: str | None,
    band: int | str | None,
    error: str | None,
    units: str | None,
    positive: str | None,
    nodata: Sequence[float] | None,
) -> Velocity:
    """Read a file's header. The other arguments are the track's keys."""
    attributes: dict[str, str] = {}
    if files.suffix(location) == ".h5":
        with mintpy.opened(location) as (_, attributes):
            pass
    names = [files.name(location)]
    if {"FILE_TYPE", "X_FIRST"} & attributes.keys():
        fills = FILLS if nodata is None else nodata
        layers = _mintpy_layers(location, attributes, str(band or "velocity"), error, fills)
        layers = {name: replace(layer, crs=crs or layer.crs) for name, layer in layers.items()}
    elif not positive:
        raise InputError("it is not MintPy's, so state its sign with `positive: toward` or `away`")
    else:
        band, described = _velocity_band(location, band, error)
        names.insert(0, described)
        layers = {"velocity": open_raster(location, crs, band, nodata)}
        if error:
            layers["error"] = open_raster(
                location, crs, int(error) if error.isdigit() else error, nodata
            )
    to_mm = mm_per_unit(units) if units else None
    if not to_mm:
        beside = _units_in_header(side_files(location).get("header"))
        to_mm = stated_unit(
            [layers["velocity"].units, *layers["velocity"].stated_units, *beside], names
        )
    factors = {"velocity": (to_mm or 1) * (-1 if positive == "away" else 1)}
    if "error" in layers:
        factors["error"] = (not units and stated_unit([layers["error"].units], [])) or to_mm or 1
    for name, by in factors.items():
        layer = layers[name]
        layers[name] = replace(layer, scale=layer.scale * by, offset=layer.offset * by)
    said = Statement.of(lines_of(attributes))
    return Velocity(layers, bool(to_mm), {"heading": said.heading, "incidence": said.incidence})
