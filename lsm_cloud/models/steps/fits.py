"""Fits of a model to the samples, side by side on the cluster, each kept as an artefact."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from lsm_cloud import models
from lsm_cloud.engine.job import Job
from lsm_cloud.errors import InputError, LsmError
from lsm_cloud.models.own_model import OwnModel
from lsm_cloud.models.settings import ModelChoice
from lsm_cloud.store import Artefact
from lsm_cloud.validation.steps import Samples

if TYPE_CHECKING:
    import pandas as pd

    from lsm_cloud.validation.scores import HeldOut

REVISION = 6


@dataclass(frozen=True)
class Folding:
    """A further split, whose artefact holds each sample's `fold`."""

    artefact: Artefact
    buffer: float | None


# A column of folds in the samples, a further split, or all rows for the model behind the map.
Split = Literal["fold", "random_fold", "all"] | Folding


@dataclass(frozen=True)
class Recipe:
    """A model and the factors that it learns from."""

    name: str
    parameters: Mapping[str, Any]
    features: tuple[str, ...]
    seed: int
    constant: tuple[str, ...] = ()
    """Survey biases: fitted, then held constant."""
    regional: int | None = None
    """The landslides that a region needs for a model of its own; None for one pooled model."""
    model: str | OwnModel | None = None
    """What is fitted, where `name` is only its label."""
    every_cell: bool = False
    """Whether it learns from all surveyed cells, rather than from the samples."""

    @classmethod
    def of(
        cls, choice: ModelChoice, features: tuple[str, ...], seed: int, constant: tuple[str, ...]
    ) -> Recipe:
        model = choice.estimator or choice.name
        cells = choice.train_on == "cells" if choice.train_on else model == "sgd"
        parameters = {**models.STUDY_PARAMETERS.get(str(model), {}), **choice.parameters}
        return cls(choice.label, parameters, features, seed, constant, None, model, cells)

    @property
    def streams(self) -> bool:
        """A model for each region needs the samples' balance of regions, so it cannot."""
        return self.every_cell and not self.regional

    @property
    def weighs_classes(self) -> bool:
        """Whether the model sets the classes' weights, so its odds are not those of the samples."""
        own = isinstance(self.model, OwnModel) and self.model.estimator.get_params()
        settings = own or self.parameters
        weighted = any(value for key, value in settings.items() if key.endswith("class_weight"))
        return (self.every_cell or weighted) and not self.regional

    @property
    def trusted(self) -> tuple[str, ...]:
        """What its stored form may hold beyond the types that every model may."""
        return self.model.trusted if isinstance(self.model, OwnModel) else ()

    @property
    def columns(self) -> list[str]:
        """The table that the fitted model takes."""
        return [*self.features, *(["region"] if self.regional else [])]

    def create(self, samples: Samples) -> Any:
        from lsm_cloud.models.adjusted import HeldConstant, Regional

        categorical = [name for name in self.features if name in samples.categorical]
        settings = {
            "categorical_features": categorical,
            "circular_features": [name for name in self.features if name in samples.circular],
            "random_state": self.seed,
        }
        model = self._bare(samples, settings)
        if self.regional:
            model = Regional(model, self.regional)
        if constant := [name for name in self.constant if name in self.features]:
            model = HeldConstant(model, constant, categorical)
        return model

    def _bare(self, samples: Samples, settings: Mapping[str, Any]) -> Any:
        from lsm_cloud.models.bivariate import Bivariate
        from lsm_cloud.models.own import adopt

        if isinstance(self.model, OwnModel):
            model = adopt(self.model.estimator, settings)
        else:
            model = models.create(self.model or self.name, **{**settings, **self.parameters})
        if isinstance(model, Bivariate):
            # Class weights compare landslides with all the ground, which the samples stand for.
            table = sample_table(samples.artefact)
            cells = table.loc[table["test"], ["label", "cells"]].groupby("label")["cells"].sum()
            model.prevalence = model.prevalence or float(cells[1] / cells.sum())
            if model.edges:
                unused = set(samples.factors) - set(self.features)
                model.edges = {k: edges for k, edges in model.edges.items() if k not in unused}
        return model


@dataclass(frozen=True)
class Fit:
    """Its artefact holds `held_out` (rows and scores) or, where all rows are learnt, the model.

    With `explain` it also keeps its scores of the `ground` table. A fold then keeps its factors'
    `importance`, and the model of all rows its `response` curves.
    """

    artefact: Artefact
    recipe: Recipe
    split: Split
    fold: int
    explain: bool = False

    def ground_scores(self) -> np.ndarray:
        return self.artefact.read_arrays("ground")["score"]


@cache
def _library_version() -> str:
    return version("scikit-learn")


def learnt_from(samples: Samples) -> list[Any]:
    """What any fit to the samples depends on, beside its recipe."""
    return [_library_version(), samples, samples.buffer, samples.classes, samples.circular]


def plan_fit(
    job: Job, samples: Samples, recipe: Recipe, split: Split, fold: int, explain: bool = False
) -> Fit:
    table = learnt_from(samples)
    if recipe.streams:
        # It also learns from the cells that the samples leave out.
        table += [samples.survey, samples.factors]
    artefact = job.artefact("fit", REVISION, table, recipe, split, fold, explain)
    return Fit(artefact, recipe, split, fold, explain)


def plan_fits(
    job: Job, samples: Samples, recipe: Recipe, split: Split, folds: int, explain: bool = False
) -> list[Fit]:
    return [plan_fit(job, samples, recipe, split, fold, explain) for fold in range(folds)]


def run_fits(job: Job, samples: Samples, fits: Sequence[Fit], label: str = "fits") -> None:
    """Make those that are missing."""
    missing = list({fit.artefact: fit for fit in fits if not fit.artefact.done}.values())
    if missing:
        job.store.require_writable()
        streamed = {}
        if streaming := [fit for fit in missing if fit.recipe.streams]:
            from lsm_cloud.models.steps.incremental import learn_every_cell

            streamed = learn_every_cell(job, samples, streaming)
        for _ in job.runner.map(label, partial(_fit, samples, streamed), missing):
            pass


@lru_cache(maxsize=2)
def sample_table(artefact: Artefact, name: str = "samples") -> pd.DataFrame:
    return artefact.read_table(name)


def scorer(model: Any) -> Callable[[pd.DataFrame], np.ndarray]:
    return lambda table: model.predict_proba(table)[:, 1].astype(np.float32)


def block_scorer(fit: Fit) -> Callable[[np.ndarray], np.ndarray]:
    """Scores complete cells (factor, cell) by a finished fit, and may overwrite them."""
    return scorer_of_blocks(fitted_model(fit.artefact, fit.recipe.trusted), fit.recipe.columns)


def scorer_of_blocks(model: Any, columns: Sequence[str]) -> Callable[[np.ndarray], np.ndarray]:
    """Scores complete cells (factor, cell) by a fitted model, and may overwrite them."""
    import pandas as pd

    if hasattr(model, "score_block"):
        return lambda values: model.score_block(values).astype(np.float32)
    return lambda values: scorer(model)(pd.DataFrame(values.T, columns=columns, copy=False))


def fold_rows(samples: Samples, split: Split, fold: int) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the samples that a fit learns from, and of those that it is scored on."""
    from lsm_cloud.validation.splits import split_rows

    table = sample_table(samples.artefact)
    if split == "all":
        return table["train"].to_numpy(), np.zeros(len(table), bool)
    folds, buffer = folds_of(samples, split)
    return split_rows(table, folds, fold, buffer)


def folds_of(samples: Samples, split: Split) -> tuple[np.ndarray, float | None]:
    """Each sample's fold, and the buffer in metres if the folds are pieces of ground."""
    if isinstance(split, Folding):
        return split.artefact.read_arrays("folds")["fold"], split.buffer
    buffer = samples.buffer if split == "fold" else None
    return sample_table(samples.artefact)[split].to_numpy(), buffer


@contextmanager
def naming(recipe: Recipe) -> Iterator[None]:
    """Say which model failed. A user's own classifier may raise anything."""
    try:
        yield
    except Exception as error:
        if not isinstance(error, InputError) and isinstance(error, LsmError | OSError):
            raise
        cause = str(error) or type(error).__name__
        raise InputError(f"The model {recipe.name} could not be fitted: {cause}") from error


def fit_model(
    samples: Samples, recipe: Recipe, split: Split, rows: pd.DataFrame, streamed: Any = None
) -> Any:
    """The model fitted to these rows of the samples, unless it was `streamed` over all cells."""
    from lsm_cloud.models.adjusted import HeldConstant
    from lsm_cloud.models.steps.search import candidates_on_cluster

    # A random split shows what a study blind to space would report, so its tuning is blind too.
    blind = split == "random_fold" or (
        isinstance(split, Folding) and split.artefact.facts["random"]
    )
    groups = None if blind else rows["block"].to_numpy()
    factors = rows[recipe.columns]
    with naming(recipe), candidates_on_cluster():
        model = recipe.create(samples)
        if streamed is not None and not isinstance(model, HeldConstant):
            return streamed
        model.fit(factors, rows["label"], sample_weight=rows["weight"], groups=groups)
        if streamed is not None:
            model.estimator_ = streamed
        # A model that fits but cannot score fails here, under its name.
        model.predict_proba(factors[:16])
    return model


def _fit(samples: Samples, streamed: Mapping[str, Any], fit: Fit) -> None:
    from lsm_cloud.models.steps.fit_records import record, stored_form
    from lsm_cloud.validation.explain import permutation_importance, response_curves
    from lsm_cloud.validation.splits import held_out

    table, columns = sample_table(samples.artefact), fit.recipe.columns
    train, test = fold_rows(samples, fit.split, fit.fold)
    model = fit_model(samples, fit.recipe, fit.split, table[train], streamed.get(fit.artefact.key))
    predict = scorer(model)
    facts = record(samples, fit, model, table.loc[train, columns])
    if fit.explain:
        ground = sample_table(samples.artefact, "ground")[columns]
        fit.artefact.write_arrays("ground", {"score": predict(ground)})
    if fit.split == "all":
        fit.artefact.write("model.skops", stored_form(fit.recipe, model))
        if fit.explain:
            fit.artefact.write_table(
                "response", response_curves(predict, ground, samples.categorical)
            )
    else:
        rows, factors = np.flatnonzero(test), table.loc[test, columns]
        found = {"rows": rows, "score": predict(factors)}
        if not np.isfinite(found["score"]).all():
            raise InputError(f"The model {fit.recipe.name} gave scores that are not numbers.")
        if fit.explain:
            held = held_out(table, rows, found["score"], np.zeros(len(rows)))
            found["importance"] = permutation_importance(predict, factors, held, fit.recipe.seed)
        fit.artefact.write_arrays("held_out", found)
    fit.artefact.finish({"recipe": fit.recipe, "rows": np.count_nonzero(train), **facts})


def held_out_scores(samples: Samples, fits: Sequence[Fit]) -> HeldOut:
    """The test rows of one split's folds, each scored by the fit that did not see it."""
    from lsm_cloud.validation.splits import held_out

    parts = [fit.artefact.read_arrays("held_out") for fit in fits]
    rows, score = (np.concatenate([part[name] for part in parts]) for name in ("rows", "score"))
    fold = np.repeat([fit.fold for fit in fits], [len(part["rows"]) for part in parts])
    return held_out(sample_table(samples.artefact), rows, score, fold)


_loading = threading.Lock()


def fitted_model(artefact: Artefact, trusted: tuple[str, ...]) -> Any:
    """The model of a finished fit, loaded once for all of a worker's threads."""
    with _loading:
        return _load(artefact, trusted)


@lru_cache(maxsize=2)
def _load(artefact: Artefact, trusted: tuple[str, ...]) -> Any:
    return models.storage.loads(artefact.read("model.skops"), trusted)
