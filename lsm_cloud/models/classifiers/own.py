"""A user's own scikit-learn classifier, given the same table as every other model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from lsm_cloud.errors import InputError
from lsm_cloud.models.base import Classifier
from lsm_cloud.models.fitting.classed import factor_names
from lsm_cloud.models.fitting.encoding import Encoding
from lsm_cloud.models.fitting.sites import Sites


@dataclass(eq=False, repr=False)
class Own(Classifier):
    """Any classifier, fitted as `estimator_` on a DataFrame of numbers with none missing.

    A category becomes its log odds, and a direction `aspect` the columns `aspect_sin` and
    `aspect_cos`. Nothing is scaled. Each `random_state` in it that is None gets this one's.
    """

    estimator: Any

    def _fit(self, sites: Sites) -> None:
        self.encoding_, table = Encoding.fit(sites)
        factors = list(zip(factor_names(self), sites.circular, strict=True))
        self.columns_ = [f"{name}_sin" if circular else name for name, circular in factors]
        self.columns_ += [f"{name}_cos" for name, circular in factors if circular]
        model = clone(self.estimator)
        for key, value in model.get_params().items():
            if key.rpartition("__")[2] == "random_state" and value is None:
                model.set_params(**{key: self.random_state})
        self.notes_, more = [], {}
        if sites.sample_weight is not None:
            if (key := _keyword(model, "sample_weight")) is None:
                self.notes_.append("takes no weights, so it learns from a draw made by weight")
                rows = _draw(sites)
                table, sites = table[rows], sites.take(rows)
            else:
                more[key] = sites.weight
        if (key := _keyword(model, "groups")) is not None:
            more[key] = np.arange(len(table)) if sites.groups is None else sites.groups
        model.fit(pd.DataFrame(table, columns=self.columns_), sites.label, **more)
        self.estimator_ = model

    def _probability(self, block: np.ndarray) -> np.ndarray:
        table = pd.DataFrame(self.encoding_.apply(block).T, columns=self.columns_)
        score = landslide_score(self.estimator_, table)
        if not ((score >= 0) & (score <= 1)).all():
            raise InputError(
                f"{type(self.estimator_).__name__} gave scores that are not numbers from 0 to 1."
            )
        return score


def adopt(estimator: Any, settings: Mapping[str, Any]) -> Classifier:
    """Give an estimator these `Classifier` settings. One of ours keeps those that it has."""
    if not isinstance(estimator, Classifier):
        return Own(estimator, **settings)
    unset = {key: value for key, value in settings.items() if getattr(estimator, key) is None}
    return clone(estimator).set_params(**unset)


def landslide_score(model: Any, table: Any) -> np.ndarray:
    """The probability of the second class, or else the logistic of the model's margin."""
    if hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(table))[:, 1]
    return expit(model.decision_function(table))


def _keyword(model: Any, name: str) -> str | None:
    """The keyword by which the model's `fit` takes `sample_weight` or `groups`, if it does."""
    if isinstance(model, Pipeline):
        step, last = model.steps[-1]
        return (inner := _keyword(last, name)) and f"{step}__{inner}"
    if has_fit_parameter(model, name):
        return name
    if not hasattr(model, "refit"):
        return None
    # A search hands weights on to its estimator, and groups to its splitter.
    if name == "groups":
        return name if "Group" in type(model.cv).__name__ else None
    return _keyword(model.estimator, name)


def _draw(sites: Sites) -> np.ndarray:
    """Rows at even steps along the running total of the weights, with the median weight a step."""
    total = np.cumsum(sites.weight)
    step = max(np.median(sites.weight[sites.label == label]) for label in (0, 1))
    return total.searchsorted(np.arange(step / 2, total[-1], step))
