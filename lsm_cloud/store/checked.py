"""A store that writes and reads whatever an artefact holds together with its checksum.

| Object | Where its checksum is |
|---|---|
| A chunk, or anything that only lsm_cloud reads | In its last four bytes |
| JSON | In its last line |
| A file that other programs open | In the name of an empty object under `checksums/` |

None of these can disagree with its object when two runs write that at once.
"""

import json
import re
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from lsm_cloud.errors import StoreError
from lsm_cloud.store.checksums import (
    Buffer,
    crc32c,
    json_line,
    trailer,
    without_json_line,
    without_trailer,
)
from lsm_cloud.store.objects import BLOCK_BYTES, Objects
from lsm_cloud.store.recent import DONE, Recent, recent_of
from lsm_cloud.store.uploads import await_uploads, upload

ARTEFACTS, CHECKSUMS = "artefacts/", "checksums/"
# The entry of `done.json` that lists the artefact's objects. Format 1 has none.
LISTING = "stored_objects"
# Chunks, arrays, and objects without a suffix.
_PRIVATE = re.compile(r"(.*/)?[^/.]+(\.npz|\.int32|(\.\d+)*)")
_written: ContextVar[list[str] | None] = ContextVar("written", default=None)


class DamageError(StoreError):
    """Stored bytes that are not those written."""


class LostError(DamageError, FileNotFoundError):
    """An object that is absent, or that was left unsound in an artefact never finished."""


def split(name: str) -> tuple[str, str]:
    """The key of an object's artefact, and its name within that."""
    _, key, part = name.split("/", 2)
    return key, part


def carrier(part: str) -> str:
    """What holds the checksum of an artefact's object: a `trailer`, a `line` or a `name`."""
    if part.startswith("files/"):
        return "name"
    return "line" if part.endswith(".json") else "trailer" if _PRIVATE.fullmatch(part) else "name"


def checksum_name(name: str, checksum: int) -> str:
    """The name of the empty object that records a file's checksum."""
    key, part = split(name)
    return f"{ARTEFACTS}{key}/{CHECKSUMS}{part}.{checksum:08x}"


@contextmanager
def noting_writes() -> Iterator[list[str]]:
    """Collect the names of the artefacts' objects that this work writes meanwhile."""
    names: list[str] = []
    token = _written.set(names)
    try:
        yield names
    finally:
        _written.reset(token)


def _note(*names: str) -> None:
    if (written := _written.get()) is not None:
        written += names


class Store(Objects):
    """A folder or bucket of results. Reading an artefact's damaged object raises `DamageError`."""

    @cached_property
    def _opening(self) -> str:
        return uuid.uuid4().hex

    @cached_property
    def _recent(self) -> Recent:
        return recent_of(self._opening)

    def __reduce__(self) -> tuple[Any, ...]:
        return *super().__reduce__(), {"_opening": self._opening}

    def path(self, name: str) -> str:
        """Where an object or folder is. What this work is still uploading there arrives first."""
        await_uploads(name)
        return super().path(name)

    def write(self, name: str, *parts: bytes | memoryview) -> None:
        """Store an object. Within `uploading`, only `done.json` waits for a bucket's answer."""
        objects = {name: parts}
        if in_artefact := name.startswith(ARTEFACTS):
            if (kind := carrier(split(name)[1])) == "name":
                objects = {checksum_name(name, crc32c(parts)): (), name: parts}
            else:
                objects = {name: (*parts, (trailer if kind == "trailer" else json_line)(*parts))}
            _note(*objects)
        at_once = self.local or name.endswith(DONE) or not name.startswith((ARTEFACTS, "progress/"))
        for own, data in objects.items():
            if at_once:
                super().write(own, *data)
            else:
                upload(own, b"".join(data), super().write)
        if in_artefact and not self.local:
            self._recent.keep(name, *parts)

    def upload(self, file: Path, name: str, share: bool = False) -> None:
        if name.startswith(ARTEFACTS):
            if carrier(split(name)[1]) != "name":
                self.write(name, file.read_bytes())
                return
            with file.open("rb") as opened:
                checksum = crc32c(iter(partial(opened.read, BLOCK_BYTES), b""))
            super().write(checksum_name(name, checksum))
            _note(name, checksum_name(name, checksum))
        super().upload(file, name, share)

    def share(self, source: str, name: str) -> None:
        """Give one artefact a chunk of another, with its checksum. A disk holds it only once."""
        if self.in_format_1(split(source)[0]):
            self.write(name, self.read(source))
        elif self.local:
            self.check(source)
            super().upload(Path(self.path(source)), name, share=True)
        else:
            super().copy(source, name)
        _note(name)

    def copy(self, source: str, name: str) -> None:
        super().copy(source, name)
        self.forget(name)

    def delete(self, name: str) -> None:
        super().delete(name)
        self.forget(name)

    def read(self, name: str) -> bytes:
        if not name.startswith(ARTEFACTS):
            return super().read(name)
        if self.local:
            return bytes(self._fetch(super().read, name))
        if (data := self._recent.get(name)) is None:
            self._recent.keep(name, data := bytes(self._fetch(super().read, name)))
        return data

    def view(self, name: str) -> Buffer:
        return self._fetch(super().view, name) if self.local else self.read(name)

    def check(self, name: str) -> int | None:
        """Raise unless an artefact's object is as written. It may be larger than the memory.

        Returns the checksum of a file that other programs open.
        """
        if carrier(split(name)[1]) != "name":
            self._fetch(super().view, name)
            return None
        try:
            checksum = crc32c(self.blocks(name))
        except (FileNotFoundError, NotADirectoryError):
            raise self.damage(name, LostError) from None
        if not self.exists(checksum_name(name, checksum)):
            self._require_format_1(name)
        return checksum

    def in_format_1(self, key: str) -> bool:
        """Whether this artefact was finished before there were checksums."""
        (recorded,) = self.read_all([f"{ARTEFACTS}{key}/{DONE}"])
        return recorded is not None and f'"{LISTING}"'.encode() not in recorded

    def damage(self, name: str, kind: type[DamageError] = DamageError) -> DamageError:
        """The error that names a damaged object and the remedy."""
        return kind(
            f"{self.address(name)} is missing or damaged. "
            "`lsm verify STUDY --repair` finds all damage in the store, and mends it."
        )

    def read_memo(self, name: str) -> dict[str, Any]:
        """What `write_memo` stored. Losing it costs only time, so it is empty if damaged."""
        with suppress(FileNotFoundError, NotADirectoryError):
            if body := without_json_line(self.read(name)):
                return json.loads(bytes(body))
        return {}

    def write_memo(self, name: str, memo: Mapping[str, Any]) -> None:
        """Store something small, outside the artefacts, that can be worked out again."""
        data = json.dumps(memo).encode()
        self.write(name, data, json_line(data))

    def forget(self, name: str) -> None:
        """Ask the bucket again for an artefact's object or folder, which may have changed."""
        if name.startswith(ARTEFACTS):
            self._recent.forget(name)

    def _has_checksum(self, name: str, checksum: int) -> bool:
        key, part = split(own := checksum_name(name, checksum))
        listed = self._recent.get(f"{ARTEFACTS}{key}/{DONE}") or b""
        return f'"{part}"'.encode() in listed or self.exists(own)

    def _fetch(self, get: Callable[[str], Buffer], name: str) -> Buffer:
        """An artefact's object, checked and without its checksum."""
        try:
            data = get(name)
        except (FileNotFoundError, NotADirectoryError):
            raise self.damage(name, LostError) from None
        body: Buffer | None
        if (kind := carrier(part := split(name)[1])) == "name":
            body = data if self._has_checksum(name, crc32c([data])) else None
        else:
            body = (without_trailer if kind == "trailer" else without_json_line)(data)
        if body is not None:
            return body
        if part != DONE:
            self._require_format_1(name)
        elif (facts := format_1_json(data)) is None or LISTING in facts:
            raise self.damage(name)
        return data

    def _require_format_1(self, name: str) -> None:
        if not self.in_format_1(key := split(name)[0]):
            finished = self.exists(f"{ARTEFACTS}{key}/{DONE}")
            raise self.damage(name, DamageError if finished else LostError)


def format_1_json(data: Buffer) -> dict[str, Any] | None:
    """A JSON object that ends without a checksum's line, or None for anything else."""
    with suppress(ValueError, RecursionError):
        if data[-1:] == b"}":
            return json.loads(bytes(data))
    return None
