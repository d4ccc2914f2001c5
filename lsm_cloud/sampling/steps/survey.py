"""A raster of what the inventory says about each cell: landslide, stable or not surveyed."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from lsm_cloud.engine.job import Facts, Job
from lsm_cloud.engine.passes import Summary
from lsm_cloud.engine.step import Step
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.inputs.ground import Ground
from lsm_cloud.inputs.steps.inventory import Inventory
from lsm_cloud.sampling.draws import Cell, mark_landslides
from lsm_cloud.store import Artefact, Raster

MAPPED_BLOCK_METRES = 10_000
BUFFER_CELLS = 2.0


@dataclass(frozen=True)
class MappedBlocks:
    """Blocks of about 10 km that divide a grid evenly, marked where they hold a landslide."""

    extent: Window
    marked: np.ndarray

    @classmethod
    def holding(cls, grid: Grid, rows: np.ndarray, cols: np.ndarray) -> Self:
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


class Survey(Step[Raster]):
    """A raster of `Cell` codes, whose facts count the cells of each under `counts`."""

    ground: Ground
    inventory: Inventory
    buffer: float | None
    """Metres around a landslide in which no cell is learnt as stable."""

    def output(self, artefact: Artefact) -> Raster:
        return self.ground.area.like(artefact, "survey", "uint8")

    def make(self, job: Job, artefact: Artefact) -> Facts:
        surveyed, raster = self.inventory.surveyed, self.output(artefact)
        searched: Raster | MappedBlocks | None = surveyed if isinstance(surveyed, Raster) else None
        if surveyed is None:
            rows, cols = self.inventory.sites()[["row", "col"]].to_numpy().T
            searched = MappedBlocks.holding(self.ground.grid, rows, cols)
        return job.write_rasters("survey", [raster], partial(self._tile, raster, searched))

    def _tile(
        self, raster: Raster, searched: Raster | MappedBlocks | None, tile: Window
    ) -> Summary:
        radius = BUFFER_CELLS if self.buffer is None else self.buffer / raster.grid.resolution
        inside = self.ground.area.read(tile) > 0
        surveyed = inside if searched is None else inside & (searched.read(tile) > 0)
        state = surveyed.view(np.uint8) * np.uint8(Cell.STABLE)
        _, rows, cols = self.inventory.bodies(tile.pad(int(radius)))
        own = tile.holds(rows, cols)
        rows, cols = rows.astype(np.int64) - tile.row, cols.astype(np.int64) - tile.col
        mark_landslides(state, rows, cols, radius)
        state[rows[own], cols[own]] = inside[rows[own], cols[own]] * Cell.LANDSLIDE
        raster.write(tile, state)
        return {"counts": np.array([np.count_nonzero(state == code) for code in map(int, Cell)])}

    def notes(self, artefact: Artefact) -> Iterable[str]:
        left_out = 1 - sum(artefact.facts["counts"][1:]) / self.ground.area.artefact.facts["cells"]
        assumed = self.inventory.surveyed is None and not self.inventory.labelled
        if assumed and not left_out:
            yield "No `surveyed` area is given, so all of the study area counts as searched."
        elif assumed:
            yield (
                "No `surveyed` area is given, so the models learn only from blocks of about 10 km "
                f"that hold a landslide. {left_out:.1%} of the study area is left out of training "
                "and validation, and is still mapped. If all of it was searched, set "
                "`surveyed: all`."
            )
        elif isinstance(self.inventory.surveyed, Raster):
            yield (
                f"{left_out:.1%} of the study area was not surveyed. It is left out of training "
                "and validation, and is still mapped."
            )
