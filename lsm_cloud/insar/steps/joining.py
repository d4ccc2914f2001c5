"""Tie a track's frames together, set its zero, and find what moves."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from lsm_cloud.engine.job import Job
from lsm_cloud.engine.passes import Summaries, Summary, add_up, write_rasters
from lsm_cloud.errors import InputError
from lsm_cloud.geo.grid import Window
from lsm_cloud.insar.probes import FEWEST_PROBES, median
from lsm_cloud.insar.radar_grid import Lattice
from lsm_cloud.insar.settings import Detection
from lsm_cloud.insar.steps.sums import RATES, Rates
from lsm_cloud.insar.stored import TOWARD
from lsm_cloud.store import Raster

REVISION = 1
RESULTS = {
    "velocity": f"Rate along the line of sight, {TOWARD}",
    "velocity_error": "Standard error of the rate",
    "recent_velocity": "Rate of the latest months",
    "recent_error": "Standard error of the rate of the latest months",
    "local_velocity": "Rate less that of the surrounding ground",
    "local_error": "Standard error of the local rate over a small patch",
    "local_change": "Local rate of the latest months less the long-term one",
    "change_error": "Standard error of that change over a small patch",
    "detection_limit": "The least local rate that would be found",
    "significance": "Standard deviations by which a moving pixel stands out; 0 if it does not",
    "pairs": "Number of pairs that are coherent here",
}
UNITLESS = ("significance", "pairs")
# Each rate that needs a zero, with its error.
ZEROED = {"velocity": "error", "recent_velocity": "recent_error"}
# A reference that the user names is the median of the pixels within this many of it.
REFERENCE_RADIUS = 2


def join(
    job: Job,
    name: str,
    frames: Sequence[Rates],
    reference: tuple[float, float] | None,
    settings: Detection,
) -> dict[str, Raster]:
    """The track's `RESULTS`. Their facts give each frame's `offsets` and whether it is `tied`."""
    lattice = frames[0].lattice
    artefact = job.artefact(
        "track", REVISION, frames, reference, settings.false_alarms, settings.min_rate
    )
    tiles = sorted({tile for frame in frames for tile in lattice.tiles(frame.extent)})
    rasters = {
        n: Raster.plan(
            artefact,
            n,
            lattice,
            tiles,
            long_name=meaning,
            units="1" if n in UNITLESS else "mm/year",
        )
        for n, meaning in RESULTS.items()
    }
    if artefact.done:
        return rasters
    job.store.require_writable()
    own = {
        rate: np.array([frame.artefact.facts["levels"][rate] for frame in frames])
        for rate in ZEROED
    }
    overlaps = [
        (first, second, tile)
        for first, second in combinations(range(len(frames)), 2)
        for tile in lattice.tiles(frames[first].extent.clip(frames[second].extent))
    ]
    steps = list(job.runner.map("ties", partial(_step, frames), overlaps))
    levels, tied = {}, {}
    for rate in ZEROED:
        links = [
            (a, b, *step[rate])
            for (a, b, _), step in zip(overlaps, steps, strict=True)
            if rate in step
        ]
        levels[rate], tied[rate] = _tie(own[rate], links)
    doubts = dict.fromkeys(ZEROED, 0.0)
    if reference:
        for rate, (shift, doubts[rate]) in _at_reference(name, frames, levels, reference).items():
            levels[rate] = levels[rate] + shift

    def finish(summaries: Summaries) -> dict[str, Any]:
        offsets = levels["velocity"] - own["velocity"]
        return {**add_up(summaries), "offsets": offsets, "tied": tied["velocity"]}

    task = partial(_track_tile, rasters, frames, levels, doubts, settings)
    write_rasters(job.runner, "detection", list(rasters.values()), task, finish)
    return rasters


def _step(frames: Sequence[Rates], item: tuple[int, int, Window]) -> dict[str, tuple[float, int]]:
    """By how much the second frame reads higher than the first in a tile, and on what count."""
    first, second, tile = item
    found = {}
    for rate in ZEROED:
        step = frames[second].raster(rate).read(tile) - frames[first].raster(rate).read(tile)
        if (step := step[np.isfinite(step)]).size >= FEWEST_PROBES:
            found[rate] = median(step), step.size
    return found


def _tie(
    own: np.ndarray, links: Sequence[tuple[int, int, float, int]]
) -> tuple[np.ndarray, np.ndarray]:
    """Each frame's zero that best closes the steps, and whether it is linked to the first frame.

    Frames that are linked share the middle one of their own zeros; of two, the first.
    """
    group = np.arange(len(own))
    design, steps = np.zeros((len(links), len(own))), np.zeros(len(links))
    for row, (first, second, step, pixels) in enumerate(links):
        design[row, [first, second]], steps[row] = (
            np.array([-1, 1]) * pixels**0.5,
            step * pixels**0.5,
        )
        group[group == group[second]] = group[first]
    levels = np.linalg.lstsq(design, steps)[0] if links else np.zeros(len(own))
    for members in (group == label for label in np.unique(group)):
        shifts = (own - levels)[members]
        levels[members] += shifts[np.abs(shifts[:, None] - shifts).sum(axis=0).round(3).argmin()]
    return levels, group == group[0]


def _at_reference(
    name: str, frames: Sequence[Rates], levels: Mapping[str, np.ndarray], place: tuple[float, float]
) -> dict[str, tuple[float, float]]:
    """Each rate, and its error, at a longitude and latitude."""
    from lsm_cloud.insar.readers.bands import window_of

    lattice = frames[0].lattice
    row, col, *_ = window_of(lattice, "EPSG:4326", *np.array(place)[:, None])
    window, found = Window(row, col, 1, 1).pad(REFERENCE_RADIUS), {}
    for index, frame in reversed(list(enumerate(frames))):
        for rate, error in ZEROED.items():
            values, errors = (frame.raster(n).read(window) for n in (rate, error))
            if (known := np.isfinite(values)).any():
                doubt = median(np.nan_to_num(errors[known]))
                found[rate] = median(values[known]) - levels[rate][index], doubt
    if "velocity" not in found:
        raise InputError(
            f"The track '{name}' has no coherent reference at longitude {place[0]:g}, latitude "
            f"{place[1]:g}. Move `insar.stacking.reference` to bare or built ground inside the "
            "study, or leave it out."
        )
    return found


def _frame_results(
    rates: Mapping[str, np.ndarray], lattice: Lattice, settings: Detection
) -> dict[str, np.ndarray]:
    from lsm_cloud.insar import detection

    # A finished velocity may state no error, and then has no `noise`: its scatter alone judges it.
    error = np.where(np.isnan(rates["error"]) & (rates["noise"] == 0), 1, rates["error"])
    backdrop = detection.error_if_still(error, rates["noise"], rates["delay"])
    sigmas = detection.threshold(settings.false_alarms, lattice.metres)
    significance, limit = detection.detect(
        rates["trend"], backdrop, rates["noise"], rates["jumps"], sigmas, settings.min_rate
    )
    local, local_error = detection.against_surroundings(rates["velocity"], backdrop)
    change, change_error = detection.against_surroundings(
        rates["recent_velocity"] - rates["velocity"], rates["recent_error"]
    )
    return {
        **rates,
        "velocity_error": rates["error"],
        "local_velocity": local,
        "local_error": local_error,
        "local_change": change,
        "change_error": change_error,
        "detection_limit": limit,
        "significance": significance,
    }


def _track_tile(
    rasters: Mapping[str, Raster],
    frames: Sequence[Rates],
    levels: Mapping[str, np.ndarray],
    doubts: Mapping[str, float],
    settings: Detection,
    tile: Window,
) -> Summary:
    """Each pixel comes from the first frame that has a rate there."""
    from lsm_cloud.insar.detection import BLOCK, HALO, left_behind

    planes = {name: np.full(tile.shape, np.nan, np.float32) for name in RESULTS}
    for index, frame in enumerate(frames):
        if not frame.extent.clip(tile).cells:
            continue
        row, col, height, width = tile.pad(HALO).clip(frame.extent)
        height, width = (
            -(-(size + start % BLOCK) // BLOCK) * BLOCK
            for start, size in ((row, height), (col, width))
        )
        window = Window(row - row % BLOCK, col - col % BLOCK, height, width)
        rates = {name: frame.raster(name).read(window) for name in RATES}
        results = _frame_results(rates, frame.lattice, settings)
        for rate, error in (("velocity", "velocity_error"), ("recent_velocity", "recent_error")):
            results[rate] = results[rate] - np.float32(levels[rate][index])
            results[error] = np.hypot(results[error], np.float32(doubts[rate]))
        lagging = left_behind(
            *(results[n] for n in ("velocity", "local_velocity", "velocity_error"))
        )
        results["significance"][lagging] *= 0
        part = window.clip(tile)
        open_ground = np.isnan(planes["velocity"][part.within(tile)])
        for name, plane in planes.items():
            values = results[name][part.within(window)]
            np.copyto(plane[part.within(tile)], values, where=open_ground & (values == values))
    planes["pairs"] = np.nan_to_num(planes["pairs"])
    for name, raster in rasters.items():
        raster.write(tile, planes[name])
    measured = np.count_nonzero(np.isfinite(planes["velocity"]))
    return {"measured": measured, "coherent": np.count_nonzero(planes["pairs"])}
