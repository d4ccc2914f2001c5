"""A bucket's files as GDAL reads them: by range, through the filesystem that reaches them.

GDAL takes any failure in our code for a missing file or a short read, which could pass for a
raster without its mask. So a failure is kept, and raised once GDAL has returned.
"""

import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import PurePosixPath
from typing import Any, TypeVar

from rasterio.abc import FileContainer

from lsm_cloud.io import files

T = TypeVar("T")

READ_AHEAD_BYTES = 512 << 10
# Through an opener GDAL cannot open NetCDF, and misreads text: an ASCII grid loses its decimals.
READ_WHOLE = frozenset({".asc", ".txt", ".xyz", ".grd", ".dem", ".nc", ".nc4", ".sg-grd-z"})
TEXT_DRIVERS = frozenset({"AAIGrid", "GRASSASCIIGrid", "XYZ", "GSAG", "USGSDEM", "ISG"})

_failures: ContextVar[list[Exception]] = ContextVar("failures")


def read_by_range(location: str) -> bool:
    if files.suffix(location) != ".vrt":
        return files.suffix(location) not in READ_WHOLE
    with files.opened(location) as file:
        endings = re.findall(rb'(\.\w+)(?:</source|":)', file.read().lower())
    return READ_WHOLE.isdisjoint(map(bytes.decode, endings))


@contextmanager
def failures_raised() -> Iterator[None]:
    failures: list[Exception] = []
    token = _failures.set(failures)
    try:
        yield
    finally:
        _failures.reset(token)
        if failures:
            raise failures[0] from None


def _attempt(request: Callable[[], T], otherwise: T) -> T:
    failures = _failures.get([])
    try:
        return otherwise if failures else request()
    except FileNotFoundError:
        return otherwise
    except Exception as error:
        failures.append(error)
        return otherwise


class _Ranges(io.RawIOBase):
    def __init__(self, fs: Any, path: str, size: int) -> None:
        self._fs, self._path, self._size, self._at = fs, path, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self._size)[whence]
        return self._at

    def readinto(self, buffer: Any) -> int:
        end = min(self._at + len(buffer), self._size)
        if end <= self._at:
            return 0
        data = _attempt(lambda: self._fs.cat_file(self._path, start=self._at, end=end), b"")
        buffer[: len(data)] = data
        self._at += len(data)
        return len(data)


class BucketFiles(FileContainer):
    """The `opener` of one dataset. It asks about each file once."""

    def __init__(self, fs: Any) -> None:
        self._fs = fs
        self._sizes: dict[str, int | None] = {}
        self._listings: dict[str, list[str]] = {}
        self._namesakes: dict[str, set[str]] = {}

    def found(self) -> list[str]:
        """The files that GDAL has come upon."""
        return [path for path, size in self._sizes.items() if size is not None]

    def isfile(self, path: str) -> bool:
        if path not in self._sizes:
            # rasterio tries its opener on a name that lies in no bucket.
            asked = "/" in path and not self.isdir(path)
            self._sizes[path] = _attempt(lambda: self._size(path), None) if asked else None
        return self._sizes[path] is not None

    def _surely_absent(self, path: str) -> bool:
        """Whether a listing rules out a side file. GDAL looks for ten of them, one by one."""
        for main in self.found():
            start = f"{main.rpartition('.')[0]}."
            if path.startswith(start) and files.suffix(main) in (".tif", ".tiff"):
                if main not in self._namesakes:
                    self._namesakes[main] = set()
                    folder, _, name = start.rpartition("/")
                    with suppress(PermissionError):
                        self._namesakes[main] = set(self._fs.find(folder, prefix=name))
                return main in self._namesakes[main] and path not in self._namesakes[main]
        return False

    def _size(self, path: str) -> int:
        if "s3" in self._fs.protocol and self._surely_absent(path):
            raise FileNotFoundError(path)
        try:
            return self._fs.size(path)
        except PermissionError:
            # To one who may not list, S3 answers 403 for a side file that is merely absent.
            folder, _, name = path.rpartition("/")
            if not any(self._sizes.values()) or name in self.ls(folder):
                raise
            raise FileNotFoundError(path) from None

    def isdir(self, path: str) -> bool:
        plain = "/" in path and not PurePosixPath(path).suffix
        return plain and bool(self.ls(path))

    def size(self, path: str) -> int:
        return (self.isfile(path) and self._sizes[path]) or 0

    def open(self, path: str, mode: str = "rb", **_: Any) -> io.BufferedReader:
        if not self.isfile(path):
            raise FileNotFoundError(path)
        return io.BufferedReader(_Ranges(self._fs, path, self.size(path)), READ_AHEAD_BYTES)

    def ls(self, path: str) -> list[str]:
        if path not in self._listings:
            self._listings[path] = _attempt(lambda: self._names(path), [])
        return self._listings[path]

    def _names(self, folder: str) -> list[str]:
        """The names in a folder, or none where it may not be listed."""
        try:
            found = self._fs.ls(folder, detail=False)
        except PermissionError:
            return []
        return [PurePosixPath(name).name for name in found if name != folder]

    def mtime(self, path: str) -> int:
        return 0

    def rm(self, path: str) -> None:
        raise PermissionError(path)
