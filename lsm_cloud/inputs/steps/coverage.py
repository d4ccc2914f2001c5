"""State what each input lacks."""

from collections.abc import Mapping

import numpy as np

from lsm_cloud.engine.job import Facts, Job
from lsm_cloud.engine.promise import plan
from lsm_cloud.engine.step import Step
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.inputs.coverage import Row, checked_loss, input_notes, table_of
from lsm_cloud.inputs.ground import Ground
from lsm_cloud.inputs.settings import LayerInput
from lsm_cloud.inputs.steps.inventory import Inventory
from lsm_cloud.store import Artefact, Raster


@plan
def account_for(
    job: Job,
    layout: Artefact,
    ground: Ground,
    margin: float | None,
    layers: Mapping[str, LayerInput],
    read: Mapping[str, tuple[Raster, Row]],
    inventory: tuple[Inventory, list[Row]] | None,
) -> Artefact:
    """Make the table `inputs` and its notes, and refuse a layer that loses too much of the area."""
    cells = ground.area.artefact.facts["cells"]
    lost = max(layout.facts["wanted"] - cells, 0)
    covered = cells / (cells + lost)
    rows = [{"input": "dem", **layout.facts["about"], "cells_lost": lost, "coverage": covered}]
    notes = []
    if covered < 0.9995:
        notes.append(
            f"The DEM has no height for {lost:,} cells ({1 - covered:.1%}): "
            "voids, fill values, sea at 0 m, or ground beyond its edge. They are not mapped. "
            "If its zeros are ground, give the DEM `nodata: []`."
        )
    if margin is not None:
        notes.append(
            f"The DEM is used up to {margin / 1000:g} km beyond the box around the boundary, so "
            "drainage from further away is not counted. `grid.margin` sets this."
        )
    sites, site_rows = inventory or (None, [])
    holed = [name for name, (_, row) in read.items() if row["cells_lost"] or not row["coverage"]]
    missing, landslides = {}, 0
    if sites:
        rows[0]["landslides_lost"] = sites.artefact.facts["without_height"]
        landslides = sites.artefact.facts["landslides"]
        missing = job.need({name: LandslidesInHoles(read[name][0], sites).result for name in holed})
    for name, (raster, row) in read.items():
        rows.append(row | {"landslides_lost": missing.get(name, 0)})
        if name in holed:
            loss = checked_loss(layers[name], raster.attrs["kind"], rows[-1], landslides)
            notes.append(f"{loss}. They are left out of the map and of training.")
    return InputsTable(rows + site_rows, notes, ground.grid).result


class InputsTable(Step[Artefact]):
    """The table `inputs`. Its notes are those on the `losses`, and then those of its rows."""

    TABLES = ("inputs",)

    rows: list[Row]
    losses: list[str]
    grid: Grid

    def make(self, job: Job, artefact: Artefact) -> Facts:
        artefact.write_table("inputs", table_of(self.rows))
        return {"notes": self.losses + input_notes(self.rows, self.grid)}


class LandslidesInHoles(Step[int]):
    """How many landslides have no cell at which a layer has a value."""

    layer: Raster
    inventory: Inventory

    def make(self, job: Job, artefact: Artefact) -> Facts:
        tiles = [tile for tile in self.layer.tiles if self.inventory.touches(tile)]
        valued = np.unique(np.concatenate(list(job.map(self.layer.name, self._valued, tiles))))
        return {"missing": self.inventory.artefact.facts["landslides"] - len(valued)}

    def output(self, artefact: Artefact) -> int:
        return artefact.facts["missing"]

    def _valued(self, tile: Window) -> np.ndarray:
        sites, rows, cols = self.inventory.cells(tile)
        return np.unique(sites[~np.isnan(self.layer.read(tile)[rows - tile.row, cols - tile.col])])
