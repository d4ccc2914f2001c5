"""Named polygons on the grid, and the zones within each."""

from __future__ import annotations

import hashlib
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from lsm_cloud.areas.named import NamedAreas
from lsm_cloud.areas.settings import Areas, Regions
from lsm_cloud.engine.job import Job
from lsm_cloud.engine.passes import Summaries, Summary, clear_receipts, tile_pass, write_rasters
from lsm_cloud.errors import InputError
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.inputs.sources import features_of, identify_features
from lsm_cloud.inputs.steps.polygons import prepare_polygons
from lsm_cloud.store import Artefact, Raster

if TYPE_CHECKING:
    from lsm_cloud.io.vectors.features import Features

REVISION, SUMMARY_REVISION = 2, 2
MOST_REGIONS = 1000
NO_REGION = "in no region"
# Scores are added as whole numbers of this step, so that the order of the tiles changes no mean.
SCORE_STEP = 2.0**-20


def read_areas(key: str, given: Areas) -> tuple[Features, np.ndarray, Any]:
    """Read the polygons, each one's place among the sorted names, and those names."""
    import pandas as pd

    from lsm_cloud.io.values.fields import words

    found = features_of(given, [given.field]).polygons(f"`{key}` needs polygons.")
    own = words(found.table[given.field]).replace("", "unnamed") if given.field else None
    codes, names = pd.factorize(np.arange(len(found.shapes)) + 1 if own is None else own, True)
    if isinstance(given, Regions) and len(names) > MOST_REGIONS:
        raise InputError(
            f"`regions` has {len(names):,} names, and the limit is {MOST_REGIONS:,}. Name a "
            "coarser `field`, or list the file under `summaries`, which takes any number."
        )
    return found, codes, names


def notes_on(key: str, features: Features, grid: Grid) -> list[str]:
    """Say which features are left out, and whether a datum shift is missing."""
    from lsm_cloud.geo.datums import datum_notes

    return features.omissions() + datum_notes(key, [features.crs], grid)


def named_areas(job: Job, area: Raster, key: str, given: Areas) -> NamedAreas:
    """`key` is the input's name in the config."""

    def read_names(artefact: Artefact) -> dict[str, Any]:
        import pandas as pd

        found, codes, names = read_areas(key, given)
        artefact.write_arrays("codes", {"codes": codes})
        artefact.write_table("names", pd.DataFrame({"name": names}))
        facts = {"count": len(names), "notes": notes_on(key, found, area.grid)}
        if not given.field and isinstance(given, Regions):
            # A number says only where a polygon stands in its file, so a model knows it by shape.
            outlines = [hashlib.sha256(shape.wkb).hexdigest()[:12] for shape in found.shapes]
            return facts | {"outlines": outlines}
        return facts

    content = identify_features(given, job.store)
    names = job.artefact("names", REVISION, content, given.field, key, area.grid)
    job.notes += names.ensure(read_names).facts["notes"]
    return NamedAreas(prepare_polygons(job, area, key, given, "int32")[0], names)


def region_layer(job: Job, area: Raster, regions: NamedAreas) -> Raster:
    """The regions as a categorical factor, whose classes are those that the study area meets."""
    count = regions.names.facts["count"]
    artefact = job.artefact("region", REVISION, regions)
    layer = area.like(artefact, "region", kind="categorical")

    def task(tile: Window) -> Summary:
        codes = regions.read(tile).astype(np.float32)
        codes[area.read(tile) == 0] = np.nan
        layer.write(tile, codes)
        # Every area that the tile meets starts a run of equal cells.
        cells = codes.ravel()
        first = np.append(cells[0], cells[1:][np.diff(cells.view(np.int32)) != 0])
        return {"met": np.isin(np.arange(count + 1), first)}

    def finish(summaries: Summaries) -> dict[str, Any]:
        names = [NO_REGION, *map(str, regions.table()["name"])]
        met = np.flatnonzero(sum(summary["met"] for summary in summaries))
        facts = {"classes": {str(code): names[code] for code in met}}
        if outlines := regions.names.facts.get("outlines"):
            facts["outlines"] = {str(code): outlines[code - 1] for code in met if code}
        return facts

    write_rasters(job.runner, "regions", [layer], task, finish)
    return area.like(artefact, "region", kind="categorical", **artefact.facts)


def summarise(job: Job, name: str, areas: NamedAreas, score: Raster, zone: Raster) -> None:
    """Make the table `summary_<name>`: each area's scores, and its share in each zone."""
    title = f"summary_{name}"

    def make(artefact: Artefact) -> None:
        table = areas.table()
        totals = np.zeros((len(table) + 1, 6), np.int64)
        highest = np.zeros(len(table) + 1, np.float32)
        task = partial(_summary_tile, areas, score, zone)
        for part in tile_pass(job.runner, name, job.store, artefact, zone.tiles, task):
            totals[part["codes"]] += part["totals"]
            highest[part["codes"]] = np.maximum(highest[part["codes"]], part["highest"])
        cells, cell_km2 = totals[1:, :5], zone.grid.resolution**2 / 1e6
        mapped = np.where(cells.any(axis=1), cells.sum(axis=1), np.nan)
        table = table.assign(
            mapped_km2=cells.sum(axis=1) * cell_km2,
            mean_score=totals[1:, 5] * SCORE_STEP / mapped,
            max_score=np.where(mapped > 0, highest[1:], np.nan),
            **{f"zone_{code}_share": cells[:, code - 1] / mapped for code in range(5, 0, -1)},
        )
        artefact.write_table(title, table)

    job.tables[title] = artefact = job.artefact("summary", SUMMARY_REVISION, title, areas, zone)
    if not artefact.done:
        clear_receipts(job.store, artefact.ensure(make))


def _summary_tile(areas: NamedAreas, score: Raster, zone: Raster, tile: Window) -> Summary:
    from lsm_cloud.areas.zonal import tally

    edges, owners = areas.stretches(tile)
    codes, places = np.unique_inverse(owners)
    cells = score.read(tile).ravel(), zone.read(tile).ravel()
    totals, highest = tally(edges, places, *cells, SCORE_STEP)
    return {"codes": codes, "totals": totals, "highest": highest}
