"""The network of pairs: its loops, its periods, and each pair's weight in a period's sums.

A date is a day's ordinal, and a pair is its earlier and its later date.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

Dates = tuple[int, int]

DAYS_PER_YEAR = 365.25
# An update sums one period again, and then adds up all of them.
PERIOD_DAYS = 274


class Loop(NamedTuple):
    """A triangle of dates a, b and c, as the places of the pairs (a, b), (b, c) and (a, c)."""

    early: int
    late: int
    long: int


def loops(pairs: Sequence[Dates], most: int) -> list[Loop]:
    """List the loops of a network, up to `most` for each long pair.

    The pairs are in order of date.
    """
    place = {pair: index for index, pair in enumerate(pairs)}
    starting: dict[int, list[tuple[int, int]]] = defaultdict(list)
    found = []
    for long, (first, last) in enumerate(pairs):
        room = most
        for middle, early in starting[first]:
            if (late := place.get((middle, last))) is not None:
                found.append(Loop(early, late, long))
                if not (room := room - 1):
                    break
        starting[first].append((last, long))
    return found


def gaps(pairs: Sequence[Dates]) -> list[Dates]:
    """The stretches of time that no pair spans. The pairs are in order of date."""
    found, reached = [], pairs[0][1]
    for first, second in pairs:
        if first > reached:
            found.append((reached, first))
        reached = max(reached, second)
    return found


def periods(pairs: Sequence[Dates]) -> dict[Dates, list[int]]:
    """The start and stop of each fixed period, with the places of the pairs that overlap it."""
    members: dict[int, list[int]] = defaultdict(list)
    for index, (first, second) in enumerate(pairs):
        for period in range(first // PERIOD_DAYS, second // PERIOD_DAYS + 1):
            members[period].append(index)
    return {(p * PERIOD_DAYS, (p + 1) * PERIOD_DAYS): members[p] for p in sorted(members)}


@dataclass(frozen=True)
class Plan:
    """What the pairs that overlap a period add to its sums.

    A period counts the pairs that start in it, the dates that fall in it and the loops whose
    middle date does, so that the periods together count each once.
    """

    years: np.ndarray
    """Each pair's span."""
    counted: np.ndarray
    """Whether each pair starts in the period."""
    touches: np.ndarray
    """Rows of (date, pair, sign) by date: -1 for a pair's first date, and 1 for its second."""
    loops: np.ndarray
    moments: np.ndarray
    """Three rows of weights on the pairs. Row q gives the sum, over the steps from each date to
    the next, of the step's displacement times (years from the period's start) ** q."""

    @classmethod
    def of(cls, pairs: Sequence[Dates], start: int, stop: int) -> Self:
        first, second = np.array(pairs).T
        touches = sorted(
            (date, index, sign)
            for index, pair in enumerate(pairs)
            for date, sign in zip(pair, (-1, 1), strict=True)
            if start <= date < stop
        )
        closed = [loop for loop in loops(pairs, 1) if start <= pairs[loop[0]][1] < stop]
        dates = np.unique(pairs)
        steps = np.diff(dates) / DAYS_PER_YEAR
        # The least velocities that fit the pairs (Berardino et al. 2002) also bridge a broken net.
        spans = ((first[:, None] <= dates[:-1]) & (dates[1:] <= second[:, None])) * steps
        displacements = steps[:, None] * np.linalg.pinv(spans, 1e-8)
        middles = (dates[:-1] - start) / DAYS_PER_YEAR + steps / 2
        powers = middles ** np.arange(3)[:, None] * ((start <= dates[:-1]) & (dates[:-1] < stop))
        return cls(
            ((second - first) / DAYS_PER_YEAR).astype(np.float32),
            first >= start,
            np.array(touches, np.int64).reshape(-1, 3),
            np.array(closed, np.uint64).reshape(-1, 3),
            (powers @ displacements).astype(np.float32),
        )


def trend_weights(start: int, earliest: int, latest: int) -> np.ndarray:
    """The weights on a period's three moments that fit a line to the whole time series.

    A least-squares slope weighs each step by a parabola that is zero at both ends of the series.
    """
    a, b = (earliest - start) / DAYS_PER_YEAR, (latest - start) / DAYS_PER_YEAR
    return np.array([-a * b, a + b, -1.0])
