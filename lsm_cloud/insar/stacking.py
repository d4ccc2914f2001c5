"""Sums over the pairs of a period, and the rates that follow from sums over periods.

The rate is Σ t·d / Σ t² over the pairs that are coherent at a pixel, for spans t in years and
displacements d in mm toward the satellite. Its error comes from the model

    d = v·t + delay(second date) − delay(first date) + noise of the pair.

A date's delay enters the rate with the weight c = Σ ±t over the pairs that touch it, which is
nearly zero inside an unbroken network. Delay cancels round a loop, so loops measure the noise;
what is left of the scatter about the rate is delay. A network without loops takes its rate and its
error from its time series instead.
"""

import numpy as np

from lsm_cloud.insar.network import Plan
from lsm_cloud.insar.radar_grid import WIDEST_TILE
from lsm_cloud.kernel import kernel

# The planes of the sums. q = (1 − γ²) / γ² is how noise grows as the coherence γ falls.
COUNT, TT, TD, DD, TTQ = range(5)  # Σ 1, Σ t², Σ t·d, Σ d² and Σ t²·q over pairs
CC = 5  # Σ c² over dates
LOOP_Q, LOOP_LL, LOOP_JUMPS = 6, 7, 8  # Σ q, Σ misclosure², and the same where it is a cycle
PLANES = 9

# So many pairs are added in registers before the sums in memory are touched.
AT_ONCE = 4
# With coherence as a byte g, q is FULL / (g² + FLOOR) − 1, which stays finite at 0.
FULL, FLOOR = np.float32(256**2), np.float32(100)
ZERO = np.float32(0)
# Where no loop measures the noise it is the Cramér-Rao bound for this many independent looks.
LOOKS = 5
# A pixel needs this share of the pairs for a rate.
LEAST_SHARE = 0.25
RATES = ("velocity", "error", "noise", "jumps")


@kernel(fastmath={"contract"})
def correct(
    pair: np.ndarray, coherence: np.ndarray, least: int, terms: np.ndarray, heights: np.ndarray
) -> None:
    """Subtract a constant and `terms` per row, column and metre.

    A pixel with no phase or too little coherence gets a value and a coherence of 0.
    """
    height, width = pair.shape
    ramp = np.empty(width, np.float32)
    for j in range(width):
        ramp[j] = terms[0] + terms[2] * j
    per_metre, threshold = terms[3], np.uint8(max(least, 1))
    for i in range(height):
        level = np.float32(terms[1] * i)
        if least == 0:
            for j in range(width):
                coherence[i, j] = max(coherence[i, j], threshold)
        if per_metre != 0:
            for j in range(width):
                pair[i, j] -= per_metre * heights[i, j]
        for j in range(width):
            d, quality = pair[i, j] - (level + ramp[j]), coherence[i, j]
            good = (quality >= threshold) & (d == d)
            pair[i, j], coherence[i, j] = d if good else ZERO, quality if good else np.uint8(0)


@kernel(fastmath={"contract"})
def _add_up(
    pairs: np.ndarray,
    coherence: np.ndarray,
    weights: np.ndarray,
    touches: np.ndarray,
    loops: np.ndarray,
    jump: np.float32,
    sums: np.ndarray,
) -> None:
    """Sum the pairs. `weights` has each one's span, and whether it is counted."""
    count, height, width = pairs.shape
    # One row of every plane, and of c, at fixed offsets in one array so that the loops vectorise.
    w = WIDEST_TILE
    row, own = np.empty((PLANES + 1) * w, np.float32), np.empty((AT_ONCE, 2), np.float32)
    for i in range(height):
        row.fill(0)
        for first in range(0, count, AT_ONCE):
            for u in range(AT_ONCE):
                for term in range(2):
                    own[u, term] = weights[first + u, term] if first + u < count else ZERO
            for j in range(width):
                n = tt = td = dd = ttq = ZERO
                for u in range(AT_ONCE):
                    k = np.uint64(min(first + u, count - 1))
                    d, g = pairs[k, i, j], np.float32(coherence[k, i, j])
                    unit = own[u, 1] * np.float32(g > 0)
                    t = own[u, 0] * unit
                    n, tt, td, dd = n + unit, tt + t * t, td + t * d, dd + unit * d * d
                    ttq += t * t / (g * g + FLOOR)
                row[COUNT * w + j] += n
                row[TT * w + j] += tt
                row[TD * w + j] += td
                row[DD * w + j] += dd
                row[TTQ * w + j] += FULL * ttq - tt
        for touch in range(len(touches)):
            k = np.uint64(touches[touch, 1])
            t = np.float32(touches[touch, 2]) * weights[k, 0]
            if touch + 1 < len(touches) and touches[touch + 1, 0] == touches[touch, 0]:
                for j in range(width):
                    row[PLANES * w + j] += t if coherence[k, i, j] else ZERO
            else:
                for j in range(width):
                    c = row[PLANES * w + j] + (t if coherence[k, i, j] else ZERO)
                    row[CC * w + j] += c * c
                    row[PLANES * w + j] = ZERO
        for loop in range(len(loops)):
            early, late, long = loops[loop, 0], loops[loop, 1], loops[loop, 2]
            for j in range(width):
                x, y = np.float32(coherence[early, i, j]), np.float32(coherence[late, i, j])
                z = np.float32(coherence[long, i, j])
                good = x * y * z > 0
                x, y, z = x * x + FLOOR, y * y + FLOOR, z * z + FLOOR
                expected = FULL * (x * y + z * (x + y)) / (x * y * z) - np.float32(3)
                off = pairs[early, i, j] + pairs[late, i, j] - pairs[long, i, j]
                square = off * off if good else ZERO
                row[LOOP_Q * w + j] += expected if good else ZERO
                row[LOOP_LL * w + j] += square
                row[LOOP_JUMPS * w + j] += square if square > jump else ZERO
        for plane in range(PLANES):
            for j in range(width):
                sums[plane, i, j] = row[plane * w + j]


def period_sums(
    pairs: np.ndarray, coherence: np.ndarray, plan: Plan, half_cycle: float
) -> np.ndarray:
    """Sum a tile of pairs that `correct` has been through."""
    if pairs.shape[2] > WIDEST_TILE:
        raise ValueError(f"A tile is at most {WIDEST_TILE} pixels wide, not {pairs.shape[2]}.")
    sums = np.empty((PLANES, *pairs.shape[1:]), np.float32)
    weights = np.stack([plan.years, plan.counted], axis=1)
    _add_up(pairs, coherence, weights, plan.touches, plan.loops, np.float32(half_cycle**2), sums)
    return sums


@kernel
def _rates(sums: np.ndarray, fewest: float, bound: float, found: np.ndarray) -> None:
    for i in range(sums.shape[1]):
        for j in range(sums.shape[2]):
            count, tt, td = float(sums[COUNT, i, j]), float(sums[TT, i, j]), float(sums[TD, i, j])
            per_tt, cc, looped = 1 / tt, sums[CC, i, j], sums[LOOP_Q, i, j]
            velocity = td * per_tt if count >= fewest else np.nan
            scatter = np.maximum(sums[DD, i, j] - velocity * td, 0) if count >= 3 else np.nan
            q = sums[TTQ, i, j] * per_tt
            per_loop = q / looped if looped > 0 else 0.0
            noise = per_loop * sums[LOOP_LL, i, j] if looped > 0 else q * bound
            noise = np.minimum(noise, scatter / (count - 1))
            delay = np.maximum((scatter - noise * (count - 1)) / (2 * count - cc * per_tt), 0)
            found[0, i, j], found[1, i, j] = velocity, np.sqrt(delay * cc + noise * tt) * per_tt
            found[2, i, j] = noise * per_tt
            found[3, i, j] = per_loop * sums[LOOP_JUMPS, i, j] * per_tt


def rates(sums: np.ndarray, pairs: int, half_cycle: float) -> dict[str, np.ndarray]:
    """The `velocity`, its standard `error`, and the variances that noise and cycle jumps give it.

    `pairs` is how many there are in all. The error needs three pairs at the pixel.
    """
    found = np.empty((len(RATES), *sums.shape[1:]), np.float32)
    _rates(sums, max(LEAST_SHARE * pairs, 1.0), (half_cycle / np.pi) ** 2 / (2 * LOOKS), found)
    return dict(zip(RATES, found, strict=True))
