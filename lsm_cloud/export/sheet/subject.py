"""What the sheets of a study show: its map, its landslides and its surveyed ground."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from lsm_cloud.errors import InputError
from lsm_cloud.export.regions import Region
from lsm_cloud.export.sheet.paper import Box
from lsm_cloud.geo.grid import Window
from lsm_cloud.report.results import Results
from lsm_cloud.report.style import Palette, palette_of
from lsm_cloud.sampling.steps.survey import MappedBlocks
from lsm_cloud.store import Artefact, Raster

# The map that a sheet shows is the first of these that the study has.
ZONES = ("planning_zone", "refined_zone", "zone")
SHOWN = (*ZONES, "reach", "activity")
Read = Callable[[Window], np.ndarray]


@dataclass(frozen=True)
class Subject:
    """What the sheets of a study show."""

    study: Results
    region: Region | None

    @cached_property
    def raster(self) -> Raster:
        maps = self.study.rasters("maps")
        if not (shown := [maps[name] for name in SHOWN if name in maps]):
            raise InputError(
                "A sheet shows zones, reach or motion, and the study has none of them. Add "
                "`inventory` or `model_from`, and run it again."
            )
        return shown[0]

    @cached_property
    def palette(self) -> Palette:
        return palette_of(self.raster)

    @property
    def window(self) -> Window:
        return self.region.window if self.region else self.study.grid.extent

    def classes(self, window: Window) -> np.ndarray:
        """Each cell's class in the legend, from 1. It is 0 where nothing is shown."""
        found = self.palette.classify(self.raster.read(window))
        return found * self.region.holds(window) if self.region else found

    def cells_in(self, ground: Box) -> Window:
        """The cells that are shown on a page."""
        x, y = np.array([ground.left, ground.right]), np.array([ground.top, ground.bottom])
        (top, bottom), (left, right) = np.array(self.study.grid.locate(x, y)).tolist()
        return Window(top, left, bottom - top + 1, right - left + 1).clip(self.study.grid.extent)

    def shows_any(self, ground: Box) -> bool:
        window = self.cells_in(ground).clip(self.window)
        return any(self.classes(t.clip(window)).any() for t in self.raster.tiles_in(window))

    @cached_property
    def inventory(self) -> Artefact | None:
        entry = self.study.contents.get("inventory")
        return Artefact(self.study.store, entry["artefact"]) if entry else None

    @cached_property
    def sites(self) -> pd.DataFrame | None:
        """The inventory's sites. An older version holds only those that were sampled."""
        if self.inventory:
            return self.inventory.read_table("sites")
        samples = self.study.tables.get("samples")
        return None if samples is None else samples[samples["site"] >= 0].drop_duplicates("site")

    @cached_property
    def surveyed(self) -> tuple[Read, str] | None:
        """The surveyed ground and its words in the legend, where it is not all of the map."""
        study, entry = self.study, self.study.contents.get("inventory", {})
        if entry.get("surveyed"):
            raster = Raster.from_dict(study.store, study.grid, entry["surveyed"])
            return raster.read, "Boundary of the ground surveyed for landslides"
        if self.sites is None or study.provenance["settings"].get("inventory", {}).get("surveyed"):
            return None
        blocks = MappedBlocks.holding(study.grid, *self.sites[["row", "col"]].to_numpy().T)
        words = "Ground taken as surveyed, since landslides were mapped there"
        return None if blocks.marked.all() else (blocks.read, words)
