"""The table of sampled cells that models learn from and are scored on, with its folds."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from lsm_cloud.engine.job import Job
from lsm_cloud.engine.passes import clear_receipts
from lsm_cloud.inputs.ground import Ground
from lsm_cloud.sampling.settings import Sampling
from lsm_cloud.sampling.steps.survey import survey
from lsm_cloud.store import Artefact, Raster
from lsm_cloud.store.factor_tile import of_kind
from lsm_cloud.validation.settings import Validation

if TYPE_CHECKING:
    from lsm_cloud.inputs.steps.inventory import Inventory

REVISION = 1


@dataclass(frozen=True)
class Samples:
    """The table `samples`, sorted by cell.

    Beside a column a factor it has `row`, `col`, `x`, `y`; `site` (-1 for drawn ground); `label`;
    `weight` (1 in all for each landslide); `cells` (the cells that a test row stands for);
    `train` and `test` (what a row is for); `date`; `block`, `fold` and `random_fold`. The table
    `ground` beside it is a uniform draw from all of the study area.
    """

    artefact: Artefact
    key: str
    """A digest of the table's content, so that an equal table ends the recomputation."""
    buffer: float
    """Metres around a fold's test rows within which nothing is learnt."""
    folds: int
    landslides: int
    categorical: tuple[str, ...]
    circular: tuple[str, ...]
    survey: Raster
    classes: Mapping[str, Mapping[str, str]]
    """Each categorical factor's names, by code."""
    factors: Mapping[str, Raster]
    inventory: Inventory


def sample(
    job: Job,
    ground: Ground,
    inventory: Inventory,
    factors: Mapping[str, Raster],
    sampling: Sampling,
    validation: Validation,
    seed: int,
) -> Samples:
    surveyed = survey(job, ground, inventory, sampling.buffer)

    def draw(artefact: Artefact) -> dict[str, Any]:
        from lsm_cloud.sampling.steps.cells import draw_table

        table, everywhere, facts = draw_table(
            job, artefact, ground.area, surveyed, inventory, factors, sampling, seed
        )
        artefact.write_table("cells", table)
        artefact.write_table("ground", everywhere)
        return facts

    def split(artefact: Artefact) -> dict[str, Any]:
        from lsm_cloud.validation.splits import with_folds

        table, folds = with_folds(
            drawn.read_table("cells"),
            ground.grid,
            validation.folds,
            seed,
            validation.block,
            validation.buffer,
        )
        digest = artefact.write_table("samples", table)
        digest += artefact.write_table("ground", drawn.read_table("ground"))
        return {**drawn.facts, "digest": digest, "block": folds.side, "buffer": folds.buffer}

    drawn = job.artefact("cells", REVISION, surveyed, list(factors.items()), sampling, seed)
    if not drawn.done:
        clear_receipts(job.store, drawn.ensure(draw))
    blocks = validation.folds, validation.block, validation.buffer
    artefact = job.artefact("samples", REVISION, drawn, blocks, seed).ensure(split)
    facts = artefact.facts
    job.tables["samples"] = artefact
    job.notes.extend(facts["notes"])
    if facts["incomplete"]:
        _count_dropped(job, inventory.artefact, "a factor has no value there", facts["incomplete"])
    return Samples(
        artefact,
        facts["digest"],
        facts["buffer"],
        validation.folds,
        facts["landslides"],
        tuple(of_kind(factors, "categorical")),
        tuple(of_kind(factors, "circular")),
        surveyed,
        {name: factors[name].attrs["classes"] for name in of_kind(factors, "categorical")},
        factors,
        inventory,
    )


def _count_dropped(job: Job, earlier: Artefact, reason: str, count: int) -> None:
    def add(artefact: Artefact) -> None:
        import pandas as pd

        rows = earlier.read_table("dropped").to_dict("records")
        artefact.write_table("dropped", pd.DataFrame([*rows, {"reason": reason, "count": count}]))

    job.tables["dropped"] = job.artefact("dropped", earlier, reason, count).ensure(add)
    job.notes.append(f"{count:,} of the inventory's sites were dropped: {reason}.")
