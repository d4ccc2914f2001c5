"""The `report` stage: the page, and the maps as files for a GIS."""

from __future__ import annotations

import json
from collections.abc import Mapping
from functools import partial
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from lsm_cloud.config.study import StudyConfig
from lsm_cloud.engine.job import Job
from lsm_cloud.geo.grid import Window
from lsm_cloud.insar.steps import candidates
from lsm_cloud.publishing.diff import MOTION_MAPS, moved_tiles
from lsm_cloud.publishing.provenance import published, record
from lsm_cloud.report import pictures
from lsm_cloud.store import Artefact, Raster
from lsm_cloud.store.artefact import to_json
from lsm_cloud.store.versions import versions
from lsm_cloud.study import Study

REVISION = 4
GEOTIFFS = {"susceptibility.tif": "susceptibility", "zones.tif": "zone"}
FILES = ("report.html", *GEOTIFFS, candidates.FILE)
MOST_GEOTIFF_CELLS = 100_000_000


def write_report(job: Job, config: StudyConfig, contents: Mapping[str, Any]) -> dict[str, Any]:
    """The page's artefacts, and the name in the store of each file that users get."""
    contents = json.loads(to_json(contents))
    study = Study(job.store, contents)
    maps = study.rasters("maps")
    geotiffs = {
        name: (job.artefact("geotiff", REVISION, maps[variable]), name, maps[variable])
        for name, variable in GEOTIFFS.items()
        if maps["susceptibility"].artefact.facts["cells"] <= MOST_GEOTIFF_CELLS
    }
    if missing := [task for task in geotiffs.values() if not task[0].done]:
        job.store.require_writable()
    written = job.runner.meanwhile(
        lambda: list(job.runner.map("GeoTIFFs", _write_geotiff, missing))
    )
    old = published(job) if versions(job.store) else None
    images = job.runner.meanwhile(partial(_images, job, study, old))
    parts = {"record": record(job, config, contents, old).key, "images": images.result()}
    page = job.artefact("report", REVISION, version("lsm_cloud"), contents, parts)
    if not page.done:
        job.store.require_writable()
        reported = Study(job.store, {**contents, "report": parts})
        list(job.runner.map("report", partial(_write_page, reported), [page]))
    files = {"report.html": page.name("report.html")}
    if listed := contents["tables"].get("candidates"):
        files[candidates.FILE] = candidates.for_review(job, Artefact(job.store, listed))
    written.result()
    files |= {name: geotiff.name(name) for geotiff, name, _ in geotiffs.values()}
    return {"artefact": page.key, **parts, "files": files}


def _images(job: Job, study: Study, old: Study | None) -> dict[str, str]:
    """The key of each layer's picture, which is drawn only if the layer has changed."""
    layers = pictures.page_layers(study)
    artefacts = {name: job.artefact("picture", REVISION, own) for name, own in layers.items()}
    if missing := {name: layers[name] for name, own in artefacts.items() if not own.done}:
        job.store.require_writable()
        earlier = _earlier(old, study, missing) if old else {}
        drawn = pictures.draw(missing, partial(job.runner.map, "pictures"), earlier)
        for name, picture in drawn.items():
            pictures.store_picture(artefacts[name], picture)
    return {name: artefact.key for name, artefact in artefacts.items()}


def _earlier(
    old: Study, new: Study, layers: Mapping[str, pictures.Layer]
) -> dict[str, tuple[pictures.Picture, list[Window]]]:
    """The pictures that new motion changes only in a few tiles, and those tiles."""
    try:
        tiles = moved_tiles(old, new)
    except FileNotFoundError:
        tiles = None
    if tiles is None:
        return {}
    found = {}
    for name, layer in pictures.page_layers(old).items():
        stored = Artefact.of(old.store, "picture", REVISION, layer)
        if (
            name in MOTION_MAPS
            and name in layers
            and layers[name].step == layer.step
            and stored.done
        ):
            found[name] = pictures.stored_picture(stored), tiles
    return found


def _write_geotiff(task: tuple[Artefact, str, Raster]) -> None:
    from lsm_cloud.export.cog import write_plain_cog
    from lsm_cloud.report.style import palette_of

    artefact, name, raster = task
    with TemporaryDirectory() as folder:
        write_plain_cog(raster, path := Path(folder) / name, palette_of(raster))
        artefact.store.upload(path, artefact.name(name), share=True)
    artefact.finish()


def _write_page(study: Study, page: Artefact) -> None:
    from lsm_cloud.report.page import render

    page.write("report.html", render(study).encode())
    page.finish()
