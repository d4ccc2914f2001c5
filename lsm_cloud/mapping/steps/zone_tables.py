"""The tables of zones that are made once the zones are mapped."""

from collections.abc import Sequence

import pandas as pd

from lsm_cloud.engine.job import Job
from lsm_cloud.engine.step import Step
from lsm_cloud.mapping.settings import Zones
from lsm_cloud.mapping.zone_areas import jackknife_margin, shares_without_each_fold
from lsm_cloud.models.fit import Fit
from lsm_cloud.store import Artefact, Raster
from lsm_cloud.validation.scores import HeldOut


class ZoneAreas(Step[Artefact]):
    """A zoning's table of zones, with a 95% interval for each area."""

    TABLES = ("zones",)
    zone: Raster
    fit: Fit
    folds: Sequence[Fit]
    settings: Zones

    def make(self, job: Job, artefact: Artefact) -> None:
        table = self.zone.artefact.read_table("zones")
        slid = HeldOut(**self.zone.artefact.read_arrays("held_out"))
        scores = [fit.background_scores() for fit in self.folds], self.fit.background_scores()
        shares = shares_without_each_fold(slid, *scores, self.settings)
        area, whole = table["area_km2"], table["area_km2"].sum()
        margin = whole * jackknife_margin(shares)[table["zone"] - 1]
        table["area_km2_low"] = (area - margin).clip(lower=0)
        table["area_km2_high"] = (area + margin).clip(upper=whole)
        artefact.write_table("zones", table)


class ModelZones(Step[Artefact]):
    """The zones and the rate curves of every mapped model, with a column for the model."""

    TABLES = ("model_zones", "model_rates")
    models: Sequence[tuple[str, Artefact, Raster]]
    """Each model's name, its `ZoneAreas` and its zones."""

    def make(self, job: Job, artefact: Artefact) -> None:
        zones = {name: areas.read_table("zones") for name, areas, _ in self.models}
        rates = {name: zone.artefact.read_table("rates") for name, _, zone in self.models}
        for name, tables in zip(self.TABLES, (zones, rates), strict=True):
            artefact.write_table(name, pd.concat(tables, names=["model"]).reset_index("model"))
