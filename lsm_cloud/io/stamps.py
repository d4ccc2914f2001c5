"""What a disk or a server tells about a file, and the digest that vouches for it."""

import hashlib
import os
import time
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from stat import S_ISDIR
from typing import Any

from lsm_cloud.io import files, formats

# A disk's clock ticks at least this often in seconds; the second, if it keeps only whole ones.
TICK, COARSE_TICK = 0.02, 2.0
# Up to this many bytes an input is hashed on every run, and no clock is trusted.
ALWAYS_HASH = 8 << 20
# A file on a disk that has more than four parts of so many bytes is hashed in those, side by side.
PART_BYTES = 64 << 20
_GONE = FileNotFoundError, NotADirectoryError


@dataclass(frozen=True)
class Stamp:
    """A file's size, and a `tag` that changes whenever it does, if its server gives one."""

    size: int
    tag: str | None
    etag: str | None = field(default=None, compare=False)


FOLDER = Stamp(-1, "folder")


def of_stat(stat: os.stat_result) -> Stamp:
    # A copy can keep the time of modification, but no program can set the time of change.
    return Stamp(stat.st_size, f"{stat.st_ino} {stat.st_mtime_ns} {stat.st_ctime_ns}")


def of_info(info: Mapping[str, Any]) -> Stamp:
    """The stamp in fsspec's info on a file. Its time tells a file that was put back."""
    info = {key.lower(): value for key, value in info.items()}
    times = (info.get(key) for key in ("lastmodified", "last_modified", "mtime", "created"))
    when, etag = next(filter(None, times), None), info.get("etag")
    if isinstance(when, datetime):
        # A bucket's listing has fractions of a second, which its answer for one file lacks.
        when = int(when.timestamp()) if etag else when.timestamp()
    etag = etag and etag.strip('"')
    return Stamp(info["size"], f"{etag} {when}" if etag or when else None, etag)


def of_headers(headers: Mapping[str, str]) -> Stamp:
    etag, when = headers.get("ETag"), headers.get("Last-Modified")
    # A program that makes the file anew for each request dates it now.
    if when == headers.get("Date") and "Accept-Ranges" not in headers:
        when = None
    return Stamp(int(headers.get("Content-Length", -1)), etag or when, etag)


def _ask(file: str) -> Stamp:
    if files.on_the_web(file):
        with files.get(file) as response:
            return of_headers(response.headers)
    if files.remote(file):
        fs, path = files.filesystem(file)
        info = fs.info(path)
        return FOLDER if info["type"] == "directory" else of_info(info)
    stat = Path(file).stat()
    if file.endswith("-wal"):
        # SQLite sets the owner of its log, and so the time of change, even when it only reads.
        return Stamp(stat.st_size, str(stat.st_mtime_ns))
    return FOLDER if S_ISDIR(stat.st_mode) else of_stat(stat)


def stamp(file: str) -> Stamp:
    try:
        return _ask(file)
    except OSError as error:
        raise files.unreadable(file, error) from None


def stamp_unless_gone(file: str, gone: tuple[type[OSError], ...] = _GONE) -> Stamp | None:
    try:
        return _ask(file)
    except gone:
        return None
    except OSError as error:
        raise files.unreadable(file, error) from None


def stamp_if_there(file: str) -> Stamp | None:
    """A file's stamp, or None if it is missing, which an unlisted bucket calls forbidden."""
    return stamp_unless_gone(file, (*_GONE, PermissionError))


def are_small(stamps: Iterable[Stamp]) -> bool:
    """Tell whether files are so small together that their bytes are compared, not their stamps."""
    return sum(stamp.size for stamp in stamps) <= ALWAYS_HASH


def read_through(file: str, target: Path | None = None) -> tuple[str, Stamp]:
    """Give a file's SHA-256 and the stamp of what was read, and copy it to any `target`."""
    digest = hashlib.sha256()
    with target.open("wb") if target else nullcontext() as copy, files.opened(file) as source:
        while block := source.read(4 << 20):
            digest.update(block)
            if copy:
                copy.write(block)
        headers = getattr(source, "headers", None) if files.on_the_web(file) else None
    return digest.hexdigest(), of_headers(headers) if headers else stamp(file)


def part_starts(file: str, stamp: Stamp) -> range:
    """Give the first byte of each part in which a file is hashed; none if it is hashed whole."""
    in_parts = not files.remote(file) and stamp.size > 4 * PART_BYTES
    return range(0, stamp.size * in_parts, PART_BYTES)


def part_digest(file: str, start: int) -> str:
    """Give the SHA-256 of the part of a file that starts at this byte."""
    digest, left = hashlib.sha256(), PART_BYTES
    with files.opened(file) as source:
        source.seek(start)
        while block := source.read(min(left, 1 << 20)):
            digest.update(block)
            left -= len(block)
    return digest.hexdigest()


def _unsettled(stat: os.stat_result) -> float:
    """The seconds during which a further write might leave a file's times as they are."""
    tick = TICK if stat.st_ctime_ns % 10**9 else COARSE_TICK
    age = time.time() - stat.st_ctime
    return min(max(tick - age, 0), tick) if age > -COARSE_TICK else 0


def settle(path: str) -> None:
    """Wait until any further write to a file on a disk is sure to change its stamp."""
    if seconds := _unsettled(Path(path).stat()):
        time.sleep(seconds)


def by_stem(names: list[str]) -> dict[str, list[str]]:
    """A folder's names under the stem of each file to which they could be a side file."""
    found: dict[str, list[str]] = {}
    for name in sorted(names, key=str.lower):
        for stem in formats.stems(name):
            found.setdefault(stem, []).append(name)
    return found


@lru_cache(maxsize=64)
def _listing(folder: str, stamp: Stamp) -> dict[str, list[str]]:
    with os.scandir(folder) as entries:
        return by_stem([entry.name for entry in entries if entry.is_file()])


def listing(folder: str) -> dict[str, list[str]] | None:
    """The files of a folder `by_stem`, or None if it may not be listed."""
    try:
        if files.on_the_web(folder):
            return None
        if files.remote(folder):
            fs, path = files.filesystem(folder)
            found = [entry["name"] for entry in fs.ls(path, detail=True) if entry["type"] == "file"]
            return by_stem([path.rpartition("/")[2] for path in found])
        stat = Path(folder).stat()
        return (_listing.__wrapped__ if _unsettled(stat) else _listing)(folder, of_stat(stat))
    except (PermissionError, FileNotFoundError):
        return None
    except OSError as error:
        raise files.unreadable(folder, error) from None
