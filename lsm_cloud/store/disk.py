"""Files that appear whole, as a bucket's objects do, and that outlast a power cut."""

import errno
import os
import random
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PARTIAL, CLAIM = ".partial", ".claim"
_names = random.Random()


def _beside(path: str) -> str:
    """A private name beside a file's: unlike a bucket, a disk shows a write half done."""
    folder, _, name = path.rpartition("/")
    return f"{folder}/.{name}.{_names.getrandbits(96):x}{os.getpid():x}{PARTIAL}"


def write_file(path: str, parts: Iterable[bytes | memoryview]) -> None:
    """Put these bytes in the place of a file, whose folder must exist."""
    staged = _beside(path)
    try:
        # With its size stated, the buffer needs no questions to the system.
        with open(staged, "wb", buffering=4096) as file:  # noqa: PTH123
            file.writelines(parts)
        os.replace(staged, path)  # noqa: PTH105
    except BaseException:
        with suppress(OSError):
            Path(staged).unlink()
        raise


@contextmanager
def replacing(path: str, durable: bool = False) -> Iterator[Path]:
    """Give a private file to fill, which then takes the place of `path`.

    If `durable`, a power cut leaves either the old file or the whole new one.
    """
    staged = Path(_beside(path))
    staged.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield staged
        if durable:
            flush(staged)
        staged.replace(path)
        if durable:
            flush(staged.parent)
    finally:
        staged.unlink(missing_ok=True)


def create_file(path: str, data: bytes) -> bool:
    """Write a durable file only if it is absent, and say whether it now holds these bytes.

    Not every disk has hard links, but none renames a folder onto one that holds a file. So writers
    race to rename a folder with their bytes, and each copies the winner's bytes into place, in case
    the winner dies.
    """
    file, own = Path(path), Path(_beside(path))
    claim = file.with_name(f".{file.name}{CLAIM}")
    if file.exists():
        return False
    try:
        with replacing(f"{own}/data", durable=True) as staged:
            staged.write_bytes(data)
        try:
            own.rename(claim)
        except OSError:
            if not (claim.exists() or file.exists()):
                raise
        with suppress(FileNotFoundError):
            # A claim goes only once the file is there, so one read before that is the first.
            first = (claim / "data").read_bytes()
            if not file.exists():
                with replacing(path, durable=True) as staged:
                    staged.write_bytes(first)
    finally:
        shutil.rmtree(own, ignore_errors=True)
    shutil.rmtree(claim, ignore_errors=True)
    return file.read_bytes() == data


def flush(path: str | Path) -> None:
    """Wait until a file's bytes, or the names in a folder, are on the disk itself."""
    windows = sys.platform == "win32"
    if windows and Path(path).is_dir():
        return
    try:
        descriptor = os.open(path, os.O_RDWR if windows else os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        # Another run's private file may be gone, and some network disks flush no folder.
        if error.errno not in (errno.ENOENT, errno.EINVAL, errno.ENOTSUP):
            raise


def flush_tree(folder: str) -> None:
    """Flush a folder and all that it holds."""
    for parent, _, names in os.walk(folder, topdown=False):
        for name in names:
            flush(f"{parent}/{name}")
        flush(parent)
