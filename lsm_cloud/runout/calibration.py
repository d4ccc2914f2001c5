"""Fit the energy line to mapped tracks, and score it on tracks held out by spatial block.

A landslide is started at each track's highest cell, for every combination of the settings. The
scores are Dice's overlap with the cells that the track touches, and the error in length.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import shapely

from lsm_cloud.errors import InputError
from lsm_cloud.geo import places
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.kernel import kernel
from lsm_cloud.runout.energy import UNREACHED, EnergyLine, Terrain, run
from lsm_cloud.runout.settings import GENTLEST, PRESETS, STEEPEST
from lsm_cloud.runout.surface import Surface
from lsm_cloud.validation.fixed_blocks import BLOCKS_ACROSS, FOLDS, block_of

ANGLES = (STEEPEST, 55, 50, 47, 44, 42, *range(40, GENTLEST - 1, -1))
SPEEDS = (5.0, 10.0, 15.0, 20.0, 30.0, None)
SPREADS = (1.0, 0.9, 0.85, 0.8, 0.7, 0.6, 0.4)
FEWEST_TRACKS, MOST_TRACKS = 5, 400
# In cells. A shorter track shows only the grid, and a longer one needs too large a window.
SHORTEST, LONGEST = 2, 2000
# A flow is followed past its track for the track's length, but within these numbers of cells.
MARGINS = 30, 300
# A flow that covers this many times its track has missed it, and no gentler angle is tried.
FLOODED = 30
# The far reach takes this share of the tracks to this share of their length.
FAR = 0.9
SHARED, REACHED, LENGTH = range(3)


@dataclass(frozen=True)
class Track:
    """A mapped track on the grid."""

    around: Window
    """Where a flow from it is followed."""
    touched: np.ndarray
    """The places of its cells."""
    top: tuple[int, int]
    """The row and column of its highest cell."""
    length: float
    """From there to its furthest cell, in cells."""


def track_of(shape: Any, grid: Grid, heights: Callable[[Window], np.ndarray]) -> Track | None:
    """Put an outline on the grid, unless it has no height or is too short or too long to use."""
    west, south, east, north = shape.bounds
    (top, bottom), (left, right) = grid.locate(np.array([west, east]), np.array([north, south]))
    window = Window(int(top), int(left), int(bottom - top + 1), int(right - left + 1))
    if max(window.shape) > LONGEST:
        return None
    rows, cols = np.ogrid[top : bottom + 1, left : right + 1]
    touched = shapely.intersects_xy(shape, *grid.centres(rows, cols))
    # An outline drawn along the cells' edges touches none beyond them.
    edge = shapely.segmentize(shape.buffer(-1e-3 * grid.resolution), grid.resolution / 16)
    rows, cols = grid.locate(*shapely.get_coordinates(edge).T)
    touched[rows - top, cols - left] = True
    z = heights(window)
    rows, cols = np.nonzero(touched & ~np.isnan(z))
    if not len(rows):
        return None
    highest = z[rows, cols].argmax()
    length = float(np.hypot(rows - rows[highest], cols - cols[highest]).max())
    start = window.row + int(rows[highest]), window.col + int(cols[highest])
    around = window.pad(int(np.clip(length, *MARGINS)))
    cells = places.at(rows + window.row, cols + window.col)
    return Track(around, cells, start, length) if length >= SHORTEST else None


def sample_of(shapes: np.ndarray, grid: Grid) -> np.ndarray:
    """Keep the distinct outlines that are long enough, no more than are needed, sorted by bounds.

    Each draws its lot from its own bounds. So the sample can be taken batch by batch, and one more
    outline replaces at most one of its tracks.
    """
    west, south, east, north = shapely.bounds(shapes).T
    shapes = shapes[np.hypot(east - west, north - south) >= SHORTEST * grid.resolution]
    bounds, distinct = np.unique(shapely.bounds(shapes).round(1), axis=0, return_index=True)
    lots = pd.util.hash_pandas_object(pd.DataFrame(bounds), index=False).to_numpy()
    return shapes[distinct[np.sort(lots.argsort(kind="stable")[:MOST_TRACKS])]]


def require_enough(usable: int, count: int, name: str) -> None:
    if usable < FEWEST_TRACKS:
        raise InputError(
            f"runout: too few tracks to calibrate. Of the {count:,} in {name}, {usable} are "
            f"distinct polygons on the DEM and {SHORTEST} to {LONGEST:,} cells long, and at least "
            f"{FEWEST_TRACKS} are needed. Map more, or set `angle` to degrees or a preset: "
            f"{', '.join(PRESETS)}."
        )


def candidates(speeds: tuple[float | None, ...], spreads: tuple[float | None, ...]) -> np.ndarray:
    """Every line to try, by spread, speed and angle."""
    return np.array([[[EnergyLine(a, v, s) for a in ANGLES] for v in speeds] for s in spreads])


def _setting(track: Track, surface: Surface, spread: float | None) -> tuple[Terrain, np.ndarray]:
    """The terrain around a track, and the cell of its top."""
    window = track.around.pad(-1)
    source = places.cells(track.around, places.at(*np.array([track.top]).T))
    return surface.survey(window, spread), source


@kernel
def _sweep(
    terrain: Terrain,
    source: np.ndarray,
    losses: np.ndarray,
    cap: float,
    touched: np.ndarray,
    away: np.ndarray,
) -> np.ndarray:
    """Run a line of each loss from a source, and measure it against the cells `touched`."""
    found, levels = np.zeros((len(losses), 3), np.float32), np.full(touched.size, UNREACHED)
    most = FLOODED * np.count_nonzero(touched)
    for index, loss in enumerate(losses):
        if index and found[index - 1, REACHED] > most:
            found[index] = found[index - 1]
            continue
        for cell in run(terrain, loss, cap, source, source[:0], losses[:0], levels):
            levels[cell] = UNREACHED
            found[index, SHARED] += touched[cell]
            found[index, REACHED] += 1
            found[index, LENGTH] = max(found[index, LENGTH], away[cell])
    return found


def trials(track: Track, surface: Surface, lines: np.ndarray) -> np.ndarray:
    """For each line, the cells `SHARED` with a track, the cells `REACHED`, and their `LENGTH`."""
    window, (row, col) = track.around, track.top
    touched = np.zeros(window.cells, bool)
    touched[places.cells(window, track.touched)] = True
    rows, cols = np.ogrid[: window.height, : window.width]
    away = np.hypot(rows + window.row - row, cols + window.col - col).ravel()
    losses = np.array([line.loss(surface.filled.grid.resolution) for line in lines[0, 0]])
    found = []
    for by_speed in lines[:, :, 0]:
        setting = _setting(track, surface, by_speed[0].spread)
        found.append([_sweep(*setting, losses, line.cap, touched, away) for line in by_speed])
    return np.array(found)


def footprint(surface: Surface, trial: tuple[Track, EnergyLine]) -> np.ndarray:
    """The places that a line reaches from a track's top."""
    track, line = trial
    terrain, source = _setting(track, surface, line.spread)
    loss, levels = line.loss(surface.filled.grid.resolution), np.full(track.around.cells, UNREACHED)
    cells = run(terrain, loss, line.cap, source, source[:0], levels[:0], levels)
    rows, cols = np.divmod(cells.astype(np.int64), track.around.width)
    return places.at(rows + track.around.row, cols + track.around.col)


def _choose(found: np.ndarray, cells: np.ndarray, lengths: np.ndarray) -> tuple[tuple, tuple]:
    """The places among the lines of the likely one, which overlaps best, and of the far one."""
    totals = found.sum(axis=0, dtype=float)
    dice = 2 * totals[..., SHARED] / (totals[..., REACHED] + cells.sum())
    spread, speed, angle = np.unravel_index(dice.argmax(), dice.shape)
    covered = (found[:, spread, speed, :, LENGTH] >= FAR * lengths[:, None]).sum(axis=0)
    # Some tracks leave the DEM's fall line, and no angle takes a flow to their end. One is added
    # to the others, as in conformal prediction, so that the share holds for a new track too.
    far = int(np.argmax(covered >= min(FAR * (covered.max() + 1), covered.max())))
    return (spread, speed, angle), (spread, speed, max(far, int(angle)))


def fit(tracks: list[Track], found: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Choose the likely and the far line from the tracks' `trials`, by their places among those.

    Gives the pair that all tracks choose, each track's fold, and the pair chosen without that fold.
    """
    cells, lengths = np.array([(len(track.touched), track.length) for track in tracks]).T
    tops = np.array([track.top for track in tracks])
    side = max(int(np.ptp(tops, axis=0).max()) // BLOCKS_ACROSS, 1)
    fold = np.unique_inverse(block_of(tops - tops.min(axis=0), side))[1] % FOLDS
    rest = (fold != number for number in range(fold.max() + 1))
    by_fold = np.array([_choose(found[own], cells[own], lengths[own]) for own in rest])
    return np.array(_choose(found, cells, lengths)), fold, by_fold[fold]


def scores(tracks: list[Track], flows: list[np.ndarray]) -> tuple[dict[str, float], pd.DataFrame]:
    """Score a `footprint` of each track: all together, and one by one with lengths in cells."""
    rows = []
    for track, flow in zip(tracks, flows, strict=True):
        length = np.hypot(*(np.array(places.position(flow)).T - track.top).T).max()
        rows.append((_dice(track.touched, flow), length))
    table = pd.DataFrame(rows, columns=["dice", "length"])
    error = table["length"] / [track.length for track in tracks] - 1
    mapped = np.concatenate([track.touched for track in tracks])
    return {
        "dice": _dice(places.distinct(mapped), places.distinct(np.concatenate(flows))),
        "track_dice": table["dice"].median(),
        "length_error": error.abs().median(),
        "length_bias": error.median(),
        "tracks_covered": (error >= FAR - 1).mean(),
    }, table


def _dice(one: np.ndarray, other: np.ndarray) -> float:
    return 2 * len(np.intersect1d(one, other, assume_unique=True)) / (len(one) + len(other))
