"""The files that a VRT names as its sources."""

import math
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urljoin
from xml.etree import ElementTree

from lsm_cloud.geo.grid import Window
from lsm_cloud.io import files


@dataclass(frozen=True)
class Source:
    location: str
    place: Window | None
    """The cells of the VRT that it can reach, if the VRT says so."""
    node: ElementTree.Element

    def point_at(self, relative_path: str) -> None:
        """Make the VRT name a copy of this source instead."""
        driver, _, variable = _subdataset(self.node.text or "")
        self.node.text = f'{driver}"{relative_path}"{variable}' if driver else relative_path
        self.node.set("relativeToVRT", "1")


def _subdataset(text: str) -> tuple[str, str, str]:
    """The parts of DRIVER:"file":variable, in which the quotes may be left out."""
    found = re.fullmatch(r'(\w\w+:)"(.*)"(:.*)|(NETCDF:|HDF5:|GPKG:)(.*)(:[^:]*)', text, re.I)
    driver, file, variable = filter(None, found.groups()) if found else ("", text, "")
    return driver, file, variable


def _location(vrt: str, text: str, relative: bool) -> str:
    """Our name for a file that GDAL's virtual paths name."""
    if found := re.fullmatch(r"/vsigzip/(.*)", text):
        archive = _location(vrt, found[1], relative)
        return files.decompressed(archive) or archive + files.INSIDE
    packed = r"/vsi(?:zip|tar)/(?:\{(.*)\}|(.*?\.(?:zip|kmz|tar|tgz|tar\.gz)))(?:/(.*))?"
    if found := re.fullmatch(packed, text, re.I):
        return _location(vrt, found[1] or found[2], relative) + files.INSIDE + (found[3] or "")
    text = re.sub(r"^/vsi(s3|gs|az)/", r"\1://", text.removeprefix("/vsicurl/"))
    if files.remote(text):
        return text
    if not relative or text.startswith("/"):
        return str(Path(text).absolute())
    if files.on_the_web(vrt):
        return urljoin(vrt, text)
    if not files.remote(vrt):
        # GDAL looks beside the file that a link leads to.
        folder = Path(vrt).resolve().parent if Path(vrt).is_symlink() else Path(vrt).parent
        return str((folder / text).parent.resolve() / Path(text).name)
    scheme, _, path = files.renamed(vrt, text).partition("://")
    return f"{scheme}://{posixpath.normpath(path) if './' in text else path}"


def _place(source: ElementTree.Element) -> Window | None:
    if (cells := source.find("DstRect")) is None:
        return None
    row, col, height, width = (float(cells.get(k, -1)) for k in ("yOff", "xOff", "ySize", "xSize"))
    if min(height, width) <= 0:
        return None
    return Window(math.floor(row), math.floor(col), math.ceil(height), math.ceil(width)).pad(1)


def read(location: str) -> tuple[ElementTree.Element, list[Source]]:
    """A VRT's XML, and its sources."""
    with files.opened(location) as file:
        try:
            root = ElementTree.parse(file).getroot()
            return root, list(_sources(location, root))
        except (ElementTree.ParseError, ValueError, OverflowError) as error:
            raise files.unreadable(location, error) from None


def _sources(location: str, root: ElementTree.Element) -> Iterator[Source]:
    # The cells of a VRT that stands inside another are not the outer one's.
    placed = set(root.iterfind("VRTRasterBand/*"))
    for parent in root.iter():
        for node in parent:
            if node.tag.lower() in ("sourcefilename", "sourcedataset"):
                text, relative = _subdataset(node.text or "")[1], node.get("relativeToVRT") == "1"
                place = _place(parent) if parent in placed else None
                yield Source(_location(location, text, relative), place, node)
