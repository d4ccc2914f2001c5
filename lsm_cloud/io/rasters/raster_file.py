"""One band of a raster file: its header, and any window of it as numbers or NaN."""

import re
import sys
from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import rasterio
from affine import Affine

from lsm_cloud.errors import InputError
from lsm_cloud.geo import crs as systems
from lsm_cloud.geo.grid import Window, transformed
from lsm_cloud.io import files
from lsm_cloud.io.files import Located
from lsm_cloud.io.gdal import kept_dataset
from lsm_cloud.io.rasters import units
from lsm_cloud.io.rasters.axes import Plane
from lsm_cloud.io.rasters.gdal_header import gdal_header
from lsm_cloud.io.rasters.side_files import entries, prj_system

# What programs write for no data, often without saying so in the header.
FILLS = (-999, -999.9, -8888, -9998, -9999, -9999.9, -32767, -32768, -99999, -999999, -9999999)
HUGE = 1e20
# No ground lies outside these heights, in metres.
LOWEST, HIGHEST = -11_100.0, 8_900.0
# Cells of a site grid that are smaller than this are degrees by another name.
FINEST_ON_SITE = 0.01


@dataclass(frozen=True)
class RasterFile(Located):
    """Where a band lies on the ground, and how its stored values become numbers."""

    variable: str | None
    band: int
    crs: str
    transform: Affine
    height: int
    width: int
    dtype: str
    fills: tuple[float, ...]
    """The stored values that mean no data."""
    declares_nodata: bool
    zeros_are_ground: bool
    """Whether the user has listed the fill values, so that none is to be inferred."""
    masked: bool
    """Whether the file has a mask or an alpha band."""
    scale: float
    offset: float
    units: str
    """The unit of the values: the first of `stated_units`, or nothing."""
    in_strips: bool
    """Whether a part of a row costs as much to read as the whole."""
    bands: int = 1
    stack_epsg: int | None = None
    """The EPSG code of a STAC item that is read through stackstac."""
    stated_units: tuple[str, ...] = ()
    """Every unit that the file or its side files state for the values."""
    height_units: tuple[str, ...] = ()
    """Every unit that they state for heights alone, as a vertical CRS does."""
    picture: bool = False
    """Whether the band is one colour of a picture."""
    plane: Plane | None = None
    """Where the map lies within a variable that is not read through GDAL."""
    read_plane: Callable[[str, str, Plane, Window], np.ndarray] | None = None
    flags: tuple[str, str] = ("", "")
    """The `flag_values` and `flag_meanings` by which the CF conventions name classes."""

    @property
    def extent(self) -> Window:
        return Window(0, 0, self.height, self.width)

    def outline(self, points: int = 33) -> tuple[np.ndarray, np.ndarray]:
        """Give the x and y of points in a ring along the four edges."""
        along = np.linspace(0, 1, points)
        ring = np.concatenate([along, np.ones(points), along[::-1], np.zeros(points)])
        cols, rows = ring * self.width, np.roll(ring, points) * self.height
        return transformed(self.transform, cols, rows)

    def read(self, window: Window) -> np.ndarray:
        """Read a window that lies inside the file, as float32 with NaN for no data."""
        if self.plane and self.read_plane:
            stored = self.read_plane(self.location, str(self.variable), self.plane, window)
            return self.decode(stored.astype(self.dtype, copy=False))
        part = rasterio.windows.Window(window.col, window.row, window.width, window.height)
        with kept_dataset(self.location, self.variable, window) as dataset:
            values = self.decode(dataset.read(self.band, window=part))
            if self.masked:
                values[dataset.read_masks(self.band, window=part) == 0] = np.nan
        return values

    def decode(self, stored: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore", invalid="ignore"):
            plain = self.scale == 1 and self.offset == 0
            values = stored if plain else stored * np.float64(self.scale) + self.offset
            values = values.astype(np.float32, copy=False)
            # Most windows hold no fill, which their range shows at little cost.
            low, high = (float(end.reduce(stored, None)) for end in (np.fmin, np.fmax))
            fills = [fill for fill in self.fills if low <= fill <= high]
            if low < -HUGE or high > HUGE:
                values[np.abs(stored) > HUGE] = np.nan
            for fill in fills:
                values[stored == fill] = np.nan
        return values


def _system_and_units(header: dict[str, Any], crs: str | None, shown: str) -> dict[str, Any]:
    """Settle the CRS and the units, from the `metadata` and `prj` taken out of a header."""
    metadata, prj = header.pop("metadata"), header.pop("prj", "").strip()
    own = header["crs"]
    # Some formats claim a site grid for want of any system.
    if prj and not crs and (not own or systems.is_site_grid(own)):
        own = prj_system(prj, shown)
    system = systems.parse(crs or own, shown)
    # A `crs` that is given for the place alone leaves the file's own vertical system in force.
    vertical = units.vertical_units(crs or "") or (
        units.vertical_units(header["crs"] or "") + units.vertical_units(prj)
    )
    stated, transform = units.value_units(*metadata), header["transform"]
    if units.metres_in(header.pop("axis_unit", None) or "") == 1000 and not system.is_geographic:
        transform = Affine.scale(1000 / systems.unit_metres(system)) @ transform
    return {
        "crs": sys.intern(system.to_2d().to_wkt()),
        "transform": transform,
        "units": stated[0] if stated else "",
        "stated_units": stated,
        "height_units": vertical + units.height_units(*metadata, entries(prj)),
    }


def open_raster(
    location: str,
    crs: str | None = None,
    band: int | str | None = None,
    nodata: Sequence[float] | None = None,
) -> RasterFile:
    """Read a file's header. `nodata` replaces the usual fill values, not the declared one."""
    shown = files.unsigned(location)
    if files.suffix(location) == ".zarr":
        # xarray and zarr are slow to import, and few studies need them.
        from lsm_cloud.io.rasters.zarr_arrays import zarr_header

        header = zarr_header(location, band)
    else:
        header = gdal_header(location, band)
    if header["transform"].is_identity or header["transform"].is_degenerate:
        raise InputError(
            f"{shown} does not say where it lies: it has no georeferencing and no CRS. "
            "Keep its world file beside it, or export it again from your GIS."
        )
    # The CF conventions allow a `missing_value` beside the fill value.
    tags = ChainMap(*header["metadata"])
    missing = re.findall(r"-?\d[\d.]*(?:e[-+]?\d+)?", str(tags.get("missing_value")))
    declared = [float(value) for value in (header.pop("nodata"), *missing) if value is not None]
    header |= _system_and_units(header, crs, shown)
    dtype = np.dtype(header["dtype"])
    fills = [*(FILLS if nodata is None else nodata), *declared]
    if nodata is None and dtype.kind in "iu" and dtype.itemsize > 1:
        fills += [np.iinfo(dtype).max, *([np.iinfo(dtype).min] if dtype.kind == "i" else [])]
    if dtype == np.float32:
        fills = [float(np.float32(fill)) for fill in fills if abs(fill) < HUGE]
    file = RasterFile(
        location=location,
        fills=tuple(map(float, fills)),
        declares_nodata=bool(declared) or header["masked"],
        zeros_are_ground=nodata is not None,
        flags=(str(tags.get("flag_values", "")), str(tags.get("flag_meanings", ""))),
        **header,
    )
    x, y = file.outline(2)
    if systems.is_geographic(file.crs) and (np.abs(y).max() > 101 or np.abs(x).max() > 401):
        raise InputError(
            f"{shown} is said to be in degrees ({systems.describe(file.crs)}), but reaches "
            f"x {x.max():.0f}, y {y.max():.0f}. Give its true system with the key `crs`."
        )
    fine = abs(file.transform.determinant) < FINEST_ON_SITE**2
    if systems.is_site_grid(file.crs) and fine and np.abs(y).max() <= 90 and np.abs(x).max() <= 360:
        raise InputError(
            f"{shown} is said to be on a site grid, but its coordinates look like degrees. "
            "Give its true system with the key `crs`, such as `crs: EPSG:4326`."
        )
    return file


def as_item(file: RasterFile, stated: Mapping[str, Any]) -> RasterFile:
    """Add to an asset's header what its STAC item has `stated`, where the file is silent."""
    if "nodata" in stated:
        file = replace(file, fills=(*file.fills, float(stated["nodata"])), declares_nodata=True)
    if (file.scale, file.offset) == (1, 0):
        file = replace(file, scale=stated.get("scale", 1), offset=stated.get("offset", 0))
    _, b, _, d, e, _ = file.transform[:6]
    authority, _, number = (systems.code(file.crs) or "").partition(":")
    # stackstac takes one band, north up, in an EPSG system, and knows no fsspec credentials.
    fits = file.bands == 1 and b == d == 0 and e < 0 and authority == "EPSG" and not file.variable
    fits &= files.on_the_web(file.location) and np.can_cast(file.dtype, np.float32)
    epsg = int(number) if fits else None
    said = file.stated_units or units.stated([stated.get("unit")])
    return replace(file, units=said[0] if said else "", stated_units=said, stack_epsg=epsg)
