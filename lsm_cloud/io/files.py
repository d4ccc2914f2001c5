"""Name, find and open an input's files on a disk, in a bucket or on the web."""

import errno
import glob
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from tempfile import gettempdir
from typing import IO, Any
from urllib.parse import urlsplit

import requests
import urllib3

from lsm_cloud.errors import InputError, PassingError
from lsm_cloud.io import formats
from lsm_cloud.io.signing import signed
from lsm_cloud.store.filesystems import USER_INFO, open_filesystem, url_of

# Stands between an archive and a file inside it, as in dem.zip!/tiles/a.tif.
INSIDE = "!/"
RETRIES = 5


class ServerBusyError(InputError, PassingError):
    """An input whose server kept failing, through every retry."""


class NoRoomError(InputError, PassingError):
    """An input for whose copy the disk is too full."""


def remote(location: str) -> bool:
    return "://" in location and not location.startswith("file://")


def on_the_web(location: str) -> bool:
    return location.startswith(("http://", "https://"))


def unsigned(text: str) -> str:
    """A location or message without the passwords and signatures of its URLs."""
    text = USER_INFO.sub("", text)
    return re.sub(r"(://[^\s?'\"]*)\?(?:(?!!/)[^\s'\"])*", r"\1", text)


def name(location: str) -> str:
    return PurePosixPath(unsigned(location)).name


def suffix(location: str) -> str:
    return PurePosixPath(unsigned(location)).suffix.lower()


def split(location: str) -> tuple[str, str | None]:
    """The archive and the path inside it, or else the location and None."""
    for mark in re.finditer(INSIDE, location):
        archive = location[: mark.start()]
        if remote(archive) or not Path(f"{archive}!").is_dir():
            return archive, location[mark.end() :]
    return location, None


def decompressed(location: str) -> str | None:
    """The location of the one file inside a .gz or the like; None for any other file."""
    own = name(location)
    if suffix(own) not in formats.COMPRESSED or formats.plain_suffix(own) == ".tar":
        return None
    return location + INSIDE + own.rpartition(".")[0]


def renamed(location: str, new_name: str) -> str:
    """The location of another file in the same folder."""
    if not on_the_web(location) or INSIDE in location:
        return "".join(location.rpartition("/")[:2]) + new_name
    parts = urlsplit(location)
    return parts._replace(path=f"{parts.path.rpartition('/')[0]}/{new_name}").geturl()


def server_failed(cause: object) -> bool:
    """Whether the message of requests or GDAL tells of a server that is busy or gives no answer."""
    busy = r"(too many|HTTP response code:) (429|50[0234])"
    silent = "Connection (refused|reset|aborted)|Failed to connect|timed out"
    return bool(re.search(f"{busy}|{silent}", str(cause)))


def unreadable(location: str, cause: object) -> InputError:
    """The error for a file that a library could not read."""
    if isinstance(cause, OSError) and cause.errno in (errno.ENOSPC, errno.EDQUOT):
        return NoRoomError(
            f"There is no room in {gettempdir()} to fetch or unpack {unsigned(location)}. "
            "Make some, or name another folder in the variable TMPDIR."
        )
    if server_failed(cause):
        return ServerBusyError(
            f"The server of {unsigned(location)} is busy or down. Try again later."
        )
    shown, why = unsigned(location), unsigned(str(cause)).rstrip(". ")
    refused = re.search(r"(answers|HTTP response code:) 40[139]", why)
    if remote(location) and (refused or isinstance(cause, PermissionError)):
        return InputError(
            f"The server refuses access to {shown}: {why}. "
            "Check the address, and its credentials or signature."
        )
    return InputError(
        f"Cannot read {shown}: {why}. "
        "Check that the file is whole and can be reached, or fetch it again."
    )


def retry_policy() -> urllib3.Retry:
    passing = (429, 500, 502, 503, 504)
    return urllib3.Retry(
        RETRIES, backoff_factor=0.25, status_forcelist=passing, allowed_methods=None
    )


@contextmanager
def get(url: str) -> Iterator[Any]:
    """Request a URL, and leave its body unread. GET is used since a signed URL may refuse HEAD."""
    with requests.Session() as session:
        retrying = requests.adapters.HTTPAdapter(max_retries=retry_policy())
        session.mount(f"{urlsplit(url).scheme}://", retrying)
        headers = {"Accept-Encoding": "identity"}
        with session.get(signed(url), stream=True, timeout=60, headers=headers) as response:
            response.raw.decode_content = True
            if response.status_code == 404:
                raise FileNotFoundError("the server answers 404, not found")
            if not response.ok:
                kind = PermissionError if response.status_code < 500 else OSError
                raise kind(f"the server answers {response.status_code} {response.reason}")
            try:
                yield response
            except urllib3.exceptions.HTTPError as error:
                raise ConnectionError(f"Connection aborted: {error}") from None


@contextmanager
def opened(location: str) -> Iterator[IO[bytes]]:
    """Open a file as it is now. A reader of an input takes `copies.on_disk` instead."""
    try:
        if on_the_web(location):
            with get(location) as response:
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


def head(location: str) -> bytes:
    """The first bytes of a file, which tell its format."""
    if on_the_web(location):
        with opened(location) as file:
            return file.read(1024)
    fs, path = filesystem(location)
    try:
        return b"" if fs.isdir(path) else fs.cat_file(path, start=0, end=1024)
    except OSError as error:
        raise unreadable(location, error) from None


def expand(location: str) -> list[str]:
    """The files that a path, glob or URL names, in a fixed order. No archive is opened."""
    location, inside = split(location)
    tail = "" if inside is None else INSIDE + inside
    if on_the_web(location):
        return [location + tail]
    fs, path = filesystem(location)
    try:
        paths = [path] if fs.exists(path) else sorted(fs.glob(path))
    except OSError as error:
        raise unreadable(location, error) from None
    if len(paths) > 1:
        paths = formats.without_side_files(paths)
    if not paths:
        what = "No file matches" if glob.has_magic(path) else "There is no file"
        raise InputError(f"{what} {unsigned(location)}. Check the path.")
    return [(url_of(path, location) if remote(location) else path) + tail for path in paths]


@dataclass(frozen=True)
class Located:
    """The base of whatever names a file or folder that a task opens.

    If only the client has the file, the worker finds the URL of a copy in `location`.
    """

    location: str
