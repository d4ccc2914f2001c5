"""The generalised additive model: logistic regression on a penalised spline of each factor."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.interpolate import BSpline
from scipy.special import expit, ndtr
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils._param_validation import Interval

from lsm_cloud.models.base import Classifier
from lsm_cloud.models.fitting.encoding import Encoding
from lsm_cloud.models.fitting.sites import Sites
from lsm_cloud.models.kernels.curves import Curves

# The normal score of the outer knots. Curves are level beyond them, so outliers have no lever.
OUTERMOST = 2.0
# The k-th shape of a curve is expected to be k to this power times smaller than its trend.
SMOOTHNESS = 1.75
# The degrees of freedom of evidence that it takes to move a factor's spread halfway from the prior.
PRIOR_FREEDOM = 3.0
UPDATES = 2


class Splines(TransformerMixin, BaseEstimator):
    """Each column as a rising trend and ever finer bends: uncorrelated cubic splines.

    Knots lie at the quantiles of evenly spaced normal scores, and the shapes are smoothed
    polynomials of that score. A skewed factor, such as catchment area, thus needs no logarithm.
    """

    def __init__(self, n_knots: int = 5) -> None:
        self.n_knots = n_knots

    def fit(self, X: np.ndarray, y: None = None, sample_weight: np.ndarray | None = None) -> Self:
        self.fit_transform(X, sample_weight=sample_weight)
        return self

    def fit_transform(
        self, X: np.ndarray, y: None = None, sample_weight: np.ndarray | None = None
    ) -> np.ndarray:
        weight = np.ones(len(X)) if sample_weight is None else sample_weight
        basis = np.zeros((X.shape[1], self.n_knots - 1, len(X)))
        score = np.linspace(-1, 1, self.n_knots)
        # Just short of each share, lest rounding decide between two sites that tie for the median.
        shares = ndtr(OUTERMOST * score) - 1e-9
        self.knots_, self.shapes_ = [], []
        for values, own in zip(X.T, basis, strict=True):
            at = np.quantile(values, shares, weights=weight, method="inverted_cdf")
            if at[0] == at[-1]:
                at[0], at[-1] = values.min(), values.max()
            knots, tied = np.unique(at.astype(float), return_inverse=True)
            if len(knots) == 1:
                self.knots_.append(np.array([0.0, 1.0]))
                self.shapes_.append(np.zeros((4, self.n_knots - 1)))
                continue
            # A B-spline's coefficient belongs to the mean of three knots (Greville's abscissa).
            at_knots = np.pad(np.bincount(tied, score) / np.bincount(tied), 2, mode="edge")
            powers = legvander(np.convolve(at_knots, np.ones(3) / 3, "valid"), self.n_knots - 1)
            plain = _spline(knots, powers, values.astype(float))
            mixture = _mixture(plain, weight)
            np.matmul(mixture.T, plain.T, out=own)
            self.knots_.append(knots)
            self.shapes_.append(powers @ mixture)
        return basis.reshape(-1, len(X)).T

    def transform(self, X: np.ndarray) -> np.ndarray:
        columns = zip(self.knots_, self.shapes_, np.asarray(X, float).T, strict=True)
        return np.hstack([_spline(knots, shapes, values) for knots, shapes, values in columns])

    def curves(self, coefficients: np.ndarray, intercept: float) -> Curves:
        """The sum of the shapes with these coefficients (column, shape), as cubic pieces."""
        columns: list[int] = []
        pieces: list[tuple[float, ...]] = []
        for column, (knots, shapes) in enumerate(zip(self.knots_, self.shapes_, strict=True)):
            curve = shapes @ coefficients[column]
            level, a, b, c = (_spline(knots, curve, knots[:-1], order) for order in range(4))
            intercept += level[0]
            columns += [column] * len(a)
            pieces += zip(
                knots[:-1], np.zeros(len(a)), np.diff(knots), a, b / 2, c / 6, strict=True
            )
        return Curves(float(intercept), np.array(columns), np.array(pieces))


def _spline(knots: np.ndarray, shapes: np.ndarray, x: np.ndarray, order: int = 0) -> np.ndarray:
    """Cubic splines with these B-spline coefficients, or their derivative of this order."""
    first, last = knots[0], knots[-1]
    padded = np.concatenate([[first] * 3, knots, [last] * 3])
    return BSpline.construct_fast(padded, np.ascontiguousarray(shapes), 3)(
        x.clip(first, last), order
    )


def _mixture(powers: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """What makes the powers (site, power) orthonormal, less the constant, and ever smaller."""
    products, count = (powers.T * weight) @ powers / weight.sum(), powers.shape[1]
    # The ridge fades the shapes that a column with few distinct values cannot tell apart.
    factor = np.linalg.cholesky(products + 1e-4 * np.eye(count))
    return np.linalg.inv(factor).T[:, 1:] / np.arange(1, count) ** SMOOTHNESS


@dataclass(kw_only=True, eq=False, repr=False)
class Gam(Classifier):
    """A smooth curve a factor, each as stiff as the evidence for it warrants.

    `spread` is the expected size of a factor's effect, in log odds per standard deviation. Each
    factor's own spread is then drawn toward what the sites show, by the evidence update of MacKay
    (1992, Bayesian interpolation). Few landslides leave gentle trends; many allow bends.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "n_knots": [Interval(Integral, 2, 20, closed="both")],
        "spread": [Interval(Real, 0, None, closed="neither")],
    }

    n_knots: int = 5
    spread: float = 0.25

    def _fit(self, sites: Sites) -> None:
        self._validate_params()
        self.encoding_, table = Encoding.fit(sites)
        # Knots follow both classes equally, however rare the landslides.
        balance = 1 / np.bincount(sites.label, sites.weight)[sites.label]
        splines = Splines(self.n_knots)
        basis = splines.fit_transform(table, sample_weight=sites.weight * balance)
        model = _regression(basis, sites, self.n_knots - 1, self.spread)
        self.estimator_ = make_pipeline(splines, model)
        self.curves_ = splines.curves(model.coef_.reshape(table.shape[1], -1), model.intercept_[0])

    def _probability(self, block: np.ndarray) -> np.ndarray:
        return expit(self.curves_.log_odds(self.encoding_.apply(block)))


def _regression(basis: np.ndarray, sites: Sites, shapes: int, prior: float) -> LogisticRegression:
    """Fit with a normal prior on each factor's `shapes` coefficients, learning its spread.

    scikit-learn's penalty is a prior of spread 1, so the columns are scaled by the spread instead.
    """
    model = LogisticRegression(solver="newton-cholesky", tol=1e-3, warm_start=True)
    spread = np.full(basis.shape[1], prior, float)
    scaled = basis * spread
    model.fit(scaled, sites.label, sites.weight)
    for last in np.arange(UPDATES) == UPDATES - 1:
        found = model.coef_[0] * spread
        score = expit(scaled @ model.coef_[0] + model.intercept_[0])
        freedom = _freedom(scaled, sites.weight * score * (1 - score))
        size, freedom = (each.reshape(-1, shapes).sum(axis=1) for each in (found**2, freedom))
        variance = (PRIOR_FREEDOM * prior**2 + size) / (PRIOR_FREEDOM + freedom)
        spread = np.repeat(np.sqrt(variance), shapes)
        model.coef_[0] = found / spread
        # The fits before the last serve only to find the spreads.
        model.tol = 1e-5 if last else model.tol
        model.fit(np.multiply(basis, spread, out=scaled), sites.label, sites.weight)
    model.coef_ *= spread
    return model


def _freedom(scaled: np.ndarray, information: np.ndarray) -> np.ndarray:
    """How far the sites, and not the prior, decide each coefficient: from 0 to 1."""
    centred = scaled - information @ scaled / information.sum()
    centred *= np.sqrt(information)[:, None]
    return 1 - np.linalg.inv(centred.T @ centred + np.eye(scaled.shape[1])).diagonal()
