"""Progress as bars on a terminal, and as a line a step in a log."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console

from lsm_cloud.mapper import Progress

SECONDS_BETWEEN_LINES = 30


@contextmanager
def progress() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield _Lines()
        return
    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeRemainingColumn(elapsed_when_finished=True),
    )
    with bars.Progress(*columns, console=Console(stderr=True), refresh_per_second=4) as shown:
        tasks: dict[str, bars.TaskID] = {}

        def update(label: str, done: int, total: int) -> None:
            if label not in tasks:
                tasks[label] = shown.add_task(label)
            if done == 0:
                shown.reset(tasks[label], total=total)
            shown.update(tasks[label], completed=done)

        yield update


class _Lines:
    def __init__(self) -> None:
        self.started: dict[str, float] = {}
        self.printed = time.monotonic()

    def __call__(self, label: str, done: int, total: int) -> None:
        now = time.monotonic()
        if done == 0:
            self.started[label] = self.printed = now
        elif done == total or now - self.printed > SECONDS_BETWEEN_LINES:
            print(f"{label}: {done}/{total} in {now - self.started[label]:.1f} s", file=sys.stderr)
            self.printed = now
