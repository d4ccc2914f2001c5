"""Bringing inputs in: a DEM in degrees against gdalwarp, and how vector inputs scale.

All data here is generated.
"""

from __future__ import annotations

import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyogrio
import rasterio
import shapely
from affine import Affine

from benchmarks.commands import lsm_run, saved
from benchmarks.timing import Row, best, cpu_seconds, race
from lsm_cloud.engine.evaluation import Evaluation
from lsm_cloud.engine.runner import Runner
from lsm_cloud.geo.grid import Grid
from lsm_cloud.inputs.settings import DemInput, GridSettings, InventoryInput, LayerInput
from lsm_cloud.inputs.steps.wiring import Inputs, read_inputs
from lsm_cloud.store import Store

CORES = min(os.cpu_count() or 1, 2)
LAYOUTS = {
    "tiled": {"tiled": True, "blockxsize": 512, "blockysize": 512},
    "tiled, deflate": {"tiled": True, "blockxsize": 512, "blockysize": 512, "compress": "deflate"},
    "strips, deflate": {"compress": "deflate"},
}


def write_dem(path: Path, side: int, crs: str, transform: Affine, **layout: Any) -> str:
    """Waves with noise, which compress as poorly as real heights."""
    rng, cols = np.random.default_rng(0), np.arange(side, dtype=np.float32)
    profile = {"count": 1, "dtype": "float32", "nodata": -9999, "zlevel": 1, **layout}
    with rasterio.open(
        path, "w", "GTiff", side, side, crs=crs, transform=transform, **profile
    ) as file:
        for top in range(0, side, 512):
            rows = cols[top : top + 512, None]
            heights = 1500 + 900 * np.sin(rows / 170) * np.cos(cols / 230)
            heights += rng.random(heights.shape, np.float32)
            file.write(heights, 1, window=((top, top + len(rows)), (0, side)))
    return str(path)


def bring_in(runner: Runner, dem: str, roads: str | None = None, slides: str | None = None) -> Grid:
    layers = {"roads": LayerInput(path=roads, kind="distance")} if roads else {}
    inventory = InventoryInput.model_validate(slides) if slides else None
    with tempfile.TemporaryDirectory() as folder:
        job = Evaluation(Store(folder), runner).job()
        given = DemInput(path=dem), GridSettings(), layers, inventory
        inputs = Inputs(*job.need(tuple(read_inputs(*given, lambda _: None))))
    return inputs.ground.grid


def gdalwarp(dem: str, grid: Grid, method: str) -> None:
    """Onto the same grid, with every core, into an uncompressed file."""
    bounds, size = map(str, grid.bounds(grid.extent)), str(grid.resolution)
    with tempfile.TemporaryDirectory() as folder:
        command = ["gdalwarp", "-q", "-t_srs", grid.crs, "-te", *bounds, "-tr", size, size]
        command += ["-r", method, "-multi", "-wo", f"NUM_THREADS={CORES}", "-co", "TILED=YES"]
        subprocess.run([*command, dem, f"{folder}/warped.tif"], check=True)


def dem_rows(
    runner: Runner, folder: Path, side: int, clock: Any = time.perf_counter
) -> Iterator[Row]:
    for name, layout in LAYOUTS.items():
        transform = Affine(1 / 3600, 0, 73.6, 0, -1 / 3600, 36)
        dem = write_dem(folder / "degrees.tif", side, "EPSG:4326", transform, **layout)
        grid = bring_in(runner, dem)
        peers = {
            f"gdalwarp -r {how}": partial(gdalwarp, dem, grid, how) for how in ("bilinear", "cubic")
        }
        step = f"DEM in degrees, {side**2 / 1e6:.0f}M cells, {name}"
        yield race(step, partial(bring_in, runner, dem), peers, 1, repeats=1, clock=clock)


def write_shapes(path: Path, count: int, kind: str, extent: float) -> str:
    rng = np.random.default_rng(count)
    middles = rng.random((count, 1, 2)) * extent + (500_000, 4_000_000)
    if kind == "LineString":
        shapes = shapely.linestrings(middles + rng.normal(0, 60, (count, 2, 2)))
    else:
        turn = np.linspace(0, 2 * np.pi, 12, endpoint=False)
        ring = np.column_stack([np.cos(turn), np.sin(turn)])
        shapes = shapely.polygons(middles + ring * rng.lognormal(3.2, 0.6, (count, 1, 1)))
    fields = [rng.random(count)], ["value"]
    pyogrio.raw.write(
        str(path), shapely.to_wkb(shapes), *fields, geometry_type=kind, crs="EPSG:32643"
    )
    return str(path)


def scaling_rows(runner: Runner, folder: Path, scale: int = 1) -> Iterator[Row]:
    """Ten times the features on one grid should cost at most ten times as much."""
    side = 4000
    transform = Affine(30, 0, 500_000, 0, -30, 4_000_000 + 30 * side)
    dem = write_dem(folder / "metres.tif", side, "EPSG:32643", transform, tiled=True)
    cases = (
        ("roads", "road segments", "LineString", 1_000_000),
        ("slides", "landslides", "Polygon", 500_000),
    )
    for key, noun, kind, most in cases:
        counts = most // scale // 10, most // scale
        paths = [write_shapes(folder / f"{key}{n}.shp", n, kind, 30 * side) for n in counts]
        runs = [partial(bring_in, runner, dem, **{key: path}) for path in paths]
        runs[0]()
        bare, few, many = best(partial(bring_in, runner, dem), *runs, repeats=1, clock=cpu_seconds)
        few, many = few - bare, many - bare
        other = f"{counts[0]:,} in {few:.3g} s"
        yield Row(f"{counts[1]:,} {noun}", f"{many:.3g} s", other, many / few, 12, ceiling=True)


def memory_row(folder: Path, counts: tuple[int, int] = (150_000, 300_000)) -> Row:
    """What each further polygon costs, as a layer and in an inventory of two files."""
    side, peaks = 2000, []
    transform = Affine(300, 0, 500_000, 0, -300, 4_000_000 + 300 * side)
    dem = write_dem(folder / "coarse.tif", side, "EPSG:32643", transform, tiled=True)
    for count in counts:
        paths = [write_shapes(folder / f"{n}.shp", n, "Polygon", 300 * side) for n in (count, 1000)]
        layers = {"value": {"path": paths[0], "field": "value", "fill": 0}}
        study = {"store": str(folder / f"{count}"), "dem": dem, "inventory": paths}
        options = "--until", "inputs", "--workers", str(CORES)
        peaks.append(lsm_run(saved(study | {"layers": layers}, folder), *options).peak_bytes)
    few, many = (f"{n:,} in {peak / 1e9:.2f} GB" for n, peak in zip(counts, peaks, strict=True))
    each = (peaks[1] - peaks[0]) / (counts[1] - counts[0])
    return Row("Memory for each further polygon, kB", many, few, each / 1000)


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder, Runner(workers=CORES) as runner:
        yield from dem_rows(runner, Path(folder), 10_000)
        yield from scaling_rows(runner, Path(folder))
        yield memory_row(Path(folder))
