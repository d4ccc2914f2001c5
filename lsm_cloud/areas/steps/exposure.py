"""The settlements, buildings, roads or people in each zone."""

from collections.abc import Mapping
from dataclasses import field
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from lsm_cloud.areas.amounts import LONGEST_CELLS, CellAmounts, amounts_by_class
from lsm_cloud.areas.reading import is_raster, read_pieces
from lsm_cloud.areas.settings import Exposed
from lsm_cloud.classing.zones import ZONE_NAMES
from lsm_cloud.engine.job import Facts, Job
from lsm_cloud.engine.passes import Summary, add_up
from lsm_cloud.engine.promise import plan
from lsm_cloud.engine.step import Step
from lsm_cloud.geo.datums import datum_notes
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.geo.runs import groups
from lsm_cloud.inputs.sources import RasterSource, find_raster, identify_features
from lsm_cloud.inputs.steps.reading import reading_shapes
from lsm_cloud.io.identity import Identified
from lsm_cloud.store import Artefact, Raster

RasterFiles = Identified[RasterSource[Exposed]]


class Assets(NamedTuple):
    """One exposed layer: a raster's files, or features that are stored as pieces."""

    content: RasterFiles | Artefact
    units: str


def plan_exposure(grid: Grid, layers: Mapping[str, Exposed]) -> dict[str, Assets]:
    """Read the layers early, so that a bad one stops the run before the long stages."""
    return {name: _assets(grid, name, given) for name, given in layers.items()}


def sum_exposure(layers: Mapping[str, Assets], zone: Raster) -> Artefact:
    """Make the table `exposure`."""
    sums = [
        (name, assets.units, ZoneAmounts(assets.content, zone, name).result)
        for name, assets in layers.items()
    ]
    return ExposureTable(sums).result


@plan
def _assets(job: Job, grid: Grid, name: str, given: Exposed) -> Assets:
    if is_raster(given):
        source = find_raster(given, grid)
        files = Identified(source, source.identify(job.store))
        job.need(DatumNotes(name, grid, files).result)
        return Assets(files, given.units or "")
    features = Identified.by(given, identify_features(given, job.store), given.field)
    pieces = job.need(ExposedPieces(name, grid, features).result)
    return Assets(pieces, given.units or pieces.facts["units"])


class DatumNotes(Step[Artefact]):
    """The notes on a raster whose datum cannot be shifted to the grid's."""

    name: str
    grid: Grid
    files: RasterFiles

    def make(self, job: Job, artefact: Artefact) -> Facts:
        systems = [file.crs for file in self.files.value.headers]
        return {"notes": datum_notes(self.name, systems, self.grid)}


class ExposedPieces(Step[Artefact]):
    """Exposed features as pieces, stored under the numbers of their `tiles`."""

    name: str
    grid: Grid
    features: Identified[Exposed]

    def make(self, job: Job, artefact: Artefact) -> Facts:
        with reading_shapes(job, self.name):
            pieces, tile, facts = read_pieces(self.name, self.features.value, self.grid)
            for number, places in groups(tile):
                artefact.write_arrays(str(number), {"pieces": pieces[places]})
            return {"tiles": np.unique(tile), **facts}


class ZoneAmounts(Step[list[float]]):
    """An exposed layer's amount on the cells that have no score, and then in zones 1 to 5."""

    content: RasterFiles | Artefact
    zone: Raster
    name: str = field(compare=False)

    def make(self, job: Job, artefact: Artefact) -> Facts:
        content, zone, tiles = self.content, self.zone, self.zone.grid.tiles()
        if isinstance(content, Artefact):
            tiles = [tiles[number] for number in content.facts["tiles"]]
            task = partial(_pieces_tile, content, zone)
        else:
            task = partial(_raster_tile, CellAmounts.of(content.value.headers, zone.grid), zone)
        totals = add_up(job.tile_pass(self.name, tiles, task))["amounts"]
        # The order of a float sum shows only in digits beyond these.
        return {"amounts": [float(f"{amount:.9g}") for amount in totals]}

    def output(self, artefact: Artefact) -> list[float]:
        return artefact.facts["amounts"]


class ExposureTable(Step[Artefact]):
    """Each layer's amount in each zone, its share of the mapped, and its amount `unscored`."""

    TABLES = ("exposure",)

    layers: list[tuple[str, str, list[float]]]
    """Each one's name, units and `ZoneAmounts`."""

    def make(self, job: Job, artefact: Artefact) -> None:
        tables = []
        for name, units, (unscored, *amounts) in self.layers:
            table = pd.DataFrame({"layer": name, "zone": list(ZONE_NAMES), "amount": amounts})
            share = table["amount"] / table["amount"].sum()
            tables.append(table.assign(units=units, share=share, unscored=unscored)[::-1])
        artefact.write_table("exposure", pd.concat(tables))


def _pieces_tile(stored: Artefact, zone: Raster, tile: Window) -> Summary:
    down, across = zone.grid.tile_index(tile)
    pieces = stored.read_arrays(str(down * zone.grid.tile_shape[1] + across))["pieces"]
    window = tile.pad(LONGEST_CELLS // 2 + 1)
    return {"amounts": amounts_by_class(pieces, zone.read(window), window, 6)}


def _raster_tile(amounts: CellAmounts, zone: Raster, tile: Window) -> Summary:
    return {"amounts": np.bincount(zone.read(tile).ravel(), amounts.read(tile).ravel(), 6)}
