"""The products of ASF's HyP3 service, as folders or zips."""

import re

import numpy as np

from lsm_cloud.insar.readers.products import DATE, Named, with_side_files
from lsm_cloud.insar.readers.tiffs import Vectors, tiff_reader

_NAME = re.compile(
    r"(.+)(?:_(unw_phase|corr|conncomp|water_mask|lv_theta|lv_phi|wrapped_phase)(_clip\w*)?\.tiff?"
    r"|(?<!\.md)\.(zip|txt))"
)
_ROLES = {"unw_phase": "phase", "corr": "coherence", "water_mask": "water"}
_ROLES |= {"conncomp": "components"}
# Radians above the horizon, and anticlockwise from east to the satellite.
_VECTORS: Vectors = {
    "incidence": (["lv_theta"], lambda theta: 90 - np.degrees(theta)),
    "heading": (["lv_phi"], lambda phi: 180 - np.degrees(phi)),
}


@with_side_files
def name_file(name: str) -> Named:
    if not (match := _NAME.fullmatch(name)):
        return None
    base, layer, clipped, ending = match.groups()
    if ending:
        return (ending, base) if DATE.search(base) else None
    return _ROLES.get(layer, layer), base + (clipped or "")


READER = tiff_reader("*_unw_phase.tif, or a product's zip", name_file, _VECTORS, service=True)
