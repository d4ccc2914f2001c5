"""Give a reader any input as a path on this machine, fetched and unpacked where need be.

A copy is checked against the run's watch as it is made, and later reads use it again.
"""

import posixpath
import shutil
import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from lsm_cloud.errors import InputError
from lsm_cloud.io import archives, files, formats, stamps, watch
from lsm_cloud.io.members import Finder
from lsm_cloud.io.scratch import scratch_folder
from lsm_cloud.io.stamps import Stamp
from lsm_cloud.io.watch import Seen

# The copies used longest ago are deleted while there are more than so many, and so many bytes.
FEWEST_KEPT, BYTES_KEPT = 16, 2 << 30


class _Copy:
    """A folder that deletes itself once neither the cache nor a reader holds it."""

    def __init__(self) -> None:
        self.making = threading.Lock()
        self.size = 0
        self.folder: TemporaryDirectory[str] | None = None


_copies: dict[Hashable, _Copy] = {}
_choosing = threading.Lock()


def _keep(key: Hashable, copy: _Copy) -> _Copy:
    with _choosing:
        copy = _copies[key] = _copies.pop(key, copy)
        total = sum(kept.size for kept in _copies.values())
        while total > BYTES_KEPT and len(_copies) > FEWEST_KEPT:
            total -= _copies.pop(next(iter(_copies))).size
    return copy


@contextmanager
def cached(key: Hashable, fill: Callable[[Path], object]) -> Iterator[Path]:
    """Give the temporary folder of this key, which `fill` writes the first time."""
    copy = _keep(key, _Copy())
    with copy.making:
        if copy.folder is None:
            folder = scratch_folder()
            try:
                fill(Path(folder.name))
            except BaseException:
                folder.cleanup()
                raise
            copy.size = sum(path.stat().st_size for path in Path(folder.name).rglob("*"))
            copy.folder = folder
    yield Path(copy.folder.name)


def checksum(file: str) -> tuple[str, Stamp]:
    """A file's SHA-256, and its stamp once it was read.

    What came from the web is kept for the readers, as a web service may never answer alike twice.
    """
    if not files.on_the_web(file):
        return stamps.read_through(file)
    copy = _Copy()
    copy.folder = scratch_folder()
    target = Path(copy.folder.name, "file")
    digest, stamp = stamps.read_through(file, target)
    copy.size = target.stat().st_size
    _keep(digest, copy)
    return digest, stamp


def _place(file: str, folder: Path) -> Path:
    return folder / posixpath.normpath(f"/{files.unsigned(file).rpartition('://')[2]}").lstrip("/")


def _download(seen: Seen, folder: Path) -> list[Path]:
    """Copy a dataset's files into a folder, in their places relative to one another."""
    targets = []
    far = files.remote(next(iter(seen.stamps)))
    for file, stamp in seen.stamps.items():
        if stamp == stamps.FOLDER or files.remote(file) != far:
            continue
        targets.append(target := _place(file, folder))
        target.parent.mkdir(parents=True, exist_ok=True)
        wanted = None if stamps.part_starts(file, stamp) else seen.digests.get(file)
        if (kept := _copies.get(wanted)) and kept.folder:
            shutil.copyfile(Path(kept.folder.name, "file"), target)
            continue
        try:
            digest, now = stamps.read_through(file, target)
        except InputError:
            watch.require(seen.only([file]))
            raise
        if digest != wanted if wanted else stamp.tag and now != stamp:
            raise watch.changed(file)
    return targets


def _seen(location: str) -> Seen:
    seen = watch.expected_or_part(location)
    return seen if seen and location in seen.stamps else Finder(ask_gdal=False).find(location)


def _version(seen: Seen) -> Hashable:
    """What tells this state of a dataset from any other."""
    return tuple(
        (file, stamp if stamp.tag else seen.digests.get(file) or object())
        for file, stamp in seen.stamps.items()
    )


@contextmanager
def _unpacked(archive: str) -> Iterator[Path]:
    seen, shown = _seen(archive), files.unsigned(archive)

    def fill(folder: Path) -> None:
        if files.remote(archive):
            with scratch_folder() as packed:
                archives.unpack(_download(seen, Path(packed)), folder, shown)
        else:
            with watch.holding(archive, seen):
                archives.unpack(list(map(Path, seen.stamps)), folder, shown)

    with cached(("unpacked", _version(seen)), fill) as folder:
        yield folder


@contextmanager
def _named(path: Path, location: str) -> Iterator[None]:
    """Make messages name the user's file in place of our copy."""
    try:
        yield
    except InputError as error:
        error.args = (str(error).replace(str(path), files.unsigned(location)),)
        raise


@contextmanager
def _path(location: str) -> Iterator[Path]:
    archive, inside = files.split(location)
    if inside is not None:
        with _unpacked(archive) as folder, _named(folder, f"{archive}!"):
            yield folder / posixpath.normpath(f"/{inside.replace(files.INSIDE, '/')}").lstrip("/")
    # GDAL would leave a .gfs file beside the user's GML.
    elif files.remote(location) or files.suffix(location) == ".gml":
        seen = _seen(location)
        with (
            cached(("fetched", _version(seen)), lambda folder: _download(seen, folder)) as folder,
            _named(_place(location, folder), location),
        ):
            yield _place(location, folder)
    else:
        with watch.unchanged(location):
            yield Path(files.filesystem(location)[1])


@contextmanager
def on_disk(location: str) -> Iterator[str]:
    """The path of a dataset with its side files, all as the run first saw them."""
    with _path(location) as path:
        archives.require_modest(path, files.unsigned(location))
        yield str(path)


@contextmanager
def opened(location: str) -> Iterator[IO[bytes]]:
    """One file's bytes as the run first saw them, without a copy unless it is in an archive."""
    if files.split(location)[1] is None:
        with watch.unchanged(location), files.opened(location) as file:
            yield file
    else:
        with on_disk(location) as path, files.opened(path) as file:
            yield file


def beside(location: str, ending: str) -> str | None:
    """The location of a dataset's side file with this ending, in any letter case."""
    own = files.name(location)
    if files.split(location)[1] is not None:
        with _path(location) as path:
            names = sorted(side.name for side in path.parent.iterdir())
    else:
        near = _seen(location).stamps
        names = [files.name(f) for f in near if f == files.renamed(location, files.name(f))]
    wanted = formats.stem(own) + ending, own.lower() + ending
    return next((files.renamed(location, name) for name in names if name.lower() in wanted), None)
