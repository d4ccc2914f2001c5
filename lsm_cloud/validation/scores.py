"""How well held-out scores part landslides from other ground."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import stdtrit

from lsm_cloud.threads import one_thread

RESAMPLES = 400
ROC_POINTS = 201


@dataclass(frozen=True)
class HeldOut:
    """Samples, each scored by a model that did not see its fold."""

    score: np.ndarray
    label: np.ndarray
    weight: np.ndarray
    fold: np.ndarray
    block: np.ndarray
    row: np.ndarray
    """Each sample's place in the table of samples."""

    def folds(self) -> list[Self]:
        return [self.where(self.fold == fold) for fold in np.unique(self.fold)]

    def where(self, rows: np.ndarray) -> Self:
        return type(self)(*(values[rows] for values in vars(self).values()))


def _share_below(scores: np.ndarray, weight: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """The weighted share of `scores` under each level, with ties counted as half."""
    order = np.argsort(scores, kind="stable")
    total = np.concatenate([[0], np.cumsum(weight[order])])
    under, up_to = (np.searchsorted(scores[order], levels, side) for side in ("left", "right"))
    return (total[under] + total[up_to]) / (2 * total[-1])


def auc(held: HeldOut) -> float:
    """The chance that a landslide scores above other ground (the Mann-Whitney statistic)."""
    slid = held.label == 1
    beaten = _share_below(held.score[~slid], held.weight[~slid], held.score[slid])
    return float(np.average(beaten, weights=held.weight[slid]))


def fold_aucs(held: HeldOut) -> np.ndarray:
    """One AUC a fold. Pooling would compare the scores of different models."""
    return np.array([auc(part) for part in held.folds()])


@one_thread()
def resampled_aucs(held: HeldOut, seed: int) -> np.ndarray:
    """The mean AUC over folds, with whole blocks weighted anew each time.

    Exponential weights (Rubin's Bayesian bootstrap, 1981) never leave a fold without landslides.
    One seed gives every model the same weights, so their differences are paired.
    """
    rng = np.random.default_rng(seed)
    means = []
    for part in held.folds():
        slid = part.label == 1
        names, block = np.unique(part.block, return_inverse=True)
        count = len(names)
        landslides = np.bincount(block[slid], part.weight[slid], count)
        stable = np.bincount(block[~slid], part.weight[~slid], count)
        wins = np.zeros((count, count))
        for other in np.flatnonzero(stable):
            rows = ~slid & (block == other)
            beaten = _share_below(part.score[rows], part.weight[rows], part.score[slid])
            wins[:, other] = stable[other] * np.bincount(
                block[slid], beaten * part.weight[slid], count
            )
        draw = rng.exponential(size=(RESAMPLES, count))
        means.append(((draw @ wins) * draw).sum(axis=1) / ((draw @ landslides) * (draw @ stable)))
    return np.mean(means, axis=0)


def margin(by_fold: np.ndarray, resampled: np.ndarray, blocks: int) -> float:
    """Half the width of a 95% interval for a mean over folds.

    Resampling blocks within folds cannot see a fold that one cluster fills, so the folds' own
    standard error sets a floor. `blocks` is the number that hold landslides.
    """
    between = by_fold.std(ddof=1) / np.sqrt(len(by_fold)) if len(by_fold) > 1 else 0
    error = max(resampled.std(ddof=1), between)
    return float(stdtrit(max(blocks - 1, 1), 0.975) * error)


@dataclass(frozen=True)
class Scored:
    """One model's AUCs: a fold's each, and their mean with the blocks weighted anew."""

    held: HeldOut
    by_fold: np.ndarray
    resampled: np.ndarray

    @classmethod
    def of(cls, held: HeldOut, seed: int) -> Self:
        return cls(held, fold_aucs(held), resampled_aucs(held, seed))

    def interval(self, other: Self | None = None) -> tuple[float, float, float]:
        """The AUC, or its lead over another model's on the same folds, with 95% limits."""
        by_fold = self.by_fold - (other.by_fold if other else 0)
        resampled = self.resampled - (other.resampled if other else 0)
        blocks = len(np.unique(self.held.block[self.held.label == 1]))
        mean, half = by_fold.mean(), margin(by_fold, resampled, blocks)
        low, high = mean - half, mean + half
        # With nothing to learn, a chance likeness of two folds helps each to predict the other.
        # That doubles the variance, so it takes more to rule out an AUC of 0.5.
        if not other and abs(mean - 0.5) <= np.sqrt(2) * half:
            low, high = min(low, 0.5), max(high, 0.5)
        return mean, max(low, -1 if other else 0), min(high, 1)


def roc_curve(held: HeldOut) -> tuple[np.ndarray, np.ndarray]:
    """False positive rates, and the folds' mean true positive rate at each."""
    rates = np.linspace(0, 1, ROC_POINTS)
    curves = []
    for part in held.folds():
        level = np.unique(-part.score, return_inverse=True)[1]
        false, true = (
            np.concatenate(
                [[0], np.cumsum(np.bincount(level, part.weight * (part.label == label)))]
            )
            for label in (0, 1)
        )
        curves.append(np.interp(rates, false / false[-1], true / true[-1]))
    return rates, np.mean(curves, axis=0)
