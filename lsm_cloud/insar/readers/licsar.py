"""The frames of COMET's LiCSAR service."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lsm_cloud.insar.readers.products import Named, Product, with_side_files
from lsm_cloud.insar.readers.tiffs import Vectors, tiff_reader
from lsm_cloud.insar.settings import Track

_NAME = re.compile(r"(.+)\.geo\.(unw|cc|diff_pha|E|N|U)\.tif")
_ROLES = {"unw": "phase", "cc": "coherence", "diff_pha": "wrapped_phase"}
# The unit vector from the ground to the satellite.
_VECTORS: Vectors = {
    "incidence": (["U"], lambda up: np.degrees(np.arccos(up.clip(-1, 1)))),
    "heading": (["E", "N"], lambda east, north: np.degrees(np.arctan2(north, -east))),
}


@with_side_files
def name_file(name: str) -> Named:
    if not (match := _NAME.fullmatch(name)):
        return ("metadata", "") if name == "metadata.txt" else None
    return (_ROLES[match[2]], match[1]) if match[2] in _ROLES else (match[2], "")


def _remarks(products: Sequence[Product], track: Track) -> list[str]:
    sides = [product.parts.get("metadata") for product in products]
    if track.wavelength or all(side and side.size for side in sides):
        return []
    return [
        "has no metadata.txt under its `path`, or an empty one, so its wavelength is taken as "
        "Sentinel-1's. For another satellite, add that file or give `wavelength`."
    ]


READER = replace(tiff_reader("*.geo.unw.tif", name_file, _VECTORS, service=True), remarks=_remarks)
