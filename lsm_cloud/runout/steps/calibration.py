"""The step that fits the energy line to mapped tracks."""

from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from lsm_cloud.engine.job import Facts, Job
from lsm_cloud.engine.promise import plan
from lsm_cloud.engine.step import Step
from lsm_cloud.inputs.settings import FeatureInput, InventoryInput
from lsm_cloud.inputs.sources import identified, identify_features
from lsm_cloud.inputs.steps.reading import holds_shapes
from lsm_cloud.io.identity import Identified
from lsm_cloud.runout import calibration, reading
from lsm_cloud.runout.calibration import Track
from lsm_cloud.runout.energy import EnergyLine
from lsm_cloud.runout.surface import Surface
from lsm_cloud.store import Artefact

# With fewer, the best settings change much from one sample of tracks to the next.
STEADY_TRACKS = 30


@plan
def calibrate(
    job: Job,
    surface: Surface,
    given: FeatureInput,
    speeds: tuple[float | None, ...],
    spreads: tuple[float | None, ...],
) -> dict[str, EnergyLine]:
    """Promise the `likely` and the `far` line, of these speeds and spreads."""
    files: Identified[FeatureInput]
    if isinstance(given, InventoryInput):
        files = Identified.by(given, [identify_features(f, job.store) for f in given.files])
    else:
        files = identified(given, job.store)
    return RunoutCalibration(surface, files, speeds, spreads).result


class RunoutCalibration(Step[dict[str, EnergyLine]]):
    """The lines that fit best, their held-out scores, and those of each track."""

    REVISION = 3
    TABLES = ("runout_calibration", "runout_tracks")

    surface: Surface
    files: Identified[FeatureInput]
    speeds: tuple[float | None, ...]
    spreads: tuple[float | None, ...]

    def output(self, artefact: Artefact) -> dict[str, EnergyLine]:
        return {name: EnergyLine(**line) for name, line in artefact.facts["lines"].items()}

    def make(self, job: Job, artefact: Artefact) -> Facts:
        shapes, count = self._outlines(job)
        task = partial(_try, self.surface, self.speeds, self.spreads)
        tried = {own[0].top: own for own in job.map("runout tracks", task, shapes) if own}.values()
        calibration.require_enough(len(tried), count, reading.name_of(self.files.value))
        tracks, grid = [track for track, _ in tried], self.surface.dem.grid
        best, fold, held_out = calibration.fit(tracks, np.array([found for _, found in tried]))
        lines, chosen, rows = calibration.candidates(self.speeds, self.spreads), {}, []
        x, y = grid.centres(*np.array([track.top for track in tracks]).T)
        lengths = [track.length * grid.resolution for track in tracks]
        table = pd.DataFrame({"x": x, "y": y, "fold": fold, "length": lengths})
        for index, name in enumerate(("likely", "far")):
            trials = list(zip(tracks, lines[tuple(held_out[:, index].T)], strict=True))
            flows = job.map("runout tracks", partial(calibration.footprint, self.surface), trials)
            overall, each = calibration.scores(tracks, list(flows))
            table[f"{name}_dice"] = each["dice"]
            table[f"{name}_length"] = each["length"] * grid.resolution
            chosen[name] = asdict(lines[tuple(best[index])])
            rows.append({"reach": name, **chosen[name], **overall, "tracks": len(tracks)})
        numbers = dict.fromkeys(chosen["likely"], float)
        artefact.write_table("runout_calibration", pd.DataFrame(rows).astype(numbers))
        artefact.write_table("runout_tracks", table)
        return {"lines": chosen, "notes": self._notes(len(tracks), count, rows[0])}

    @holds_shapes
    def _outlines(self, job: Job) -> tuple[list[Any], int]:
        shapes, count = reading.read_tracks(self.files.value, self.surface.dem.grid)
        return list(shapes), count

    def _notes(self, used: int, count: int, likely: dict[str, Any]) -> list[str]:
        note = (
            f"Runout is calibrated on {used:,} of the {count:,} landslides in "
            f"{'the inventory' if isinstance(self.files.value, InventoryInput) else '`tracks`'}: "
            f"the angle is {likely['angle']:g}°, and held-out tracks overlap at a Dice of "
            f"{likely['dice']:.2f}."
        )
        note += " So few tracks leave the settings uncertain." * (used < STEADY_TRACKS)
        if isinstance(self.files.value, InventoryInput):
            note += " If its polygons show only the scars, the reach is too short."
        return [note]


def _try(
    surface: Surface,
    speeds: tuple[float | None, ...],
    spreads: tuple[float | None, ...],
    shape: Any,
) -> tuple[Track, np.ndarray] | None:
    if track := calibration.track_of(shape, surface.dem.grid, surface.dem.read):
        return track, calibration.trials(track, surface, calibration.candidates(speeds, spreads))
    return None
