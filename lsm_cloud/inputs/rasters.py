"""One band of a raster file: its header, and any window of it as numbers or NaN."""

from __future__ import annotations

import re
import sys
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import rasterio
from affine import Affine
from rasterio.enums import MaskFlags
from rasterio.errors import NotGeoreferencedWarning

from lsm_cloud.errors import InputError
from lsm_cloud.grid import Window
from lsm_cloud.inputs import crs as systems
from lsm_cloud.inputs import files
from lsm_cloud.inputs.gdal import kept_dataset, open_dataset, reading
from lsm_cloud.tiles import Located

# Such a file is refused below, with a message of our own.
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)

# What programs write for no data, often without saying so in the header.
FILLS = (-999, -999.9, -8888, -9998, -9999, -9999.9, -32767, -32768, -99999, -999999, -9999999)
HUGE = 1e20
# No ground lies outside these heights, in metres.
LOWEST, HIGHEST = -11_100.0, 8_900.0
METRES_PER_UNIT = {"m": 1.0, "met": 1.0, "ft": 0.3048, "f": 0.3048, "us": 1200 / 3937}
METRES_PER_UNIT |= {"cm": 0.01, "cent": 0.01, "dm": 0.1, "deci": 0.1, "mm": 0.001, "km": 1000.0}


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
    in_strips: bool
    """Whether a part of a row costs as much to read as the whole."""
    bands: int = 1
    stack_epsg: int | None = None
    """The EPSG code of a STAC item that is read through stackstac."""

    @property
    def extent(self) -> Window:
        return Window(0, 0, self.height, self.width)

    def outline(self, points: int = 33) -> tuple[np.ndarray, np.ndarray]:
        """The x and y of points in a ring along the four edges."""
        along = np.linspace(0, 1, points)
        ring = np.concatenate([along, np.ones(points), along[::-1], np.zeros(points)])
        cols, rows = ring * self.width, np.roll(ring, points) * self.height
        a, b, c, d, e, f = self.transform[:6]
        return a * cols + b * rows + c, d * cols + e * rows + f

    def read(self, window: Window) -> np.ndarray:
        """A window that lies inside the file, as float32 with NaN for no data."""
        if files.suffix(self.location) == ".zarr":
            from lsm_cloud.inputs.zarr_arrays import read_window

            return self.decode(read_window(self.location, self.variable, window))
        part = rasterio.windows.Window(window.col, window.row, window.width, window.height)
        with kept_dataset(self.location, self.variable) as dataset:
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


def choose(location: str, what: str, wanted: int | str | None, names: Sequence[str]) -> int:
    """The place in `names` of the band or variable that the key `band` asks for."""
    folded = [name.casefold() for name in names]
    if wanted is None and len(names) == 1:
        return 0
    if isinstance(wanted, int) and 1 <= wanted <= len(names):
        return wanted - 1
    if isinstance(wanted, str) and wanted.casefold() in folded:
        return folded.index(wanted.casefold())
    listed = ", ".join(name or str(index + 1) for index, name in enumerate(names[:20]))
    lacks = "" if wanted is None else f"no {what} '{wanted}' among its "
    raise InputError(
        f"{files.unsigned(location)} has {lacks}{len(names)} {what}s ({listed}). "
        "Choose one with the key `band`."
    )


def _require_whole_netcdf(location: str) -> None:
    """The netCDF library reads zeros past the end of a cut file in the classic format."""
    from scipy.io import netcdf_file

    with files.opened(location) as file:
        classic = file.read(4) in (b"CDF\x01", b"CDF\x02")
    if classic and not files.remote(location):
        try:
            netcdf_file(location, mmap=True).close()
        except (ValueError, IndexError):
            raise files.unreadable(location, "it is cut short") from None


def _gdal_header(location: str, band: int | str | None) -> dict[str, Any]:
    variable = None
    with reading(location), open_dataset(location) as dataset:
        if dataset.driver == "netCDF":
            _require_whole_netcdf(location)
        if dataset.subdatasets and not dataset.count:
            variables = [name.rpartition(":")[2] for name in dataset.subdatasets]
            variables = [name for name in variables if not name.endswith(("_bnds", "_bounds"))]
            variable, band = variables[choose(location, "variable", band, variables)], None
    with reading(location), open_dataset(location, variable) as dataset:
        labels = [text or "" for text in dataset.descriptions]
        if dataset.count == 1:
            labels = [dataset.tags(1).get("NETCDF_VARNAME", labels[0])]
        elif dataset.colorinterp[-1].name == "alpha":
            labels.pop()
        if variable and dataset.count > 1:
            raise InputError(
                f"The variable '{variable}' of {files.unsigned(location)} has {dataset.count} "
                "steps in time or height. Save the one that you want, or their mean, as a file."
            )
        index = choose(location, "band", band, labels)
        flags = dataset.mask_flag_enums[index]
        in_degrees = any(text == "degrees_east" for text in dataset.tags().values())
        rows, cols = dataset.block_shapes[index]
        raw = dataset.driver == "GTiff" and dataset.compression is None
        # A cut file opens well, and fails only at its end, which may be the top. A text grid is
        # read in order, since GDAL 3.10 takes for ever to skip to a row that is not there.
        top = 0 if dataset.driver in ("AAIGrid", "GRASSASCIIGrid") else dataset.height - 1
        for span in ((top, dataset.height), (0, 1)):
            dataset.read(index + 1, window=(span, (dataset.width - 1, dataset.width)))
        return {
            "variable": variable,
            "band": index + 1,
            "crs": dataset.crs.to_wkt() if dataset.crs else in_degrees and systems.DEGREES,
            "transform": dataset.transform,
            "height": dataset.height,
            "width": dataset.width,
            "dtype": dataset.dtypes[index],
            "nodata": dataset.nodatavals[index],
            "masked": MaskFlags.per_dataset in flags or MaskFlags.alpha in flags,
            "scale": dataset.scales[index],
            "offset": dataset.offsets[index],
            "units": dataset.units[index] or dataset.tags(index + 1).get("units", ""),
            "bands": dataset.count,
            "in_strips": cols == dataset.width and rows < cols and not raw,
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
        from lsm_cloud.inputs.zarr_arrays import zarr_header

        header = zarr_header(location, band)
    else:
        header = _gdal_header(location, band)
    if header["transform"].is_identity or header["transform"].is_degenerate:
        raise InputError(
            f"{shown} does not say where it lies: it has no georeferencing and no CRS. "
            "Keep its world file beside it, or export it again from your GIS."
        )
    system = systems.parse(crs or header["crs"], shown)
    heights = [axis.unit_name for axis in system.axis_info if axis.direction == "up"]
    header |= {
        "crs": sys.intern(system.to_2d().to_wkt()),
        "units": header["units"] or "".join(heights),
    }
    declared, dtype = header.pop("nodata"), np.dtype(header["dtype"])
    fills = list(FILLS if nodata is None else nodata)
    if nodata is None and dtype.kind in "iu" and dtype.itemsize > 1:
        fills += [np.iinfo(dtype).max, *([np.iinfo(dtype).min] if dtype.kind == "i" else [])]
    if declared is not None:
        fills.append(declared)
    if dtype == np.float32:
        fills = [float(np.float32(fill)) for fill in fills if abs(fill) < HUGE]
    file = RasterFile(
        location=location,
        fills=tuple(map(float, fills)),
        declares_nodata=declared is not None or header["masked"],
        zeros_are_ground=nodata is not None,
        **header,
    )
    x, y = file.outline(2)
    if system.is_geographic and (np.abs(y).max() > 101 or np.abs(x).max() > 401):
        raise InputError(
            f"{shown} is said to be in degrees ({systems.describe(system)}), but reaches "
            f"x {x.max():.0f}, y {y.max():.0f}. Give its true system with the key `crs`."
        )
    return file


def as_item(file: RasterFile, stated: Mapping[str, Any]) -> RasterFile:
    """The file as a STAC asset, with what its item has `stated` where the header is silent."""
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
    return replace(file, units=file.units or stated.get("unit", ""), stack_epsg=epsg)


def in_metres(file: RasterFile, units: str | None) -> RasterFile:
    """A DEM file whose values are read as metres."""
    factor = _metres_per_unit(file, units)
    return replace(file, scale=file.scale * factor, offset=file.offset * factor)


def _metres_per_unit(file: RasterFile, units: str | None) -> float:
    word = re.sub(r"[^a-z].*", "", (units or file.units).lower())
    word = {"feet": "f", "foot": "f", "ftus": "us", "international": "f"}.get(word, word)
    for start in (word, word[:3], word[:4]):
        if start in METRES_PER_UNIT:
            return METRES_PER_UNIT[start]
    system = systems.parse(file.crs, file.location)
    axis = system.axis_info[0]
    if system.is_projected and axis.unit_conversion_factor != 1:
        raise InputError(
            f"The DEM {files.unsigned(file.location)} has its cells in {axis.unit_name} units and "
            "does not state the unit of its heights. Add `units: feet` or `units: metres`."
        )
    return 1.0
