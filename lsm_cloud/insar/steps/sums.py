"""Sums over each fixed period of a frame, named by their members, and the rates they add up to."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from lsm_cloud.engine.job import Facts, Job
from lsm_cloud.engine.passes import Summaries, Summary
from lsm_cloud.engine.step import Step
from lsm_cloud.geo.grid import Window
from lsm_cloud.insar import network, probes, stacking
from lsm_cloud.insar.radar_grid import RadarGrid
from lsm_cloud.insar.settings import Stacking
from lsm_cloud.insar.steps.vetting import Reference, Vetted, least_coherence
from lsm_cloud.insar.stored import StoredPair
from lsm_cloud.store import Artefact, Raster

TILES_PER_TASK = 4
DAYS_PER_MONTH = network.DAYS_PER_YEAR / 12
RATES = (
    *("velocity", "error", "pairs", "recent_velocity", "recent_error"),
    # What detection works on: the slope of a line through the time series, and its variances.
    *("trend", "noise", "jumps", "delay"),
)
# Each rate that needs a zero, with its error.
ZEROED = {"velocity": "error", "recent_velocity": "recent_error"}


@dataclass(frozen=True)
class Rates:
    """A frame's rasters, by the names in `RATES`. Its facts give the `levels` of still ground."""

    artefact: Artefact
    extent: Window
    grid: RadarGrid

    @property
    def key(self) -> str:
        return self.artefact.key

    def raster(self, name: str) -> Raster:
        return Raster.plan(self.artefact, name, self.grid, self.grid.tiles(self.extent))


@dataclass(frozen=True)
class Period:
    """An artefact with an object of sums for each tile that `extent` touches."""

    artefact: Artefact
    start: int
    extent: Window
    counted: int

    def read(self, tile: Window) -> np.ndarray:
        sums = self.artefact.read(f"{tile.row}_{tile.col}")
        return np.frombuffer(sums, np.float32).reshape(-1, *tile.shape)


class PeriodSums(Step[Period]):
    """The sums over the pairs that overlap a span of days, and the moments of a `steady` rate."""

    batch = "periods"

    grid: RadarGrid
    span: network.Dates
    pairs: list[StoredPair]
    corrections: np.ndarray
    """A row for each pair."""
    least: int
    heights: Raster | None

    def output(self, artefact: Artefact) -> Period:
        extent = Window.around(list({pair.extent for pair in self.pairs}))
        counted = sum(pair.first >= self.span[0] for pair in self.pairs)
        return Period(artefact, self.span[0], extent, counted)

    @classmethod
    def make_all(cls, job: Job, steps: Mapping[Artefact, Self]) -> Iterator[tuple[Artefact, Facts]]:
        tasks, last = [], set()
        for artefact, step in steps.items():
            tiles = step.grid.tiles(step.output(artefact).extent)
            for start in range(0, len(tiles), TILES_PER_TASK):
                tasks.append((step, artefact, tiles[start : start + TILES_PER_TASK]))
            last.add(len(tasks) - 1)
        for place, steady in enumerate(job.map("stacking", lambda task: cls._sum(*task), tasks)):
            if place in last:
                yield tasks[place][1], {"steady": steady}

    def _sum(self, artefact: Artefact, tiles: Sequence[Window]) -> list[float]:
        """Store the sums of some tiles, and give the moments of a steady 1 mm/year."""
        plan = network.Plan.of([pair.dates for pair in self.pairs], *self.span)
        count, store = len(self.pairs), artefact.store
        room = count * max(tile.cells for tile in tiles)
        buffers = np.empty(room, np.float32), np.empty(room, np.uint8)

        def read(tile: Window, wanted: tuple[StoredPair, np.ndarray, np.ndarray]) -> Any:
            wanted[0].read(store, self.grid, tile, *wanted[1:])
            return wanted[1:]

        for tile in tiles:
            if artefact.holds(part := f"{tile.row}_{tile.col}"):
                continue
            values, coherence = (b[: count * tile.cells].reshape(-1, *tile.shape) for b in buffers)
            heights = self.heights.read(tile) if self.heights else np.empty((0, 0), np.float32)
            terms = self.corrections.copy()
            terms[:, 0] += terms[:, 1] * tile.row + terms[:, 2] * tile.col
            planes = store.each(
                partial(read, tile), zip(self.pairs, values, coherence, strict=True)
            )
            for own, (displacement, quality) in zip(terms.astype(np.float32), planes, strict=True):
                stacking.correct(displacement, quality, self.least, own, heights)
            sums = stacking.period_sums(values, coherence, plan, self.pairs[0].half_cycle)
            artefact.write(part, sums.data.cast("B"))  # type: ignore[arg-type]
        return (plan.moments.astype(float) @ plan.years).tolist()


def frame_rates(
    grid: RadarGrid, vetted: Vetted, settings: Stacking, heights: Raster | None
) -> Rates:
    """Stack the pairs that vetting has kept."""
    pairs, least = vetted.kept, least_coherence(settings)

    def sums(span: network.Dates, places: list[int]) -> Period:
        members = [pairs[place] for place in places]
        return PeriodSums(grid, span, members, vetted.corrections[places], least, heights).result

    dates = [pair.dates for pair in pairs]
    periods = [sums(span, places) for span, places in network.periods(dates).items()]
    earliest, latest = dates[0][0], max(second for _, second in dates)
    since = latest - settings.recent_months * DAYS_PER_MONTH
    newest = [place for place, (first, _) in enumerate(dates) if first >= since]
    recent = sums((dates[newest[0]][0], latest + 1), newest) if newest else None
    # A line through evenly spaced dates has its ends half a step beyond the outer ones.
    beyond = (latest - earliest) // (2 * len({date for pair in dates for date in pair}) - 2)
    ends = earliest - beyond, latest + beyond
    return FrameRates(grid, periods, recent, ends, pairs[0].half_cycle, vetted.reference).result


class FrameRates(Step[Rates]):
    """The rates that the sums of a frame's periods add up to."""

    grid: RadarGrid
    periods: list[Period]
    recent: Period | None
    ends: network.Dates
    """The days between which the trend is fitted."""
    half_cycle: float
    reference: Reference

    def output(self, artefact: Artefact) -> Rates:
        return Rates(artefact, Window.around([period.extent for period in self.periods]), self.grid)

    def make(self, job: Job, artefact: Artefact) -> Facts:
        weights = np.array([network.trend_weights(p.start, *self.ends) for p in self.periods])
        weights /= np.sum(weights * [period.artefact.facts["steady"] for period in self.periods])
        rasters = {name: self.output(artefact).raster(name) for name in RATES}
        task = partial(self._write, rasters, weights)
        return job.write_rasters("rates", list(rasters.values()), task, _levels)

    def _write(self, rasters: Mapping[str, Raster], weights: np.ndarray, tile: Window) -> Summary:
        """Store a tile, and give its rates and errors at the reference."""
        totals, recent = np.zeros((stacking.MOMENTS + 1, *tile.shape)), self.recent
        for period, weight in zip(self.periods, weights, strict=True):
            if period.extent.clip(tile).cells:
                stacking.add_period(totals, period.read(tile), weight)
        planes = stacking.rates(totals, sum(p.counted for p in self.periods), self.half_cycle)
        planes["pairs"] = np.where(totals[stacking.COUNT] > 0, totals[stacking.COUNT], np.nan)
        planes["trend"] = np.where(np.isnan(planes["velocity"]), np.nan, totals[stacking.MOMENTS])
        planes["recent_velocity"] = planes["recent_error"] = np.full(tile.shape, np.nan)
        if recent and recent.extent.clip(tile).cells:
            latest = stacking.rates(recent.read(tile), recent.counted, self.half_cycle)
            planes |= {"recent_velocity": latest["velocity"], "recent_error": latest["error"]}
        for name, raster in rasters.items():
            raster.write(tile, planes[name])
        own = self.grid.probes(tile)
        if not (part := own.clip(self.reference.window)).cells:
            return {}
        still = self.reference.mask()[part.within(self.reference.window)]
        return {
            name: self.grid.at_probes(planes[name], tile)[part.within(own)][still].astype("f4")
            for name in ("velocity", "error", "recent_velocity", "recent_error")
        }


def _levels(summaries: Summaries) -> dict[str, Any]:
    found = [summary for summary in summaries if summary]
    still = {name: np.concatenate([summary[name] for summary in found]) for name in found[0]}
    levels = {rate: probes.still_level(still[rate], still[error]) for rate, error in ZEROED.items()}
    return {"levels": levels}
