"""Gather a track's files into products, one a pair, by the names that each format gives them."""

from __future__ import annotations

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from functools import lru_cache
from typing import NamedTuple

from lsm_cloud.insar.readers.listing import Entry
from lsm_cloud.insar.readers.orbits import frame_in
from lsm_cloud.insar.readers.statements import Statement, text_of
from lsm_cloud.io import copies, files

# The roles of the files that hold a pair's pixels.
PAIR_ROLES = ("phase", "coherence", "components", "water", "zip", "stack")
# Those that serve a whole frame, and that reading a pair does not open.
FRAME_ROLES = ("E", "N", "U", "metadata", "par")
FILES_AT_ONCE = 16
DROPPED = "dropped by MintPy"
# What a file is for, and a key that the files of one pair share: none if it serves many pairs.
Named = tuple[str, str] | None

_DATE = re.compile(r"(?<!\d)(?:19|20)\d\d[01]\d[0-3]\d(?!\d)")
_SHORT_DATES = re.compile(r"(?<!\d)(\d\d[01]\d[0-3]\d)[-_](\d\d[01]\d[0-3]\d)(?!\d)")
# What GDAL reads beside a GeoTIFF, for its place, its no-data value or its tags.
_BESIDE = re.compile(r"(.+?)(?:\.tiff?)?\.(aux\.xml|tfw|tiff?w|wld)")
_HYP3 = re.compile(
    r"(.+)(?:_(unw_phase|corr|conncomp|water_mask|lv_theta|lv_phi|wrapped_phase)(_clip\w*)?\.tiff?"
    r"|(?<!\.md)\.(zip|txt))"
)
_HYP3_ROLES = {"unw_phase": "phase", "corr": "coherence", "water_mask": "water"}
_HYP3_ROLES |= {"conncomp": "components"}
_LICSAR = re.compile(r"(.+)\.geo\.(unw|cc|diff_pha|E|N|U)\.tif")
_LICSAR_ROLES = {"unw": "phase", "cc": "coherence", "diff_pha": "wrapped_phase"}
_GEOTIFF_WORDS = {
    "": re.compile(r"_rdr\b"),
    "components": re.compile(r"(unw[._])?conncomp"),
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
    """Why it cannot be read."""
    wavelength: float | None = None
    """As the frame's side file states it."""
    ascending: bool | None = None
    """As its files state it."""

    def stamp(self, look: bool = False) -> str:
        """Give a digest that changes whenever a file of the pair, or of its look geometry, does.

        A fresh copy of a frame's side file is no reason to read every pair again.
        """
        parts = [
            f"{_bare(entry.location)} {entry.size} {entry.tag}"
            for role, entry in self.parts.items()
            if look or role.partition(".")[0] not in FRAME_ROLES
        ]
        text = f"{look} {self.index_in_file} {self.wavelength} {sorted(parts)}"
        return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:20]

    @property
    def modified(self) -> str:
        return max(entry.modified for role, entry in self.parts.items() if role in PAIR_ROLES)


def _bare(location: str) -> str:
    """Without access or signature, which change though the file does not."""
    return files.unsigned(location) if "@" in location or "?" in location else location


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


def _with_side_files(namer: Callable[[str], Named]) -> Callable[[str], Named]:
    """A raster's side file takes the raster's role and its own ending, as in `phase.tfw`."""

    def name_file(name: str) -> Named:
        if (side := _BESIDE.fullmatch(name)) and (named := namer(f"{side[1]}.tif")):
            return f"{named[0]}.{side[2]}", named[1]
        return namer(name)

    return name_file


NAMERS: dict[str, Callable[[str], Named]] = {
    "hyp3": _with_side_files(_hyp3),
    "licsar": _with_side_files(_licsar),
    "geotiff": _with_side_files(_geotiff),
    "mintpy": _mintpy,
}
EXPECTED = {
    "hyp3": "*_unw_phase.tif, or a product's zip",
    "licsar": "*.geo.unw.tif",
    "geotiff": "*_unw.tif",
    "mintpy": "ifgramStack.h5 (for a velocity.h5, name the file itself)",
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
    # GAMMA writes one for each date. A pair takes that of its first date, or else any nearby.
    pars = shared.pop("par", [])
    dated = defaultdict(list)
    for entry in pars:
        dated[next(map(day, _DATE.findall(entry.name)), None)].append(entry)
    shared["par"] = list({e.location.rpartition("/")[0]: e for e in pars[::-1]}.values())
    frames = {entry: frame_in(entry.location) for some in shared.values() for entry in some}
    coherent = any("coherence" in found for found in parts.values())
    products = []
    for main, found in parts.items():
        location = main.location.partition("?")[0]
        frame = frame_in(location)
        dates = dates_in(main.name) or dates_in(location.rpartition("/")[0].rpartition("/")[2])
        problem = _problem(found, coherent)
        for role, some in shared.items():
            if own := [entry for entry in some if not frame or frames[entry] in ("", frame)]:
                found[role] = _nearest(own, location)
        if dates and "par" in found:
            folder = found["par"].location.rpartition("/")[0]
            beside = (e for e in dated[dates[0]] if e.location.rpartition("/")[0] == folder)
            found["par"] = next(beside, found["par"])
        products.append(Product(main.name, dates, frame, found, 0, problem))
    return sorted(products, key=lambda product: (sorted(product.dates), product.name))


def with_statements(products: Sequence[Product]) -> list[Product]:
    """Add the wavelength and the direction that each product's `metadata.txt` or `.par` states."""

    def read(entry: Entry) -> Statement:
        with copies.opened(entry.location) as file:
            return Statement.of(text_of(file))

    sides = [product.parts.get("metadata") or product.parts.get("par") for product in products]
    distinct = list(dict.fromkeys(filter(None, sides)))
    with ThreadPoolExecutor(FILES_AT_ONCE) as pool:
        said = dict(zip(distinct, pool.map(read, distinct), strict=True))
    return [
        p._replace(wavelength=said[side].wavelength, ascending=said[side].ascending) if side else p
        for p, side in zip(products, sides, strict=True)
    ]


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
