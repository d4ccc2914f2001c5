"""List the files of a track, and tell which changed, without opening any."""

from __future__ import annotations

import glob
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from operator import attrgetter
from pathlib import Path
from typing import Any

from lsm_cloud.errors import InputError
from lsm_cloud.inputs import files
from lsm_cloud.store.filesystems import url_of
from lsm_cloud.tiles.parcels import Located

Box = tuple[float, float, float, float]


@dataclass(frozen=True, eq=False)
class Entry(Located):
    """A file. `tag` changes whenever it does, and `modified` sorts by time."""

    name: str
    size: int
    tag: str
    modified: str


def _local(location: str, name: str, stat: os.stat_result) -> Entry:
    tag = f"{stat.st_ino} {stat.st_mtime_ns} {stat.st_ctime_ns}"
    return Entry(location, name, stat.st_size, tag, f"{stat.st_mtime_ns:020d}")


def _walk(
    folder: str, real: str, wanted: Callable[[str], object], seen: set[str]
) -> Iterator[Entry]:
    """Unlike fsspec, this asks the disk only about the files that are wanted.

    Pairs are often linked into place, and a link may lead back up, so `real` paths are `seen` once.
    """
    if real in seen:
        return
    seen.add(real)
    with os.scandir(folder) as found:
        items = [item for item in found if not item.name.startswith((".", "__MACOSX"))]
    for item in items:
        try:
            if item.is_dir():
                own = os.path.realpath(item) if item.is_symlink() else f"{real}{os.sep}{item.name}"
                yield from _walk(item.path, own, wanted, seen)
            elif wanted(item.name):
                yield _local(item.path, item.name, item.stat())
        except FileNotFoundError:
            # Withdrawn, or renamed at the end of its upload, since the folder was read.
            continue


def _remote(location: str, info: dict[str, Any]) -> Entry:
    info = {key.lower(): value for key, value in info.items()}
    times = (info.get(key) for key in ("lastmodified", "last_modified", "mtime", "created"))
    modified = str(next(filter(None, times), ""))
    return Entry(location, files.name(location), info["size"], info.get("etag", modified), modified)


def in_folder(location: str, wanted: Callable[[str], object]) -> list[Entry]:
    """The files with `wanted` names at any depth of a folder, or of what a glob matches."""
    if files.on_the_web(location):
        raise InputError(
            f"A web server cannot list {files.unsigned(location)}. Give a folder, a bucket's "
            "address such as s3://..., or a catalogue under `stac`."
        )
    fs, path = files.filesystem(location)
    found: list[Entry] = []
    try:
        roots = [path] if fs.exists(path) else fs.glob(path) if glob.has_magic(path) else []
        for root in roots:
            if files.remote(location):
                listed = fs.find(root, detail=True).items()
                entries = (_remote(url_of(name, location), info) for name, info in listed)
                found += [e for e in entries if wanted(e.name) and not e.name.startswith(".")]
            elif Path(root).is_dir():
                found += _walk(root, os.path.realpath(root), wanted, set())
            elif wanted(Path(root).name):
                found.append(_local(root, Path(root).name, Path(root).stat()))
    except OSError as error:
        raise files.unreadable(location, error) from None
    if not roots:
        raise InputError(f"There is nothing at {files.unsigned(location)}. Check the path.")
    return sorted({entry.location: entry for entry in found}.values(), key=attrgetter("location"))


def side_files(location: str) -> dict[str, str]:
    """Find MintPy's `mask` and `geometry` for a velocity, or a raster's ROI_PAC `header`."""
    if files.on_the_web(location):
        return {}
    folder, name = location.rpartition("/")[0], files.name(location)
    places = {"header": f"{location}.rsc"}
    if files.suffix(location) == ".h5":
        geocoded = name.startswith("geo_")
        places = {
            "mask": f"{folder}/{'geo_' * geocoded}maskTempCoh.h5",
            "geometry": f"{folder}/{'geo_geometryRadar' if geocoded else 'inputs/geometryGeo'}.h5",
        }
        if not _exists(places["geometry"]):
            places["geometry"] = f"{folder}/geometryGeo.h5"
    return {role: place for role, place in places.items() if _exists(place)}


def _exists(location: str) -> bool:
    fs, path = files.filesystem(location)
    return fs.exists(path)


def in_catalogue(
    address: str,
    collection: str | None,
    when: str | None,
    box: Box,
    wanted: Callable[[str], object],
    locate: Callable[[str], str],
) -> list[Entry]:
    """The assets with `wanted` names of the STAC items that touch a box in degrees.

    A catalogue's own word that an asset has changed spares a request for each.
    """
    from lsm_cloud.inputs.stac import find_items, locations

    found = {}
    for item in find_items(address, collection, when, box):
        for asset in item.assets.values():
            href, given = asset.get_absolute_href() or asset.href, asset.extra_fields
            if not wanted(name := files.name(href)):
                continue
            said = {**item.properties, **given}
            modified = str(said.get("updated") or said.get("created") or "")
            tag = f"{item.id} {modified} {given.get('file:checksum')}"
            entry = Entry(href, name, given.get("file:size", -1), tag, modified)
            on_disk = not files.remote(href) and Path(href).is_file()
            found[files.unsigned(href)] = (
                _local(href, name, Path(href).stat()) if on_disk else entry
            )
    entries = [entry for _, entry in sorted(found.items())]
    reached = locations([entry.location for entry in entries], locate)
    return [replace(entry, location=to) for entry, to in zip(entries, reached, strict=True)]
