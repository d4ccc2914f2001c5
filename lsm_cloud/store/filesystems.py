"""The filesystem behind a path or URL, and the URLs of its files."""

import os
import re
import threading
from contextlib import suppress
from functools import lru_cache

import fsspec

# What stands before the @ is a password, except for the container of an Azure account.
USER_INFO = re.compile(r"(?<=://)(?!(?:(?<=abfs://)|(?<=abfss://)|(?<=az://))[\w$-]+@)[^/\s]*@")

# Threads that start together would each make a client, at a fifth of a second apiece.
_connecting = threading.Lock()


def open_filesystem(url: str) -> tuple[fsspec.AbstractFileSystem, str]:
    """A path's or URL's filesystem, and its path there."""
    s3 = re.fullmatch(r"s3a?://(?:([^/]*)@)?(.*)", url, re.DOTALL)
    if not s3:
        # A cached listing would hide what workers and other runs have written since.
        return fsspec.core.url_to_fs(url, use_listings_cache=False)
    variables = [(name, os.environ[name]) for name in os.environ if name.startswith("AWS_")]
    with _connecting:
        fs = _s3(s3[1] or "", repr((os.getpid(), variables, fsspec.config.conf.get("s3"))))
    path = s3[2].rstrip("/")
    # A key may hold two slashes in a row. Where none does, they come of joining two paths.
    with suppress(OSError):
        if "//" in path and fs.glob(path):
            return fs, path
    return fs, re.sub("/+", "/", path)


@lru_cache(maxsize=16)
def _s3(access: str, settings: str) -> fsspec.AbstractFileSystem:
    """One client for all threads. New `settings` make a new one."""
    # s3fs is slow to import, and a study on a disk does not need it.
    from lsm_cloud.store.s3 import S3

    return S3(access=access)


def url_of(path: str, like: str) -> str:
    """The URL of a path on the filesystem of the URL `like`.

    fsspec's `unstrip_protocol` loses what stands beside the bucket's name: an Azure account, or
    the way by which an input's own bucket is reached.
    """
    if named := re.match(r"\w+://[^/]*@[^/]*", like):
        return f"{named[0]}/{path.partition('/')[2]}"
    protocol = like.partition("://")[0]
    if protocol in ("s3", "s3a"):
        return f"s3://{path}"
    return open_filesystem(like)[0].unstrip_protocol(path)
