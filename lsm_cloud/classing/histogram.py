"""A histogram of float32 values that needs no range beforehand, and merges exactly.

Floats are ordered as their bits are, so dropping the last bits makes bins whose width grows with
the value: a catchment area is resolved as well among its smallest values as among its largest.
As few bits are dropped as keep the bins within two limits. That number depends only on the values,
so any cut into tiles, merged in any order, gives the same histogram.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from lsm_cloud.kernel import kernel
from lsm_cloud.store.packing import Packed

MOST_FILLED = 4096
MOST_SPANNED = 1 << 17
_INFINITY = 0x7F800000


def _coarser(bins: Any, bits: int) -> Any:
    """Drop bits from bins, rounding up, so that a bin is named by its greatest value."""
    return -(-bins >> bits)


@dataclass(frozen=True)
class Histogram:
    """The filled `bins` with their `counts`, after dropping `shift` bits."""

    bins: np.ndarray
    counts: np.ndarray
    shift: int
    limits: np.ndarray
    """The least and the greatest value as ordered bits; the wrong way round if there is none."""

    @classmethod
    def of(cls, values: np.ndarray | Packed) -> Self:
        """The histogram of the finite values."""
        if isinstance(values, Packed):
            return cls._of_levels(values.levels, _count_places(values.places))
        bits = np.ascontiguousarray(values, np.float32).ravel().view(np.int32)
        limits = np.array(_limits(bits))
        shift = _least_shift(*limits.tolist())
        return cls._within_limits(*_count(bits, shift, *_coarser(limits, shift)), shift, limits)

    @classmethod
    def _of_levels(cls, levels: np.ndarray, counts: np.ndarray) -> Self:
        filled = np.flatnonzero((counts > 0) & np.isfinite(levels))
        filled = filled[levels[filled].argsort(kind="stable")]
        bits = levels[filled].view(np.int32)
        limits = np.array(_limits(bits))
        shift = _least_shift(*limits.tolist())
        bins = _coarser(np.where(bits < 0, -(bits & 0x7FFFFFFF), bits), shift)
        return cls._within_limits(bins, counts[filled].astype(np.int64), shift, limits)

    def __add__(self, other: Self) -> Self:
        both = np.array([self.limits, other.limits])
        limits = np.array([both[:, 0].min(), both[:, 1].max()])
        shift = max(self.shift, other.shift, _least_shift(*limits.tolist()))
        bins = np.concatenate([_coarser(part.bins, shift - part.shift) for part in (self, other)])
        counts = np.concatenate([self.counts, other.counts], dtype=np.int64)
        order = np.argsort(bins, kind="stable")
        return self._within_limits(bins[order], counts[order], shift, limits)

    @classmethod
    def _within_limits(
        cls, bins: np.ndarray, counts: np.ndarray, shift: int, limits: np.ndarray
    ) -> Self:
        filled, more = _join(bins, counts)
        narrow = np.min_scalar_type(counts[:filled].max(initial=0))
        return cls(bins[:filled].copy(), counts[:filled].astype(narrow), shift + more, limits)

    @property
    def values(self) -> np.ndarray:
        """A value for each bin: its upper edge, but the true extremes for the first and last."""
        keys = self.bins.astype(np.int64) << int(self.shift)
        keys[-1:], keys[:1] = self.limits[1], self.limits[0]
        return np.sign(keys) * np.abs(keys).astype(np.int32).view(np.float32)


def merged(parts: Iterable[list[Histogram]]) -> list[Histogram]:
    """Add up each factor's histogram over all the parts."""
    totals: list[Histogram] = []
    for found in parts:
        totals = [a + b for a, b in zip(totals, found, strict=True)] if totals else found
    return totals


def packed(histograms: Sequence[Histogram]) -> dict[str, np.ndarray]:
    """Put histograms in three arrays, since each array takes longer to read than to merge."""
    return {
        "bins": np.concatenate([one.bins for one in histograms]),
        "counts": np.concatenate([one.counts for one in histograms]),
        "about": np.array([[len(one.bins), one.shift, *one.limits] for one in histograms]),
    }


def unpacked(arrays: Mapping[str, np.ndarray]) -> list[Histogram]:
    """Take apart what `packed` gave."""
    about = arrays["about"]
    bins, counts = (np.split(arrays[name], about[:-1, 0].cumsum()) for name in ("bins", "counts"))
    return list(map(Histogram, bins, counts, about[:, 1].tolist(), about[:, 2:]))


def _least_shift(least: int, greatest: int) -> int:
    return next(s for s in range(32) if _coarser(greatest, s) - _coarser(least, s) < MOST_SPANNED)


@kernel
def _limits(bits: np.ndarray) -> tuple[int, int]:
    least, greatest = np.int32(_INFINITY), np.int32(-_INFINITY)
    for i in range(bits.size):
        size = np.int32(bits[i] & 0x7FFFFFFF)
        key = np.int32(-size) if bits[i] < 0 else size
        least = min(least, key if size < _INFINITY else np.int32(_INFINITY))
        greatest = max(greatest, key if size < _INFINITY else np.int32(-_INFINITY))
    return int(least), int(greatest)


@kernel
def _count(bits: np.ndarray, shift: int, first: int, last: int) -> tuple[np.ndarray, np.ndarray]:
    """The filled bins, rising, and their counts."""
    span = max(last - first + 1, 0)
    counts, places = np.zeros(span + 1, np.uint32), np.empty(1024, np.uint32)
    by, top = np.int32(shift), np.int32(-first)
    for start in range(0, bits.size, places.size):
        part = bits[start : start + places.size]
        for i in range(part.size):
            size = np.int32(part[i] & 0x7FFFFFFF)
            at = top - (np.int32(size if part[i] < 0 else -size) >> (by & 31))
            places[i] = at if size < _INFINITY else span
        for i in range(part.size):
            counts[places[i]] += np.uint32(1)
    bins, found, filled = np.empty(span + 1, np.int32), np.empty(span + 1, np.int64), np.uint64(0)
    for place in range(span):
        bins[filled], found[filled] = first + place, counts[place]
        filled += np.uint64(counts[place] > 0)
    return bins[:filled], found[:filled]


@kernel
def _count_places(places: np.ndarray) -> np.ndarray:
    counts = np.zeros(2**16, np.uint32)
    for i in range(places.size):
        counts[places[i]] += np.uint32(1)
    return counts


@kernel
def _join(bins: np.ndarray, counts: np.ndarray) -> tuple[int, int]:
    """In place, drop the fewest bits that leave few enough bins. Gives the bins and the bits."""
    for more in range(32):
        changes = 0
        for i in range(bins.size - 1):
            changes += -bins[i + 1] >> more != -bins[i] >> more
        if changes < MOST_FILLED:
            break
    filled = 0
    for i in range(bins.size):
        coarse, count = -(-bins[i] >> more), counts[i]
        if filled and bins[filled - 1] == coarse:
            counts[filled - 1] += count
        else:
            bins[filled], counts[filled] = coarse, count
            filled += 1
    return filled, more
