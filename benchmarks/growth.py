"""The whole command from 10 to 100 million cells, and the cost of very many tiles."""

from __future__ import annotations

import resource
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.commands import Cost, lsm_run, saved
from benchmarks.generated import generate
from benchmarks.timing import Row
from lsm_cloud.engine.evaluation import Evaluation
from lsm_cloud.engine.runner import Runner
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.store import Artefact, Raster, Store


def _whole(cells: float) -> Cost:
    with TemporaryDirectory() as name:
        folder = Path(name)
        return lsm_run(
            saved(generate(folder, cells, 8000, country=False), folder), "--workers", "2"
        )


def _tiny_tiles(count: int) -> tuple[float, float, float]:
    """Milliseconds a tile, those of them that are not the workers', and the peak memory in MB."""
    grid = Grid("", 1.0, 0, 0, Window(0, 0, 16 * 100, 16 * count // 100), 16)
    with TemporaryDirectory() as folder, Runner(workers=2) as runner:
        raster = Raster.plan(Artefact.of(Store(folder), "tiny"), "tiny", grid, grid.tiles())

        def task(tile: Window) -> dict[str, np.ndarray]:
            raster.write(tile, np.ones(tile.shape))
            return dict.fromkeys("abc", np.arange(10))

        def handing_out() -> float:
            """The CPU time of this thread, and of the loop that client and scheduler share."""
            loop = runner.client.run_on_scheduler(lambda: time.thread_time())
            return time.thread_time() + loop

        before, start = handing_out(), time.perf_counter()
        job = Evaluation(raster.artefact.store, runner).job()
        job.record([(raster.artefact, job.write_rasters("tiny", [raster], task))])
        seconds = np.array([time.perf_counter() - start, handing_out() - before])
    return *(seconds / count * 1000), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000


def many_tiles() -> Iterator[Row]:
    few, many = _tiny_tiles(5000), _tiny_tiles(100_000)
    for what, unit, before, after in zip(
        ("a tile", "the client's and scheduler's part", "memory"),
        ("ms", "ms", "MB"),
        few,
        many,
        strict=True,
    ):
        shown = f"{after:.3g} {unit}", f"5,000 tiles {before:.3g} {unit}"
        yield Row(f"100,000 tiny tiles in one process: {what}", *shown, after / before)


def sizes() -> Iterator[Row]:
    small, large = _whole(10e6), _whole(100e6)
    peaks = f"{large.peak_bytes / 1e9:.2f} GB", f"10M cells {small.peak_bytes / 1e9:.2f} GB"
    yield Row("Peak memory at 100M cells", *peaks, large.peak_bytes / small.peak_bytes, 1.3, True)
    report, whole = large.stages["report"], large.seconds
    shown = f"{report:.1f} s", f"the run {whole:.0f} s"
    yield Row("Report and GeoTIFFs at 100M cells", *shown, report / whole, 0.1, True)


def rows() -> Iterator[Row]:
    yield from many_tiles()
    yield from sizes()
