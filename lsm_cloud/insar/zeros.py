"""Tell the zeros that mask a finished velocity from ground that was measured as still."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import ndimage

# Whether a pixel lies in a square of nine zeros depends on the pixels this far from it.
RIM = 2


class Zeros(NamedTuple):
    """How often some rates are 0, and how often the next value to it."""

    at_zero: int
    least: float
    """The least speed above 0."""
    at_least: int

    @classmethod
    def of(cls, rates: np.ndarray) -> Zeros:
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
