"""A finished velocity, stored as the rates of a track's one frame."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from lsm_cloud.engine.job import Job
from lsm_cloud.errors import InputError
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.insar.radar_grid import Lattice, hull, tile_side
from lsm_cloud.insar.readers.listing import side_files
from lsm_cloud.insar.settings import Track
from lsm_cloud.insar.steps.sums import RATES, Rates
from lsm_cloud.insar.stored import look_rasters, no_look
from lsm_cloud.io import files, watch
from lsm_cloud.io.contents import rasters_in
from lsm_cloud.io.identity import identify
from lsm_cloud.store import Artefact, Raster
from lsm_cloud.store.zarr_group import write_metadata

if TYPE_CHECKING:
    import pandas as pd

    from lsm_cloud.insar.readers.velocities import Velocity

REVISION = 3
POINT_PIXEL = 100.0
ANGLES = ("heading", "incidence")
# The rates of each tile by which the spread of a whole raster is judged.
SAMPLED = 1024
# One of several files is judged by itself too, if it has so many rates in the study.
FEWEST_JUDGED = 100


def _side_files(locations: Sequence[str]) -> list[str]:
    """Those inside an archive are identified with it."""
    outer = (files.split(location)[0] for location in locations)
    return [side for location in outer for side in side_files(location).values()]


def finished_rates(job: Job, name: str, track: Track, study: Grid) -> tuple[Rates, dict[str, Any]]:
    """Give the rates and the look geometry, and add the notes on how they were read."""
    locations = files.expand(track.path)
    sides = _side_files(locations)
    # A file's name may state its unit.
    content = identify([*locations, *sides], job.store), list(map(files.name, locations))
    settings = track.model_dump(exclude={"path"}), study.crs, study.bounds(study.extent)
    artefact = job.artefact("velocity", REVISION, name, content, settings)
    store = _store_raster if track.format == "velocity" else _store_points

    def make(artefact: Artefact) -> dict[str, Any]:
        facts = store(job, name, track, study, artefact)
        if others := set(sides) ^ set(_side_files(locations)):
            raise watch.changed(min(others))
        return facts

    try:
        facts = artefact.ensure(make).facts
    except InputError as error:
        raise InputError(f"The track '{name}': {str(error).rstrip('.')}.") from None
    job.notes += facts["notes"]
    rates = Rates(artefact, Window(*facts["extent"]), Lattice.from_dict(facts["lattice"]))
    return rates, facts["look"]


def _write(
    rates: Rates, looks: Mapping[str, Raster], tile: Window, planes: Mapping[str, np.ndarray]
) -> int:
    """Store a tile, and give the number of its pixels with a rate."""
    velocity, nothing = planes["velocity"], np.full(tile.shape, np.nan, np.float32)
    error = planes.get("error", nothing) + 0 * velocity
    known = {"velocity": velocity, "trend": velocity, "jumps": 0 * velocity}
    known |= {"error": error, "noise": np.nan_to_num(error) ** 2}
    for name in RATES:
        rates.raster(name).write(tile, known.get(name, nothing))
    for name, raster in looks.items():
        raster.write(tile, planes[name])
    return int(np.isfinite(velocity).sum())


def _notes(name: str, remarks: Sequence[str], systems: Iterable[str], study: Grid) -> list[str]:
    from lsm_cloud.geo.datums import datum_notes

    return [f"The track '{name}' {remark}" for remark in remarks] + datum_notes(
        name, systems, study
    )


def _facts(
    track: Track,
    rates: Rates,
    counts: Iterable[int],
    look: Mapping[str, Any],
    notes: Sequence[str],
) -> dict[str, Any]:
    if not sum(counts):
        raise InputError(f"{files.unsigned(track.path)} has no value in the study area")
    write_metadata(*map(rates.raster, RATES))
    levels = {"velocity": 0.0, "recent_velocity": 0.0}
    placed = {"lattice": rates.lattice, "extent": rates.extent}
    return {**placed, "look": look, "levels": levels, "notes": notes}


def _survey(
    job: Job, track: Track, sheets: Sequence[Velocity], rates: Rates
) -> tuple[bool, list[str]]:
    """Whether scattered zeros are a mask too; and the notes on zeros and on the unit."""
    from lsm_cloud.insar.readers.bands import footprint, seen_from
    from lsm_cloud.insar.readers.units import note_on_assumed_unit, require_fitting_spread
    from lsm_cloud.insar.zeros import RIM, Zeros, are_a_mask, zero_patches
    from lsm_cloud.io.rasters.mosaic import Mosaic

    lattice, layers = rates.lattice, [sheet.layers["velocity"] for sheet in sheets]
    unstated = [
        (own, footprint(own, lattice))
        for own, sheet in zip(layers, sheets, strict=True)
        if not sheet.states_unit
    ]
    if track.nodata is not None and not unstated:
        return False, []
    whole = Mosaic.of(layers, lattice, "nearest")

    def task(tile: Window) -> tuple[int, Zeros, dict[int, np.ndarray]]:
        around = whole.read(tile.pad(RIM))
        values, patches = (plane[RIM:-RIM, RIM:-RIM] for plane in (around, zero_patches(around)))
        samples = {}
        for place, (layer, extent) in enumerate(unstated):
            if extent.clip(tile).cells:
                own = values if len(layers) == 1 else seen_from(lattice, layer, "nearest")(tile)
                own = own[np.abs(own) > 0]
                samples[place] = own[:: 1 + own.size // SAMPLED].copy()
        return int(patches.sum()), Zeros.of(values[~patches]), samples

    found = job.runner.map("velocity", task, lattice.tiles(rates.extent))
    in_patches, zeros, samples = zip(*found, strict=True)
    scattered, notes = are_a_mask(zeros), []
    count = sum(in_patches) + scattered * sum(part.at_zero for part in zeros)
    if count and track.nodata is None:
        notes.append(
            f"has {count:,} pixels of exactly 0, which are taken as a mask and have no rate. "
            "`nodata: []` keeps them."
        )
    by_file = defaultdict(list)
    for place, sample in (item for tile in samples for item in tile.items()):
        by_file[place].append(sample)
    pooled = [np.empty(0)]
    for place, parts in by_file.items():
        pooled.append(own := np.concatenate(parts))
        if own.size >= FEWEST_JUDGED:
            require_fitting_spread(own, files.unsigned(unstated[place][0].location))
    if (sample := np.concatenate(pooled)).size:
        notes.append(note_on_assumed_unit(sample, files.unsigned(track.path)))
    return scattered, notes


def _store_raster(
    job: Job, name: str, track: Track, study: Grid, artefact: Artefact
) -> dict[str, Any]:
    from lsm_cloud.insar.readers.bands import footprint, lattice_for
    from lsm_cloud.insar.readers.velocities import open_velocity, without_zeros
    from lsm_cloud.io.rasters.mosaic import Mosaic

    keys = track.crs, track.band, track.error, track.units, track.positive, track.nodata
    sheets = [open_velocity(location, *keys) for location in rasters_in(track.path)]
    layers = {
        name: [sheet.layers[name] for sheet in sheets if name in sheet.layers]
        for name in ("velocity", "error", *(a for a in ANGLES if getattr(track, a) is None))
    }
    look = sheets[0].look | track.model_dump(include=set(ANGLES), exclude_none=True)
    if missing := [angle for angle in ANGLES if look[angle] is None and not layers[angle]]:
        raise no_look(missing)
    lattice = lattice_for(layers["velocity"][0], study)
    extents = [footprint(layer, lattice) for layer in layers["velocity"]]
    rates = Rates(artefact, hull([extent for extent in extents if extent.cells]), lattice)
    scattered, remarks = _survey(job, track, sheets, rates)
    notes = _notes(name, remarks, (layer.crs for layer in layers["velocity"]), study)
    if track.nodata is None:
        layers["velocity"] = [without_zeros(layer, scattered) for layer in layers["velocity"]]
    mosaics = {
        name: Mosaic.of(own, lattice, "nearest" if name in ANGLES else "linear")
        for name, own in layers.items()
        if own
    }
    looks = look_rasters(artefact, lattice, rates.extent) if mosaics.keys() & ANGLES else {}

    def task(tile: Window) -> int:
        planes = {angle: np.full(tile.shape, look[angle], np.float32) for angle in looks}
        planes |= {name: mosaic.read(tile) for name, mosaic in mosaics.items()}
        return _write(rates, looks, tile, planes)

    for raster in looks.values():
        write_metadata(raster)
    counts = job.runner.map("velocity", task, lattice.tiles(rates.extent))
    stored = {"artefact": artefact.key, "extent": rates.extent}
    return _facts(track, rates, counts, stored if looks else look, notes)


def _store_points(
    job: Job, name: str, track: Track, study: Grid, artefact: Artefact
) -> dict[str, Any]:
    from lsm_cloud.insar.readers.points import OPTIONAL_COLUMNS, bin_points
    from lsm_cloud.io.vectors.features import read_features

    side = track.resolution or POINT_PIXEL
    shape = [int(np.ceil(cells * study.resolution / side)) for cells in study.extent.shape]
    placed = study.crs, side, study.west, study.north, Window(0, 0, *shape), tile_side(*shape)
    lattice = Lattice(*placed, row_step=side, metres=side, stride=1)
    columns = [name for name in (track.velocity, track.error) if name]
    features = read_features(
        track.path, columns, also=OPTIONAL_COLUMNS, crs=track.crs, x=track.x, y=track.y
    )
    keys = track.error, track.units, track.positive, track.nodata
    pixels, remarks = bin_points(features, columns[0], *keys, lattice)
    notes = _notes(name, remarks, [features.crs], study)
    pixels = pixels.assign(**track.model_dump(include=set(ANGLES), exclude_none=True))
    if missing := [angle for angle in ANGLES if angle not in pixels]:
        raise no_look(missing)
    rows, cols = pixels["row"].to_numpy(), pixels["col"].to_numpy()
    extent = hull([Window(int(end(rows)), int(end(cols)), 1, 1) for end in (np.min, np.max)])
    rates, looks = Rates(artefact, extent, lattice), look_rasters(artefact, lattice, extent)
    places = pixels.groupby([rows // lattice.tile, cols // lattice.tile]).indices

    def task(item: tuple[Window, pd.DataFrame]) -> int:
        (tile, own), planes = item, {}
        for name in own.columns.drop(["row", "col"]):
            planes[name] = np.full(tile.shape, np.nan, np.float32)
            planes[name][own["row"] - tile.row, own["col"] - tile.col] = own[name]
        return _write(rates, looks, tile, planes)

    items = [(t, pixels.iloc[places.get(lattice.tile_index(t), [])]) for t in lattice.tiles(extent)]
    write_metadata(*looks.values())
    counts = job.runner.map("velocity", task, items)
    return _facts(track, rates, counts, {"artefact": artefact.key, "extent": extent}, notes)
