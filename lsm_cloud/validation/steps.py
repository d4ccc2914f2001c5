"""Draw the samples, and split them into folds."""

import datetime as dt
from collections.abc import Iterable, Mapping

import pandas as pd

from lsm_cloud.engine.job import Facts, Job
from lsm_cloud.engine.promise import later
from lsm_cloud.engine.step import Step
from lsm_cloud.geo.grid import Grid
from lsm_cloud.inputs.ground import Ground
from lsm_cloud.inputs.steps.inventory import Inventory
from lsm_cloud.sampling.settings import Sampling
from lsm_cloud.sampling.steps.cells import DrawnCells
from lsm_cloud.sampling.steps.survey import Survey
from lsm_cloud.store import Artefact, Raster
from lsm_cloud.validation import fixed_blocks, splits
from lsm_cloud.validation.samples import Folding, Samples
from lsm_cloud.validation.settings import Validation

INCOMPLETE = "a factor has no value there"


def sample(
    ground: Ground,
    inventory: Inventory,
    factors: Mapping[str, Raster],
    sampling: Sampling,
    validation: Validation,
    seed: int,
) -> Samples:
    """Promise the samples of an inventory, with the values of these factors."""
    survey = Survey(ground, inventory, sampling.buffer).result
    columns = later(lambda named: list(named.items()))(factors)
    cells = DrawnCells(columns, survey, ground, inventory, sampling, seed).result
    blocks = validation.folds, validation.block, validation.buffer
    table = SampleTable(cells, ground.grid, *blocks, seed).result
    facts = table.facts
    found = table, facts["digest"], facts["buffer"], validation.folds, facts["landslides"]
    samples = later(Samples)(*found, facts["fixed_side"], survey, factors, inventory)
    return later(lambda kept, _: kept)(samples, _dropped(inventory, facts["incomplete"]))


@later
def _dropped(inventory: Inventory, count: int) -> Artefact | None:
    return DroppedSites(inventory.artefact, count).result if count else None


class SampleTable(Step[Artefact]):
    """The drawn cells, each with its block and its folds."""

    REVISION = 2
    TABLES = ("samples",)

    cells: Artefact
    grid: Grid
    folds: int
    block: float | None
    buffer: float | None
    seed: int

    def make(self, job: Job, artefact: Artefact) -> Facts:
        cells = self.cells.read_table("cells")
        table, folds = splits.with_folds(
            cells, self.grid, self.folds, self.seed, self.block, self.buffer
        )
        digest = artefact.write_table("samples", table)
        digest += artefact.write_table("ground", self.cells.read_table("ground"))
        side = fixed_blocks.block_side(self.cells.facts["surveyed_cells"])
        dense = splits.tied_to_samples(self.cells.read_table("dense"), table, self.grid, side)
        digest += artefact.write_table("dense", dense)
        sizes = {"block": folds.side, "buffer": folds.buffer, "fixed_side": side}
        return {**self.cells.facts, "digest": digest, **sizes}


class DroppedSites(Step[Artefact]):
    """The inventory's table of dropped sites, with a `count` of those that lack a factor."""

    TABLES = ("dropped",)

    inventory: Artefact
    count: int

    def make(self, job: Job, artefact: Artefact) -> None:
        rows = self.inventory.read_table("dropped").to_dict("records")
        rows.append({"reason": INCOMPLETE, "count": self.count})
        artefact.write_table("dropped", pd.DataFrame(rows))

    def notes(self, artefact: Artefact) -> Iterable[str]:
        return [f"{self.count:,} of the inventory's sites were dropped: {INCOMPLETE}."]


class FurtherSplit(Step[Folding]):
    """The folds of one of `validation.splits`. Only the split by date has a `date`, in ISO form."""

    samples: Samples
    name: str
    date: str | None
    seed: int

    def make(self, job: Job, artefact: Artefact) -> Facts:
        table, name, seed = self.samples.table(), self.name, self.seed
        if name == "kmeans":
            fold = splits.kmeans_folds(table, self.samples.folds, seed)
        elif name == "regions":
            fold = splits.region_folds(table)
        elif self.date:
            fold = splits.date_folds(table, dt.date.fromisoformat(self.date), seed)
        else:
            fold = splits.share_folds(table, int(name.partition("/")[2]) / 100, seed)
        artefact.write_arrays("folds", {"fold": fold})
        return {"folds": fold.max() + 1, "random": "/" in name}

    def output(self, artefact: Artefact) -> Folding:
        spatial = self.name in ("kmeans", "regions")
        return Folding(artefact, self.samples.buffer if spatial else None)
