"""The files at the top of a store, which are copies of the newest version's."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from lsm_cloud.store import Artefact, DamageError, Store
from lsm_cloud.store.checked import DONE, split
from lsm_cloud.store.checksums import crc32c
from lsm_cloud.store.versions import read_manifest, versions

PAGE, CANDIDATES = "report.html", "candidates.gpkg"
GEOTIFFS = {"susceptibility.tif": "susceptibility", "zones.tif": "zone"}
FILES = (PAGE, *GEOTIFFS, CANDIDATES)
MOST_GEOTIFF_CELLS = 100_000_000
# Says which version is shown, and gives each file's checksum as it was written.
SHOWN = "versions/shown"
# A file that `SHOWN` does not vouch for is looked for in so many of the newest versions.
VERSIONS_SEARCHED = 3
_log = logging.getLogger(__name__)


def show_newest(store: Store, anew: bool = False) -> None:
    """Copy the newest version's files to the top, unless they are there and not wanted `anew`.

    A file that someone has saved over is kept under another name.
    """
    while True:
        manifest, shown = read_manifest(store), store.read_memo(SHOWN)
        files = _files(manifest)
        there = shown.get("version") == manifest["version"] and all(store.each(store.exists, files))
        if there and not anew:
            return
        try:
            checked = zip(files, store.each(store.check, files.values()), strict=True)
            checksums = {name: f"{checksum:08x}" for name, checksum in checked}
            store.write_memo(SHOWN, {**shown, "version": None})
            list(store.each(partial(_show, store, files, shown), FILES))
        except (DamageError, OSError):
            # A later version may have let this one be pruned meanwhile.
            if manifest["version"] in versions(store):
                raise
            continue
        store.write_memo(SHOWN, {"version": manifest["version"], "checksums": checksums})
        if max(versions(store)) == manifest["version"]:
            return
        anew = False


def _show(store: Store, files: Mapping[str, str], shown: Mapping[str, Any], name: str) -> None:
    _keep_if_edited(store, name, shown)
    if name in files:
        store.copy(files[name], name)
    else:
        store.delete(name)


def differing(store: Store) -> list[str]:
    """The files at the top that are missing, or are not as the newest version wrote them."""
    manifest, shown = read_manifest(store), store.read_memo(SHOWN)
    written = shown["checksums"] if shown.get("version") == manifest["version"] else {}
    return [
        name
        for name, source in _files(manifest).items()
        if _checksum(store, name) != (written.get(name) or _checksum(store, source))
    ]


def _files(manifest: Mapping[str, Any]) -> dict[str, str]:
    return manifest["contents"].get("report", {}).get("files", {})


def _checksum(store: Store, name: str) -> str | None:
    with suppress(FileNotFoundError):
        return f"{crc32c(store.blocks(name)):08x}"
    return None


def _keep_if_edited(store: Store, name: str, shown: Mapping[str, Any]) -> None:
    present = _checksum(store, name)
    if present in (None, shown.get("checksums", {}).get(name)) or present in _written(store, name):
        return
    path = PurePosixPath(name)
    store.copy(name, kept := f"{path.stem}.edited-{present}{path.suffix}")
    _log.warning("%s had been changed, and is kept as %s.", store.address(name), kept)


def _written(store: Store, name: str) -> Iterator[str | None]:
    """The checksums that the newest versions gave a file."""
    for number in reversed(versions(store)[-VERSIONS_SEARCHED:]):
        with suppress(DamageError):
            source = _files(read_manifest(store, number)).get(name)
            if source and not _saved_through_link(store, name, source):
                yield _checksum(store, source)


def _saved_through_link(store: Store, name: str, source: str) -> bool:
    """Format 1 made hard links, so that an edit changed the artefact too, after it was finished."""
    top, done = Path(store.path(name)), Artefact(store, split(source)[0]).name(DONE)
    with suppress(FileNotFoundError):
        if store.local and top.samefile(store.path(source)):
            return top.stat().st_mtime > Path(store.path(done)).stat().st_mtime
    return False
