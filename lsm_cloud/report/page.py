"""The report: one HTML file that needs no network."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Any

import jinja2
import yaml
from markupsafe import Markup
from pyproj import CRS

from lsm_cloud.report import methods
from lsm_cloud.report.maps import image_of
from lsm_cloud.report.pictures import RELIEF, TITLES, layers_of
from lsm_cloud.report.plots import CHARTS, RANKINGS, Plots
from lsm_cloud.report.style import WARM
from lsm_cloud.report.tables import cell, table
from lsm_cloud.report.verdict import shows_skill, verdict

if TYPE_CHECKING:
    from lsm_cloud.study import Study


@cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("lsm_cloud.report"),
        bytecode_cache=_compiled(),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"cell": cell, "yaml": _yaml}
    environment.globals |= {"table": table, "verdict": verdict, "shows_skill": shows_skill}
    return environment


def _compiled() -> jinja2.BytecodeCache | None:
    """Compiling the templates takes longer than filling them in, so the user's runs share it."""
    try:
        return jinja2.FileSystemBytecodeCache()
    except (OSError, RuntimeError):
        return None


def _yaml(settings: Mapping[str, Any]) -> str:
    return yaml.safe_dump(settings, allow_unicode=True, sort_keys=False, default_flow_style=None)


def _leaflet(name: str) -> Markup:
    source = files("xstatic.pkg.leaflet").joinpath("data", name).read_text(encoding="utf-8")
    return Markup(source.partition("//# sourceMappingURL")[0])


def summary(study: Study) -> str:
    """Describe a study in HTML for a notebook, without reading any raster."""
    plots = ["map", *(name for name, table in CHARTS.items() if table in study.tables)]
    return templates().get_template("notebook.html").render(study=study, plots=plots)


def render(study: Study) -> str:
    """The page of a study whose `report` names its record and its pictures."""
    plot, grid, record = Plots(study), study.grid, study.provenance
    layers, maps = layers_of(study), study.rasters("maps")
    # A track's picture is placed in its own pixels, and every other in the study's cells.
    images = [
        image_of(grid if name in (RELIEF, *TITLES) else layers[name].raster.grid, picture)
        for name, picture in plot.pictures.items()
    ]
    live = {
        "bounds": grid.bounds(grid.extent),
        "cell": grid.resolution,
        "relief": {"id": plot.pictures[RELIEF].id, "bounds": plot.pictures[RELIEF].bounds},
        "pictures": [
            {key: getattr(picture, key) for key in ("id", "title", "bounds", "legend")}
            for name, picture in plot.pictures.items()
            if name in TITLES
        ],
        "marks": [
            {key: getattr(mark, key) for key in ("id", "title", "pixels", "dots", "strokes")}
            for mark in plot.marks.values()
        ],
    }
    return (
        templates()
        .get_template("report.html")
        .render(
            study=study,
            has=study.tables,
            read=plot.table,
            plot=plot,
            maps=maps,
            record=record,
            settings=record["settings"],
            model=study.contents["model"],
            score=study.contents["score"],
            crs=CRS(grid.crs).name,
            shared=[*images, *(mark.shapes for mark in plot.marks.values())],
            live=live,
            leaflet=_leaflet,
            colours=WARM,
            rankings=RANKINGS,
            methods=methods,
            cite=methods.Citations(),
        )
    )
