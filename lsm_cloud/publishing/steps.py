"""The steps of the `report` stage: the record, the page with its pictures, and the GeoTIFFs."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import field
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

from lsm_cloud.config.study import StudyConfig
from lsm_cloud.engine.job import Facts, Job
from lsm_cloud.engine.promise import findings_of, later, plan
from lsm_cloud.engine.step import Step
from lsm_cloud.export.cog import write_plain_cog
from lsm_cloud.geo.grid import Window
from lsm_cloud.insar.steps import candidates
from lsm_cloud.io.scratch import scratch_folder
from lsm_cloud.publishing import provenance
from lsm_cloud.publishing.contents import assemble
from lsm_cloud.publishing.diff import MOTION_MAPS, moved_tiles
from lsm_cloud.publishing.top_files import CANDIDATES, GEOTIFFS, MOST_GEOTIFF_CELLS, PAGE
from lsm_cloud.report import pictures
from lsm_cloud.report.page import render
from lsm_cloud.report.style import palette_of
from lsm_cloud.store import Artefact, Raster, Store, fingerprint
from lsm_cloud.store.checked import DONE
from lsm_cloud.store.versions import versions
from lsm_cloud.study import Study, published
from lsm_cloud.viewer.page import live_map
from lsm_cloud.viewer.steps import locate_areas


def contents_of(name: str, stages: Mapping[str, Any]) -> dict[str, Any]:
    """Promise the `contents` of a manifest."""
    findings = findings_of(dict(stages))
    return later(assemble)(name, list(stages.values()), findings.tables, findings.notes)


@plan
def write_report(job: Job, config: StudyConfig, contents: dict[str, Any]) -> dict[str, Any]:
    """Promise the manifest's `report`: its artefacts, and the name of each file that users get."""
    study = Study(job.store, contents)
    old = published(job.store) if versions(job.store) else None
    layers, maps = pictures.page_layers(study), study.rasters("maps")
    images = {name: Picture(name, layer, (old, study)).result.key for name, layer in layers.items()}
    parts = {"record": _record(job, config, contents, old).key, "images": images}
    parts["boxes"] = locate_areas(study)
    page = Report({**contents, "report": parts}, version("lsm_cloud")).result
    holders = {PAGE: page}
    if listed := contents["tables"].get("candidates"):
        holders[CANDIDATES] = candidates.ReviewFile(Artefact(job.store, listed)).result
    score = maps.get("susceptibility")
    if score and score.artefact.facts["cells"] <= MOST_GEOTIFF_CELLS:
        holders |= {name: Geotiff(name, maps[own]).result for name, own in GEOTIFFS.items()}
    files = {name: later(Artefact.name)(holder, name) for name, holder in holders.items()}
    return {"artefact": page.key, **parts, "files": files}


def _record(job: Job, config: StudyConfig, contents: dict[str, Any], old: Study | None) -> Artefact:
    """Promise the record. Results equal to those of `old`, the newest version, keep its own.

    So a moved input, or a setting that changes nothing, makes no new version.
    """
    if old and old.provenance:
        results = {key: part for key, part in old.contents.items() if key != "report"}
        if fingerprint(results) == fingerprint(contents):
            return Artefact(job.store, old.contents["report"]["record"])
    pinned = published(job.store, config.pin) if config.pin else None
    methods = provenance.methods_of(config, pinned, contents["factors"])
    return Record(contents, methods, old.version if old else None).result


class Record(Step[Artefact]):
    """How a version came about, and what changed since the one before: `study.provenance`."""

    contents: dict[str, Any]
    methods: dict[str, Any]
    since: int | None

    def make(self, job: Job, artefact: Artefact) -> Facts:
        new = Study(job.store, self.contents, (self.since or 0) + 1)
        old = published(job.store, self.since) if self.since else None
        return provenance.record(new, old, self.methods, partial(job.map, "diff"))


class Report(Step[Artefact]):
    """The report as one HTML file."""

    REVISION = 4
    contents: dict[str, Any]
    release: str

    def make(self, job: Job, artefact: Artefact) -> None:
        list(job.map("report", self._write, [artefact]))

    def _write(self, artefact: Artefact) -> None:
        if not (store := artefact.store).local:
            _read_ahead(store, self.contents)
        study = Study(store, self.contents)
        artefact.write(PAGE, render(study, live_map(study)).encode())


def _read_ahead(store: Store, contents: dict[str, Any]) -> None:
    """Have a bucket's small files at hand, which the page would ask for one by one."""
    keys = [*contents["tables"].values(), *(own["artefact"] for own in contents["maps"].values())]
    store.read_all(Artefact(store, key).name(DONE) for key in {*keys, contents["report"]["record"]})
    parts = [(key, pictures.STORED) for key in contents["report"]["images"].values()]
    parts += [
        (key, f"{name}.parquet") for name, key in contents["tables"].items() if name != "samples"
    ]
    store.read_all(Artefact(store, key).name(part) for key, part in parts)


class Geotiff(Step[Artefact]):
    """A map as a file for a GIS. One task writes all, since a process writes one at a time."""

    file: str
    raster: Raster

    @property
    def batch(self) -> str:
        return "GeoTIFFs"

    @classmethod
    def make_all(cls, job: Job, steps: Mapping[Artefact, Self]) -> Iterator[tuple[Artefact, Facts]]:
        list(job.map("GeoTIFFs", cls._write, [steps]))
        return iter(dict.fromkeys(steps).items())

    @classmethod
    def _write(cls, steps: Mapping[Artefact, Self]) -> None:
        for artefact, step in steps.items():
            with scratch_folder() as folder:
                path = Path(folder, step.file)
                write_plain_cog(step.raster, path, palette_of(step.raster))
                artefact.store.upload(path, artefact.name(step.file), share=True)


class Picture(Step[Artefact]):
    """One layer of the page's map. The missing ones are drawn in one pass."""

    REVISION = 2
    name: str
    layer: pictures.MapLayer
    update: tuple[Study | None, Study] = field(compare=False)
    """The newest version and the coming one. Where they agree, its picture saves reading tiles."""

    @property
    def batch(self) -> str:
        return "pictures"

    @classmethod
    def make_all(cls, job: Job, steps: Mapping[Artefact, Self]) -> Iterator[tuple[Artefact, Facts]]:
        layers = {step.name: step.layer for step in steps.values()}
        earlier = {step.name: found for step in steps.values() if (found := step._earlier())}
        drawn = pictures.draw(layers, partial(job.map, "pictures"), earlier)
        for artefact, step in steps.items():
            artefact.write(pictures.STORED, json.dumps(vars(drawn[step.name])).encode())
            yield artefact, None

    def _earlier(self) -> tuple[pictures.Picture, list[Window]] | None:
        """Give the old picture, if new motion changes it only in a few tiles, and those tiles."""
        old, new = self.update
        if not old or self.name not in MOTION_MAPS:
            return None
        layer = pictures.page_layers(old).get(self.name)
        with suppress(FileNotFoundError):
            tiles = moved_tiles(old, new)
            if layer and layer.step == self.layer.step and tiles is not None:
                stored = Artefact(old.store, Picture(self.name, layer, self.update).key)
                return pictures.stored_picture(stored), tiles
        return None
