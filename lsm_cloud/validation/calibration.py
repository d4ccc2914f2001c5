"""From a score to the probability that a cell lies in a mapped landslide."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from lsm_cloud.threads import one_thread
from lsm_cloud.validation.scores import HeldOut

# Trees score exactly 0 or 1, where log odds have no bound.
SCORE_LIMIT = 1e-4
RELIABILITY_BINS = 10


def _log_odds(score: np.ndarray) -> np.ndarray:
    return logit(score.clip(SCORE_LIMIT, 1 - SCORE_LIMIT))


@dataclass(frozen=True)
class Calibration:
    """Platt's (1999) line between the log odds of the score and those of the probability."""

    slope: float
    intercept: float

    def __call__(self, score: np.ndarray) -> np.ndarray:
        return expit(self.slope * _log_odds(score) + self.intercept)


@one_thread()
def calibrate(held: HeldOut, cells: np.ndarray) -> Calibration:
    """Fit the calibration to held-out scores.

    `cells` counts the cells that each sample stands for, which undoes the sampling ratio.
    The line is fitted with the classes balanced, where it is best determined, and then moved by
    the log odds of landslide ground (King and Zeng 2001).
    """
    total = np.bincount(held.label, cells)
    weight = cells / total[held.label] * held.weight[held.label == 1].sum()
    line = LogisticRegression().fit(
        _log_odds(held.score.astype(float))[:, None], held.label, weight
    )
    return Calibration(
        line.coef_.item(), float(line.intercept_.item() + np.log(total[1] / total[0]))
    )


def reliability(held: HeldOut, cells: np.ndarray) -> tuple[pd.DataFrame, dict[str, float]]:
    """Predicted against observed shares of landslide ground, each fold calibrated on the others.

    The bins hold equal shares of the predicted landslides. Also gives the Brier score, and that
    of predicting the same share everywhere.
    """
    predicted = np.empty(len(cells))
    for fold in np.unique(held.fold):
        own = held.fold == fold
        predicted[own] = calibrate(held.where(~own), cells[~own])(held.score[own].astype(float))
    order = np.argsort(predicted, kind="stable")
    expected = (predicted * cells)[order]
    place = (np.cumsum(expected) - expected / 2) / expected.sum()
    bins = (place * RELIABILITY_BINS).astype(int)
    ground = np.bincount(bins, cells[order])
    filled = ground > 0
    table = pd.DataFrame(
        {
            "cells": ground[filled],
            "predicted": np.bincount(bins, expected)[filled] / ground[filled],
            "observed": np.bincount(bins, (held.label * cells)[order])[filled] / ground[filled],
        }
    )
    share = np.average(held.label, weights=cells)
    brier = np.average((predicted - held.label) ** 2, weights=cells)
    return table, {"brier": float(brier), "brier_without_model": float(share * (1 - share))}
