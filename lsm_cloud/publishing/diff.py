"""What changed between two versions, with change from motion apart from change from refitting."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import pandas as pd

from lsm_cloud.areas.named import NamedAreas
from lsm_cloud.errors import InputError
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.insar.steps.candidates import window_around
from lsm_cloud.mapper import Mapper
from lsm_cloud.store import Raster
from lsm_cloud.study import Study

# A refit changes `zone`. Motion changes how far `refined_zone` is raised above it.
CHANGES = (
    "raised_by_refit",
    "lowered_by_refit",
    "raised_by_motion",
    "lowered_by_motion",
    "newly_mapped",
    "no_longer_mapped",
)
MOTION_MAPS = ("refined_zone", "activity")


@dataclass(frozen=True)
class Difference:
    cells: dict[str, int]
    """The number of cells with each of `CHANGES`, and that `mapped` in either version."""
    areas: dict[str, pd.DataFrame]
    """For the newer version's regions and summaries, the same for each area that changed, the
    most changed first."""
    candidates: pd.DataFrame
    """The `id` of each moving slope that is new, gone or has another verdict, and the `change`."""


def diff(old: Study, new: Study, mapper: Mapper) -> Difference:
    """Compare two versions on one grid. `mapper` runs a task for each tile."""
    if replace(old.grid, tile=0) != replace(new.grid, tile=0):
        raise InputError(
            f"Versions {old.version} and {new.version} are on different grids, so their cells "
            "cannot be compared."
        )
    maps = [study.rasters("maps") for study in (old, new)]
    zones = [(found["zone"], found.get("refined_zone", found["zone"])) for found in maps]
    areas = NamedAreas.all_of(new.store, new.grid, new.contents["areas"])
    names = {name: named.table() for name, named in areas.items()}
    by_area = {name: np.zeros((len(table) + 1, len(CHANGES)), int) for name, table in names.items()}
    if (tiles := moved_tiles(old, new)) is None:
        held = (part for zone, _ in zones for part in zone.tiles)
        tiles = sorted({tile for part in held for tile in new.grid.tiles(part)})
    totals, task = np.zeros(len(CHANGES), int), partial(_diff_tile, zones, areas)
    for own, parts in mapper(task, tiles):
        totals += own
        for name, (places, cells) in parts.items():
            by_area[name].reshape(-1)[places] += cells
    tables = {}
    for name, table in names.items():
        counts = by_area[name][1:]
        order = np.argsort(-counts.sum(axis=1), kind="stable")[: counts.any(axis=1).sum()]
        tables[name] = table.assign(**dict(zip(CHANGES, counts.T, strict=True))).iloc[order]
    overall = dict(zip(CHANGES, totals.tolist(), strict=True))
    mapped = int(new.tables["zones"]["cells"].sum()) + overall["no_longer_mapped"]
    return Difference({"mapped": mapped, **overall}, tables, _candidates(old, new))


def moved_tiles(old: Study, new: Study) -> list[Window] | None:
    """The only tiles in which `MOTION_MAPS` can differ; or None, if the zones differ too."""
    if old.contents["maps"]["zone"] != new.contents["maps"]["zone"]:
        return None
    grid, windows = new.grid, []
    for study in (study for study in (old, new) if "deformation" in study.contents):
        radar = study.contents["deformation"]
        seen = Raster.from_dict(
            study.store, Grid.from_dict(radar["grid"]), radar["motion"]["activity"]
        )
        step = round(seen.grid.resolution / grid.resolution)
        windows += [tile.scaled(step) for tile in seen.tiles]
        # A reviewer may have drawn others anywhere.
        windows += [window_around(shape, grid) for shape in study.candidates.geometry]
    return sorted({tile for window in windows for tile in grid.tiles(window)})


def _diff_tile(
    zones: list[tuple[Raster, Raster]], areas: Mapping[str, NamedAreas], tile: Window
) -> tuple[list[int], dict[str, tuple[np.ndarray, np.ndarray]]]:
    """The count of each change; and each layer of areas' counts, by area and change."""
    read = cache(lambda raster: raster.read(tile).ravel().view(np.int8))
    planes = [read(raster) for pair in zones for raster in pair]
    differ = np.flatnonzero((planes[0] != planes[2]) | (planes[1] != planes[3]))
    old, old_refined, new, new_refined = (plane[differ] for plane in planes)
    both = (old > 0) & (new > 0)
    refit = (new - old) * both
    # Where a refit moves a zone under unchanged motion, the lift changes but the motion has not.
    motion = np.where(
        refit == 0, new_refined - old_refined, (new_refined > new) * 1 - (old_refined > old)
    )
    motion *= both
    changed = [refit > 0, refit < 0, motion > 0, motion < 0, (new > 0) & ~both, (old > 0) & ~both]
    parts = {}
    for name, named in areas.items() if len(differ) else ():
        first = named.read(tile).ravel()[differ] * len(CHANGES)
        places = np.concatenate([first[mask] + index for index, mask in enumerate(changed)])
        parts[name] = np.unique(places, return_counts=True)
    return list(map(np.count_nonzero, changed)), parts


def _candidates(old: Study, new: Study) -> pd.DataFrame:
    before, after = (
        dict(study.candidates.reset_index()[["id", "verdict"]].fillna("").to_numpy().tolist())
        if "candidates" in study.tables
        else {}
        for study in (old, new)
    )
    rows = [(name, "gone") for name in before if name not in after]
    rows += [(name, "new") for name in after if name not in before]
    rows += [
        (name, f"now {verdict or 'unreviewed'}")
        for name, verdict in after.items()
        if before.get(name, verdict) != verdict
    ]
    return pd.DataFrame(rows, columns=["id", "change"])
