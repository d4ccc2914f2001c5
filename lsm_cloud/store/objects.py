"""A folder or bucket of named objects, each of which appears whole or not at all."""

import errno
import mmap
import os
import re
import shutil
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import copy_context
from dataclasses import astuple, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import fsspec
from fsspec.implementations.local import LocalFileSystem

from lsm_cloud.errors import InputError, StoreError, StoreUnavailableError, passing
from lsm_cloud.store import disk
from lsm_cloud.store.checksums import Buffer
from lsm_cloud.store.filesystems import open_filesystem, url_of

T = TypeVar("T")

REQUESTS_AT_ONCE = 32
# A smaller file is quicker to read than to map.
MAPPED_BYTES = 1 << 17
BLOCK_BYTES = 1 << 23


class ReadOnlyError(StoreError):
    """A read-only store was asked to write, which tells `lsm check` that work is out of date."""


def _short_of_files(descriptor: int) -> bool:
    """Whether half of the files that the process may open are open. Each mapping holds one."""
    return sys.platform != "win32" and 0 < os.sysconf("SC_OPEN_MAX") < 2 * descriptor


@dataclass(frozen=True)
class Objects:
    """Objects under `url`: an absolute path, or any URL that fsspec opens."""

    url: str
    read_only: bool = False

    def __post_init__(self) -> None:
        # The URL is printed, and is sent to every worker.
        if re.search(r"://([^/]*:.*@|.*\?)", self.url):
            raise InputError(
                "The URL of the `store` holds a password or a signature. Give the bare URL, and "
                "put the credentials in the environment, such as AWS_ACCESS_KEY_ID."
            )

    def __reduce__(self) -> tuple[Any, ...]:
        # Each process makes its own filesystem, from its own credentials.
        return type(self), astuple(self)

    @cached_property
    def _location(self) -> tuple[fsspec.AbstractFileSystem, str]:
        try:
            fs, root = open_filesystem(self.url)
        except (ValueError, ImportError) as error:
            raise InputError(f"Cannot open the store {self.url}: {error}") from None
        if isinstance(fs, LocalFileSystem) and fs.isfile(root):
            raise InputError(f"The store {self.url} is a file. Give a folder for the results.")
        return fs, root.rstrip("/")

    @property
    def fs(self) -> fsspec.AbstractFileSystem:
        return self._location[0]

    @property
    def local(self) -> bool:
        return isinstance(self.fs, LocalFileSystem)

    def path(self, name: str) -> str:
        return f"{self._location[1]}/{name}"

    def address(self, name: str) -> str:
        """The path or URL by which a user or another library opens an object."""
        return self.path(name) if self.local else url_of(self.path(name), self.url)

    def exists(self, name: str) -> bool:
        with suppress(FileNotFoundError, NotADirectoryError), self._reading():
            self.fs.size(self.path(name))
            return True
        return False

    def names(self, folder: str) -> list[str]:
        """The names directly inside a folder, which need not exist."""
        with suppress(FileNotFoundError), self._reading():
            paths = self.fs.ls(self.path(folder), detail=False)
            return sorted(path.rstrip("/").rsplit("/", 1)[-1] for path in paths)
        return []

    def listing(self, folder: str) -> list[str]:
        """The names of the whole objects in a folder at any depth, relative to it."""
        root = self.path(folder)
        with self._reading():
            if self.local:
                walked = ((parent.replace(os.sep, "/"), own) for parent, _, own in os.walk(root))
                paths = [f"{parent}/{name}" for parent, own in walked for name in own]
            else:
                paths = self.fs.find(root)
        return sorted(path[len(root) + 1 :] for path in paths if not path.endswith(disk.PARTIAL))

    def size(self, folder: str) -> int:
        """The bytes in a folder, at any depth."""
        with self._reading():
            found = self.fs.find(self.path(folder), detail=True)
        return sum(info["size"] for info in found.values())

    def read(self, name: str) -> bytes:
        with self._reading():
            if self.local:
                # fsspec's handling of the path costs as much as reading a small tile.
                with open(self.path(name), "rb", buffering=0) as file:  # noqa: PTH123
                    return file.read()
            return self.fs.cat_file(self.path(name))

    def blocks(self, name: str) -> Iterator[bytes]:
        """An object of any size, a block at a time."""
        with self._reading(), self.fs.open(self.path(name), "rb") as file:
            while block := file.read(BLOCK_BYTES):
                yield block

    def view(self, name: str) -> Buffer:
        """Read a large object. From a disk it is mapped into memory, and not copied."""
        if not self.local:
            return Objects.read(self, name)
        with self._reading(), open(self.path(name), "rb", buffering=0) as file:  # noqa: PTH123
            if os.fstat(file.fileno()).st_size < MAPPED_BYTES or _short_of_files(file.fileno()):
                return file.read()
            if sys.platform != "linux":
                return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            # Or its pages would arrive during the checksum, for which all other threads wait.
            # Before Python 3.12 they wait for this call as well.
            return mmap.mmap(file.fileno(), 0, mmap.MAP_SHARED | mmap.MAP_POPULATE, mmap.PROT_READ)

    def read_all(self, names: Iterable[str]) -> list[bytes | None]:
        """Read many objects at once, with None for any that is absent."""
        return list(self.each(self._read_if_there, names))

    def write(self, name: str, *parts: bytes | memoryview) -> None:
        """Store the parts, one after another, as one object."""
        with self._writing():
            if not self.local:
                self.fs.pipe_file(self.path(name), b"".join(parts))
                return
            # Most folders are there already, and each call to the system lets other threads in.
            with suppress(FileNotFoundError):
                disk.write_file(self.path(name), parts)
                return
            # A racing run may clear a folder of receipts just as one is written into it.
            for forgiven in ([FileNotFoundError], [FileNotFoundError], []):
                with suppress(*forgiven):
                    Path(self.path(name)).parent.mkdir(parents=True, exist_ok=True)
                    disk.write_file(self.path(name), parts)
                    return

    def write_all(self, objects: Mapping[str, bytes]) -> None:
        list(self.each(lambda pair: self.write(*pair), objects.items()))

    def create(self, name: str, data: bytes) -> bool:
        """Write an object only if it is absent, and say whether it now holds these bytes."""
        with self._writing():
            if self.local:
                return disk.create_file(self.path(name), data)
            try:
                self.fs.pipe_file(self.path(name), data, mode="create")
            except OSError:
                # Filesystems differ in how they report a lost race.
                if not self.exists(name):
                    raise
                return False
        return True

    def upload(self, file: Path, name: str, share: bool = False) -> None:
        """Store a file of any size without holding it in memory.

        With `share`, which is for a file that nobody edits, a disk holds its bytes only once.
        """
        with self._writing():
            if self.local:
                with disk.replacing(self.path(name)) as staged:
                    if share:
                        with suppress(OSError):
                            os.link(file, staged)
                    if not staged.exists():
                        shutil.copyfile(file, staged)
            else:
                self.fs.put_file(str(file), self.path(name))

    def copy(self, source: str, name: str) -> None:
        """Copy an object as it is stored. A power cut leaves the old one or the whole copy."""
        with self._writing():
            if self.local:
                with disk.replacing(self.path(name), durable=True) as staged:
                    shutil.copyfile(self.path(source), staged)
            else:
                self.fs.cp_file(self.path(source), self.path(name))

    def flush(self, names: Iterable[str]) -> None:
        """Make these folders outlast a power cut, as a bucket's objects do from the start."""
        if not self.local:
            return
        names = list(names)
        folders = map(Path, {name.rpartition("/")[0] for name in names})
        above = {up for folder in folders for up in (folder, *folder.parents)}
        # A disk serves many waiting flushes with one commit.
        with self._writing(), ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
            list(pool.map(disk.flush_tree, map(self.path, names)))
            list(pool.map(disk.flush, map(self.path, map(str, above))))

    def delete(self, name: str) -> None:
        """Remove an object or a whole folder, if it is there."""
        with self._writing(), suppress(FileNotFoundError):
            try:
                self.fs.rm(self.path(name), recursive=True)
            except OSError as error:
                # A task that ran twice may still be writing its receipt into the folder.
                if error.errno != errno.ENOTEMPTY:
                    raise

    def each(
        self, request: Callable[[Any], T], items: Iterable[Any], at_once: int = REQUESTS_AT_ONCE
    ) -> Iterator[T]:
        """Yield `request(item)` for each item in order. A bucket is asked several at once."""
        items = list(items)
        if self.local or len(items) < 2:
            yield from map(request, items)
            return
        with ThreadPoolExecutor(at_once) as pool:
            waiting: deque[Future[T]] = deque()
            for item in items:
                if len(waiting) == at_once:
                    yield waiting.popleft().result()
                waiting.append(pool.submit(copy_context().run, request, item))
            while waiting:
                yield waiting.popleft().result()

    def require_writable(self) -> None:
        if self.read_only:
            raise ReadOnlyError(f"The store {self.url} is open for reading only.")

    def _read_if_there(self, name: str) -> bytes | None:
        with suppress(FileNotFoundError, NotADirectoryError):
            return self.read(name)
        return None

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (FileNotFoundError, NotADirectoryError):
            raise
        except OSError as error:
            raise self._failure("read", error) from error

    @contextmanager
    def _writing(self) -> Iterator[None]:
        self.require_writable()
        try:
            yield
        except OSError as error:
            raise self._failure("write to", error) from error

    def _failure(self, verb: str, error: OSError) -> StoreError:
        kind = StoreUnavailableError if passing(error) else StoreError
        return kind(f"Cannot {verb} the store {self.url}: {error.strerror or error}.")
