"""Two inventories compared on the same folds, test landslides and stable ground.

One table is sampled from the two together. Each inventory's models then learn from its own
landslides in that table, and are tested on all of them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd

from lsm_cloud.engine.job import Facts, Job
from lsm_cloud.engine.passes import Summary
from lsm_cloud.engine.promise import plan, quietly
from lsm_cloud.engine.step import Step
from lsm_cloud.errors import InputError
from lsm_cloud.geo.grid import Window
from lsm_cloud.inputs.ground import Ground
from lsm_cloud.inputs.settings import InventoryInput
from lsm_cloud.inputs.steps.inventory import Inventory, prepare_inventory
from lsm_cloud.insar.steps.candidates import with_files
from lsm_cloud.insar.steps.deformation import Deformation
from lsm_cloud.mapping.settings import Zones
from lsm_cloud.mapping.steps.maps import map_model
from lsm_cloud.models.fit import Fit, held_out_scores
from lsm_cloud.models.score_tables import flag_measures, prevalence_of
from lsm_cloud.models.spec import ModelSpec
from lsm_cloud.models.steps.comparison import compare
from lsm_cloud.models.steps.fits import fold_fits
from lsm_cloud.sampling.settings import FEWEST_SITES
from lsm_cloud.store import Artefact, Raster
from lsm_cloud.validation.samples import Samples
from lsm_cloud.validation.scores import Scored, auc
from lsm_cloud.validation.settings import Validation

FLAG_MEASURES = ("precision", "recall", "f1", "balanced_precision", "balanced_f1")


@dataclass(frozen=True)
class InventoryPair:
    """Two inventories, and the one that holds the landslides of both."""

    before: Inventory
    after: Inventory
    both: Inventory


@plan
def two_inventories(
    job: Job,
    ground: Ground,
    other: Literal["original"] | InventoryInput,
    original: Inventory | None,
    motion: Deformation,
) -> InventoryPair:
    """Pair the `other` inventory with the study's own, which has the accepted candidates."""
    assert original and motion.inventory and motion.given
    before, after, both = original, motion.inventory, motion.inventory
    if isinstance(other, InventoryInput):
        wanted = other, with_files(motion.given, other.files)
        before, both = job.need(quietly([prepare_inventory(ground, None, w)[0] for w in wanted]))
    return InventoryPair(before, after, after if before.key == after.key else both)


@plan
def compare_inventories(
    job: Job,
    pair: InventoryPair,
    samples: Samples,
    area: Raster,
    specs: Mapping[str, ModelSpec],
    by_fold: Sequence[tuple[str, ...]],
    mapped: str,
    zones: Zones,
) -> dict[str, Raster]:
    """The map `zone_change` of the model `mapped`. The `samples` are those of both inventories."""
    if pair.before.key == pair.after.key:
        job.notes.append("The two inventories to compare are the same, so there is no comparison.")
        return {}
    # A model that learns from every cell would see the landslides of both.
    specs = {name: replace(spec, every_cell=False) for name, spec in specs.items()}
    seed = specs[mapped].seed

    def side(inventory: Inventory) -> _Side:
        own = samples
        if inventory.key != pair.both.key:
            own = job.need(OwnSamples(samples, pair.both, inventory).result)
        alone = {mapped: specs[mapped]}
        best = compare(own, alone, by_fold, Validation(), mapped, seed, future=False)[0]
        fits = [fold_fits(own, spec, by_fold) for spec in specs.values()]
        best, fits = job.need(quietly((best, fits)))
        zone = job.need(quietly(map_model(area, samples.factors, own, best, zones)["zone"]))
        return _Side(own, best.scores, fits, zone)

    return {"zone_change": ZoneChange(side(pair.before), side(pair.after), seed).result}


class OwnSamples(Step[Samples]):
    """The samples of `both` inventories, in which only the landslides of one are learnt from."""

    REVISION = 2

    samples: Samples
    both: Inventory
    own: Inventory

    def make(self, job: Job, artefact: Artefact) -> Facts:
        survey, sites = self.samples.survey, self.own.sites()
        width = survey.grid.extent.width
        rows, cols = sites.loc[sites["label"] == 1, ["row", "col"]].to_numpy(np.int64).T
        held = []
        for tile in filter(self.both.touches, survey.tiles):
            site, down, across = self.both.bodies(tile)
            held.append(site[np.isin(down.astype(np.int64) * width + across, rows * width + cols)])
        table = self.samples.table().copy()
        slid = table["label"] == 1
        table["train"] &= ~slid | table["site"].isin(np.concatenate(held))
        landslides = table.loc[slid & table["train"], "site"].nunique()
        if landslides < FEWEST_SITES:
            raise InputError(
                f"One of the two inventories to compare has {landslides} usable landslides, and "
                f"at least {FEWEST_SITES} are needed. Check `compare_inventory`."
            )
        # The two classes keep the balance that they have with all landslides.
        table.loc[~slid & ~table["test"], "weight"] *= landslides / self.samples.landslides
        dense = self.samples.dense().copy()
        kept = dense["weight"][table["train"].to_numpy()[dense["_like"]] & (dense["label"] == 1)]
        dense.loc[dense["site"] < 0, "weight"] *= kept.sum() / self.samples.landslides
        digest = artefact.write_table("samples", table)
        digest += artefact.write_table("ground", self.samples.background())
        digest += artefact.write_table("dense", dense)
        return {"digest": digest, "landslides": landslides}

    def output(self, artefact: Artefact) -> Samples:
        return replace(self.samples, artefact=artefact, **artefact.facts)


@dataclass(frozen=True)
class _Side:
    """What was learnt from one inventory."""

    samples: Samples
    scores: Artefact
    fits: Sequence[Sequence[Fit]]
    """For each model, its fits to the folds."""
    zone: Raster


class ZoneChange(Step[Raster]):
    """The zones that each cell gains between two inventories, and the tables that compare them."""

    REVISION = 2
    TABLES = ("inventory_scores", "inventory_zones", "inventory_importance", "inventory_change")
    before: _Side
    after: _Side
    seed: int

    def output(self, artefact: Artefact) -> Raster:
        meaning = "Zones gained from the first inventory to the second"
        return self.before.zone.like(artefact, "zone_change", long_name=meaning)

    def make(self, job: Job, artefact: Artefact) -> Facts:
        before, after, change = self.before, self.after, self.output(artefact)
        task = partial(_change_tile, change, before.zone, after.zone)
        cells = (job.write_rasters("comparison", [change], task) or {})["cells"]
        gained = {"zones_gained": np.arange(-4, 5), "cells": cells, "share": cells / cells.sum()}
        zones = before.zone.artefact, after.zone.artefact
        tables = (
            pd.DataFrame(map(self._gain, before.fits, after.fits)),
            _beside(zones, "zones", ["zone", "name"], ["area_share", "landslide_share"]),
            _beside((before.scores, after.scores), "importance", ["model", "factor"], ["auc_loss"]),
            pd.DataFrame(gained),
        )
        for name, table in zip(self.TABLES, tables, strict=True):
            artefact.write_table(name, table)
        return None

    def _gain(self, old_fits: Sequence[Fit], new_fits: Sequence[Fit]) -> dict[str, Any]:
        """One model's row of `inventory_scores`."""
        first, second = self.before.samples, self.after.samples
        old, new = held_out_scores(first, old_fits), held_out_scores(second, new_fits)
        before, after = Scored.of(old, self.seed), Scored.of(new, self.seed)
        in_both = first.table()["train"] & second.table()["train"]
        shared = (in_both | (first.table()["label"] == 0)).to_numpy()
        folds = zip(*(held.where(shared[held.row]).folds() for held in (old, new)), strict=True)
        on_shared = [auc(b) - auc(a) for a, b in folds if np.ptp(a.label)]
        flags = {
            side: flag_measures(held, own.table(), old_fits[0].spec, prevalence_of(own))
            for side, held, own in (("before", old, first), ("after", new, second))
        }
        return {
            "model": old_fits[0].spec.name,
            "landslides_before": first.landslides,
            "auc_before": before.by_fold.mean(),
            "landslides_after": second.landslides,
            "auc_after": after.by_fold.mean(),
            **dict(zip(("gain", "gain_low", "gain_high"), after.interval(before), strict=True)),
            "gain_on_shared": np.mean(on_shared) if on_shared else np.nan,
            **{f"{name}_{side}": flags[side][name] for name in FLAG_MEASURES for side in flags},
        }


def _change_tile(change: Raster, before: Raster, after: Raster, tile: Window) -> Summary:
    old, new = before.read(tile), after.read(tile)
    mapped = (old > 0) & (new > 0)
    gained = new.astype(np.int8) - old.astype(np.int8)
    change.write(tile, np.where(mapped, gained, np.float32(np.nan)))
    return {"cells": np.bincount(gained[mapped] + 4, minlength=9)}


def _beside(
    sides: Sequence[Artefact], name: str, keys: list[str], columns: list[str]
) -> pd.DataFrame:
    """Some columns of the table `name`, before and after."""
    old, new = (side.read_table(name)[[*keys, *columns]] for side in sides)
    return old.merge(new, on=keys, suffixes=["_before", "_after"])
