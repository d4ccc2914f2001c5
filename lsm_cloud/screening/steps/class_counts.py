"""Statistics of every cell, in classes that are cut from the factors' histograms."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from lsm_cloud.classing import steps as histograms
from lsm_cloud.classing.classes import Classes
from lsm_cloud.engine.job import Job
from lsm_cloud.engine.passes import clear_receipts, tile_groups, tile_pass
from lsm_cloud.geo.grid import Window
from lsm_cloud.sampling.draws import Cell
from lsm_cloud.screening.settings import ClassSettings
from lsm_cloud.screening.statistics import Census, Statistics
from lsm_cloud.screening.steps.fold_buffers import Fences
from lsm_cloud.screening.tally import Known, Tally, merge
from lsm_cloud.store import Artefact, Raster, view_tiles
from lsm_cloud.store.factor_tile import of_kind

REVISION = 1


def take_census(
    job: Job,
    area: Raster,
    factors: Mapping[str, Raster],
    survey: Raster,
    settings: ClassSettings,
    fences: Fences | None,
) -> Statistics:
    """With `fences`, the counts also say which folds may learn from them."""
    fixed = {name: Classes.of_compass() for name in of_kind(factors, "circular")}
    for name in of_kind(factors, "categorical"):
        legend = factors[name].attrs["classes"]
        fixed[name] = Classes.of_codes(name, {float(code): legend[code] for code in legend})
    counted = {n: histograms.read(a) for n, a in job.need(histograms.count(area, factors)).items()}
    distributions = {name: (one.values, one.counts) for name, one in counted.items()}
    census = Census.plan(
        {name: fixed.get(name) or distributions[name] for name in factors},
        settings.method,
        settings.count,
        settings.edges,
    )

    def count(artefact: Artefact) -> None:
        task = partial(_count, census, [area, survey, *factors.values()], fences)
        tallies = tile_pass(job.runner, "classes", job.store, key, groups, task)
        artefact.write_arrays("tally", merge(tallies))

    artefact = job.artefact("census", REVISION, list(factors.items()), survey, settings, fences)
    groups = tile_groups(area)
    key = artefact, groups
    artefact.ensure(count)
    clear_receipts(job.store, key)
    return Statistics(census, distributions, artefact.read_arrays("tally"))


def _count(
    census: Census, rasters: Sequence[Raster], fences: Fences | None, group: Window
) -> Tally:
    """`rasters` are the area, the survey and then the factors."""
    return merge(_count_tile(census, rasters, fences, tile) for tile in rasters[0].tiles_in(group))


def _count_tile(
    census: Census, rasters: Sequence[Raster], fences: Fences | None, tile: Window
) -> Tally:
    area, state, *planes = view_tiles(rasters, tile)
    # The kinds of `Known` rise by one with each of these.
    group = (area > 0).view(np.uint8) + (state != Cell.UNSURVEYED.value)
    group += state == Cell.LANDSLIDE.value
    if fences is not None:
        group = group | fences.barred(tile, group >= Known.STABLE.value)
    return census.take([plane.ravel() for plane in planes], group.ravel())
