"""Amounts written to the digits that they deserve."""

import math


def rounded(amount: float, margin: float = 0) -> str:
    """Write an amount to the first digit of half its margin, and to three digits at most.

    >>> rounded(98.37, 9), rounded(1234.5, 60), rounded(0.012345)
    ('98', '1,230', '0.0123')
    """
    if not amount:
        return "0"
    place = math.floor(math.log10(max(margin / 2, amount / 100)))
    # However unsure it is, an amount keeps its first digit.
    place = min(place, math.floor(math.log10(amount)))
    return f"{round(amount, -place):,.{max(-place, 0)}f}"


def with_interval(amount: float, low: float, high: float) -> str:
    """Write an amount and its interval.

    >>> with_interval(98.37, 89.6, 107.1)
    '98 (90 to 107)'
    """
    middle, least, most = (rounded(one, (high - low) / 2) for one in (amount, low, high))
    return middle if least == most else f"{middle} ({least} to {most})"
