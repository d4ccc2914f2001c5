"""The `maps` stage: the score of every cell, its zones, and where not to trust it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from lsm_cloud.classing.zones import score_histogram
from lsm_cloud.engine.job import Job
from lsm_cloud.engine.passes import Summaries, Summary, add_up, write_rasters
from lsm_cloud.geo.grid import Window
from lsm_cloud.inputs.ground import Ground
from lsm_cloud.mapping.settings import MapSettings, Zones
from lsm_cloud.mapping.steps.trust import Judge, Trust, extrapolation_notes, main_factor_layer
from lsm_cloud.mapping.steps.zoning import ZONE_TABLES, zone_layer
from lsm_cloud.models.steps.comparison import Chosen
from lsm_cloud.models.steps.fits import Fit, block_scorer, held_out_scores, sample_table
from lsm_cloud.store import Artefact, Raster
from lsm_cloud.store.factor_tile import Stack
from lsm_cloud.validation.steps import Samples

REVISION = 1
SCORED = ("susceptibility", "uncertainty", "applicability")
SCORE_MEANING = "Relative susceptibility, 0 to 1: a ranking of ground, not a probability"


def make_maps(
    job: Job,
    ground: Ground,
    factors: Mapping[str, Raster],
    samples: Samples,
    chosen: Sequence[Chosen],
    settings: MapSettings,
    zones: Zones,
) -> dict[str, Raster]:
    """The maps by name. The first of `chosen` is the study's map."""
    maps: dict[str, Raster] = {}
    for model in chosen:
        used = {name: factors[name] for name in model.fit.recipe.columns}
        score, trust = _plan_score(job, ground, used, model.fit), None
        if settings.trust and not maps:
            trust = Trust.plan(job, score, samples, model)
        _score_layer(job, ground, used, model.fit, trust)
        zone = zone_layer(job, score, samples, model, zones, factors.get("region"))
        if not maps:
            maps |= {"susceptibility": score, "zone": zone}
            job.tables |= dict.fromkeys(ZONE_TABLES, zone.artefact)
            if "region" in factors:
                job.tables["region_zones"] = zone.artefact
            job.notes.extend(unscored_notes(ground.area, score))
            calibration = _calibration(job, samples, model)
            if trust:
                maps |= {layer.name: layer for layer in trust.layers}
                job.notes.extend(extrapolation_notes(maps["applicability"]))
            if settings.probability:
                maps["probability"] = _probability_layer(job, score, calibration)
            if settings.main_factor:
                maps["main_factor"] = main_factor_layer(
                    job, ground.area, used, score, samples, model
                )
        if settings.model == "all":
            maps |= {f"susceptibility_{model.name}": score, f"zone_{model.name}": zone}
    return maps


def unscored_notes(area: Raster, score: Raster) -> list[str]:
    """A note of the cells of the study area that have no score, if there are any."""
    unscored = area.artefact.facts["cells"] - score.artefact.facts["cells"]
    return [f"{unscored:,} cells lack a factor, and have no score."] if unscored else []


def _score_layer(
    job: Job, ground: Ground, factors: Mapping[str, Raster], fit: Fit, trust: Trust | None
) -> Raster:
    """The layers of `trust` are made in the same pass, which saves reading the factors again."""
    score = _plan_score(job, ground, factors, fit)
    layers = [score, *(trust.layers if trust else [])]
    missing = [layer for layer in layers if not layer.artefact.done]
    if not missing:
        return score
    job.store.require_writable()
    judge = trust.learn() if trust else None

    def finish(summaries: Summaries) -> dict[str, Any]:
        totals = add_up(summaries)
        score.artefact.write_arrays("histogram", {"counts": (counts := totals.pop("counts"))})
        return {
            "cells": counts.sum(),
            **totals,
            **({"agreement": judge.agreement} if judge else {}),
        }

    task = partial(_score_tile, missing, ground.area, factors, fit, judge)
    write_rasters(job.runner, "susceptibility", missing, task, finish)
    return score


def _plan_score(job: Job, ground: Ground, factors: Mapping[str, Raster], fit: Fit) -> Raster:
    artefact = job.artefact("susceptibility", REVISION, fit.artefact, factors, ground.key)
    return ground.area.like(artefact, "susceptibility", long_name=SCORE_MEANING)


def _score_tile(
    layers: Sequence[Raster],
    area: Raster,
    factors: Mapping[str, Raster],
    fit: Fit,
    judge: Judge | None,
    tile: Window,
) -> Summary:
    predict = block_scorer(fit)

    def measure(values: np.ndarray) -> list[np.ndarray]:
        if not judge:
            return [predict(values)]
        scores = predict(values.copy())
        return [scores, judge.spread(values, scores), judge.applicability(values)]

    maps = Stack.read(factors, area, tile).maps(measure, SCORED[: 3 if judge else 1])
    for layer in layers:
        layer.write(tile, maps[layer.name])
    outside = {"outside": np.count_nonzero(maps["applicability"] == 0)} if judge else {}
    return {"counts": score_histogram(maps["susceptibility"]), **outside}


def _calibration(job: Job, samples: Samples, model: Chosen) -> Artefact:
    def make(artefact: Artefact) -> dict[str, Any]:
        from lsm_cloud.validation.calibration import calibrate, reliability

        held = held_out_scores(samples, model.folds)
        cells = sample_table(samples.artefact)["cells"].to_numpy()[held.row]
        curve, briers = reliability(held, cells)
        artefact.write_table("reliability", curve.assign(**briers))
        return vars(calibrate(held, cells))

    job.tables["reliability"] = job.artefact("calibration", REVISION, model.folds).ensure(make)
    return job.tables["reliability"]


def _probability_layer(job: Job, score: Raster, calibration: Artefact) -> Raster:
    meaning = "Probability that the cell lies in a landslide of the inventory"
    artefact = job.artefact("probability", REVISION, score, calibration)
    probability = score.like(artefact, "probability", long_name=meaning)
    line = calibration.facts

    def task(tile: Window) -> None:
        from lsm_cloud.validation.calibration import Calibration

        probability.write(tile, Calibration(**line)(score.read(tile)))

    write_rasters(job.runner, "probability", [probability], task)
    return probability
