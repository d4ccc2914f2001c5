"""Gradient boosting and the random forest."""

import numpy as np
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier

from lsm_cloud.models.base import Wrapper
from lsm_cloud.models.fitting.encoding import Encoding
from lsm_cloud.models.fitting.sites import Sites
from lsm_cloud.models.kernels.tree_sums import Tree, compile_trees


def boosted_trees(model: HistGradientBoostingClassifier) -> list[Tree]:
    """Trees that add up to the model's log odds. scikit-learn has no public way to read them."""
    zero = np.zeros(1, int)
    trees = [Tree(zero, zero, zero, np.zeros(1), model._baseline_prediction.ravel())]
    for (predictor,) in model._predictors:
        fields = ("left", "right", "feature_idx", "num_threshold", "value")
        trees.append(Tree(*(predictor.nodes[field] for field in fields)))
    return trees


def forest_trees(model: RandomForestClassifier) -> list[Tree]:
    """Trees whose mean is the model's score."""
    return [
        Tree(t.children_left, t.children_right, t.feature, t.threshold, t.value[:, 0, 1])
        for t in (member.tree_ for member in model.estimators_)
    ]


class GradientBoosting(Wrapper):
    """scikit-learn's HistGradientBoostingClassifier."""

    wraps = HistGradientBoostingClassifier

    def _fit(self, sites: Sites) -> None:
        self.encoding_, table = Encoding.fit(sites)
        self.estimator_ = self._unfitted().fit(table, sites.label, sites.sample_weight)
        self.n_iter_ = self.estimator_.n_iter_
        self.trees_ = compile_trees(boosted_trees(self.estimator_), table.shape[1])

    def _probability(self, block: np.ndarray) -> np.ndarray:
        return expit(self.trees_.total(self.encoding_.apply(block)))


class RandomForest(Wrapper):
    """scikit-learn's RandomForestClassifier."""

    wraps = RandomForestClassifier

    def _fit(self, sites: Sites) -> None:
        self.encoding_, table = Encoding.fit(sites)
        self.estimator_ = self._unfitted().fit(table, sites.label, sites.sample_weight)
        self.trees_ = compile_trees(forest_trees(self.estimator_), table.shape[1])

    def _probability(self, block: np.ndarray) -> np.ndarray:
        # scikit-learn's forests also read every table as float32.
        block = self.encoding_.apply(block).astype(np.float32, copy=False)
        return self.trees_.total(block) / len(self.estimator_.estimators_)
