"""Zones that motion has raised, and the slopes that move but are rated low."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from lsm_cloud.classing.zones import ZONE_NAMES
from lsm_cloud.engine.job import Job
from lsm_cloud.engine.passes import Summaries, Summary
from lsm_cloud.geo.grid import Window
from lsm_cloud.insar.steps.candidates import window_around
from lsm_cloud.insar.steps.motion import SPEEDS
from lsm_cloud.insar.steps.overlay import overlay
from lsm_cloud.store import Artefact, Raster

REVISION = 1
HIGHEST, LOW = 5, 2
LISTED = ["id", "zone", "refined_zone", "speed", "speeding_up", "area", "verdict", "in_inventory"]


def refine(job: Job, zone: Raster, candidates: Artefact | None) -> dict[str, Raster]:
    """A candidate raises its cells by one zone, and by one more at each of `SPEEDS`.

    An accepted one is in the highest zone, a rejected one changes nothing, and no cell is lowered.
    """
    if candidates is None:
        return {}
    artefact = job.artefact("refined_zone", REVISION, zone, candidates)
    about = {**zone.attrs, "long_name": "Susceptibility zone, raised where slopes move"}
    refined = zone.like(artefact, "refined_zone", "uint8", **about)
    job.tables.update(refined_zones=artefact, moving_but_low=artefact)
    if artefact.done:
        return {"refined_zone": refined}
    job.store.require_writable()
    import pandas as pd

    from lsm_cloud.insar.datasets import read_candidates
    from lsm_cloud.insar.review import ACCEPTED, REJECTED

    table = read_candidates(candidates)
    table = table[table["verdict"] != REJECTED].reset_index(drop=True)
    steps = 1 + np.digitize(table["speed"].fillna(0), SPEEDS)
    steps = np.where(table["verdict"] == ACCEPTED, HIGHEST, steps)
    by_tile: dict[Window, list[tuple[int, int, Any]]] = {}
    for index, shape in enumerate(table.geometry):
        for tile in zone.grid.tiles(window_around(shape, zone.grid)):
            by_tile.setdefault(tile, []).append((index, int(steps[index]), shape))

    def finish(summaries: Summaries) -> dict[str, Any]:
        moves, held = np.zeros((6, 6), np.int64), np.zeros((len(table), 6), np.int64)
        for summary in summaries:
            moves += summary["moves"]
            held[summary["candidates"]] += summary["held"]
        cells = zone.artefact.read_table("zones").sort_values("zone")["cells"]
        moves[1:, 1:] += np.diag(cells - moves[1:].sum(axis=1))
        areas = moves[1:, 1:] * zone.grid.resolution**2 / 1e6
        zones = {"zone": list(ZONE_NAMES), "name": list(ZONE_NAMES.values())}
        zones |= {"area_km2": areas.sum(axis=1), "refined_area_km2": areas.sum(axis=0)}
        zones["raised_into_km2"] = np.triu(areas, 1).sum(axis=0)
        artefact.write_table("refined_zones", pd.DataFrame(zones)[::-1])
        below = held[:, 1:].cumsum(axis=1)
        typical = 1 + (2 * below < below[:, -1:]).sum(axis=1)
        rated = table.assign(zone=typical, refined_zone=np.minimum(typical + steps, HIGHEST))
        low = rated[(typical <= LOW) & (below[:, -1] > 0)]
        low = low.sort_values(["speed", "id"], ascending=[False, True])
        artefact.write_table("moving_but_low", pd.DataFrame(low[LISTED]))
        return {"raised": int(np.triu(moves, 1).sum())}

    task = partial(_refine_tile, refined, zone, by_tile)
    overlay(job, "refined zones", zone, refined, by_tile, task, finish)
    return {"refined_zone": refined}


def _refine_tile(
    refined: Raster, zone: Raster, by_tile: dict[Window, list[tuple[int, int, Any]]], tile: Window
) -> Summary:
    """`moves` counts raised cells by old and new zone, and `held` each candidate's by zone."""
    import shapely

    zones, own = zone.read(tile), by_tile.get(tile, [])
    raised, held = zones.copy(), np.zeros((len(own), 6), np.int64)
    for place, (_, step, shape) in enumerate(own):
        part = window_around(shape, zone.grid).clip(tile)
        rows, cols = np.indices(part.shape)
        old, new = zones[part.within(tile)], raised[part.within(tile)]
        inside = shapely.intersects_xy(shape, *zone.grid.centres(rows + part.row, cols + part.col))
        inside &= old > 0
        new[inside] = np.maximum(new[inside], np.minimum(old[inside] + step, HIGHEST))
        held[place] = np.bincount(old[inside], minlength=6)
    refined.write(tile, raised)
    moved = raised != zones
    moves = np.bincount(6 * zones[moved] + raised[moved], minlength=36).reshape(6, 6)
    return {"moves": moves, "candidates": np.array([entry[0] for entry in own], int), "held": held}
