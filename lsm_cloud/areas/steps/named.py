"""Named polygons on the grid, and the zones within each."""

import hashlib
from functools import partial

import numpy as np
import pandas as pd

from lsm_cloud.areas.named import NamedAreas
from lsm_cloud.areas.reading import read_areas
from lsm_cloud.areas.settings import Areas, Regions
from lsm_cloud.areas.zonal import sum_by_area
from lsm_cloud.engine.job import Facts, Job
from lsm_cloud.engine.passes import Summaries, Summary
from lsm_cloud.engine.promise import later, plan
from lsm_cloud.engine.step import Step
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.geo.painting import changes
from lsm_cloud.inputs.coverage import notes_on
from lsm_cloud.inputs.sources import identified
from lsm_cloud.inputs.steps.polygons import prepare_polygons
from lsm_cloud.inputs.steps.reading import holds_shapes
from lsm_cloud.io.identity import Identified
from lsm_cloud.store import Artefact, Raster

NO_REGION = "in no region"
# Scores are added as whole numbers of this step, so that the order of the tiles changes no mean.
SCORE_STEP = 2.0**-20


@plan
def named_areas(job: Job, area: Raster, name: str, given: Areas) -> NamedAreas:
    """Put the polygons that the config lists under this name on the study area."""
    # Of a file that is wrong in two ways, the same fault is named on every run.
    names = job.need(AreaNames(name, area.grid, identified(given, job.store)).result)
    return later(NamedAreas)(prepare_polygons(area, name, given, "int32")[0], names)


def region_layer(area: Raster, regions: NamedAreas) -> Raster:
    return RegionLayer(area, regions).result


def summarise(name: str, areas: NamedAreas, score: Raster, zone: Raster) -> Artefact:
    return AreaSummary(name, areas, score, zone).result


class AreaNames(Step[Artefact]):
    """The sorted table `names` of some polygons, and each polygon's place in it under `codes`."""

    name: str
    grid: Grid
    polygons: Identified[Areas]

    @holds_shapes
    def make(self, job: Job, artefact: Artefact) -> Facts:
        given = self.polygons.value
        # A number says only where a polygon stands in a file, so a model knows it by its shape.
        by_shape = not given.field and isinstance(given, Regions)
        found, codes, names = read_areas(self.name, given, bare=not by_shape)
        artefact.write_arrays("codes", {"codes": codes})
        artefact.write_table("names", pd.DataFrame({"name": names}))
        facts = {"count": len(names), "notes": notes_on(self.name, found, self.grid)}
        if by_shape:
            digests = [hashlib.sha256(shape.wkb).hexdigest()[:12] for shape in found.shapes]
            facts["outlines"] = digests
        return facts


class RegionLayer(Step[Raster]):
    """The regions as a categorical factor, whose classes are those that the study area meets."""

    area: Raster
    regions: NamedAreas

    def output(self, artefact: Artefact) -> Raster:
        return self.area.like(artefact, "region", kind="categorical", **artefact.facts)

    def make(self, job: Job, artefact: Artefact) -> Facts:
        layer = self.area.like(artefact, "region", kind="categorical")
        return job.write_rasters("regions", [layer], partial(self._write, layer), self._classes)

    def _write(self, layer: Raster, tile: Window) -> Summary:
        codes = self.regions.read(tile)
        inside = self.area.read(tile) > 0
        layer.write(tile, np.where(inside, codes.astype(np.float32), np.nan))
        return {"met": np.unique(changes(codes[inside]))}

    def _classes(self, summaries: Summaries) -> Facts:
        names = [NO_REGION, *map(str, self.regions.table()["name"])]
        met = np.unique(np.concatenate([summary["met"] for summary in summaries]))
        facts = {"classes": {str(code): names[code] for code in met}}
        if outlines := self.regions.names.facts.get("outlines"):
            facts["outlines"] = {str(code): outlines[code - 1] for code in met if code}
        return facts


class AreaSummary(Step[Artefact]):
    """The table `summary_<name>`: each area's scores, and its share in each zone."""

    name: str
    areas: NamedAreas
    score: Raster
    zone: Raster

    def make(self, job: Job, artefact: Artefact) -> Facts:
        table = self.areas.table()
        totals = np.zeros((len(table) + 1, 6), np.int64)
        highest = np.zeros(len(table) + 1, np.float32)
        for part in job.tile_pass(self.name, self.zone.tiles, self._sum):
            totals[part["codes"]] += part["totals"]
            highest[part["codes"]] = np.maximum(highest[part["codes"]], part["highest"])
        cells, cell_km2 = totals[1:, :5], self.zone.grid.resolution**2 / 1e6
        mapped = np.where(cells.any(axis=1), cells.sum(axis=1), np.nan)
        table = table.assign(
            mapped_km2=cells.sum(axis=1) * cell_km2,
            mean_score=totals[1:, 5] * SCORE_STEP / mapped,
            max_score=np.where(mapped > 0, highest[1:], np.nan),
            **{f"zone_{code}_share": cells[:, code - 1] / mapped for code in range(5, 0, -1)},
        )
        artefact.write_table(title := f"summary_{self.name}", table)
        return {"tables": [title]}

    def _sum(self, tile: Window) -> Summary:
        edges, owners = self.areas.stretches(tile)
        codes, places = np.unique_inverse(owners)
        cells = self.score.read(tile).ravel(), self.zone.read(tile).ravel()
        totals, highest = sum_by_area(edges, places, *cells, SCORE_STEP)
        return {"codes": codes, "totals": totals, "highest": highest}
