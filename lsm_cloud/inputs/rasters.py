"""One band of a raster file: its header, and any window of it as numbers or NaN."""

from __future__ import annotations

import re
import sys
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import rasterio
from affine import Affine
from pyproj import CRS
from pyproj.exceptions import CRSError
from rasterio.enums import MaskFlags
from rasterio.errors import NotGeoreferencedWarning

from lsm_cloud.errors import InputError
from lsm_cloud.grid import Window
from lsm_cloud.inputs import crs as systems
from lsm_cloud.inputs import files, units
from lsm_cloud.inputs.axes import Plane, placement, planes
from lsm_cloud.inputs.gdal import kept_dataset, open_dataset, reading
from lsm_cloud.inputs.side_files import entries, prj_system, side_text
from lsm_cloud.tiles import Located

# Such a file is refused below, with a message of our own.
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)

# What programs write for no data, often without saying so in the header.
FILLS = (-999, -999.9, -8888, -9998, -9999, -9999.9, -32767, -32768, -99999, -999999, -9999999)
HUGE = 1e20
# No ground lies outside these heights, in metres.
LOWEST, HIGHEST = -11_100.0, 8_900.0
# Cells of a site grid that are smaller than this are degrees by another name.
FINEST_ON_SITE = 0.01
RGB = {"red", "green", "blue"}
_NO_NAME = re.compile(r"((band|layer)[ _]?\d+)?", re.IGNORECASE)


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
        if self.plane and self.variable:
            if files.suffix(self.location) == ".zarr":
                from lsm_cloud.inputs.zarr_arrays import read_window
            else:
                from lsm_cloud.inputs.netcdf import read_window

            stored = read_window(self.location, self.variable, self.plane, window)
            return self.decode(stored.astype(self.dtype, copy=False))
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


def picture_error(location: str) -> InputError:
    return InputError(
        f"{files.unsigned(location)} is a picture in RGB: its bands hold colours, not heights, "
        "amounts or classes. Give the data that it was drawn from, or turn it into one band of "
        "classes in your GIS. For one colour's brightness, as an amount, ask for `band: red`."
    )


def several_steps(location: str, variable: str, count: int) -> InputError:
    return InputError(
        f"The variable '{variable}' of {files.unsigned(location)} has {count} "
        "steps in time or height. Save the one that you want, or their mean, as a file."
    )


def _colours(dataset: Any) -> list[str | None]:
    """The colour that each band shows, if the file is a picture."""
    colours: list[str | None] = []
    for text, shown, dtype in zip(
        dataset.descriptions, dataset.colorinterp, dataset.dtypes, strict=True
    ):
        # GDAL calls any three bands of bytes RGB, so a band's own name counts for more.
        name = shown.name if _NO_NAME.fullmatch(text or "") else text.lower()
        colours.append(name if name in RGB and dtype in ("uint8", "uint16") else None)
    return colours if set(colours) >= RGB else [None] * dataset.count


def _band(location: str, dataset: Any, wanted: int | str | None) -> int:
    """The place of the band that is asked for. One of a picture must be asked for by its colour."""
    colours = _colours(dataset)
    labels = [
        colour or text or "" for colour, text in zip(colours, dataset.descriptions, strict=True)
    ]
    if dataset.count == 1:
        labels = [dataset.tags(1).get("NETCDF_VARNAME", labels[0])]
    elif dataset.colorinterp[-1].name == "alpha":
        labels.pop()
    if wanted is None and all(colours[: len(labels)]):
        raise picture_error(location)
    index = choose(location, "band", wanted, labels)
    if colours[index] and isinstance(wanted, int):
        raise picture_error(location)
    return index


def _netcdf_plane(
    location: str, dataset: Any, variable: str | None, band: int | str | None
) -> dict[str, Any]:
    """What a NetCDF variable's axes add to GDAL's header, or put right in it."""
    from lsm_cloud.inputs.netcdf import variable_axes

    name = variable or dataset.tags(1).get("NETCDF_VARNAME")
    # GMT's older grids are one long row, which GDAL alone knows how to fold.
    if not name or len(axes := variable_axes(location, name)) < 2:
        return {}
    maps = planes(axes)
    if variable and len(maps) > 1:
        raise several_steps(location, variable, len(maps))
    y, x = axes[maps[0].y], axes[maps[0].x]
    found: dict[str, Any] = {"crs": systems.DEGREES} if x.is_longitude and not dataset.crs else {}
    if (maps[0].y, maps[0].x) == (len(axes) - 2, len(axes) - 1) and (
        x.values is None or not dataset.transform.is_identity
    ):
        return found
    plane = maps[choose(location, "band", band, [name] if len(maps) == 1 else [""] * len(maps))]
    placed = placement(y, x, files.unsigned(location))
    return found | {
        **{
            "variable": name,
            "plane": plane,
            "transform": placed,
            "axis_unit": x.attrs.get("units"),
        },
        **{"height": y.size, "width": x.size, "masked": False, "in_strips": False},
    }


def _gdal_header(location: str, band: int | str | None) -> dict[str, Any]:
    variable = None
    with reading(location), open_dataset(location) as dataset:
        if dataset.subdatasets and not dataset.count:
            variables = [name.rpartition(":")[2] for name in dataset.subdatasets]
            variables = [name for name in variables if not name.endswith(("_bnds", "_bounds"))]
            variable, band = variables[choose(location, "variable", band, variables)], None
    with reading(location), open_dataset(location, variable) as dataset:
        by_axes = {}
        if dataset.driver == "netCDF":
            by_axes = _netcdf_plane(location, dataset, variable, band)
        index = 0 if "plane" in by_axes else _band(location, dataset, band)
        flags = dataset.mask_flag_enums[index]
        rows, cols = dataset.block_shapes[index]
        raw = dataset.driver == "GTiff" and dataset.compression is None
        # A cut file opens well, and fails only at its end, which may be the top. A text grid is
        # read in order, since GDAL 3.10 takes for ever to skip to a row that is not there.
        top = 0 if dataset.driver in ("AAIGrid", "GRASSASCIIGrid") else dataset.height - 1
        for span in ((top, dataset.height), (0, 1)):
            dataset.read(index + 1, window=(span, (dataset.width - 1, dataset.width)))
        listed = {files.suffix(name) for name in dataset.files}
        sides = [
            entries(side_text(location, ending)) for ending in (".hdr", ".sgrd") if ending in listed
        ]
        saga = sides[-1] if ".sgrd" in listed else {}
        # A catalogue's thousands of files are not each asked for a .prj that they do not need.
        wants_prj = ".prj" in listed or not (dataset.crs and files.remote(location))
        return {
            "variable": variable,
            "band": index + 1,
            "crs": dataset.crs.to_wkt() if dataset.crs else None,
            "prj": side_text(location, ".prj") if wants_prj else "",
            "transform": dataset.transform,
            "height": dataset.height,
            "width": dataset.width,
            "dtype": dataset.dtypes[index],
            "nodata": dataset.nodatavals[index],
            "masked": MaskFlags.per_dataset in flags or MaskFlags.alpha in flags,
            "scale": dataset.scales[index] * _number(saga, "zfactor", 1),
            "offset": dataset.offsets[index] + _number(saga, "zoffset", 0),
            "metadata": [
                _band_unit(dataset, index),
                dataset.tags(index + 1),
                dataset.tags(),
                *sides,
            ],
            "bands": dataset.count,
            "picture": bool(_colours(dataset)[index]),
            "in_strips": cols == dataset.width and rows < cols and not raw,
        } | by_axes


def _number(header: Mapping[str, str], key: str, default: float) -> float:
    found = re.fullmatch(r"[-+]?\d*\.?\d+(e[-+]?\d+)?", header.get(key, "").replace(",", "."))
    return float(found[0]) if found else default


def _band_unit(dataset: Any, index: int) -> dict[str, str]:
    """GDAL gives a band the unit of the vertical CRS, which says nothing of other values."""
    vertical = units.vertical_units(CRS(dataset.crs.to_wkt())) if dataset.crs else ()
    return {} if dataset.units[index] in vertical else {"units": dataset.units[index]}


def _system_and_units(header: dict[str, Any], crs: str | None, shown: str) -> dict[str, Any]:
    """The CRS and the units, from the `metadata` and `prj` that this takes out of a header."""
    metadata, prj = header.pop("metadata"), header.pop("prj", "").strip()
    system = systems.parse(crs or header["crs"] or (prj and prj_system(prj, shown)), shown)
    # A `crs` that is given for the place alone leaves the file's own vertical system in force.
    vertical = units.vertical_units(system) if crs else ()
    if not vertical:
        for text in filter(None, (header["crs"], prj)):
            with suppress(CRSError):
                vertical += units.vertical_units(CRS(text))
    stated, transform = units.value_units(*metadata), header["transform"]
    if units.metres_in(header.pop("axis_unit", None) or "") == 1000 and not system.is_geographic:
        transform = Affine.scale(1000 / systems.unit_metres(system)) * transform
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
        from lsm_cloud.inputs.zarr_arrays import zarr_header

        header = zarr_header(location, band)
    else:
        header = _gdal_header(location, band)
    if header["transform"].is_identity or header["transform"].is_degenerate:
        raise InputError(
            f"{shown} does not say where it lies: it has no georeferencing and no CRS. "
            "Keep its world file beside it, or export it again from your GIS."
        )
    header |= _system_and_units(header, crs, shown)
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
    if CRS(file.crs).is_geographic and (np.abs(y).max() > 101 or np.abs(x).max() > 401):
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
    said = file.stated_units or units.stated([stated.get("unit")])
    return replace(file, units=said[0] if said else "", stated_units=said, stack_epsg=epsg)
