"""Store a finished velocity as the rates of a track's one frame."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from lsm_cloud.engine.job import Facts, Job
from lsm_cloud.engine.promise import plan
from lsm_cloud.engine.step import Step
from lsm_cloud.errors import InputError
from lsm_cloud.geo.datums import datum_notes
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.insar.radar_grid import RadarGrid
from lsm_cloud.insar.readers import reader_of
from lsm_cloud.insar.readers.finished import Velocity
from lsm_cloud.insar.readers.listing import side_files
from lsm_cloud.insar.settings import Track
from lsm_cloud.insar.steps.sums import RATES, ZEROED, Rates
from lsm_cloud.insar.stored import look_rasters
from lsm_cloud.io import files, watch
from lsm_cloud.io.identity import Identified, identify
from lsm_cloud.store import Artefact, Raster
from lsm_cloud.store.zarr_group import write_metadata


@plan
def finished_rates(job: Job, name: str, track: Track, study: Grid) -> Rates:
    """Give the rates of a finished velocity. Their facts hold the `look` geometry."""
    locations = files.expand(track.path)
    sides = _side_files(locations)
    # A file's name may state its unit.
    content = identify([*locations, *sides], job.store), list(map(files.name, locations))
    settings = track.model_dump(exclude={"path"}), study.crs, study.bounds(study.extent)
    return FinishedVelocity(name, Identified.by((track, study, sides), content, settings)).result


def _side_files(locations: Sequence[str]) -> list[str]:
    """List the files beside these. Those inside an archive are identified with it."""
    outer = (files.split(location)[0] for location in locations)
    return [side for location in outer for side in side_files(location).values()]


class FinishedVelocity(Step[Rates]):
    """A velocity that another program has made, on its own pixels."""

    name: str
    source: Identified[tuple[Track, Grid, list[str]]]
    """The track, the study's grid, of which only the bounds count, and the side files."""

    def make(self, job: Job, artefact: Artefact) -> Facts:
        try:
            return self._store(job, artefact)
        except InputError as error:
            raise InputError(f"The track '{self.name}': {str(error).rstrip('.')}.") from None

    def _store(self, job: Job, artefact: Artefact) -> Facts:
        (track, study, sides), each = self.source.value, partial(job.map, "velocity")
        found: Velocity = reader_of(track.format)(track, study, each)
        rates = Rates(artefact, found.extent, found.grid)
        looks = {} if found.look else look_rasters(artefact, found.grid, found.extent)
        tiles = [(tile, found.parts.get(tile)) for tile in found.grid.tiles(found.extent)]
        if not sum(each(partial(_write_tile, rates, looks, found.read), tiles)):
            raise InputError(f"{files.unsigned(track.path)} has no value in the study area")
        if others := set(sides) ^ set(_side_files(files.expand(track.path))):
            raise watch.changed(min(others))
        write_metadata(*map(rates.raster, RATES), *looks.values())
        notes = [f"The track '{self.name}' {remark}" for remark in found.remarks]
        return {
            "lattice": found.grid,
            "extent": found.extent,
            "look": found.look or {"artefact": artefact.key, "extent": found.extent},
            "levels": dict.fromkeys(ZEROED, 0.0),
            "notes": notes + datum_notes(self.name, found.systems, study),
        }

    def output(self, artefact: Artefact) -> Rates:
        facts = artefact.facts
        return Rates(artefact, Window(*facts["extent"]), RadarGrid.from_dict(facts["lattice"]))


def _write_tile(
    rates: Rates,
    looks: Mapping[str, Raster],
    read: Callable[[Window, Any], Mapping[str, np.ndarray]],
    item: tuple[Window, Any],
) -> int:
    """Store a tile, and give the number of its pixels with a rate."""
    tile, planes = item[0], read(*item)
    velocity, nothing = planes["velocity"], np.full(tile.shape, np.nan, np.float32)
    error = planes.get("error", nothing) + 0 * velocity
    known = {"velocity": velocity, "trend": velocity, "jumps": 0 * velocity}
    known |= {"error": error, "noise": np.nan_to_num(error) ** 2}
    for name in RATES:
        rates.raster(name).write(tile, known.get(name, nothing))
    for name, raster in looks.items():
        raster.write(tile, planes[name])
    return int(np.isfinite(velocity).sum())
