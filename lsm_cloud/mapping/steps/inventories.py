"""Two inventories compared on the same folds, test landslides and stable ground.

One table is sampled from the two together. Each inventory's models then learn from its own
landslides in that table, and are tested on all of them.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from lsm_cloud.engine.job import Job
from lsm_cloud.engine.passes import Summaries, Summary, add_up, write_rasters
from lsm_cloud.engine.promise import quietly
from lsm_cloud.errors import InputError
from lsm_cloud.geo.grid import Window
from lsm_cloud.inputs.ground import Ground
from lsm_cloud.inputs.settings import InventoryInput
from lsm_cloud.inputs.steps.inventory import Inventory, prepare_inventory
from lsm_cloud.insar.steps.candidates import aside, with_files
from lsm_cloud.insar.steps.deformation import Deformation
from lsm_cloud.mapping.settings import MapSettings, Zones
from lsm_cloud.mapping.steps.maps import make_maps
from lsm_cloud.models.steps.comparison import compare
from lsm_cloud.models.steps.fits import (
    Fit,
    Recipe,
    held_out_scores,
    plan_fit,
    run_fits,
    sample_table,
)
from lsm_cloud.sampling.settings import FEWEST_SITES, Sampling
from lsm_cloud.store import Artefact, Raster
from lsm_cloud.validation.settings import Validation
from lsm_cloud.validation.steps import Samples, sample

REVISION = 1
SIDES = ("before", "after")
TABLES = ("inventory_scores", "inventory_zones", "inventory_importance", "inventory_change")


@dataclass(frozen=True)
class _Side:
    samples: Samples
    tables: Mapping[str, Artefact]
    folds: Mapping[str, list[Fit]]
    zone: Raster


def _own_samples(job: Job, both: Inventory, samples: Samples, own: Inventory) -> Samples:
    """The same table, in which only this inventory's landslides are learnt from."""
    if own.key == both.key:
        return samples

    def make(artefact: Artefact) -> dict[str, Any]:
        grid, sites = samples.survey.grid, own.sites()
        rows, cols = sites.loc[sites["label"] == 1, ["row", "col"]].to_numpy(np.int64).T
        held = []
        for tile in filter(both.touches, samples.survey.tiles):
            site, down, across = both.bodies(tile)
            cells = down.astype(np.int64) * grid.extent.width + across
            held.append(site[np.isin(cells, rows * grid.extent.width + cols)])
        table = sample_table(samples.artefact).copy()
        slid = table["label"] == 1
        table["train"] &= ~slid | table["site"].isin(np.concatenate(held))
        landslides = table.loc[slid & table["train"], "site"].nunique()
        if landslides < FEWEST_SITES:
            raise InputError(
                f"One of the two inventories to compare has {landslides} usable landslides, and "
                f"at least {FEWEST_SITES} are needed. Check `compare_inventory`."
            )
        # The two classes keep the balance that they have with all landslides.
        table.loc[~slid & ~table["test"], "weight"] *= landslides / samples.landslides
        digest = artefact.write_table("samples", table)
        digest += artefact.write_table("ground", sample_table(samples.artefact, "ground"))
        return {"digest": digest, "landslides": landslides}

    artefact = job.artefact("own_samples", REVISION, samples, both, own).ensure(make)
    facts = artefact.facts
    return replace(samples, artefact=artefact, key=facts["digest"], landslides=facts["landslides"])


def compare_inventories(
    job: Job,
    other: Literal["original"] | InventoryInput,
    settings: tuple[Sampling, Validation, Zones, int],
    ground: Ground,
    original: Inventory,
    motion: Deformation,
    factors: Mapping[str, Raster],
    recipes: Mapping[str, Recipe],
    by_fold: Sequence[tuple[str, ...]],
    mapped: str,
) -> dict[str, Raster]:
    """The map `zone_change` of the model `mapped`, and `TABLES` in the job.

    "Before" is `compare_inventory`, and "after" the study's own with the accepted candidates.
    """
    after, (sampling, validation, zones, seed) = motion.inventory, settings
    assert after and motion.given
    before, both = original, after
    if isinstance(other, InventoryInput):
        before = job.need(quietly(prepare_inventory(ground, None, other)))[0]
        both = job.need(
            quietly(prepare_inventory(ground, None, with_files(motion.given, other.files)))
        )[0]
    if before.key == after.key:
        job.notes.append("The two inventories to compare are the same, so there is no comparison.")
        return {}
    samples = sample(aside(job), ground, both, factors, sampling, validation, seed)
    # A model that learns from every cell would see the landslides of both.
    recipes = {name: replace(recipe, every_cell=False) for name, recipe in recipes.items()}
    sides = []
    for inventory in (before, after):
        own, scratch = _own_samples(job, both, samples, inventory), aside(job)
        blocks = validation.model_copy(update={"splits": ()})
        chosen = compare(scratch, own, {mapped: recipes[mapped]}, by_fold, blocks, mapped, seed)
        plain = MapSettings(trust=False)
        maps = make_maps(scratch, ground, factors, own, chosen, plain, zones)
        folds = {
            name: [
                plan_fit(job, own, replace(recipe, features=features), "fold", fold, explain=True)
                for fold, features in enumerate(by_fold)
            ]
            for name, recipe in recipes.items()
        }
        run_fits(job, own, [fit for fits in folds.values() for fit in fits])
        sides.append(_Side(own, scratch.tables, folds, maps["zone"]))
    parents = [(side.zone, side.tables["scores"], list(side.folds.items())) for side in sides]
    artefact = job.artefact("comparison", REVISION, parents, seed)
    meaning = "Zones gained from the first inventory to the second"
    change = sides[0].zone.like(artefact, "zone_change", long_name=meaning)

    def finish(summaries: Summaries) -> None:
        for name, table in _tables(sides, add_up(summaries)["cells"], seed).items():
            artefact.write_table(name, table)

    task = partial(_change_tile, change, sides[0].zone, sides[1].zone)
    write_rasters(job.runner, "comparison", [change], task, finish)
    job.tables |= dict.fromkeys(TABLES, artefact)
    return {"zone_change": change}


def _change_tile(change: Raster, before: Raster, after: Raster, tile: Window) -> Summary:
    old, new = before.read(tile), after.read(tile)
    mapped = (old > 0) & (new > 0)
    steps = new.astype(np.int8) - old.astype(np.int8)
    change.write(tile, np.where(mapped, steps, np.float32(np.nan)))
    return {"cells": np.bincount(steps[mapped] + 4, minlength=9)}


def _tables(sides: list[_Side], cells: np.ndarray, seed: int) -> dict[str, Any]:
    import pandas as pd

    from lsm_cloud.validation import scores

    tables = [sample_table(side.samples.artefact) for side in sides]
    shared = ((tables[0]["train"] & tables[1]["train"]) | (tables[0]["label"] == 0)).to_numpy()
    rows = []
    for name in sides[0].folds:
        old, new = (held_out_scores(side.samples, side.folds[name]) for side in sides)
        before, after = (scores.Scored.of(held, seed) for held in (old, new))
        row: dict[str, Any] = {"model": name}
        for label, side, scored in zip(SIDES, sides, (before, after), strict=True):
            row[f"landslides_{label}"] = side.samples.landslides
            row[f"auc_{label}"] = scored.by_fold.mean()
        row["gain"], row["gain_low"], row["gain_high"] = after.interval(before)
        common = [
            scores.auc(b) - scores.auc(a)
            for a, b in zip(
                *(held.where(shared[held.row]).folds() for held in (old, new)), strict=True
            )
            if np.ptp(a.label)
        ]
        rows.append(row | {"gain_on_shared": np.mean(common) if common else np.nan})

    def beside(name: str, keys: list[str], columns: list[str]) -> pd.DataFrame:
        old, new = (side.tables[name].read_table(name)[[*keys, *columns]] for side in sides)
        return old.merge(new, on=keys, suffixes=[f"_{label}" for label in SIDES])

    change = {"zones_gained": np.arange(-4, 5), "cells": cells, "share": cells / cells.sum()}
    found = (
        pd.DataFrame(rows),
        beside("zones", ["zone", "name"], ["area_share", "landslide_share"]),
        beside("importance", ["model", "factor"], ["auc_loss"]),
        pd.DataFrame(change),
    )
    return dict(zip(TABLES, found, strict=True))
