"""The standard deviation of a cell's score over refits, without mapping each refit.

Each refit is scored on the background draw. How far its log odds stray from the refits' mean
is then fitted as a sum of one step function a factor, which all refits evaluate together.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy import uint64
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
BLOCK = 1024
# 2^15 in each 16 bits, from which four sums can go either way without touching each other.
MIDDLES = np.full(4, 2**15, np.uint16).view(uint64)[0]


@dataclass(frozen=True)
class Uncertainty:
    """Gives the standard deviation of any cell's score."""

    edges: np.ndarray
    """(factor, edge), rising."""
    strays: np.ndarray
    """(group of factors, their steps, refit): their terms, in 16-bit multiples of `unit`. The
    squares of the refits' sums add up to a variance."""
    unit: float
    unexplained: float
    """The mean variance that the sums leave out."""

    def __call__(self, values: np.ndarray, score: np.ndarray) -> np.ndarray:
        """The standard deviation of the score, for float32 `values` (factor, cell)."""
        out = np.empty(len(score), np.float32)
        sizes = np.float32(self.unit**2), np.float32(self.unexplained)
        _deviation(values, score, self.edges, self._words, *sizes, out)
        return out

    @cached_property
    def _words(self) -> np.ndarray:
        """The terms of four refits in each 64-bit number, so that one addition serves them all."""
        fours = self.strays.reshape(len(self.strays), -1, 2, 4).astype(np.int64)
        return (fours << 16 * np.arange(4)).sum(axis=3).ravel().view(uint64)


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
    sums = sums.reshape(len(ones), -1, MOST_REFITS)
    # No cell's sum, with a rounding for each group, may pass 16 bits.
    unit = float(np.abs(sums).max(axis=1).sum(axis=0).max()) / (2**15 - 1 - len(sums)) or 1.0
    fitted = Uncertainty(edges, np.rint(sums / unit).astype(np.int16), unit, float(unexplained))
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
    words: np.ndarray,
    unit_squared: np.float32,
    unexplained: np.float32,
    out: np.ndarray,
) -> None:
    step = np.empty(BLOCK, np.uint32)
    low, high = np.empty(BLOCK, uint64), np.empty(BLOCK, uint64)
    for start in range(0, len(out), BLOCK):
        count = min(BLOCK, len(out) - start)
        for i in range(count):
            low[i] = high[i] = MIDDLES
        for first in range(0, len(values), TOGETHER):
            for i in range(count):
                step[i] = 0
            for f in range(min(first + TOGETHER, len(values)) - 1, first - 1, -1):
                row = values[f, start:]
                e0, e1, e2, e3, e4, e5, e6, e7, e8 = edges[f]
                for i in range(count):
                    x = row[i]
                    under = (x > e0) + (x > e1) + (x > e2) + (x > e3) + (x > e4)
                    step[i] = STEPS * step[i] + under + (x > e5) + (x > e6) + (x > e7) + (x > e8)
            terms = words[2 * STEPS**TOGETHER * (first // TOGETHER) :]
            for i in range(count):
                at = uint64(2) * step[i]
                low[i] += terms[at]
                high[i] += terms[at + uint64(1)]
        scores, found = score[start:], out[start:]
        for i in range(count):
            squares = np.float32(0)
            for by in range(0, 64, 16):
                a = np.float32(np.uint16(low[i] >> uint64(by))) - np.float32(2**15)
                b = np.float32(np.uint16(high[i] >> uint64(by))) - np.float32(2**15)
                squares += a * a + b * b
            s = min(max(scores[i], np.float32(SCORE_LIMIT)), np.float32(1 - SCORE_LIMIT))
            # The logistic curve's gradient turns a deviation of log odds into one of scores.
            deviation = (s - s * s) * np.sqrt(squares * unit_squared + unexplained)
            found[i] = min(deviation, np.float32(0.5))
