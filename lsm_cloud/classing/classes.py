"""How a factor is cut into classes, and what they are called."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from lsm_cloud.errors import InputError
from lsm_cloud.kernel import kernel

DIRECTIONS = (
    *("North", "Northeast", "East", "Southeast", "South", "Southwest", "West", "Northwest"),
    "Flat",
)
MOST_CLASSES = 10_000
# Up to here, holding a value against every edge is quicker than a binary search.
FEW_EDGES = 128


@dataclass(frozen=True)
class Classes:
    """The classes of one factor. A value on an edge belongs to the class below it."""

    kind: str
    names: tuple[str, ...]
    edges: np.ndarray
    """Between the classes; for categories, the code of each."""

    @classmethod
    def between(cls, edges: Sequence[float] | np.ndarray) -> Self:
        shown = next(
            texts
            for digits in range(4, 18)
            if len(set(texts := [_number(edge, digits) for edge in edges])) == len(edges)
        )
        inner = [f"{low} to {high}" for low, high in pairwise(shown)]
        names = (f"≤ {shown[0]}", *inner, f"> {shown[-1]}") if shown else ("all",)
        return cls("continuous", names, np.array(edges, float))

    @classmethod
    def of_codes(cls, factor: str, names: Mapping[float, str]) -> Self:
        if len(names) > MOST_CLASSES:
            raise InputError(
                f"'{factor}' has {len(names):,} categories, and the limit is {MOST_CLASSES:,}. "
                "Group them, or make it a continuous factor."
            )
        codes = sorted(names)
        return cls("categorical", tuple(names[code] for code in codes), np.array(codes, float))

    @classmethod
    def of_compass(cls) -> Self:
        return cls("circular", DIRECTIONS, np.arange(22.5, 360, 45))

    @property
    def slots(self) -> int:
        """The number of classes, and one more for missing values."""
        return len(self.names) + 1

    def index(self, values: np.ndarray) -> np.ndarray:
        """The slot of each value. A direction is never missing: where it is NaN, it is flat."""
        # In the values' own precision, so that a stored 0.1 lies on the edge 0.1.
        edges = self.edges.astype(values.dtype)
        if len(edges) > FEW_EDGES:
            found = np.where(np.isfinite(values), np.searchsorted(edges, values), len(self.names))
            return found.astype(np.uint16)
        index = np.zeros(len(values), np.uint16)
        north_again = len(edges) if self.kind == "circular" else -1
        unknown = len(edges) if self.kind == "circular" else len(self.names)
        cells = np.ascontiguousarray(values).view()
        # numba would compile the kernel again for values that are writable.
        cells.flags.writeable = False
        _index(cells, edges, north_again, unknown, index)
        return index


def _number(value: float, digits: int) -> str:
    """Write a number to so many significant digits, but with every digit of its whole part."""
    return f"{value:.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value:.{digits}g}"


@kernel
def _index(
    values: np.ndarray, edges: np.ndarray, north_again: int, unknown: int, index: np.ndarray
) -> None:
    wrap, missing = np.uint16(north_again), np.uint16(unknown)
    for start in range(0, len(values), 2048):
        part, found = values[start : start + 2048], index[start : start + 2048]
        for edge in edges:
            for i in range(len(part)):
                found[i] += np.uint16(part[i] > edge)
        for i in range(len(part)):
            slot = np.uint16(0) if found[i] == wrap else found[i]
            found[i] = slot if abs(part[i]) < np.inf else missing
