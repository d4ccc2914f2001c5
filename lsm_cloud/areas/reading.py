"""Read the polygons of regions and summaries, and the features of exposed layers."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely

from lsm_cloud.areas.amounts import Pieces, pieces_by_tile, pieces_of
from lsm_cloud.areas.settings import Areas, Exposed, Regions
from lsm_cloud.errors import InputError
from lsm_cloud.geo.datums import datum_notes
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.geo.runs import OWNER
from lsm_cloud.inputs.coverage import notes_on
from lsm_cloud.inputs.inventory import projected
from lsm_cloud.inputs.sources import RasterSource, batches_of
from lsm_cloud.io.spool import Spool
from lsm_cloud.io.values.fields import strict_numbers, words
from lsm_cloud.io.vectors.features import Features, joined

MOST_REGIONS = 1000
# The fields that may name an exposed feature, such as a town or a road.
NAMES = re.compile("name|nom|nome|nombre|ref")


def read_areas(key: str, given: Areas, bare: bool = False) -> tuple[Features, np.ndarray, Any]:
    """Read the polygons, `bare` or not, each one's place among the sorted names, and the names."""
    batches = (features.areas() for features in batches_of(given, [given.field]))
    found = joined(map(Features.bare, batches) if bare else batches)
    found = found.polygons(f"`{key}` needs polygons.")
    own = words(found.table[given.field]).replace("", "unnamed") if given.field else None
    codes, names = pd.factorize(np.arange(len(found.shapes)) + 1 if own is None else own, True)
    if isinstance(given, Regions) and len(names) > MOST_REGIONS:
        raise InputError(
            f"`regions` has {len(names):,} names, and the limit is {MOST_REGIONS:,}. Name a "
            "coarser `field`, or list the file under `summaries`, which takes any number."
        )
    return found, codes, names


def raster_notes(name: str, source: RasterSource[Exposed], grid: Grid) -> list[str]:
    """Say whether an exposed raster lacks a datum shift."""
    return datum_notes(name, [file.crs for file in source.headers], grid)


class ExposedFeatures(NamedTuple):
    """An exposed layer of features, on the grid."""

    tiles: Iterator[tuple[Window, Pieces]]
    names: pd.DataFrame
    """Each feature's `name`, `x` and `y`."""
    units: str
    notes: list[str]


def read_exposed(name: str, given: Exposed, grid: Grid) -> ExposedFeatures:
    """Cut the features into pieces on the grid, one batch at a time."""
    kept, lengths, places, spool, count = [], [], [], Spool(), 0
    kinds: set[int] = set()
    for features, placed in projected(batches_of(given, [given.field], also=NAMES), grid):
        pieces = pieces_of(placed.shapes, grid)
        places.append(_places(pieces.runs, len(placed.shapes), grid))
        pieces.runs[:, OWNER] += count
        spool.add(pieces_by_tile(pieces, grid))
        kept.append(features.bare())
        lengths.append(shapely.length(placed.shapes))
        kinds |= set(placed.dimensions) - {-1}
        count += len(placed.shapes)
    found = joined(kept)
    notes = notes_on(name, found, grid)
    if given.field:
        amounts = strict_numbers(found.table[given.field], found.shown)
        if blank := np.isnan(amounts).sum():
            notes.append(f"Features of '{name}' that have no '{given.field}', so add 0: {blank:,}.")
        amounts = np.nan_to_num(amounts)
    elif kinds == {1}:
        amounts = np.nan_to_num(np.concatenate(lengths)) / 1000
    elif 1 in kinds:
        raise InputError(
            f"exposure.{name}: {found.shown} mixes lines, which are measured, with shapes that "
            "are counted. Keep one kind with `where`, or name a `field` to add up."
        )
    else:
        amounts = np.ones(count)
    if not spool:
        raise InputError(
            f"exposure.{name}: nothing in {found.shown} lies in the study area. "
            "Check the file and its `crs`."
        )
    units = given.field or ("km" if kinds == {1} else "count")
    names = pd.Series("", found.table.index)
    for field in found.table.columns.drop(given.field or []):
        names = names.where(names != "", words(found.table[field]))
    x, y = np.concatenate(places).T
    tiles = ((tile, Pieces(*columns).times(amounts)) for tile, columns in spool)
    return ExposedFeatures(tiles, pd.DataFrame({"name": names, "x": x, "y": y}), units, notes)


def _places(runs: np.ndarray, features: int, grid: Grid) -> np.ndarray:
    """Give each feature the x and y of its middle piece, which lies on it and on the grid."""
    places = np.full((features, 2), np.nan)
    _, firsts, counts = np.unique(runs[:, OWNER], True, return_counts=True)
    owners, rows, start, stop = runs[firsts + counts // 2].T
    places[owners] = np.c_[grid.centres(rows, (start + stop) // 2)]
    return places
