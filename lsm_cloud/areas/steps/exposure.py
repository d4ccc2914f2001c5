"""The settlements, buildings, roads or people in each zone."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from lsm_cloud.areas.settings import Exposed
from lsm_cloud.areas.steps.named import notes_on
from lsm_cloud.classing.zones import ZONE_NAMES
from lsm_cloud.engine.job import Job
from lsm_cloud.engine.passes import Summary, add_up, clear_receipts, tile_pass
from lsm_cloud.errors import InputError
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.geo.runs import groups
from lsm_cloud.inputs.sources import RasterSource, features_of, identify_features
from lsm_cloud.inputs.steps.layers import find_raster
from lsm_cloud.io.contents import holds_features
from lsm_cloud.store import Artefact, Raster

REVISION = 3


@dataclass(frozen=True)
class Assets:
    """One exposed layer: a raster, or features stored as pieces by tile."""

    key: str
    units: str
    raster: RasterSource | None = None
    pieces: Artefact | None = None


def plan_exposure(job: Job, grid: Grid, layers: Mapping[str, Exposed]) -> dict[str, Assets]:
    """Read the layers now, so that a bad one stops the run before the long stages."""
    planned = {}
    for name, given in layers.items():
        if is_raster(given):
            source = find_raster(given, grid)
            content = source.identify(job.store)
            planned[name] = Assets(content, given.units or "", raster=source)
            about = job.artefact("datums", REVISION, name, grid, content)
            job.notes += about.ensure(partial(_datums, name, source, grid)).facts["notes"]
        else:
            content = identify_features(given, job.store)
            pieces = job.artefact("pieces", REVISION, name, grid, content, given.field)
            job.notes += pieces.ensure(partial(_store_pieces, name, given, grid)).facts["notes"]
            planned[name] = Assets(pieces.key, given.units or pieces.facts["units"], pieces=pieces)
    return planned


def _datums(name: str, source: RasterSource, grid: Grid, _: Artefact) -> dict[str, Any]:
    from lsm_cloud.geo.datums import datum_notes

    return {"notes": datum_notes(name, [file.crs for file in source.headers], grid)}


def is_raster(given: Exposed) -> bool:
    return bool(given.stac) or not holds_features(given.path, bool(given.field))


def read_pieces(name: str, given: Exposed, grid: Grid) -> tuple[np.ndarray, np.ndarray, dict]:
    """Cut the features into pieces on the grid. Also give their tiles, `units` and `notes`."""
    import shapely

    from lsm_cloud.areas.amounts import middles, pieces_of
    from lsm_cloud.inputs.inventory import project
    from lsm_cloud.io.values.fields import strict_numbers

    found = project(read := features_of(given, [given.field]), grid)
    kinds, notes = set(found.dimensions) - {-1}, notes_on(name, read, grid)
    if given.field:
        amounts = strict_numbers(found.table[given.field], found.shown)
        if blank := np.isnan(amounts).sum():
            notes.append(f"Features of '{name}' that have no '{given.field}', so add 0: {blank:,}.")
        amounts = np.nan_to_num(amounts)
    elif kinds == {1}:
        amounts = np.nan_to_num(shapely.length(found.shapes)) / 1000
    elif 1 in kinds:
        raise InputError(
            f"exposure.{name}: {found.shown} mixes lines, which are measured, with shapes that "
            "are counted. Keep one kind with `where`, or name a `field` to add up."
        )
    else:
        amounts = np.ones(len(found.shapes))
    pieces = pieces_of(found.shapes, amounts, grid)
    rows, cols = middles(pieces)
    inside = grid.extent.holds(rows, cols)
    pieces, tile = (
        pieces[inside],
        (rows // grid.tile * grid.tile_shape[1] + cols // grid.tile)[inside],
    )
    if not len(pieces):
        raise InputError(
            f"exposure.{name}: nothing in {found.shown} lies in the study area. "
            "Check the file and its `crs`."
        )
    units = given.field or ("km" if kinds == {1} else "count")
    return pieces, tile, {"units": units, "notes": notes}


def _store_pieces(name: str, given: Exposed, grid: Grid, artefact: Artefact) -> dict[str, Any]:
    pieces, tile, facts = read_pieces(name, given, grid)
    for number, places in groups(tile):
        artefact.write_arrays(str(number), {"pieces": pieces[places]})
    return {"tiles": np.unique(tile), **facts}


def sum_exposure(job: Job, layers: Mapping[str, Assets], zone: Raster) -> None:
    """Make the table `exposure`: each layer's amount in each zone, and its share of the mapped.

    `unscored` is the layer's amount on the grid's other cells.
    """
    sums = {name: _sums(job, name, assets, zone) for name, assets in layers.items()}

    def make(artefact: Artefact) -> None:
        import pandas as pd

        tables = []
        for name, (unscored, *amounts) in sums.items():
            table = pd.DataFrame({"layer": name, "zone": list(ZONE_NAMES), "amount": amounts})
            share = table["amount"] / table["amount"].sum()
            table = table.assign(units=layers[name].units, share=share, unscored=unscored)
            tables.append(table[::-1])
        artefact.write_table("exposure", pd.concat(tables))

    units = [(name, assets.units) for name, assets in layers.items()]
    job.tables["exposure"] = job.artefact("exposure", REVISION, sums, units).ensure(make)


def _sums(job: Job, name: str, assets: Assets, zone: Raster) -> list[float]:
    def make(artefact: Artefact) -> dict[str, Any]:
        task: Callable[[Window], Summary]
        tiles = zone.grid.tiles()
        if assets.pieces:
            tiles = [tiles[number] for number in assets.pieces.facts["tiles"]]
            task = partial(_pieces_tile, assets.pieces, zone)
        else:
            from lsm_cloud.areas.amounts import CellAmounts

            assert assets.raster is not None
            amounts = CellAmounts.of(assets.raster.headers, zone.grid)
            task = partial(_raster_tile, amounts.read, zone)
        totals = add_up(tile_pass(job.runner, name, job.store, artefact, tiles, task))["amounts"]
        # The order of a float sum shows only in digits beyond these.
        return {"amounts": [float(f"{amount:.9g}") for amount in totals]}

    artefact = job.artefact("exposed", REVISION, assets, zone)
    if not artefact.done:
        clear_receipts(job.store, artefact.ensure(make))
    return artefact.facts["amounts"]


def _pieces_tile(stored: Artefact, zone: Raster, tile: Window) -> Summary:
    from lsm_cloud.areas.amounts import LONGEST_CELLS, amounts_by_class

    down, across = zone.grid.tile_index(tile)
    pieces = stored.read_arrays(str(down * zone.grid.tile_shape[1] + across))["pieces"]
    window = tile.pad(LONGEST_CELLS // 2 + 1)
    return {"amounts": amounts_by_class(pieces, zone.read(window), window, 6)}


def _raster_tile(read: Callable[[Window], np.ndarray], zone: Raster, tile: Window) -> Summary:
    return {"amounts": np.bincount(zone.read(tile).ravel(), read(tile).ravel(), 6)}
