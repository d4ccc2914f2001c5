"""Models that can go on learning, batch by batch, in fixed memory."""

from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn import config_context
from sklearn.linear_model import SGDClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.utils.validation import validate_data

from lsm_cloud.errors import InputError
from lsm_cloud.kernel import kernel
from lsm_cloud.models.base import _NUMBERS, Classifier, Wrapper
from lsm_cloud.models.classifiers.bivariate import Weights, measure
from lsm_cloud.models.fitting.classed import counts, factor_names, nominal_classes, slots
from lsm_cloud.models.fitting.encoding import Encoding
from lsm_cloud.models.fitting.sites import Sites
from lsm_cloud.models.kernels.curves import Curves
from lsm_cloud.threads import one_thread


class Streaming(Classifier):
    """A classifier with `partial_fit`.

    The first batch fixes the categories and the scale of each column, and needs both classes.
    """

    def _start(self, sites: Sites) -> None:
        """Set up the columns and an unfitted `estimator_`, and learn from a first batch."""
        self._fit(sites)

    def _learn(self, sites: Sites) -> None:
        """Learn from a further batch."""
        raise NotImplementedError

    def partial_fit(
        self,
        X: Any,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Learn from one more batch. `classes` is not needed, as the first batch holds both."""
        if not hasattr(self, "estimator_"):
            sites, step = self._sites(X, y, sample_weight, None), self._start
        else:
            sites, step = self._further_sites(X, y, sample_weight), self._learn
        if len(sites.label):
            with one_thread():
                step(sites)
        return self

    def learn_shuffled(self, values: np.ndarray, label: np.ndarray, weight: np.ndarray) -> None:
        """Learn from a further batch, unchecked: complete rows in random order, labelled 0 or 1."""
        with one_thread(), config_context(assume_finite=True):
            self._learn(Sites(values, label, weight, None, self.categorical_, self.circular_))

    def _further_sites(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None) -> Sites:
        values, labels = validate_data(self, self._coded(X), y, reset=False, **_NUMBERS)
        if not np.isin(labels, self.classes_).all():
            raise InputError(
                f"a batch has labels other than the first's, {self.classes_.tolist()}."
            )
        return self._usable(values, (labels == self.classes_[1]).astype(int), sample_weight, None)


class Sgd(Streaming, Wrapper):
    """Logistic regression by scikit-learn's SGDClassifier, on standardised columns.

    By default its steps are short and averaged, so that the last batch counts like any other.
    """

    wraps: ClassVar[Any] = partial(
        SGDClassifier, loss="log_loss", learning_rate="constant", eta0=0.01, average=True
    )
    shuffle: bool

    def _fit(self, sites: Sites) -> None:
        table = self._prepare(sites)
        self._adopt(self.estimator_.fit(table, sites.label, sample_weight=sites.weight))

    def _start(self, sites: Sites) -> None:
        table = self._prepare(sites)
        self._adopt(self.estimator_.partial_fit(table, sites.label, [0, 1], sites.weight))

    def _learn(self, sites: Sites) -> None:
        block = self.encoding_.apply(np.array(sites.values.T, order="C"))
        table = np.empty(block.shape[::-1])
        _standardise(block, self.scaler_.mean_, self.scaler_.scale_, table)
        self._adopt(self.estimator_.partial_fit(table, sites.label, None, sites.weight))

    def learn_shuffled(self, values: np.ndarray, label: np.ndarray, weight: np.ndarray) -> None:
        # Rows are learnt much faster in the order in which they lie in memory.
        self.estimator_.shuffle = False
        try:
            super().learn_shuffled(values, label, weight)
        finally:
            self.estimator_.shuffle = self.shuffle

    def _prepare(self, sites: Sites) -> np.ndarray:
        self.estimator_ = self._unfitted()
        if self.estimator_.loss != "log_loss":
            raise InputError(f"loss is '{self.estimator_.loss}', but only 'log_loss' gives scores.")
        self.encoding_, table = Encoding.fit(sites)
        self.scaler_ = sites.scaler(table.astype(float))
        return self.scaler_.transform(table.astype(float))

    def _adopt(self, fitted: SGDClassifier) -> None:
        self.n_iter_ = fitted.n_iter_
        # scikit-learn rebuilds its compiled loss at each step, and a store could not trust it.
        del fitted._loss_function_
        slopes = fitted.coef_[0] / self.scaler_.scale_
        self.curves_ = Curves.parabolas(
            fitted.intercept_[0], self.scaler_.mean_, slopes, 0 * slopes
        )

    def _probability(self, block: np.ndarray) -> np.ndarray:
        return expit(self.curves_.log_odds(self.encoding_.apply(block)))


@kernel
def _standardise(block: np.ndarray, mean: np.ndarray, scale: np.ndarray, table: np.ndarray) -> None:
    """Scale a block (column, site) into a table (site, column), in one pass over the memory."""
    for site in range(len(table)):
        for column in range(len(block)):
            table[site, column] = (block[column, site] - mean[column]) / scale[column]


class NaiveBayes(Streaming, Wrapper):
    """scikit-learn's GaussianNB for continuous factors, and counts for categories and directions.

    Columns are standardised first, or `var_smoothing` would drown those with small units.
    """

    wraps = GaussianNB

    def _fit(self, sites: Sites) -> None:
        nominal, factors = sites.categorical | sites.circular, factor_names(self)
        self.nominal_ = np.flatnonzero(nominal).tolist()
        self.continuous_ = np.flatnonzero(~nominal & (np.ptp(sites.values, axis=0) > 0))
        self.categories_ = [nominal_classes(sites, j, factors[j]) for j in self.nominal_]
        self.counts_ = [np.zeros((own.slots, 2)) for own in self.categories_]
        self.class_count_ = np.zeros(2)
        self.estimator_ = self._unfitted("random_state")
        if len(self.continuous_):
            self.scaler_ = sites.scaler(self._numbers(sites))
        self._learn(sites)

    def _numbers(self, sites: Sites) -> np.ndarray:
        return sites.values[:, self.continuous_].astype(float)

    def _learn(self, sites: Sites) -> None:
        self.class_count_ = self.class_count_ + np.bincount(sites.label, sites.weight, 2)
        self.counts_ = [
            table + counts(slots(own, sites.values[:, j]), sites.label, sites.weight, own.slots)
            for j, own, table in zip(self.nominal_, self.categories_, self.counts_, strict=True)
        ]
        # A class's W+ is the log of its likelihood ratio. Unknown categories stay neutral.
        ratios = [
            measure("w_plus")(table[:-1].sum(axis=1), table[:-1, 1]) for table in self.counts_
        ]
        self.weights_ = Weights(self.categories_, [np.append(own, 0) for own in ratios])
        priors = self.class_count_ if self.estimator_.priors is None else self.estimator_.priors
        log_odds = np.log(priors[1] / priors[0])
        origin = a = b = np.empty(0)
        if len(self.continuous_):
            table = self.scaler_.transform(self._numbers(sites), copy=False)
            normal = self.estimator_.partial_fit(table, sites.label, [0, 1], sites.weight)
            origin, scale = self.scaler_.mean_, self.scaler_.scale_
            log_odds -= (
                np.diff(np.log(normal.var_) + normal.theta_**2 / normal.var_, axis=0).sum() / 2
            )
            a = np.diff(normal.theta_ / normal.var_, axis=0)[0] / scale
            b = -np.diff(1 / normal.var_, axis=0)[0] / (2 * scale**2)
        self.curves_ = Curves.parabolas(log_odds, origin, a, b)

    def _probability(self, block: np.ndarray) -> np.ndarray:
        log_odds = self.curves_.log_odds(block[self.continuous_])
        return expit(log_odds + self.weights_.total(block[self.nominal_]))
