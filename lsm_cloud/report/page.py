"""The report: one HTML file that needs no network."""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2
import yaml
from markupsafe import Markup
from pyproj import CRS

from lsm_cloud.digits import rounded
from lsm_cloud.report import methods
from lsm_cloud.report.marks import Marks
from lsm_cloud.report.pictures import RELIEF
from lsm_cloud.report.plots import CHARTS, RANKINGS, Plots
from lsm_cloud.report.results import Results
from lsm_cloud.report.style import WARM
from lsm_cloud.report.tables import cell, table, zone_rows
from lsm_cloud.report.verdict import later_verdict, shows_skill, verdict


@cache
def templates() -> jinja2.Environment:
    """Load the templates of the page and of a notebook's summary."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("lsm_cloud.report"),
        bytecode_cache=_compiled(),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"cell": cell, "yaml": _yaml, "rounded": rounded}
    environment.globals |= {own.__name__: own for own in (table, zone_rows, verdict, shows_skill)}
    return environment


def _compiled() -> jinja2.BytecodeCache | None:
    """Share compiled templates between runs, since compiling takes longer than filling in."""
    try:
        return jinja2.FileSystemBytecodeCache()
    except (OSError, RuntimeError):
        return None


def _yaml(settings: Mapping[str, Any]) -> str:
    return yaml.safe_dump(settings, allow_unicode=True, sort_keys=False, default_flow_style=None)


def _leaflet(name: str) -> Markup:
    source = files("xstatic.pkg.leaflet").joinpath("data", name).read_text(encoding="utf-8")
    return Markup(source.partition("//# sourceMappingURL")[0])


def _live_marks(marks: Marks) -> dict[str, Any]:
    style = {key: getattr(marks, key) for key in ("title", "hints", "pixels", "dots", "strokes")}
    return {**style, "shapes": [shape.ravel().tolist() for shape in marks.shapes]}


def summary(study: Results) -> str:
    """Describe a study in HTML for a notebook, without reading any raster."""
    plots = ["map", *(name for name, table in CHARTS.items() if table in study.tables)]
    return templates().get_template("notebook.html").render(study=study, plots=plots)


def render(study: Results) -> str:
    """Render the page of a study whose `report` names its record and its pictures."""
    plot, grid, record = Plots(study), study.grid, study.provenance
    on_grid = {"downslope", *study.contents["maps"]}
    live = {
        "bounds": grid.bounds(grid.extent),
        "cell": grid.resolution,
        "relief": vars(plot.pictures[RELIEF]),
        "pictures": [vars(picture) for name, picture in plot.pictures.items() if name in on_grid],
        "marks": [_live_marks(marks) for marks in plot.marks.values()],
    }
    return (
        templates()
        .get_template("report.html")
        .render(
            study=study,
            has=study.tables,
            read=plot.table,
            plot=plot,
            maps=study.rasters("maps"),
            record=record,
            settings=record["settings"],
            later=later_verdict(study.contents["score"]),
            model=study.contents["model"],
            score=study.contents["score"],
            crs=CRS(grid.crs).name,
            live=live,
            leaflet=_leaflet,
            colours=WARM,
            rankings=RANKINGS,
            methods=methods,
            cite=methods.Citations(),
        )
    )
