"""Gather a track's files into products, one a pair, by the names that each format gives them."""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from lsm_cloud.insar.readers.listing import Entry
from lsm_cloud.insar.readers.statements import Statement, text_of
from lsm_cloud.io import copies, files, watch

# The roles of the files that hold a pair's pixels.
PAIR_ROLES = ("phase", "coherence", "components", "water", "zip", "stack")
# Those of a file that makes a product by itself.
MAIN_ROLES = ("phase", "zip", "stack")
# Those that serve a whole frame, and that reading a pair does not open.
FRAME_ROLES = ("E", "N", "U", "metadata", "par", "look")
DROPPED = "dropped by MintPy"
# What a file is for, and a key that the files of one pair share: none if it serves many pairs.
Named = tuple[str, str] | None
Namer = Callable[[str], Named]

DATE = re.compile(r"(?<!\d)(?:19|20)\d\d[01]\d[0-3]\d(?!\d)")
_SHORT_DATES = re.compile(r"(?<!\d)(\d\d[01]\d[0-3]\d)[-_](\d\d[01]\d[0-3]\d)(?!\d)")
# What GDAL reads beside a GeoTIFF, for its place, its no-data value or its tags.
_BESIDE = re.compile(r"(.+?)(?:\.tiff?)?\.(aux\.xml|tfw|tiff?w|wld)")
_LICSAR_OR_BURST = r"\d{3}[AD]_\d{5}_\d{6}|(?<=S1_)\d{6}_IW\d"
_FRAME = re.compile(rf"{_LICSAR_OR_BURST}|(?:\d{{6}}s\dn\d\d-?){{3}}")
_SWATH = re.compile(r"(\d{6})s(\d)n(\d\d)")


class Product(NamedTuple):
    """The files of one pair by role. In a file of many pairs, `index_in_file` says which."""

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
    of_series: bool = False
    """Whether it is a step of a finished time series, and no interferogram."""
    referenced: bool = False
    """Whether its maker has given it the same zero as the other pairs."""
    production: str = ""
    """Sorts the copies of a pair as their maker ranks them, with the best last."""
    left_out: str = ""
    """Why it is not used, though nothing is wrong with it."""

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


def steps_of(series: Product, days: Iterable[int], ascending: bool | None) -> list[Product]:
    """Give a product for each step from one date of a time series to the next."""
    return [
        series._replace(dates=dates, index_in_file=index, ascending=ascending)
        for index, dates in enumerate(pairwise(days))
    ]


def other_product(entry: Entry, why: str) -> Product:
    """Stand for a file of another kind or version, or one that a better replaces."""
    return Product(entry.name, (), "", {}, left_out=why)


def _bare(location: str) -> str:
    """Strip a location of its access and signature, which change though the file does not."""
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
    texts = DATE.findall(name)
    if len(texts) < 2 and (short := _SHORT_DATES.search(name)):
        texts = list(short.groups())
    days = tuple(filter(None, map(day, texts)))
    return days[:2] if len(days) >= 2 else ()


def frame_in(location: str) -> str:
    """Give the last LiCSAR frame or set of bursts in a path, such as `136231-136233_IW2`.

    HyP3 has two ways to name a single burst, and both give the same frame.
    """
    if not (found := _FRAME.findall(location)):
        return ""
    swaths = [
        f"{first}{f'-{int(first) + int(count) - 1:06d}' * (int(count) > 1)}_IW{swath}"
        for first, swath, count in _SWATH.findall(found[-1])
        if int(count)
    ]
    return "+".join(swaths) or found[-1]


def with_side_files(namer: Namer) -> Namer:
    """Make a namer know side files too, by their raster's role and their ending: `phase.tfw`."""

    def name_file(name: str) -> Named:
        if (side := _BESIDE.fullmatch(name)) and (named := namer(f"{side[1]}.tif")):
            return f"{named[0]}.{side[2]}", named[1]
        return namer(name)

    return name_file


def _nearest(entries: Sequence[Entry], location: str) -> Entry:
    """Pick the file whose path starts most like this one's."""
    if len(entries) == 1:
        return entries[0]
    return max(entries, key=lambda e: len(os.path.commonprefix([e.location, location])))  # noqa: RUF071


def gather(entries: Sequence[Entry], namer: Namer) -> list[Product]:
    """Gather files into products by date. One that is empty or lacks a file has a `problem`."""
    mains: dict[str, list[Entry]] = defaultdict(list)
    parts: dict[Entry, dict[str, Entry]] = {}
    others, shared = [], defaultdict(list)
    for entry in entries:
        role, key = namer(entry.name) or ("", "")
        if role in MAIN_ROLES:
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
        dated[next(map(day, DATE.findall(entry.name)), None)].append(entry)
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
    said = dict(zip(distinct, watch.in_threads(read, distinct), strict=True))
    return [
        p._replace(wavelength=said[side].wavelength, ascending=said[side].ascending) if side else p
        for p, side in zip(products, sides, strict=True)
    ]


def _problem(parts: Mapping[str, Entry], coherent: bool) -> str:
    """Say why a pair's files will not do, if so. `coherent` is whether others have coherence."""
    for role, entry in parts.items():
        if entry.size == 0 and role in PAIR_ROLES:
            return f"{files.unsigned(entry.name)} is empty"
    if "phase" in parts:
        return "its coherence file is missing" if coherent and "coherence" not in parts else ""
    if "wrapped_phase" in parts:
        return "it has only wrapped phase, which must be unwrapped first"
    return "its unwrapped phase is missing" if "coherence" in parts else ""
