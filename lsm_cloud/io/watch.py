"""Make sure that what a run reads is what it named its results by.

A run looks at each input once, to identify it, and its watch keeps the stamps that it saw. Tasks
take them along. Every read ends by comparing the stamps, so the values of a file that changed never
leave the reader, and nothing is stored from them.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field, replace
from pathlib import Path
from stat import S_ISLNK
from typing import TypeVar

from lsm_cloud.errors import PassingError
from lsm_cloud.geo.grid import Window
from lsm_cloud.io import files, formats, stamps
from lsm_cloud.io.stamps import Stamp
from lsm_cloud.store import Store

T = TypeVar("T")
R = TypeVar("R")

FILES_AT_ONCE = 8
# SQLite makes these when it only reads.
_SCRATCH = ("-shm", "-journal", "-wal", ".lock")


class InputChangedError(PassingError):
    """An input that is no longer what the run took it for."""


def changed(file: str) -> InputChangedError:
    return InputChangedError(
        f"{files.unsigned(file)} changed while the run was reading it, or a worker that joined "
        "late lacks it. Nothing was kept from it. Run again once it is no longer being written."
    )


@dataclass(frozen=True)
class Seen:
    """A dataset's files as they were at one moment."""

    stamps: Mapping[str, Stamp]
    """The main file first, then its side files and its sources."""
    namesakes: Mapping[str, list[str]] = field(default_factory=dict)
    """The names beside each main file. A further one could be a new side file."""
    places: Mapping[str, Window] = field(default_factory=dict)
    """The cells of a VRT that each of its sources' files can reach."""
    digests: Mapping[str, str] = field(default_factory=dict)
    identified: bool = False

    def only(self, kept: Collection[str]) -> Seen:
        return Seen(
            {file: self.stamps[file] for file in kept if file in self.stamps},
            {file: self.namesakes[file] for file in kept if file in self.namesakes},
            {file: self.places[file] for file in kept if file in self.places},
            {file: self.digests[file] for file in kept if file in self.digests},
        )

    def local(self) -> Seen:
        """The files that lie on this machine."""
        return self.only([file for file in self.stamps if not files.remote(file)])

    def within(self, window: Window | None) -> Seen:
        if window is None or not self.places:
            return self
        return self.only([f for f in self.stamps if self.places.get(f, window).clip(window).cells])


@dataclass(frozen=True)
class _Watch:
    store: Store | None
    datasets: dict[str, Seen]
    owners: dict[str, Seen] = field(default_factory=dict)
    """The dataset that each file belongs to."""


_watch: ContextVar[_Watch | None] = ContextVar("watch", default=None)


@contextmanager
def watching(store: Store | None, seen: Mapping[str, Seen] | None = None) -> Iterator[None]:
    """Hold each input to how it was first seen, in this context and its copies."""
    token = _watch.set(_Watch(store, dict(seen or {})))
    try:
        yield
    finally:
        _watch.reset(token)


def in_threads(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Map a function over files, several at once and each under this run's watch."""
    context = copy_context()
    with ThreadPoolExecutor(FILES_AT_ONCE) as pool:
        yield from pool.map(lambda item: context.copy().run(function, item), items)


def ask_each(question: Callable[[str], R], locations: Collection[str]) -> list[R]:
    """Ask servers about several files at once, and a disk, which threads would slow, in turn."""
    far = len(locations) > 1 and any(map(files.remote, locations))
    return list(in_threads(question, locations) if far else map(question, locations))


def watched_store() -> Store | None:
    watch = _watch.get()
    return watch.store if watch else None


def expected(location: str) -> Seen | None:
    """How the run first saw a dataset, if it has."""
    watch = _watch.get()
    return watch.datasets.get(location) if watch else None


def all_expected() -> Mapping[str, Seen]:
    """Give every dataset that the run has looked at, as it first saw it."""
    watch = _watch.get()
    return watch.datasets if watch else {}


def expected_or_part(file: str) -> Seen | None:
    """How the run first saw a dataset, a side file or a VRT's source, with its side files."""
    if not (watch := _watch.get()):
        return None
    if file in watch.datasets or files.suffix(file) == ".vrt" or file not in watch.owners:
        return watch.datasets.get(file)
    # A side file may have one more, with its encoding.
    is_source = files.suffix(file) in formats.RASTERS - {".sgrd"}
    start = files.renamed(file, formats.stem(files.name(file)) + ("." if is_source else ".cpg"))
    seen, start = watch.owners[file], files.unsigned(start).lower()
    return seen.only(
        [file, *(f for f in seen.stamps if files.unsigned(f).lower().startswith(start))]
    )


def expect(location: str, seen: Seen) -> Seen:
    """Hold all later reads of a dataset to this look, or to an earlier one that agrees with it."""
    if not (watch := _watch.get()):
        return seen
    first = watch.datasets.setdefault(location, seen)
    for file, stamp in first.stamps.items():
        if stamp.tag and seen.stamps.get(file, stamp) != stamp:
            raise changed(file)
    if seen.identified and not first.identified:
        watch.datasets[location] = seen
    watch.owners.update(dict.fromkeys(seen.stamps, watch.datasets[location]))
    return watch.datasets[location]


def namesakes(file: str, listed: Mapping[str, list[str]]) -> list[str]:
    """The files beside one that start as it does, but for those that are datasets themselves."""
    return [
        name
        for name in listed.get(formats.stem(files.name(file)), ())
        if name != files.name(file)
        and formats.plain_suffix(name) not in formats.KNOWN - {".sgrd", ".sdat"}
    ]


def differing(seen: Seen) -> str | None:
    """The first file that is not as it was seen. One that has no tag is known only by reading."""
    tagged = [file for file, stamp in seen.stamps.items() if stamp.tag]
    for file, stamp in zip(tagged, ask_each(stamps.stamp_unless_gone, tagged), strict=True):
        if stamp != seen.stamps[file]:
            return file
    for file, before in seen.namesakes.items():
        # A bucket is not listed for each read. There GDAL's opener tells what it came upon.
        listed = None if files.remote(file) else stamps.listing(files.renamed(file, ""))
        for name in namesakes(file, listed or {}):
            if name not in before and not name.endswith(_SCRATCH):
                return files.renamed(file, name)
    return None


def require(seen: Seen) -> None:
    """Raise unless every file is as it was seen."""
    if file := differing(seen):
        raise changed(file)


def require_known(location: str, opened: Collection[str]) -> None:
    """Refuse a side file, among those `opened` for a dataset, that was not there at first."""
    if seen := expected(location):
        for file in set(opened) - set(seen.stamps):
            listed = stamps.by_stem([files.name(file)])
            for main, before in seen.namesakes.items():
                new = set(namesakes(main, listed)) - set(before)
                if new and file == files.renamed(main, files.name(file)):
                    raise changed(file)


def _route(path: str) -> dict[Path, tuple[int, int | None]]:
    """When each link and folder on the way to a file was last changed, and a folder's content."""
    found = {}
    with suppress(OSError):
        for step in (Path(path), *Path(path).parents):
            stat = step.lstat()
            found[step] = stat.st_ctime_ns, None if S_ISLNK(stat.st_mode) else stat.st_mtime_ns
    return found


@contextmanager
def holding(location: str, seen: Seen) -> Iterator[None]:
    """End the block with an error unless the files were as `seen` all through it."""
    local = not files.remote(location)
    before = _route(location) if local else {}
    if local:
        require(replace(seen, namesakes={}))
    try:
        yield
    except Exception:
        # A file that is being replaced looks damaged.
        require(seen)
        raise
    require(seen)
    # A link or a folder that is swapped and swapped back leaves no mark on the files behind it.
    for step, (moved, filled) in (_route(location) if local else {}).items():
        if step in before and moved != before[step][0] and filled in (None, before[step][1]):
            raise changed(location)


@contextmanager
def unchanged(location: str, window: Window | None = None) -> Iterator[None]:
    """Guard a read of a dataset, or of a window of it.

    A file inside an archive needs no guard, since it is read from a copy that had one.
    """
    seen = expected_or_part(location)
    with holding(location, seen.within(window)) if seen else nullcontext():
        yield
