"""The settlements, buildings, roads or people in each zone."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from lsm_cloud.areas.amounts import WIDEST_CELLS, CellAmounts, Pieces
from lsm_cloud.areas.reading import raster_notes, read_exposed
from lsm_cloud.areas.settings import Exposed
from lsm_cloud.classing.zones import ZONE_NAMES
from lsm_cloud.engine.job import Facts, Job
from lsm_cloud.engine.passes import Summary, add_up
from lsm_cloud.engine.promise import plan
from lsm_cloud.engine.step import Step
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.inputs.sources import RasterSource, identified, raster_or_features
from lsm_cloud.inputs.steps.reading import holds_shapes
from lsm_cloud.io.identity import Identified
from lsm_cloud.store import Artefact, Raster

Files = Identified[RasterSource[Exposed] | Exposed]
# Each layer's name, units and `ZoneAmounts`.
Sums = list[tuple[str, str, list[float]]]


class Assets(NamedTuple):
    """One exposed layer."""

    files: Files
    content: Artefact
    units: str


def plan_exposure(grid: Grid, layers: Mapping[str, Exposed]) -> dict[str, Assets]:
    """Read the layers early, so that a bad one stops the run before the long stages."""
    return {name: _assets(grid, name, given) for name, given in layers.items()}


def name_assets(layers: Mapping[str, Assets]) -> Artefact | None:
    """Make the table `assets`, if the study has exposed layers."""
    return (
        AssetNames({name: own.content for name, own in layers.items()}).result if layers else None
    )


def sum_exposure(
    layers: Mapping[str, Assets], zone: Raster, reach: Raster | None = None
) -> Artefact:
    """Make the table `exposure`."""
    reached = None if reach is None else amounts_in(layers, reach)
    return ExposureTable(amounts_in(layers, zone), reached).result


def amounts_in(layers: Mapping[str, Assets], classes: Raster) -> Sums:
    """Promise each layer's amount in each class of a map."""
    return [
        (name, assets.units, ZoneAmounts(assets.files, assets.content, classes, name).result)
        for name, assets in layers.items()
    ]


@plan
def _assets(job: Job, grid: Grid, name: str, given: Exposed) -> Assets:
    files = identified(raster_or_features(given, grid), job.store)
    content = job.need(ExposedContent(name, grid, files).result)
    return Assets(files, content, given.units or content.facts["units"])


class ExposedContent(Step[Artefact]):
    """An exposed layer's notes and units, its features' `names`, and their pieces by `tiles`."""

    REVISION = 4

    name: str
    grid: Grid
    files: Files

    def make(self, job: Job, artefact: Artefact) -> Facts:
        if isinstance(files := self.files.value, RasterSource):
            return {"units": "", "notes": raster_notes(self.name, files, self.grid)}
        return self._store_pieces(job, artefact, files)

    @holds_shapes
    def _store_pieces(self, job: Job, artefact: Artefact, given: Exposed) -> Facts:
        found = read_exposed(self.name, given, self.grid)
        artefact.write_table("names", found.names)
        tiles = []
        for tile, own in found.tiles:
            tiles.append(_number(tile, self.grid))
            artefact.write_arrays(str(tiles[-1]), own._asdict())
        return {"tiles": tiles, "units": found.units, "notes": found.notes}


class AssetNames(Step[Artefact]):
    """The `layer`, `feature`, `name`, `x` and `y` of each named feature on the grid."""

    TABLES = ("assets",)

    contents: dict[str, Artefact]

    def make(self, job: Job, artefact: Artefact) -> None:
        tables = [pd.DataFrame(columns=["layer", "feature", "name", "x", "y"])]
        for layer, content in self.contents.items():
            if "tiles" in content.facts:
                own = content.read_table("names")
                own = own.assign(layer=layer, feature=own.index + 1)[tables[0].columns]
                tables.append(own[(own["name"] != "") & own["x"].notna()])
        artefact.write_table("assets", pd.concat(tables[1:] or tables))


class ZoneAmounts(Step[list[float]]):
    """An exposed layer's amount on the cells that have no score, and then in zones 1 to 5."""

    REVISION = 2

    files: Files
    content: Artefact
    zone: Raster
    name: str

    def make(self, job: Job, artefact: Artefact) -> Facts:
        files, zone, tiles = self.files.value, self.zone, self.zone.grid.tiles()
        if isinstance(files, RasterSource):
            task = partial(_raster_tile, CellAmounts.of(files.headers, zone.grid), zone)
        else:
            tiles = [tiles[number] for number in self.content.facts["tiles"]]
            task = partial(_pieces_tile, self.content, zone)
        totals = add_up(job.tile_pass(self.name, tiles, task))["amounts"]
        # The order of a float sum shows only in digits beyond these.
        return {"amounts": [float(f"{amount:.9g}") for amount in totals]}

    def output(self, artefact: Artefact) -> list[float]:
        return artefact.facts["amounts"]


class ExposureTable(Step[Artefact]):
    """Each layer's amount in each zone, its share of the mapped, and its amount `unscored`."""

    TABLES = ("exposure",)

    layers: Sums
    reached: Sums | None
    """The same by `reach`, which gives the column `reached`."""

    def make(self, job: Job, artefact: Artefact) -> None:
        tables = []
        for name, units, (unscored, *amounts) in self.layers:
            table = pd.DataFrame({"layer": name, "zone": list(ZONE_NAMES), "amount": amounts})
            share = table["amount"] / table["amount"].sum()
            tables.append(table.assign(units=units, share=share, unscored=unscored)[::-1])
        for table, (_, _, amounts) in zip(tables, self.reached or (), strict=False):
            table.insert(3, "reached", amounts[:0:-1])
        artefact.write_table("exposure", pd.concat(tables))


def pieces_in(stored: Artefact, grid: Grid, tile: Window) -> tuple[Pieces, Window]:
    """Read a tile's pieces from an `ExposedContent`, and give a window that covers them."""
    return Pieces(**stored.read_arrays(str(_number(tile, grid)))), tile.pad(WIDEST_CELLS + 1)


def _number(tile: Window, grid: Grid) -> int:
    down, across = grid.tile_index(tile)
    return down * grid.tile_shape[1] + across


def _pieces_tile(stored: Artefact, zone: Raster, tile: Window) -> Summary:
    pieces, window = pieces_in(stored, zone.grid, tile)
    *_, zones, amounts = pieces.cells(zone.read(window), window)
    return {"amounts": np.bincount(zones, amounts, 6)}


def _raster_tile(amounts: CellAmounts, zone: Raster, tile: Window) -> Summary:
    return {"amounts": np.bincount(zone.read(tile).ravel(), amounts.read(tile).ravel(), 6)}
