"""Know an input by its content, so that a copy redoes nothing and any edit is noticed."""

import hashlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, Generic, Self, TypeVar
from urllib.parse import parse_qsl, urlsplit

from lsm_cloud.io import files, formats, stamps, watch
from lsm_cloud.io.copies import checksum
from lsm_cloud.io.members import Finder
from lsm_cloud.io.stamps import Stamp
from lsm_cloud.io.watch import Seen
from lsm_cloud.store import Store, fingerprint

T = TypeVar("T")

# Under the first revision a result could be made from other bytes than those in its name.
REVISION = 2
# Beyond this many a remote input is not fetched whole, and the server's tag stands for it.
NEVER_FETCH = 256 << 20

_SIGNATURE = re.compile(
    r"x-(amz|goog)-.*|.*(signature|token|accesskeyid|accessid)|expires|policy|key-pair-id"
    r"|sig|s[teprvi]|s[dr]t|sk\w+|spr|sip|ss|sdd",
    re.I,
)


@dataclass(frozen=True)
class Identified(Generic[T]):
    """An input as the field of a step, in whose key it counts by its content and not its place."""

    value: T
    key: str

    @classmethod
    def by(cls, value: T, *ingredients: Any) -> Self:
        """Know an input by its files' digest, and by each setting that the step reads."""
        return cls(value, fingerprint(*ingredients))


def _key(file: str, stamp: Stamp | None) -> str:
    """Name one state of a file. A query may choose the file, but its signature does not."""
    query = parse_qsl(urlsplit(file).query) if files.on_the_web(file) else []
    chosen = [pair for pair in query if not _SIGNATURE.fullmatch(pair[0])]
    return fingerprint(files.unsigned(file), chosen, stamp)


def _memo(*about: Any) -> str:
    return f"digests/{fingerprint(REVISION, *about)}.json"


def _note(store: Store | None, memo: str, content: dict[str, Any]) -> None:
    if store and not store.read_only:
        store.write_memo(memo, content)


def remembered(location: str, question: str, answer: Callable[[], Any]) -> Any:
    """Answer a question about a file, from the store's memo if the file has not changed since."""
    store, (file, inside) = watch.watched_store(), files.split(location)
    if not store or not (stamp := stamps.stamp(file)).tag:
        return answer()
    memo, key = _memo(question, files.unsigned(file), inside), _key(file, stamp)
    if key not in (known := store.read_memo(memo)):
        known = {key: answer()}
        if stamps.stamp(file) == stamp:
            _note(store, memo, known)
    return known[key]


def _hash(file: str, stamp: Stamp) -> tuple[str, Stamp]:
    """A file's digest, and the stamp that vouches for it."""
    if not files.remote(file):
        with watch.holding(file, Seen({file: stamp})):
            stamps.settle(file)
            if starts := stamps.part_starts(file, stamp):
                parts = watch.in_threads(partial(stamps.part_digest, file), starts)
                return hashlib.sha256("".join(parts).encode()).hexdigest(), stamp
            return checksum(file)
    digest, now = checksum(file)
    if now == stamp:
        return digest, stamp
    if not files.on_the_web(file):
        raise watch.changed(file)
    return digest, Stamp(now.size, None)


def _look(locations: Sequence[str], store: Store | None) -> dict[str, Seen]:
    """The datasets, with the digest of each file that is not too far and large to hash."""
    memo = _memo([files.unsigned(location) for location in locations])
    # Most inputs need no memo, and the store may be far away.
    known = cache(lambda: store.read_memo(memo) if store else {})
    finder = Finder(lambda: known().get("members", {}))
    found = finder.find_all(locations)
    stamped = {
        f: s for seen in found.values() for f, s in seen.stamps.items() if s != stamps.FOLDER
    }
    small = stamps.are_small(stamped.values())
    far = sum(stamp.size for file, stamp in stamped.items() if files.remote(file)) > NEVER_FETCH
    earlier_digests = {} if small else known().get("digests", {})

    def digest(file: str) -> tuple[str | None, Stamp]:
        stamp = stamped[file]
        if stamp.tag is None or small:
            return _hash(file, stamp)
        if far and files.remote(file):
            return None, stamp
        earlier = earlier_digests.get(_key(file, stamp))
        return (earlier, stamp) if earlier else _hash(file, stamp)

    read = dict(zip(stamped, watch.in_threads(digest, stamped), strict=True))
    for location, seen in found.items():
        own = {file: read[file] for file in seen.stamps if file in read}
        found[location] = replace(
            seen,
            stamps={**seen.stamps, **{file: stamp for file, (_, stamp) in own.items()}},
            digests={file: digest for file, (digest, _) in own.items() if digest},
            identified=True,
        )
        # GDAL and a VRT's text named these files after they were stamped.
        if not files.remote(location) and (len(own) > 1 or any(seen.namesakes.values())):
            watch.require(seen.local())
    kept = {_key(file, stamp): digest for file, (digest, stamp) in read.items() if stamp.tag}
    latest = {"members": finder.answers, "digests": {} if small else kept}
    if any(latest.values()) and latest != known():
        _note(store, memo, latest)
    return found


def _content(location: str, seen: Seen) -> list[Any]:
    def digest(file: str, stamp: Stamp) -> str:
        if file in seen.digests:
            return seen.digests[file]
        # A bucket's tag is a checksum; another server's may be only a time and a size.
        etag = (stamp.etag or "").strip('"')
        is_checksum = re.fullmatch(r"[0-9a-f]{32}(-\d+)?", etag)
        return fingerprint(stamp.size, etag) if is_checksum else _key(file, stamp)

    def meaning(file: str) -> str:
        """What a file's name adds to its bytes: an SRTM tile's place, or its path in a folder."""
        if formats.plain_suffix(files.name(file)) == ".hgt":
            return formats.stem(files.name(file))
        return file.removeprefix(location) if file.startswith(f"{location}/") else ""

    return [(meaning(f), digest(f, s)) for f, s in seen.stamps.items() if s != stamps.FOLDER]


def identify(locations: Sequence[str], store: Store | None) -> str:
    """A digest of these datasets' content, the same wherever they are kept.

    From here on the run's watch holds every read of them to that content. The store remembers the
    digests of a large input by each file's stamp, so an unchanged file is hashed only once.
    """
    parts = [files.split(location) for location in locations]
    found = {file: watch.expected(file) for file, _ in parts}
    if new := [file for file, seen in found.items() if not (seen and seen.identified)]:
        found |= {file: watch.expect(file, seen) for file, seen in _look(new, store).items()}
    content = [(inside, _content(file, seen)) for file, inside in parts if (seen := found[file])]
    return fingerprint(REVISION, content)
