"""Find an input's files on a disk, in a bucket or on the web, and tell whether they changed."""

from __future__ import annotations

import glob
import hashlib
import json
import posixpath
import re
import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, TYPE_CHECKING, Any
from urllib.parse import urljoin, urlsplit
from xml.etree import ElementTree

from lsm_cloud.errors import InputError, PassingError
from lsm_cloud.store import Store, fingerprint
from lsm_cloud.store.filesystems import open_filesystem

if TYPE_CHECKING:
    from urllib3 import Retry

RASTER_SUFFIXES = frozenset(
    {".tif", ".tiff", ".vrt", ".asc", ".sdat", ".sgrd", ".sg-grd-z", ".nc", ".nc4", ".zarr"}
    | {".img", ".hgt", ".jp2", ".bil", ".flt", ".adf", ".dem", ".dt1", ".dt2", ".grd", ".rst"}
)
FEATURE_SUFFIXES = frozenset(
    {".shp", ".zip", ".gpkg", ".geojson", ".json", ".kml", ".kmz", ".parquet", ".geoparquet"}
    | {".fgb", ".gml", ".gdb", ".tab", ".mif", ".gpx", ".dxf", ".sqlite"}
    | {".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods"}
)
# Files of the same stem that GDAL reads along with the one named.
SIDE_SUFFIXES = frozenset(
    {".dbf", ".shx", ".prj", ".cpg", ".tfw", ".wld", ".hdr", ".sgrd", ".sdat", ".dat", ".map"}
    | {".id", ".mid", ".rdc", ".aux.xml", ".vat.dbf", ".msk", "-wal"}
)
# Up to this many bytes an input is hashed on every run, and no clock is trusted.
ALWAYS_HASH = 8 << 20
# Beyond this many a remote input is not fetched whole, and the server's tag stands for it.
NEVER_FETCH = 256 << 20
RETRIES = 5


class ServerBusyError(InputError, PassingError):
    """An input whose server kept failing, through every retry."""


def remote(location: str) -> bool:
    return "://" in location and not location.startswith("file://")


def on_the_web(location: str) -> bool:
    return location.startswith(("http://", "https://"))


def unsigned(text: str) -> str:
    """A location or message without the passwords and signatures of its URLs."""
    text = re.sub(r"(://)[^/\s]*@", r"\1", text)
    return re.sub(r"(://[^\s?'\"]*)\?[^\s'\"]*", r"\1", text)


def name(location: str) -> str:
    return PurePosixPath(unsigned(location)).name


def suffix(location: str) -> str:
    return PurePosixPath(unsigned(location)).suffix.lower()


def is_raster(location: str) -> bool:
    return suffix(location) in RASTER_SUFFIXES


def is_features(location: str) -> bool:
    return suffix(location) in FEATURE_SUFFIXES


def server_failed(cause: object) -> bool:
    """Whether the message of requests or GDAL tells of a server that is busy or gives no answer."""
    busy = r"(too many|HTTP response code:) (429|50[0234])"
    silent = "Connection (refused|reset|aborted)|Failed to connect|timed out"
    return bool(re.search(f"{busy}|{silent}", str(cause)))


def unreadable(location: str, cause: object) -> InputError:
    """The error for a file that a library could not read."""
    if server_failed(cause):
        return ServerBusyError(
            f"The server of {unsigned(location)} is busy or down. Try again later."
        )
    return InputError(
        unsigned(
            f"Cannot read {unsigned(location)}: {str(cause).rstrip('. ')}. "
            "Check that the file is whole and can be reached, or fetch it again."
        )
    )


def retry_policy() -> Retry:
    from urllib3 import Retry

    passing = (429, 500, 502, 503, 504)
    return Retry(RETRIES, backoff_factor=0.25, status_forcelist=passing, allowed_methods=None)


@contextmanager
def _get(url: str) -> Iterator[Any]:
    """A response whose body is still to be read. A signed URL may refuse HEAD."""
    import requests

    with requests.Session() as session:
        session.mount(
            f"{urlsplit(url).scheme}://", requests.adapters.HTTPAdapter(max_retries=retry_policy())
        )
        headers = {"Accept-Encoding": "identity"}
        with session.get(url, stream=True, timeout=60, headers=headers) as response:
            response.raw.decode_content = True
            if response.status_code == 404:
                raise FileNotFoundError("the server answers 404, not found")
            if not response.ok:
                raise OSError(f"the server answers {response.status_code} {response.reason}")
            yield response


@contextmanager
def opened(location: str) -> Iterator[IO[bytes]]:
    try:
        if on_the_web(location):
            with _get(location) as response:
                yield response.raw
        else:
            fs, path = filesystem(location)
            with fs.open(path, "rb") as file:
                yield file
    except OSError as error:
        raise unreadable(location, error) from None


def filesystem(location: str) -> tuple[Any, str]:
    try:
        return open_filesystem(location)
    except (ValueError, ImportError) as error:
        raise InputError(unsigned(f"Cannot open {location}: {error}")) from None


def expand(location: str) -> list[str]:
    """The files that a path, glob or URL names, in a fixed order."""
    if on_the_web(location):
        return [location]
    fs, path = filesystem(location)
    try:
        paths = [path] if fs.exists(path) else sorted(fs.glob(path))
    except OSError as error:
        raise unreadable(location, error) from None
    if len(paths) > 1:
        paths = [path for path in paths if not path.lower().endswith((".xml", ".ovr", ".tfw"))]
        paths = [path for path in paths if suffix(path) not in SIDE_SUFFIXES - {".sdat"}]
    if not paths:
        what = "No file matches" if glob.has_magic(path) else "There is no file"
        raise InputError(f"{what} {unsigned(location)}. Check the path.")
    return [fs.unstrip_protocol(path) if remote(location) else path for path in paths]


def members(locations: Sequence[str]) -> list[str]:
    """Every file that reading these would touch: side files, a folder's content, VRT sources."""
    found: list[str] = []
    beside: dict[str, dict[str, list[str]]] = {}
    for location in locations:
        if on_the_web(location):
            found += _web_members(location)
        else:
            fs, path = filesystem(location)
            if fs.isdir(path):
                paths = sorted(fs.find(path))
            else:
                folder = path.rpartition("/")[0]
                if folder not in beside:
                    beside[folder] = _side_files(fs.ls(folder or "/", detail=False))
                stems = dict.fromkeys([path.lower(), path.lower().rpartition(".")[0]])
                sides = [side for stem in stems for side in beside[folder].get(stem, [])]
                paths = list(dict.fromkeys([path, *sides]))
            found += [fs.unstrip_protocol(path) if remote(location) else path for path in paths]
        if suffix(location) == ".vrt":
            found += members(_vrt_sources(location))
    return found


def download(location: str, folder: str) -> str:
    """Copy a remote file and its `members` into a folder, and give the copy's path."""

    def place(member: str) -> Path:
        return Path(folder + posixpath.normpath(f"/{unsigned(member).partition('://')[2]}"))

    for member in filter(remote, members([location])):
        place(member).parent.mkdir(parents=True, exist_ok=True)
        with opened(member) as source, place(member).open("wb") as target:
            shutil.copyfileobj(source, target, 8 << 20)
    return str(place(location))


def _side_files(paths: list[str]) -> dict[str, list[str]]:
    """The side files in a folder by what precedes their suffix, whatever the letter case."""
    by_stem: dict[str, list[str]] = {}
    for path in sorted(paths, key=str.lower):
        for ending in SIDE_SUFFIXES:
            if path.lower().endswith(ending):
                by_stem.setdefault(path.lower().removesuffix(ending), []).append(path)
    return by_stem


def _web_members(url: str) -> list[str]:
    """A web server lists no folders, so ask for the side files that the format has."""
    endings = {
        ".shp": (".shx", ".dbf", ".prj", ".cpg"),
        ".asc": (".prj",),
        ".sdat": (".sgrd", ".prj"),
    }
    if suffix(url) == ".zarr":
        raise InputError(
            f"A web server cannot list the chunks of {unsigned(url)}. "
            "Give its bucket's address, such as s3://..., or a copy on disk."
        )
    parts, found = urlsplit(url), [url]
    for ending in endings.get(suffix(url), ()):
        side = parts._replace(path=parts.path.rpartition(".")[0] + ending).geturl()
        try:
            with _get(side):
                found.append(side)
        except FileNotFoundError:
            continue
        except OSError as error:
            raise unreadable(side, error) from None
    return found


def _vrt_sources(location: str) -> list[str]:
    with opened(location) as file:
        try:
            root = ElementTree.parse(file).getroot()
        except ElementTree.ParseError as error:
            raise unreadable(location, error) from None
    sources = []
    for node in (*root.iter("SourceFilename"), *root.iter("SourceDataset")):
        # A subdataset is written DRIVER:"file":variable.
        source = re.sub(r'^\w+:"(.*)":.*$', r"\1", node.text or "")
        source = re.sub(r"^/vsi(s3|gs|az)/", r"\1://", source.removeprefix("/vsicurl/"))
        source = re.sub(r"^/vsi(?:zip|gzip|tar)/(.*?\.(?:zip|gz|tar))(/.*)?$", r"\1", source)
        if node.get("relativeToVRT") == "1":
            folder = location.rpartition("/")[0]
            source = urljoin(location, source) if on_the_web(location) else f"{folder}/{source}"
        sources += expand(source)
    if location in sources:
        raise unreadable(location, "it names itself as a source")
    return list(dict.fromkeys(sources))


@dataclass(frozen=True)
class _Stamp:
    """What a file system tells without reading a file. `tag` changes whenever the file does."""

    size: int
    tag: str | None


def _stamp(location: str) -> _Stamp:
    try:
        if on_the_web(location):
            with _get(location) as response:
                headers = response.headers
            tag = headers.get("ETag") or headers.get("Last-Modified")
            return _Stamp(int(headers.get("Content-Length", -1)), tag)
        fs, path = filesystem(location)
        if remote(location):
            info = {key.lower(): value for key, value in fs.info(path).items()}
            return _Stamp(info["size"], info.get("etag") or str(fs.ukey(path)))
        # A copy can keep the time of modification, but no program can set the time of change.
        stat = Path(path).stat()
        return _Stamp(stat.st_size, f"{stat.st_ino} {stat.st_mtime_ns} {stat.st_ctime_ns}")
    except OSError as error:
        raise unreadable(location, error) from None


def stamps(locations: Sequence[str]) -> dict[str, _Stamp]:
    """The stamp of each of the `members`, none of which may be missing, nor a main one empty."""
    files = members(locations)
    with ThreadPoolExecutor(8) as pool:
        found = dict(zip(files, pool.map(_stamp, files), strict=True))
    for location in locations:
        if location in found and found[location].size == 0:
            raise InputError(f"The file {unsigned(location)} is empty. Save or fetch it again.")
    return found


def _hash(location: str) -> str:
    with opened(location) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]


def identify(locations: Sequence[str], store: Store | None) -> str:
    """A digest of these files' content, the same wherever they are kept.

    The store remembers the digests of a large input by each file's stamp, so that an unchanged
    file is read for this purpose only once.
    """
    found = stamps(locations)
    files = list(found)
    with ThreadPoolExecutor(8) as pool:
        sizes = [stamp.size for stamp in found.values()]
        if sum(sizes) <= ALWAYS_HASH:
            return fingerprint(list(pool.map(_hash, files)))
        fetch = sum(size for file, size in zip(files, sizes, strict=True) if remote(file))
        memo = f"digests/{fingerprint([unsigned(file) for file in files])}.json"
        known = json.loads(store.read(memo)) if store and store.exists(memo) else {}
        keys = [fingerprint(unsigned(file), stamp) for file, stamp in found.items()]

        def digest(file: str, stamp: _Stamp, key: str) -> str:
            if stamp.tag is None:
                return _hash(file)
            if remote(file) and fetch > NEVER_FETCH:
                # A bucket's tag is a checksum; another server's may be only a time and a size.
                checksum = re.fullmatch(r'"?[0-9a-f]{32}(-\d+)?"?', stamp.tag)
                return fingerprint(stamp.size, stamp.tag.strip('"')) if checksum else key
            return known.get(key) or _hash(file)

        digests = list(pool.map(digest, files, found.values(), keys))
    latest = dict(zip(keys, digests, strict=True))
    if store and not store.read_only and latest != known:
        store.write(memo, json.dumps(latest).encode())
    return fingerprint(digests)
