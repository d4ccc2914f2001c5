"""Polygons that mark out parts of the study area, such as the part that was surveyed."""

from dataclasses import field
from functools import partial
from typing import Literal

import numpy as np

from lsm_cloud.engine.job import Facts, Job
from lsm_cloud.engine.passes import Summary
from lsm_cloud.engine.promise import plan
from lsm_cloud.engine.step import Step
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.geo.painting import paint
from lsm_cloud.inputs.coverage import Row, lies_outside
from lsm_cloud.inputs.polygon_cells import polygon_cells
from lsm_cloud.inputs.settings import FeatureInput
from lsm_cloud.inputs.sources import batches_of, describe_features, identified, needs_polygons
from lsm_cloud.inputs.steps.reading import holds_shapes
from lsm_cloud.io.identity import Identified
from lsm_cloud.store import Artefact, Raster
from lsm_cloud.store.runs import StoredRuns, store_runs


@plan
def prepare_polygons(
    job: Job, area: Raster, name: str, given: FeatureInput, dtype: Literal["uint8", "int32"]
) -> tuple[Raster, Row]:
    """A raster that is 0 outside the polygons, and the input's row in the table of inputs.

    Inside, a uint8 raster is 1, and an int32 one counts the polygons of `outline_of` from 1.
    """
    runs = PolygonRuns(area.grid, identified(given, job.store), name).result
    raster, stored = job.need((PolygonRaster(area, runs, name, dtype).result, runs))
    if not (cells := raster.artefact.facts["cells"]):
        raise lies_outside(name, given)
    coverage = cells / area.artefact.facts["cells"]
    return raster, {"input": name, **stored.facts["about"], "coverage": coverage}


class PolygonRuns(Step[Artefact]):
    """The cells of a file's polygons, as `runs` by tile."""

    grid: Grid
    polygons: Identified[FeatureInput]
    name: str = field(compare=False)

    @holds_shapes
    def make(self, job: Job, artefact: Artefact) -> Facts:
        batches = batches_of(self.polygons.value, mapper=partial(job.map, self.name))
        cells = polygon_cells(batches, self.grid, needs_polygons(self.name))
        return {
            "about": describe_features(cells.polygons),
            "notes": cells.polygons.omissions(),
            "runs": store_runs(artefact, "runs", cells.runs(), self.grid),
        }


class PolygonRaster(Step[Raster]):
    """Polygons on the study area. Its facts count their `cells`."""

    area: Raster
    runs: Artefact
    name: str
    dtype: str

    def output(self, artefact: Artefact) -> Raster:
        return self.area.like(artefact, self.name, self.dtype)

    def make(self, job: Job, artefact: Artefact) -> Facts:
        raster, runs = self.output(artefact), StoredRuns.open(self.runs, "runs", self.area.grid)
        return job.write_rasters(self.name, [raster], partial(self._write, raster, runs))

    def _write(self, raster: Raster, runs: StoredRuns, tile: Window) -> Summary:
        numbers = paint(runs.read(tile), tile)
        numbers += 1
        numbers *= self.area.read(tile)
        raster.write(tile, numbers > 0 if self.dtype == "uint8" else numbers)
        return {"cells": np.count_nonzero(numbers)}
