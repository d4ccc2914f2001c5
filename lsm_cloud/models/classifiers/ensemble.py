"""The default model: smooth curves, and a forest for thresholds and interactions."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit, logit
from sklearn.utils._param_validation import Interval

from lsm_cloud.models.base import Classifier
from lsm_cloud.models.classifiers.gam import SMOOTHNESS, Splines
from lsm_cloud.models.fitting.encoding import Encoding
from lsm_cloud.models.fitting.forest import grow_forest
from lsm_cloud.models.fitting.sites import Sites
from lsm_cloud.models.kernels.curves import Curves

# A large inventory steadies the trees by itself, and its map must be quick. These are
# interpolated in the logarithms of themselves and of the landslides.
LANDSLIDES = (1000, 5000)
TREES = (384, 48)
LIGHTEST_LEAF = (0.5, 200.0)
# Leaves can score exactly 0 or 1, where log odds have no bound.
SCORE_LIMIT = 0.002
KNOTS, SPREAD, BEND_DECAY = 5, 0.2, 1.25
# Landslides come in clusters, so it takes much evidence to move a factor's spread.
PRIOR_FREEDOM = 8.0
NEWTON_STEPS, SPREAD_UPDATES = 6, (1, 2)


@dataclass(kw_only=True, eq=False, repr=False)
class Ensemble(Classifier):
    """The mean of the log odds of `curves_` and of up to `max_trees` `trees_`.

    No seed changes it, and a category with more evidence of landslides never scores lower.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "max_trees": [Interval(Integral, 1, None, closed="left")]
    }

    max_trees: int = TREES[0]

    def _fit(self, sites: Sites) -> None:
        self._validate_params()
        self.encoding_, table = Encoding.fit_by_block(sites)
        rising = np.pad(sites.categorical, (0, table.shape[1] - len(sites.categorical)))
        landslides = np.bincount(sites.label, sites.weight).min()
        trees, lightest = (
            np.exp(np.interp(np.log(landslides), np.log(LANDSLIDES), np.log(each)))
            for each in (TREES, LIGHTEST_LEAF)
        )
        count = min(round(trees), self.max_trees)
        lightest *= max(landslides / LANDSLIDES[1], 1)
        self.curves_ = _fit_curves(table, sites.label, sites.weight, rising)
        self.trees_ = grow_forest(table, sites.label, sites.weight, rising, count, lightest)

    def _probability(self, block: np.ndarray) -> np.ndarray:
        block = self.encoding_.apply(block)
        if not hasattr(self, "trees_"):
            return _score_of_format_1(self, block)
        stepped = self.trees_.total(block).clip(SCORE_LIMIT, 1 - SCORE_LIMIT)
        # The geometric mean of the odds against, which spares a logarithm.
        return 1 / (1 + np.exp(self.curves_.log_odds(block) * -0.5) * np.sqrt(1 / stepped - 1))


class ShallowBoosting(Classifier):
    """The boosted `trees_` that an ensemble of store format 1 holds. It is no longer fitted."""

    trees_: Any

    def _probability(self, block: np.ndarray) -> np.ndarray:
        return expit(self.trees_.total(block))


def _score_of_format_1(model: Any, block: np.ndarray) -> np.ndarray:
    smooth, stepped = model.gam_.curves_.log_odds(block), model.boosting_.trees_.total(block)
    return expit(smooth + model.tree_share_ * (stepped - smooth))


def _fit_curves(
    table: np.ndarray, label: np.ndarray, weight: np.ndarray, rising: np.ndarray
) -> Curves:
    """Fit a penalised spline to each column, but a line that never falls to those in `rising`."""
    splines = Splines(KNOTS)
    # Knots follow both classes equally, however rare the landslides.
    basis = splines.fit_transform(table, sample_weight=weight / np.bincount(label, weight)[label])
    basis = basis.T.astype(table.dtype).reshape(table.shape[1], KNOTS - 1, -1)
    lines = np.flatnonzero(rising)
    deviation = table[:, lines].std(axis=0).clip(0.1)
    basis[lines] = 0
    basis[lines, 0] = (table[:, lines] / deviation).T
    prior = SPREAD * np.arange(1, KNOTS) ** (SMOOTHNESS - BEND_DECAY)
    while True:
        found, intercept = _regression(basis, label, weight, prior)
        falling = lines[found[lines, 0] < 0]
        if not len(falling):
            break
        basis[falling] = 0
    slope, zero = found[lines, 0] / deviation, np.zeros(len(lines))
    found[lines] = 0
    bent, straight = splines.curves(found, intercept), Curves.parabolas(0, zero, slope, zero)
    pieces = np.vstack([bent.pieces, straight.pieces])
    return Curves(bent.intercept, np.append(bent.column, lines), pieces)


def _regression(
    basis: np.ndarray, label: np.ndarray, weight: np.ndarray, prior: np.ndarray
) -> tuple[np.ndarray, float]:
    """Find coefficients (column, shape) and intercept, and each column's spread by MacKay's update.

    The steps are counted, since a test of convergence would make the fit jump with the sites.
    """
    (columns, shapes, _), dtype = basis.shape, basis.dtype
    scaled = (basis * prior.astype(dtype)[:, None]).reshape(columns * shapes, -1)
    design = np.vstack([scaled, np.ones_like(scaled[:1])])
    precision, found = np.append(np.ones(len(scaled)), 1e-3), np.zeros(len(design))
    # From even odds, the steps would not reach those of rare landslides.
    found[-1] = logit(np.average(label, weights=weight))
    for step in range(NEWTON_STEPS):
        score = expit(found.astype(dtype) @ design)
        rooted = design * np.sqrt(weight * score * (1 - score)).astype(dtype)
        information = rooted @ rooted.T
        pull = design @ (weight * (label - score)).astype(dtype) + information @ found
        if step in SPREAD_UPDATES:
            covariance = np.linalg.inv(information + np.diag(precision))
            freedom, size = (
                each[:-1].reshape(columns, shapes).sum(axis=1)
                for each in (1 - precision * covariance.diagonal(), (covariance @ pull) ** 2)
            )
            precision[:-1] = np.repeat((PRIOR_FREEDOM + freedom) / (PRIOR_FREEDOM + size), shapes)
        found = _downhill(design, label, weight, precision, found, information, pull)
    return found[:-1].reshape(columns, shapes) * prior, float(found[-1])


def _downhill(
    design: np.ndarray,
    label: np.ndarray,
    weight: np.ndarray,
    precision: np.ndarray,
    start: np.ndarray,
    information: np.ndarray,
    pull: np.ndarray,
) -> np.ndarray:
    """Take Newton's step, halved while it overshoots, as it does where landslides are rare."""

    def loss(found: np.ndarray) -> float:
        against = (1 - 2 * label) * (found.astype(design.dtype) @ design)
        return weight @ np.logaddexp(0, against) + precision @ found**2 / 2

    step = np.linalg.solve(information + np.diag(precision), pull) - start
    # The slack keeps rounding from halving the last, tiny steps.
    bound = 1.001 * loss(start)
    while loss(start + step) > bound:
        step /= 2
    return start + step
