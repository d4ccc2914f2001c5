"""What rasterio shows of a band only in a VRT: its attribute table, and a VRT's own sources."""

import posixpath
from typing import Any
from xml.etree import ElementTree

import rasterio.shutil
from rasterio.io import MemoryFile

from lsm_cloud.io import files

# What a VRT may do to the values of a source.
CHANGES = {"PixelFunctionType", "ScaleRatio", "ScaleOffset", "Exponent", "LUT"}


def band_xml(dataset: Any, band: int) -> ElementTree.Element:
    """Give GDAL's description of a band, as it would write it into a VRT."""
    with MemoryFile(ext=".vrt") as copy:
        rasterio.shutil.copy(dataset, copy.name, driver="VRT")
        root = ElementTree.fromstring(copy.read().decode(errors="replace"))
    return root.findall("VRTRasterBand")[band - 1]


def first_source(location: str, dataset: Any, band: int) -> tuple[str, int] | None:
    """Find the first file and band whose values a band of a VRT shows unchanged."""
    if dataset.driver != "VRT":
        return None
    node = band_xml(dataset, band)
    name, number = node.findtext("*/SourceFilename", ""), node.findtext("*/SourceBand", "1")
    # A name with quotes is that of a variable within a file.
    if CHANGES & {child.tag for child in node.iter()} or not number.isdigit() or '"' in name:
        return None
    folder = posixpath.dirname(dataset.name).rpartition("://")[2]
    if within := name.partition(f"{folder}/")[2]:
        return files.renamed(location, within), int(number)
    on_this_disk = name.startswith("/") and not name.startswith("/vsi")
    return (name, int(number)) if on_this_disk else None
