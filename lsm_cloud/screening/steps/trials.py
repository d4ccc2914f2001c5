"""The trials of sets of factors on the samples, which run side by side and are each kept."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, Self

import numpy as np

from lsm_cloud.engine.job import Facts, Job
from lsm_cloud.engine.step import Step
from lsm_cloud.models.spec import ModelSpec, naming
from lsm_cloud.sampling.draws import Draw, cell_hashes
from lsm_cloud.screening.defaults import MOST_FOLDS
from lsm_cloud.screening.trials import Experiment, SubsetEvaluator, Trial
from lsm_cloud.store import Artefact, fingerprint
from lsm_cloud.validation.samples import Samples
from lsm_cloud.validation.splits import spatial_split


class SubsetFit(Step[Artefact]):
    """The scores of one trial's test rows. `spec` is the model to try, whatever its features."""

    samples: Samples
    spec: ModelSpec
    max_rows: int
    trial: Trial

    @property
    def batch(self) -> str:
        return fingerprint(self.samples, self.spec, self.max_rows)

    @classmethod
    def make_all(cls, job: Job, steps: Mapping[Artefact, Self]) -> Iterator[tuple[Artefact, Facts]]:
        first = next(iter(steps.values()))
        trials = [(artefact, step.trial) for artefact, step in steps.items()]
        return zip(steps, job.map("factor sets", first._fit, trials), strict=True)

    def _fit(self, given: tuple[Artefact, Trial]) -> None:
        artefact, trial = given
        with naming(self.spec):
            score = _experiment(self.samples, self.spec, self.max_rows).score(trial)
        artefact.write_arrays("held_out", {"score": score})


def subset_evaluator(job: Job, samples: Samples, spec: ModelSpec, max_rows: int) -> SubsetEvaluator:
    """An evaluator whose trials are steps, so that a stopped search continues."""

    def score(trials: Sequence[Trial]) -> Iterator[np.ndarray]:
        fits = job.need([SubsetFit(samples, spec, max_rows, trial).result for trial in trials])
        return job.store.each(lambda fit: fit.read_arrays("held_out")["score"], fits)

    experiment = _experiment(samples, spec, max_rows)
    return SubsetEvaluator(experiment, score, partial(job.map, "Relief-F"))


def _experiment(samples: Samples, spec: ModelSpec, max_rows: int) -> Experiment:
    def create(factors: tuple[str, ...]) -> Any:
        return replace(spec, features=factors).create(samples)

    table = samples.table()
    rows = table[["label", "weight", "train", "test", "fold", "block", "site"]]
    rows = rows.assign(hash=cell_hashes(table["row"], table["col"], spec.seed, Draw.RANDOM_FOLDS))
    may_learn = partial(_may_learn, samples.artefact, samples.buffer)
    return Experiment(table, rows, may_learn, create, max_rows)


@lru_cache(maxsize=MOST_FOLDS)
def _may_learn(samples: Artefact, buffer: float, fold: int) -> np.ndarray:
    return spatial_split(samples.read_table("samples"), fold, buffer)[0]
