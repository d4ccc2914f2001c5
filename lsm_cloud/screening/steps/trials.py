"""The samples as an experiment, whose trials run side by side and are each kept once made."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from lsm_cloud.engine.job import Job
from lsm_cloud.models.steps.fits import Recipe, learnt_from, naming, sample_table
from lsm_cloud.sampling.draws import Draw, tickets
from lsm_cloud.screening.defaults import MOST_FOLDS
from lsm_cloud.screening.trials import Bench, Experiment, Trial
from lsm_cloud.store import Artefact, fingerprint
from lsm_cloud.validation.splits import spatial_split
from lsm_cloud.validation.steps import Samples

REVISION = 1


def cluster_bench(job: Job, samples: Samples, recipe: Recipe, max_rows: int) -> Bench:
    """`recipe` is the model to try, whatever its features."""

    def score(trials: Sequence[Trial]) -> Iterator[np.ndarray]:
        # One folder holds them all, so that one claim keeps them from `lsm prune`.
        kept = job.artefact("trials", REVISION, learnt_from(samples), recipe, max_rows)
        task = partial(_score, kept, samples, recipe, max_rows)
        return job.runner.map("factor sets", task, trials)

    return Bench(_experiment(samples, recipe, max_rows), score, partial(job.runner.map, "Relief-F"))


def _experiment(samples: Samples, recipe: Recipe, max_rows: int) -> Experiment:
    def create(factors: tuple[str, ...]) -> Any:
        return replace(recipe, features=factors).create(samples)

    table = sample_table(samples.artefact)
    rows = table[["label", "weight", "train", "test", "fold", "block", "site"]]
    rows = rows.assign(ticket=tickets(table["row"], table["col"], recipe.seed, Draw.RANDOM_FOLDS))
    may_learn = partial(_may_learn, samples.artefact, samples.buffer)
    return Experiment(table, rows, may_learn, create, max_rows)


@lru_cache(maxsize=MOST_FOLDS)
def _may_learn(samples: Artefact, buffer: float, fold: int) -> np.ndarray:
    return spatial_split(sample_table(samples), fold, buffer)[0]


def _score(
    kept: Artefact, samples: Samples, recipe: Recipe, max_rows: int, trial: Trial
) -> np.ndarray:
    name = fingerprint(trial)
    with suppress(FileNotFoundError):
        return kept.read_arrays(name)["score"]
    with naming(recipe):
        score = _experiment(samples, recipe, max_rows).score(trial)
    kept.write_arrays(name, {"score": score})
    return score
