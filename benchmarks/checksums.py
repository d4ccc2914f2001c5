"""What checksums and flushing add to a run with default settings, in CPU time."""

from __future__ import annotations

import mmap
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import google_crc32c
import numpy as np

import lsm_cloud
from benchmarks.commands import saved
from benchmarks.generated import generate
from benchmarks.timing import Row, cpu_seconds
from lsm_cloud.store import Store, disk
from lsm_cloud.store.verify import verify


def _timed(function: Callable[..., Any], seconds: list[float]) -> Callable[..., Any]:
    def timed(*arguments: Any) -> Any:
        start = time.thread_time()
        result = function(*arguments)
        seconds.append(time.thread_time() - start)
        return result

    return timed


def rows(cells: float = 25e6) -> Iterator[Row]:
    """Two whole runs differ by more than this, so the calls themselves are timed."""
    name = f"{cells / 1e6:.0f}M cells"
    summing: list[float] = []
    flushing: list[float] = []
    extend = _timed(google_crc32c.extend, summing)

    def mapped_first(checksum: int, data: Any) -> int:
        # Whoever first touches a file's pages pays for mapping them, with checksums or without.
        np.frombuffer(data, np.uint8)[:: 16 * mmap.PAGESIZE].sum()
        return extend(checksum, data)

    with TemporaryDirectory() as folder:
        settings = generate(Path(folder), cells, round(cells / 3000), country=False)
        with (
            patch.object(google_crc32c, "extend", mapped_first),
            patch.object(disk, "flush_tree", _timed(disk.flush_tree, flushing)),
        ):
            start = cpu_seconds()
            lsm_cloud.run(saved(settings, Path(folder)), workers=2)
            whole = cpu_seconds() - start
        run = f"the run {whole:.1f} s"
        for step, own, most in (
            ("checksums", sum(summing), 0.03),
            ("flushing", sum(flushing), None),
        ):
            yield Row(f"{name}: {step}", f"{own:.2f} s", run, own / (whole - own), most, True)
        start = cpu_seconds()
        verify(Store(str(settings["store"])))
        own = cpu_seconds() - start
        yield Row(f"{name}: `lsm verify`", f"{own:.2f} s", run, own / whole)
