"""The maps of the models that a run has fitted: scores, zones, uncertainty and applicability."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lsm_cloud.engine.job import Facts, Job
from lsm_cloud.engine.promise import plan, quietly
from lsm_cloud.engine.step import Step
from lsm_cloud.mapping.settings import MapSettings, Zones
from lsm_cloud.mapping.steps.doubtful import Doubtful
from lsm_cloud.mapping.steps.score import Diagnostic, Measure, Score
from lsm_cloud.mapping.steps.zone_tables import ModelZones, ZoneAreas
from lsm_cloud.mapping.steps.zoning import Zoning
from lsm_cloud.models.fit import Fit, held_out_scores
from lsm_cloud.models.steps.comparison import Chosen
from lsm_cloud.models.steps.fixed_folds import FixedFoldScores
from lsm_cloud.store import Artefact, Raster
from lsm_cloud.validation.applicability import applicability_of_samples
from lsm_cloud.validation.calibration import Calibration, calibrate, reliability
from lsm_cloud.validation.samples import Samples
from lsm_cloud.validation.uncertainty import fit_uncertainty


@plan
def make_maps(
    job: Job,
    area: Raster,
    factors: Mapping[str, Raster],
    samples: Samples,
    chosen: Sequence[Chosen],
    settings: MapSettings,
    zones: Zones,
) -> dict[str, Raster]:
    """The maps by name. The first of `chosen` is the study's map."""
    best = chosen[0]
    diagnostics = _diagnostics(samples, best) if settings.trust else ()
    calibration = CalibrationFit(samples, best.folds).result
    maps, _ = job.need((map_model(area, factors, samples, best, zones, *diagnostics), calibration))
    if settings.trust:
        maps["doubtful"] = Doubtful(maps["zone"], samples.factors["slope"], samples).result
    job.need((maps, ZoneAreas(maps["zone"], best.fit, best.folds, zones).result))
    zoned = []
    # One model at a time, since a worker keeps only two in memory.
    for model in chosen if settings.model == "all" else ():
        own = job.need(quietly(map_model(area, factors, samples, model, zones)))
        maps |= {f"{name}_{model.name}": raster for name, raster in own.items()}
        areas = ZoneAreas(own["zone"], model.fit, model.folds, zones).result
        zoned.append((model.name, quietly(areas), own["zone"]))
    if zoned:
        job.need(ModelZones(zoned).result)
    return maps


def map_model(
    area: Raster,
    factors: Mapping[str, Raster],
    samples: Samples,
    model: Chosen,
    zones: Zones,
    *diagnostics: Diagnostic,
) -> dict[str, Raster]:
    """Promises of one model's `susceptibility`, its `zone` and these diagnostics."""
    fit, region = model.fit, factors.get("region")
    used = [(name, factors[name]) for name in fit.spec.columns]
    layers = Score(fit.artefact, used, area, fit.spec.trusted).layers(*diagnostics)
    score = layers["susceptibility"]
    steady = fit.spec.steady and zones.method == "landslides"
    fixed = FixedFoldScores(samples, fit).result if steady else None
    zone = Zoning(score, samples, samples.survey, fit, model.folds, zones, region, fixed).result
    return {"susceptibility": score, "zone": zone} | layers


def _diagnostics(samples: Samples, model: Chosen) -> list[Diagnostic]:
    """The uncertainty and the applicability, which both follow from the fits to the folds."""
    spec = model.fit.spec

    def uncertainty() -> tuple[Measure, dict[str, Any]]:
        refits = np.array([fit.background_scores() for fit in model.folds])
        found, agreement = fit_uncertainty(samples.background()[spec.columns].to_numpy().T, refits)
        return found, {"agreement": agreement}

    def applicability() -> tuple[Measure, dict[str, Any]]:
        importance = model.scores.read_table("importance")
        kinds = {name: samples.factors[name].attrs["kind"] for name in spec.columns}
        inside = applicability_of_samples(
            samples.table(), importance, model.name, kinds, spec.constant, spec.seed
        )
        return lambda values, _: inside(values), {}

    return [
        Diagnostic("uncertainty", model.folds, uncertainty),
        Diagnostic("applicability", model.folds, applicability),
    ]


class CalibrationFit(Step[Calibration]):
    """The line that turns a score into a probability, fitted to the held-out scores of folds."""

    TABLES = ("reliability",)
    samples: Samples
    folds: Sequence[Fit]

    def make(self, job: Job, artefact: Artefact) -> Facts:
        held = held_out_scores(self.samples, self.folds)
        cells = self.samples.table()["cells"].to_numpy()[held.row]
        curve, briers = reliability(held, cells)
        artefact.write_table("reliability", curve.assign(**briers))
        return vars(calibrate(held, cells))

    def output(self, artefact: Artefact) -> Calibration:
        return Calibration(**artefact.facts)
