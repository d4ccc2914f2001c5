"""The standard deviation of a cell's score over refits, without mapping each refit.

Each refit is scored on the background draw. How far its log odds stray from the refits' mean
is then fitted as a sum of one step function a factor, which all refits evaluate together.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from lsm_cloud.kernel import kernel
from lsm_cloud.threads import one_thread

STEPS = 10
MOST_REFITS = 8
# One look-up serves this many factors.
TOGETHER = 3
RIDGE = 5.0
# Trees score exactly 0 or 1, where log odds have no bound.
SCORE_LIMIT = 0.01
BLOCK = 512


@dataclass(frozen=True)
class Uncertainty:
    """Gives the standard deviation of any cell's score."""

    edges: np.ndarray
    """(factor, edge), rising."""
    strays: np.ndarray
    """(group of factors, their steps, refit): their terms, scaled so squares sum to a variance."""
    unexplained: float
    """The mean variance that the sums leave out."""

    def __call__(self, values: np.ndarray, score: np.ndarray) -> np.ndarray:
        """The standard deviation of the score, for float32 `values` (factor, cell)."""
        out = np.empty(len(score), np.float32)
        _deviation(values, score, self.edges, self.strays, np.float32(self.unexplained), out)
        return out


@one_thread()
def fit_uncertainty(values: np.ndarray, scores: np.ndarray) -> tuple[Uncertainty, float]:
    """Fit the step functions to a sample (factor, cell) and its scores (refit, cell).

    Also returns the correlation with the true deviation, on a fifth of the cells kept aside.
    """
    scores = scores[:MOST_REFITS].astype(float)
    log_odds = logit(scores.clip(SCORE_LIMIT, 1 - SCORE_LIMIT))
    strays = (log_odds - log_odds.mean(axis=0)).T / np.sqrt(len(scores) - 1)
    edges = np.array([_edges(row) for row in values], np.float32)
    step = (values[:, :, None] > edges[:, None, :]).sum(axis=2)
    design = np.concatenate(np.eye(STEPS)[step], axis=1)
    aside = np.arange(len(design)) % 5 == 0
    known = design[~aside]
    terms = np.linalg.solve(
        known.T @ known + RIDGE * np.eye(known.shape[1]), known.T @ strays[~aside]
    )
    unexplained = ((design[aside] @ terms - strays[aside]) ** 2).sum(axis=1).mean()
    padded = np.zeros((-(-len(values) // TOGETHER) * TOGETHER, STEPS, MOST_REFITS), np.float32)
    padded[: len(values), :, : len(scores)] = terms.reshape(len(values), STEPS, -1)
    ones, tens, hundreds = (padded[place::TOGETHER] for place in range(TOGETHER))
    sums = hundreds[:, :, None, None] + tens[:, None, :, None] + ones[:, None, None, :]
    fitted = Uncertainty(edges, sums.reshape(len(ones), -1, MOST_REFITS), float(unexplained))
    found = fitted(np.ascontiguousarray(values), scores.mean(axis=0).astype(np.float32))[aside]
    with np.errstate(invalid="ignore", divide="ignore"):
        agreement = np.corrcoef(found, scores.std(axis=0, ddof=1)[aside])[0, 1]
    return fitted, float(np.nan_to_num(agreement))


def _edges(values: np.ndarray) -> np.ndarray:
    """Few distinct values, such as classes, each get a step; others are cut at quantiles."""
    values = values[np.isfinite(values)]
    edges = np.unique(values)[:-1]
    if len(edges) >= STEPS:
        edges = np.quantile(values, np.arange(1, STEPS) / STEPS, method="lower")
    return np.pad(edges, (0, STEPS - 1 - len(edges)), constant_values=np.inf)


@kernel
def _deviation(
    values: np.ndarray,
    score: np.ndarray,
    edges: np.ndarray,
    strays: np.ndarray,
    unexplained: np.float32,
    out: np.ndarray,
) -> None:
    step = np.empty((len(strays), BLOCK), np.uint32)
    for start in range(0, len(out), BLOCK):
        count = min(BLOCK, len(out) - start)
        step[:] = 0
        for f in range(len(values)):
            row, steps, digit = values[f, start:], step[f // TOGETHER], STEPS ** (f % TOGETHER)
            e0, e1, e2, e3, e4, e5, e6, e7, e8 = edges[f]
            for i in range(count):
                x = row[i]
                low = (x > e0) + (x > e1) + (x > e2) + (x > e3) + (x > e4)
                steps[i] += digit * (low + (x > e5) + (x > e6) + (x > e7) + (x > e8))
        for i in range(count):
            a = b = c = d = e = g = h = k = np.float32(0)
            for group in range(len(strays)):
                t = strays[group, step[group, i]]
                a, b, c, d = a + t[0], b + t[1], c + t[2], d + t[3]
                e, g, h, k = e + t[4], g + t[5], h + t[6], k + t[7]
            variance = a * a + b * b + c * c + d * d + e * e + g * g + h * h + k * k + unexplained
            s = min(max(score[start + i], SCORE_LIMIT), 1 - SCORE_LIMIT)
            # The logistic curve's gradient turns a deviation of log odds into one of scores.
            out[start + i] = min(s * (1 - s) * np.sqrt(variance), 0.5)
