"""Tie a track's frames together, set its zero, and find what moves."""

from collections.abc import Mapping, Sequence
from dataclasses import field
from functools import partial
from itertools import combinations

import numpy as np

from lsm_cloud.engine.job import Facts, Job
from lsm_cloud.engine.passes import Summary
from lsm_cloud.engine.step import Step
from lsm_cloud.errors import InputError
from lsm_cloud.geo.grid import Window
from lsm_cloud.insar import detection
from lsm_cloud.insar.detection import BLOCK, HALO
from lsm_cloud.insar.probes import FEWEST_PROBES, median
from lsm_cloud.insar.readers.bands import window_of
from lsm_cloud.insar.steps.sums import RATES, ZEROED, Rates
from lsm_cloud.insar.stored import TOWARD
from lsm_cloud.store import Artefact, Raster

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
UNITS = {"significance": "1", "pairs": "1"}
# A reference that the user names is the median of the pixels within this many of it.
REFERENCE_RADIUS = 2


class TrackRates(Step[dict[str, Raster]]):
    """A track's `RESULTS`. The facts give each frame's `offsets` and whether it is `tied`."""

    frames: list[Rates]
    reference: tuple[float, float] | None
    false_alarms: float
    min_rate: float
    name: str = field(compare=False)
    """Only for an error's message."""

    def output(self, artefact: Artefact) -> dict[str, Raster]:
        grid = self.frames[0].grid
        tiles = {tile for frame in self.frames for tile in grid.tiles(frame.extent)}
        like = Raster.plan(artefact, "", grid, tiles).like
        return {
            name: like(artefact, name, long_name=meaning, units=UNITS.get(name, "mm/year"))
            for name, meaning in RESULTS.items()
        }

    def make(self, job: Job, artefact: Artefact) -> Facts:
        frames, rasters = self.frames, self.output(artefact)
        overlaps = [
            (first, second, tile)
            for first, second in combinations(range(len(frames)), 2)
            for tile in frames[0].grid.tiles(frames[first].extent.clip(frames[second].extent))
        ]
        steps = list(zip(overlaps, job.map("ties", partial(_step, frames), overlaps), strict=True))
        own, levels, tied, doubts = {}, {}, {}, dict.fromkeys(ZEROED, 0.0)
        for rate in ZEROED:
            own[rate] = np.array([frame.artefact.facts["levels"][rate] for frame in frames])
            links = [(a, b, *step[rate]) for (a, b, _), step in steps if rate in step]
            levels[rate], tied[rate] = _tie(own[rate], links)
        if self.reference:
            found = _at_reference(self.name, frames, levels, self.reference)
            for rate, (shift, doubts[rate]) in found.items():
                levels[rate] = levels[rate] + shift
        task = partial(self._write, rasters, levels, doubts)
        counts = job.write_rasters("detection", list(rasters.values()), task) or {}
        return {**counts, "offsets": levels["velocity"] - own["velocity"], "tied": tied["velocity"]}

    def _write(
        self,
        rasters: Mapping[str, Raster],
        levels: Mapping[str, np.ndarray],
        doubts: Mapping[str, float],
        tile: Window,
    ) -> Summary:
        """Store a tile, with each pixel from the first frame that has a rate there."""
        planes = {name: np.full(tile.shape, np.nan, np.float32) for name in RESULTS}
        for index, frame in enumerate(self.frames):
            if not frame.extent.clip(tile).cells:
                continue
            row, col, height, width = tile.pad(HALO).clip(frame.extent)
            height, width = (
                -(-(size + start % BLOCK) // BLOCK) * BLOCK
                for start, size in ((row, height), (col, width))
            )
            window = Window(row - row % BLOCK, col - col % BLOCK, height, width)
            rates = {name: frame.raster(name).read(window) for name in RATES}
            results = self._detect(rates)
            for rate, error in (
                ("velocity", "velocity_error"),
                ("recent_velocity", "recent_error"),
            ):
                results[rate] = results[rate] - np.float32(levels[rate][index])
                results[error] = np.hypot(results[error], np.float32(doubts[rate]))
            lagging = detection.left_behind(
                *(results[n] for n in ("velocity", "local_velocity", "velocity_error"))
            )
            results["significance"][lagging] *= 0
            part = window.clip(tile)
            unfilled = np.isnan(planes["velocity"][part.within(tile)])
            for name, plane in planes.items():
                values = results[name][part.within(window)]
                np.copyto(plane[part.within(tile)], values, where=unfilled & (values == values))
        planes["pairs"] = np.nan_to_num(planes["pairs"])
        for name, raster in rasters.items():
            raster.write(tile, planes[name])
        measured = np.count_nonzero(np.isfinite(planes["velocity"]))
        return {"measured": measured, "coherent": np.count_nonzero(planes["pairs"])}

    def _detect(self, rates: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        # A finished velocity with no error has no `noise` either: its scatter alone judges it.
        error = np.where(np.isnan(rates["error"]) & (rates["noise"] == 0), 1, rates["error"])
        backdrop = detection.error_if_still(error, rates["noise"], rates["delay"])
        sigmas = detection.threshold(self.false_alarms, self.frames[0].grid.metres)
        significance, limit = detection.detect(
            rates["trend"], backdrop, rates["noise"], rates["jumps"], sigmas, self.min_rate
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


def _step(frames: Sequence[Rates], item: tuple[int, int, Window]) -> dict[str, tuple[float, int]]:
    """Measure how much higher the second frame reads in a tile, and on how many pixels."""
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
    """Find the frames' zeros that best close the steps, and which are linked to the first.

    Frames that are linked share the middle one of their own zeros; of two, the first.
    """
    group = np.arange(len(own))
    design, steps = np.zeros((len(links), len(own))), np.zeros(len(links))
    for row, (first, second, step, pixels) in enumerate(links):
        design[row, [first, second]] = np.array([-1, 1]) * pixels**0.5
        steps[row] = step * pixels**0.5
        group[group == group[second]] = group[first]
    levels = np.linalg.lstsq(design, steps)[0] if links else np.zeros(len(own))
    for members in (group == label for label in np.unique(group)):
        shifts = (own - levels)[members]
        levels[members] += shifts[np.abs(shifts[:, None] - shifts).sum(axis=0).round(3).argmin()]
    return levels, group == group[0]


def _at_reference(
    name: str, frames: Sequence[Rates], levels: Mapping[str, np.ndarray], place: tuple[float, float]
) -> dict[str, tuple[float, float]]:
    """Give each rate, and its error, at a longitude and latitude."""
    grid = frames[0].grid
    row, col, *_ = window_of(grid, "EPSG:4326", *np.array(place)[:, None])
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
