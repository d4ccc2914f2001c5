"""`lsm export`: a folder of files for a GIS, a spreadsheet and print, listed by a STAC item."""

import re
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, count
from pathlib import Path
from typing import Any

from lsm_cloud.errors import InputError, LsmError, unknown
from lsm_cloud.export import stac
from lsm_cloud.export.cog import write_cog
from lsm_cloud.export.folder import ITEM, ExportFolder
from lsm_cloud.export.qgis import write_style
from lsm_cloud.export.regions import Region, find_region, window_on
from lsm_cloud.export.tables import write_csv, write_workbook
from lsm_cloud.export.vectors import write_vectors
from lsm_cloud.geo.grid import Window
from lsm_cloud.mapper import Progress
from lsm_cloud.report.pictures import motion_layers
from lsm_cloud.report.plots import Plots
from lsm_cloud.report.results import Results
from lsm_cloud.report.style import palette_of
from lsm_cloud.store import Artefact, Raster, fingerprint

RASTERS = ("maps", "factors", "motion")
WHOLE_STUDY = ("tables", "figures", "report", "web")
GROUPS = (*RASTERS, "vectors", "sheet", *WHOLE_STUDY)
ON_REQUEST = ("factors", "web", "sheet")
FIGURES, FIGURE_THREADS = "figures/", 2


@dataclass(frozen=True)
class Exported:
    folder: Path
    files: list[str]
    notes: list[str]


@dataclass(frozen=True)
class _File:
    name: str
    write: Callable[[Path], list[str] | None]
    """May return notes for the user."""
    fields: dict[str, Any] = field(default_factory=dict)


def export(
    study: Results,
    what: Sequence[str] = (),
    to: str | Path | None = None,
    region: str | None = None,
    progress: Progress | None = None,
    paper: str | None = None,
    scale: int | None = None,
) -> Exported:
    """`what` names `GROUPS`, maps and factors. By default it is all but those `ON_REQUEST`.

    `paper` and `scale` are those of the `sheet`.
    """
    if not study.provenance:
        raise LsmError("The study is not finished: run it through the `report` stage.")
    part = find_region(study, region) if region else None
    if (paper or scale is not None) and "sheet" not in what:
        raise InputError("`paper` and `scale` are for a sheet: `lsm export STUDY sheet`.")
    left_out = (*ON_REQUEST, *(WHOLE_STUDY if part else ()))
    what = what or [group for group in GROUPS if group not in left_out]
    files = _plan(study, what, part, partial(_sheet, study, part, paper, scale))
    number = study.version or study.provenance["version"]
    name = _safe("-".join([study.name, f"v{number}", *([part.name] if part else [])]))
    window = part.window if part else study.grid.extent
    content = fingerprint(study.contents, part and part.digest)
    folder = ExportFolder.open(to, stac.item(study, name, window, content))
    folder.require_free([file.name for file in files])
    edited = [file.name for file in files if folder.has(file.name) and folder.was_edited(file.name)]
    missing = [file for file in files if not folder.has(file.name)]
    notes = _add_all(folder, missing, progress or (lambda label, done, total: None))
    if edited:
        notes.append(
            f"These were changed since they were exported, and are left as they are: "
            f"{', '.join(edited)}. To get one afresh, move it away and export again."
        )
    return Exported(folder.path, [*(file.name for file in files), ITEM], notes)


def _add_all(folder: ExportFolder, files: Sequence[_File], progress: Progress) -> list[str]:
    """Write the files, and return their notes.

    Figures are drawn beside the rest, which may take hours and so stay where Ctrl+C reaches them.
    """

    def add(file: _File) -> list[str]:
        return folder.add(file.name, file.write, stac.asset(file.name) | file.fields) or []

    notes, pool = [], ThreadPoolExecutor(FIGURE_THREADS)
    progress("export", 0, len(files))
    try:
        figures = pool.map(add, [file for file in files if file.name.startswith(FIGURES)])
        rest = map(add, [file for file in files if not file.name.startswith(FIGURES)])
        for done, said in enumerate(chain(rest, figures), 1):
            notes += said
            progress("export", done, len(files))
    finally:
        pool.shutdown(cancel_futures=True)
    return notes


def _safe(name: str) -> str:
    return re.sub(r"[^\w.-]+", "_", name).strip("._")[:120]


def _file_names(names: Iterable[str]) -> dict[str, str]:
    """Give each name a file's name of its own, even on a disk that ignores case."""
    found: dict[str, str] = {}
    for name in sorted(set(names), key=lambda name: (name != _safe(name), name)):
        taken = {own.casefold() for own in found.values()}
        numbered = (_safe(name) + f"-{n}" * (n > 1) for n in count(1))
        found[name] = next(own for own in numbered if own.casefold() not in taken)
    return found


def _plan(
    study: Results, what: Sequence[str], region: Region | None, sheet: Callable[[], _File]
) -> list[_File]:
    rasters, files = _rasters(study), []
    names = _file_names(name for _, name in rasters)
    for wanted in what:
        if wanted in WHOLE_STUDY and region:
            raise InputError(f"`{wanted}` is of the whole study. Export it without `--region`.")
        if wanted == "vectors":
            files.append(_File("vectors.gpkg", partial(write_vectors, study, region)))
        elif wanted == "sheet":
            files.append(sheet())
        elif wanted == "web":
            files.append(_File("web/index.html", partial(_write_web, study)))
        elif wanted in WHOLE_STUDY:
            files += {"tables": _tables, "figures": _figures, "report": _report}[wanted](study)
        elif chosen := [key for key in rasters if wanted in (*key, "/".join(key))]:
            for key in chosen:
                files += _raster_files(study, key[0], names[key[1]], *rasters[key], region)
        elif wanted not in GROUPS:
            known = dict.fromkeys([*GROUPS, *(name for _, name in rasters)])
            raise InputError(unknown("map, factor or group", wanted, known))
    if not files:
        raise InputError(f"The study has no {' or '.join(what)} there.")
    return list({file.name: file for file in files}.values())


def _rasters(study: Results) -> dict[tuple[str, str], tuple[Raster, Window]]:
    """By group and name, each with the part of its grid that has data."""
    found = {
        (group, name): (raster, study.grid.extent)
        for group in ("maps", "factors")
        for name, raster in study.rasters(group).items()
    }
    motion = motion_layers(study).items()
    return found | {("motion", name): (layer.raster, layer.window) for name, layer in motion}


def _raster_files(
    study: Results, group: str, name: str, raster: Raster, window: Window, region: Region | None
) -> Iterator[_File]:
    mask = None
    if region and group == "motion":
        window = window_on(raster.grid, study.grid, region.window).clip(window)
    elif region:
        window, mask = region.window, region.holds
    if window.cells:
        palette, stem = palette_of(raster, group == "factors"), f"{group}/{name}"
        write = partial(write_cog, raster, palette=palette, window=window, mask=mask)
        yield _File(f"{stem}.tif", write, stac.raster_fields(raster, palette, window))
        yield _File(f"{stem}.qml", partial(write_style, palette))


def _sheet(study: Results, region: Region | None, paper: str | None, scale: int | None) -> _File:
    # The sheet and the web folder are seldom asked for, and their libraries are slow to load.
    from lsm_cloud.export.sheet.pages import Sheet

    sheet = Sheet.of(study, region, paper or "A3", scale)
    asked = f"_{sheet.paper.name}_{sheet.scale}" if paper or scale else ""
    return _File(f"sheet{asked}.pdf", sheet.write)


def _write_web(study: Results, path: Path) -> None:
    from lsm_cloud.viewer.folder import write_web

    write_web(study, path)


def _tables(study: Results) -> Iterator[_File]:
    tables = {name: t.drop(columns="geometry", errors="ignore") for name, t in study.tables.items()}
    yield _File("tables.xlsx", partial(write_workbook, tables))
    for name, stem in _file_names(tables).items():
        yield _File(f"tables/{stem}.csv", partial(write_csv, tables[name]))


def _figures(study: Results) -> Iterator[_File]:
    figures = dict(Plots(study).all())
    in_use = {name: threading.Lock() for name in figures}

    def save(name: str, path: Path) -> None:
        with in_use[name]:
            figures[name].save(path)

    for ending in ("png", "svg"):
        for name, stem in _file_names(figures).items():
            yield _File(f"{FIGURES}{stem}.{ending}", partial(save, name))


def _report(study: Results) -> Iterator[_File]:
    def write(path: Path) -> None:
        page = Artefact(study.store, study.contents["report"]["artefact"])
        path.write_bytes(page.read("report.html"))

    yield _File("report.html", write)
