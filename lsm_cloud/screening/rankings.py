"""Six ways to rank factors, and their consensus. A higher score always ranks first."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np
import pandas as pd

from lsm_cloud.classing.weights import class_weights, index_of_entropy
from lsm_cloud.errors import InputError, unknown
from lsm_cloud.screening.chance import beyond_chance, class_terms, curve_terms
from lsm_cloud.screening.relief import relief_weights
from lsm_cloud.screening.statistics import Statistics
from lsm_cloud.screening.trials import SubsetEvaluator, Trial, Without, also, scored
from lsm_cloud.validation.confusion import confusion_scores
from lsm_cloud.validation.scores import auc

# It says nothing about landslides, so it has no vote.
BLIND = "value_entropy"
MOST_TESTED_ROWS = 50_000


@dataclass(frozen=True)
class Ranker:
    """Ranks `factors` from only the cells that the folds `without` may learn from."""

    statistics: Statistics
    evaluator: SubsetEvaluator
    factors: tuple[str, ...]
    neighbours: int
    seed: int
    _scores: dict[tuple[str, Without], list[float]] = field(default_factory=dict)

    def rank(self, methods: Sequence[str], without: Without = ()) -> pd.DataFrame:
        """A row a factor, in order of consensus, with each method's score and `<method>_rank`."""
        for method in methods:
            if method not in METHODS:
                raise InputError(unknown("ranking", method, METHODS))
            if (method, without) not in self._scores:
                self._scores[method, without] = METHODS[method](self, without)
        scores = {method: self._scores[method, without] for method in methods}
        return rank_table(pd.DataFrame(scores, pd.Index(self.factors, name="factor")))

    def beyond_chance(self, without: Without = ()) -> set[str]:
        """The factors that noise would hardly match, each landslide counting once."""
        experiment = self.evaluator.experiment
        rows, terms = experiment.one_a_site(without)[:MOST_TESTED_ROWS], []
        for name in self.factors:
            values = experiment.table[name].loc[rows.index].to_numpy()
            classes = self.statistics.counter.classes[name]
            continuous = classes.kind == "continuous"
            terms.append(curve_terms(values) if continuous else class_terms(classes.index(values)))
        return set(compress(self.factors, beyond_chance(terms, rows["label"].to_numpy())))


def rank_table(scores: pd.DataFrame) -> pd.DataFrame:
    """Add ranks to scores with a row a factor and a column a method.

    The consensus is by the median rank, which one method's blind spot cannot move, and then by the
    mean rank. Ties go to the earlier factor.
    """
    table: dict[str, pd.Series] = {}
    for method, score in scores.items():
        rank = score.rank(method="first", ascending=False, na_option="bottom")
        table |= {method: score, f"{method}_rank": rank.astype(np.int64)}
    votes = scores.drop(columns=BLIND, errors="ignore").rank(ascending=False, na_option="bottom")
    order = np.lexsort((votes.mean(axis=1), votes.median(axis=1)))
    ranked = pd.DataFrame(table, scores.index).iloc[order]
    return ranked.assign(consensus_rank=np.arange(1, len(order) + 1)).reset_index()


def _frequency_ratio(ranker: Ranker, without: Without) -> list[float]:
    """The greatest ratio of any class."""
    counts = ranker.statistics.counts(without)
    return [class_weights(*counts[name])["frequency_ratio"].max() for name in ranker.factors]


def _index_of_entropy(ranker: Ranker, without: Without) -> list[float]:
    counts = ranker.statistics.counts(without)
    return [index_of_entropy(*counts[name]) for name in ranker.factors]


def _value_entropy(ranker: Ranker, without: Without) -> list[float]:
    return [ranker.statistics.value_entropy(name) for name in ranker.factors]


def _weights_of_evidence(ranker: Ranker, without: Without) -> list[float]:
    """The AUC that the sum of contrasts loses on its training rows without the factor."""
    experiment, counts = ranker.evaluator.experiment, ranker.statistics.counts(without)
    rows = experiment.training(without)
    evidence = []
    for name in ranker.factors:
        values = experiment.table[name].loc[rows.index].to_numpy()
        contrast = class_weights(*counts[name])["contrast"].fillna(0).to_numpy()
        # As whole numbers, so that taking one factor out of the sum leaves ties as ties.
        evidence.append(
            np.rint(contrast * 1e9)[ranker.statistics.counter.classes[name].index(values)]
        )
    total = np.sum(evidence, axis=0)
    whole = auc(scored(rows, total))
    return [whole - auc(scored(rows, total - own)) for own in evidence]


def _relieff(ranker: Ranker, without: Without) -> list[float]:
    experiment, classes = ranker.evaluator.experiment, ranker.statistics.counter.classes
    # A cell's nearest hits would be the other cells of its own landslide.
    rows = experiment.one_a_site(without)
    # The rarer class's rows lie further apart, which would give weight to any factor, even noise.
    rows = rows.groupby("label").head(rows["label"].value_counts().min())
    kinds = [classes[name].kind for name in ranker.factors]
    values = experiment.table.loc[rows.index, list(ranker.factors)].to_numpy(float)
    given = ranker.neighbours, ranker.seed, ranker.evaluator.mapper
    return list(relief_weights(values, rows["label"].to_numpy(np.int64), kinds, *given))


def _kappa(ranker: Ranker, without: Without) -> list[float]:
    """The Cohen's kappa that the model loses on held-out folds without the factor."""
    whole, *rest = _kappas(ranker.evaluator, ranker.factors, without)
    return [whole - left for left in rest]


def group_kappas(evaluator: SubsetEvaluator, groups: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    """A row for each factor of each group: the group's kappa, and its kappa without the factor."""
    rows = []
    for group, factors in groups.items():
        whole, *rest = _kappas(evaluator, tuple(factors), ())
        for factor, left in zip(factors, rest, strict=True):
            rows.append((group, factor, whole, left, whole - left))
    return pd.DataFrame(rows, columns=["group", "factor", "kappa", "kappa_without", "kappa_loss"])


def _kappas(evaluator: SubsetEvaluator, factors: tuple[str, ...], without: Without) -> list[float]:
    """Cohen's kappa on held-out folds with all of these factors, and then without each.

    Within a training fold, one further fold does the testing rather than each in turn.
    """
    folds = evaluator.experiment.folds
    tested = list(folds)
    if without:
        tested = sorted(set(folds) - set(without), key=lambda k: (k - without[-1]) % len(folds))[:1]
    sets = [factors, *(tuple(other for other in factors if other != name) for name in factors)]
    held = evaluator.run(Trial(one, also(without, k)) for one in sets if one for k in tested)

    def kappa(one: tuple[str, ...], fold: int) -> float:
        if not one:
            return 0.0
        part = held[Trial(one, also(without, fold))]
        part = part.where(part.fold == fold)
        return confusion_scores(part.label, part.score >= 0.5, part.weight)["kappa"]

    return [float(np.mean([kappa(one, fold) for fold in tested])) for one in sets]


METHODS: dict[str, Callable[[Ranker, Without], list[float]]] = {
    "frequency_ratio": _frequency_ratio,
    "index_of_entropy": _index_of_entropy,
    "value_entropy": _value_entropy,
    "weights_of_evidence": _weights_of_evidence,
    "relieff": _relieff,
    "kappa": _kappa,
}
