"""Bring the store's copy of a track up to date with its files, reading only what is new."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import groupby
from typing import Any

from lsm_cloud.engine.job import Facts, Job
from lsm_cloud.engine.step import Step
from lsm_cloud.errors import InputError
from lsm_cloud.geo.crs import box
from lsm_cloud.geo.datums import datum_notes
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.insar import storing
from lsm_cloud.insar.memo import Attempt, Memo, Outcome
from lsm_cloud.insar.radar_grid import RadarGrid
from lsm_cloud.insar.readers import FINISHED, FORMATS, listing, reader_of
from lsm_cloud.insar.readers.orbits import of_opposite_passes, of_other_paths
from lsm_cloud.insar.readers.pair import WRAPPED
from lsm_cloud.insar.readers.products import MAIN_ROLES, Product, frame_in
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

    @property
    def is_series(self) -> bool:
        """Whether the pairs are the steps of a time series, so that none may be left out."""
        return all(product.of_series for product in self.products)

    @property
    def is_referenced(self) -> bool:
        """Whether the pairs' maker has set their zero, which is then kept."""
        return all(product.referenced for product in self.products)


@dataclass(frozen=True)
class Catalogue:
    """A track's stored pairs by frame, and its other products."""

    grid: RadarGrid
    frames: list[Frame]
    waiting: list[tuple[Product, str]]
    """The products that could not be read, and why."""
    repeats: list[Product]


class StoredPairs(Step[Artefact]):
    """The list of a track's stored pairs and looks, by which `lsm prune` keeps them."""

    needs: list[str]
    name: str
    crs: str
    study: Grid

    def make(self, job: Job, artefact: Artefact) -> Facts:
        return {"needs": self.needs, "notes": datum_notes(self.name, [self.crs], self.study)}


def _remembered(job: Job, memo: Memo, task: Callable[..., Any], *given: Any) -> Attempt:
    """Make a task of `storing`, with its first arguments, run only on products that are new."""
    label = "pairs" if task is storing.store_pair else "headers"
    attempt = partial(job.map, label, partial(storing.attempt, partial(task, *given)))
    scope = fingerprint(task.__name__, given[-1] if isinstance(given[-1], RadarGrid) else None)[:8]

    def outcomes(products: Sequence[Product]) -> Iterator[Outcome]:
        stamps = [scope + product.stamp(look=task is storing.store_look) for product in products]
        return memo.outcomes(attempt, stamps, products)

    return outcomes


def _shown(track: Track) -> str:
    return files.unsigned(track.stac or track.path)


def find_products(name: str, track: Track, study: Grid) -> list[Product]:
    """List a track's products in order of date, from the names of its files."""
    reader = reader_of(track.format)
    namer = cache(reader.name_file)
    if track.stac:
        search = track.stac, track.collection, track.datetime, box(study, study.extent)
        entries = listing.in_catalogue(*search, namer, track.asset_location)
    else:
        entries = listing.in_folder(track.path, namer)
    found = reader.products(entries, namer, track)
    products = sorted(found, key=lambda product: sorted(product.dates))
    if not products:
        raise InputError(
            f"The track '{name}' has no pairs: nothing in {_shown(track)} is named like "
            f"{reader.expected}. {_other_format(track) or 'Check its `path` and `format`.'}"
        )
    if all(product.left_out for product in products):
        raise _refusal(name, track, [(product, product.left_out) for product in products])
    # Where LiCSAR's folders do not name their frame, its look files do.
    looks = [
        Product(e.name, (), frame_in(e.name), {}) for e in entries if namer(e.name) == ("U", "")
    ]
    used = [product for product in products if not product.left_out]
    unnamed = any(not product.frame for product in used)
    _require_one_direction(name, track, used + looks * unnamed, read=False)
    return products


def _other_format(track: Track) -> str | None:
    """Name a file of the track that another format would read."""
    for entry in listing.in_folder(track.path, bool) if track.path else ():
        for other in reversed([name for name in FORMATS if name not in FINISHED]):
            role, _ = reader_of(other).name_file(entry.name) or ("", "")
            if role in MAIN_ROLES and other != track.format:
                return f"It holds {entry.name}, which may go with `format: {other}`."
    return None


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


def _refusal(name: str, track: Track, waiting: Sequence[tuple[Product, str]]) -> InputError:
    problem, _ = Counter(problem for _, problem in waiting).most_common(1)[0]
    example = next(product.name for product, own in waiting if own == problem)
    # The steps of a time series share the name of their file.
    more = len({product.name for product, own in waiting if own == problem}) - 1
    others = f" So it is with {more:,} more." * (more > 0)
    return InputError(
        f"The track '{name}' ({_shown(track)}) cannot be stacked. {example}: {problem}.{others}"
    )


def _left_out(name: str, others: Sequence[tuple[Product, str]]) -> list[str]:
    """Name the files that are of another kind, version or place, or that a better one replaces."""
    names: dict[str, dict[str, None]] = defaultdict(dict)
    for product, why in others:
        names[why][product.name] = None
    return [
        f"The track '{name}' leaves out {first}{f' and {len(more):,} more' * bool(more)}: {why}."
        for why, (first, *more) in names.items()
    ]


def _first_found(
    attempt: Attempt, products: Sequence[Product]
) -> tuple[Any, list[tuple[Product, str]]]:
    """Give what the earliest product that works yields, and the problems of those before it."""
    failed: list[tuple[Product, str]] = []
    while some := products[len(failed) : 2 * len(failed) + 1]:
        for product, outcome in zip(some, attempt(some), strict=True):
            if "found" in outcome:
                return outcome["found"], failed
            failed.append((product, outcome["problem"]))
    return None, failed


def _store_pairs(
    store: Attempt, products: Sequence[Product]
) -> tuple[list[tuple[StoredPair, Product]], list[tuple[Product, str]]]:
    """Store the pairs, and list them and the problems of the other products."""
    outcomes = list(store(products))
    # A track is one radar's, so a pair that has lost its tags has the wavelength of the rest.
    silent = [place for place, o in enumerate(outcomes) if NO_WAVELENGTH in o.get("problem", "")]
    stated = {
        StoredPair.of(o["found"]["pair"]).wavelength for o in outcomes if silent and "found" in o
    }
    if stated and max(stated) < SAME_WAVELENGTH * min(stated):
        again = [products[place]._replace(wavelength=min(stated)) for place in silent]
        for place, outcome in zip(silent, store(again), strict=True):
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
    products = products or find_products(name, track, study)
    settings = track.model_dump(exclude={"path", "stac"}), study.crs, study.bounds(study.extent)
    memo = Memo(job.store, job.claim, REVISION, _shown(track), settings)
    waiting = [(product, product.problem) for product in products if product.problem]
    others = [(product, product.left_out) for product in products if product.left_out]
    products = [product for product in products if not (product.problem or product.left_out)]
    fields, failed = _first_found(_remembered(job, memo, storing.find_grid, track, study), products)
    if fields is None:
        raise _refusal(name, track, failed or waiting)
    grid = RadarGrid.from_dict(fields)
    store_pair = _remembered(job, memo, storing.store_pair, job.store, track, grid)
    store_look = _remembered(job, memo, storing.store_look, job.store, track, grid)
    read, unread = _store_pairs(store_pair, products)
    waiting += unread
    # Where many pairs show that they are wrapped, the rest are too, with less than a fringe.
    wrapped = [entry for entry in waiting if WRAPPED in entry[1]]
    if not read or len(wrapped) > max(len(read) / 4, 1):
        raise _refusal(name, track, wrapped or waiting)
    # Services deliver whole frames and bursts, and some miss the study, now and in any later run.
    others += [entry for entry in unread if entry[0].of_series and entry[1] in storing.ELSEWHERE]
    waiting = [(p, why) for p, why in waiting if not (p.of_series and why in storing.ELSEWHERE)]
    job.notes += _left_out(name, others)
    _require_one_direction(name, track, [product for _, product in read], read=True)
    frames, repeats = _into_frames(read)
    for frame in frames:
        frame.look = {"heading": track.heading, "incidence": track.incidence}
        if None in frame.look.values():
            # HyP3 adds a look geometry only where it was ordered.
            asked = sorted(frame.products, key=lambda product: "lv_theta" not in product.parts)
            frame.look, failed = _first_found(store_look, asked[:LOOK_ATTEMPTS])
            if frame.look is None:
                raise _refusal(name, track, failed[:1])
    looks = [frame.look["artefact"] for frame in frames if "artefact" in frame.look]
    needs = sorted({*looks, *(pair.key for pair, _ in read)})
    memo.save(job.need(StoredPairs(needs, name, grid.crs, study).result))
    return Catalogue(grid, frames, waiting, repeats)


def _into_frames(read: list[tuple[StoredPair, Product]]) -> tuple[list[Frame], list[Product]]:
    """Sort pairs into frames, and list the products that a fuller or newer copy replaces."""
    frames: list[Frame] = []
    repeats = []
    for _, twins in groupby(sorted(read, key=lambda e: e[0].dates), lambda e: e[0].dates):
        group = list(twins)
        least = SAME_FRAME_IF_ALONE if len(group) == 1 else SAME_FRAME
        if len(group) > 1:
            fullest = max(pair.pixels for pair, _ in group)
            group.sort(key=lambda e: (e[0].pixels > SAME_FRAME * fullest, e[1].modified, e[1].name))
            group.sort(key=lambda e: e[1].production)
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
