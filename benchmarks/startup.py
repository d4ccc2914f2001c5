"""How soon the command answers."""

import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.timing import Row, race


def rows() -> Iterator[Row]:
    run = partial(subprocess.run, check=True, stdout=subprocess.DEVNULL)
    ours = partial(run, [Path(sys.executable).with_name("lsm"), "--help"])
    xarray = partial(run, [sys.executable, "-c", "import xarray"])
    yield race("`lsm --help`", ours, {"importing xarray": xarray}, 2, 7, time.perf_counter)
