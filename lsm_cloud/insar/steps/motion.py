"""The tracks together: motion east, up and down the slope, activity, and the moving patches."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from lsm_cloud.engine.job import Job
from lsm_cloud.engine.passes import Summaries, Summary, add_up, write_rasters
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.inputs.ground import Ground
from lsm_cloud.insar import activity
from lsm_cloud.insar.settings import Detection
from lsm_cloud.insar.steps.overlay import overlay
from lsm_cloud.insar.steps.tracks import Measured
from lsm_cloud.store import Raster

REVISION = 1
TILE, COARSEST = 384, 16
CLASSES = {str(code): name for code, name in activity.ACTIVITY.items()}
MOTION = {
    "east": "Rate toward the east",
    "east_error": "Standard error of the rate toward the east",
    "up": "Rate upward",
    "up_error": "Standard error of the rate upward",
    "downslope": "Rate down the slope",
    "downslope_error": "Standard error of the rate down the slope",
    "detection_limit": "The slowest slide that would be found",
}
_EVERYWHERE = (
    *("velocity", "velocity_error", "significance", "detection_limit"),
    *("slope", "sensitivity", "visibility", "look_east", "look_up"),
)
_ON_PATCHES = ("local_velocity", "local_error", "local_change", "change_error")
# The speeds in mm/year down the slope at which the classes of the factor `velocity` change.
SPEEDS = (16, 50)
SPEED_CLASSES = {
    "1": "not observable",
    "2": "stable",
    "3": "moving, under 16 mm/year",
    "4": "moving, 16 to 50 mm/year",
    "5": "moving, over 50 mm/year",
}


def combine_tracks(
    job: Job, ground: Ground, tracks: Sequence[Measured], settings: Detection
) -> dict[str, Raster]:
    """Rasters on whole multiples of the study's cells, no wider than the finest radar pixel.

    Their artefact holds the table `patches`.
    """
    study, pixel = ground.grid, min(track.lattice.metres for track in tracks)
    step = min(max(int(1.01 * pixel / study.resolution), 1), COARSEST)
    extent = Window(0, 0, *(-(-cells // step) for cells in study.extent.shape))
    grid = replace(study, resolution=study.resolution * step, extent=extent, tile=TILE)
    parents = [(t.name, t.rasters["velocity"], t.rasters["slope"]) for t in tracks]
    artefact = job.artefact("motion", REVISION, ground.key, parents, settings)

    def rasters(tiles: Sequence[Window]) -> dict[str, Raster]:
        codes = Raster.plan(artefact, "activity", grid, tiles, "uint8", classes=CLASSES)
        rates = {
            n: codes.like(artefact, n, units="mm/year", long_name=m) for n, m in MOTION.items()
        }
        return {**rates, "activity": codes}

    if not artefact.done:
        job.store.require_writable()
        from lsm_cloud.insar.readers.bands import outline, window_of

        windows = [window_of(grid, t.lattice.crs, *outline(t.lattice, t.extent)) for t in tracks]
        tiles = sorted({tile for window in windows for tile in grid.tiles(window.pad(1))})
        planned = rasters(tiles or grid.tiles()[:1])

        def finish(summaries: Summaries) -> dict[str, Any]:
            from lsm_cloud.insar.patches import patch_table

            found = list(summaries)
            least = settings.min_pixels * (0.99 * pixel / grid.resolution) ** 2
            table = patch_table(found, grid, [track.name for track in tracks], least)
            digest = artefact.write_table("patches", table)
            return {"tiles": planned["activity"].tiles, "patches": digest}

        sources = [track.rasters for track in tracks]
        task = partial(_motion_tile, planned, ground.area, step, sources, settings)
        write_rasters(job.runner, "motion", list(planned.values()), task, finish)
    return rasters([Window(*tile) for tile in artefact.facts["tiles"]])


def _pixels(grid: Grid, lattice: Grid, tile: Window) -> tuple[Window, np.ndarray]:
    """A window of a lattice, and the place in it of each cell's pixel: its last if it has none."""
    from lsm_cloud.insar.readers.bands import Band, outline, seen_from, window_of

    window = window_of(lattice, grid.crs, *outline(grid, tile)).clip(lattice.extent)
    if not window.cells:
        return Window(-1, -1, 1, 1), np.zeros(tile.shape, np.intp)

    def numbers(axis: int, part: Window) -> np.ndarray:
        return np.indices(part.shape, np.float32)[axis] + (part[axis] - window[axis])

    rows, cols = (
        seen_from(grid, Band.on(lattice, partial(numbers, axis)), "nearest")(tile)
        for axis in (0, 1)
    )
    inside = Window(0, 0, *window.shape).holds(rows, cols)
    return window, np.where(inside, rows.astype(float) * window.width + cols, -1).astype(np.intp)


def _motion_tile(
    rasters: Mapping[str, Raster],
    area: Raster,
    step: int,
    tracks: Sequence[Mapping[str, Raster]],
    settings: Detection,
    tile: Window,
) -> Summary:
    from lsm_cloud.insar.patches import find_patches

    inside = area.read(tile.scaled(step))
    inside = np.maximum.reduce([inside[part::step] for part in range(step)])
    inside = np.maximum.reduce([inside[:, part::step] for part in range(step)]) > 0
    grid = rasters["activity"].grid
    places = [_pixels(grid, track["velocity"].grid, tile) for track in tracks]

    def gather(name: str, cells: Any) -> np.ndarray:
        planes = []
        for track, (window, index) in zip(tracks, places, strict=True):
            values = np.full(window.cells + 1, track[name].fill, track[name].dtype)
            track[name].read(window, out=values[:-1].reshape(window.shape))
            planes.append(values.take(index[cells]))
        return np.array(planes)

    for _, index in places:
        index[~inside] = -1
    measured = np.isfinite(gather("velocity", ...)).any(axis=0)
    planes = {name: gather(name, measured) for name in _EVERYWHERE}
    found = activity.combine(planes, settings.min_slope, settings.stable_below)
    for name, raster in rasters.items():
        values = np.empty(tile.shape, raster.dtype)
        values[:] = inside * activity.NOT_OBSERVABLE if name == "activity" else np.nan
        values[measured] = found[name]
        raster.write(tile, values)
    if not (own := found["sliding"]).any():
        return {}
    sliding = measured.copy()
    sliding[measured] = own
    planes = {name: plane[:, own] for name, plane in planes.items()}
    planes |= {name: gather(name, sliding) for name in _ON_PATCHES}
    return find_patches(sliding, activity.patch_terms(planes, found["slope"][own]), tile)


def _enlarged(coarse: Raster, fine: Grid, tile: Window) -> np.ndarray:
    step = round(coarse.grid.resolution / fine.resolution)
    rows, cols = ((start + np.arange(size)) // step for start, size in (tile[::2], tile[1::2]))
    window = Window(
        int(rows[0]), int(cols[0]), int(rows[-1] - rows[0]) + 1, int(cols[-1] - cols[0]) + 1
    )
    return coarse.read(window).take(cols - cols[0], axis=1).take(rows - rows[0], axis=0)


def activity_map(job: Job, area: Raster, motion: Mapping[str, Raster]) -> Raster:
    """The activity of every cell of the study. Its facts count the `cells` of each class."""
    coarse, grid = motion["activity"], area.grid
    artefact = job.artefact("activity", REVISION, area, coarse)
    about = {"kind": "categorical", "long_name": "Activity seen by radar", "classes": CLASSES}
    raster = area.like(artefact, "activity", "uint8", **about)

    def task(tile: Window) -> Summary:
        codes = np.maximum(_enlarged(coarse, grid, tile), activity.NOT_OBSERVABLE) * area.read(tile)
        raster.write(tile, codes)
        return {"seen": [np.count_nonzero(codes == c) for c in (activity.STABLE, activity.MOVING)]}

    def finish(summaries: Summaries) -> dict[str, Any]:
        seen = add_up(summaries)["seen"]
        return {"cells": [area.artefact.facts["cells"] - seen.sum(), *seen]}

    step = round(coarse.grid.resolution / grid.resolution)
    touched = {tile for own in coarse.tiles for tile in grid.tiles(own.scaled(step))}
    # The study area is marked by 1, which is also the code of ground that is not observable.
    overlay(job, "activity", area, raster, touched, task, finish)
    return raster


def speed_factor(job: Job, codes: Raster, motion: Mapping[str, Raster]) -> Raster:
    """Classes rather than a number, so that ground the radar cannot see still gets a score."""
    artefact = job.artefact("speed", REVISION, codes)
    about = {"kind": "categorical", "long_name": "Speed seen by radar", "classes": SPEED_CLASSES}
    raster = codes.like(artefact, "velocity", "float32", **about)

    def task(tile: Window) -> None:
        classes = codes.read(tile)
        speed = np.abs(_enlarged(motion["downslope"], codes.grid, tile))
        faster = sum(speed >= edge for edge in SPEEDS) * (classes == activity.MOVING)
        raster.write(tile, np.where(classes > 0, classes + faster, np.nan))

    write_rasters(job.runner, "velocity", [raster], task)
    return raster
