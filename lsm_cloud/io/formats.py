"""What a file's name and first bytes say about its format."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

PICTURES = frozenset({".png", ".jpg", ".jpeg"})
RASTERS = PICTURES | frozenset(
    {".tif", ".tiff", ".vrt", ".asc", ".sdat", ".sgrd", ".sg-grd-z", ".nc", ".nc4", ".zarr"}
    | {".img", ".hgt", ".jp2", ".bil", ".bip", ".bsq", ".flt", ".adf", ".dem", ".dt0", ".dt1"}
    | {".dt2", ".grd", ".rst", ".xyz", ".h5"}
)
SHAPES = frozenset(
    {".shp", ".gpkg", ".geojson", ".json", ".kml", ".parquet", ".geoparquet", ".fgb", ".gml"}
    | {".gdb", ".tab", ".mif", ".gpx", ".dxf", ".sqlite"}
)
TABLES = frozenset({".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods"})
# These may hold a raster instead.
EITHER = frozenset({".txt", ".gpkg"})
# These are folders.
FOLDERS = frozenset({".zarr", ".gdb"})
COMPRESSED = frozenset({".gz", ".bz2", ".xz"})
ARCHIVES = COMPRESSED | {".zip", ".kmz", ".tar", ".tgz"}
KNOWN = RASTERS | SHAPES | TABLES | ARCHIVES

_RASTER_HEAD = re.compile(
    rb"II[*+]\0|MM\0[*+]|CDF[\1\2\5]|\x89HDF|EHFA|DS[ABR][AB]\s"
    rb"|(?:[ \t]*(?:[-+.\deE]+[ \t,;]+){2}[-+.\deE]+[ \t]*\r?\n){2}"
    rb"|(\xef\xbb\xbf)?\s*(?i:(ncols|nrows|[xy]llc\w+|cellsize)[ \t]+[-\d]|north:\s*[-\d])"
)
_SHAPES_HEAD = re.compile(rb"PAR1|fgb|(\xef\xbb\xbf)?\s*(\{|<.*?(FeatureCollection|<kml))", re.S)


def starts_as_raster(head: bytes) -> bool:
    return bool(_RASTER_HEAD.match(head))


def starts_as_shapes(head: bytes) -> bool:
    return bool(_SHAPES_HEAD.match(head))


def plain_name(name: str) -> str:
    """A file's name or path in lower case, without the ending of its compression."""
    stem, dot, ending = name.lower().rpartition(".")
    return stem if dot + ending in COMPRESSED else name.lower()


def plain_suffix(name: str) -> str:
    return PurePosixPath(plain_name(name)).suffix


def stem(name: str) -> str:
    """What a file's side files start with: `dem` for DEM.tif and for dem.tif.gz."""
    return plain_name(name).removesuffix(plain_suffix(name))


def stems(name: str) -> Iterator[str]:
    """The `stem` of each file to which this one could be a side file."""
    name = name.lower()
    return (name[: dot.start()] for dot in re.finditer(r"\.(?!.*/)", name))


def without_side_files(paths: Sequence[str]) -> list[str]:
    """The paths that are datasets: all but those that only share the name of one."""
    taken = {stem(path) for path in paths if plain_suffix(path) in KNOWN}

    def is_side_file(path: str) -> bool:
        if (ending := plain_suffix(path)) in (".xml", ".prj", ".hdr", ".sgrd"):
            return True
        return ending not in KNOWN and not taken.isdisjoint(stems(path))

    return [path for path in paths if not is_side_file(path)]
