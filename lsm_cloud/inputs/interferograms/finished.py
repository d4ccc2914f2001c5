"""A velocity that another program has finished, as a raster or as a table of points."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import shapely

from lsm_cloud.errors import InputError
from lsm_cloud.grid import Grid
from lsm_cloud.inputs import fields
from lsm_cloud.inputs.features import Features
from lsm_cloud.inputs.inventory import project, whereabouts
from lsm_cloud.inputs.rasters import FILLS, RasterFile, open_raster

MM_PER_UNIT = {"m": 1.0, "milli": 1.0, "c": 10.0, "centi": 10.0, "": 1000.0}
_PER_YEAR = re.compile(r"(m|milli|c|centi|)m(?:et(?:re|er)s?)?(?:(?:per)?(?:years?|yr?|a)1?)?")
# Degrees of heading. Along one track it changes by a few.
ONE_PASS = 45
# EGMS's names for the look geometry of each point.
LOOK_COLUMNS = {"heading": "trackangle", "incidence": "incidenceangle"}
LOOK_NAMES = re.compile("|".join(LOOK_COLUMNS.values()))


def mm_per_unit(units: str | None) -> float:
    """The mm/year in a unit such as `m/yr`, `cm a-1` or `metres per year`; 1 if none is given."""
    if not (found := _PER_YEAR.fullmatch(fields.fold(units or "mm"))):
        raise InputError(
            f"its unit '{units}' is no length per year. If the file is mistaken, give the track's "
            "`units`: mm/year, cm/year or m/year"
        )
    return MM_PER_UNIT[found[1]]


def open_velocity(
    location: str, crs: str | None, error: str | None, units: str | None, sign: int
) -> dict[str, RasterFile]:
    """The `velocity` in the first band and any `error`, read as mm/year toward the satellite."""
    velocity = open_raster(location, crs, 1)
    factor = mm_per_unit(units or velocity.units)
    bands = {"velocity": (velocity, sign * factor)}
    if error:
        bands["error"] = (
            open_raster(location, crs, int(error) if error.isdigit() else error),
            factor,
        )
    return {
        name: replace(band, scale=band.scale * by, offset=band.offset * by)
        for name, (band, by) in bands.items()
    }


def bin_points(
    features: Features, velocity: str, error: str | None, to_mm: float, grid: Grid
) -> pd.DataFrame:
    """The `row`, `col`, mean `velocity`, its `error` and any look angles of pixels with points.

    `to_mm` turns the column's values into mm/year toward the satellite.
    """
    table, named = features.table, {fields.fold(name): name for name in features.table}
    sources = {"velocity": velocity, "error": error}
    sources |= {angle: named.get(name) for angle, name in LOOK_COLUMNS.items()}
    columns = {}
    for name, source in sources.items():
        if source:
            values = fields.strict_numbers(table[source], features.shown)
            columns[name] = np.where(np.isin(values, FILLS) | np.isinf(values), np.nan, values)
    columns["velocity"] *= to_mm
    if error:
        columns["error"] *= abs(to_mm)
    if "heading" in columns:
        # Tables write 348 or -12, and no polar orbit flies due west.
        columns["heading"] = (columns["heading"] + 90) % 360 - 90
    corners = shapely.bounds(project(features, grid).shapes)
    x, y = (corners[:, :2] + corners[:, 2:]).T / 2
    kept = np.isfinite(x + y + columns["velocity"])
    rows, cols = grid.locate(x[kept], y[kept])
    points = pd.DataFrame(columns)[kept].assign(row=rows, col=cols)[grid.extent.holds(rows, cols)]
    if points.empty:
        raise InputError(f"No point with a velocity is in the study. {whereabouts(features, grid)}")
    if "heading" in points and points["heading"].max() - points["heading"].min() > ONE_PASS:
        raise InputError(
            f"{features.shown} mixes ascending and descending points. Make each a track of its own"
        )
    # Neighbouring points share their delay, so a mean is taken as no surer than one of them.
    return points.sort_values(list(points)).groupby(["row", "col"], as_index=False).mean()
