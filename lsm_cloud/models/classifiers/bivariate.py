"""Models that weigh each class of each factor by itself, and add the weights up."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.utils.validation import check_is_fitted

from lsm_cloud.classing.classes import Classes
from lsm_cloud.classing.weights import class_weights, index_of_entropy
from lsm_cloud.errors import InputError
from lsm_cloud.kernel import kernel
from lsm_cloud.models.base import Classifier
from lsm_cloud.models.fitting.classed import (
    ClassNames,
    class_names,
    counts,
    cut,
    factor_names,
    slots,
)
from lsm_cloud.models.fitting.sites import Sites


@dataclass(frozen=True)
class Weights:
    """Each factor's classes, and a weight for each of their slots."""

    classes: list[Classes]
    numbers: list[np.ndarray]

    def table(self, values: np.ndarray) -> np.ndarray:
        """A table (site, factor) with each value replaced by its class's number."""
        columns = zip(self.classes, self.numbers, values.T, strict=True)
        return np.column_stack([numbers[slots(own, column)] for own, numbers, column in columns])

    def total(self, block: np.ndarray) -> np.ndarray:
        """The sum over the factors for each site of a block (factor, site)."""
        total = np.zeros(block.shape[1])
        for own, numbers, values in zip(self.classes, self.numbers, block, strict=True):
            _add(slots(own, values), numbers, total)
        return total

    def times(self, factors: np.ndarray) -> Self:
        return replace(self, numbers=[a * b for a, b in zip(self.numbers, factors, strict=True)])


@kernel
def _add(slot: np.ndarray, numbers: np.ndarray, total: np.ndarray) -> None:
    for i in range(len(total)):
        total[i] += numbers[slot[i]]


def measure(name: str) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    """One column of `class_weights`, as a function of cells and landslide cells."""
    return lambda cells, slid: np.array(class_weights(cells, slid)[name])


def _entropy_weighted(cells: np.ndarray, slid: np.ndarray) -> np.ndarray:
    return index_of_entropy(cells, slid) * measure("frequency_ratio")(cells, slid)


@dataclass(kw_only=True, eq=False, repr=False)
class Bivariate(Classifier):
    """An index that is a sum of class weights, and a score that rises with it.

    A continuous factor without `edges` of its own is cut into `n_classes` by the method `breaks`.
    The rows are taken to be all the ground, unless `prevalence` gives the share of the ground that
    is landslide: the stable rows are then a sample that stands for the rest. A class without rows,
    such as a category unseen in training, is neutral.
    """

    _weigh: ClassVar[Callable[[np.ndarray, np.ndarray], np.ndarray]]

    n_classes: int = 5
    breaks: str = "quantiles"
    edges: Mapping[str, Sequence[float]] | None = None
    prevalence: float | None = None

    def _weights(self, sites: Sites) -> Weights:
        """The papers' weight of each class."""
        least = 0.0
        if self.prevalence is not None:
            if not 0 < self.prevalence < 1:
                raise InputError(f"prevalence is {self.prevalence}. Give a share between 0 and 1.")
            stable, slid = np.bincount(sites.label, sites.weight)
            stretch = slid / stable * (1 - self.prevalence) / self.prevalence
            sites = replace(sites, weight=sites.weight * np.where(sites.label, 1, stretch))
            # A class that the sample missed is not all landslide: it gets half a row's ground.
            least = sites.weight[sites.label == 0].min() / 2
        classes = cut(sites, factor_names(self), self.n_classes, self.breaks, self.edges)
        numbers = []
        for own, values in zip(classes, sites.values.T, strict=True):
            stable, slid = counts(slots(own, values), sites.label, sites.weight, own.slots).T
            numbers.append(type(self)._weigh(slid + np.maximum(stable, least * (slid > 0)), slid))
        return Weights(classes, numbers)

    def _fit(self, sites: Sites) -> None:
        self._link(self._weights(sites), sites)

    def _link(self, weights: Weights, sites: Sites) -> None:
        """Adopt the weights, and fit the logistic curve that turns their sum into a score."""
        self.weights_ = weights
        index = weights.table(sites.values).sum(axis=1, keepdims=True)
        scaler = sites.scaler(index)
        curve = LogisticRegression(solver="newton-cholesky", tol=1e-10)
        curve.fit(scaler.transform(index), sites.label, sites.weight)
        self.slope_ = curve.coef_.item() / scaler.scale_.item()
        self.intercept_ = curve.intercept_.item() - self.slope_ * scaler.mean_.item()

    def _probability(self, block: np.ndarray) -> np.ndarray:
        return expit(self.intercept_ + self.slope_ * self.weights_.total(block))

    def susceptibility_index(self, X: Any) -> np.ndarray:
        """The sum of each row's class weights, as the papers map it."""
        return self._over_blocks(X, lambda block: self.weights_.total(block))

    def weight_table(self, names: ClassNames | None = None) -> pd.DataFrame:
        """What each class of each factor adds to the index. `names` is {factor: {code: name}}."""
        check_is_fitted(self)
        rows = []
        for column, factor in enumerate(factor_names(self)):
            called = class_names(self, column, self.weights_.classes[column], names)
            numbers = self.weights_.numbers[column][:-1]
            rows += [(factor, *pair) for pair in zip(called, numbers, strict=True)]
        return pd.DataFrame(rows, columns=["factor", "class", "weight"])


class FrequencyRatio(Bivariate):
    """The sum of the classes' landslide densities, each over that of all the ground."""

    _weigh = measure("frequency_ratio")


class InformationValue(Bivariate):
    """The sum of the logarithms of the frequency ratios."""

    _weigh = measure("information_value")


class WeightsOfEvidence(Bivariate):
    """The sum of the contrasts: but for a constant, W+ of a site's classes and W- of all others."""

    _weigh = measure("contrast")


class IndexOfEntropy(Bivariate):
    """The sum of the frequency ratios, each factor weighted by how unevenly it holds landslides."""

    _weigh = _entropy_weighted
