"""A generated country with default settings on two workers: time, memory, storage and updates.

It needs about 35 GB of temporary disk.
"""

from __future__ import annotations

import shutil
from collections.abc import Generator, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.commands import Cost, lsm_run, saved, stored_bytes, traced_run
from benchmarks.generated import generate
from benchmarks.timing import Row
from lsm_cloud.config.study import load
from lsm_cloud.runs.check import check

WORKERS = 2
CELLS_PER_LANDSLIDE = 3000


def _off(step: str, predicted: float, found: float) -> Row:
    shown = f"{predicted / 1e9:.2f} GB", f"{found / 1e9:.2f} GB"
    return Row(f"{step}, as `lsm check` predicts", *shown, abs(predicted / found - 1), 0.3, True)


def country(cells: float, judged: bool) -> Generator[Row, None, Cost]:
    name = f"{cells / 1e6:.0f}M cells"

    def share(step: str, seconds: float, most: float) -> Row:
        shown, ratio = (f"{seconds:.1f} s", whole), seconds / full.seconds
        return Row(f"{name}: {step}", *shown, ratio, most if judged else None, True)

    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        settings = generate(folder, cells, round(cells / CELLS_PER_LANDSLIDE), country=True)
        study = saved(settings, folder)
        late = [shutil.move(pair, folder) for pair in sorted(folder.glob("ascending/*"))[-3:]]
        predicted = check(load(study), WORKERS)

        def run() -> Cost:
            return lsm_run(study, "--workers", str(WORKERS))

        full, parallel, tasks = traced_run(study, WORKERS)
        whole = f"{full.seconds:.0f} s"
        stages = ", ".join(f"{stage} {seconds:.0f}" for stage, seconds in full.stages.items())
        yield Row(f"{name}: ns a cell", whole, f"s by stage: {stages}", full.seconds / cells * 1e9)
        yield share("serial share, in which some worker has no task", full.seconds - parallel, 0.05)
        cpu = f"{full.cpu_seconds:.0f} CPU s"
        idle_core = WORKERS - full.cpu_seconds / full.seconds
        yield Row(f"{name}: idle cores, with waits for the disk", cpu, whole, idle_core)
        yield _off(f"{name}: memory", predicted.memory_bytes, full.peak_bytes)
        yield _off(f"{name}: storage", predicted.disk_bytes, stored_bytes(settings["store"]))
        objects = sum(path.is_file() for path in Path(settings["store"]).rglob("*"))
        yield Row(f"{name}: objects for each task", f"{objects:,}", f"{tasks:,}", objects / tasks)
        page = Path(settings["store"], "report.html").stat().st_size / 1e6
        yield Row(f"{name}: report.html, MB", f"{page:.1f} MB", "", page, 20, True)
        yield share("nothing to do", run().seconds, 0.02)
        for pair in late:
            shutil.move(pair, folder / "ascending")
        yield share("3 new pairs", run().seconds, 0.05)
    return full


def rows() -> Iterator[Row]:
    small = yield from country(30e6, judged=False)
    large = yield from country(300e6, judged=True)
    times = f"{large.seconds:.0f} s", f"30M cells {small.seconds:.0f} s"
    yield Row("Time a cell at 300M cells", *times, large.seconds / small.seconds / 10, 1.25, True)
    peak = large.peak_bytes / 1e9
    yield Row("Peak memory at 300M cells, GB", f"{peak:.2f} GB", "", peak, 4, True)
