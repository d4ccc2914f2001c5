"""Tell rasters from features by what a file holds, and find the datasets inside archives."""

import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import combinations
from pathlib import Path

from lsm_cloud.errors import InputError
from lsm_cloud.io import files, formats
from lsm_cloud.io.archives import is_archive
from lsm_cloud.io.copies import on_disk
from lsm_cloud.io.gdal import bounds
from lsm_cloud.io.gdal_files import side_files
from lsm_cloud.io.identity import remembered
from lsm_cloud.io.members import Finder

RASTER, SHAPES, TABLE = "raster", "shapes", "table"
# Tiles may share their edges. Rasters that share more of their ground are different maps.
MOST_OVERLAP = 0.5
_ABOUT_THE_DATA = re.compile(r"read_?me|licen[cs]e|metadata|manifest|citation|eula", re.I)


def _geopackage_kind(location: str) -> str:
    with on_disk(location) as path:
        try:
            with closing(sqlite3.connect(f"{Path(path).as_uri()}?immutable=1", uri=True)) as tables:
                kinds = {kind for (kind,) in tables.execute("SELECT data_type FROM gpkg_contents")}
        except sqlite3.Error:
            return SHAPES
    return (
        RASTER if kinds & {"tiles", "2d-gridded-coverage"} and "features" not in kinds else SHAPES
    )


def kind(location: str) -> str | None:
    """What a file that is no archive holds: a RASTER, SHAPES, a TABLE, or None if unclear."""
    ending = files.suffix(location)
    if ending in formats.KNOWN - formats.EITHER:
        return (
            RASTER if ending in formats.RASTERS else TABLE if ending in formats.TABLES else SHAPES
        )
    if files.split(location)[1] is not None:
        with on_disk(location) as path:
            return kind(path)
    if ending == ".gpkg":
        return _geopackage_kind(location)
    if formats.starts_as_raster(head := files.head(location)):
        return RASTER
    if ending == ".txt":
        return TABLE
    if formats.starts_as_shapes(head):
        return SHAPES
    return None if side_files(location) is None else RASTER


def _datasets(folder: Path) -> Iterator[Path]:
    """The files at any depth, less side files. A Zarr store or a geodatabase counts as one."""
    found = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    ending = folder.suffix.lower()
    if ending in formats.FOLDERS and not any(path.suffix.lower() == ending for path in found):
        yield folder
    elif (folder / "hdr.adf").exists():
        yield folder / "hdr.adf"
    else:
        yield from map(Path, formats.without_side_files([str(p) for p in found if p.is_file()]))
        for inner in filter(Path.is_dir, found):
            yield from _datasets(inner)


def shape_files(path: str) -> list[str]:
    """What GDAL should open for the shapes at a path: itself, or each dataset in a folder."""
    if not Path(path).is_dir() or files.suffix(path) in formats.FOLDERS:
        return [path]
    return [str(found) for found in _likeliest(list(_datasets(Path(path))))[SHAPES]]


def _likeliest(paths: Sequence[Path]) -> dict[str, list[Path]]:
    """The datasets by kind. Notes about the data are left out wherever there is anything else."""

    def is_note(path: Path) -> bool:
        ending = path.suffix.lower()
        about = ending in formats.TABLES and _ABOUT_THE_DATA.search(path.name)
        return bool(about) or ending in (".txt", ".json") or ending not in formats.KNOWN

    kinds = {path: kind(str(path)) for path in paths}
    data = [path for path in paths if kinds[path] == RASTER or not is_note(path)]
    data = data or [path for path in paths if not _ABOUT_THE_DATA.search(path.name)] or list(paths)
    return {own: [path for path in data if kinds[path] == own] for own in (RASTER, SHAPES, TABLE)}


@dataclass(frozen=True)
class _Archive:
    """The datasets that a location picks from an archive, by their paths inside it."""

    location: str
    picked: bool
    """Whether the user has named them, so that several are all meant."""
    names: list[str]
    by_kind: dict[str, list[str]]

    def inside(self, name: str) -> str:
        return f"{self.location}{files.INSIDE}{name}"

    def lacks(self, what: str) -> InputError:
        held = f"It has: {_some(self.names)}" if self.names else "It is empty"
        return InputError(f"{files.unsigned(self.location)} holds no {what}. {held}.")

    def several(self, what: str, names: Sequence[str], also: str = "") -> InputError:
        return InputError(
            f"{files.unsigned(self.location)} holds {what}: {_some(names)}. Name the one that you "
            f"mean after `!/`, as in {files.name(self.location)}!/{names[0]}, where a pattern with "
            f"`*` works too{also}."
        )


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:10]) + (f" and {len(names) - 10:,} more" if len(names) > 10 else "")


def _open_archive(location: str) -> _Archive | None:
    archive, pattern = files.split(location)
    if pattern is None and not is_archive(archive):
        return None
    with on_disk(archive + files.INSIDE) as folder:
        root = Path(folder)
        paths = {path.relative_to(root).as_posix(): path for path in _datasets(root)}
        if pattern := (pattern or "").replace(files.INSIDE, "/").strip("/"):
            # A pattern need not repeat the folders that the files lie in.
            forms = pattern, f"*/{pattern}", f"{pattern}/*"
            named = [n for n in paths if n == pattern or any(fnmatchcase(n, f) for f in forms)]
            chosen = [paths[name] for name in ([pattern] if pattern in paths else named)]
        else:
            chosen = list(paths.values())
        by_kind = _likeliest(chosen)
        by_kind[RASTER] = _placed_rasters(root, by_kind[RASTER])
        names = {k: [p.relative_to(root).as_posix() for p in own] for k, own in by_kind.items()}
    found = _Archive(archive, bool(pattern), list(paths), names)
    if pattern and not chosen:
        raise found.lacks(f"file named {pattern}")
    return found


def _placed_rasters(root: Path, paths: list[Path]) -> list[Path]:
    """Leave out the previews that lie nowhere, and the sources of a VRT."""
    sources: set[Path] = set()
    for path in (path for path in paths if path.suffix.lower() == ".vrt"):
        own = {Path(file).resolve() for file in Finder().find(str(path)).stamps}
        if outside := sorted(file for file in own if not file.is_relative_to(root.resolve())):
            raise InputError(
                f"{path} names {outside[0]}, which is not in its archive. Unpack the archive, and "
                "give the VRT itself."
            )
        sources |= own - {path.resolve()}
    paths = [path for path in paths if path.resolve() not in sources]
    pictures = [path for path in paths if path.suffix.lower() in formats.PICTURES]
    return [path for path in paths if path not in pictures or bounds(str(path))]


def _overlap(one: Sequence[float], other: Sequence[float]) -> float:
    """The share of the smaller of two boxes that lies in the other."""
    across, up = (max(min(one[i + 2], other[i + 2]) - max(one[i], other[i]), 0) for i in (0, 1))
    return across * up / min((box[2] - box[0]) * (box[3] - box[1]) for box in (one, other))


def _tiles(archive: _Archive) -> list[str]:
    """An archive's rasters, which must be the tiles of one map unless the user has named them."""
    names = archive.by_kind[RASTER]
    if len(names) > 1 and not archive.picked:
        boxes = {name: bounds(archive.inside(name)) for name in names}
        placed = {name: box for name, box in boxes.items() if box}
        pairs = combinations(placed.values(), 2)
        if len(placed) < len(names) or any(_overlap(*pair) > MOST_OVERLAP for pair in pairs):
            raise archive.several("rasters that are not the tiles of one map", names)
    return list(map(archive.inside, names))


def rasters_in(path: str) -> list[str]:
    """The rasters that a path, glob or URL names, with each archive's in its place."""
    return [raster for location in files.expand(path) for raster in rasters_at(location)]


def rasters_at(location: str) -> list[str]:
    """The file itself, or the rasters inside it if it is an archive."""
    if not (archive := _open_archive(location)):
        return [location]
    if archive.by_kind[RASTER]:
        return _tiles(archive)
    # A grid of x, y and z under a header looks like any table.
    if grids := [file for file in map(archive.inside, archive.by_kind[TABLE]) if bounds(file)]:
        return grids
    raise archive.lacks("raster")


def features_at(location: str, layer: str | None) -> list[tuple[str, str | None]]:
    """The file itself, or the files of features inside it, with the layer to read from each.

    Several files of shapes in one archive are its layers, so they are given as its folder.
    """
    if not (archive := _open_archive(location)):
        return [(location, layer)]
    if shapes := archive.by_kind[SHAPES]:
        names = shapes if archive.picked or len(shapes) == 1 else [""]
        return [(archive.inside(name), layer) for name in names]
    if archive.by_kind[TABLE]:
        return _tables(archive, layer)
    if archive.by_kind[RASTER]:
        return [(raster, layer) for raster in _tiles(archive)]
    raise archive.lacks("points, lines or polygons")


def _tables(archive: _Archive, layer: str | None) -> list[tuple[str, str | None]]:
    names = archive.by_kind[TABLE]
    named = [name for name in names if layer in ("*", name, Path(name).name, Path(name).stem)]
    if not named and len(names) > 1 and not archive.picked:
        raise archive.several("several tables", names, ", or with the key `layer`")
    if len(names) == 1 and Path(names[0]).suffix.lower() not in (".csv", ".tsv", ".txt"):
        # The key names a sheet.
        return [(archive.inside(names[0]), None if layer == "*" else layer)]
    return [(archive.inside(name), None if named else layer) for name in named or names]


def holds_features(path: str, has_field: bool) -> bool:
    """Whether an input that could be a raster or features is features. Its `field` is a hint."""
    first = files.expand(path)[0]

    def look() -> dict[str, list[str]]:
        if archive := _open_archive(first):
            return archive.by_kind
        return {kind(first) or "": [files.name(first)]}

    plain = files.split(first)[1] is None and files.suffix(first) not in formats.ARCHIVES
    quick = plain and files.suffix(first) in formats.KNOWN
    quick &= not files.remote(first) or files.suffix(first) not in formats.EITHER
    found = look() if quick else remembered(first, "kinds", look)
    rasters, shapes, tables = (found.get(own) for own in (RASTER, SHAPES, TABLE))
    if rasters and shapes and not has_field:
        archive = _Archive(files.split(first)[0], False, [], found)
        raise archive.several("both a raster and shapes", [*rasters, *shapes])
    return bool(shapes) or (not rasters and (bool(tables) or has_field))
