"""Small fits of one model to sets of factors, each scored on folds that it did not see."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lsm_cloud.errors import InputError
from lsm_cloud.mapper import Mapper
from lsm_cloud.validation.scores import HeldOut

# Folds that are held out together, rising.
Without = tuple[int, ...]
# The Zigui study learns from this share of the cells, drawn at random.
RANDOM_TRAINING_SHARE = 0.7


class Trial(NamedTuple):
    """A fit to `factors`, tested on the folds `without`; with none, on a random split of rows."""

    factors: tuple[str, ...]
    without: Without


@dataclass(frozen=True)
class Experiment:
    """Labelled rows, their folds, and the model to try on them."""

    table: pd.DataFrame
    """A column a factor."""
    rows: pd.DataFrame
    """For each row: `label`, `weight`, `train`, `test`, `fold`, `block`, `site` (-1 for drawn
    ground) and a `hash`, uniform on 0 to 1."""
    may_learn: Callable[[int], np.ndarray]
    """The mask of the rows that a fold's model may learn from."""
    model: Callable[[tuple[str, ...]], Any]
    """Makes an unfitted model of these factors."""
    max_rows: int

    @property
    def folds(self) -> range:
        return range(self.rows["fold"].max() + 1)

    @property
    def splits(self) -> list[Without]:
        """No fold held out, and then each in turn."""
        return [(), *((fold,) for fold in self.folds)]

    def training(self, without: Without) -> pd.DataFrame:
        """The rows that are left to learn from when these folds are held out."""
        masks = [self.rows["train"].to_numpy(), *map(self.may_learn, without)]
        rows = self.rows[np.logical_and.reduce(masks)]
        if rows["label"].nunique() < 2:
            raise InputError(
                f"Choosing factors holds out {len(without)} of the {len(self.folds)} folds, and "
                "landslides and stable ground are then not both left to learn from. "
                "Use more folds, or a smaller buffer."
            )
        return rows

    def one_a_site(self, without: Without) -> pd.DataFrame:
        """The training rows in order of hash, with a single cell of each landslide."""
        rows = self.training(without).sort_values("hash", kind="stable")
        return rows[(rows["site"] < 0) | ~rows["site"].duplicated()]

    def testing(self, without: Without) -> pd.DataFrame:
        rows = self.rows
        held = rows["fold"].isin(without) if without else rows["hash"] >= RANDOM_TRAINING_SHARE
        return rows[held & rows["test"]]

    def score(self, trial: Trial) -> np.ndarray:
        """The scores of the trial's test rows, by a model to which both classes count equally."""
        rows = self.training(trial.without)
        if not trial.without:
            rows = rows[rows["hash"] < RANDOM_TRAINING_SHARE]
        evidence = min(rows["weight"][rows["label"] == 1].sum(), self.max_rows // 2)
        rows = rows[rows.groupby("label")["hash"].rank(method="first") <= self.max_rows // 2]
        weight = evidence * rows["weight"] / rows.groupby("label")["weight"].transform("sum")
        # Equal weights should be exactly 1, with which scikit-learn's fits are quicker.
        weight = weight.round(9)
        factors = self.table[list(trial.factors)]
        model = self.model(trial.factors)
        # A study that splits at random is blind to space in its tuning too.
        groups = rows["block"].to_numpy() if trial.without else None
        try:
            model.fit(factors.loc[rows.index], rows["label"], sample_weight=weight, groups=groups)
        except (ValueError, TypeError) as error:
            names = ", ".join(map(str, trial.factors))
            raise InputError(f"The screening model failed on {names}: {error}") from error
        tested = factors.loc[self.testing(trial.without).index]
        return model.predict_proba(tested)[:, 1].astype(np.float32)


@dataclass(frozen=True)
class SubsetEvaluator:
    """Scores sets of factors by the trials of an experiment, here or on a cluster."""

    experiment: Experiment
    score: Callable[[Sequence[Trial]], Iterable[np.ndarray]]
    """Gives `Experiment.score` of each trial, in order."""
    mapper: Mapper
    """Runs the pieces of Relief-F."""

    def run(self, trials: Iterable[Trial]) -> dict[Trial, HeldOut]:
        """Each distinct trial's test rows with their scores."""
        distinct = list(dict.fromkeys(trials))
        testing = cache(self.experiment.testing)
        return {
            trial: scored(testing(trial.without), score)
            for trial, score in zip(distinct, self.score(distinct), strict=True)
        }


def scored(rows: pd.DataFrame, score: np.ndarray) -> HeldOut:
    """Some of an experiment's `rows`, with a score for each."""
    label, weight, fold, block = (rows[n].to_numpy() for n in ("label", "weight", "fold", "block"))
    return HeldOut(score, label, weight, fold, block, rows.index.to_numpy())


def also(without: Without, fold: int) -> Without:
    return tuple(sorted({*without, fold}))
