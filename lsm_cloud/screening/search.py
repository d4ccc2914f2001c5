"""Sets of factors, compared on held-out folds, and the smallest that will do.

Every set is chosen anew for each fold, from rankings that did not see that fold.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from lsm_cloud.classing.zones import ZONE_NAMES, zones_of
from lsm_cloud.models.score_tables import roc_table
from lsm_cloud.screening.rankings import Ranker
from lsm_cloud.screening.trials import Trial, Without, also
from lsm_cloud.validation.confusion import flag_scores, zone_precision
from lsm_cloud.validation.scores import HeldOut, auc, fold_aucs

ZONE_COLUMNS = [f"{name.lower().replace(' ', '_')}_precision" for name in ZONE_NAMES.values()]
MEASURES = ("accuracy", "precision", "recall", "f1", "mcc")
CORE_SIZES = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 24, 32, 48, 64, 96)


def score_table(sets: pd.DataFrame) -> pd.DataFrame:
    """Give sets of factors the points of the Zigui study.

    A set's points on a measure are its rank, worst first; ties share theirs. Its `total` is
    those for `auc`, plus those for `very_high_precision`, plus the mean of those for the others.

    Parameters
    ----------
    sets
        A row a set, with the columns `auc`, `very_high_precision`, `accuracy`, `precision`,
        `recall`, `f1` and `mcc`.

    Examples
    --------
    >>> names = ["auc", "very_high_precision", "accuracy", "precision", "recall", "f1", "mcc"]
    >>> sets = pd.DataFrame({name: [0.7, 0.8] for name in names})
    >>> score_table(sets)["total"].tolist()
    [3.0, 6.0]
    """
    points = sets[["auc", "very_high_precision", *MEASURES]].rank(na_option="top")
    total = points["auc"] + points["very_high_precision"] + points[list(MEASURES)].mean(axis=1)
    return points.add_prefix("points_").assign(total=total)


def compare_sets(
    ranker: Ranker,
    methods: Sequence[str],
    sizes: Sequence[int],
    groups: Mapping[str, Sequence[str]],
    zone_edges: Sequence[float],
    prevalence: float,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Score the best factors by each method at each size, all factors, and each group.

    `factors` and `random_split_auc` come from rankings of all the cells, as in the Zigui study.
    The measures are those of an area of which the share `prevalence` is landslide.
    The second table holds each set's ROC curve on the held-out folds.
    """
    evaluator, every = ranker.evaluator, _by_name(ranker.factors)
    splits = evaluator.experiment.splits
    rankings = [ranker.rank(methods, without) for without in splits] if methods else []
    sets = [
        (method, [_by_name(one["factor"][one[f"{method}_rank"] <= size]) for one in rankings])
        for size in sorted(set(sizes))
        for method in methods
        if size < len(every)
    ]
    for name, group in [("all", every), *groups.items()]:
        sets.append((name, [_by_name(group)] * len(splits)))
    trials = [list(map(Trial, chosen, splits)) for _, chosen in sets]
    scored = evaluator.run(trial for row in trials for trial in row)
    rows, curves = [], []
    for (name, (factors, *_)), (random, *spatial) in zip(sets, trials, strict=True):
        held = _joined([scored[trial] for trial in spatial])
        curves.append(roc_table(held, set=name, size=len(factors)))
        aucs, zones = fold_aucs(held), zones_of(held.score, np.array(zone_edges, np.float32))
        measures = flag_scores(held.label, held.score >= 0.5, held.weight, prevalence)
        by_zone = zone_precision(held.label, zones, held.weight, prevalence)
        rows.append(
            {"set": name, "size": len(factors), "auc": aucs.mean(), "auc_sd": aucs.std(ddof=1)}
            | {"random_split_auc": auc(scored[random])}
            | measures
            | dict(zip(ZONE_COLUMNS, by_zone, strict=True))
            | {"factors": _listed(factors)}
        )
    table = pd.DataFrame(rows)
    return table.join(score_table(table)), pd.concat(curves)


@dataclass(frozen=True)
class Core:
    """The core set, and the one that the same rule gives without each fold."""

    factors: tuple[str, ...]
    by_fold: list[tuple[str, ...]]
    sizes: pd.DataFrame
    """The `auc` of the best eligible factors, up to each `size`."""
    folds: pd.DataFrame
    """Each fold's own set, with its `auc` on that fold and the `all_factors_auc`."""


def core_set(ranker: Ranker, methods: Sequence[str], margin: float) -> Core:
    """Find the fewest factors, in order of consensus, whose AUC is within `margin` of the best.

    Only factors beyond chance are eligible: among a few hundred landslides, an AUC is too unsure
    to keep noise out by itself. All factors are kept if they lead the best set by `margin` and a
    standard error more, as when the signal lies in interactions or in many weak factors.

    The AUC that picks a set is flattered by having picked it. So for each fold, the whole choice
    is made again by cross-validation among the other folds, and that set is scored on the fold.
    """
    experiment = ranker.evaluator.experiment
    folds = experiment.folds

    @cache
    def eligible(without: Without) -> list[str]:
        order, passed = ranker.rank(methods, without)["factor"], ranker.beyond_chance(without)
        return [name for name in order if name in passed] or list(order[:1])

    def sizes(outer: Without) -> list[int]:
        count = len(eligible(outer))
        return [*(size for size in CORE_SIZES if size < count), count]

    def trial(size: int | None, without: Without) -> Trial:
        """A size of None stands for all factors."""
        return Trial(_by_name(eligible(without)[:size] if size else ranker.factors), without)

    # Most fits serve twice, since either of two held-out folds may be the outer one.
    scored = ranker.evaluator.run(
        trial(size, also(outer, fold))
        for outer in experiment.splits
        for size in [None, *sizes(outer)]
        for fold in folds
    )

    def auc_on(fold: int, size: int | None, outer: Without = ()) -> float:
        held = scored[trial(size, also(outer, fold))]
        return auc(held.where(held.fold == fold))

    def choose(outer: Without) -> tuple[int | None, np.ndarray]:
        inner, tried = [fold for fold in folds if fold not in outer], sizes(outer)
        whole, *aucs = np.array(
            [[auc_on(k, size, outer) for k in inner] for size in [None, *tried]]
        )
        means = np.mean(aucs, axis=1)
        lead = whole - aucs[means.argmax()]
        if lead.mean() > margin + lead.std(ddof=1) / np.sqrt(len(lead)):
            return None, means
        return tried[np.argmax(means >= means.max() - margin)], means

    by_fold, rows = [], []
    for fold in folds:
        size, _ = choose((fold,))
        by_fold.append(trial(size, (fold,)).factors)
        rows.append(
            {"fold": fold, "size": len(by_fold[-1]), "auc": auc_on(fold, size)}
            | {"all_factors_auc": auc_on(fold, None), "factors": _listed(by_fold[-1])}
        )
    size, means = choose(())
    curve = pd.DataFrame({"size": sizes(()), "auc": means})
    return Core(trial(size, ()).factors, by_fold, curve, pd.DataFrame(rows))


def _by_name(factors: Iterable[str]) -> tuple[str, ...]:
    """Put factors in order of name, so that equal sets are fitted once."""
    return tuple(sorted(set(factors), key=str))


def _joined(parts: Sequence[HeldOut]) -> HeldOut:
    return HeldOut(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


def _listed(factors: Sequence[Any]) -> str:
    return ", ".join(map(str, factors))
