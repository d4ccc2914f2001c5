"""The catalogue's entries for the factors that are made from other factors."""

from collections.abc import Sequence
from itertools import pairwise

from lsm_cloud.terrain.entries import WEISS, numbered
from lsm_cloud.terrain.factor import BUFFERS, Entry

LANDFORM = Entry(
    "landform",
    "Landform",
    "",
    "Ten classes by TPI at 100 m and at 1,000 m, each as a z-score over the study area.",
    WEISS,
    needs=("tpi", "slope"),
    kind="categorical",
    classes=numbered(
        *("canyon", "midslope drainage", "upland drainage", "U-shaped valley", "plain"),
        *("open slope", "upper slope", "local ridge", "midslope ridge", "high ridge"),
    ),
)
SLOPE_STRUCTURE = Entry(
    "slope_structure",
    "Slope structure",
    "",
    "Six classes by the angle between aspect and dip direction, and by slope against dip.",
    "the Zigui study",
    needs=("slope", "aspect", "bedding"),
    kind="categorical",
    classes=numbered(
        *("over-dip", "under-dip", "dip-oblique", "anaclinal", "anaclinal-oblique"),
        *("transverse", "level ground or beds"),
    ),
)


def buffers_of(distance: str, long_name: str, edges: Sequence[float] = BUFFERS) -> Entry:
    """The entry for the classes of a distance, between these edges in metres."""
    names = [f"{near:.10g} to {far:.10g} m" for near, far in pairwise((0, *edges))]
    return Entry(
        f"{distance}_classes",
        f"{long_name}, in classes",
        "",
        f"Buffer zones with edges at {', '.join(f'{edge:g}' for edge in edges)} m.",
        "the Zigui study",
        needs=(distance,),
        kind="categorical",
        classes=numbered(*names, f"over {edges[-1]:.10g} m"),
    )
