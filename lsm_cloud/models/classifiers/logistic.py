"""Logistic regression."""

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from lsm_cloud.models.base import Wrapper
from lsm_cloud.models.fitting.encoding import Encoding
from lsm_cloud.models.fitting.sites import Sites
from lsm_cloud.models.kernels.curves import Curves


class Logistic(Wrapper):
    """scikit-learn's LogisticRegression, on columns scaled to mean 0 and variance 1."""

    wraps = LogisticRegression

    def _fit(self, sites: Sites) -> None:
        self.encoding_, table = Encoding.fit(sites)
        table = table.astype(float)
        scaler = sites.scaler(table)
        model = self._unfitted().fit(scaler.transform(table), sites.label, sites.sample_weight)
        self.estimator_ = make_pipeline(scaler, model)
        self.n_iter_ = model.n_iter_
        slopes = model.coef_[0] / scaler.scale_
        self.curves_ = Curves.parabolas(model.intercept_[0], scaler.mean_, slopes, 0 * slopes)

    def _probability(self, block: np.ndarray) -> np.ndarray:
        return expit(self.curves_.log_odds(self.encoding_.apply(block)))
