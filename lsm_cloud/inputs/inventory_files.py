"""Decide for every feature of the inventory where it counts, or why it does not."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import shapely

from lsm_cloud.errors import InputError
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.geo.places import ranges
from lsm_cloud.geo.runs import OWNER, by_tile, stacked
from lsm_cloud.inputs import inventory
from lsm_cloud.inputs.inventory_reading import Listed, reduce_file, single_files
from lsm_cloud.inputs.settings import InventoryFile, InventoryInput
from lsm_cloud.inputs.sites import NO_HEIGHT, OUTSIDE, REASONS, Probe, bodies, place
from lsm_cloud.inputs.sources import batches_of
from lsm_cloud.io.spool import Spool
from lsm_cloud.io.values import fields
from lsm_cloud.mapper import Mapper

# The shapes of several files are compared in blocks of so many cells a side.
BLOCK = 2048


@dataclass(frozen=True)
class Sites:
    """The sites that an inventory keeps, and an account of the others."""

    sites: pd.DataFrame
    runs: np.ndarray
    """The cells of the kept sites, each run owned by its `site`."""
    dropped: pd.DataFrame
    """`reason`, `count`, and `examples` that lead the user to the features."""
    inputs: list[dict[str, Any]]
    notes: list[str]
    labelled: bool
    without_height: int
    """The landslides that the DEM's holes cost."""


def find_sites(
    given: InventoryInput, grid: Grid, outline: Any, probe: Probe, mapper: Mapper
) -> Sites:
    """Read all files, and give each feature its cells or a reason for dropping it."""
    listed = single_files(given.files)
    read, sites, runs, lost = _distinct_sites(listed, grid, mapper)
    notes = [note for own in read for note in own.notes]
    sites = place(sites, runs, grid, outline, probe, given.position == "top", mapper)
    lost.append(sites[sites["reason"].notna()])
    voided = ((lost[-1]["reason"] == REASONS[NO_HEIGHT]) & (lost[-1]["label"] == 1)).sum()
    order = np.lexsort((sites["col"], sites["row"]))
    order = order[sites["reason"].isna().to_numpy()[order]]
    runs = _renumbered(runs, order, len(sites))
    features = sites[["file", "feature"]].iloc[order]
    used = features.drop_duplicates()["file"].value_counts()
    kept = sites[["label", "row", "col", "source", "date"]].iloc[order].reset_index(drop=True)
    del sites, features
    dropped = _dropped(lost, sum(own.filtered_out for own in read))
    summary = "; ".join(f"{row.reason}: {row.count:,}" for row in dropped.itertuples())
    if not (kept["label"] == 1).any():
        raise _none_left(listed[0], grid, mapper, summary, notes)
    kept.insert(0, "site", np.arange(len(kept)))
    kept["label"] = kept["label"].astype(np.int8)
    inputs = [
        {"input": file.source, **own.about, "coverage": used.get(index, 0) / len(own.sites)}
        for index, (file, own) in enumerate(zip(listed, read, strict=True))
    ]
    labelled = bool((kept["label"] == 0).any())
    if summary:
        notes.insert(0, f"The inventory keeps {len(kept):,} sites, and drops the rest ({summary}).")
    if not labelled and any((own.sites["label"] == 0).any() for own in read):
        notes.append("No listed stable site is left, so stable ground is drawn in their place.")
    runs = runs[np.lexsort(runs.T[::-1])]
    return Sites(kept, runs, dropped, inputs, notes, labelled, int(voided))


def _distinct_sites(
    listed: list[InventoryFile], grid: Grid, mapper: Mapper
) -> tuple[list[Listed], pd.DataFrame, np.ndarray, list[pd.DataFrame]]:
    """Give what each file lists, the sites `in_order` with their runs, and those dropped so far."""
    read, cells, lost, outlines, count = [], [], [], Spool(), 0

    def locate(shapes: pd.DataFrame) -> pd.DataFrame:
        nonlocal count
        pieces = inventory.measured(inventory.separate(shapes))
        pieces["piece"] = count + np.arange(len(pieces))
        cells.append(runs := bodies(pieces, grid))
        runs[:, OWNER] += count
        count += len(pieces)
        if len(listed) > 1:
            outlines.add(_by_block(pieces, grid))
        return pieces.drop(columns="shape")

    def sites_of(index: int, file: InventoryFile) -> pd.DataFrame:
        own, batches = reduce_file(file, grid, mapper, locate)
        pieces, table = pd.concat(batches), own.sites.assign(file=index, source=file.source)
        outside = table["reason"].isna() & ~table["feature"].isin(pieces["feature"])
        table.loc[outside, "reason"] = REASONS[OUTSIDE]
        read.append(own)
        lost.append(table[table["reason"].notna()])
        return table[table["reason"].isna()].drop(columns="reason").merge(pieces, on="feature")

    sites = inventory.in_order(pd.concat(map(sites_of, range(len(listed)), listed)))
    repeated = inventory.duplicates(sites)
    repeated |= _between_files(sites, _numbers(sites["piece"], count), repeated, outlines)
    lost.append(sites[repeated].assign(reason=inventory.DUPLICATE))
    runs = _renumbered(stacked(cells), sites["piece"][~repeated], count)
    return read, sites.drop(columns=["size", "piece"])[~repeated], runs, lost


def _by_block(pieces: pd.DataFrame, grid: Grid) -> Iterator[tuple[Window, list[np.ndarray]]]:
    """Give each block the `piece` and the WKB of all whose boxes meet it, or lie beyond it."""
    shapes, numbers = pieces["shape"].to_numpy(), pieces["piece"].to_numpy()
    west, south, east, north = shapely.bounds(shapes).T
    corners = np.array([grid.locate(west, north), grid.locate(east, south)])
    (top, left), (bottom, right) = corners.clip(0, np.array(grid.extent.shape)[:, None] - 1)
    which, down = ranges(top // BLOCK, bottom // BLOCK + 1)
    boxes = np.column_stack([which, down * BLOCK, left[which], right[which] + 1])
    wkb = shapely.to_wkb(shapes)
    for block, runs in by_tile(boxes, replace(grid, tile=BLOCK)):
        yield block, [numbers[runs[:, OWNER]], wkb[runs[:, OWNER]]]


def _between_files(
    sites: pd.DataFrame, site_of: np.ndarray, repeated: np.ndarray, outlines: Spool
) -> np.ndarray:
    """Mark the sites that are `mapped_twice`, among those not yet known as `repeated`."""
    file, label = sites["file"].to_numpy(), sites["label"].to_numpy()
    twice = np.zeros(len(sites), bool)
    for _, (pieces, wkb) in outlines:
        own, places = np.unique(site_of[pieces], return_index=True)
        own, places = own[own >= 0], places[own >= 0]
        own, places = own[~repeated[own]], places[~repeated[own]]
        if len(np.unique(file[own])) > 1:
            shapes = shapely.from_wkb(wkb[places])
            twice[own[inventory.mapped_twice(shapes, file[own], label[own])]] = True
    return twice


def _numbers(kept: Any, count: int) -> np.ndarray:
    """Give each of so many things its place in `kept`, or -1."""
    number = np.full(count, -1, np.int32)
    number[kept] = np.arange(len(kept))
    return number


def _renumbered(runs: np.ndarray, kept: Any, owners: int) -> np.ndarray:
    """Keep the runs of some of so many owners, each now numbered by its place in `kept`."""
    runs[:, OWNER] = _numbers(kept, owners)[runs[:, OWNER]]
    return runs[runs[:, OWNER] >= 0]


def _dropped(tables: list[pd.DataFrame], filtered: int) -> pd.DataFrame:
    lost = pd.concat([table[["reason", "source", "feature"]] for table in tables])
    rows = [(inventory.FILTERED, filtered, "")] if filtered else []
    for reason, group in lost.sort_values(["source", "feature"]).groupby("reason"):
        examples = [f"{row.source} #{row.feature}" for row in group.head(6).itertuples()]
        rows.append((str(reason), len(group), fields.listing(examples, 5)))
    table = pd.DataFrame(rows, columns=["reason", "count", "examples"])
    return table.astype({"reason": str, "count": np.int64, "examples": str})


def _none_left(
    file: InventoryFile, grid: Grid, mapper: Mapper, summary: str, notes: list[str]
) -> InputError:
    for features in batches_of(file, mapper=mapper):
        if features.counts.any():
            break
    if REASONS[OUTSIDE] in summary:
        mend = f"{inventory.whereabouts(features, grid)} Check the inventory's `crs`, and the DEM."
    else:
        mend = "Check the file, and the keys that these reasons point to."
    return InputError(
        f"No landslide of the inventory {features.shown} is left on the DEM "
        f"({summary or 'every site is labelled stable'}). {' '.join([*notes, mend])}"
    )
