"""A finished velocity, stored as the rates of a track's one frame."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from lsm_cloud.config.insar import Track
from lsm_cloud.errors import InputError
from lsm_cloud.grid import Grid, Window
from lsm_cloud.inputs import files
from lsm_cloud.insar.lattice import Lattice, hull, tile_side
from lsm_cloud.pipeline.deformation.stored import look_rasters, no_look
from lsm_cloud.pipeline.deformation.sums import RATES, Rates
from lsm_cloud.pipeline.job import Job
from lsm_cloud.store import Artefact
from lsm_cloud.store.zarr_group import write_metadata

if TYPE_CHECKING:
    import pandas as pd

REVISION = 2
POINT_PIXEL = 100.0
ANGLES = ("heading", "incidence")
# In mm/year. Noise alone takes some pixel of any real scene past this.
LEAST_PEAK = 1.0


def finished_rates(job: Job, name: str, track: Track, study: Grid) -> tuple[Rates, dict[str, Any]]:
    """The rates, and the look geometry."""
    locations = files.expand(track.path)
    settings = track.model_dump(exclude={"path"}), study.crs, study.bounds(study.extent)
    artefact = job.artefact("velocity", REVISION, files.identify(locations, job.store), settings)
    store = _store_raster if track.format == "velocity" else _store_points
    try:
        facts = artefact.ensure(partial(store, job, track, study)).facts
    except InputError as error:
        raise InputError(f"The track '{name}': {str(error).rstrip('.')}.") from None
    rates = Rates(artefact, Window(*facts["extent"]), Lattice.from_dict(facts["lattice"]))
    return rates, facts["look"]


def _sign(track: Track) -> int:
    return 1 if track.positive == "toward" else -1


def _write(rates: Rates, tile: Window, planes: Mapping[str, np.ndarray]) -> float:
    """Store a tile, and give its greatest speed: NaN if it has none."""
    velocity, nothing = planes["velocity"], np.full(tile.shape, np.nan, np.float32)
    error = planes.get("error", nothing)
    known = {"trend": velocity, "noise": np.nan_to_num(error) ** 2, "jumps": 0 * velocity, **planes}
    for name in RATES:
        rates.raster(name).write(tile, known.get(name, nothing))
    return float(np.fmax.reduce(np.abs(velocity), None))


def _facts(
    track: Track, rates: Rates, peaks: Iterable[float], look: Mapping[str, Any]
) -> dict[str, Any]:
    peak, shown = np.fmax.reduce(list(peaks)), files.unsigned(track.path)
    if np.isnan(peak):
        raise InputError(f"{shown} has no value in the study area")
    if 0 < peak < LEAST_PEAK and not track.units:
        raise InputError(
            f"the fastest rate in {shown} would be {peak:.2g} mm/year, so it may be in metres. "
            "Give the track's `units`: m/year, cm/year or mm/year"
        )
    write_metadata(*map(rates.raster, RATES))
    levels = {"velocity": 0.0, "recent_velocity": 0.0}
    return {"lattice": rates.lattice, "extent": rates.extent, "look": look, "levels": levels}


def _store_raster(job: Job, track: Track, study: Grid, artefact: Artefact) -> dict[str, Any]:
    from lsm_cloud.inputs.interferograms.bands import footprint, lattice_for
    from lsm_cloud.inputs.interferograms.finished import open_velocity
    from lsm_cloud.inputs.mosaic import Mosaic

    sheets = [
        open_velocity(location, track.crs, track.error, track.units, _sign(track))
        for location in files.expand(track.path)
    ]
    if missing := [angle for angle in ANGLES if getattr(track, angle) is None]:
        raise no_look(missing)
    lattice = lattice_for(sheets[0]["velocity"], study)
    extents = [footprint(sheet["velocity"], lattice) for sheet in sheets]
    rates = Rates(artefact, hull([extent for extent in extents if extent.cells]), lattice)
    mosaics = {name: Mosaic.of([s[name] for s in sheets], lattice, "linear") for name in sheets[0]}

    def task(tile: Window) -> float:
        return _write(rates, tile, {name: mosaic.read(tile) for name, mosaic in mosaics.items()})

    peaks = job.runner.map("velocity", task, lattice.tiles(rates.extent))
    return _facts(track, rates, peaks, {angle: getattr(track, angle) for angle in ANGLES})


def _store_points(job: Job, track: Track, study: Grid, artefact: Artefact) -> dict[str, Any]:
    from lsm_cloud.inputs.features import read_features
    from lsm_cloud.inputs.interferograms.finished import LOOK_NAMES, bin_points, mm_per_unit

    side = track.resolution or POINT_PIXEL
    shape = [int(np.ceil(cells * study.resolution / side)) for cells in study.extent.shape]
    placed = study.crs, side, study.west, study.north, Window(0, 0, *shape), tile_side(*shape)
    lattice = Lattice(*placed, row_step=side, metres=side, stride=1)
    columns = [name for name in (track.velocity, track.error) if name]
    features = read_features(
        track.path, columns, also=LOOK_NAMES, crs=track.crs, x=track.x, y=track.y
    )
    to_mm = _sign(track) * mm_per_unit(track.units)
    pixels = bin_points(features, columns[0], track.error, to_mm, lattice)
    pixels = pixels.assign(
        **{a: getattr(track, a) for a in ANGLES if getattr(track, a) is not None}
    )
    if missing := [angle for angle in ANGLES if angle not in pixels]:
        raise no_look(missing)
    rows, cols = pixels["row"].to_numpy(), pixels["col"].to_numpy()
    extent = hull([Window(int(end(rows)), int(end(cols)), 1, 1) for end in (np.min, np.max)])
    rates, looks = Rates(artefact, extent, lattice), look_rasters(artefact, lattice, extent)
    places = pixels.groupby([rows // lattice.tile, cols // lattice.tile]).indices

    def task(item: tuple[Window, pd.DataFrame]) -> float:
        (tile, own), planes = item, {}
        for name in own.columns.drop(["row", "col"]):
            planes[name] = np.full(tile.shape, np.nan, np.float32)
            planes[name][own["row"] - tile.row, own["col"] - tile.col] = own[name]
        for name, raster in looks.items():
            raster.write(tile, planes[name])
        return _write(rates, tile, planes)

    items = [(t, pixels.iloc[places.get(lattice.tile_index(t), [])]) for t in lattice.tiles(extent)]
    write_metadata(*looks.values())
    peaks = job.runner.map("velocity", task, items)
    return _facts(track, rates, peaks, {"artefact": artefact.key, "extent": extent})
