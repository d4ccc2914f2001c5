"""Find every file that is read for a dataset: side files, a folder's content, a VRT's sources."""

import threading
from collections.abc import Callable, Mapping, Sequence
from functools import cache

from lsm_cloud.errors import InputError
from lsm_cloud.geo.grid import Window
from lsm_cloud.io import files, formats, stamps, vrt
from lsm_cloud.io.gdal_files import side_files
from lsm_cloud.io.watch import Seen, ask_each, namesakes
from lsm_cloud.store import fingerprint
from lsm_cloud.store.filesystems import url_of

# What we read beside a raster ourselves. GDAL is asked for the rest.
BESIDE_RASTERS = (".prj", ".rsc", ".xml", ".vat.dbf", ".vat.cpg")
# pyogrio has no call that asks GDAL for the files of a vector format.
VECTOR_PARTS = {
    ".shp": (".shx", ".dbf", ".prj", ".cpg"),
    ".tab": (".dat", ".map", ".id", ".dbf"),
    ".mif": (".mid",),
    ".gml": (".xsd", ".gfs"),
    ".gpkg": ("-wal", ".aux.xml"),
    ".sqlite": ("-wal",),
}
# GDAL reads no deeper.
MOST_NESTED_VRTS = 31


class Finder:
    """One look at some datasets, which asks about each file and folder once.

    GDAL is asked only what `known` does not give, such as the `answers` of an earlier look. Without
    `ask_gdal`, every file that shares a raster's name counts as its side file.
    """

    def __init__(
        self, known: Callable[[], Mapping[str, list[str]]] = dict, ask_gdal: bool = True
    ) -> None:
        self.answers: dict[str, list[str]] = {}
        self._known, self._ask_gdal = known, ask_gdal
        self._stamp_if_there, self._listing = cache(stamps.stamp_if_there), cache(stamps.listing)
        self._listing_lock = threading.Lock()
        self._found: dict[str, Seen] = {}

    def find_all(self, locations: Sequence[str]) -> dict[str, Seen]:
        return dict(zip(locations, ask_each(self.find, locations), strict=True))

    def find(self, location: str, above: tuple[str, ...] = ()) -> Seen:
        """A dataset's files with their stamps; `above` are the VRTs that led to it."""
        if location not in self._found:
            self._found[location] = self._find(location, above)
        return self._found[location]

    def _stamp(self, file: str) -> stamps.Stamp:
        return self._stamp_if_there(file) or stamps.stamp(file)

    def _find(self, location: str, above: tuple[str, ...]) -> Seen:
        if files.on_the_web(location) and files.suffix(location) in formats.FOLDERS:
            raise InputError(
                f"A web server cannot list the files of {files.unsigned(location)}. "
                "Give its bucket's address, such as s3://..., a zip of it, or a copy on disk."
            )
        if above and not self._stamp_if_there(location):
            raise InputError(
                f"There is no file {files.unsigned(location)}, which {files.unsigned(above[-1])} "
                "names as a source. Put it back, or build the VRT again."
            )
        own = self._stamp(location)
        if own == stamps.FOLDER:
            return self._folder(location)
        if own.size == 0:
            raise InputError(
                f"The file {files.unsigned(location)} is empty. Save or fetch it again."
            )
        with self._listing_lock:
            listed = (
                None if files.on_the_web(location) else self._listing(files.renamed(location, ""))
            )
        near = None if listed is None else namesakes(location, listed)
        # A side file that a bucket lists but forbids is not absent.
        stamp = self._stamp if near and files.remote(location) else self._stamp_if_there
        sides = {side: stamp(side) for side in self._side_files(location, near)}
        # SQLite makes an empty log when it only reads.
        there = {s: st for s, st in sides.items() if st and (st.size or not s.endswith("-wal"))}
        watched = {} if near is None else {location: near}
        seen = Seen({location: own, **there}, watched)
        return self._with_sources(seen, above) if files.suffix(location) == ".vrt" else seen

    def _folder(self, location: str) -> Seen:
        fs, path = files.filesystem(location)
        try:
            paths = [path for path in sorted(fs.find(path)) if not path.endswith(".lock")]
        except OSError as error:
            raise files.unreadable(location, error) from None
        found = [url_of(path, location) if files.remote(location) else path for path in paths]
        own = dict(zip(found, ask_each(self._stamp, found), strict=True))
        return Seen({location: stamps.FOLDER, **own})

    def _side_files(self, location: str, near: list[str] | None) -> list[str]:
        """List a file's side files. `near` names its namesakes, if its folder may be listed."""
        name, ending = files.name(location), formats.plain_suffix(files.name(location))
        packed = files.suffix(location) in formats.COMPRESSED

        def with_endings(endings: Sequence[str]) -> list[str]:
            whole = name[: len(formats.plain_name(name))]
            starts = whole[: len(formats.stem(name))], whole
            if near is None:
                # Only ArcGIS and SQLite put their ending after the whole name.
                found = [starts[end.startswith((".vat", ".aux", "-"))] + end for end in endings]
                found += [side + files.suffix(location) for side in found] * packed
            else:
                wanted = {start.lower() + end for start in starts for end in endings}
                found = [
                    n for n in near if (formats.plain_name(n) if packed else n.lower()) in wanted
                ]
            return [files.renamed(location, side) for side in sorted(found, key=str.lower)]

        if ending in formats.ARCHIVES or ending in formats.SHAPES | formats.TABLES - {".txt"}:
            return with_endings(VECTOR_PARTS.get(ending, ()))
        # GDAL is told to seek nothing beside a GeoTIFF on the web, which spares many requests.
        if ending in (".tif", ".tiff", "") and files.on_the_web(location):
            return []
        # Of the known formats, only ArcInfo's grid has files of other names.
        if near == [] and ending in formats.KNOWN - {".adf"}:
            return []
        every = [files.renamed(location, side) for side in near or ()]
        if ending == ".vrt":
            read = [side for side in every if files.name(side).startswith(f"{name}.")]
        elif packed or (near is not None and not self._ask_gdal):
            read = every
        else:
            read = self._read_by_gdal(location, None if near is None else every)
        return sorted({*read, *with_endings(BESIDE_RASTERS)}, key=str.lower)

    def _read_by_gdal(self, location: str, near: list[str] | None) -> list[str]:
        """What GDAL reads along with a raster. The answer holds until a namesake changes."""
        about = [
            (files.name(file), self._stamp_if_there(file)) for file in (location, *(near or ()))
        ]
        key = fingerprint(files.unsigned(location), about)
        if near is not None and key in self._known():
            self.answers[key] = self._known()[key]
            return [files.renamed(location, name) for name in self._known()[key]]
        found = [] if self._holds_features(location) else side_files(location)
        if found is None:
            return near or []
        if near is not None and set(found) <= set(near):
            self.answers[key] = [files.name(file) for file in found]
        return found

    def _holds_features(self, location: str) -> bool:
        if files.suffix(location) == ".txt":
            return not formats.starts_as_raster(files.head(location))
        known = files.suffix(location) in formats.RASTERS
        return not known and formats.starts_as_shapes(files.head(location))

    def _with_sources(self, own: Seen, above: tuple[str, ...]) -> Seen:
        location = next(iter(own.stamps))
        if location in above or len(above) > MOST_NESTED_VRTS:
            ring = [*above[above.index(location) :], location] if location in above else above[:3]
            raise InputError(
                f"The VRT {files.unsigned(ring[0])} has sources that lead round in a circle "
                f"({' -> '.join(map(files.name, ring))}). Build it again from the rasters."
            )
        places: dict[str, list[Window | None]] = {}
        for source in vrt.read(location)[1]:
            places.setdefault(files.split(source.location)[0], []).append(source.place)
        stamped, near = dict(own.stamps), dict(own.namesakes)
        reached: dict[str, list[Window | None]] = {}
        found = ask_each(lambda source: self.find(source, (*above, location)), list(places))
        for seen, cells in zip(found, places.values(), strict=True):
            stamped |= seen.stamps
            near |= seen.namesakes
            for file in seen.stamps:
                reached.setdefault(file, []).extend(cells)
        once = {file: cells[0] for file, cells in reached.items() if len(set(cells)) == 1}
        return Seen(stamped, near, {file: place for file, place in once.items() if place})
