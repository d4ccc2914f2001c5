"""The decision function of a support vector machine with a radial basis function (RBF) kernel."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy import float32
from numpy.polynomial import Chebyshev, Polynomial

from lsm_cloud.kernel import kernel

# Sites worked on together. All pass through the same instructions, as a short batch is padded.
LANES = 256
# Terms summed in float32 before they join the float64 total.
GROUP = 16

# Beyond these every term is as good as 0, and float32 would overflow or slow down.
_FAR = 1e15
_LOWEST = float32(-60)
# Adding this leaves a whole number in a float32's lowest bits, biased as an exponent is.
_ROUNDER = float32(1.5 * 2**23 + 127)
_FIT = Chebyshev.interpolate(np.exp2, 5, [-0.5, 0.5]).convert(kind=Polynomial)
_C = tuple(map(float32, _FIT.coef))


@dataclass(frozen=True)
class RbfKernel:
    """The sum of weight * 2^(-|z - centre|²) over the centres, where z = (x - mean) * scale.

    Centres are padded with zeros to a multiple of 4 columns and of 2 rows.
    """

    mean: np.ndarray
    scale: np.ndarray
    centres: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(
        cls,
        centres: np.ndarray,
        weights: np.ndarray,
        gamma: float,
        mean: np.ndarray,
        deviation: np.ndarray,
    ) -> Self:
        """Compile exp(-gamma * distance²) for columns standardised by `mean` and `deviation`."""
        stretch = np.sqrt(gamma / np.log(2))
        rows, columns = centres.shape
        return cls(
            mean,
            stretch / deviation,
            np.pad(centres * stretch, [(0, rows % 2), (0, -columns % 4)]).astype(float32),
            np.pad(weights, (0, rows % 2)).astype(float32),
        )

    def total(self, block: np.ndarray) -> np.ndarray:
        """The sum for each site of a block (column, site)."""
        sites = block.shape[1]
        total = np.zeros(sites + -sites % LANES)
        lengths = np.square(self.centres, dtype=float).sum(axis=1).astype(float32)
        _add_terms(block, self.mean, self.scale, self.centres, lengths, self.weights, total)
        return total[:sites]


@kernel(fastmath={"contract"})
def _add_terms(
    block: np.ndarray,
    mean: np.ndarray,
    scale: np.ndarray,
    centres: np.ndarray,
    lengths: np.ndarray,
    weights: np.ndarray,
    total: np.ndarray,
) -> None:
    """Add each centre's term to each site's total.

    -|z - c|² is 2 z·c - |z|² - |c|², built up from two centres and four columns at a time.
    A library's matrix product would add a site's terms in an order that depends on its place.
    """
    twice = np.zeros((centres.shape[1], LANES), float32)
    own = np.empty(LANES, float32)
    first, second = np.empty(LANES, float32), np.empty(LANES, float32)
    part = np.empty(LANES, float32)
    for start in range(0, len(total), LANES):
        for i in range(LANES):
            own[i] = 0
        for j in range(len(block)):
            values = block[j, start : start + LANES]
            for i in range(len(values)):
                z = min(max((values[i] - mean[j]) * scale[j], -_FAR), _FAR)
                twice[j, i] = 2 * z
                own[i] -= z * z
        for group in range(0, len(centres), GROUP):
            for i in range(LANES):
                part[i] = 0
            for k in range(group, min(group + GROUP, len(centres)), 2):
                a, b = centres[k], centres[k + 1]
                for i in range(LANES):
                    first[i], second[i] = own[i] - lengths[k], own[i] - lengths[k + 1]
                for j in range(0, len(twice), 4):
                    a0, a1, a2, a3 = a[j], a[j + 1], a[j + 2], a[j + 3]
                    b0, b1, b2, b3 = b[j], b[j + 1], b[j + 2], b[j + 3]
                    for i in range(LANES):
                        z0, z1 = twice[j, i], twice[j + 1, i]
                        z2, z3 = twice[j + 2, i], twice[j + 3, i]
                        first[i] = first[i] + a0 * z0 + a1 * z1 + a2 * z2 + a3 * z3
                        second[i] = second[i] + b0 * z0 + b1 * z1 + b2 * z2 + b3 * z3
                u, v = weights[k], weights[k + 1]
                for i in range(LANES):
                    part[i] = part[i] + u * _exp2(first[i]) + v * _exp2(second[i])
            sums = total[start : start + LANES]
            for i in range(LANES):
                sums[i] += part[i]


@kernel(inline="always")
def _exp2(x: float32) -> float32:
    """2^x to 2e-7, as 2^(nearest whole number) times a polynomial of what remains."""
    x = x if x > _LOWEST else _LOWEST
    shifted = float32(x + _ROUNDER)
    t = x - (shifted - _ROUNDER)
    power = np.int32(shifted.view(np.int32) << 23).view(float32)
    return power * (_C[0] + t * (_C[1] + t * (_C[2] + t * (_C[3] + t * (_C[4] + t * _C[5])))))
