"""Fit models to the samples, side by side on the cluster."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any, Self

from lsm_cloud.engine.job import Facts, Job
from lsm_cloud.engine.promise import later
from lsm_cloud.engine.runner import cluster_failures
from lsm_cloud.engine.step import Step
from lsm_cloud.models.every_cell import learn_every_cell
from lsm_cloud.models.fit import Fit, fit_model
from lsm_cloud.models.fit_records import record
from lsm_cloud.models.fitting.search import trials_on
from lsm_cloud.models.spec import ModelSpec, naming
from lsm_cloud.models.steps.shuffled import Shuffle
from lsm_cloud.store import Artefact, Raster
from lsm_cloud.validation.samples import Samples, Split

# The client leads this many fits at once, which is all the default splits of one model.
FITS_LED_AT_ONCE = 12


def fit_of(samples: Samples, spec: ModelSpec, split: Split, fold: int, explain: bool) -> Fit:
    """Promise a fit, by the step that suits its model."""
    given = samples, spec, split, fold, explain
    if spec.streams:
        return EveryCellFit(*given, samples.survey, list(samples.factors.items())).result
    with naming(spec):
        tunes = spec.classifier([], []).tunes
    return (TunedFit if tunes else ModelFit)(*given).result


@later
def fold_fits(samples: Samples, spec: ModelSpec, by_fold: Sequence[tuple[str, ...]]) -> list[Fit]:
    """Promise the explained fits to the folds of blocks, each with the features of `by_fold`."""
    return [
        fit_of(samples, replace(spec, features=features), "fold", fold, explain=True)
        for fold, features in enumerate(by_fold)
    ]


class ModelFit(Step[Fit]):
    """A fit that is one task."""

    REVISION = 4

    samples: Samples
    spec: ModelSpec
    split: Split
    fold: int
    explain: bool

    @property
    def label(self) -> str:
        return "fit"

    @property
    def batch(self) -> Hashable:
        return self.samples.artefact

    def output(self, artefact: Artefact) -> Fit:
        return Fit(artefact, self.spec, self.split, self.fold, self.explain)

    @classmethod
    def make_all(cls, job: Job, steps: Mapping[Artefact, Self]) -> Iterable[tuple[Artefact, Facts]]:
        fits = [step.output(artefact) for artefact, step in steps.items()]
        task = partial(_fit_and_record, next(iter(steps.values())).samples, None)
        return zip(steps, job.map("fits", task, fits), strict=True)


class _LedFit(ModelFit):
    """A fit of many tasks, which a thread of the client hands out, so that no task waits."""

    @classmethod
    def make_all(cls, job: Job, steps: Mapping[Artefact, Self]) -> Iterable[tuple[Artefact, Facts]]:
        def make(artefact: Artefact) -> tuple[Artefact, Facts]:
            return artefact, steps[artefact].make(job, artefact)

        with ThreadPoolExecutor(FITS_LED_AT_ONCE) as pool:
            yield from pool.map(make, steps)


class TunedFit(_LedFit):
    """A fit that first searches for its parameters, with a task for each trial."""

    def make(self, job: Job, artefact: Artefact) -> Facts:
        with trials_on(partial(job.map, "tuning")):
            model = fit_model(self.samples, self.spec, self.split, self.fold)
        task = partial(record, self.samples, model=model)
        (facts,) = job.map("fits", task, [self.output(artefact)])
        return facts


class EveryCellFit(_LedFit):
    """A fit that also learns from the surveyed cells that the samples leave out."""

    REVISION = 5

    survey: Raster
    factors: list[tuple[str, Raster]]

    def make(self, job: Job, artefact: Artefact) -> Facts:
        fit = self.output(artefact)
        cells = job.need(Shuffle(self.samples, self.survey, self.factors, self.spec.seed).result)
        with cluster_failures("every cell"):
            runner = job.runner
            streamed = learn_every_cell(self.samples, cells, fit, runner.client, runner.gather)
        (facts,) = job.map("fits", partial(_fit_and_record, self.samples, streamed), [fit])
        return facts


def _fit_and_record(samples: Samples, streamed: Any, fit: Fit) -> Facts:
    return record(samples, fit, fit_model(samples, fit.spec, fit.split, fit.fold, streamed))
