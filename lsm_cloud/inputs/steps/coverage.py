"""State what each input lacks."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from lsm_cloud.engine.job import Job
from lsm_cloud.engine.promise import plan
from lsm_cloud.errors import InputError
from lsm_cloud.geo.grid import Window
from lsm_cloud.inputs.ground import Ground
from lsm_cloud.inputs.settings import DemInput, GridSettings, LayerInput
from lsm_cloud.inputs.steps.ground import Plan, dem_row, margin_of
from lsm_cloud.inputs.steps.inventory import Inventory
from lsm_cloud.store import Artefact, Raster

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = ["input", "crs", "resolution", "coverage", "cells_lost", "landslides_lost"]


@plan
def account_for(
    job: Job,
    plan: Plan,
    ground: Ground,
    dem: DemInput,
    grid: GridSettings,
    layers: Mapping[str, LayerInput],
    read: Mapping[str, tuple[Raster, dict[str, Any]]],
    inventory: tuple[Inventory, list[dict[str, Any]]] | None,
) -> None:
    """Make the table `inputs` and its notes, and refuse a layer that loses too much ground."""
    row = dem_row(plan, ground)
    rows = [row]
    sites, site_rows = inventory or (None, [])
    if row["coverage"] < 0.9995:
        job.notes.append(
            f"The DEM has no height for {row['cells_lost']:,} cells ({1 - row['coverage']:.1%}): "
            "voids, fill values, sea at 0 m, or ground beyond its edge. They are not mapped. "
            "If its zeros are ground, give the DEM `nodata: []`."
        )
    if grid.boundary and (margin := margin_of(dem, grid)) is not None:
        job.notes.append(
            f"The DEM is used up to {margin / 1000:g} km beyond the box around the boundary, so "
            "drainage from further away is not counted. `grid.margin` sets this."
        )
    if sites:
        row["landslides_lost"] = sites.artefact.facts["without_height"]
    for name, layer in layers.items():
        raster, row = read[name][0], dict(read[name][1])
        rows.append(row)
        if row["cells_lost"] or row["coverage"] == 0:
            missing, slides = _landslides_in_holes(job, raster, sites)
            row["landslides_lost"] = missing
            loss = Loss(name, layer, raster.attrs["kind"], 1 - row["coverage"], missing, slides)
            job.notes.append(f"{loss.checked()}. They are left out of the map and of training.")
    rows += site_rows

    def tabulate(artefact: Artefact) -> dict[str, list[str]]:
        from lsm_cloud.inputs.notes import input_notes

        artefact.write_table("inputs", table_of(rows))
        return {"notes": input_notes(rows, plan.grid)}

    table = job.tables["inputs"] = job.artefact("inputs", rows, plan.layout).ensure(tabulate)
    job.notes.extend(table.facts["notes"])


def table_of(rows: list[dict[str, Any]]) -> pd.DataFrame:
    import pandas as pd

    nothing = {"cells_lost": 0, "landslides_lost": 0}
    return pd.DataFrame([nothing | row for row in rows], columns=COLUMNS)


@dataclass(frozen=True)
class Loss:
    """What a layer's holes cost: a `share` of the cells, and `missing` of the `landslides`."""

    name: str
    layer: LayerInput
    kind: str
    share: float
    missing: int
    landslides: int

    def checked(self) -> str:
        """The loss in words, unless it is too large to go on."""
        if self.share == 1:
            raise InputError(
                f"The layer '{self.name}' has no value anywhere in the study area. "
                "Check the file, its `crs` and its `nodata`."
            )
        share = f"{self.share:.1%}" if self.share >= 0.001 else "under 0.1%"
        text = f"The layer '{self.name}' has no value on {share} of the cells"
        text += f" and {self.missing:,} of {self.landslides:,} landslides" * bool(self.landslides)
        worst = max(self.share, self.missing / max(self.landslides, 1))
        if worst > self.layer.max_loss and self.layer.fill is None:
            fill = "a class for that ground, such as `fill: unmapped`"
            fill = fill if self.kind == "categorical" else "a number for that ground with `fill`"
            raise InputError(
                f"{text}, which the map would lose. Give it {fill}; or narrow `grid.boundary`; "
                f"or accept the loss by raising its `max_loss` from {self.layer.max_loss:g}."
            )
        return text


def _landslides_in_holes(job: Job, raster: Raster, inventory: Inventory | None) -> tuple[int, int]:
    """How many landslides have no cell with a value, and how many there are."""
    if inventory is None:
        return 0, 0

    def count(_: Artefact) -> dict[str, int]:
        tiles = [tile for tile in raster.tiles if inventory.touches(tile)]
        seen = job.runner.map(raster.name, partial(_sites_with_a_value, raster, inventory), tiles)
        landslides = int(inventory.sites()["label"].sum())
        return {
            "missing": landslides - len(np.unique(np.concatenate(list(seen)))),
            "of": landslides,
        }

    facts = job.artefact("holes", raster, inventory).ensure(count).facts
    return facts["missing"], facts["of"]


def _sites_with_a_value(raster: Raster, inventory: Inventory, tile: Window) -> np.ndarray:
    sites, rows, cols = inventory.cells(tile)
    return np.unique(sites[~np.isnan(raster.read(tile)[rows - tile.row, cols - tile.col])])
