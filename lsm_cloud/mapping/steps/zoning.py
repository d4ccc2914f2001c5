"""The five zones of a score, at edges that are found or given."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from lsm_cloud.classing import zones
from lsm_cloud.engine.job import Facts, Job
from lsm_cloud.engine.passes import Summary
from lsm_cloud.engine.step import Step
from lsm_cloud.geo.grid import Window
from lsm_cloud.mapping.settings import Zones
from lsm_cloud.mapping.zone_tables import area_table, rate_table, zone_table
from lsm_cloud.models.fit import Fit, held_out_scores
from lsm_cloud.sampling.draws import Cell
from lsm_cloud.store import Artefact, Raster
from lsm_cloud.validation.samples import Samples
from lsm_cloud.validation.scores import HeldOut
from lsm_cloud.validation.splits import held_out


class _ZoneLayer(Step[Raster]):
    score: Raster

    def output(self, artefact: Artefact) -> Raster:
        about = {"long_name": "Susceptibility zone", "classes": zones.ZONE_CLASSES}
        return self.score.like(artefact, "zone", "uint8", **about)


class FixedZoning(_ZoneLayer):
    """The zones of a score at the edges of an earlier model. It counts no landslides."""

    TABLES = ("zones",)
    edges: np.ndarray

    def make(self, job: Job, artefact: Artefact) -> Facts:
        raster = self.output(artefact)
        totals = job.write_rasters("zones", [raster], partial(self._write_tile, raster)) or {}
        table = area_table(self.edges, raster.grid.resolution, totals["cells"])
        artefact.write_table("zones", table[::-1])
        return {"edges": self.edges}

    def _write_tile(self, raster: Raster, tile: Window) -> Summary:
        raster.write(tile, zone := zones.zones_of(self.score.read(tile), self.edges))
        return {"cells": np.bincount(zone.ravel(), minlength=6)[1:]}


class Zoning(_ZoneLayer):
    """The zones of a score, with the tables of the held-out landslides that each zone holds."""

    REVISION = 3

    samples: Samples
    survey: Raster
    fit: Fit
    folds: Sequence[Fit]
    settings: Zones
    region: Raster | None
    fixed: Artefact | None
    """The scores of fixed folds, which stand in for those of `folds` in the zones."""

    def tables(self, artefact: Artefact) -> list[str]:
        return ["zones", "rates", *(["region_zones"] if self.region else [])]

    def make(self, job: Job, artefact: Artefact) -> Facts:
        raster, validated = self.output(artefact), self._held_out_landslides()
        slid = self._of_fixed_folds() or validated
        artefact.write_arrays("held_out", vars(slid))
        edges = self._edges(slid)
        task = partial(_zone_tile, raster, self.score, self.survey, self.region, edges)
        totals = job.write_rasters("zones", [raster], task) or {}
        rows = self.samples.table().iloc[slid.row].assign(zone=zones.zones_of(slid.score, edges))
        table = partial(zone_table, edges, raster.grid.resolution)
        artefact.write_table("zones", table(totals["cells"].sum(axis=0), rows))
        if self.region:
            tables = {
                name: table(totals["cells"][int(code)], rows[rows["region"] == int(code)])
                for code, name in self.region.attrs["classes"].items()
            }
            artefact.write_table("region_zones", pd.concat(tables, names=["region"]).reset_index(0))
        cells = self.samples.table()["cells"].iloc[validated.row]
        held = np.bincount(zones.score_bins(validated.score), cells, len(totals["surveyed"]))
        artefact.write_table("rates", rate_table(totals["surveyed"], totals["landslides"], held))
        return {"edges": edges}

    def _held_out_landslides(self) -> HeldOut:
        """The test landslides, each with the map's score at the rank that its own fold gave it."""
        held = held_out_scores(self.samples, self.folds)
        slid = held.where(held.label == 1)
        mapped = self.fit.background_scores()
        scores = [
            zones.matched(part.score, fit.background_scores(), mapped)
            for fit, part in zip(self.folds, slid.folds(), strict=True)
        ]
        return replace(slid, score=np.concatenate(scores))

    def _of_fixed_folds(self) -> HeldOut | None:
        if not (self.fixed and self.fixed.facts["usable"]):
            return None
        return held_out(self.samples.table(), **self.fixed.read_arrays("held_out"))

    def _edges(self, slid: HeldOut) -> np.ndarray:
        if self.settings.edges:
            return np.array(self.settings.edges, np.float32)
        if self.settings.method == "landslides":
            find = zones.steady_edges if self.fixed else zones.capture_edges
            return find(slid.score, slid.weight, self.settings.shares)
        counts = self.score.artefact.read_arrays("histogram")["counts"]
        return zones.histogram_edges(counts, self.settings.method)


def _zone_tile(
    raster: Raster,
    score: Raster,
    survey: Raster,
    region: Raster | None,
    edges: np.ndarray,
    tile: Window,
) -> Summary:
    """Write a tile of zones, and count its `cells` by region, by whether surveyed, and by zone."""
    scores, state = score.read(tile), survey.read(tile)
    raster.write(tile, zone := zones.zones_of(scores, edges))
    surveyed = state != int(Cell.UNSURVEYED)
    numbers = np.nan_to_num(region.read(tile)).astype(np.int64) if region else 0
    regions = max(map(int, region.attrs["classes"])) + 1 if region else 1
    return {
        "cells": zones.count_zones(zone, surveyed, numbers, regions),
        "surveyed": zones.score_histogram(scores[surveyed]),
        "landslides": zones.score_histogram(scores[state == int(Cell.LANDSLIDE)]),
    }
