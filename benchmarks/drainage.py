"""Drainage beside whitebox-workflows, distance beside edt, and both from 10 to 100 million cells.

The ground is generated: mirrored mountains on a tilt, with long rivers and a quarter under lakes.
Times are CPU times.
"""

import multiprocessing
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import shapely
from pyproj import CRS

from benchmarks.timing import Row, best, cpu_seconds
from lsm_cloud.demo.terrain import mountains
from lsm_cloud.distance import segments
from lsm_cloud.distance import transform as distance
from lsm_cloud.distance.steps import store_segments, to_segments
from lsm_cloud.engine.evaluation import Evaluation
from lsm_cloud.engine.job import Job
from lsm_cloud.engine.runner import Runner
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.hydrology.settings import DrainageSettings
from lsm_cloud.hydrology.steps.factors import drainage_factor
from lsm_cloud.hydrology.steps.routing import route
from lsm_cloud.inputs.ground import Ground
from lsm_cloud.store import Artefact, Raster, Store

SIZE, TILE = 30.0, 1024
Work = Callable[[Job, Ground], Any]


class _Direct(Runner):
    """Calls the tasks itself, which shows what dask adds."""

    def map(
        self, label: str, function: Callable[[Any], Any], items: Sequence[Any]
    ) -> Iterator[Any]:
        return map(function, items)


def square(side: int) -> Grid:
    return Grid(CRS.from_epsg(32633).to_wkt(), SIZE, 350_000, 5e6, Window(0, 0, side, side), TILE)


def mirrored(pattern: np.ndarray, window: Window) -> np.ndarray:
    both = np.r_[: len(pattern), len(pattern) - 1 : -1 : -1]
    rows, cols = np.arange(window.height) + window.row, np.arange(window.width) + window.col
    heights = pattern[np.ix_(both[rows % both.size], both[cols % both.size])]
    return (heights + 3000 - 0.3 * cols).astype(np.float32)


def stored_ground(job: Job, grid: Grid, heights: Callable[[Window], np.ndarray]) -> Ground:
    artefact = Artefact.of(job.store, "ground")
    dem = Raster.plan(artefact, "dem", grid, grid.tiles())
    area = dem.like(artefact, "area", "uint8")
    for tile in grid.tiles():
        dem.write(tile, values := heights(tile))
        area.write(tile, np.isfinite(values))
    return Ground(area, dem, dem.key)


def _seconds(runner: Runner, pattern: np.ndarray, side: int, *works: Work) -> list[float]:
    """The CPU time of each piece of work in turn, in one new store."""
    with tempfile.TemporaryDirectory() as folder:
        job, times = Evaluation(Store(folder), runner).job(), []
        ground = stored_ground(job, square(side), partial(mirrored, pattern))
        for work in works:
            start = cpu_seconds()
            work(job, ground)
            times.append(cpu_seconds() - start)
    return times


def _row(step: str, ours: float, peer: str, theirs: float, target: float | None) -> Row:
    return Row(step, f"{ours:.3g} s", f"{peer} {theirs:.3g} s", theirs / ours, target)


def _route(job: Job, ground: Ground) -> object:
    return job.need(route(ground, DrainageSettings().sea_level))


def _against_whitebox(runner: Runner, pattern: np.ndarray) -> Iterator[Row]:
    import whitebox_workflows

    grid, tools = square(3000), whitebox_workflows.WbEnvironment()
    tools.max_procs, tools.verbose = 1, False
    with tempfile.TemporaryDirectory() as folder:
        profile = {"crs": grid.crs, "transform": grid.transform(grid.extent), "dtype": "float32"}
        with rasterio.open(f"{folder}/dem.tif", "w", "GTiff", 3000, 3000, 1, **profile) as file:
            file.write(mirrored(pattern, grid.extent), 1)
        dem, hydrology = tools.read_raster(f"{folder}/dem.tif"), tools.hydrology

        def whitebox() -> None:
            """The fastest of its ways that drain flats. The results stay in memory."""
            filled = hydrology.fill_depressions(dem=dem, flat_resolution="natural")
            pointer = hydrology.d8_pointer(dem=filled)
            hydrology.d8_flow_accum(input=pointer, out_type="cells", input_is_pointer=True)
            tools.clear_raster_memory()

        times = [
            [_seconds(way, pattern, 3000, _route)[0] for way in (_Direct(), runner)]
            + best(whitebox, repeats=1)
            for _ in range(4)
        ]
    direct, tasks, theirs = np.min(times, axis=0).tolist()
    step = "Fill, D8 and accumulation, 9M cells, tiled, with storage"
    yield _row(step, direct, "whitebox-workflows", theirs, 2)
    yield _row(f"{step} and dask", tasks, "whitebox-workflows", theirs, 2)


def _roads(grid: Grid, count: int, length: int) -> np.ndarray:
    """Winding lines of `length` segments, each of about 5 cells."""
    rng, (west, south, east, north) = np.random.default_rng(0), grid.bounds(grid.extent)
    starts = rng.uniform((west, south), (east, north), (count, 1, 2))
    steps = rng.normal(0, 3, (count, 1, 2)) + rng.normal(0, 2, (count, length + 1, 2))
    return shapely.linestrings(starts + SIZE * steps.cumsum(axis=1))


def _measure_to(roads: np.ndarray, job: Job, ground: Ground) -> object:
    stored = Artefact.of(job.store, "segments", len(roads))
    store_segments("roads", ground.grid, stored, [roads])
    return job.need(to_segments(ground.area, "roads", stored))


def _tiled_distances(grid: Grid, sites: Sequence[np.ndarray]) -> None:
    """What the two passes do between reading their sites and writing their distances."""
    blocks = [Window(tile.row, tile.col, TILE, TILE) for tile in grid.tiles()]
    ends = [distance.outermost(marked) for marked in sites]
    marks = np.array([distance.landmarks(*pair) for pair in zip(ends, blocks, strict=True)])
    for tile, block, marked in zip(grid.tiles(), blocks, sites, strict=True):
        near = [at for at in distance.within_reach(marks, tile, TILE) if blocks[at] != block]
        beyond = np.hstack([distance.facing(ends[index], blocks[index], block) for index in near])
        distance.distances(marked, beyond, tile.shape, SIZE)


def _against_edt(runner: Runner, pattern: np.ndarray) -> Iterator[Row]:
    import edt

    grid = square(3000)
    roads, marked = _roads(grid, 100, 100), np.zeros((3 * TILE, 3 * TILE), bool)
    segments.trace(segments.of(roads, grid), 0, 0, marked)
    sites = [marked[t.row : t.row + TILE, t.col : t.col + TILE].copy() for t in grid.tiles()]
    peer = partial(edt.edt, ~marked[:3000, :3000], anisotropy=(SIZE, SIZE), parallel=1)
    ours, theirs = best(partial(_tiled_distances, grid, sites), peer, repeats=7)
    yield _row("Distance, 9M cells, tiled in memory as edt is", ours, "edt", theirs, 1.5)
    ours = min(_seconds(runner, pattern, 3000, partial(_measure_to, roads))[0] for _ in range(4))
    yield _row("Distance, 9M cells, from lines to the store", ours, "edt", theirs, None)
    works = [partial(_measure_to, _roads(grid, count, 4)) for count in (25_000, 250_000)]
    few, many = _seconds(runner, pattern, 3000, *works)
    step = "Distance to a million segments"
    yield Row(step, f"{many:.3g} s", f"a tenth as many {few:.3g} s", many / few, 10, True)


def _factor(name: str, job: Job, ground: Ground) -> object:
    return job.need(drainage_factor(ground, name, DrainageSettings()))


def _at_size(pattern: np.ndarray, side: int) -> list[float]:
    """Nanoseconds a cell for each step, and the peak megabytes of worker and client together."""
    works = (_route, partial(_factor, "twi"), partial(_factor, "distance_to_rivers"))
    with Runner(workers=1) as runner:
        _seconds(runner, pattern, TILE + 100, *works)
        times = _seconds(runner, pattern, side, *works)
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return [*(1e9 * time / side**2 for time in times), int(status["VmHWM"].split()[0]) / 1024]


def _growth(pattern: np.ndarray) -> Iterator[Row]:
    fresh = partial(ProcessPoolExecutor, 1, multiprocessing.get_context("spawn"))
    figures = []
    # Whole tiles, as the slivers of a small grid would flatter the ratio.
    for side in (3 * TILE, 10 * TILE):
        with fresh() as process:
            figures.append(process.submit(_at_size, pattern, side).result())
    steps = ("Fill, D8 and accumulation", "Then TWI", "Then distance to rivers", "Peak memory")
    for step, unit, small, large in zip(steps, [*["ns a cell"] * 3, "MB"], *figures, strict=True):
        ours, other = f"{large:.0f} {unit}", f"9M cells {small:.0f} {unit}"
        yield Row(f"{step}, 105M cells", ours, other, large / small, 1.3, True)


def rows() -> Iterator[Row]:
    pattern = mountains(750, SIZE, 0)[0]
    with Runner(workers=1) as runner:
        yield from _against_whitebox(runner, pattern)
        yield from _against_edt(runner, pattern)
    yield from _growth(pattern)
