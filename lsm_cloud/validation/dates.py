"""What an inventory's dates allow: a test on its later landslides, and finding its main event."""

import numpy as np
import pandas as pd

# Landslides within this time of each other may come from one storm or earthquake.
EVENT = np.timedelta64(30, "D")
LATER_SHARE = 0.3
FEWEST_EARLIER, FEWEST_LATER = 20, 10
# At most this share of the later landslides may belong to the event of the last earlier one.
MOST_STRADDLING = 0.1


def _days(dates: pd.Series) -> np.ndarray:
    return np.sort(dates.dropna().to_numpy("datetime64[D]"))


def dividing_day(dates: pd.Series) -> str | None:
    """Choose the day from which landslides are tested, given each one's date; None if none serves.

    It leaves as near to 30% of them to test as it can without cutting an event in two, which
    would test a model on the storm that it learnt from.
    """
    days = _days(dates)
    starts, earlier = np.unique(days, return_index=True)
    later = len(days) - earlier
    straddling = days.searchsorted(days[earlier - 1] + EVENT) - earlier
    serves = (earlier >= FEWEST_EARLIER) & (later >= FEWEST_LATER)
    serves &= straddling <= MOST_STRADDLING * later
    if not serves.any():
        return None
    return str(starts[serves][np.abs(later[serves] - LATER_SHARE * len(days)).argmin()])


def main_event(dates: pd.Series) -> str | None:
    """Say in a sentence or two if over half of the landslides, dated or not, share one event."""
    days = _days(dates)
    counts = days.searchsorted(days + EVENT) - np.arange(len(days))
    if counts.max(initial=0) <= len(dates) / 2:
        return None
    start = counts.argmax()
    first, last = days[start], days[start + counts[start] - 1]
    when = str(first) if first == last else f"{first} to {last}"
    # An inventory that gives only years has them as the first of January.
    if np.all(days == days.astype("datetime64[Y]")):
        when = when[:4]
    return (
        f"One event or survey dominates the inventory: {counts[start] / len(dates):.0%} of the "
        f"landslides date from {when}. The map shows mostly where those fell, and another storm "
        "or earthquake may strike other ground."
    )
