"""Log odds as a sum of one curve a factor: what the logistic models predict with."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lsm_cloud.kernel import kernel

CACHED_SITES = 1024


@dataclass(frozen=True)
class Curves:
    """Log odds as `intercept` plus cubic pieces, each of which reads one `column`.

    A row of `pieces` is (origin, low, high, a, b, c). It adds a t + b t² + c t³, where t is the
    value less the origin, held between low and high.
    """

    intercept: float
    column: np.ndarray
    pieces: np.ndarray

    @classmethod
    def parabolas(cls, intercept: float, origin: np.ndarray, a: np.ndarray, b: np.ndarray) -> Self:
        """The intercept plus a t + b t² for each column, t being its value less its origin."""
        endless = np.full(len(origin), np.inf)
        pieces = np.column_stack([origin, -endless, endless, a, b, np.zeros(len(origin))])
        return cls(float(intercept), np.arange(len(origin)), pieces)

    def log_odds(self, block: np.ndarray) -> np.ndarray:
        """Add up the pieces for each site of a block (column, site)."""
        total = np.full(block.shape[1], self.intercept)
        _add_pieces(block, self.column, self.pieces, total)
        return total


@kernel(fastmath={"contract"})
def _add_pieces(
    block: np.ndarray, column: np.ndarray, pieces: np.ndarray, total: np.ndarray
) -> None:
    values = np.empty(CACHED_SITES)
    for start in range(0, len(total), CACHED_SITES):
        part = total[start : start + CACHED_SITES]
        for k in range(len(pieces)):
            if k == 0 or column[k] != column[k - 1]:
                source = block[column[k], start:]
                for i in range(len(part)):
                    values[i] = source[i]
            origin, low, high = pieces[k, 0], pieces[k, 1], pieces[k, 2]
            a, b, c = pieces[k, 3], pieces[k, 4], pieces[k, 5]
            for i in range(len(part)):
                t = values[i] - origin
                t = t if t > low else low
                t = t if t < high else high
                part[i] += t * (a + t * (b + t * c))
