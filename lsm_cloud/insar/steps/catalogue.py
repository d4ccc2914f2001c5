"""Bring the store's copy of a track up to date with its files, reading only what is new."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import groupby
from typing import Any

from lsm_cloud.engine.job import Job
from lsm_cloud.errors import InputError
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.insar.radar_grid import Lattice
from lsm_cloud.insar.readers import listing
from lsm_cloud.insar.readers.orbits import frame_in, of_opposite_passes, of_other_paths
from lsm_cloud.insar.readers.products import EXPECTED, NAMERS, Product, gather, with_statements
from lsm_cloud.insar.readers.statements import NO_WAVELENGTH
from lsm_cloud.insar.settings import Track
from lsm_cloud.insar.stored import REVISION, StoredPair
from lsm_cloud.io import files
from lsm_cloud.store import Artefact, fingerprint

# A pair belongs to a frame if they share this much of the smaller's ground; or the second, if no
# other pair has its dates.
SAME_FRAME, SAME_FRAME_IF_ALONE = 0.8, 0.5
# So many products are asked for a frame's look geometry before it is given up.
LOOK_ATTEMPTS = 5
# Processors round the speed of light, and so differ by less than this ratio.
SAME_WAVELENGTH = 1.002


@dataclass
class Frame:
    """The pairs of one footprint, one for each two dates and in their order."""

    name: str
    covered: Window
    pairs: list[StoredPair] = field(default_factory=list)
    products: list[Product] = field(default_factory=list)
    look: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Catalogue:
    artefact: Artefact
    """It needs every stored pair and look."""
    lattice: Lattice
    frames: list[Frame]
    waiting: list[tuple[Product, str]]
    """The products that could not be read, and why."""
    repeats: list[Product]


class _Memo:
    """What tasks found in products, by the stamps of their files. Losing it costs only time.

    Each outcome is held as JSON text, which the garbage collector need not walk.
    """

    def __init__(self, job: Job, track: Track, study: Grid) -> None:
        self.job = job
        settings = track.model_dump(exclude={"path", "stac"}), study.crs, study.bounds(study.extent)
        self.name = f"digests/{fingerprint('outcomes', REVISION, _shown(track), settings)}.json"
        self.stored = job.store.read_memo(self.name)
        # `lsm prune` keeps a catalogue only together with all that it needs.
        self.known: dict[str, str] = {}
        if self.stored:
            job.claim(self.stored["catalogue"])
            if Artefact(job.store, self.stored["catalogue"]).done:
                self.known |= self.stored["outcomes"]
        self.used: dict[str, str] = {}

    def outcomes(
        self, task: str, given: tuple[Any, ...], products: Sequence[Product]
    ) -> Iterator[dict[str, Any]]:
        """What the function `task` of `storing` makes of each product, after `given`.

        Only those that are taken are remembered.
        """
        scope = fingerprint(task, given[-1] if isinstance(given[-1], Lattice) else None)[:8]
        stamps = [scope + product.stamp(look=task == "store_look") for product in products]
        new = {s: p for s, p in zip(stamps, products, strict=True) if s not in self.known}
        while new:
            self.job.store.require_writable()
            # The run's lease is taken before any task stores a pair.
            self.job.claim()
            from lsm_cloud.insar.steps import storing

            work = partial(storing.attempt, partial(getattr(storing, task), *given))
            label = "pairs" if task == "store_pair" else "headers"
            found = self.job.runner.map(label, work, list(new.values()))
            stored = {}
            for stamp, outcome in zip(new, found, strict=True):
                self.known[stamp] = json.dumps(outcome)
                if key := _stored_as(outcome.get("found")):
                    stored[stamp] = key
            new = {stamp: new[stamp] for stamp in self._pruned(stored)}
        for stamp in stamps:
            if (outcome := json.loads(self.known[stamp]))["lasting"]:
                self.used[stamp] = self.known[stamp]
            yield outcome

    def _pruned(self, stored: Mapping[str, str]) -> list[str]:
        """Claim these artefacts. Only a task can name one, so a prune may have come in between."""
        self.job.claim(*stored.values())
        store = self.job.store
        marks = store.read_all(Artefact(store, key).name("done.json") for key in stored.values())
        return [stamp for stamp, mark in zip(stored, marks, strict=True) if mark is None]

    def save(self, catalogue: Artefact) -> None:
        latest = {"catalogue": catalogue.key, "outcomes": self.used}
        if latest != self.stored and not self.job.store.read_only:
            self.job.store.write_memo(self.name, latest)


def _stored_as(found: Any) -> str | None:
    """The key of the pair or of the look geometry that a task has stored, if it has."""
    return found.get("artefact") if isinstance(found, dict) else None


def _shown(track: Track) -> str:
    return files.unsigned(track.stac or track.path)


def find_products(name: str, track: Track, study: Grid) -> list[Product]:
    namer = cache(NAMERS[track.format])
    if track.stac:
        from lsm_cloud.geo.crs import box

        area = box(study, study.extent)
        search = track.stac, track.collection, track.datetime, area
        entries = listing.in_catalogue(*search, namer, track.asset_location)
    else:
        entries = listing.in_folder(track.path, namer)
    if track.format == "mintpy":
        from lsm_cloud.insar.readers.mintpy import pairs_in

        if track.path.endswith(".h5"):
            beside = listing.in_folder(f"{track.path.rpartition('/')[0]}/*.h5", namer)
            entries += [e for e in beside if namer(e.name) == ("geometry", "")]
        products = [pair for stack in gather(entries, namer) for pair in pairs_in(stack)]
        products.sort(key=lambda product: sorted(product.dates))
    else:
        products = with_statements(gather(entries, namer))
    if not products:
        raise InputError(
            f"The track '{name}' has no pairs: nothing in {_shown(track)} is named like "
            f"{EXPECTED[track.format]}. Check its `path` and `format`."
        )
    # Where LiCSAR's folders do not name their frame, its look files do.
    looks = [
        Product(e.name, (), frame_in(e.name), {}) for e in entries if namer(e.name) == ("U", "")
    ]
    unnamed = any(not product.frame for product in products)
    _require_one_direction(name, track, products + looks * unnamed, read=False)
    return products


def _require_one_direction(
    name: str, track: Track, products: Sequence[Product], read: bool
) -> None:
    if mixed := of_opposite_passes(products, read):
        raise InputError(
            f"The track '{name}' ({_shown(track)}) mixes ascending and descending pairs, or paths "
            f"that may be so: {' and '.join(f'{p.frame} {p.name}'.strip() for p in mixed)}. Their "
            "lines of sight differ, so make each a track of its own, with a folder or a glob for "
            "its `path`."
        )


def refusal(name: str, track: Track, waiting: Sequence[tuple[Product, str]]) -> InputError:
    problem, count = Counter(problem for _, problem in waiting).most_common(1)[0]
    example = next(product.name for product, own in waiting if own == problem)
    others = f" So it is with {count - 1:,} more." * (count > 1)
    return InputError(
        f"The track '{name}' ({_shown(track)}) cannot be stacked. {example}: {problem}.{others}"
    )


def first_found(
    attempt: Callable[[Sequence[Product]], Iterable[dict[str, Any]]], products: Sequence[Product]
) -> tuple[Any, list[tuple[Product, str]]]:
    """What the earliest product that works gives, and the problems of those before it."""
    failed: list[tuple[Product, str]] = []
    while some := products[len(failed) : 2 * len(failed) + 1]:
        for product, outcome in zip(some, attempt(some), strict=True):
            if "found" in outcome:
                return outcome["found"], failed
            failed.append((product, outcome["problem"]))
    return None, failed


def for_looks(products: Sequence[Product]) -> list[Product]:
    """The products to ask for a look geometry. HyP3 adds one only where it was ordered."""
    return sorted(products, key=lambda product: "lv_theta" not in product.parts)[:LOOK_ATTEMPTS]


def _store_pairs(
    memo: _Memo, given: tuple[Any, ...], products: Sequence[Product]
) -> tuple[list[tuple[StoredPair, Product]], list[tuple[Product, str]]]:
    """The pairs that are stored, and the problems of the other products."""
    outcomes = list(memo.outcomes("store_pair", given, products))
    # A track is one radar's, so a pair that has lost its tags has the wavelength of the rest.
    silent = [place for place, o in enumerate(outcomes) if NO_WAVELENGTH in o.get("problem", "")]
    stated = {
        StoredPair.of(o["found"]["pair"]).wavelength for o in outcomes if silent and "found" in o
    }
    if stated and max(stated) < SAME_WAVELENGTH * min(stated):
        again = [products[place]._replace(wavelength=min(stated)) for place in silent]
        for place, outcome in zip(silent, memo.outcomes("store_pair", given, again), strict=True):
            outcomes[place] = outcome
    read, unread = [], []
    for product, outcome in zip(products, outcomes, strict=True):
        if found := outcome.get("found"):
            ascending = product.ascending if found["ascending"] is None else found["ascending"]
            read.append((StoredPair.of(found["pair"]), product._replace(ascending=ascending)))
        else:
            unread.append((product, outcome["problem"]))
    return read, unread


def catalogue(
    job: Job, name: str, track: Track, study: Grid, products: Sequence[Product] | None = None
) -> Catalogue:
    """Store these products of a track, or else all, and sort them into frames."""
    products, memo = products or find_products(name, track, study), _Memo(job, track, study)
    waiting = [(product, product.problem) for product in products if product.problem]
    products = [product for product in products if not product.problem]
    fields, failed = first_found(partial(memo.outcomes, "find_lattice", (track, study)), products)
    if fields is None:
        raise refusal(name, track, failed or waiting)
    lattice = Lattice.from_dict(fields)
    given = job.store, track, lattice
    read, unread = _store_pairs(memo, given, products)
    waiting += unread
    # Where many pairs show that they are wrapped, the rest are too, with less than a fringe.
    wrapped = [entry for entry in waiting if "holds wrapped" in entry[1]]
    if not read or len(wrapped) > max(len(read) / 4, 1):
        raise refusal(name, track, wrapped or waiting)
    _require_one_direction(name, track, [product for _, product in read], read=True)
    frames, repeats = _into_frames(read)
    for frame in frames:
        frame.look = {"heading": track.heading, "incidence": track.incidence}
        if None in frame.look.values():
            attempt = partial(memo.outcomes, "store_look", given)
            frame.look, failed = first_found(attempt, for_looks(frame.products))
            if frame.look is None:
                raise refusal(name, track, failed[:1])
    looks = [frame.look["artefact"] for frame in frames if "artefact" in frame.look]
    needs = sorted({*looks, *(pair.key for pair, _ in read)})

    def facts(_: Artefact) -> dict[str, Any]:
        from lsm_cloud.geo.datums import datum_notes

        return {"needs": needs, "notes": datum_notes(name, [lattice.crs], study)}

    artefact = job.artefact("catalogue", needs, name, study.crs).ensure(facts)
    job.notes += artefact.facts["notes"]
    memo.save(artefact)
    return Catalogue(artefact, lattice, frames, waiting, repeats)


def _into_frames(read: list[tuple[StoredPair, Product]]) -> tuple[list[Frame], list[Product]]:
    """The frames, and the products that a fuller or newer one of the same dates replaces."""
    frames: list[Frame] = []
    repeats = []
    for _, twins in groupby(sorted(read, key=lambda e: e[0].dates), lambda e: e[0].dates):
        group = list(twins)
        least = SAME_FRAME_IF_ALONE if len(group) == 1 else SAME_FRAME
        if len(group) > 1:
            fullest = max(pair.pixels for pair, _ in group)
            group.sort(key=lambda e: (e[0].pixels > SAME_FRAME * fullest, e[1].modified, e[1].name))
        for pair, product in reversed(group):
            shares = [_share(frame, pair, product) for frame in frames]
            if max(shares, default=0) >= least:
                frame = frames[shares.index(max(shares))]
            else:
                frames.append(frame := Frame(product.frame, pair.covered))
            if frame.pairs and frame.pairs[-1].dates == pair.dates:
                repeats.append(product)
                continue
            frame.pairs.append(pair)
            frame.products.append(product)
            if pair.covered.cells > frame.covered.cells:
                frame.covered = pair.covered
    frames.sort(key=lambda frame: (-frame.covered.cells, frame.name, frame.covered))
    for number, frame in enumerate(frames, 1):
        frame.name = frame.name or str(number)
    return frames, repeats


def _share(frame: Frame, pair: StoredPair, product: Product) -> float:
    if product.frame or frame.name:
        return float(product.frame == frame.name)
    if of_other_paths(frame.products[0].name, product.name):
        return 0.0
    if frame.covered == pair.covered:
        return 1.0
    return frame.covered.clip(pair.covered).cells / min(frame.covered.cells, pair.covered.cells)
