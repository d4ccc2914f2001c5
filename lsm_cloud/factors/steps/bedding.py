"""Slope structure, from the attitude of the beds as rasters or as field readings."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from lsm_cloud.engine.job import Job
from lsm_cloud.engine.passes import Summaries, Summary, write_rasters
from lsm_cloud.errors import InputError
from lsm_cloud.factors.catalogue import CATALOGUE
from lsm_cloud.factors.settings import Bedding, BeddingPoints
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.inputs.sources import features_of, identify_features
from lsm_cloud.inputs.steps.layers import find_raster, nearest_values
from lsm_cloud.io.files import unsigned
from lsm_cloud.store import Raster
from lsm_cloud.terrain import classes

if TYPE_CHECKING:
    from lsm_cloud.terrain.bedding import Readings

REVISION = 2
# Readings that all lie further than this from the grid say nothing about it.
FURTHEST_METRES = 10_000


def inspect(bedding: Bedding, grid: Grid) -> list[str]:
    """The problems that the readings or the rasters' headers show. Nothing is written."""
    problems = []
    for given in (bedding.points, bedding.dip, bedding.dip_direction):
        try:
            if isinstance(given, BeddingPoints):
                _read(given, grid)
            elif given:
                find_raster(given, grid).describe()
        except InputError as error:
            problems.append(str(error))
    return problems


def slope_structure(job: Job, area: Raster, bedding: Bedding, *ground: Raster) -> Raster:
    """The classes of slope structure, given the rasters of the ground's slope and aspect."""
    name, rasters = "slope_structure", {"dip": bedding.dip, "dip_direction": bedding.dip_direction}
    if bedding.points:
        beds, paths = _interpolated(job, area, bedding.points), [bedding.points.path]
    else:
        beds = job.need([nearest_values(area, k, given) for k, given in rasters.items() if given])
        paths = [given.stac or given.path for given in rasters.values() if given]
    shown = " and ".join(map(unsigned, paths))
    artefact = job.artefact(name, REVISION, ground, beds, bedding.limits, bedding.level)
    raster = area.like(artefact, name, **CATALOGUE[name].attrs)

    def finish(summaries: Summaries) -> dict[str, Any]:
        tiles = list(summaries)
        if not bedding.points:
            dips, directions = np.concatenate([tile["extremes"] for tile in tiles], axis=1)
            _require_degrees(dips, directions, shown)
        return {"lost": sum(int(tile["lost"]) for tile in tiles)}

    task = partial(_structure_tile, raster, [*ground, *beds], bedding.limits, bedding.level)
    write_rasters(job.runner, name, [raster], task, finish)
    if lost := artefact.facts["lost"]:
        share = lost / area.artefact.facts["cells"]
        job.notes.append(f"The bedding is missing on {lost:,} cells, {share:.1%} of the area.")
    return raster


def _structure_tile(
    raster: Raster, parents: Sequence[Raster], limits: Sequence[float], level: float, tile: Window
) -> Summary:
    slope, aspect, dip, direction = (parent.read(tile) for parent in parents)
    codes = classes.slope_structure(slope, aspect, dip, direction, limits, level)
    raster.write(tile, codes)
    extremes = [[end.reduce(part, None) for end in (np.fmin, np.fmax)] for part in (dip, direction)]
    return {"lost": np.count_nonzero(np.isnan(codes) & ~np.isnan(slope)), "extremes": extremes}


def _require_degrees(dips: np.ndarray, directions: np.ndarray, shown: str) -> None:
    dips, directions = dips[~np.isnan(dips)], directions[~np.isnan(directions)]
    if not (dips.size and directions.size):
        raise InputError(
            f"The bedding in {shown} gives no dip and dip direction for the study area. "
            "Check its values, and its coordinate system (the key `crs`)."
        )
    for what, values, low, high in (("dip", dips, 0, 90), ("bearing", directions, -180, 360)):
        if (wrong := values[(values < low) | (values > high)]).size:
            raise InputError(
                f"The bedding in {shown} has a {what} of {wrong[0]:g}, outside {low} to {high} "
                "degrees. Check that the two are not swapped, and mark unknown values as no data."
            )
    if 0 < dips.max() < 1.571 and abs(directions).max() < 6.284:
        raise InputError(
            f"The bedding in {shown} seems to be in radians: its dips reach only {dips.max():.2f} "
            f"and its bearings {directions.max():.2f}. Convert both to degrees."
        )


def _interpolated(job: Job, area: Raster, points: BeddingPoints) -> list[Raster]:
    """The rasters of dip and dip direction."""
    fields = points.dip, points.dip_direction, points.strike
    artefact = job.artefact("bedding", REVISION, area, identify_features(points, job.store), fields)
    rasters = [area.like(artefact, name, units="degrees") for name in ("dip", "dip_direction")]
    if not artefact.done:
        job.store.require_writable()
        readings, notes = _read(points, area.grid)
        task = partial(_attitude_tile, readings, rasters)
        write_rasters(job.runner, "bedding", rasters, task, lambda _: {"notes": notes})
    job.notes += artefact.facts["notes"]
    return rasters


def _attitude_tile(readings: Readings, rasters: Sequence[Raster], tile: Window) -> None:
    for raster, values in zip(rasters, readings.attitude(rasters[0].grid, tile), strict=True):
        raster.write(tile, values)


def _read(points: BeddingPoints, grid: Grid) -> tuple[Readings, list[str]]:
    """The readings that can be used, and the notes on the others and on their datum."""
    import shapely

    from lsm_cloud.geo.datums import datum_notes
    from lsm_cloud.io.values.fields import strict_numbers
    from lsm_cloud.terrain.bedding import Readings

    fields = points.dip, points.strike or points.dip_direction
    features = features_of(points, fields)
    notes = datum_notes("bedding", [features.crs], grid)
    features = features.on(grid)
    dip, direction = (strict_numbers(features.table[name], features.shown) for name in fields)
    # Level beds are often written down with no direction.
    direction = np.where(dip == 0, 0, direction)
    usable = (features.dimensions >= 0) & ~np.isnan(dip + direction)
    places = shapely.centroid(features.shapes[usable])
    dip, direction = dip[usable], direction[usable]
    _require_degrees(dip, direction, features.shown)
    if not shapely.dwithin(shapely.box(*grid.bounds(grid.extent)), places, FURTHEST_METRES).any():
        raise InputError(
            f"No bedding reading of {features.shown} lies within {FURTHEST_METRES // 1000} km of "
            "the study area. Check its coordinate system (the key `crs`), or set `swap_xy: true`."
        )
    if skipped := (~usable).sum():
        notes.append(f"Bedding readings left out for want of a place or an angle: {skipped:,}.")
    x, y = shapely.get_coordinates(places).T
    return Readings.of(x, y, dip, direction + (90 if points.strike else 0)), notes
