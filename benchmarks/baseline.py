"""The last commit beside release 0.1.0: the install, the first demo, a run, an SVM and an export.

Each is installed in a temporary folder, from the project's git history.
"""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.commands import saved, stored_bytes
from benchmarks.generated import generate
from benchmarks.timing import Row
from benchmarks.whole import KAGHAN, KAGHAN_STUDY

PROJECT = Path(__file__).parents[1]
COMMITS = ("HEAD", "d8b0842")
CELLS = 64e6


def _seconds(copy: Path, *command: object) -> float:
    """Time a command in a copy of the project, which shares no code or kernel with another."""
    env = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "NUMBA_CACHE_DIR")}
    os.sync()
    start = time.perf_counter()
    subprocess.run(list(map(str, command)), cwd=copy, env=env, check=True, capture_output=True)
    return time.perf_counter() - start


def _first_demo(copy: Path) -> list[float]:
    """Time `make install` and then `make demo`, in a new copy of the commit that names it."""
    shutil.rmtree(copy, ignore_errors=True)
    copy.mkdir()
    files = subprocess.check_output(["git", "archive", copy.name], cwd=PROJECT)
    subprocess.run(["tar", "-x"], input=files, cwd=copy, check=True)
    return [_seconds(copy, "make", own, f"PYTHON={sys.executable}") for own in ("install", "demo")]


def _run(settings: dict[str, Any], copy: Path, anew: bool = True) -> float:
    if anew:
        shutil.rmtree(copy / "store", ignore_errors=True)
    study = saved({**settings, "store": str(copy / "store")}, copy)
    return _seconds(copy, ".venv/bin/lsm", "run", study)


def _export(copy: Path) -> float:
    shutil.rmtree(copy / "export", ignore_errors=True)
    return _seconds(copy, ".venv/bin/lsm", "export", "study.yaml", "--to", "export")


def _svm(copy: Path) -> float:
    """Time the run that changes a finished study's model to an SVM."""
    _run(KAGHAN_STUDY, copy)
    return _run(KAGHAN_STUDY | {"models": ["svm"]}, copy, anew=False)


def _row(step: str, new: float, old: float, target: float | None = None) -> Row:
    return Row(step, f"{new:.3g} s", f"0.1.0 {old:.3g} s", old / new, target)


def rows() -> Iterator[Row]:
    with TemporaryDirectory() as name:
        copies = [Path(name, commit) for commit in COMMITS]

        def better(timed: Callable[[Path], Any], key: Any = None) -> list[Any]:
            """The better of two turns each, so that neither pays for downloads or compiling."""
            turns = [timed(copy) for copy in copies * 2]
            return [min(turns[first::2], key=key) for first in (0, 1)]

        new, old = better(_first_demo, sum)
        yield from map(_row, ("The install", "The first `lsm demo`"), new, old)
        gained, against = sum(old) - sum(new), f"the first demo of 0.1.0, {old[1]:.3g} s"
        yield Row("Saved on both together", f"{gained:.3g} s", against, gained / old[1], 0.5)

        settings = generate(Path(name, "inputs"), CELLS, round(CELLS / 3125), False)
        yield _row("64M cells, default settings", *better(partial(_run, settings)), 2)
        ours, theirs = (stored_bytes(copy / "store") / CELLS for copy in copies)
        yield Row("Bytes stored a cell", f"{ours:.0f}", f"0.1.0 {theirs:.0f}", ours, 35, True)
        if KAGHAN.is_dir():
            yield _row("Kaghan, default settings", *better(partial(_run, KAGHAN_STUDY)))
            yield _row("Kaghan's export", *better(_export), 2)
            yield _row("Kaghan's SVM", *better(_svm), 2)
