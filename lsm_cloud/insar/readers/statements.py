"""The wavelength and the look angles that tags and side files state as `key: value`."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import IO, Self

from lsm_cloud.errors import InputError

LIGHT = 299_792_458.0
# In metres: from Ka-band to P-band.
SHORTEST, LONGEST = 0.005, 1.0
# A parameter file is a few thousand bytes.
MOST_BYTES = 1 << 20
NO_WAVELENGTH = "nothing states its wavelength"


def text_of(file: IO[bytes]) -> str:
    """Read a side file, also as an editor on Windows has saved it."""
    data = file.read(MOST_BYTES)
    encoding = "utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    return "\n".join(data.decode(encoding, "replace").splitlines())


def lines_of(tags: Mapping[str, str]) -> str:
    return "".join(f"{key}: {value}\n" for key, value in tags.items())


def _number(text: str, *keys: str) -> float | None:
    """The first number on a line such as `heading: -12.3 degrees`."""
    number = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
    line = rf"^[ \t]*(?:{'|'.join(keys)})[ \t]*[:=][ \t\"']*({number})"
    return float(found[1]) if (found := re.search(line, text, re.I | re.M)) else None


@dataclass(frozen=True)
class Statement:
    """What a text states about a radar, with None where it is silent."""

    wavelength: float | None
    heading: float | None
    """With 180° added for a radar that looks left."""
    incidence: float | None
    ascending: bool | None

    @classmethod
    def of(cls, text: str) -> Self:
        """Read the keys of HyP3, LiCSAR, GAMMA, PyRate and MintPy."""
        frequency = _number(text, "radar_freq(?:uency)?")
        wavelength = _number(text, "wavelength(?:_metres)?") or (frequency and LIGHT / frequency)
        heading = _number(text, "heading(?:_degrees)?")
        incidence = _number(text, "incidence_degrees", "(?:avg_|center_)?incidence_angle")
        way = re.search(r"(?:pass|orbit)[ _]direction[ \t]*[:=][ \t]*([ad])", text, re.I)
        ascending = way[1] in "Aa" if way else None
        if heading is not None:
            ascending = math.cos(math.radians(heading)) > 0 if ascending is None else ascending
            if _number(text, "antenna_side") == 1 or _number(text, "azimuth_angle") == -90:
                heading += 180
        return cls(wavelength or None, heading, incidence, ascending)


def require_wavelength(wavelength: float | None) -> float:
    """Refuse a wavelength that is missing, or that no radar has."""
    mend = "Give the track's `wavelength` in metres, such as 0.0554658 for Sentinel-1"
    if wavelength is None:
        raise InputError(f"{NO_WAVELENGTH}, which scales every rate. {mend}")
    if not SHORTEST <= wavelength <= LONGEST:
        raise InputError(f"its files give a wavelength of {wavelength:.3g} m. {mend}")
    return wavelength
