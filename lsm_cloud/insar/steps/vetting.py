"""Choose a frame's reference ground, and by period reference its pairs and test their loops."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from statistics import median
from typing import Any

import numpy as np

from lsm_cloud.engine.job import Job
from lsm_cloud.errors import InputError
from lsm_cloud.geo.grid import Window
from lsm_cloud.insar import network, probes
from lsm_cloud.insar.radar_grid import Lattice, hull
from lsm_cloud.insar.settings import Stacking
from lsm_cloud.insar.stored import StoredPair
from lsm_cloud.store import Artefact, Raster

REVISION = 1
# The earliest run of this many pairs with coherent ground chooses it, so later pairs do not.
FOUNDERS = 12
LOOPS_PER_PAIR = 3
# Where every pair has some unwrapping errors, only one with this many times the usual is left out.
TIMES_THE_USUAL = 3
NO_REFERENCE = "is not coherent on the reference ground"
OPEN_LOOPS = "fails loop closure"


@dataclass(frozen=True)
class Reference:
    artefact: Artefact
    key: str
    """Follows the ground, not the pairs that chose it."""
    window: Window
    """Counted in probes."""

    def mask(self) -> np.ndarray:
        return self.artefact.read_arrays("ground")["mask"]


@dataclass(frozen=True)
class Vetted:
    reference: Reference
    kept: list[StoredPair]
    corrections: np.ndarray
    """A row for each kept pair of the mm to subtract: a constant, and per row, column and metre."""
    refused: dict[str, str]


def least_coherence(settings: Stacking) -> int:
    return round(255 * settings.coherence)


def _reference(
    job: Job, what: str, lattice: Lattice, pairs: Sequence[StoredPair], least: int
) -> Reference:
    def choose(founders: Sequence[StoredPair], artefact: Artefact) -> dict[str, Any]:
        window = lattice.probes(hull([pair.extent for pair in founders]))
        planes = np.array([pair.probes(job.store, lattice, window, least) for pair in founders])
        usable = np.isfinite(planes).sum(axis=(1, 2)) >= probes.FEWEST_PROBES
        if not usable.any():
            return {"probes": 0}
        mask = probes.reference_ground(planes[usable])
        artefact.write_arrays("ground", {"mask": mask})
        digest = hashlib.sha256(mask.tobytes() + str(window).encode()).hexdigest()
        return {"probes": int(mask.sum()), "window": window, "digest": digest}

    for start in range(0, len(pairs), FOUNDERS):
        founders = pairs[start : start + FOUNDERS]
        artefact = job.artefact("reference", REVISION, [pair.key for pair in founders], least)
        facts = artefact.ensure(partial(choose, founders)).facts
        if facts["probes"] >= probes.FEWEST_PROBES:
            return Reference(artefact, facts["digest"], Window(*facts["window"]))
    raise InputError(
        f"{what} has no coherent reference: no ground has a coherence of {least / 255:.2f} in "
        f"{probes.RELIABLE:.0%} of any {FOUNDERS} pairs in a row. Lower "
        "`insar.stacking.coherence`, leave out long pairs with `max_days`, or widen the study to "
        "take in bare or built ground."
    )


def vet(
    job: Job,
    what: str,
    lattice: Lattice,
    pairs: Sequence[StoredPair],
    settings: Stacking,
    heights: Raster | None,
) -> Vetted:
    """`pairs` are in order of date. With `heights`, delay that follows them is fitted too."""
    if not pairs:
        raise InputError(
            f"{what} has no pair within {settings.max_days} days. Raise `insar.stacking.max_days`."
        )
    least = least_coherence(settings)
    reference = _reference(job, what, lattice, pairs, least)
    loops: dict[int, list[network.Loop]] = defaultdict(list)
    for loop in network.loops([pair.dates for pair in pairs], LOOPS_PER_PAIR):
        for place in loop:
            loops[place].append(loop)
    starting: dict[int, list[int]] = defaultdict(list)
    for place, pair in enumerate(pairs):
        starting[pair.first // network.PERIOD_DAYS].append(place)
    periods, todo = [], []
    for own in starting.values():
        involved = sorted(
            {*own, *(other for place in own for loop in loops[place] for other in loop)}
        )
        keys = [pairs[place].key for place in involved]
        # A pair that is not involved may still take the place of one of these loops.
        network_of = keys, pairs[own[0]].key, [len(loops[place]) for place in own]
        artefact = job.artefact(
            "vetting", REVISION, network_of, reference, least, settings.ramp, heights
        )
        periods.append((artefact, own))
        if not artefact.done:
            members = {place: pairs[place] for place in involved}
            todo.append((artefact, members, {place: loops[place] for place in own}))
    if todo:
        job.store.require_writable()
        task = partial(_vet_period, lattice, reference, least, settings.ramp, heights)
        list(job.runner.map("closure", task, todo))
    corrections, refused, suspects = np.zeros((len(pairs), 4)), {}, set()
    for artefact, own in periods:
        facts = artefact.facts
        usual = median(facts["blame"]) if len(own) >= FOUNDERS else 0
        limit = max(settings.closure, min(TIMES_THE_USUAL * usual, 0.5))
        suspects |= {p for p, blame in zip(own, facts["blame"], strict=True) if blame > limit}
        for place, terms in zip(own, facts["corrections"], strict=True):
            if terms:
                corrections[place] = terms
            else:
                refused[pairs[place].key] = NO_REFERENCE
    refused |= {pairs[place].key: OPEN_LOOPS for place in probes.culprits(suspects, loops)}
    if not (kept := [place for place, pair in enumerate(pairs) if pair.key not in refused]):
        raise InputError(
            f"{what} has no pair left: each {min(refused.values())}. Check the unwrapping, or "
            "raise `insar.stacking.closure`."
        )
    return Vetted(reference, [pairs[place] for place in kept], corrections[kept], refused)


def _heights_at(heights: Raster, lattice: Lattice, window: Window) -> np.ndarray:
    values = np.full(window.shape, np.nan, np.float32)
    for tile in heights.tiles:
        own = lattice.probes(tile)
        if (part := own.clip(window)).cells:
            values[part.within(window)] = lattice.at_probes(heights.read(tile), tile)[
                part.within(own)
            ]
    return values


def _vet_period(
    lattice: Lattice,
    reference: Reference,
    least: int,
    ramp: bool,
    heights: Raster | None,
    item: tuple[Artefact, dict[int, StoredPair], dict[int, list[network.Loop]]],
) -> None:
    artefact, pairs, loops = item
    window = hull([reference.window, *(lattice.probes(pair.extent) for pair in pairs.values())])
    values = {place: p.probes(artefact.store, lattice, window, least) for place, p in pairs.items()}
    ground = np.zeros(window.shape, bool)
    ground[reference.window.within(window)] = reference.mask()
    terms = {}
    if ramp:
        rows, cols = np.indices(window.shape)
        terms = {1: (rows + window.row) * lattice.stride, 2: (cols + window.col) * lattice.stride}
    if heights:
        terms[3] = _heights_at(heights, lattice, window)
        ground &= np.isfinite(terms[3])

    @cache
    def misclosure(loop: network.Loop) -> np.ndarray:
        return probes.misclosure(*(values[place] for place in loop))

    blames = []
    corrections: list[list[float]] = []
    for place, own in loops.items():
        misclosures = [misclosure(loop) for loop in own]
        blames.append(probes.blame(misclosures, pairs[place].half_cycle) if own else 0.0)
        seen = ground & np.isfinite(values[place])
        if np.count_nonzero(seen) < probes.FEWEST_PROBES:
            corrections.append([])
            continue
        fitted = np.zeros(4)
        fitted[[0, *terms]] = probes.robust_fit(
            values[place][seen], [t[seen] for t in terms.values()]
        )
        corrections.append(fitted.tolist())
    artefact.finish({"blame": blames, "corrections": corrections})
