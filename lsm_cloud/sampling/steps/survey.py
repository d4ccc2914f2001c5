"""A raster of what the inventory says about each cell: landslide, stable or not surveyed."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from lsm_cloud.engine.job import Job
from lsm_cloud.engine.passes import Summary, write_rasters
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.inputs.ground import Ground
from lsm_cloud.store import Raster

if TYPE_CHECKING:
    from lsm_cloud.inputs.steps.inventory import Inventory

REVISION = 1
MAPPED_BLOCK_METRES = 10_000
BUFFER_CELLS = 2.0


@dataclass(frozen=True)
class MappedBlocks:
    """Blocks of about 10 km that divide a grid evenly, marked where they hold a landslide."""

    extent: Window
    marked: np.ndarray

    @classmethod
    def holding(cls, grid: Grid, rows: np.ndarray, cols: np.ndarray) -> MappedBlocks:
        shape = [
            min(max(round(cells * grid.resolution / MAPPED_BLOCK_METRES), 1), cells)
            for cells in grid.extent.shape
        ]
        blocks = cls(grid.extent, np.zeros(shape, bool))
        blocks.marked[blocks._index(rows, cols)] = True
        return blocks

    def _index(self, rows: np.ndarray, cols: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        down, across = self.marked.shape
        return rows * down // self.extent.height, cols * across // self.extent.width

    def read(self, window: Window) -> np.ndarray:
        down, across = self._index(
            window.row + np.arange(window.height), window.col + np.arange(window.width)
        )
        return self.marked[:, across][down]


def survey(job: Job, ground: Ground, inventory: Inventory, buffer: float | None) -> Raster:
    """A raster of `Cell` codes, whose facts count the cells of each under `counts`."""
    radius = BUFFER_CELLS if buffer is None else buffer / ground.grid.resolution
    artefact = job.artefact("survey", REVISION, ground.key, inventory, radius)
    raster = ground.area.like(artefact, "survey", "uint8")
    if not artefact.done:
        searched: Raster | MappedBlocks | None = None
        if inventory.surveyed is None:
            sites = inventory.sites()
            rows, cols = sites["row"].to_numpy(), sites["col"].to_numpy()
            searched = MappedBlocks.holding(ground.grid, rows, cols)
        elif isinstance(inventory.surveyed, Raster):
            searched = inventory.surveyed
        task = partial(_survey_tile, raster, ground.area, inventory, searched, radius)
        write_rasters(job.runner, "survey", [raster], task)
    counts = artefact.facts["counts"]
    left_out = 1 - sum(counts[1:]) / ground.area.artefact.facts["cells"]
    assumed = inventory.surveyed is None and not inventory.labelled
    if assumed and not left_out:
        job.notes.append(
            "No `surveyed` area is given, so all of the study area counts as searched."
        )
    elif assumed:
        job.notes.append(
            "No `surveyed` area is given, so the models learn only from blocks of about 10 km "
            f"that hold a landslide. {left_out:.1%} of the study area is left out of training and "
            "validation, and is still mapped. If all of it was searched, set `surveyed: all`."
        )
    elif isinstance(inventory.surveyed, Raster):
        job.notes.append(
            f"{left_out:.1%} of the study area was not surveyed. It is left out of training and "
            "validation, and is still mapped."
        )
    return raster


def _survey_tile(
    raster: Raster,
    area: Raster,
    inventory: Inventory,
    searched: Raster | MappedBlocks | None,
    radius: float,
    tile: Window,
) -> Summary:
    from lsm_cloud.sampling.draws import Cell, mark_landslides

    inside = area.read(tile) > 0
    surveyed = inside if searched is None else inside & (searched.read(tile) > 0)
    state = surveyed.view(np.uint8) * np.uint8(Cell.STABLE)
    _, rows, cols = inventory.bodies(tile.pad(int(radius)))
    own = tile.holds(rows, cols)
    rows, cols = rows.astype(np.int64) - tile.row, cols.astype(np.int64) - tile.col
    mark_landslides(state, rows, cols, radius)
    state[rows[own], cols[own]] = inside[rows[own], cols[own]] * Cell.LANDSLIDE
    raster.write(tile, state)
    return {"counts": np.array([np.count_nonzero(state == code) for code in map(int, Cell)])}
