"""One pass over the tiles that draws landslide cells, stable cells and test cells."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lsm_cloud.engine.job import Facts, Job
from lsm_cloud.engine.passes import Summary
from lsm_cloud.engine.step import Step
from lsm_cloud.errors import InputError
from lsm_cloud.geo.grid import Window
from lsm_cloud.inputs.ground import Ground
from lsm_cloud.inputs.steps.inventory import Inventory
from lsm_cloud.sampling import dense
from lsm_cloud.sampling.draws import Cell, Draw, cell_hashes, draw_cells, lowest_per_group
from lsm_cloud.sampling.settings import FEWEST_SITES, Sampling
from lsm_cloud.store import Artefact, Raster
from lsm_cloud.store.factor_tile import FactorTile

# With this many test cells, their draw moves an AUC by about 0.002.
TEST_CELLS = 20_000
# Cells from all of the study area, on which refits are compared.
BACKGROUND_CELLS = 6000
# A small inventory is given about this many landslide cells, since rows are then cheap.
ROWS_WANTED = 1500
MOST_CELLS_PER_LANDSLIDE = 8
# More cells are drawn than are kept, as chance and missing factors both thin a draw.
SPARE = 1.5
LISTED, NEIGHBOURS = -1, -2
# A draw takes cells of this code and above.
LEAST = {Draw.TRAINING: Cell.STABLE, Draw.TEST: Cell.BESIDE, Draw.BACKGROUND: Cell.UNSURVEYED}


@dataclass(frozen=True)
class _Drawing:
    """Draws the cells of one tile."""

    step: DrawnCells
    chosen: np.ndarray
    """For each site, whether it is a landslide that takes part."""
    given: Mapping[int, np.ndarray]
    """The site, row and column of the `LISTED` stable sites and the `NEIGHBOURS`, as three rows."""
    cells_per_landslide: int
    shares: Mapping[Draw, float]

    def __call__(self, tile: Window) -> Summary:
        step, seed = self.step, self.step.seed
        state = step.survey.read(tile)
        factors = FactorTile.read(dict(step.factors), step.ground.area, tile)
        complete = factors.complete()

        def usable(
            site: np.ndarray, rows: np.ndarray, cols: np.ndarray
        ) -> tuple[np.ndarray, np.ndarray]:
            cell = (rows.astype(np.int64) - tile.row) * tile.width + cols - tile.col
            return site[complete[cell]], cell[complete[cell]]

        site, cell = usable(*step.inventory.cells(tile))
        site, cell = site[self.chosen[site]], cell[self.chosen[site]]
        size = np.unique_counts(site)
        hashes = cell_hashes(*_place(cell, tile), seed, Draw.LANDSLIDE_CELLS)
        kept = lowest_per_group(site, hashes, self.cells_per_landslide)
        parts: dict[int, tuple[np.ndarray, np.ndarray]] = {
            Draw.LANDSLIDE_CELLS: (site[kept], cell[kept]),
            **{key: usable(*own[:, tile.holds(own[1], own[2])]) for key, own in self.given.items()},
        }
        for draw, share in self.shares.items():
            eligible = (state >= int(LEAST[draw])) & complete.reshape(tile.shape)
            cell = draw_cells(eligible, tile.row, tile.col, share, seed, draw)
            parts[draw] = np.full(cell.size, -1), cell
        site, cell = (np.concatenate(column) for column in zip(*parts.values(), strict=True))
        rows, cols = _place(cell, tile)
        draws = np.repeat(list(parts), [len(part[0]) for part in parts.values()])
        return {
            **{"draw": draws, "site": site, "row": rows, "col": cols, "values": factors.at(cell)},
            "sizes": np.column_stack(size),
            "stable": [np.count_nonzero((state.ravel() >= int(Cell.BESIDE)) & complete)],
        }


def _place(cell: np.ndarray, tile: Window) -> tuple[np.ndarray, np.ndarray]:
    return tile.row + cell // tile.width, tile.col + cell % tile.width


def _stable_ratio(landslides: int) -> float:
    """Held-out AUC rises up to about 10 stable sites a landslide, and most of all up to 2."""
    return float(np.clip(10 * landslides, 1000, max(4000, 2 * landslides))) / landslides


def _require(count: int, what: str, mend: str) -> None:
    if count < FEWEST_SITES:
        raise InputError(
            f"Too few {what} to validate a map: {count} can be used, and at least {FEWEST_SITES} "
            f"are needed. {mend}"
        )


class DrawnCells(Step[Artefact]):
    """The samples, the dense sample and a background draw, with factors and sorted by cell."""

    REVISION = 2

    factors: list[tuple[str, Raster]]
    survey: Raster
    ground: Ground
    inventory: Inventory
    sampling: Sampling
    seed: int

    def make(self, job: Job, artefact: Artefact) -> Facts:
        return _draw(self, job, artefact)


def _draw(step: DrawnCells, job: Job, artefact: Artefact) -> Facts:
    area, sampling, seed = step.ground.area, step.sampling, step.seed
    sites = step.inventory.sites()
    slides = sites[sites["label"] == 1]
    _require(len(slides), "landslides", "`lsm check` lists those that were dropped, and why.")
    notes = []
    if len(slides) > sampling.max_landslides:
        notes.append(
            f"The models use an even draw of {sampling.max_landslides:,} of the "
            f"{len(slides):,} landslides (`sampling.max_landslides`)."
        )
        slides = _lowest(slides, sampling.max_landslides, seed, Draw.LANDSLIDES)
    listed = sites[sites["label"] == 0]
    per_landslide = sampling.cells_per_landslide or int(
        np.clip(ROWS_WANTED // len(slides), 1, MOST_CELLS_PER_LANDSLIDE)
    )
    ratio = sampling.stable_ratio or _stable_ratio(len(slides))
    counts = step.survey.artefact.facts["counts"]
    offered = {draw: sum(counts[least:]) for draw, least in LEAST.items()}
    offered[Draw.BACKGROUND] = area.artefact.facts["cells"]
    wanted = {Draw.BACKGROUND: BACKGROUND_CELLS}
    if not len(listed):
        wanted |= {Draw.TRAINING: round(ratio * len(slides)), Draw.TEST: TEST_CELLS}
    if not len(listed) and offered[Draw.TRAINING] < FEWEST_SITES:
        raise InputError(
            f"No stable ground is left to learn from: of {sum(counts[1:]):,} surveyed cells, "
            f"{counts[Cell.LANDSLIDE]:,} are landslides and {counts[Cell.BESIDE]:,} lie beside "
            "one. Widen `inventory.surveyed`, or lower `sampling.buffer`."
        )
    most, most_cells = dict(wanted), per_landslide
    if not len(listed) and not sampling.stable_ratio:
        most[Draw.TRAINING] = max(wanted[Draw.TRAINING], dense.stable_count(sum(counts[1:])))
    if not sampling.cells_per_landslide:
        most_cells = dense.most_cells(len(slides))
    task = _Drawing(
        step,
        np.isin(np.arange(len(sites)), slides["site"]),
        {
            LISTED: listed[["site", "row", "col"]].to_numpy(np.int64).T,
            NEIGHBOURS: dense.neighbours(slides),
        },
        most_cells,
        {draw: (SPARE * count + 100) / offered[draw] for draw, count in most.items()},
    )
    # Backward, since the tiles that were written last are those that a disk's cache still holds.
    found = list(job.tile_pass("samples", area.tiles[::-1], task))
    columns = {name: np.concatenate([summary[name] for summary in found]) for name in found[0]}
    values = pd.DataFrame(columns.pop("values"), columns=list(dict(step.factors)))
    site, share = columns.pop("sizes").T
    size = np.bincount(site, share, len(sites))
    stable_cells = columns.pop("stable").sum()
    cells = pd.DataFrame(columns).astype(np.int64)

    def drawn(draw: int, counts: Mapping[Draw, int] = wanted) -> pd.DataFrame:
        part = cells[cells["draw"] == draw].drop(columns="draw")
        return _lowest(part, counts[Draw(draw)], seed, Draw(draw)) if draw in wanted else part

    slid = drawn(Draw.LANDSLIDE_CELLS)
    hashes = cell_hashes(slid["row"], slid["col"], seed, Draw.LANDSLIDE_CELLS)
    owner = slid["site"].to_numpy()
    slid, many = (
        slid.iloc[lowest_per_group(owner, hashes, n)] for n in (per_landslide, most_cells)
    )
    landslides = slid["site"].nunique()
    _require(landslides, "landslides", "The others lie where a factor has no value.")
    weight = 1 / slid.groupby("site")["site"].transform("size")
    thinning = (len(sites) - len(listed)) / len(slides)
    slid = slid.assign(label=1, weight=weight, cells=weight * size[slid["site"]] * thinning)
    parts = [slid.assign(train=True, test=True)]
    for draw in [LISTED] if len(listed) else [Draw.TRAINING, Draw.TEST]:
        stable = drawn(draw)
        _require(len(stable), "stable sites", "List or draw more, where every factor has a value.")
        balanced = draw == Draw.TRAINING and sampling.stable_ratio is None
        stable = stable.assign(label=0, weight=landslides / len(stable) if balanced else 1.0)
        uses = {"train": draw != Draw.TEST, "test": draw != Draw.TRAINING}
        parts.append(stable.assign(cells=stable_cells / len(stable), **uses))
    table = pd.concat(parts).sort_values(["row", "col", "site", "train"])
    table = table.assign(date=pd.to_datetime(table["site"].map(sites["date"]))).join(values)
    background = drawn(Draw.BACKGROUND).sort_values(["row", "col"])[["row", "col"]].join(values)
    incomplete = len(slides) - landslides + len(listed) - len(drawn(LISTED))
    learnt = table.loc[table["train"], ["site", "row", "col", "label", "weight"]]
    slid, stable = (learnt[learnt["label"] == label] for label in (1, 0))
    if not sampling.cells_per_landslide:
        slid = dense.weighted_by_size(many, drawn(NEIGHBOURS), size).assign(label=1)
    if most != wanted:
        stable = drawn(Draw.TRAINING, most)
        stable = stable.assign(label=0, weight=landslides / len(stable))
    learnt = pd.concat([slid, stable]).sort_values(["row", "col", "site", "weight"])
    artefact.write_table("dense", learnt.join(values))
    artefact.write_table("cells", table)
    artefact.write_table("ground", background)
    facts = {"landslides": landslides, "incomplete": incomplete, "notes": notes}
    sizes = {"landslide_cells": len(slid), "stable_sites": len(stable)}
    return facts | {"surveyed_cells": sum(counts[1:]), "dense": sizes}


def _lowest(cells: pd.DataFrame, count: int, seed: int, draw: Draw) -> pd.DataFrame:
    hashes = cell_hashes(cells["row"], cells["col"], seed, draw)
    return cells.iloc[np.argsort(hashes, kind="stable")[:count]]
