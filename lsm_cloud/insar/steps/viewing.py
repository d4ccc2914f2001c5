"""How a track sees the terrain, on the track's own pixels. New pairs do not change it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from lsm_cloud.engine.job import Job
from lsm_cloud.engine.passes import Summaries, Summary, add_up, write_rasters
from lsm_cloud.errors import InputError
from lsm_cloud.geo.grid import Window
from lsm_cloud.insar import geometry
from lsm_cloud.insar.radar_grid import Lattice
from lsm_cloud.insar.stored import look_rasters
from lsm_cloud.store import Artefact, Raster

REVISION = 1
VIEW: dict[str, dict[str, Any]] = {
    "height": {"units": "m", "long_name": "Elevation"},
    "slope": {"units": "degrees", "long_name": "Slope at the radar's resolution"},
    "look_east": {"long_name": "East part of the unit vector to the satellite"},
    "look_up": {"long_name": "Upward part of the unit vector to the satellite"},
    "sensitivity": {"long_name": "Motion toward the satellite for a unit of motion down the slope"},
    "visibility": {
        "dtype": "uint8",
        "classes": {str(c): n for c, n in geometry.VISIBILITY.items()},
    },
}
# A frame's ground, and its `heading` and `incidence` or the `artefact` and `extent` of theirs.
Look = tuple[Window, Mapping[str, Any]]


def view(
    job: Job, name: str, dem: Raster, lattice: Lattice, tiles: list[Window], looks: Sequence[Look]
) -> dict[str, Raster]:
    if len(looks) == 1:
        looks = [(lattice.extent, looks[0][1])]
    artefact = job.artefact("view", REVISION, dem, lattice, tiles, looks)
    rasters = {n: Raster.plan(artefact, n, lattice, tiles, **about) for n, about in VIEW.items()}

    def finish(summaries: Summaries) -> dict[str, Any]:
        totals = add_up(summaries)
        if not totals["looked"]:
            raise InputError(f"The track '{name}' has no look geometry in the study area.")
        east, north, up = totals["look"] / totals["looked"]
        return {
            "heading": round(float(np.degrees(np.arctan2(north, -east))), 1),
            "incidence": round(float(np.degrees(np.arctan2(np.hypot(east, north), up))), 1),
        }

    task = partial(_view_tile, rasters, dem, looks)
    write_rasters(job.runner, "geometry", list(rasters.values()), task, finish)
    job.notes += _check(name, **artefact.facts)
    return rasters


def _check(name: str, heading: float, incidence: float) -> list[str]:
    """Refuse angles that cannot be this track's, and give the notes on others."""
    if not 10 <= incidence <= 70:
        raise InputError(
            f"The look files of the track '{name}' give an incidence of {incidence:g}°, which no "
            "satellite has. Check their unit, or give the track's `heading` and `incidence`."
        )
    flies = "ascending" if abs(heading) < 90 else "descending"
    if not name.lower().startswith(("asc", "desc")) or name[0].lower() == flies[0]:
        return []
    # Polar orbits lean to the west, so a heading to the east has had 180° added.
    if 0 < heading < 180:
        return [
            f"The track '{name}' is taken to look left, since its heading of {heading:g}° is "
            f"{heading - 180:g}° with 180 added. If it looks right, mend its `heading`."
        ]
    raise InputError(
        f"The track '{name}' has a heading of {heading:g}°, which is {flies}. A heading is "
        "the flight direction, clockwise from north: about -12 ascending and -168 descending, "
        "with 180 added for a radar that looks left. Mend the track's `heading`, its `path` or "
        "its name."
    )


def _look_vectors(rasters: Mapping[str, Raster], looks: Sequence[Look], tile: Window) -> np.ndarray:
    """Each pixel's from the first frame that covers it, or else from any that can tell."""
    lattice, store = rasters["height"].grid, rasters["height"].artefact.store
    assert isinstance(lattice, Lattice)
    angles = np.full((2, *tile.shape), np.nan, np.float32)
    for covered, look in [*looks, *((tile, look) for _, look in looks)]:
        part = covered.clip(tile)
        if not part.cells or not np.isnan(angles).any():
            continue
        own = np.empty((2, *part.shape), np.float32)
        if "artefact" in look:
            stored = look_rasters(
                Artefact(store, look["artefact"]), lattice, Window(*look["extent"])
            )
            own[:] = [raster.read(part) for raster in stored.values()]
        else:
            own[0], own[1] = look["heading"], look["incidence"]
        target = angles[:, *part.within(tile)]
        np.copyto(target, own, where=np.isnan(target.sum(axis=0)))
    return geometry.look_vector(*angles)


def _view_tile(
    rasters: Mapping[str, Raster], dem: Raster, looks: Sequence[Look], tile: Window
) -> Summary:
    from lsm_cloud.insar.readers.bands import Band, ground_steps, seen_from

    lattice, around = rasters["height"].grid, tile.pad(geometry.REACH)
    heights = seen_from(lattice, Band.on(dem.grid, dem.read), "linear")(around)
    look, steps = _look_vectors(rasters, looks, tile), ground_steps(lattice, tile)
    own = heights[tile.within(around)]
    rise = np.where(
        np.isnan(own), np.nan, geometry.gradient(heights[tile.pad(2).within(around)], steps)
    )
    planes = {
        "height": own,
        "slope": np.degrees(np.arctan(np.hypot(*rise))),
        "look_east": look[0],
        "look_up": look[2],
        "sensitivity": geometry.sensitivity(look, rise),
        "visibility": geometry.visibility(heights, look, steps),
    }
    for name, raster in rasters.items():
        raster.write(tile, planes[name])
    known = np.isfinite(look).all(axis=0)
    return {"look": look[:, known].sum(axis=1, dtype=float), "looked": known.sum()}
