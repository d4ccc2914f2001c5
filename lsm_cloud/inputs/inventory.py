"""Turn the features of inventory files into one list of sites, each kept or else dropped."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import shapely

from lsm_cloud.errors import InputError
from lsm_cloud.geo import crs as systems
from lsm_cloud.geo.grid import Grid
from lsm_cloud.geo.places import ranges
from lsm_cloud.geo.rasterising import parts
from lsm_cloud.io.values import fields
from lsm_cloud.io.vectors.features import Features, swapped_error

FILTERED = "left out by `where`"
NO_POSITION = "no position"
NO_LABEL = "no label"
OUT_OF_PERIOD = "not dated within `since` and `until`"
DUPLICATE = "duplicate of another"

SLIDES = ("landslide", "slide")
LANDSLIDE_WORDS = (1, "true", "t", "yes", "y", *SLIDES, "presence", "present")
STABLE_TERMS = (
    "stable",
    *(f"{no}{gap}{word}" for no in ("no", "non") for gap in ("", " ", "-", "_") for word in SLIDES),
)
STABLE_WORDS = (0, -1, "false", "f", "no", "n", "absence", "absent", *STABLE_TERMS)
_FLAG = r"(?:is|has)?(?:{})(?:flag|label|class|presence|occurrence|yn)?"
# In a field of such a name, a yes means the opposite.
STABLE_NAMES = re.compile(_FLAG.format("stable|absence|absent|no[nt]?(landslides?|slides?|ls)"))
LABEL_NAMES = re.compile(
    _FLAG.format("landslides?|slides?|slid|ls|lsl|lslpts|failure|unstable")
    + f"|label|class|target|presence|occurrence|ytrue|status|type|{STABLE_NAMES.pattern}"
)
# A yes or no in these may be about anything, so they count only if they say "stable" in words.
VAGUE_NAMES = ("status", "type")
# Two shapes are one landslide if their middles and sizes agree to within this many metres.
SAME_PLACE = 0.5
# The parts of one feature are separate landslides if they lie further apart than this many metres
# plus three times the side of their area, as those of a dissolved inventory do.
SCATTERED = 1000.0


def _noes(values: pd.Series) -> list[str]:
    """How a field that asks whether a site is stable says no; nothing if it asks anything else."""
    if not STABLE_NAMES.fullmatch(fields.fold(values.name)):
        return []
    noes = fields.among(values, STABLE_WORDS) & ~fields.among(values, STABLE_TERMS)
    return sorted(set(fields.words(values[noes])))


def likely_label(features: Features) -> dict[str, Any]:
    """The keys for a field that is named like a label, and holds yes and no and nothing else."""
    for name, values in features.table.items():
        if LABEL_NAMES.fullmatch(fields.fold(name)):
            slid, stable = fields.among(values, LANDSLIDE_WORDS), fields.among(values, STABLE_WORDS)
            if fields.fold(name) in VAGUE_NAMES and not fields.among(values, STABLE_TERMS).any():
                continue
            if slid.any() and stable.any() and (slid | stable | fields.blank(values)).all():
                noes = _noes(values)
                return {"label": str(name)} | ({"landslide_values": noes} if noes else {})
    return {}


def _spelt(keys: dict[str, Any]) -> str:
    return " and ".join(f"`{key}: {value}`" for key, value in keys.items())


def read_labels(
    features: Features, label: str | bool | None, landslide_values: Sequence[Any] | None
) -> np.ndarray:
    """1 for a landslide, 0 for a stable site and -1 where the label is blank."""
    if not isinstance(label, str):
        if label is None and (keys := likely_label(features)):
            raise InputError(
                f"The field '{keys['label']}' of {features.shown} seems to mark some sites as "
                f"stable. Say so with {_spelt(keys)}, or set `label: false` if every site is a "
                "landslide."
            )
        return np.ones(len(features.shapes), np.int8)
    values = features.table[label]
    if not landslide_values and (noes := _noes(values)):
        raise InputError(
            f"The `label` field '{label}' of {features.shown} seems to say yes of stable sites. "
            f"List the values that mean a landslide, such as `landslide_values: {noes}`."
        )
    slid = fields.among(values, landslide_values or LANDSLIDE_WORDS)
    stable = ~slid if landslide_values else fields.among(values, STABLE_WORDS)
    blank = fields.blank(values) & ~slid
    if not (slid | stable | blank).all() or (landslide_values and not slid.any()):
        raise InputError(
            f"The `label` field '{label}' of {features.shown} has the values "
            f"{fields.listing(fields.words(values).value_counts().index)}. List those that mean a "
            "landslide with the key `landslide_values`."
        )
    return np.where(blank, -1, slid).astype(np.int8)


def on_grid(shapes: np.ndarray, grid: Grid) -> np.ndarray:
    west, south, east, north = grid.bounds(grid.extent)
    left, bottom, right, top = shapely.bounds(shapes).T
    return (right >= west) & (left <= east) & (top >= south) & (bottom <= north)


def project(features: Features, grid: Grid) -> Features:
    ((_, placed),) = projected([features], grid)
    return placed


def projected(batches: Iterable[Features], grid: Grid) -> Iterator[tuple[Features, Features]]:
    """Each batch as it is and in the grid's system, unless they would fit far better swapped."""
    count = inside = swapped = 0
    for features in batches:
        placed = features.on(grid)
        own = on_grid(placed.shapes, grid).sum()
        count, inside = count + len(features.shapes), inside + own
        if own < len(features.shapes) / 2:
            swapped += on_grid(features.swapped().on(grid).shapes, grid).sum()
        yield features, placed
    if inside < count / 2 and swapped > max(4 * inside, count / 4 if inside else 0):
        evidence = f"{inside} features lie on the DEM as they are, and {swapped} once swapped"
        raise swapped_error(features.shown, evidence)


def whereabouts(features: Features, grid: Grid) -> str:
    """A sentence on where features lie that miss the grid."""
    x, y = np.nanmedian(shapely.bounds(features.shapes)[:, :2], axis=0)
    west, south, east, north = grid.bounds(grid.extent)
    return (
        f"{features.shown} lies around x {x:.8g}, y {y:.8g} in {systems.describe(features.crs)}, "
        f"and the study area from x {west:.0f} to {east:.0f}, y {south:.0f} to {north:.0f} in "
        f"{systems.describe(grid.crs)}."
    )


def separate(sites: pd.DataFrame) -> pd.DataFrame:
    """Give a row of its own to each point of a multipoint, and to each far-flung part."""
    shapes = sites["shape"].to_numpy()
    west, south, east, north = shapely.bounds(shapes).T
    scattered = np.hypot(east - west, north - south) > SCATTERED + 3 * shapely.area(shapes) ** 0.5
    split = (shapely.get_type_id(shapes) > 3) & (scattered | (shapely.get_dimensions(shapes) == 0))
    pieces, owners = parts(shapes[split])
    apart = sites[split].iloc[owners].assign(shape=pieces)
    return pd.concat([sites[~split], apart], ignore_index=True) if split.any() else sites


def middles(shapes: np.ndarray) -> np.ndarray:
    """The x and y of each shape's centroid or, where that lies off the shape, of a point on it."""
    points = shapely.centroid(shapes)
    x, y = shapely.get_x(points), shapely.get_y(points)
    off = np.flatnonzero(shapely.get_dimensions(shapes) > 0)
    off = off[~shapely.intersects(shapes[off], points[off])]
    x[off], y[off] = shapely.get_coordinates(shapely.point_on_surface(shapes[off])).T
    return np.column_stack([x, y])


def measured(sites: pd.DataFrame) -> pd.DataFrame:
    """Add each site's `x`, `y` and `size`."""
    shapes = sites["shape"].to_numpy()
    x, y = middles(shapes).T
    return sites.assign(x=x, y=y, size=np.sqrt(shapely.area(shapes)))


def in_order(sites: pd.DataFrame) -> pd.DataFrame:
    """Sort `measured` sites so that of two duplicates the first is kept.

    That is the larger or else the earlier, whatever the order of files and rows.
    """
    keys = ["size", "date", "source", "x", "y", "label"]
    return sites.sort_values(keys, ascending=[False, *[True] * 5], ignore_index=True)


def _close_pairs(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The earlier and the later of points that may be within `SAME_PLACE` along both axes."""
    pairs = []
    # Such a pair shares a strip in one of two sets that overlap by half, and is close along it.
    for shift in (0, 0.5):
        keys = np.floor(x / (2 * SAME_PLACE) + shift) + 1j * y
        order = np.argsort(keys)
        keys = keys[order]
        stops = np.searchsorted(keys, keys + 1j * SAME_PLACE, "right")
        pairs.append(order[np.array(ranges(np.arange(len(x)) + 1, stops))])
    return np.sort(np.hstack(pairs), axis=0)


def duplicates(sites: pd.DataFrame) -> np.ndarray:
    """Which sites, `in_order`, have the middle and the size of an earlier one."""
    places = sites[["x", "y", "size", "label"]].to_numpy(float)
    # Exact repeats go first: a thousand rows at one town would make half a million pairs.
    repeated = sites.duplicated(["x", "y", "size", "label"]).to_numpy(copy=True)
    rest = np.flatnonzero(~repeated)
    first, later = rest[_close_pairs(places[rest, 0], places[rest, 1])]
    repeated[later[(np.abs(places[first] - places[later]) <= SAME_PLACE).all(axis=1)]] = True
    return repeated


def mapped_twice(shapes: np.ndarray, file: np.ndarray, label: np.ndarray) -> np.ndarray:
    """Find the places of the sites, `in_order`, that repeat an earlier one of another file.

    A point inside a polygon does, and a polygon that shares over half of the area that both cover.
    """
    areas = shapely.area(shapes)
    first, later = shapely.STRtree(shapes).query(shapes)
    rival = (first < later) & (file[first] != file[later]) & (label[first] == label[later])
    first, later = first[rival & (areas[first] > 0)], later[rival & (areas[first] > 0)]
    common = shapely.intersection(shapes[first], shapes[later])
    same = 3 * shapely.area(common) > areas[first] + areas[later]
    return later[same | ((areas[later] == 0) & ~shapely.is_empty(common))]
