"""Sums over each fixed period of a frame, named by their members, and the rates they add up to."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np

from lsm_cloud.engine.job import Facts, Job
from lsm_cloud.engine.passes import Summaries, Summary
from lsm_cloud.engine.step import Step
from lsm_cloud.geo.grid import Window
from lsm_cloud.insar import network, probes, stacking
from lsm_cloud.insar.radar_grid import RadarGrid
from lsm_cloud.insar.steps.vetting import Reference
from lsm_cloud.insar.stored import StoredPair, read_tile, tile_name
from lsm_cloud.store import Artefact, Raster, Store
from lsm_cloud.store.cube import Cube

TILES_PER_TASK = 4
STACKED = ("velocity", "error", "pairs", "recent_velocity", "recent_error", "noise", "jumps")
# Detection works on the `trend` of the time series. `delay` is the variance of a date's delay.
RATES = (*STACKED, "trend", "delay")
# Each rate that needs a zero, with its error.
ZEROED = {"velocity": "error", "recent_velocity": "recent_error"}


@dataclass(frozen=True)
class Rates:
    """A frame's rasters, by the names in `RATES`. Its facts give the `levels` of still ground."""

    artefact: Artefact
    extent: Window
    grid: RadarGrid
    cubes: Mapping[str, Cube] = field(default_factory=dict)
    """Its time series, if it has any."""

    @property
    def key(self) -> str:
        return self.artefact.key

    def raster(self, name: str) -> Raster:
        return Raster.plan(self.artefact, name, self.grid, self.grid.tiles(self.extent))


@dataclass(frozen=True)
class Period:
    """An artefact with an object of sums for each tile that `extent` touches."""

    artefact: Artefact
    extent: Window
    counted: int

    def read(self, tile: Window) -> np.ndarray:
        sums = self.artefact.read(tile_name(tile))
        return np.frombuffer(sums, np.float32).reshape(-1, *tile.shape)


@dataclass(frozen=True)
class CorrectedPairs:
    """Some stored pairs, and how each is referenced and masked as it is read."""

    grid: RadarGrid
    pairs: list[StoredPair]
    corrections: np.ndarray
    """A row for each pair of the mm to subtract: a constant, and per row, column and metre."""
    least: int
    heights: Raster | None

    @property
    def dates(self) -> list[network.Dates]:
        return [pair.dates for pair in self.pairs]

    @property
    def extent(self) -> Window:
        return Window.around(list({pair.extent for pair in self.pairs}))

    def only(self, places: Sequence[int]) -> Self:
        kept = [self.pairs[place] for place in places]
        return replace(self, pairs=kept, corrections=self.corrections[list(places)])

    def read(self, store: Store, tile: Window, values: np.ndarray, coherence: np.ndarray) -> None:
        """Fill two arrays by pair, row and column with a tile's displacement and coherence."""

        def read(place: int) -> int:
            pair = self.pairs[place]
            read_tile(Artefact(store, pair.key), pair.extent, tile, values[place], coherence[place])
            return place

        heights = self.heights.read(tile) if self.heights else np.empty((0, 0), np.float32)
        terms = self.corrections.copy()
        terms[:, 0] += terms[:, 1] * tile.row + terms[:, 2] * tile.col
        for at in store.each(read, range(len(self.pairs))):
            own = terms[at].astype(np.float32)
            stacking.correct(values[at], coherence[at], self.least, own, heights)


class PeriodSums(Step[Period]):
    """The sums over the pairs that overlap a span of days."""

    REVISION = 2
    batch = "periods"

    span: network.Dates
    members: CorrectedPairs

    def output(self, artefact: Artefact) -> Period:
        counted = sum(pair.first >= self.span[0] for pair in self.members.pairs)
        return Period(artefact, self.members.extent, counted)

    @classmethod
    def make_all(cls, job: Job, steps: Mapping[Artefact, Self]) -> Iterator[tuple[Artefact, Facts]]:
        tasks, last = [], set()
        for artefact, step in steps.items():
            tiles = step.members.grid.tiles(step.members.extent)
            for start in range(0, len(tiles), TILES_PER_TASK):
                tasks.append((step, artefact, tiles[start : start + TILES_PER_TASK]))
            last.add(len(tasks) - 1)
        for place, _ in enumerate(job.map("stacking", lambda task: cls._sum(*task), tasks)):
            if place in last:
                yield tasks[place][1], None

    def _sum(self, artefact: Artefact, tiles: Sequence[Window]) -> None:
        plan, pairs = network.Plan.of(self.members.dates, *self.span), self.members.pairs
        room = len(pairs) * max(tile.cells for tile in tiles)
        buffers = np.empty(room, np.float32), np.empty(room, np.uint8)
        for tile in tiles:
            if artefact.holds(part := tile_name(tile)):
                continue
            values, coherence = (
                buffer[: len(pairs) * tile.cells].reshape(-1, *tile.shape) for buffer in buffers
            )
            self.members.read(artefact.store, tile, values, coherence)
            sums = stacking.period_sums(values, coherence, plan, pairs[0].half_cycle)
            artefact.write(part, sums.data.cast("B"))  # type: ignore[arg-type]


def stacked_rates(kept: CorrectedPairs, reference: Reference | None, recent_days: float) -> Rates:
    """Stack the pairs that vetting has kept."""
    dates = kept.dates
    periods = [
        PeriodSums(span, kept.only(places)).result
        for span, places in network.periods(dates).items()
    ]
    latest = max(second for _, second in dates)
    newest = [place for place, (first, _) in enumerate(dates) if first >= latest - recent_days]
    recent = None
    if newest:
        recent = PeriodSums((dates[newest[0]][0], latest + 1), kept.only(newest)).result
    return FrameRates(kept.grid, periods, recent, kept.pairs[0].half_cycle, reference).result


class FrameRates(Step[Rates]):
    """The `STACKED` rasters that the sums of a frame's periods add up to."""

    REVISION = 2

    grid: RadarGrid
    periods: list[Period]
    recent: Period | None
    half_cycle: float
    reference: Reference | None

    def output(self, artefact: Artefact) -> Rates:
        return Rates(artefact, Window.around([period.extent for period in self.periods]), self.grid)

    def make(self, job: Job, artefact: Artefact) -> Facts:
        rasters = {name: self.output(artefact).raster(name) for name in STACKED}
        task = partial(self._write, rasters)
        return job.write_rasters("rates", list(rasters.values()), task, still_levels)

    def _write(self, rasters: Mapping[str, Raster], tile: Window) -> Summary:
        totals, recent = np.zeros((stacking.PLANES, *tile.shape)), self.recent
        for period in self.periods:
            if period.extent.clip(tile).cells:
                totals += period.read(tile)
        planes = stacking.rates(totals, sum(p.counted for p in self.periods), self.half_cycle)
        planes["pairs"] = np.where(totals[stacking.COUNT] > 0, totals[stacking.COUNT], np.nan)
        planes["recent_velocity"] = planes["recent_error"] = np.full(tile.shape, np.nan)
        if recent and recent.extent.clip(tile).cells:
            latest = stacking.rates(recent.read(tile), recent.counted, self.half_cycle)
            planes |= {"recent_velocity": latest["velocity"], "recent_error": latest["error"]}
        for name, raster in rasters.items():
            raster.write(tile, planes[name])
        return on_reference(self.grid, self.reference, planes, tile)


def on_reference(
    grid: RadarGrid, reference: Reference | None, planes: Mapping[str, np.ndarray], tile: Window
) -> Summary:
    """Give a tile's rates and their errors at the probes of the reference ground."""
    own = grid.probes(tile)
    if not reference or not (part := own.clip(reference.window)).cells:
        return {}
    still = reference.mask()[part.within(reference.window)]
    return {
        name: grid.at_probes(planes[name], tile)[part.within(own)][still].astype("f4")
        for name in (*ZEROED, *ZEROED.values())
    }


def still_levels(summaries: Summaries) -> dict[str, Any]:
    """Give the `levels` of still ground from the tiles' `on_reference`; 0 with no reference."""
    if not (found := [summary for summary in summaries if summary]):
        return {"levels": dict.fromkeys(ZEROED, 0.0)}
    still = {name: np.concatenate([summary[name] for summary in found]) for name in found[0]}
    levels = {rate: probes.still_level(still[rate], still[error]) for rate, error in ZEROED.items()}
    return {"levels": levels}
