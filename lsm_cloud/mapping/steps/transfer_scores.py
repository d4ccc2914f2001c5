"""Test another study's model on this study's landslides."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import cKDTree

from lsm_cloud.classing.zones import count_zones
from lsm_cloud.engine.job import Facts, Job
from lsm_cloud.engine.passes import Summary, add_up
from lsm_cloud.engine.promise import plan
from lsm_cloud.engine.step import Step
from lsm_cloud.geo import crs
from lsm_cloud.geo.grid import Window
from lsm_cloud.inputs.ground import Ground
from lsm_cloud.inputs.steps.inventory import Inventory
from lsm_cloud.mapping.reuse import Reused
from lsm_cloud.mapping.zone_tables import zone_table
from lsm_cloud.sampling.draws import Cell
from lsm_cloud.sampling.settings import FEWEST_SITES, Sampling
from lsm_cloud.sampling.steps.cells import DrawnCells
from lsm_cloud.sampling.steps.survey import Survey
from lsm_cloud.store import Artefact, Raster
from lsm_cloud.validation import fixed_blocks
from lsm_cloud.validation.scores import Scored
from lsm_cloud.validation.splits import held_out

# A landslide within so many cells of one that the model learnt from is taken for the same.
SAME_LANDSLIDE_CELLS = 1.5


@plan
def score_transfer(
    job: Job,
    reused: Reused,
    adopted: Mapping[str, Any],
    ground: Ground,
    inventory: Inventory,
    maps: Mapping[str, Raster],
    slope: Raster,
    sampling: Sampling,
    seed: int,
) -> Artefact | None:
    """Promise the test of these maps, if the inventory is large enough for one."""
    count = inventory.artefact.facts["landslides"]
    if count < FEWEST_SITES:
        job.notes.append(
            f"The model was not tested here: that takes {FEWEST_SITES} landslides, and the "
            f"inventory has {count}."
        )
        return None
    survey = Survey(ground, inventory, sampling.buffer).result
    columns = [("score", maps["susceptibility"]), ("zone", maps["zone"]), ("slope", slope)]
    cells = DrawnCells(columns, survey, ground, inventory, sampling, seed).result
    copy = Artefact(job.store, adopted["model"]["artefact"])
    system = reused.grid.crs if crs.share_within(ground.grid, reused.grid) else None
    model = adopted["model"]["name"], copy, system
    return TransferScores(*model, cells, maps["zone"], survey, inventory, seed).result


class TransferScores(Step[Artefact]):
    """The AUC on this study's landslides, and the table of zones with those in each.

    Landslides that the model learnt from are left out. If that leaves too few, all are scored,
    the figure is marked as not `independent`, and none is counted in the zones.
    """

    name: str
    model: Artefact
    model_crs: str | None
    """That of the model's training sites, or None if their grid does not meet this one."""
    cells: Artefact
    zone: Raster
    survey: Raster
    inventory: Inventory
    seed: int

    def make(self, job: Job, artefact: Artefact) -> Facts:
        drawn = self.cells.read_table("cells")
        table = drawn[drawn["test"]]
        slid = table["label"] == 1
        learnt = slid & table["site"].isin(self._learnt(job))
        count, known = table["site"][slid].nunique(), table["site"][learnt].nunique()
        independent = count - known >= FEWEST_SITES
        table = table[~learnt] if independent else table
        side = fixed_blocks.block_side(self.cells.facts["surveyed_cells"])
        table = table.assign(block=fixed_blocks.block_of(table[["row", "col"]], side))
        rows = np.arange(len(table))
        model, slope = (
            Scored.of(held_out(table, rows, table[name].to_numpy(), 0 * rows), self.seed)
            for name in ("score", "slope")
        )
        row = {
            "model": self.name,
            **dict(zip(("auc", "auc_low", "auc_high"), model.interval(), strict=True)),
            "slope_only_auc": slope.by_fold.mean(),
            "landslides": count - known * independent,
            "learnt": known,
            "independent": independent,
        }
        artefact.write_table("test_scores", pd.DataFrame([row]))
        if independent:
            unseen = table[table["label"] == 1]
            artefact.write_table("zones", self._zones(job, unseen))
            artefact.write_table("held_out", unseen[["row", "col", "weight", "zone"]])
        return row | {"tables": ["test_scores", *["zones"] * independent]}

    def _learnt(self, job: Job) -> np.ndarray:
        """The sites of the inventory that the model learnt from."""
        if not self.model_crs:
            return np.empty(0, int)
        grid, sites = self.zone.grid, self.model.read_table("samples")
        learnt = sites.loc[sites["label"] == 1, ["x", "y"]]
        x, y = crs.move(self.model_crs, grid.crs, *learnt.to_numpy().T)
        placed = np.isfinite(x + y)
        task = partial(_sites_near, self.inventory, np.array(grid.locate(x[placed], y[placed])))
        tiles = [tile for tile in self.zone.tiles if self.inventory.touches(tile)]
        return np.concatenate(list(job.map("learnt landslides", task, tiles)))

    def _zones(self, job: Job, slid: pd.DataFrame) -> pd.DataFrame:
        cells = add_up(job.tile_pass("zones", self.zone.tiles, self._count))["cells"]
        edges = np.array(self.zone.artefact.facts["edges"], np.float32)
        return zone_table(edges, self.zone.grid.resolution, cells, slid.astype({"zone": int}))

    def _count(self, tile: Window) -> Summary:
        """Count a tile's cells by whether they were surveyed, and by zone."""
        surveyed = self.survey.read(tile) != Cell.UNSURVEYED
        return {"cells": count_zones(self.zone.read(tile), surveyed)[0]}

    def notes(self, artefact: Artefact) -> Iterator[str]:
        facts = artefact.facts
        if not facts["independent"]:
            yield (
                f"The model learnt from {facts['learnt']:,} of this study's "
                f"{facts['landslides']:,} landslides, so they cannot test it."
            )
            return
        left_out = f" It learnt from {facts['learnt']:,} others, which are left out."
        left_out *= bool(facts["learnt"])
        yield (
            f"On {facts['landslides']:,} landslides here that the model had not seen, its AUC is "
            f"{facts['auc']:.3f} (95% interval {facts['auc_low']:.2f} to {facts['auc_high']:.2f}), "
            f"and slope alone gives {facts['slope_only_auc']:.3f}.{left_out}"
        )


def _sites_near(inventory: Inventory, cells: np.ndarray, tile: Window) -> np.ndarray:
    """The landslides in a tile that cover or touch one of these cells (rows, columns)."""
    sites, rows, cols = inventory.bodies(tile)
    near = cKDTree(cells[:, tile.pad(2).holds(*cells)].T)
    gaps = near.query(np.column_stack([rows, cols]), distance_upper_bound=SAME_LANDSLIDE_CELLS)[0]
    return np.unique(sites[np.isfinite(gaps)])
