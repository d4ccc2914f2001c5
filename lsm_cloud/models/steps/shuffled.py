"""Every surveyed cell, dealt into batches that each mix cells from many places.

The grid is cut into squares that owe nothing to its tiles. Each square's cells are shuffled and
stored in small pieces, and a batch is a handful of pieces drawn from all of them. So no task holds
more than a square or a batch, and the objects are in step with the cells.
"""

from collections.abc import Iterator
from functools import lru_cache, partial

import numpy as np
from scipy.spatial import cKDTree

from lsm_cloud.engine.job import Facts, Job
from lsm_cloud.engine.passes import Summary
from lsm_cloud.engine.step import Step
from lsm_cloud.geo.grid import Window
from lsm_cloud.models.every_cell import HEAVIEST, Shuffled, read_cells, write_cells
from lsm_cloud.sampling.draws import Cell
from lsm_cloud.store import Artefact, Raster
from lsm_cloud.store.factor_tile import FactorTile
from lsm_cloud.validation.samples import Samples

SQUARE = 512
PIECE_ROWS = 4096
BATCH_ROWS = 65_536


class Shuffle(Step[Shuffled]):
    """The surveyed cells in batches. `survey` and `factors` are those of the samples."""

    REVISION = 2

    samples: Samples
    survey: Raster
    factors: list[tuple[str, Raster]]
    seed: int

    def make(self, job: Job, artefact: Artefact) -> Facts:
        samples, seed = self.samples, self.seed
        squares = list(_squares(samples))
        task = partial(_shuffle_square, artefact, samples, seed)
        pieces: dict[str, dict[str, int]] = {"stable": {}, "landslides": {}}
        sizes = np.zeros(len(samples.inventory.sites()))
        summaries = job.tile_pass("shuffle", squares, task)
        for square, summary in zip(squares, summaries, strict=True):
            if summary:
                sizes[summary["site"]] += summary["site_cells"]
                for kind, rows in pieces.items():
                    rows |= {_name(kind, square, i): n for i, n in enumerate(summary[kind])}
        artefact.write_arrays("sites", {"cells": sizes})
        stable, lots = (_deal(own, seed) for own in pieces.values())
        gather = partial(_gather, artefact, len(self.factors), max(len(stable) // len(lots), 1))
        gathered = job.map("shuffle", gather, list(enumerate(lots)))
        return {"stable": stable, "landslides": [[name] for own in gathered for name in own]}

    def output(self, artefact: Artefact) -> Shuffled:
        facts = artefact.facts
        return Shuffled(artefact, facts["stable"], facts["landslides"])


def _squares(samples: Samples) -> Iterator[Window]:
    survey, extent = samples.survey, samples.survey.grid.extent
    for row in range(0, extent.height, SQUARE):
        for col in range(0, extent.width, SQUARE):
            square = Window(row, col, SQUARE, SQUARE).clip(extent)
            if survey.tiles_in(square):
                yield square


def _name(kind: str, square: Window, piece: int) -> str:
    return f"{kind}/{square.row}_{square.col}_{piece}"


def _deal(rows: dict[str, int], seed: int) -> list[list[str]]:
    """The pieces in a seeded order, cut into batches of about equal size."""
    names = np.random.default_rng(seed).permutation(list(rows))
    total = np.cumsum([rows[name] for name in names])
    batch = (total - 1) * -(-total[-1] // BATCH_ROWS) // total[-1]
    return [own.tolist() for own in np.split(names, np.flatnonzero(np.diff(batch)) + 1)]


@lru_cache(maxsize=1)
def _sample_places(artefact: Artefact) -> cKDTree:
    return cKDTree(artefact.read_table("samples")[["row", "col"]].to_numpy())


def _shuffle_square(artefact: Artefact, samples: Samples, seed: int, square: Window) -> Summary:
    state = samples.survey.read(square).ravel()
    if not state.any():
        return {}
    factors = FactorTile.read(samples.factors, samples.survey, square)
    complete = factors.complete()
    site, rows, cols = samples.inventory.cells(square)
    slid = (rows.astype(np.int64) - square.row) * square.width + cols - square.col
    order = np.lexsort((site, slid))
    order = order[complete[slid[order]]]
    site, slid = site[order], slid[order]
    stable = np.flatnonzero(complete & (state == Cell.STABLE))
    summary = dict(zip(("site", "site_cells"), np.unique(site, return_counts=True), strict=True))
    random = np.random.default_rng([seed, square.row, square.col])
    for kind, cell, owner in ("stable", stable, -1), ("landslides", slid, site):
        place = np.column_stack(np.divmod(cell, square.width)) + square[:2]
        nearest = _sample_places(samples.artefact).query(place)[1]
        about = np.column_stack([place, nearest, np.broadcast_to(owner, len(cell))]).astype(
            np.int32
        )
        values, order = factors.at(cell).view(np.int32), random.permutation(len(cell))
        pieces = [order[start : start + PIECE_ROWS] for start in range(0, len(cell), PIECE_ROWS)]
        for index, piece in enumerate(pieces):
            cells = np.hstack([about[piece], values[piece]])
            write_cells(artefact, _name(kind, square, index), cells.T)
        summary[kind] = np.array([len(piece) for piece in pieces], int)
    return summary


def _gather(artefact: Artefact, factors: int, most: int, lot: tuple[int, list[str]]) -> list[str]:
    """Turn scattered pieces of landslides into at `most` so many batches, each one object.

    They are read and learnt again and again, so each has no more cells than it takes to balance a
    stable batch.
    """
    cells = read_cells(artefact, lot[1], factors)
    count = min(-(-cells.shape[1] * HEAVIEST // BATCH_ROWS), most)
    names = [f"landslides/{lot[0]}_{index}" for index in range(count)]
    for index, name in enumerate(names):
        write_cells(artefact, name, cells[:, index::count])
    return names
