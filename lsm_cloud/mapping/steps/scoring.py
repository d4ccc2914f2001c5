"""Score factors with a model that was fitted earlier, and fit nothing."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from lsm_cloud.classing.zones import zones_of
from lsm_cloud.engine.job import Job
from lsm_cloud.engine.passes import Summaries, Summary, add_up, write_rasters
from lsm_cloud.geo.grid import Window
from lsm_cloud.inputs.ground import Ground
from lsm_cloud.mapping.steps.maps import SCORE_MEANING, unscored_notes
from lsm_cloud.mapping.steps.trust import MEANINGS, extrapolation_notes
from lsm_cloud.mapping.steps.zoning import area_table, plan_zones
from lsm_cloud.models.class_codes import Recoding, listing
from lsm_cloud.models.steps.fits import fitted_model, scorer_of_blocks
from lsm_cloud.models.stored import StoredModel
from lsm_cloud.models.trained import Description, describe, match_factors, recode
from lsm_cloud.store import Raster
from lsm_cloud.store.factor_tile import Stack

REVISION = 1


def descriptions(factors: Mapping[str, Raster]) -> dict[str, Description]:
    """What the values of each of these rasters mean."""
    return {name: describe(own.attrs, own.grid.resolution) for name, own in factors.items()}


def score_with(
    job: Job,
    ground: Ground,
    factors: Mapping[str, Raster],
    model: StoredModel,
    trusted: tuple[str, ...],
) -> dict[str, Raster]:
    """The model's `susceptibility`, `zone` and `applicability`, and the job's table `zones`."""
    used = {name: factors[name] for name in model.factors}
    recodings = match_factors(model.factors, descriptions(used))
    learnt = model.fit, model.zone_edges, model.contents["tables"]["importance"]
    parents = learnt, list(used.values()), recodings, ground.key
    artefacts = {
        name: job.artefact(name, "scored", REVISION, parents)
        for name in ("susceptibility", "zone", "applicability")
    }
    maps = {
        name: ground.area.like(artefacts[name], name, long_name=meaning)
        for name, meaning in [
            ("susceptibility", SCORE_MEANING),
            ("applicability", MEANINGS["applicability"]),
        ]
    }
    maps["zone"] = plan_zones(artefacts["zone"], ground.area)
    if missing := [layer for layer in maps.values() if not layer.artefact.done]:
        job.store.require_writable()
        trained = model.load(trusted)
        edges = trained.zone_edges

        def finish(summaries: Summaries) -> dict[str, Any]:
            totals = add_up(summaries)
            table = area_table(edges, ground.grid.resolution, totals["zones"])
            artefacts["zone"].write_table("zones", table[::-1])
            return {"cells": totals["zones"].sum(), "outside": totals["outside"], "edges": edges}

        # Each worker reads the estimator from the store, since a forest is too large to send.
        estimator = partial(fitted_model, model.fit, trusted)
        task = _Scoring(
            missing, ground.area, used, estimator, recodings, trained.applicability, edges
        )
        write_rasters(job.runner, "susceptibility", missing, task, finish)
    job.tables["zones"] = artefacts["zone"]
    job.notes.extend(unscored_notes(ground.area, maps["susceptibility"]))
    job.notes.extend(_new_class_notes(list(used), recodings))
    job.notes.extend(extrapolation_notes(maps["applicability"]))
    return maps


def _new_class_notes(names: list[str], recodings: Mapping[int, Recoding]) -> list[str]:
    return [
        f"The model never met the regions {listing(own.new)}, which get the model of all regions."
        if names[column] == "region"
        else f"The model never met {listing(own.new)} in '{names[column]}'. Such ground counts "
        "neither for nor against a landslide, and is outside `applicability`."
        for column, own in recodings.items()
        if own.new
    ]


@dataclass(frozen=True)
class _Scoring:
    layers: list[Raster]
    area: Raster
    factors: Mapping[str, Raster]
    estimator: Callable[[], Any]
    recodings: Mapping[int, Recoding]
    applicability: Callable[[np.ndarray], np.ndarray]
    edges: np.ndarray

    def __call__(self, tile: Window) -> Summary:
        predict = scorer_of_blocks(self.estimator(), list(self.factors))

        def measure(values: np.ndarray) -> list[np.ndarray]:
            recode(values, self.recodings)
            return [self.applicability(values), predict(values)]

        stack = Stack.read(self.factors, self.area, tile)
        maps = stack.maps(measure, ["applicability", "susceptibility"])
        maps["zone"] = zones_of(maps["susceptibility"], self.edges)
        for layer in self.layers:
            layer.write(tile, maps[layer.name])
        return {
            "zones": np.bincount(maps["zone"].ravel(), minlength=6)[1:],
            "outside": np.count_nonzero(maps["applicability"] == 0),
        }
