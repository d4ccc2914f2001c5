"""Each continuous factor's histogram, which is an artefact of its own and so outlasts the others.

A factor is counted as it is made where that can be done, which saves reading it again.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from lsm_cloud.engine.job import Job
from lsm_cloud.engine.passes import Summary, clear_receipts, tile_groups, tile_pass
from lsm_cloud.engine.promise import plan
from lsm_cloud.geo.grid import Window
from lsm_cloud.store import Artefact, Raster
from lsm_cloud.store.factor_tile import of_kind

if TYPE_CHECKING:
    from lsm_cloud.classing.histogram import Histogram

REVISION = 1


def _artefact(job: Job, factor: Raster) -> Artefact:
    return job.artefact("histogram", REVISION, factor)


@plan
def count(job: Job, area: Raster, factors: Mapping[str, Raster]) -> dict[str, Artefact]:
    """Make those that the continuous ones among these factors still lack."""
    named = {*of_kind(factors, "categorical"), *of_kind(factors, "circular")}
    artefacts = {name: _artefact(job, factors[name]) for name in factors if name not in named}
    if missing := [factors[name] for name in artefacts if not artefacts[name].done]:
        groups, task = tile_groups(area), partial(_count_group, missing)
        key = [_artefact(job, raster) for raster in missing], groups
        keep(job, missing, tile_pass(job.runner, "histograms", job.store, key, groups, task))
        clear_receipts(job.store, key)
    return artefacts


def read(artefact: Artefact) -> Histogram:
    return unpacked(artefact.read_arrays("histogram"))[0]


def _count_group(factors: Sequence[Raster], group: Window) -> Summary:
    from lsm_cloud.classing.histogram import Histogram

    tiles = factors[0].tiles_in(group)
    return packed(merged([Histogram.of(raster.read(tile)) for raster in factors] for tile in tiles))


def keep(job: Job, factors: Sequence[Raster], summaries: Iterable[Summary]) -> None:
    """Store the sums of the tiles' histograms of these factors."""
    for factor, total in zip(factors, merged(map(unpacked, summaries)), strict=True):
        artefact = _artefact(job, factor)
        artefact.write_arrays("histogram", packed([total]))
        artefact.finish()


def merged(parts: Iterable[list[Histogram]]) -> list[Histogram]:
    """Each factor's histogram over all the parts."""
    totals: list[Histogram] = []
    for found in parts:
        totals = [a + b for a, b in zip(totals, found, strict=True)] if totals else found
    return totals


def packed(histograms: Sequence[Histogram]) -> Summary:
    """In a few arrays, since each array of a receipt takes longer to read than to merge."""
    return {
        "bins": np.concatenate([one.bins for one in histograms]),
        "counts": np.concatenate([one.counts for one in histograms]),
        "about": np.array([[len(one.bins), one.shift, *one.limits] for one in histograms]),
    }


def unpacked(summary: Summary) -> list[Histogram]:
    from lsm_cloud.classing.histogram import Histogram

    about = summary["about"]
    bins, counts = (np.split(summary[name], about[:-1, 0].cumsum()) for name in ("bins", "counts"))
    return list(map(Histogram, bins, counts, about[:, 1].tolist(), about[:, 2:]))
