"""The five zones of a score, and the tables of what each holds."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from lsm_cloud.classing import zones as zoning
from lsm_cloud.classing.zones import ZONE_NAMES, score_histogram, zones_of
from lsm_cloud.engine.job import Job
from lsm_cloud.engine.passes import Summaries, Summary, add_up, write_rasters
from lsm_cloud.geo.grid import Window
from lsm_cloud.mapping.settings import Zones
from lsm_cloud.models.steps.comparison import Chosen
from lsm_cloud.models.steps.fits import held_out_scores, sample_table
from lsm_cloud.store import Artefact, Raster
from lsm_cloud.validation.steps import Samples

if TYPE_CHECKING:
    import pandas as pd

    from lsm_cloud.validation.scores import HeldOut

REVISION = 2
ZONE_TABLES = ("zones", "rates")
RATE_POINTS = 201
LANDSLIDE_COLUMNS = ("landslides", "landslide_share", "relative_density", "precision")


def plan_zones(artefact: Artefact, like: Raster) -> Raster:
    """Describe a raster of zones with the tiles of another."""
    classes = {str(zone): name for zone, name in ZONE_NAMES.items()}
    return like.like(artefact, "zone", "uint8", long_name="Susceptibility zone", classes=classes)


def zone_layer(
    job: Job,
    score: Raster,
    samples: Samples,
    model: Chosen,
    settings: Zones,
    region: Raster | None,
) -> Raster:
    artefact = job.artefact("zone", REVISION, score, model.folds, samples.survey, settings, region)
    zone = plan_zones(artefact, score)
    if artefact.done:
        return zone
    slid = _held_out_landslides(samples, model)
    if settings.edges:
        edges = np.array(settings.edges, np.float32)
    elif settings.method == "landslides":
        edges = zoning.capture_edges(slid.score, slid.weight, settings.shares)
    else:
        counts = score.artefact.read_arrays("histogram")["counts"]
        edges = zoning.histogram_edges(counts, settings.method)

    def finish(summaries: Summaries) -> dict[str, Any]:
        import pandas as pd

        totals = add_up(summaries)
        rows = (
            sample_table(samples.artefact).iloc[slid.row].assign(zone=zones_of(slid.score, edges))
        )
        table = partial(_zone_table, edges, score.grid.resolution)
        artefact.write_table("zones", table(totals["cells"].sum(axis=0), rows))
        if region:
            tables = {
                name: table(totals["cells"][int(code)], rows[rows["region"] == int(code)])
                for code, name in region.attrs["classes"].items()
            }
            artefact.write_table("region_zones", pd.concat(tables, names=["region"]).reset_index(0))
        shares = np.linspace(0, 1, RATE_POINTS)
        predicted = np.bincount(
            zoning.score_bins(slid.score), rows["cells"], len(totals["surveyed"])
        )
        rates = {
            "area_share": shares,
            "success_rate": zoning.rate_curve(totals["surveyed"], totals["landslides"], shares),
            "prediction_rate": zoning.rate_curve(totals["surveyed"], predicted, shares),
        }
        artefact.write_table("rates", pd.DataFrame(rates))
        return {"edges": edges}

    task = partial(_zone_tile, zone, score, samples.survey, region, edges)
    write_rasters(job.runner, "zones", [zone], task, finish)
    return zone


def _held_out_landslides(samples: Samples, model: Chosen) -> HeldOut:
    """Each with the map's score at the rank that a model which did not see it gave it."""
    held = held_out_scores(samples, model.folds)
    slid = held.where(held.label == 1)
    mapped = model.fit.ground_scores()
    scores = [
        zoning.matched(part.score, fit.ground_scores(), mapped)
        for fit, part in zip(model.folds, slid.folds(), strict=True)
    ]
    return replace(slid, score=np.concatenate(scores))


def _zone_tile(
    zone: Raster,
    score: Raster,
    survey: Raster,
    region: Raster | None,
    edges: np.ndarray,
    tile: Window,
) -> Summary:
    """`cells` counts by region, by whether surveyed, and by zone."""
    from lsm_cloud.sampling.draws import Cell

    scores, state = score.read(tile), survey.read(tile)
    zones = zones_of(scores, edges)
    zone.write(tile, zones)
    surveyed = state != int(Cell.UNSURVEYED)
    group, regions = zones + np.uint8(6) * surveyed, 1
    if region:
        group = group + 12 * np.nan_to_num(region.read(tile)).astype(np.int64)
        regions = max(map(int, region.attrs["classes"])) + 1
    return {
        "cells": np.bincount(group.ravel(), minlength=12 * regions).reshape(-1, 2, 6)[..., 1:],
        "surveyed": score_histogram(scores[surveyed]),
        "landslides": score_histogram(scores[state == int(Cell.LANDSLIDE)]),
    }


def area_table(edges: np.ndarray, cell: float, cells: np.ndarray) -> pd.DataFrame:
    """Each zone's scores and area, from the lowest up, with its landslides left unknown."""
    import pandas as pd

    return pd.DataFrame(
        {
            "zone": list(ZONE_NAMES),
            "name": list(ZONE_NAMES.values()),
            "score_from": [0, *edges],
            "score_to": [*edges, 1],
            "cells": cells,
            "area_km2": cells * cell**2 / 1e6,
            "area_share": pd.Series(cells) / cells.sum(),
            **dict.fromkeys(LANDSLIDE_COLUMNS, np.nan),
        }
    )


def _zone_table(
    edges: np.ndarray, cell: float, counts: np.ndarray, held_out: pd.DataFrame
) -> pd.DataFrame:
    """Landslides are placed in zones by the scores of the models that did not see them."""
    import pandas as pd

    surveyed = pd.Series(counts[1]).replace(0, np.nan)
    by_zone: Mapping[str, pd.Series] = {
        name: pd.Series(np.bincount(held_out["zone"], held_out[name], 6)[1:])
        for name in ("weight", "cells")
    }
    share = by_zone["weight"] / by_zone["weight"].sum()
    return area_table(edges, cell, counts.sum(axis=0)).assign(
        landslides=by_zone["weight"],
        landslide_share=share,
        relative_density=share / (surveyed / surveyed.sum()),
        precision=(by_zone["cells"] / surveyed).clip(upper=1),
    )[::-1]
