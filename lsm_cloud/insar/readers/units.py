"""The unit of a finished velocity: as its files state it, or else mm/year if its values fit."""

import re
from collections.abc import Iterable

import numpy as np

from lsm_cloud.errors import InputError
from lsm_cloud.io.values import fields

MM_PER_UNIT = {"m": 1.0, "milli": 1.0, "c": 10.0, "centi": 10.0, "": 1000.0}
_LENGTH = r"(m|milli|c|centi|)m(?:et(?:re|er)s?)?"
_PER_YEAR = re.compile(rf"{_LENGTH}(?:(?:per)?(?:years?|yrs?|y|a|annum)1?)?")
_TIMES = "years?|yrs?|days?|weeks?|months?"
# `vel_cm_yr`, `VEL [m/a]`, `rate (m)` and `vel_mm`, but not `my_velocity` or `vel_100m_a`.
_IN_A_NAME = re.compile(
    rf"(?<![^\W_])(?:{_LENGTH}(?:[ _/-]*(?:per[ _-]*)?(?:{_TIMES})|(?:[ _-]| ?/ ?)[ya]|/[ds])"
    r"|[mc]m(?:[ya])?|(?<=[(\[])m(?=[)\]]))(?![^\W\d_])"
)
# In mm/year. Delay and noise alone scatter real rates by more than the first, and no scene that
# stays coherent has more than the second.
LEAST_SCATTER, MOST_SCATTER = 0.4, 200.0
MEND = "Give the track's `units`: mm/year, cm/year or m/year"


def mm_in_length(units: str) -> float | None:
    """Give the mm in a unit such as `m` or `MILLIMETRES`, or None if it is no length."""
    return MM_PER_UNIT[found[1]] if (found := re.fullmatch(_LENGTH, fields.fold(units))) else None


def mm_per_unit(units: str) -> float:
    """Give the mm/year in a unit such as `m/yr`, `cm a-1` or `metres per year`."""
    if not (found := _PER_YEAR.fullmatch(fields.fold(units))):
        raise InputError(f"its unit '{units}' is no length per year. If that is a mistake: {MEND}")
    return MM_PER_UNIT[found[1]]


def stated_unit(statements: Iterable[str], names: Iterable[str]) -> float | None:
    """Give the mm/year in the unit that is stated, or else in the first of the names with one."""
    stated = {mm_per_unit(units): units for units in statements if units}
    if len(stated) > 1:
        raise InputError(f"it is said to be in both {' and '.join(stated.values())}. {MEND}")
    named = (found[0] for name in names if (found := _IN_A_NAME.search(name.lower())))
    return next(iter(stated), None) or next(map(mm_per_unit, named), None)


def require_fitting_scatter(values: np.ndarray, shown: str) -> float:
    """Refuse rates of no stated unit unless they scatter as mm/year do, and give the scatter.

    The scatter is half the range of the middle 68%, so that outliers and slides do not sway it.
    """
    values = values[np.isfinite(values) & (values != 0)]
    scatter = float(np.ptp(np.percentile(values, [16, 84]))) / 2 if values.size else 0.0
    if not LEAST_SCATTER <= scatter <= MOST_SCATTER:
        other = "metres or centimetres" if scatter < LEAST_SCATTER else "a smaller unit"
        raise InputError(
            f"{shown} states no unit, and its rates spread by {scatter:.2g}, so it may be in "
            f"{other}. {MEND}"
        )
    return scatter


def note_on_assumed_unit(values: np.ndarray, shown: str) -> str:
    """Say that rates of no stated unit are read as mm/year, if their scatter allows it."""
    scatter = require_fitting_scatter(values, shown)
    return (
        f"states no unit. It is read as mm/year, which fits its spread of {scatter:.2g}; "
        "give `units` if it is in another."
    )
