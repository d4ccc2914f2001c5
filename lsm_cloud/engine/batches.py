"""How many items make one task: enough that handing it out costs little beside doing it."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from statistics import median_low
from typing import Generic, TypeVar

T = TypeVar("T")

# One client and scheduler hand out a task in about 4 ms, however many threads wait for one.
SECONDS_PER_THREAD = 0.01
SHORTEST_SECONDS = 0.2
MOST_ITEMS = 64


class Batches(Generic[T]):
    """Deals out items in order, one at a time until some have been timed."""

    def __init__(self, items: Sequence[T]) -> None:
        self._items = items
        self.taken = 0
        self._seconds_each: deque[float] = deque(maxlen=8)

    @property
    def left(self) -> int:
        return len(self._items) - self.taken

    def learn(self, seconds: float, items: int) -> None:
        self._seconds_each.append(seconds / items)

    def take(self, threads: int) -> Sequence[T]:
        """Batches shrink toward the end, so that the threads finish together."""
        wanted = max(SHORTEST_SECONDS, SECONDS_PER_THREAD * threads)
        # The first items also pay for loading their kernels.
        usual = median_low(self._seconds_each or [wanted])
        share = self.left // max(2 * threads - 1, 1)
        size = max(int(min(wanted / max(usual, 1e-9), share, MOST_ITEMS)), 1)
        self.taken += size
        return self._items[self.taken - size : self.taken]
