"""Read a DEM's files in metres, whatever unit they state."""

import math
from collections.abc import Sequence
from dataclasses import replace

from pyproj import CRS

from lsm_cloud.errors import InputError
from lsm_cloud.geo.crs import is_geographic, unit_metres
from lsm_cloud.io.files import unsigned
from lsm_cloud.io.rasters.band_choice import picture_error
from lsm_cloud.io.rasters.raster_file import RasterFile
from lsm_cloud.io.rasters.units import metres_in

_MEND = "Give the unit of its heights: `units: feet` or `units: metres`, for example."


def in_metres(files: Sequence[RasterFile], units: str | None) -> list[RasterFile]:
    """Scale the files' values to metres. `units` overrides what they state."""
    for file in files:
        if file.picture:
            raise picture_error(file.location)
    factors = [metres_in(units) if units else _stated_factor(file) for file in files]
    if None in factors and set(factors) - {None, 1}:
        raise InputError(
            f"The DEM {unsigned(files[factors.index(None)].location)} does not state its unit, "
            f"and others of its files are not in metres. {_MEND}"
        )
    return [
        replace(file, scale=file.scale * (factor or 1), offset=file.offset * (factor or 1))
        for file, factor in zip(files, factors, strict=True)
    ]


def _stated_factor(file: RasterFile) -> float | None:
    """Give the metres in the unit that a file states, or None if it states none."""
    shown = unsigned(file.location)
    factors: dict[str, float] = {}
    for unit in (*file.height_units, *file.stated_units):
        if (factor := metres_in(unit)) is None:
            raise InputError(f"The DEM {shown} has the unit '{unit}', no known length. {_MEND}")
        factors[unit] = factor
    # The international and the survey foot are one for this purpose.
    if factors and not math.isclose(min(factors.values()), max(factors.values()), rel_tol=1e-4):
        listed = " and ".join(f"'{unit}'" for unit in factors)
        raise InputError(f"The DEM {shown} and its side files state the units {listed}. {_MEND}")
    if factors:
        return next(iter(factors.values()))
    if not is_geographic(file.crs) and unit_metres(file.crs) != 1:
        axis = CRS(file.crs).axis_info[0]
        raise InputError(
            f"The DEM {shown} has its cells in {axis.unit_name} units and "
            "does not state the unit of its heights. Add `units: feet` or `units: metres`."
        )
    return None
