"""Raster and vector layers as factors on the study's grid."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from lsm_cloud.distance.steps import store_segments, to_segments
from lsm_cloud.engine.job import Job
from lsm_cloud.engine.passes import Summaries, Summary
from lsm_cloud.engine.promise import plan
from lsm_cloud.errors import InputError
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.inputs.settings import LayerInput, RasterInput
from lsm_cloud.inputs.sources import Keep, RasterSource, identify_features
from lsm_cloud.inputs.steps.stretches import write_from_files
from lsm_cloud.io import contents, files
from lsm_cloud.spread import Spread
from lsm_cloud.store import Artefact, Raster
from lsm_cloud.store.runs import StoredRuns, store_runs

if TYPE_CHECKING:
    from lsm_cloud.inputs.content import Content
    from lsm_cloud.io.rasters.mosaic import Mosaic

REVISION = 3
# The code of a new class that `fill` names. It is a fill value, so no layer has it for a class.
UNCOVERED = -9999


def find_raster(given: RasterInput, grid: Grid) -> RasterSource:
    def box() -> tuple[float, float, float, float]:
        from lsm_cloud.geo import crs

        return crs.box(grid, grid.extent.pad(1))

    return RasterSource.find(given, box)


def raster_source(layer: LayerInput, grid: Grid) -> RasterSource | None:
    """The layer's files if it is read cell by cell, and None if it is read as shapes."""
    if layer.stac and layer.kind == "distance":
        raise InputError("A layer from STAC is a raster, so its `kind` cannot be `distance`.")
    if layer.stac or not (layer.kind == "distance" or holds_features(layer)):
        return find_raster(layer, grid)
    return None


def holds_features(layer: LayerInput) -> bool:
    return contents.holds_features(layer.path, bool(layer.field))


def read_content(
    name: str,
    layer: LayerInput,
    source: RasterSource | None,
    grid: Grid,
    spread: Spread = map,
    keep: Keep = lambda batches: sum(map(len, batches)),
) -> Content:
    from lsm_cloud.inputs.content import raster_content, vector_content

    if source:
        content = raster_content(name, layer, source, grid)
    else:
        content = vector_content(name, layer, grid, spread, keep)
    if layer.buffers and content.kind != "distance":
        raise InputError(f"The layer '{name}' has `buffers`, which need `kind: distance`.")
    if isinstance(layer.fill, str) and content.kind != "categorical":
        raise InputError(f"The layer '{name}' is {content.kind}, so its `fill` must be a number.")
    return content


@plan
def survey_layer(
    job: Job, grid: Grid, name: str, layer: LayerInput
) -> tuple[RasterSource | None, Artefact]:
    """Do the client's part: read a raster's headers, or put the shapes into the store by tile."""
    source = raster_source(layer, grid)
    content = source.identify(job.store) if source else identify_features(layer, job.store)
    meaning = layer.kind, layer.field, layer.names, layer.nodata, bool(layer.buffers)

    def survey(artefact: Artefact) -> dict[str, Any]:
        keep = partial(store_segments, name, grid, artefact)
        found = read_content(name, layer, source, grid, partial(job.runner.map, name), keep)
        facts: dict[str, Any] = {"kind": found.kind, "units": found.units, "about": found.about}
        facts["legend"] = list((found.legend or {}).items())
        runs = [] if found.values is None else found.runs(grid)
        return facts | {"runs": store_runs(artefact, "runs", runs, grid)}

    shapes = job.artefact("content", REVISION, grid, content, meaning).ensure(survey)
    return source, shapes


@plan
def layer_factor(
    job: Job,
    name: str,
    layer: LayerInput,
    surveyed: tuple[RasterSource | None, Artefact],
    area: Raster,
) -> tuple[Raster, dict[str, Any]]:
    """The layer on the study area, and its row among the inputs."""
    source, shapes = surveyed
    grid = area.grid
    facts = shapes.facts
    row = {"input": name, **facts["about"], "cells_lost": 0, "coverage": 1.0}
    title = name.replace("_", " ")
    title = title[:1].upper() + title[1:]
    if facts["kind"] == "distance":
        return job.need(to_segments(area, name, shapes, long_name=title)), row
    units = facts["units"] if layer.units is None else layer.units
    artefact = job.artefact("layer", area, shapes, name, layer.fill, units)
    attrs = {"kind": facts["kind"], "units": units, "long_name": title}
    if not artefact.done:
        job.store.require_writable()
        mosaic = read_content(name, layer, source, grid).mosaic if source else None
        runs = StoredRuns.open(shapes, "runs", grid)
        values = mosaic.read if mosaic else partial(burn, runs.read)
        raster = area.like(artefact, name, **attrs)
        _write(job, raster, area, values, mosaic, dict(facts["legend"]), layer)
    made = artefact.facts
    attrs |= {"classes": made["classes"]} if "classes" in made else {}
    covered = 1 - made["uncovered"] / area.artefact.facts["cells"]
    lost = made["uncovered"] if layer.fill is None else 0
    return area.like(artefact, name, **attrs), row | {"cells_lost": lost, "coverage": covered}


@plan
def nearest_values(job: Job, area: Raster, name: str, given: RasterInput) -> Raster:
    """A raster on the area's tiles with no interpolation, as an angle or a code needs."""
    source = find_raster(given, area.grid)
    raster = area.like(job.artefact(name, REVISION, area, source.identify(job.store)), name)
    if not raster.artefact.done:
        job.store.require_writable()
        from lsm_cloud.io.rasters.mosaic import Mosaic

        mosaic = Mosaic.of(source.headers, area.grid, "nearest")
        task = partial(_layer_tile, raster, area, mosaic.read, None, source.shown)
        write_from_files(job.runner, name, [raster], task, lambda _: None, mosaic)
    return raster


def burn(runs: Callable[[Window], np.ndarray], tile: Window) -> np.ndarray:
    """The values of a polygon layer, from runs that are owned by their values' bits."""
    from lsm_cloud.geo.painting import paint

    # The bits of -1, which marks a cell of no polygon, are those of a NaN.
    return paint(runs(tile), tile).view(np.float32)


def _fill_code(fill: float | str | None, legend: dict[int, str]) -> float | None:
    """The number for uncovered ground: the one given, the named class's, or a new code."""
    if not isinstance(fill, str):
        return fill
    return next((code for code, name in legend.items() if name == fill), UNCOVERED)


def _write(
    job: Job,
    raster: Raster,
    area: Raster,
    read: Callable[[Window], np.ndarray],
    mosaic: Mosaic | None,
    legend: dict[int, str],
    layer: LayerInput,
) -> None:
    from lsm_cloud.io.values import classes

    shown, fill = files.unsigned(layer.stac or layer.path), _fill_code(layer.fill, legend)
    categorical = raster.attrs["kind"] == "categorical"
    if categorical and fill is not None:
        classes.require_classes(np.array([float(fill)]), f"The `fill` of '{raster.name}'")
    names = legend | ({UNCOVERED: layer.fill} if isinstance(layer.fill, str) else {})

    def finish(summaries: Summaries) -> dict[str, Any]:
        uncovered, codes = 0, np.empty(0, np.float32)
        for summary in summaries:
            uncovered += int(summary["uncovered"].sum())
            if categorical:
                codes = np.union1d(codes, summary["codes"])
                classes.require_classes(codes, shown)
        if not categorical:
            return {"uncovered": uncovered}
        found = classes.distinct_names(
            {code: names.get(code, str(code)) for code in map(int, codes)}
        )
        # The Zarr metadata is written next, from these attributes.
        raster.attrs["classes"] = found  # type: ignore[index]
        return {"uncovered": uncovered, "classes": found}

    task = partial(_layer_tile, raster, area, read, fill, shown)
    write_from_files(job.runner, raster.name, [raster], task, finish, mosaic)


def _layer_tile(
    raster: Raster,
    area: Raster,
    read: Callable[[Window], np.ndarray],
    fill: float | None,
    shown: str,
    tile: Window,
) -> Summary:
    from lsm_cloud.geo.painting import changes, mask

    values = np.ascontiguousarray(read(tile))
    blank = np.float32(np.nan if fill is None else fill)
    summary: dict[str, Any] = {"uncovered": mask(values, area.read(tile), blank)}
    if raster.attrs.get("kind") == "categorical":
        from lsm_cloud.io.values.classes import require_classes

        codes = np.unique(changes(values.view(np.int32)).view(np.float32))
        summary["codes"] = codes = codes[~np.isnan(codes)]
        require_classes(codes, shown)
    raster.write(tile, values)
    return summary
