"""How many items make one task: enough that handing it out costs little beside doing it."""

import math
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
    """Deals out items in order, as few as a task works on `together` until some are timed."""

    def __init__(self, items: Sequence[T], together: int = 1) -> None:
        self._items, self._together = items, together
        self.taken = 0
        self._seconds_each: deque[float] = deque(maxlen=8)

    @property
    def left(self) -> int:
        return len(self._items) - self.taken

    def learn(self, seconds: float, items: int) -> None:
        self._seconds_each.append(seconds / items)

    def take(self, threads: int) -> Sequence[T]:
        """The next batch. They shrink toward the end, so that the threads finish together."""
        wanted = max(SHORTEST_SECONDS, SECONDS_PER_THREAD * threads)
        # The first items also pay for loading their kernels.
        usual = median_low(self._seconds_each or [wanted])
        share = self.left // max(2 * threads - 1, 1)
        least = min(self._together, math.ceil(self.left / max(threads, 1)))
        size = max(int(min(wanted / max(usual, 1e-9), share, MOST_ITEMS)), least)
        self.taken += size
        return self._items[self.taken - size : self.taken]
