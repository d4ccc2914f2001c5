"""CHAID (Kass 1980) and exhaustive CHAID (Biggs, de Ville and Suen 1991).

At each node, the classes of every factor are merged into groups that differ in their share of
landslides. The factor whose groups differ most significantly gets a branch for each group.
Classes of a continuous factor merge only with their neighbours; categories merge freely.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import chdtri, stirling2

from lsm_cloud.classing.classes import Classes
from lsm_cloud.errors import InputError
from lsm_cloud.kernel import kernel
from lsm_cloud.models.fitting.classed import counts, cut, factor_names, slots
from lsm_cloud.models.fitting.rule_trees import RuleTree, Split, Splitter
from lsm_cloud.models.fitting.significance import chi_squared, chi_squared_log_p
from lsm_cloud.models.fitting.sites import Sites

# Merging takes time in step with the cube of a factor's categories.
MOST_CATEGORIES = 500

# The group of each row of a count table, and the groups' counts.
Groups = tuple[np.ndarray, np.ndarray]


@kernel(inline="always")
def _pair(a: float, b: float, c: float, d: float) -> float:
    """Pearson's statistic for the table [[a, b], [c, d]]."""
    excess = a * d - b * c
    if not excess:
        return 0.0
    return (a + b + c + d) * excess * excess / ((a + b) * (c + d) * (a + c) * (b + d))


@kernel
def _most_alike(
    totals: np.ndarray, ordered: bool, holding: int | np.int64
) -> tuple[float, int, int]:
    """The statistic and rows of the pair that differs least; of those `holding` a row, if >= 0."""
    least, first, second = np.inf, 0, 0
    for i in range(len(totals)):
        if totals[i, 0] + totals[i, 1] > 0:
            for j in range(i + 1, len(totals)):
                if totals[j, 0] + totals[j, 1] > 0:
                    statistic = _pair(totals[i, 0], totals[i, 1], totals[j, 0], totals[j, 1])
                    if statistic < least and holding in (-1, i, j):
                        least, first, second = statistic, i, j
                    if ordered:
                        break
    return least, first, second


@kernel
def _join(totals: np.ndarray, group: np.ndarray, first: int, second: int) -> None:
    for side in range(2):
        totals[first, side] += totals[second, side]
        totals[second, side] = 0
    for i in range(len(group)):
        if group[i] == second:
            group[i] = first


@kernel
def _part(
    table: np.ndarray,
    order: np.ndarray,
    totals: np.ndarray,
    group: np.ndarray,
    whole: int,
    critical: float,
) -> bool:
    """Cut a group in two along `order`, where its halves differ most, if they pass `critical`."""
    stable = slid = most = 0.0
    at = 0
    for place, member in enumerate(order):
        if group[member] == whole:
            statistic = _pair(stable, slid, totals[whole, 0] - stable, totals[whole, 1] - slid)
            if statistic > most:
                most, at = statistic, place
            stable, slid = stable + table[member, 0], slid + table[member, 1]
    if most <= critical:
        return False
    # A group goes by the number of its first class, and so does each half.
    names = np.full(2, len(group))
    for place, member in enumerate(order):
        if group[member] == whole:
            names[int(place >= at)] = min(names[int(place >= at)], member)
    totals[whole, 0] = totals[whole, 1] = 0
    for place, member in enumerate(order):
        if group[member] == whole:
            group[member] = half = names[int(place >= at)]
            totals[half, 0] += table[member, 0]
            totals[half, 1] += table[member, 1]
    return True


@kernel
def _merge(
    table: np.ndarray,
    order: np.ndarray,
    ordered: bool,
    critical: float,
    resplits: int,
    fewest: int,
    leaf: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Merge the rows of a count table while two do not pass `critical`, down to `fewest` groups.

    Groups smaller than `leaf` then join their likest. The results are each row's group, the
    groups' counts, and the table's statistic at each number of groups on the way.
    """
    totals, group, groups = table.copy(), np.arange(len(table)), len(table)
    path = np.zeros(groups + 1)
    while True:
        path[groups] = chi_squared(totals)
        statistic, first, second = _most_alike(totals, ordered, np.int64(-1))
        if groups <= fewest or statistic > critical:
            break
        _join(totals, group, first, second)
        if resplits and _part(table, order, totals, group, first, critical):
            resplits -= 1
        else:
            groups -= 1
    for _ in range(groups - 1):
        smallest, size = -1, leaf
        for i in range(len(totals)):
            if 0 < totals[i, 0] + totals[i, 1] < size:
                smallest, size = i, totals[i, 0] + totals[i, 1]
        if smallest < 0:
            break
        _, first, second = _most_alike(totals, ordered, smallest)
        _join(totals, group, first, second)
    return group, totals, path


@cache
def kass_multiplier(classes: int, groups: int, ordered: bool) -> int:
    """The number of ways to reduce the classes to so many groups."""
    if ordered:
        return math.comb(classes - 1, groups - 1)
    return int(stirling2(classes, groups, exact=True))


def biggs_multiplier(classes: int, ordered: bool) -> int:
    """The number of pairs that are tested while the classes are merged one by one."""
    return math.comb(classes, 2) if ordered else math.comb(classes + 1, 3)


@dataclass(kw_only=True, eq=False, repr=False)
class _Merging(RuleTree):
    n_classes: int = 10
    bonferroni: bool = True

    def _groups(self, table: np.ndarray, ordered: bool, leaf: float) -> Groups:
        """Merge the rows of a count table."""
        raise NotImplementedError

    def _multiplier(self, classes: int, groups: int, ordered: bool) -> int:
        raise NotImplementedError

    def _splitter(self, sites: Sites) -> Splitter:
        factors = factor_names(self)
        classes = cut(sites, factors, self.n_classes)
        for factor, own in zip(factors, classes, strict=True):
            if len(own.names) > MOST_CATEGORIES:
                raise InputError(
                    f"'{factor}' has {len(own.names):,} classes, and CHAID merges at most "
                    f"{MOST_CATEGORIES}. Group them first."
                )
        slot = np.array([slots(*pair) for pair in zip(classes, sites.values.T, strict=True)])

        def splitter(rows: np.ndarray, leaf: float) -> Split | None:
            label, weight, offers = sites.label[rows], sites.weight[rows], []
            for column, (own, held) in enumerate(zip(classes, slot.take(rows, 1), strict=True)):
                table = counts(held, label, weight, own.slots)
                present = np.flatnonzero(table[:, 0] + table[:, 1])
                ordered = own.kind == "continuous"
                group, totals = self._groups(table[present], ordered, float(leaf))
                groups = int(np.count_nonzero(totals[:, 0] + totals[:, 1]))
                if groups > 1:
                    log_p = chi_squared_log_p(chi_squared(totals), groups - 1)
                    if self.bonferroni:
                        log_p += math.log(self._multiplier(len(present), groups, ordered))
                    offers.append((log_p, column, present, group))
            if not offers:
                return None
            log_p, column, present, group = min(offers, key=lambda offer: offer[0])
            return Split(column, *_branches(classes[column], present, group), log_p)

        return splitter


def _branches(
    classes: Classes, present: np.ndarray, group: np.ndarray
) -> tuple[Classes, np.ndarray]:
    """The classes by which a node parts its sites, and the branch of each."""
    _, branch = np.unique(group, return_inverse=True)
    if classes.kind == "continuous":
        edges = classes.edges[present[np.flatnonzero(np.diff(branch))]]
        return Classes.between(edges), np.arange(len(edges) + 1)
    child = np.full(classes.slots, -1)
    child[present] = branch
    return classes, child


@dataclass(kw_only=True, eq=False, repr=False)
class Chaid(_Merging):
    """Chi-squared automatic interaction detection.

    A continuous factor is first cut into `n_classes` quantiles. Classes merge until every pair
    differs at `alpha_merge`; with `resplit`, a merged group is cut in two again wherever its halves
    would. A node is split if its p, times the `bonferroni` multiplier, is within `alpha_split`.
    """

    alpha_merge: float = 0.05
    resplit: bool = True

    def _groups(self, table: np.ndarray, ordered: bool, leaf: float) -> Groups:
        # The best cut of categories in two is one of their order by share of landslides.
        order = np.arange(len(table)) if ordered else np.argsort(table[:, 1] / table.sum(axis=1))
        # Merging and parting could undo each other for ever, so there is one parting a class.
        resplits = len(table) * bool(self.resplit)
        return _merge(table, order, ordered, _critical(self.alpha_merge), resplits, 2, leaf)[:2]

    def _multiplier(self, classes: int, groups: int, ordered: bool) -> int:
        return kass_multiplier(classes, groups, ordered)


@cache
def _critical(alpha: float) -> float:
    return float(chdtri(1, alpha))


class ExhaustiveChaid(_Merging):
    """CHAID that merges classes all the way down to two, and keeps the most significant stage."""

    def _groups(self, table: np.ndarray, ordered: bool, leaf: float) -> Groups:
        order = np.arange(len(table))
        path = _merge(table, order, ordered, np.inf, 0, 2, 0.0)[2]
        stages = range(2, len(path))
        best = min(
            stages, key=lambda groups: chi_squared_log_p(path[groups], groups - 1), default=1
        )
        return _merge(table, order, ordered, np.inf, 0, best, leaf)[:2]

    def _multiplier(self, classes: int, groups: int, ordered: bool) -> int:
        return biggs_multiplier(classes, ordered)
