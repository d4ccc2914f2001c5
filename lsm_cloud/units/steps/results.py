"""Each unit's score and zone, as a table and as a map."""

from collections.abc import Iterable
from functools import lru_cache, partial
from itertools import groupby

import numpy as np
import pandas as pd

from lsm_cloud.areas.named import NamedAreas
from lsm_cloud.classing.zones import ZONE_CLASSES, ZONE_NAMES, zones_of
from lsm_cloud.engine.job import Facts, Job
from lsm_cloud.engine.passes import Summary
from lsm_cloud.engine.step import Layer, Step
from lsm_cloud.geo.grid import Window
from lsm_cloud.geo.runs import by_tile, cells_of, single_cells
from lsm_cloud.inputs.steps.inventory import Inventory
from lsm_cloud.store import Artefact, Raster
from lsm_cloud.units.upper_third import add_counts, count_scores, settle


class UnitLandslides(Step[Artefact]):
    """The `counts` of the inventory's landslides in each unit. Each counts once, at its site."""

    units: NamedAreas
    inventory: Inventory

    def make(self, job: Job, artefact: Artefact) -> Facts:
        grid = self.units.polygons.grid
        sites = self.inventory.sites()
        rows, cols = sites.loc[sites["label"] == 1, ["row", "col"]].to_numpy("i8").T
        sites = list(by_tile(single_cells(np.arange(len(rows)), rows, cols), grid))
        found = job.map("unit landslides", partial(_units_at, self.units.polygons), sites)
        counts = np.bincount(np.concatenate([[0], *found]), minlength=len(self.units.table()) + 1)
        artefact.write_arrays("counts", {"landslides": counts[1:]})
        return {"outside": counts[0] - 1, "all": len(rows)}

    def notes(self, artefact: Artefact) -> Iterable[str]:
        if outside := artefact.facts["outside"]:
            yield f"{outside:,} of the {artefact.facts['all']:,} landslides lie in no unit."


def _units_at(units: Raster, sites: tuple[Window, np.ndarray]) -> np.ndarray:
    tile, runs = sites
    _, rows, cols = cells_of(runs)
    return units.read(tile)[rows - tile.row, cols - tile.col]


class UnitScores(Step[Artefact]):
    """The `results` by cells: the score that a third of each unit's cells reach, and its zone."""

    units: NamedAreas
    cells: Artefact
    """The summary of each unit's cells."""
    score: Raster
    zone: Raster

    def make(self, job: Job, artefact: Artefact) -> None:
        km2, tiles = self.cells.read_table("summary_units")["mapped_km2"], self.score.tiles
        cells = np.rint(km2.to_numpy() * 1e6 / self.score.grid.resolution**2).astype(np.int64)
        scores, waiting = np.full(len(cells), np.nan, np.float32), list[Summary]()
        settled = job.tile_pass("unit scores", tiles, partial(self._settle, cells))
        # Only the units that reach into the next row of tiles are kept waiting.
        for _, row in groupby(zip(tiles, settled, strict=True), lambda pair: pair[0].row):
            parts = [part for _, part in row]
            waiting = [settle(add_counts([*waiting, *parts]), cells)]
            for part in (*parts, *waiting):
                scores[part["units"] - 1] = part["scores"]
        zones = zones_of(scores, np.array(self.zone.artefact.facts["edges"], np.float32))
        artefact.write_table("results", pd.DataFrame({"susceptibility": scores, "zone": zones}))

    def _settle(self, cells: np.ndarray, tile: Window) -> Summary:
        return settle(count_scores(self.units.read(tile), self.score.read(tile)), cells)


class UnitResults(Step[Artefact]):
    """The table `units`, and with a model `unit_zones`."""

    names: Artefact
    cells: Artefact | None
    """The summary of each unit's cells."""
    landslides: Artefact | None
    scored: Artefact | None
    """`UnitScores`, or `FittedUnits`."""

    def make(self, job: Job, artefact: Artefact) -> Facts:
        table = self.names.read_table("names")
        table = table.assign(susceptibility=np.float32(np.nan), zone=np.uint8(0))
        counts = self.landslides.read_arrays("counts") if self.landslides else {}
        if self.cells is None or self.scored is None:
            artefact.write_table("units", table.assign(**counts))
            return {"tables": ["units"], "notes": _notes(table, scored=False)}
        of_cells = self.cells.read_table("summary_units").filter(regex="_(score|share)$")
        table = table.assign(**self.scored.read_table("results"), **counts, **of_cells)
        artefact.write_table("units", table)
        artefact.write_arrays("zones", {"zone": np.append(np.uint8(0), table["zone"])})
        artefact.write_table("unit_zones", self._zone_table(table))
        return {"tables": ["units", "unit_zones"], "notes": _notes(table, scored=True)}

    def _zone_table(self, table: pd.DataFrame) -> pd.DataFrame:
        """What each zone of units holds. The landslides are held out only if units are fitted."""
        by_zone = partial(np.bincount, table["zone"], minlength=6)
        area = pd.Series(by_zone(weights=table["area"])[1:] / 1e6)
        found = pd.DataFrame({"zone": list(ZONE_NAMES), "name": list(ZONE_NAMES.values())})
        found = found.assign(units=by_zone()[1:], area_km2=area, area_share=area / area.sum())
        if self.scored and "held_out" in self.scored.facts:
            found["landslides"] = self.scored.facts["held_out"]
        elif self.landslides:
            found["landslides"] = by_zone(weights=table["landslides"])[1:]
        if "landslides" in found:
            found["landslide_share"] = found["landslides"] / found["landslides"].sum()
        return found[::-1]


def _notes(table: pd.DataFrame, scored: bool) -> list[str]:
    if not len(table):
        return [
            "There are no slope units, since no slope is large enough for one. Lower "
            "`units.slope_units.size` or `units.slope_units.plain`."
        ]
    blank = int(table["susceptibility"].isna().sum())
    said = f"{blank:,} of the {len(table):,} units have no score: they hold no mapped cell."
    return [said] if scored and blank else []


class UnitZone(Layer):
    """The zone of each cell's unit."""

    units: Raster
    results: Artefact

    def output(self, artefact: Artefact) -> Raster:
        about = {"long_name": "Susceptibility zone of the unit", "classes": ZONE_CLASSES}
        return self.units.like(artefact, "unit_zone", "uint8", **about)

    def values(self, tile: Window) -> np.ndarray:
        return _zones(self.results)[self.units.read(tile)]


@lru_cache(maxsize=2)
def _zones(results: Artefact) -> np.ndarray:
    return results.read_arrays("zones")["zone"]
