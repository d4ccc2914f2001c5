"""Unpack zip, tar and compressed files, and refuse one that grows out of all proportion."""

import bz2
import gzip
import lzma
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any

from lsm_cloud.errors import InputError
from lsm_cloud.io import files, formats

# An archive may unpack to this many bytes, or to so many times its size. Tables shrink tenfold.
ANY_SIZE, MOST_GROWTH = 200e6, 30
# Rasters and dBase tables shrink further and are read in parts, so their bytes count for less.
IN_PARTS, WEIGHT_IN_PARTS = formats.RASTERS - {".vrt"} | {".dbf", ".ovr", ".ige", ".rrd"}, 0.25
# What each file costs beyond its bytes, so that a million empty ones are refused too.
BYTES_A_FILE = 4096
MOST_NESTED = 3
# Formats that are a zip within, which their own readers unpack.
ZIPPED_WITHIN = (".xlsx", ".xlsm", ".ods", ".sg-grd-z")

_DECOMPRESSORS: dict[bytes, Callable[[Path], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZ": bz2.open,
    b"\xfd7": lzma.open,
}
_DAMAGE = zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, zlib.error, lzma.LZMAError


def is_archive(location: str) -> bool:
    """A download's address may have no suffix, and then its first bytes tell."""
    if (ending := files.suffix(location)) in (".7z", ".rar"):
        raise InputError(
            f"{files.unsigned(location)} is a {ending[1:]} archive, which cannot be read. "
            "Unpack it, or pack it again as a zip."
        )
    if ending in formats.KNOWN:
        return ending in formats.ARCHIVES
    return files.head(location).startswith((b"PK\3\4", b"\x1f\x8b\x08"))


class _Allowance:
    """The bytes that one download may unpack to, with all the archives inside it."""

    def __init__(self, shown: str, packed: int) -> None:
        self._shown, self._packed = shown, packed
        self._left, self._unpacked = max(ANY_SIZE, MOST_GROWTH * packed), 0

    def spend(self, name: str, size: int) -> None:
        self._unpacked += size
        self._left -= size * (WEIGHT_IN_PARTS if files.suffix(name) in IN_PARTS else 1)
        if self._left < 0:
            raise InputError(
                f"{self._shown} is {self._packed / 1e6:,.1f} MB, but expands to "
                f"{self._unpacked / 1e6:,.0f} MB or more, which is too large for an archive of its "
                "size. If you trust it, unpack it yourself and give the file inside."
            )

    def spend_on(self, members: Sequence[zipfile.ZipInfo]) -> None:
        """Count members by their stated sizes, beyond which Python's zipfile gives nothing."""
        for member in members:
            self.spend(member.filename, member.file_size + BYTES_A_FILE)


@contextmanager
def _damage_named(shown: str) -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, EOFError, UnicodeError, FileExistsError, NotADirectoryError) as error:
        raise files.unreadable(shown, f"it is cut short, damaged or no archive ({error})") from None
    except RuntimeError as error:
        raise InputError(
            f"Cannot unpack {shown}: {error}. Unpack it yourself, and give the file inside."
        ) from None
    except OSError as error:
        raise files.unreadable(shown, error) from None


def require_in_proportion(archive: zipfile.ZipFile, size: int, shown: str) -> None:
    """Refuse a zip of this size whose members state far too many bytes."""
    _Allowance(shown, size).spend_on(archive.infolist())


def require_modest(path: Path, shown: str) -> None:
    """Refuse a spreadsheet that would expand too far in its reader's memory."""
    if path.suffix.lower() in ZIPPED_WITHIN and zipfile.is_zipfile(path):
        with _damage_named(shown), zipfile.ZipFile(path) as archive:
            require_in_proportion(archive, path.stat().st_size, shown)
            # Other readers go on past the size that a member states.
            if damaged := archive.testzip():
                raise zipfile.BadZipFile(damaged)


def unpack(paths: Sequence[Path], folder: Path, shown: str) -> None:
    """Put the content of an archive, and the side files that follow it, into a folder.

    An archive inside becomes a folder of its name, and a compressed file loses its ending.
    """
    allowance = _Allowance(shown, sum(path.stat().st_size for path in paths))
    with _damage_named(shown):
        for path in paths:
            if path == paths[0] or path.suffix.lower() in formats.COMPRESSED:
                _unpack(path, folder, allowance, 1)
            else:
                shutil.copyfile(path, folder / path.name)


def _unpack(path: Path, folder: Path, allowance: _Allowance, depth: int) -> None:
    if depth > MOST_NESTED:
        raise RuntimeError(f"it has archives inside archives, more than {MOST_NESTED} deep")
    for name, source, counted in _members(path, allowance):
        # No name leads out of the folder, and those that macOS adds are left out.
        parts = [part for part in name.replace("\\", "/").split("/") if part not in ("", ".", "..")]
        if not parts or any(part.startswith(("._", "__MACOSX")) for part in parts):
            continue
        target = folder.joinpath(*parts)
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("wb") as file:
            while block := source.read(1 << 20):
                allowance.spend(name, 0 if counted else len(block))
                file.write(block)
        if target.suffix.lower() in formats.ARCHIVES:
            packed = folder / f"._{depth}" / target.name
            packed.parent.mkdir(exist_ok=True)
            target.rename(packed)
            _unpack(packed, target if _holds_many(packed) else target.parent, allowance, depth + 1)
            packed.unlink()


def _is_tar(path: Path) -> bool:
    return formats.plain_suffix(path.name) in (".tar", ".tgz")


def _holds_many(path: Path) -> bool:
    return _is_tar(path) or path.suffix.lower() not in formats.COMPRESSED


def _members(path: Path, allowance: _Allowance) -> Iterator[tuple[str, IO[bytes], bool]]:
    """Each file's name and content, and whether the allowance has counted it already."""
    with path.open("rb") as file:
        start = file.read(2)
    # A Zarr store or a geodatabase is often zipped from within its folder.
    stem = PurePosixPath(path.stem)
    prefix = f"{stem}/" if stem.suffix.lower() in formats.FOLDERS else ""
    if _is_tar(path):
        with tarfile.open(path, "r|*") as tar:
            for entry in tar:
                allowance.spend(entry.name, entry.size + BYTES_A_FILE)
                if entry.isfile() and (content := tar.extractfile(entry)):
                    yield prefix + entry.name, content, True
    elif path.suffix.lower() in formats.COMPRESSED or start in _DECOMPRESSORS:
        # A browser may have decompressed it, and kept the name.
        with _DECOMPRESSORS.get(start, lambda plain: plain.open("rb"))(path) as content:
            yield path.stem, content, False
    else:
        with zipfile.ZipFile(path) as archive:
            allowance.spend_on(archive.infolist())
            for member in archive.infolist():
                if not member.filename.endswith(("/", "\\")):
                    with archive.open(member) as content:
                        yield prefix + member.filename, content, True
