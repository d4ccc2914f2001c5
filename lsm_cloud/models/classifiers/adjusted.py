"""Any model, adjusted for the way that its landslides were surveyed. Both take DataFrames."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone

from lsm_cloud.models.base import Estimator
from lsm_cloud.validation.explain import typical


class _Adjusted(Estimator):
    def _learn_table(self, X: pd.DataFrame, fitted: Any) -> Self:
        self.__dict__.pop("factors_", None)
        self.feature_names_in_ = X.columns.to_numpy(object)
        self.n_features_in_ = X.shape[1]
        self.classes_ = fitted.classes_
        return self


@dataclass(eq=False, repr=False)
class HeldConstant(_Adjusted):
    """Learns from `features` that bias a survey, and predicts as if they were the same everywhere.

    They are held at their usual value among the landslides, where the survey was at its best.
    """

    estimator: Any
    features: Sequence[str]
    categorical_features: Sequence[str] = ()

    def fit(self, X: pd.DataFrame, y: ArrayLike, **fit_parameters: Any) -> Self:
        self.estimator_ = clone(self.estimator).fit(X, y, **fit_parameters)
        landslides = X.loc[np.asarray(y) == self.estimator_.classes_[1], list(self.features)]
        self.constants_ = typical(landslides, self.categorical_features, ())
        return self._learn_table(X, self.estimator_)

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        held = X.copy(deep=False)
        plain = getattr(self.estimator_, "pooled_", self.estimator_)
        directions = plain.feature_names_in_[plain.circular_] if hasattr(plain, "circular_") else []
        for name, value in self.constants_.items():
            # A row that lacks the factor still has no score, as on the map.
            known = name not in X or name in directions or X[name].notna()
            held[name] = np.where(known, np.float32(value), np.float32(np.nan))
        if set(held) == set(self.feature_names_in_):
            held = held[self.feature_names_in_]
        return self.estimator_.predict_proba(held)


@dataclass(eq=False, repr=False)
class Regional(_Adjusted):
    """A model for each value of the column `region`, and a pooled one where sites are too few.

    Each is fitted with its classes balanced. Its odds are then multiplied by those of its
    share of the sample, so that one score means the same in every region. Region 0 is the ground
    in none.
    """

    estimator: Any
    min_landslides: int = 100

    def fit(
        self,
        X: pd.DataFrame,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        shares: ArrayLike | None = None,
    ) -> Self:
        """`shares` gives each row's share of its landslide, where the weights do not."""
        factors, region, y = X.drop(columns="region"), X["region"].to_numpy(), np.asarray(y)
        weight = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, float)
        slid, counted = y == y.max(), weight if shares is None else np.asarray(shares)
        self.odds_: dict[int, float] = {}

        def fitted(code: int, rows: np.ndarray) -> Any:
            self.odds_[code] = odds = float(weight[rows & slid].sum() / weight[rows & ~slid].sum())
            # Equal weights should be exactly 1, with which scikit-learn's fits are quicker.
            balanced = np.where(slid, weight, weight * odds)[rows].round(9)
            blocks = None if groups is None else np.asarray(groups)[rows]
            model = clone(self.estimator)
            return model.fit(factors[rows], y[rows], sample_weight=balanced, groups=blocks)

        self.pooled_, self.models_ = fitted(0, np.ones(len(y), bool)), {}
        for code in map(int, np.setdiff1d(region, [0])):
            own = region == code
            landslides = round(counted[own & slid].sum())
            if min(landslides, np.count_nonzero(own & ~slid)) >= self.min_landslides:
                self.models_[code] = fitted(code, own)
        return self._learn_table(X, self.pooled_)

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        factors, region = X.drop(columns="region"), X["region"].to_numpy()
        served = np.where(np.isin(region, list(self.models_)), region, 0)
        score = np.empty(len(X))
        for code in map(int, pd.unique(served)):
            own = served == code
            balanced = self.models_.get(code, self.pooled_).predict_proba(factors[own])[:, 1]
            raised = balanced * self.odds_[code]
            score[own] = raised / (raised + 1 - balanced)
        return np.column_stack([1 - score, score])
