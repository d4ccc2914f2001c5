"""Map with the model and the zone edges of an earlier version, and fit nothing."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from lsm_cloud.errors import InputError, StoreError
from lsm_cloud.evaluation.zones import zones_of
from lsm_cloud.grid import Grid, Window
from lsm_cloud.pipeline.fits import Fit, Recipe
from lsm_cloud.pipeline.job import Ground, Job
from lsm_cloud.pipeline.maps import score_layer
from lsm_cloud.store import Artefact, Raster
from lsm_cloud.store.versions import read_manifest
from lsm_cloud.tiles import Summaries, Summary, add_up, write_rasters

REVISION = 1
# What a version says about its model, which stays true.
MODEL_CONTENTS = ("samples", "model", "score")
# What every run works out anew, from the present inputs.
PRESENT_MAPS = ("activity", "refined_zone")
PRESENT_TABLES = ("tracks", "pairs", "candidates", "refined_zones", "moving_but_low")
PRESENT_PREFIXES = ("summary_", "exposure")


def adopt_version(job: Job, version: int, grid: Grid) -> dict[str, Any]:
    """The contents that a pinned run takes over. The version's tables join the job's."""
    try:
        old = read_manifest(job.store, version)["contents"]
    except StoreError as error:
        raise InputError(f"pin: {error} Name a published version, or remove `pin`.") from None
    if replace(Grid.from_dict(old["grid"]), tile=grid.tile) != grid:
        raise InputError(f"pin: version {version} has another grid. Restore it, or remove `pin`.")
    for name, key in old["tables"].items():
        if name not in PRESENT_TABLES and not name.startswith(PRESENT_PREFIXES):
            job.claim(key)
            job.tables.setdefault(name, Artefact(job.store, key))
    job.notes.append(
        f"The model, its validation and the zone edges are those of version {version} (`pin`). "
        "Changes to the inventory and to the models' settings since then have no effect."
    )
    return {"pinned": version, **{name: old[name] for name in MODEL_CONTENTS}}


def pinned_maps(
    job: Job, version: int, ground: Ground, factors: Mapping[str, Raster]
) -> dict[str, Raster]:
    """The version's own maps or, if a factor has changed, its model's score and zones of today."""
    old = read_manifest(job.store, version)["contents"]
    model, grid = old["model"], Grid.from_dict(old["grid"])
    maps = {name: Raster.from_dict(job.store, grid, own) for name, own in old["maps"].items()}
    recipe = Recipe(model["name"], {}, tuple(model["features"]), 0, regional=model["regional"])
    if missing := [name for name in recipe.columns if name not in factors]:
        raise InputError(
            f"pin: the model of version {version} needs {', '.join(missing)}, which the study no "
            "longer has. Restore it, or remove `pin`."
        )
    used = {name: factors[name] for name in recipe.columns}
    for name in recipe.features:
        if used[name].attrs.get("classes") != old["factors"][name]["attrs"].get("classes"):
            raise InputError(
                f"pin: the classes of '{name}' are not those that the model of version {version} "
                "learnt. Restore the layer, or remove `pin`."
            )
    fit = Fit(Artefact(job.store, model["artefact"]), recipe, "all", 0)
    score = score_layer(job, ground, used, fit)
    if score.key == maps["susceptibility"].key:
        return {name: raster for name, raster in maps.items() if name not in PRESENT_MAPS}
    if lost := sorted(maps.keys() - {"susceptibility", "zone", *PRESENT_MAPS}):
        job.notes.append(
            f"The factors are not those of version {version}, so its model has mapped them anew, "
            f"without {', '.join(lost)}. Remove `pin` to have those again."
        )
    return {"susceptibility": score, "zone": _zones(job, score, maps["zone"])}


def _zones(job: Job, score: Raster, old: Raster) -> Raster:
    artefact = job.artefact("zone", REVISION, score, old)
    zone = score.like(artefact, "zone", "uint8", **old.attrs)
    edges = np.array(old.artefact.facts["edges"], np.float32)

    def task(tile: Window) -> Summary:
        zone.write(tile, zones := zones_of(score.read(tile), edges))
        return {"cells": np.bincount(zones.ravel(), minlength=6)}

    def finish(summaries: Summaries) -> dict[str, Any]:
        table = old.artefact.read_table("zones")
        cells = add_up(summaries)["cells"][table["zone"]]
        area = {
            "area_km2": cells * score.grid.resolution**2 / 1e6,
            "area_share": cells / cells.sum(),
        }
        artefact.write_table("zones", table.assign(cells=cells, **area))
        return {"edges": edges}

    write_rasters(job.runner, "zones", [zone], task, finish)
    job.tables["zones"] = artefact
    return zone
