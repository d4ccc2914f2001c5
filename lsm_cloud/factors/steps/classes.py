"""Factors that class each cell by its values in other factors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from math import sqrt

import numpy as np

from lsm_cloud.engine.job import Job
from lsm_cloud.engine.passes import Summary, add_up, clear_receipts, tile_pass, write_rasters
from lsm_cloud.factors.catalogue import CATALOGUE, buffers_of
from lsm_cloud.geo.grid import Window
from lsm_cloud.store import Artefact, Raster
from lsm_cloud.terrain import classes

REVISION = 1
MILLIMETRES = 1000
# Squares are summed in two halves, so that a country's total stays within 64 bits.
HALF_BITS = 24


def _classify(
    job: Job, raster: Raster, rule: Callable[..., np.ndarray], parents: Sequence[Raster]
) -> Raster:
    """Unless it is there, fill the raster with `rule` of the parents' values."""
    write_rasters(job.runner, raster.name, [raster], partial(_classify_tile, raster, rule, parents))
    return raster


def _classify_tile(
    raster: Raster, rule: Callable[..., np.ndarray], parents: Sequence[Raster], tile: Window
) -> None:
    raster.write(tile, rule(*(parent.read(tile) for parent in parents)))


def buffer_classes(job: Job, distance: Raster, name: str, edges: Sequence[float]) -> Raster:
    """The classes of a distance, between these edges in metres."""
    edges = [float(edge) for edge in edges]
    attrs = buffers_of(distance.name, distance.attrs["long_name"], edges).attrs
    raster = distance.like(job.artefact(name, REVISION, edges, distance), name, **attrs)
    return _classify(job, raster, partial(classes.buffers, edges=edges), [distance])


def landforms(job: Job, near: Raster, far: Raster, slope: Raster) -> Raster:
    """Weiss's landforms from TPI at two scales, each standardised over the whole study area."""
    artefact = job.artefact("landform", REVISION, near, far, slope)
    raster = slope.like(artefact, "landform", **CATALOGUE["landform"].attrs)
    if artefact.done:
        return raster
    rule = partial(_landform, _spread(job, artefact, near), _spread(job, artefact, far))
    return _classify(job, raster, rule, [near, far, slope])


def _landform(
    near_spread: tuple[float, float],
    far_spread: tuple[float, float],
    near: np.ndarray,
    far: np.ndarray,
    slope: np.ndarray,
) -> np.ndarray:
    near_score = (near - near_spread[0]) / near_spread[1]
    return classes.landform(near_score, (far - far_spread[0]) / far_spread[1], slope)


def _spread(job: Job, artefact: Artefact, metres: Raster) -> tuple[float, float]:
    """The mean and standard deviation, from sums of whole millimetres that no tiling changes."""
    key = artefact, metres
    task = partial(_moments, metres)
    sums = add_up(tile_pass(job.runner, metres.name, job.store, key, metres.tiles, task))
    clear_receipts(job.store, key)
    cells, total, high, low = sums["moments"].tolist()
    deviation = sqrt(((high << HALF_BITS) + low) * cells - total**2) / cells
    # On a plane, rounding alone would otherwise be magnified into ridges and canyons.
    return total / cells / MILLIMETRES, max(deviation, 10) / MILLIMETRES


def _moments(metres: Raster, tile: Window) -> Summary:
    values = metres.read(tile)
    whole = np.rint(values[~np.isnan(values)] * MILLIMETRES).astype(np.int64)
    squares = whole * whole
    high, low = squares >> HALF_BITS, squares & ((1 << HALF_BITS) - 1)
    return {"moments": [whole.size, whole.sum(), high.sum(), low.sum()]}
