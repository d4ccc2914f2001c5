"""Gather a track's files into products, one a pair, by the names that each format gives them."""

from __future__ import annotations

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from functools import lru_cache
from typing import NamedTuple

from lsm_cloud.inputs import files
from lsm_cloud.inputs.interferograms.listing import Entry

# The roles of the files that hold a pair. The others hold the look geometry.
PAIR_ROLES = ("phase", "coherence", "water", "zip", "stack")
# What a file is for, and a key that the files of one pair share: none if it serves many pairs.
Named = tuple[str, str] | None

_DATE = re.compile(r"(?<!\d)(?:19|20)\d\d[01]\d[0-3]\d(?!\d)")
_SHORT_DATES = re.compile(r"(?<!\d)(\d\d[01]\d[0-3]\d)[-_](\d\d[01]\d[0-3]\d)(?!\d)")
_FRAME = re.compile(r"\d{3}[AD]_\d{5}_\d{6}|(?<=S1_)\d{6}_IW\d")
_HOUR = re.compile(r"(?<=\d{8}T)\d\d(?=\d{4})")
_HYP3 = re.compile(
    r"(.+)(?:_(unw_phase|corr|water_mask|lv_theta|lv_phi|wrapped_phase)(_clip\w*)?\.tiff?"
    r"|(?<!\.md)\.(zip|txt))"
)
_HYP3_ROLES = {"unw_phase": "phase", "corr": "coherence", "water_mask": "water"}
_LICSAR = re.compile(r"(.+)\.geo\.(unw|cc|diff_pha|E|N|U)\.tif")
_LICSAR_ROLES = {"unw": "phase", "cc": "coherence", "diff_pha": "wrapped_phase"}
_GEOTIFF_WORDS = {
    "": re.compile(r"conncomp|_rdr\b"),
    "coherence": re.compile(r"(?<![a-z])(cc|coh|cor|corr|coherence)(?![a-z])"),
    "wrapped_phase": re.compile(r"(?<![a-z])wrap(ped)?"),
    "phase": re.compile(r"unw(rapped)?(_?phase)?|phase|ifg|(?<=\d{6})$"),
}


class Product(NamedTuple):
    """The files of one pair by role. In a file of many pairs, `index` says which."""

    name: str
    dates: tuple[int, ...]
    """The dates in its name, as ordinals and in the name's order; none if it has none."""
    frame: str
    """The frame or burst, where its name or folder tells."""
    parts: Mapping[str, Entry]
    index_in_file: int = 0
    problem: str = ""
    """Why it cannot be read yet."""

    def stamp(self, look: bool = False) -> str:
        """A digest that changes whenever a file of the pair, or of its look geometry, does."""
        parts = [
            f"{entry.location.partition('?')[0]} {entry.size} {entry.tag}"
            for role, entry in self.parts.items()
            if look or role in PAIR_ROLES
        ]
        if par := self.parts.get("par"):
            # It gives the wavelength. A fresh copy of it is no reason to read every pair again.
            parts.append(str(par.size))
        text = f"{look} {self.index_in_file} {sorted(parts)}"
        return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:20]

    @property
    def modified(self) -> str:
        return max(entry.modified for role, entry in self.parts.items() if role in PAIR_ROLES)


@lru_cache(maxsize=8192)
def day(text: str) -> int | None:
    """The ordinal of YYYYMMDD, YYYY-MM-DD or YYMMDD; radar satellites began in 1991."""
    if len(text) == 6:
        text = ("19" if text >= "91" else "20") + text
    try:
        return date.fromisoformat(text[:10] if "-" in text else text[:8]).toordinal()
    except ValueError:
        return None


def dates_in(name: str) -> tuple[int, ...]:
    """The first two dates in a name, or none."""
    texts = _DATE.findall(name)
    if len(texts) < 2 and (short := _SHORT_DATES.search(name)):
        texts = list(short.groups())
    days = tuple(filter(None, map(day, texts)))
    return days[:2] if len(days) >= 2 else ()


def _hyp3(name: str) -> Named:
    if not (match := _HYP3.fullmatch(name)):
        return None
    base, layer, clipped, ending = match.groups()
    if ending:
        return (ending, base) if _DATE.search(base) else None
    return _HYP3_ROLES.get(layer, layer), base + (clipped or "")


def _licsar(name: str) -> Named:
    if not (match := _LICSAR.fullmatch(name)):
        return ("metadata", "") if name == "metadata.txt" else None
    return (_LICSAR_ROLES[match[2]], match[1]) if match[2] in _LICSAR_ROLES else (match[2], "")


def _geotiff(name: str) -> Named:
    stem, _, ending = name.lower().rpartition(".")
    if ending == "par":
        return ("par", "") if stem.endswith(("mli", "slc")) else None
    for role, word in _GEOTIFF_WORDS.items() if ending in ("tif", "tiff") else ():
        if word.search(stem):
            # GAMMA gives a pair's phase and coherence different stems.
            key = str(dates_in(stem) or word.sub("", stem))
            return (role, key) if role else None
    return None


def _mintpy(name: str) -> Named:
    if re.fullmatch(r".*ifgramStack.*\.h5", name):
        return "stack", name
    return ("geometry", "") if re.fullmatch(r"geometryGeo\.h5|geo_geometry.*\.h5", name) else None


NAMERS: dict[str, Callable[[str], Named]] = {
    "hyp3": _hyp3,
    "licsar": _licsar,
    "geotiff": _geotiff,
    "mintpy": _mintpy,
}
EXPECTED = {
    "hyp3": "*_unw_phase.tif, or a product's zip",
    "licsar": "*.geo.unw.tif",
    "geotiff": "*_unw.tif",
    "mintpy": "ifgramStack.h5",
}


def _nearest(entries: Sequence[Entry], location: str) -> Entry:
    """The one whose path starts most like this one's."""
    if len(entries) == 1:
        return entries[0]
    return max(entries, key=lambda e: len(os.path.commonprefix([e.location, location])))  # noqa: RUF071


def gather(entries: Sequence[Entry], namer: Callable[[str], Named]) -> list[Product]:
    """The products in order of date. One that is empty or lacks a file has a `problem`."""
    mains: dict[str, list[Entry]] = defaultdict(list)
    parts: dict[Entry, dict[str, Entry]] = {}
    others, shared = [], defaultdict(list)
    for entry in entries:
        role, key = namer(entry.name) or ("", "")
        if role in ("phase", "zip", "stack"):
            parts[entry] = {role: entry}
            mains[key if role == "phase" else ""].append(entry)
        elif key:
            others.append((role, key, entry))
        else:
            shared[role].append(entry)
    for role, key, entry in others:
        if owners := mains.get(key) or mains.get(f"{key}_clip") or mains.get(f"{key}_clipped"):
            parts[_nearest(owners, entry.location)].setdefault(role, entry)
        elif role in ("coherence", "wrapped_phase"):
            parts[entry] = {role: entry}
            mains[key].append(entry)
    # GAMMA writes one for each date, and they agree.
    shared["par"] = list({e.location.rpartition("/")[0]: e for e in shared["par"][::-1]}.values())
    coherent = any("coherence" in found for found in parts.values())
    products = []
    for main, found in parts.items():
        location = main.location.partition("?")[0]
        frames = _FRAME.findall(location)
        dates = dates_in(main.name) or dates_in(location.rpartition("/")[0].rpartition("/")[2])
        problem = _problem(found, coherent)
        found |= {role: _nearest(some, location) for role, some in shared.items() if some}
        products.append(Product(main.name, dates, frames[-1] if frames else "", found, 0, problem))
    return sorted(products, key=lambda product: (sorted(product.dates), product.name))


def of_opposite_passes(products: Sequence[Product]) -> tuple[Product, Product] | None:
    """Two products of which one was taken ascending and one descending, where names tell.

    LiCSAR's frames say so. Elsewhere the hour does: a satellite passes at one time of day each way.
    """
    passes = {p.frame[3]: p for p in products if p.frame[3:4] in ("A", "D")}
    if len(passes) > 1:
        return passes["A"], passes["D"]
    hours = {int(hour[0]): p for p in products if (hour := _HOUR.search(p.name))}
    apart = ((hours[a], hours[b]) for a in hours for b in hours if 4 <= b - a <= 20)
    return next(apart, None)


def _problem(parts: Mapping[str, Entry], coherent: bool) -> str:
    """`coherent` says whether other pairs come with their coherence."""
    for role, entry in parts.items():
        if entry.size == 0 and role in PAIR_ROLES:
            return f"{files.unsigned(entry.name)} is empty"
    if "phase" in parts:
        return "its coherence file is missing" if coherent and "coherence" not in parts else ""
    if "wrapped_phase" in parts:
        return "it has only wrapped phase, which must be unwrapped first"
    return "its unwrapped phase is missing" if "coherence" in parts else ""
