"""How soon the command answers, and how long the install and the first demo take."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.timing import Row, best, race

PROJECT = Path(__file__).parents[1]
BASELINE = "d8b0842"
run = partial(subprocess.run, check=True, stdout=subprocess.DEVNULL)


def first_demo(commit: str) -> list[float]:
    """The seconds of `make install` and then `make demo`, in a new copy with no compiled kernel."""
    env = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "NUMBA_CACHE_DIR")}
    with TemporaryDirectory() as folder:
        files = subprocess.check_output(["git", "archive", commit], cwd=PROJECT)
        run(["tar", "-x"], input=files, cwd=folder)
        make = partial(run, cwd=folder, env=env, stderr=subprocess.DEVNULL)
        steps = (
            partial(make, ["make", own, f"PYTHON={sys.executable}"]) for own in ("install", "demo")
        )
        return best(*steps, repeats=1, clock=time.perf_counter)


def rows() -> Iterator[Row]:
    ours = partial(run, [Path(sys.executable).with_name("lsm"), "--help"])
    xarray = partial(run, [sys.executable, "-c", "import xarray"])
    yield race("`lsm --help`", ours, {"importing xarray": xarray}, 2, 7, time.perf_counter)

    # The best of two, so that neither pays for the downloads that fill uv's cache.
    turns = [first_demo(commit) for commit in ("HEAD", BASELINE) * 2]
    new, old = (min(turns[start::2], key=sum) for start in (0, 1))
    for step, mine, theirs in zip(("The install", "The first `lsm demo`"), new, old, strict=True):
        yield Row(step, f"{mine:.3g} s", f"{BASELINE} {theirs:.3g} s", theirs / mine)
    saved = sum(old) - sum(new)
    against = f"{BASELINE}'s first demo {old[1]:.3g} s"
    yield Row("Saved on both together", f"{saved:.3g} s", against, saved / old[1], 0.5)
