"""Readers of radar products. Each format has a module of its name, which defines `READER`.

That is a `pair.PairReader` for interferograms, and a `finished.VelocityReader` for a velocity.
"""

from importlib import import_module
from typing import Any

# The keys that a finished velocity reads, whatever its format.
_RATES = ("positive", "units", "error", "crs")
# Each format, with the keys of a track that it reads and some others do not.
FORMATS = {
    "hyp3": ("wavelength", "band", "stac"),
    "licsar": ("wavelength", "band", "stac"),
    "geotiff": ("wavelength", "band", "stac", "positive"),
    "mintpy": ("wavelength",),
    "velocity": (*_RATES, "band"),
    "points": (*_RATES, "velocity", "x", "y", "resolution"),
}
FINISHED = [name for name, keys in FORMATS.items() if "units" in keys]


def reader_of(name: str) -> Any:
    """Give a format's reader. It is loaded only now, since a study's settings need `FORMATS`."""
    return import_module(f"{__name__}.{name}").READER
