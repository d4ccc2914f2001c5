"""Polygons that mark out parts of the study area, such as the ground that was surveyed."""

from __future__ import annotations

from functools import partial
from typing import Any, Literal

import numpy as np

from lsm_cloud.engine.job import Job
from lsm_cloud.engine.passes import Summary, write_rasters
from lsm_cloud.errors import InputError
from lsm_cloud.geo.grid import Window
from lsm_cloud.inputs.settings import FeatureInput
from lsm_cloud.inputs.sources import describe_features, identify_features, outline_of
from lsm_cloud.io import files
from lsm_cloud.store import Artefact, Raster
from lsm_cloud.store.runs import StoredRuns, store_runs

REVISION = 2


def prepare_polygons(
    job: Job, area: Raster, name: str, given: FeatureInput, dtype: Literal["uint8", "int32"]
) -> tuple[Raster, dict[str, Any]]:
    """A raster that is 0 outside the polygons, and the input's row in the table of inputs.

    Inside, a uint8 raster is 1, and an int32 one counts the polygons of `outline_of` from 1.
    """
    grid = area.grid

    def trace(artefact: Artefact) -> dict[str, Any]:
        from lsm_cloud.geo.rasterising import polygon_runs
        from lsm_cloud.inputs.inventory import project

        outline = outline_of(given, name, partial(job.runner.map, name))
        runs = polygon_runs(project(outline, grid).shapes, grid)
        return {
            "about": describe_features(outline),
            "notes": outline.omissions(),
            "runs": store_runs(artefact, "runs", runs, grid),
        }

    shapes = job.artefact("outline", REVISION, grid, identify_features(given, job.store))
    runs = StoredRuns.open(shapes.ensure(trace), "runs", grid)
    job.notes += shapes.facts["notes"]
    raster = area.like(job.artefact(name, area, shapes, dtype), name, dtype)
    write_rasters(job.runner, name, [raster], partial(_number_tile, raster, area, runs))
    if not (cells := raster.artefact.facts["cells"]):
        raise lies_outside(name, given)
    coverage = cells / area.artefact.facts["cells"]
    return raster, {"input": name, **shapes.facts["about"], "coverage": coverage}


def lies_outside(name: str, given: FeatureInput) -> InputError:
    return InputError(
        f"The polygons of `{name}` ({files.unsigned(given.path)}) lie outside the study area. "
        "Check the file and its `crs`."
    )


def _number_tile(raster: Raster, area: Raster, runs: StoredRuns, tile: Window) -> Summary:
    from lsm_cloud.geo.painting import paint

    numbers = paint(runs.read(tile), tile)
    numbers += 1
    numbers *= area.read(tile)
    raster.write(tile, numbers > 0 if raster.dtype == "uint8" else numbers)
    return {"cells": np.count_nonzero(numbers)}
