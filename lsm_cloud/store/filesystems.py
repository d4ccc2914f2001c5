"""The filesystem behind a path or URL."""

from __future__ import annotations

import fsspec


def open_filesystem(url: str) -> tuple[fsspec.AbstractFileSystem, str]:
    """A path's or URL's filesystem, and its path there. s3fs serves S3 where it has settings."""
    if url.startswith(("s3://", "s3a://")) and not fsspec.config.conf.get("s3"):
        from lsm_cloud.store.s3 import S3

        return S3(), S3._strip_protocol(url)
    # A cached listing would hide what workers and other runs have written since.
    return fsspec.core.url_to_fs(url, use_listings_cache=False)
