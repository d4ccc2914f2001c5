"""Find the units that a raster states, and read a unit of height."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from pyproj import CRS
from pyproj.exceptions import CRSError

FOOT, SURVEY_FOOT = 0.3048, 1200 / 3937
_METRE = "(metres?|meters?|metros?|metri|metern)"
_FOOT = "(feet|foot|ft|pies|pieds?)"
# The metres in each unit. The first pattern that opens a text counts.
LENGTHS = {
    rf"(u ?s )?survey {_FOOT}|u ?s ?{_FOOT}|{_FOOT} ?(us|survey)": SURVEY_FOOT,
    rf"(international |intl |(clarke s|british|indian|gold coast) )?{_FOOT}|f": FOOT,
    rf"{_METRE}|m|ma?m?sl|mahd|ma?od|mnap|ms?nm|mslm|moh|gpm": 1.0,
    rf"deci{_METRE}|dm": 0.1,
    rf"centi{_METRE}|cm": 0.01,
    rf"milli?{_METRE}|mm": 0.001,
    rf"kilo{_METRE}|km": 1000.0,
}
# What makes a length a rate, an area or a multiple, where a datum's name may follow it.
_NO_LENGTH = re.compile(r"[/*^]|\b(per|x|times)\b|[a-z] ?-[1-3]\b|^\W*[a-z]+\W*\d")
_VALUE_KEYS = re.compile("(data|values?|band|grib|vel|velocity)?units?|unittype")
_HEIGHT_KEYS = re.compile(
    "(z|vert|vertical|elev|elevation|height|altitude)(units?(ofmeasure)?|uom)"
)
_DESCRIPTION_KEYS = re.compile("(tifftagimage)?description|longname|title")
# Such as "Elevation (ft)", "height in feet above NAVD88" and "elev_cm".
_DESCRIBED = re.compile(r"(?i)(?:elev(?:ation)?|height|altitude)s?(?: in | ?[_(\[,] ?)([^)\],;]+)")
_UNSTATED = re.compile(
    r"\W*(|no|none|unknown|unspecified|undefined|n/?a|elevation|height|z)\W*", re.IGNORECASE
)


def metres_in(unit: str) -> float | None:
    """Give the metres in a unit such as `ft` or `m a.s.l.`, or None if it is no known length."""
    text = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", unit.lower()))
    words = " ".join(re.findall("[a-z0-9]+", re.sub("^(米|м)$", "m", text)))
    words = re.sub("^(elevation|height|altitude)s? (in )?", "", words)
    if _NO_LENGTH.search(text):
        return None
    return next((size for name, size in LENGTHS.items() if re.match(rf"({name})\b", words)), None)


def stated(units: Iterable[Any]) -> tuple[str, ...]:
    """List the different units, less the words by which programs say that they know none."""
    texts = (str(unit or "").strip() for unit in units)
    return tuple(dict.fromkeys(text for text in texts if not _UNSTATED.fullmatch(text)))


def value_units(*metadata: Mapping[Any, Any]) -> tuple[str, ...]:
    """Find the units that tags give for a raster's values, whatever those measure."""
    return _under(_VALUE_KEYS, metadata)


def height_units(*metadata: Mapping[Any, Any]) -> tuple[str, ...]:
    """Find the units that tags give for heights alone, as in `Zunits` or in a description."""
    described = _DESCRIBED.findall(";".join(_under(_DESCRIPTION_KEYS, metadata)))
    return _under(_HEIGHT_KEYS, metadata) + stated(filter(metres_in, described))


@lru_cache(maxsize=64)
def vertical_units(crs: str) -> tuple[str, ...]:
    """Find the unit of a coordinate system's heights, if the text names one that has any."""
    try:
        return stated(axis.unit_name for axis in CRS(crs).axis_info if axis.direction == "up")
    except CRSError:
        return ()


def _under(keys: re.Pattern[str], metadata: Iterable[Mapping[Any, Any]]) -> tuple[str, ...]:
    pairs = (pair for tags in metadata for pair in tags.items())
    return stated(
        value
        for key, value in pairs
        if keys.fullmatch(re.sub(r"[\W_]|^nc.global", "", str(key).lower()))
    )
