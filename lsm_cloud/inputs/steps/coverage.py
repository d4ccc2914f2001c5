"""Prepare every input, and state what each one lacks.

The passes over tiles run side by side, so that the workers are busy while the client reads shapes.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from lsm_cloud.engine.job import Job
from lsm_cloud.errors import InputError
from lsm_cloud.geo.grid import Window
from lsm_cloud.inputs.ground import Ground
from lsm_cloud.inputs.settings import DemInput, GridSettings, InventoryInput, LayerInput
from lsm_cloud.inputs.steps.ground import dem_row, margin_of, plan_ground, start_ground
from lsm_cloud.inputs.steps.inventory import Inventory, prepare_inventory
from lsm_cloud.inputs.steps.layers import survey_layer
from lsm_cloud.store import Artefact, Raster

if TYPE_CHECKING:
    from concurrent.futures import Future

    import pandas as pd

T = TypeVar("T")
COLUMNS = ["input", "crs", "resolution", "coverage", "cells_lost", "landslides_lost"]


@dataclass(frozen=True)
class Inputs:
    ground: Ground
    layers: dict[str, Raster]
    inventory: Inventory | None


def prepare(
    job: Job,
    dem: DemInput,
    grid: GridSettings,
    layers: Mapping[str, LayerInput],
    inventory: InventoryInput | None,
    reach: Callable[[float], int | None],
    begun: Callable[[Future[Ground]], None] = lambda ground: None,
) -> Inputs:
    """`reach` gives, for a cell size, the cells of DEM needed past the boundary; None for all.

    `begun` may start what needs only the ground, which then runs beside the other inputs.
    """
    plan = plan_ground(job, dem, grid)
    halo = reach(plan.grid.resolution) if grid.boundary else None
    coming = start_ground(job, plan, dem, grid, halo)
    begun(coming)

    def once_there_is_ground(write: Callable[[Raster], T]) -> Future[T]:
        return job.runner.meanwhile(lambda: write(coming.result().area))

    written = {
        name: once_there_is_ground(survey_layer(job, plan.grid, name, layer))
        for name, layer in layers.items()
    }
    ground = coming.result()
    row = dem_row(plan, ground)
    rows, factors, sites = [row], {}, None
    site_rows: list[dict[str, Any]] = []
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
    if inventory:
        sites, site_rows = prepare_inventory(job, ground, plan.layout, inventory)
        row["landslides_lost"] = sites.artefact.facts["without_height"]
    for name, layer in layers.items():
        raster, row = written[name].result()
        rows.append(row)
        if row["cells_lost"] or row["coverage"] == 0:
            missing, slides = _landslides_in_holes(job, raster, sites)
            row["landslides_lost"] = missing
            loss = Loss(name, layer, raster.attrs["kind"], 1 - row["coverage"], missing, slides)
            job.notes.append(f"{loss.checked()}. They are left out of the map and of training.")
        if layer.buffers:
            from lsm_cloud.factors.steps.classes import buffer_classes

            raster = buffer_classes(job, raster, name, sorted(set(layer.buffers)))
        factors[name] = raster
    rows += site_rows

    def tabulate(artefact: Artefact) -> dict[str, list[str]]:
        from lsm_cloud.inputs.notes import input_notes

        artefact.write_table("inputs", table_of(rows))
        return {"notes": input_notes(rows, plan.grid)}

    table = job.tables["inputs"] = job.artefact("inputs", rows, plan.layout).ensure(tabulate)
    job.notes.extend(table.facts["notes"])
    return Inputs(ground, factors, sites)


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
