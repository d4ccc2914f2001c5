"""What a bucket costs over a disk, and two workers over one, on the Helm chart's own processes.

A run goes from a generated DEM and inventory to the report, with default settings. Its CPU time is
that of the client, the scheduler and the workers, after a first run has loaded their code.
It needs `make services`.
"""

from __future__ import annotations

import os
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import geopandas as gpd
import numpy as np
import psutil
from affine import Affine
from distributed import get_task_stream

import lsm_cloud
from benchmarks.inputs import write_dem
from benchmarks.timing import Row
from lsm_cloud.store import Store
from tests.service.programs import KEYS, Minio, aws_settings
from tests.service.release import Release
from tests.service.studies import upload

SIDE, CELL, LANDSLIDES = 5120, 30, 2000


def write_inputs(folder: Path, side: int) -> None:
    folder.mkdir(parents=True)
    west, north = 420_000, 5_100_000
    placed = Affine(CELL, 0, west, 0, -CELL, north)
    write_dem(folder / "dem.tif", side, "EPSG:32633", placed, tiled=True, compress="deflate")
    east, south = np.random.default_rng(0).uniform(0, side * CELL, (2, LANDSLIDES))
    points = gpd.points_from_xy(west + east, north - south, crs="EPSG:32633")
    gpd.GeoSeries(points).to_file(folder / "landslides.gpkg")


def run(cluster: Release, place: str) -> tuple[float, Counter[str]]:
    """The CPU seconds of a run into an empty store, and the tiles that each worker did."""
    processes = [psutil.Process(pod.child.pid) for pod in (cluster.scheduler, *cluster.workers)]

    def clock() -> float:
        return time.process_time() + sum(sum(each.cpu_times()[:2]) for each in processes)

    study = {"store": f"{place}/store", "dem": f"{place}/dem.tif"}
    study["inventory"] = f"{place}/landslides.gpkg"
    with cluster.client() as client, get_task_stream(client) as stream:
        start = clock()
        lsm_cloud.run(study, client)
        seconds = clock() - start
    Store(place).delete("store")
    tiles = [task for task in stream.data if not str(task["key"][0]).startswith(("fits", "report"))]
    return seconds, Counter(task["worker"] for task in tiles if isinstance(task["key"], tuple))


def quickest(cluster: Release, place: str) -> tuple[float, Counter[str]]:
    return min((run(cluster, place) for _ in range(2)), key=lambda timed: timed[0])


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch, Minio(Path(scratch, "minio")) as minio:
        disk, bucket = Path(scratch, "inputs"), "s3://lsm/inputs"
        write_inputs(disk / "first", 640)
        write_inputs(disk / "timed", SIDE)
        with (
            mock.patch.dict(os.environ, KEYS | aws_settings(minio.port)),
            Release(Path(scratch, "pods"), minio.port) as cluster,
        ):
            upload(disk, bucket)
            run(cluster.scale(2), f"{bucket}/first")
            on_disk, _ = quickest(cluster, f"{disk}/timed")
            two, tiles = quickest(cluster, f"{bucket}/timed")
            one, _ = quickest(cluster.scale(1), f"{bucket}/timed")
    step, ours = f"{SIDE**2 / 1e6:.0f}M cells", f"{two:.3g} s"
    yield Row(f"CPU on MinIO, {step}", ours, f"on disk {on_disk:.3g} s", two / on_disk, 1.5, True)
    yield Row(f"CPU of two workers, {step}", ours, f"one {one:.3g} s", two / one, 1.15, True)
    least = min(tiles.values()) if len(tiles) == 2 else 0
    total = tiles.total()
    yield Row("Tiles of the idler worker", str(least), f"of {total}", least / total, 0.4)
