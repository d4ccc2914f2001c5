"""The `deformation` stage: every track, their motion together, and the candidates."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from datetime import date
from typing import Any

from lsm_cloud.engine.job import Job
from lsm_cloud.engine.promise import quietly
from lsm_cloud.inputs.ground import Ground
from lsm_cloud.inputs.settings import InventoryInput
from lsm_cloud.inputs.steps.inventory import Inventory, prepare_inventory
from lsm_cloud.insar.settings import Insar
from lsm_cloud.insar.steps.candidates import list_candidates, with_accepted
from lsm_cloud.insar.steps.motion import activity_map, combine_tracks, speed_factor
from lsm_cloud.insar.steps.tracks import Measured, PairRow, measure
from lsm_cloud.store import Artefact, Raster

REVISION = 1
UNIX_DAY = date(1970, 1, 1).toordinal()


@dataclass(frozen=True)
class Deformation:
    """What the later stages take from this one."""

    given: InventoryInput | None
    """The inventory's files, with the accepted candidates."""
    inventory: Inventory | None
    contents: dict[str, Any] = field(default_factory=dict)
    maps: dict[str, Raster] = field(default_factory=dict)
    factors: dict[str, Raster] = field(default_factory=dict)
    candidates: Artefact | None = None


def deform(
    job: Job,
    ground: Ground,
    settings: Insar | None,
    given: InventoryInput | None,
    inventory: Inventory | None,
) -> Deformation:
    if settings is None:
        return Deformation(given, inventory)
    tracks = [
        measure(job, ground, name, track, settings) for name, track in settings.tracks.items()
    ]
    _tabulate(job, tracks)
    motion = combine_tracks(job, ground, tracks, settings.detection)
    activity = activity_map(job, ground.area, motion)
    candidates = list_candidates(job, ground.grid, motion["activity"].artefact, inventory, settings)
    if candidates.facts["accepted"] and settings.factor:
        job.notes.append(
            "Accepted candidates do not join the inventory while `insar.factor` is on: velocity "
            "would be credited with predicting the landslides that it found."
        )
    elif candidates.facts["accepted"] and given:
        given = with_accepted(job, ground.grid, given, candidates)
        inventory = job.need(quietly(prepare_inventory(ground, None, given)))[0]
    contents = {
        "tracks": {track.name: track.describe() for track in tracks},
        "grid": asdict(motion["activity"].grid),
        "motion": {name: raster.to_dict() for name, raster in motion.items()},
        "cells": activity.artefact.facts["cells"],
    }
    factors = {"velocity": speed_factor(job, activity, motion)} if settings.factor else {}
    maps = {"activity": activity}
    return Deformation(given, inventory, {"deformation": contents}, maps, factors, candidates)


def _tabulate(job: Job, tracks: Sequence[Measured]) -> None:
    pairs = [row for track in tracks for row in track.pairs]
    frames = [row for track in tracks for row in track.frames]

    def write(artefact: Artefact) -> None:
        import pandas as pd

        table = pd.DataFrame(pairs, columns=PairRow._fields)
        for column in ("first", "second"):
            table[column] = pd.to_datetime(table[column].astype(float) - UNIX_DAY, unit="D")
        artefact.write_table("stack", table[table["artefact"].notna()])
        artefact.write_table("pairs", table.drop(columns=["artefact", "extent"]))
        artefact.write_table("tracks", pd.DataFrame(frames))

    artefact = job.artefact("pairs", REVISION, pairs, frames).ensure(write)
    job.tables.update(tracks=artefact, pairs=artefact)
