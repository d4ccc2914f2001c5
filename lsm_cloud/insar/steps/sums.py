"""Sums over each fixed period of a frame, named by their members, and the rates they add up to."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from lsm_cloud.engine.job import Job
from lsm_cloud.engine.passes import Summaries, Summary, write_rasters
from lsm_cloud.geo.grid import Window
from lsm_cloud.insar import network, probes
from lsm_cloud.insar.radar_grid import Lattice, hull
from lsm_cloud.insar.settings import Stacking
from lsm_cloud.insar.steps.vetting import Reference, Vetted, least_coherence
from lsm_cloud.insar.stored import StoredPair
from lsm_cloud.store import Artefact, Raster, Store

REVISION = 2
TILES_PER_TASK = 4
DAYS_PER_MONTH = network.DAYS_PER_YEAR / 12
RATES = (
    *("velocity", "error", "pairs", "recent_velocity", "recent_error"),
    # What detection works on: the slope of a line through the time series, and its variances.
    *("trend", "noise", "jumps", "delay"),
)


@dataclass(frozen=True)
class Rates:
    """A frame's rasters, by the names in `RATES`. Its facts give the `levels` of still ground."""

    artefact: Artefact
    extent: Window
    lattice: Lattice

    @property
    def key(self) -> str:
        return self.artefact.key

    def raster(self, name: str) -> Raster:
        return Raster.plan(self.artefact, name, self.lattice, self.lattice.tiles(self.extent))


@dataclass(frozen=True)
class _Period:
    """An artefact with an object of sums for each tile that `extent` touches."""

    artefact: Artefact
    start: int
    extent: Window
    counted: int

    def read(self, tile: Window) -> np.ndarray:
        sums = self.artefact.read(f"{tile.row}_{tile.col}")
        return np.frombuffer(sums, np.float32).reshape(-1, *tile.shape)


@dataclass(frozen=True)
class _Summing:
    """A period's pairs, each with its row of corrections."""

    artefact: Artefact
    span: network.Dates
    pairs: list[StoredPair]
    corrections: np.ndarray

    def plan(self) -> network.Plan:
        return network.Plan.of([pair.dates for pair in self.pairs], *self.span)


def _read_pair(
    store: Store, lattice: Lattice, tile: Window, wanted: tuple[StoredPair, np.ndarray, np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    wanted[0].read(store, lattice, tile, *wanted[1:])
    return wanted[1:]


def _sum_tiles(
    lattice: Lattice, least: int, heights: Raster | None, item: tuple[_Summing, list[Window]]
) -> list[float]:
    """Store the sums of some tiles, and give the moments of a steady 1 mm/year."""
    from lsm_cloud.insar import stacking

    summing, tiles = item
    artefact, plan, pairs = summing.artefact, summing.plan(), summing.pairs
    count = len(pairs)
    room = count * max(tile.cells for tile in tiles)
    buffers = np.empty(room, np.float32), np.empty(room, np.uint8)
    for tile in tiles:
        if artefact.holds(part := f"{tile.row}_{tile.col}"):
            continue
        values, coherence = (b[: count * tile.cells].reshape(count, *tile.shape) for b in buffers)
        ground = heights.read(tile) if heights else np.empty((0, 0), np.float32)
        terms = summing.corrections.copy()
        terms[:, 0] += terms[:, 1] * tile.row + terms[:, 2] * tile.col
        read = partial(_read_pair, artefact.store, lattice, tile)
        planes = artefact.store.each(read, zip(pairs, values, coherence, strict=True))
        for own, (displacement, quality) in zip(terms.astype(np.float32), planes, strict=True):
            stacking.correct(displacement, quality, least, own, ground)
        sums = stacking.period_sums(values, coherence, plan, pairs[0].half_cycle)
        artefact.write(part, sums.data.cast("B"))  # type: ignore[arg-type]
    return (plan.moments.astype(float) @ plan.years).tolist()


def stack(
    job: Job,
    lattice: Lattice,
    vetted: Vetted,
    settings: Stacking,
    heights: Raster | None,
) -> Rates:
    """The rates of the pairs that vetting has kept."""
    pairs, corrections, reference = vetted.kept, vetted.corrections, vetted.reference
    least, dates = least_coherence(settings), [pair.dates for pair in pairs]
    earliest, latest = dates[0][0], max(second for _, second in dates)
    since = latest - settings.recent_months * DAYS_PER_MONTH
    recent = [place for place, (first, _) in enumerate(dates) if first >= since]
    groups = list(network.periods(dates).items())
    if recent:
        groups.append(((dates[recent[0]][0], latest + 1), recent))
    periods, todo = [], []
    for span, places in groups:
        members, terms = [pairs[place] for place in places], corrections[places]
        content = [pair.key for pair in members], hashlib.sha256(terms.tobytes()).hexdigest()
        artefact = job.artefact("sums", REVISION, span, content, least, heights)
        extent = hull(list({pair.extent for pair in members}))
        counted = sum(pair.first >= span[0] for pair in members)
        periods.append(_Period(artefact, span[0], extent, counted))
        if not artefact.done:
            summing, tiles = _Summing(artefact, span, members, terms), lattice.tiles(extent)
            starts = range(0, len(tiles), TILES_PER_TASK)
            todo += [(summing, tiles[start : start + TILES_PER_TASK]) for start in starts]
    if todo:
        job.store.require_writable()
        steady = job.runner.map("stacking", partial(_sum_tiles, lattice, least, heights), todo)
        for place, moments in enumerate(steady):
            if place + 1 == len(todo) or todo[place + 1][0].artefact != todo[place][0].artefact:
                todo[place][0].artefact.finish({"steady": moments})
    sums = [period.artefact for period in periods]
    artefact = job.artefact("rates", REVISION, sums, bool(recent), reference)
    rates = Rates(artefact, hull([period.extent for period in periods]), lattice)
    if not artefact.done:
        latest_months = periods.pop() if recent else None
        # A line through evenly spaced dates has its ends half a step beyond the outer ones.
        beyond = (latest - earliest) // (2 * len({date for pair in dates for date in pair}) - 2)
        weights = np.array(
            [network.trend_weights(p.start, earliest - beyond, latest + beyond) for p in periods]
        )
        weights /= np.sum(weights * [period.artefact.facts["steady"] for period in periods])
        task = partial(
            _rates_tile, rates, periods, weights, latest_months, pairs[0].half_cycle, reference
        )
        rasters = [rates.raster(name) for name in RATES]
        write_rasters(job.runner, "rates", rasters, task, _levels)
    return rates


def _rates_tile(
    rates: Rates,
    periods: Sequence[_Period],
    weights: np.ndarray,
    recent: _Period | None,
    half_cycle: float,
    reference: Reference,
    tile: Window,
) -> Summary:
    from lsm_cloud.insar import stacking

    totals = np.zeros((stacking.MOMENTS + 1, *tile.shape))
    for period, weight in zip(periods, weights, strict=True):
        if period.extent.clip(tile).cells:
            stacking.add_period(totals, period.read(tile), weight)
    planes = stacking.rates(totals, sum(period.counted for period in periods), half_cycle)
    planes["pairs"] = np.where(totals[stacking.COUNT] > 0, totals[stacking.COUNT], np.nan)
    planes["trend"] = np.where(np.isnan(planes["velocity"]), np.nan, totals[stacking.MOMENTS])
    planes["recent_velocity"] = planes["recent_error"] = np.full(tile.shape, np.nan)
    if recent and recent.extent.clip(tile).cells:
        latest = stacking.rates(recent.read(tile), recent.counted, half_cycle)
        planes |= {"recent_velocity": latest["velocity"], "recent_error": latest["error"]}
    for name in RATES:
        rates.raster(name).write(tile, planes[name])
    own = rates.lattice.probes(tile)
    if not (part := own.clip(reference.window)).cells:
        return {}
    ground = reference.mask()[part.within(reference.window)]
    return {
        name: rates.lattice.at_probes(planes[name], tile)[part.within(own)][ground].astype("f4")
        for name in ("velocity", "error", "recent_velocity", "recent_error")
    }


def _levels(summaries: Summaries) -> dict[str, Any]:
    found = [summary for summary in summaries if summary]
    ground = {name: np.concatenate([summary[name] for summary in found]) for name in found[0]}
    levels = {
        "velocity": probes.still_level(ground["velocity"], ground["error"]),
        "recent_velocity": probes.still_level(ground["recent_velocity"], ground["recent_error"]),
    }
    return {"levels": levels}
