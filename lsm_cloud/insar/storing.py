"""Tasks that read a product once and keep it in the store, on the track's grid.

An artefact is named by its content, and is finished only once its files are known to be unchanged.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np

from lsm_cloud.errors import InputError
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.insar.memo import Outcome
from lsm_cloud.insar.radar_grid import RadarGrid, window_holding
from lsm_cloud.insar.readers import reader_of
from lsm_cloud.insar.readers.bands import OUTSIDE, footprint, radar_grid_for
from lsm_cloud.insar.readers.pair import Angle, Look, Pair, UnreachableError, angle_at
from lsm_cloud.insar.readers.products import Product
from lsm_cloud.insar.settings import Track
from lsm_cloud.insar.stored import (
    ANGLES,
    LAYERS,
    REVISION,
    StoredPair,
    look_rasters,
    no_look,
    write_tile,
)
from lsm_cloud.io import files, watch
from lsm_cloud.store import Artefact, Raster, Store
from lsm_cloud.store.artefact import finish
from lsm_cloud.store.zarr_group import write_metadata

NO_PHASE = "it has no phase anywhere in the study area"
ELSEWHERE = OUTSIDE, NO_PHASE
# A pair that is named by its values is read only once, if it has no more pixels than these.
HELD_CELLS = 1 << 22
# The displacement and the coherence of a row of tiles.
Planes = tuple[np.ndarray, np.ndarray]


def _open(track: Track, product: Product) -> AbstractContextManager[Pair]:
    return reader_of(track.format).open_pair(product, track)


@contextmanager
def _unchanged(product: Product) -> Iterator[None]:
    """Guard the files that are read in place. A remote GeoTIFF is read from one copy."""
    with ExitStack() as held:
        for entry in product.parts.values():
            if not files.remote(entry.location) or files.suffix(entry.location) in (".h5", ".nc"):
                held.enter_context(watch.unchanged(entry.location))
        yield


def attempt(task: Callable[[Product], Any], product: Product) -> Outcome:
    """Run a task on a product. A problem lasts unless the same files may give another outcome."""
    try:
        return {"found": task(product), "lasting": True}
    except watch.InputChangedError:
        return {"problem": "it changed while it was read", "lasting": False}
    except InputError as error:
        lasting = not isinstance(error, UnreachableError)
        return {"problem": str(error).rstrip("."), "lasting": lasting}


def find_grid(track: Track, study: Grid, product: Product) -> dict[str, Any]:
    with _unchanged(product), _open(track, product) as pair:
        return vars(radar_grid_for(pair.phase, study))


def store_pair(store: Store, track: Track, grid: RadarGrid, product: Product) -> dict[str, Any]:
    """Store a pair, and give its `artefact`, the `pair` and whether it is `ascending`."""
    with _unchanged(product), _open(track, product) as pair:
        extent = footprint(pair.phase, grid)
        if not extent.cells:
            raise InputError(OUTSIDE)
        bands = [Window.around(row) for row in _rows(grid, extent)]
        read: Callable[[], Iterable[Planes]] = partial(pair.read, grid, bands)
        if not pair.digest and extent.cells <= HELD_CELLS:
            read = list(read()).copy
        digest = pair.digest or _digest(read(), extent)
        ingredients = digest, pair.first, pair.second, pair.scale, pair.wavelength, grid
        artefact, stored = Artefact.of(store, "pair", REVISION, *ingredients), None
        if not artefact.done:
            blank = StoredPair(
                artefact.key, pair.first, pair.second, pair.wavelength, extent, extent, 0
            )
            stored = _write_pair(artefact, blank, read(), grid)
    if stored:
        finish(artefact, {"pair": stored})
    return {"artefact": artefact.key, **artefact.facts, "ascending": pair.ascending}


def _rows(grid: RadarGrid, extent: Window) -> list[list[Window]]:
    """Group tiles by row: most files are in strips, which cost a whole row to read."""
    return [list(row) for _, row in groupby(grid.tiles(extent), lambda tile: tile.row)]


def _digest(read: Iterable[Planes], extent: Window) -> str:
    """Hash a pair's values in the study, which may be a small part of a file of gigabytes."""
    digest = hashlib.sha256(str(extent).encode())
    for planes in read:
        for plane in planes:
            digest.update(np.ascontiguousarray(plane).data)
    return digest.hexdigest()


def _write_pair(
    artefact: Artefact, stored: StoredPair, read: Iterable[Planes], grid: RadarGrid
) -> StoredPair:
    rows = _rows(grid, stored.extent)
    probed = grid.probes(stored.extent)
    probes = [np.empty(probed.shape, dtype) for dtype in LAYERS.values()]
    covered, pixels = [], 0
    for planes, tiles in zip(read, rows, strict=True):
        band = Window.around(tiles)
        own = band.clip(stored.extent)
        for tile in tiles:
            write_tile(artefact, tile, *(plane[tile.within(band)] for plane in planes))
        for plane, sample in zip(planes, probes, strict=True):
            sample[grid.probes(own).within(probed)] = grid.at_probes(plane[own.within(band)], own)
        known = np.isfinite(planes[0])
        down, across = np.flatnonzero(known.any(axis=1)), np.flatnonzero(known.any(axis=0))
        if down.size:
            covered.append(window_holding(down + band.row, across + band.col))
            pixels += int(np.count_nonzero(known))
    if not pixels:
        raise InputError(NO_PHASE)
    artefact.write("probes", b"".join(sample.tobytes() for sample in probes))
    return stored._replace(covered=Window.around(covered), pixels=pixels)


def _angles(track: Track, look: Look) -> dict[str, Angle]:
    """The heading and the incidence: the track's own keys, or else the files'."""
    stated = {name: getattr(track, name) for name in ANGLES}
    angles = {name: getattr(look, name) if own is None else own for name, own in stated.items()}
    if missing := [name for name, angle in angles.items() if angle is None]:
        raise no_look(missing)
    return angles


def store_look(store: Store, track: Track, grid: RadarGrid, product: Product) -> dict[str, Any]:
    """Give the `heading` and `incidence` as numbers, or store their rasters in an `artefact`."""
    with _unchanged(product), reader_of(track.format).open_look(product, track) as look:
        angles = _angles(track, look)
        bands = [band for angle in angles.values() if isinstance(angle, tuple) for band in angle[0]]
        if not bands:
            return angles
        extent = footprint(bands[0], grid)
        ingredients = look.digest, track.heading, track.incidence, grid
        artefact = Artefact.of(store, "look", REVISION, *ingredients)
        if new := not artefact.done:
            _write_look(look_rasters(artefact, grid, extent), angles, grid)
    if new:
        finish(artefact, None)
    return {"artefact": artefact.key, "extent": list(extent)}


def _write_look(rasters: dict[str, Raster], angles: dict[str, Angle], grid: RadarGrid) -> None:
    known = 0
    for name, raster in rasters.items():
        for tile in raster.tiles:
            values = angle_at(angles[name], grid, tile)
            raster.write(tile, values)
            known += isinstance(angles[name], tuple) and np.isfinite(values).any()
    if not known:
        raise InputError("no look geometry: its look files hold nothing in the study area")
    write_metadata(*rasters.values())
