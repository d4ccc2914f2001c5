"""Plain GeoTIFF pairs, such as GAMMA's as PyRate writes them."""

import re

from lsm_cloud.insar.readers.products import Named, dates_in, with_side_files
from lsm_cloud.insar.readers.tiffs import tiff_reader

_WORDS = {
    "": re.compile(r"_rdr\b"),
    "components": re.compile(r"(unw[._])?conncomp"),
    "coherence": re.compile(r"(?<![a-z])(cc|coh|cor|corr|coherence)(?![a-z])"),
    "wrapped_phase": re.compile(r"(?<![a-z])wrap(ped)?"),
    "phase": re.compile(r"unw(rapped)?(_?phase)?|phase|ifg|(?<=\d{6})$"),
}


@with_side_files
def name_file(name: str) -> Named:
    stem, _, ending = name.lower().rpartition(".")
    if ending == "par":
        return ("par", "") if stem.endswith(("mli", "slc")) else None
    for role, word in _WORDS.items() if ending in ("tif", "tiff") else ():
        if word.search(stem):
            # GAMMA gives a pair's phase and coherence different stems.
            key = str(dates_in(stem) or word.sub("", stem))
            return (role, key) if role else None
    return None


READER = tiff_reader("*_unw.tif", name_file, {}, service=False)
