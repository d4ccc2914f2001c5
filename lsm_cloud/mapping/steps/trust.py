"""Layers that say where not to trust a score, and what drives it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from lsm_cloud.engine.job import Job
from lsm_cloud.engine.passes import write_rasters
from lsm_cloud.geo.grid import Window
from lsm_cloud.models.steps.comparison import Chosen
from lsm_cloud.models.steps.fits import block_scorer, sample_table
from lsm_cloud.store import Raster
from lsm_cloud.store.factor_tile import Stack
from lsm_cloud.validation.steps import Samples

if TYPE_CHECKING:
    from lsm_cloud.validation.applicability import Applicability
    from lsm_cloud.validation.uncertainty import Spread

REVISION = 2
MEANINGS = {
    "uncertainty": "Standard deviation of the score over refits",
    "applicability": "1 where the ground is like some training site, 0 where it is like none",
}


@dataclass(frozen=True)
class Judge:
    """What gives each cell its uncertainty and its applicability."""

    spread: Spread
    agreement: float
    applicability: Applicability


@dataclass(frozen=True)
class Trust:
    """The layers `uncertainty` and `applicability` of a model's score."""

    layers: list[Raster]
    samples: Samples
    model: Chosen

    @classmethod
    def plan(cls, job: Job, score: Raster, samples: Samples, model: Chosen) -> Trust:
        layers = [
            score.like(job.artefact(name, REVISION, score, model.folds), name, long_name=meaning)
            for name, meaning in MEANINGS.items()
        ]
        return cls(layers, samples, model)

    def learn(self) -> Judge:
        from lsm_cloud.validation.applicability import applicability_of_samples
        from lsm_cloud.validation.uncertainty import fit_spread

        samples, model, names = self.samples, self.model, self.model.fit.recipe.columns
        refits = np.array([fit.ground_scores() for fit in model.folds])
        spread, agreement = fit_spread(
            sample_table(samples.artefact, "ground")[names].to_numpy().T, refits
        )
        inside = applicability_of_samples(
            sample_table(samples.artefact),
            model.scores.read_table("importance"),
            model.name,
            {name: samples.factors[name].attrs["kind"] for name in names},
            model.fit.recipe.constant,
            model.fit.recipe.seed,
        )
        return Judge(spread, agreement, inside)


def extrapolation_notes(applicability: Raster) -> list[str]:
    """A note of the share of cells that lie outside the model's applicability, if any do."""
    facts = applicability.artefact.facts
    if not facts["outside"]:
        return []
    return [
        f"{facts['outside'] / facts['cells']:.1%} of the mapped cells are unlike any training "
        "site, so their scores are extrapolated. The layer `applicability` shows them."
    ]


def main_factor_layer(
    job: Job,
    area: Raster,
    factors: Mapping[str, Raster],
    score: Raster,
    samples: Samples,
    model: Chosen,
) -> Raster:
    classes = {str(code): name for code, name in enumerate(["none", *factors])}
    artefact = job.artefact("main_factor", REVISION, score)
    meaning = "The factor that raises the score most"
    layer = score.like(artefact, "main_factor", long_name=meaning, classes=classes)

    def task(tile: Window) -> None:
        from lsm_cloud.validation.explain import main_factor, typical

        ground = sample_table(samples.artefact, "ground")[list(factors)]
        usual = typical(ground, samples.categorical, samples.circular)
        measure = partial(main_factor, block_scorer(model.fit), list(usual.values()))
        maps = Stack.read(factors, area, tile).maps(lambda values: [measure(values)], ["main"])
        layer.write(tile, maps["main"])

    write_rasters(job.runner, "main factor", [layer], task)
    return layer
