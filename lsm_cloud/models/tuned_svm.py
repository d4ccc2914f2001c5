"""The support vector machine with a grid search, and a limit on the rows that it learns from."""

from __future__ import annotations

from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid
from sklearn.svm import SVC

from lsm_cloud.errors import InputError
from lsm_cloud.models.encoding import Encoding
from lsm_cloud.models.search import Tuned, at_most, auc, inner_folds, side_by_side
from lsm_cloud.models.sites import Sites
from lsm_cloud.models.svm import Svm

SEARCHED = ("C", "gamma", "kernel", "degree", "coef0")
MOST_COMBINATIONS = 1000


class TunedSvm(Tuned, Svm):
    """A support vector machine that can search a grid of parameters.

    Give `C`, `gamma`, `kernel`, `degree` or `coef0` a list, and the best combination is used.
    It is the one with the highest AUC over `cv` inner folds of at most `search_rows` rows. The
    time to fit grows with the square of the rows, so of more than `max_rows` a sample is taken,
    and `notes_` says so.
    """

    more: ClassVar[dict[str, Any]] = {"cv": 5, "search_rows": 2000, "max_rows": 20_000}
    cv: int
    search_rows: int | None
    max_rows: int | None

    @property
    def tunes(self) -> bool:
        return bool(self._grid())

    def _grid(self) -> dict[str, list[Any]]:
        given = self.get_params()
        return {key: list(given[key]) for key in SEARCHED if np.ndim(given[key])}

    def _refit(self, sites: Sites) -> None:
        sample = at_most(sites, self.max_rows, self.random_state)
        self.notes_ = []
        if sample is not sites:
            self.notes_.append(
                f"learns from a seeded sample of {self.max_rows:,} rows (`max_rows`)"
            )
        Svm._fit(self, sample)

    def _unfitted(self, *without: str) -> SVC:
        return super()._unfitted(*without).set_params(**self.best_params_)

    def _search(self, sites: Sites) -> dict[str, Any]:
        grid = list(ParameterGrid(self._grid()))
        if len(grid) > MOST_COMBINATIONS:
            raise InputError(
                f"the grid has {len(grid):,} combinations, and the limit is "
                f"{MOST_COMBINATIONS:,}. Shorten the lists."
            )
        sample = at_most(sites, self.search_rows, self.random_state)
        folds = [_scaled(*fold) for fold in inner_folds(sample, self.cv)]
        scores = side_by_side(partial(_mean_auc, self._unfitted("probability"), folds), grid)
        return {"params": grid, "mean_test_score": np.array(scores)}


def _scaled(train: Sites, test: Sites) -> tuple[Sites, np.ndarray, Sites, np.ndarray]:
    """Each part with its table, encoded and scaled as the training part has it."""
    encoding, table = Encoding.fit(train)
    scaler = train.scaler(table)
    held_out = encoding.apply(np.array(test.values.T, order="C")).T
    return train, scaler.transform(table), test, scaler.transform(held_out)


def _mean_auc(machine: SVC, folds: list[tuple], settings: dict[str, Any]) -> float:
    machine = clone(machine).set_params(**settings)
    scores = [
        auc(test, machine.fit(table, train.label, train.sample_weight).decision_function(held_out))
        for train, table, test, held_out in folds
    ]
    return float(np.mean(scores))
