"""The default model: smooth curves, and shallow boosting for thresholds and interactions."""

import numpy as np
from scipy.special import expit

from lsm_cloud.models.base import Classifier
from lsm_cloud.models.classifiers.boosting import ShallowBoosting
from lsm_cloud.models.classifiers.gam import Gam
from lsm_cloud.models.fitting.encoding import Encoding
from lsm_cloud.models.fitting.sites import Sites

# The trees grow with the evidence: these are interpolated in the logarithm of the landslides.
LANDSLIDES = (100, 1000, 10_000)
TREE_SHARE = (0.3, 0.45, 0.6)
TREES = (40, 60, 120)
DEPTH = (3, 3, 5)


class Ensemble(Classifier):
    """A weighted mean of the log odds of `gam_` and `boosting_`, whose weight is `tree_share_`."""

    def _fit(self, sites: Sites) -> None:
        self.encoding_, table = Encoding.fit(sites)
        size = np.log(np.bincount(sites.label, sites.weight).min())
        self.tree_share_, trees, depth = (
            float(np.interp(size, np.log(LANDSLIDES), each)) for each in (TREE_SHARE, TREES, DEPTH)
        )
        self.gam_ = Gam().fit(table, sites.label, sites.weight)
        boosting = ShallowBoosting(
            trees=round(trees), depth=round(depth), random_state=self.random_state
        )
        self.boosting_ = boosting.fit(table, sites.label, sites.weight)

    def _probability(self, block: np.ndarray) -> np.ndarray:
        block = self.encoding_.apply(block)
        smooth, stepped = self.gam_.curves_.log_odds(block), self.boosting_.trees_.total(block)
        return expit(smooth + self.tree_share_ * (stepped - smooth))
