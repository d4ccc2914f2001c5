"""QUEST (Loh and Shih 1997): tests choose the factor, and discriminant analysis its cut.

Since no search over cuts takes part in the choice, a factor gains nothing from having many values.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lsm_cloud.classing.classes import Classes
from lsm_cloud.models.fitting.classed import counts, factor_names, nominal_classes, slots
from lsm_cloud.models.fitting.rule_trees import RuleTree, Split, Splitter
from lsm_cloud.models.fitting.significance import (
    anova_log_p,
    chi_squared,
    chi_squared_log_p,
    class_moments,
    levene_log_p,
)
from lsm_cloud.models.fitting.sites import Sites


def discriminant_cuts(values: np.ndarray, label: np.ndarray, weight: np.ndarray) -> Iterator[float]:
    """Yield the crossing of the classes' normal densities, scaled by size; then their midpoint.

    Of two crossings it is the one nearer the means. The midpoint is for when there is none, or
    when it leaves a branch too small.
    """
    sizes, means, squares = class_moments(values.astype(float), label, weight)
    middle, gap = means.mean(), means[1] - means[0]
    if squares.all() and (sizes > 1).all():
        variances = squares / (sizes - 1)
        # The log of the ratio of the densities is a t² + b t + c, with t measured from the middle.
        a = (1 / variances[0] - 1 / variances[1]) / 2
        b = gap * (1 / variances).sum() / 2
        c = a * gap**2 / 4 + math.log(sizes[1] / sizes[0] * math.sqrt(variances[0] / variances[1]))
        if (discriminant := b * b - 4 * a * c) > 0:
            # This form of the smaller root also holds where the variances are equal.
            yield middle - 2 * c / (b + math.copysign(math.sqrt(discriminant), b))
    elif gap and squares.any():
        # A class of one value is parted from the other right beside it.
        narrow = int(squares.argmin())
        value = values[label == narrow][0]
        yield (
            value if means[1 - narrow] > value else np.nextafter(value, -np.inf, dtype=value.dtype)
        )
    yield middle


def _cut(values: np.ndarray, label: np.ndarray, weight: np.ndarray, leaf: float) -> float | None:
    for cut in map(values.dtype.type, discriminant_cuts(values, label, weight)):
        smaller = np.bincount(values > cut, weight, 2).min()
        if smaller > 0 and smaller >= leaf:
            return float(cut)
    return None


@dataclass(kw_only=True, eq=False, repr=False)
class Quest(RuleTree):
    """Quick, unbiased, efficient statistical tree, with two branches a node.

    The factor with the least p is chosen, by the F test if continuous and by chi-squared if not.
    Unless that passes `alpha` after Bonferroni's adjustment, Levene's test may choose one whose
    variance differs. A node is split if the adjusted p is within `alpha_split`.
    """

    max_depth: int | None = 5
    alpha: float = 0.05

    def _splitter(self, sites: Sites) -> Splitter:
        factors, is_nominal = factor_names(self), sites.categorical | sites.circular
        classes = {
            column: nominal_classes(sites, column, factors[column])
            for column in np.flatnonzero(is_nominal).tolist()
        }
        slot = {column: slots(own, sites.values[:, column]) for column, own in classes.items()}
        continuous = np.flatnonzero(~is_nominal)
        numbers = sites.values[:, continuous].astype(float)

        def splitter(rows: np.ndarray, leaf: float) -> Split | None:
            label, weight = sites.label[rows], sites.weight[rows]
            tables = {j: counts(slot[j][rows], label, weight, classes[j].slots) for j in classes}
            column, log_p = self._choose(continuous, numbers[rows], tables, label, weight)
            if column not in classes:
                cut = _cut(sites.values[rows, column], label, weight, leaf)
                if cut is None:
                    return None
                return Split(column, Classes.between([cut]), np.arange(2), log_p)
            # With two classes, a category's discriminant coordinate is its share of landslides.
            sizes = tables[column].sum(axis=1)
            shares = tables[column][:, 1] / np.where(sizes, sizes, 1)
            cut = _cut(shares[slot[column][rows]], label, weight, leaf)
            if cut is None:
                return None
            return Split(column, classes[column], np.where(sizes, shares > cut, -1), log_p)

        return splitter

    def _choose(
        self,
        continuous: np.ndarray,
        numbers: np.ndarray,
        tables: dict[int, np.ndarray],
        label: np.ndarray,
        weight: np.ndarray,
    ) -> tuple[int, float]:
        """The column to split on, and the log of its adjusted p."""
        log_p = np.zeros(len(continuous) + len(tables))
        log_p[continuous] = anova_log_p(numbers, label, weight)
        for column, table in tables.items():
            if freedom := int(np.count_nonzero(table.sum(axis=1))) - 1:
                log_p[column] = chi_squared_log_p(chi_squared(table), freedom)
        log_p += math.log(len(log_p))
        if log_p.min() >= math.log(self.alpha) and len(continuous):
            levene = levene_log_p(numbers, label, weight) + math.log(len(log_p) + len(continuous))
            if levene.min() < math.log(self.alpha):
                return int(continuous[levene.argmin()]), levene.min()
        return int(log_p.argmin()), log_p.min()
