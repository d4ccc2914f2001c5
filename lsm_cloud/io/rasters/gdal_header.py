"""The header of a raster that GDAL reads, with what its side files and its axes add."""

import re
from collections.abc import Mapping
from typing import Any

from affine import Affine
from rasterio.enums import MaskFlags

from lsm_cloud.geo.crs import DEGREES
from lsm_cloud.io import files
from lsm_cloud.io.gdal import open_dataset
from lsm_cloud.io.gdal_files import reading
from lsm_cloud.io.rasters import netcdf, units
from lsm_cloud.io.rasters.axes import plane_header, planes
from lsm_cloud.io.rasters.band_choice import band_colours, choose, choose_band, several_steps
from lsm_cloud.io.rasters.band_xml import first_source
from lsm_cloud.io.rasters.side_files import entries, side_text, xml_units

# The side file in which a format may state a unit that GDAL does not pass on.
HEADERS = {"ENVI": ".hdr", "EHdr": ".hdr", "SAGA": ".sgrd"}


def gdal_header(location: str, band: int | str | None) -> dict[str, Any]:
    """Read a `RasterFile`'s fields, and the fills, `metadata` and `prj` that give the rest."""
    variable = None
    with reading(location), open_dataset(location) as dataset:
        if variables := variables_of(dataset):
            # A variable in a group goes by its own name, unless another group has one too.
            names = [name.rpartition("/")[2] for name in variables]
            names = variables if len(set(names)) < len(names) or band in variables else names
            variable, band = variables[choose(location, "variable", band, names)], None
        elif dataset.driver == "HDF5Image" and dataset.transform.is_identity:
            # Only GDAL's NetCDF driver reads coordinates.
            variable = netcdf.only_variable(location)
    with reading(location), open_dataset(location, variable) as dataset:
        by_axes = {}
        if dataset.driver == "netCDF":
            by_axes = _by_axes(location, dataset, variable, band)
        colours = [None] if "plane" in by_axes else band_colours(dataset)
        index = 0 if "plane" in by_axes else choose_band(location, dataset, colours, band)
        flags = dataset.mask_flag_enums[index]
        rows, cols = dataset.block_shapes[index]
        raw = dataset.driver == "GTiff" and dataset.compression is None
        # A cut file opens well, and fails only at its end, which may be the top. A text grid is
        # read in order, since GDAL 3.10 takes for ever to skip to a row that is not there.
        top = 0 if dataset.driver in ("AAIGrid", "GRASSASCIIGrid") else dataset.height - 1
        for span in ((top, dataset.height), (0, 1)):
            dataset.read(index + 1, window=(span, (dataset.width - 1, dataset.width)))
        ending = HEADERS.get(dataset.driver)
        side = entries(side_text(location, ending)) if ending else {}
        saga = side if dataset.driver == "SAGA" else {}
        source = first_source(location, dataset, index + 1)
        header = {
            "variable": variable,
            "band": index + 1,
            "crs": dataset.crs.to_wkt() if dataset.crs else None,
            "prj": side_text(location, ".prj"),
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
                {"description": dataset.descriptions[index]},
                side,
                entries(side_text(location, ".rsc")),
                xml_units(side_text(location, ".xml")),
            ],
            "bands": dataset.count,
            "picture": bool(colours[index]),
            "in_strips": cols == dataset.width and rows < cols and not raw,
        } | by_axes
    # A VRT is often built without its sources' unit.
    if source and not any(
        find(*header["metadata"]) for find in (units.value_units, units.height_units)
    ):
        inner = gdal_header(*source)
        if (inner["scale"], inner["offset"]) == (header["scale"], header["offset"]):
            header["metadata"] += [*inner["metadata"], entries(inner["prj"])]
    return header


def variables_of(dataset: Any) -> list[str]:
    """List the variables of a file that has no bands of its own, less the bounds of its axes."""
    names = [] if dataset.count else [name.rpartition(":")[2] for name in dataset.subdatasets]
    return [name for name in names if not name.endswith(("_bnds", "_bounds"))]


def _number(header: Mapping[str, str], key: str, default: float) -> float:
    found = re.fullmatch(r"[-+]?\d*\.?\d+(e[-+]?\d+)?", header.get(key, "").replace(",", "."))
    return float(found[0]) if found else default


def _band_unit(dataset: Any, index: int) -> dict[str, str]:
    """Give a band's unit, unless GDAL has only copied it from the vertical CRS."""
    vertical = units.vertical_units(dataset.crs.to_wkt()) if dataset.crs else ()
    return {} if dataset.units[index] in vertical else {"units": dataset.units[index]}


def _by_axes(
    location: str, dataset: Any, variable: str | None, band: int | str | None
) -> dict[str, Any]:
    """Give what a NetCDF variable's axes add to GDAL's header, or put right in it."""
    name = variable or dataset.tags(1).get("NETCDF_VARNAME")
    # GMT's older grids are one long row, which GDAL alone knows how to fold.
    if not name or len(axes := netcdf.variable_axes(location, name)) < 2:
        return {}
    maps = planes(axes)
    if variable and len(maps) > 1:
        raise several_steps(location, variable, len(maps))
    y, x = axes[maps[0].y], axes[maps[0].x]
    found: dict[str, Any] = {"axis_unit": x.attrs.get("units")}
    if x.is_longitude and not dataset.crs:
        found["crs"] = DEGREES
    in_order = (maps[0].y, maps[0].x) == (len(axes) - 2, len(axes) - 1)
    if in_order and x.values is None:
        return found
    header = plane_header(axes, maps[0], files.unsigned(location))
    if in_order and _same_cells(dataset.transform, header["transform"], y.size):
        return found
    plane = maps[choose(location, "band", band, [name] if len(maps) == 1 else [""] * len(maps))]
    return found | header | {"variable": name, "plane": plane, "read_plane": netcdf.read_window}


def _same_cells(gdal: Affine, own: Affine, height: int) -> bool:
    """Tell whether GDAL, which turns a variable north up, has put it at its coordinates."""
    north = max(own.f, own.f + own.e * height)
    gaps = (gdal.c - own.c) / own.a, (gdal.f - north) / own.e
    return not gdal.is_identity and max(map(abs, gaps)) < 0.1
