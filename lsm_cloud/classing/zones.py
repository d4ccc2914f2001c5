"""Five zones from a score. Zone 5 is the most susceptible, and 0 is no data."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr, ndtri

from lsm_cloud.classing.breaks import BREAKS

ZONE_NAMES = {1: "Very low", 2: "Low", 3: "Moderate", 4: "High", 5: "Very high"}
# The attribute `classes` of a raster of zones.
ZONE_CLASSES = {str(zone): name for zone, name in ZONE_NAMES.items()}

# 128 bins for each doubling of the odds from 2^-16 to 2^16, so that a model whose scores crowd
# against 0 or 1 is resolved as well as any other.
_DROPPED_BITS = 16
_FIRST_BIN = int(np.float32(2**-16).view(np.int32)) >> _DROPPED_BITS
_ODDS = ((_FIRST_BIN + np.arange(4096, dtype=np.int32)) << _DROPPED_BITS).view(np.float32)
BIN_STARTS = _ODDS / (1 + _ODDS.astype(float))
# A steady edge is the mean of the quantiles at these normal scores around its own.
_AROUND = 0.2 * ndtri((np.arange(21) + 0.5) / 21)


def capture_edges(scores: np.ndarray, weight: np.ndarray, shares: Sequence[float]) -> np.ndarray:
    """The four rising edges at which zones 5 to 1 hold these shares of the landslides."""
    levels, level = np.unique(-scores, return_inverse=True)
    captured = np.cumsum(np.bincount(level, weight)) / weight.sum()
    wanted = np.cumsum(shares)[:-1] / np.sum(shares)
    nearest = np.abs(captured[None, :] - wanted[:, None]).argmin(axis=1)
    return -levels[nearest][::-1].astype(np.float32)


def steady_edges(scores: np.ndarray, weight: np.ndarray, shares: Sequence[float]) -> np.ndarray:
    """As `capture_edges`, for scores without steps: no edge hangs on a single landslide."""
    order = np.lexsort((weight, scores))
    below = (np.cumsum(weight[order]) - weight[order] / 2) / weight.sum()
    wanted = np.cumsum(shares[::-1])[:-1] / np.sum(shares)
    around = ndtr(ndtri(wanted)[:, None] + _AROUND)
    return np.interp(around, below, scores[order]).mean(axis=1).astype(np.float32)


def matched(
    scores: np.ndarray, own_background: np.ndarray, map_background: np.ndarray
) -> np.ndarray:
    """Put a fold's scores on the map's scale, by their rank among the same background cells.

    A tree's best leaf scores a little differently in each fit, and is the same zone in all.
    """
    own, mapped = np.sort(own_background), np.sort(map_background)
    rank = (own.searchsorted(scores, "left") + own.searchsorted(scores, "right")) // 2
    return mapped[rank.clip(max=len(mapped) - 1)]


def zones_of(scores: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Give each score its zone. A score on an edge belongs to the zone above it."""
    zones = np.isfinite(scores).view(np.uint8)
    for edge in edges:
        zones += scores >= edge
    return zones


def count_zones(
    zone: np.ndarray, surveyed: np.ndarray, region: np.ndarray | int = 0, regions: int = 1
) -> np.ndarray:
    """Count cells by the number of their region, by whether they were surveyed, and by zone."""
    group = zone + np.uint8(6) * surveyed + 12 * region
    return np.bincount(group.ravel(), minlength=12 * regions).reshape(-1, 2, 6)[..., 1:]


def score_histogram(scores: np.ndarray) -> np.ndarray:
    """Counts of finite scores in the bins that start at `BIN_STARTS`."""
    return np.bincount(score_bins(scores[np.isfinite(scores)]), minlength=len(BIN_STARTS))


def score_bins(scores: np.ndarray) -> np.ndarray:
    # A float32's leading bits rise with its value, so they bin the odds with no logarithm.
    scores = scores.astype(np.float32, copy=False)
    with np.errstate(divide="ignore"):
        odds = scores / (1 - scores)
    return ((odds.view(np.int32) >> _DROPPED_BITS) - _FIRST_BIN).clip(0, len(BIN_STARTS) - 1)


def histogram_edges(counts: np.ndarray, method: str) -> np.ndarray:
    """The four edges of `natural_breaks`, `quantiles` or `equal_intervals` over all cells."""
    tops = BREAKS[method](BIN_STARTS, 5, counts)
    # A break is the top of a class, so the next zone starts at the next bin.
    starts = np.append(BIN_STARTS, 1)[np.searchsorted(BIN_STARTS, tops, "right")]
    # Fewer than five classes still run from zone 1 to zone 5, and leave zones between them empty.
    zones = np.linspace(1, 5, len(starts) + 1).round()[1:]
    return np.append(starts, 1)[zones.searchsorted([2, 3, 4, 5])].astype(np.float32)


def rate_curve(cells: np.ndarray, landslides: np.ndarray, area_shares: np.ndarray) -> np.ndarray:
    """From two histograms, give the share of landslide cells in each top share of the area."""
    area, caught = (
        np.concatenate([[0], np.cumsum(counts[::-1])]) for counts in (cells, landslides)
    )
    return np.interp(area_shares, area / area[-1], caught / caught[-1])
