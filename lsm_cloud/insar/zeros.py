"""Tell the zeros and fills that mask a finished velocity from rates that were measured."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
from scipy import ndimage

# Whether a pixel lies in a square of nine zeros depends on the pixels this far from it.
RIM = 2
# A fill is this share of the rates, and this many times as common as any other value. Among fewer
# distinct values, rounding can do the same.
FILL_SHARE, FILL_TIMES, FEWEST_DISTINCT = 0.1, 4, 100


class Zeros(NamedTuple):
    """The counts of the rates that are 0, and of those nearest to 0."""

    at_zero: int
    least: float
    """The least speed above 0."""
    at_least: int

    @classmethod
    def of(cls, rates: np.ndarray) -> Self:
        speeds = np.abs(rates)
        least = float(np.min(speeds, where=speeds > 0, initial=np.inf))
        return cls(int(np.sum(speeds == 0)), least, int(np.sum(speeds == least)))


def are_a_mask(parts: Iterable[Zeros]) -> bool:
    """Tell whether there are more zeros than rounding and one reference pixel would give.

    Rounding makes 0 about as common as each of the two values beside it.
    """
    counts, least, at_least = np.array(list(parts)).T
    return bool(counts.sum() > 1 + 2 * at_least[least == least.min()].sum())


def zero_patches(rates: np.ndarray) -> np.ndarray:
    """Mark the pixels that lie in a square of nine zeros, which noise does not leave."""
    zeros = rates == 0
    return ndimage.binary_opening(zeros, np.ones((3, 3))) if zeros.any() else zeros


def undeclared_fill(rates: np.ndarray) -> float:
    """Find a value other than 0 that is too common to be measured, or give NaN.

    Masked zeros become such a value when a velocity is given another reference.
    """
    values, counts = np.unique(rates[np.abs(rates) > 0], return_counts=True)
    if len(values) < FEWEST_DISTINCT:
        return np.nan
    second, first = np.sort(counts)[-2:]
    common = first > max(FILL_TIMES * second, FILL_SHARE * np.isfinite(rates).sum())
    return float(values[counts.argmax()]) if common else np.nan
