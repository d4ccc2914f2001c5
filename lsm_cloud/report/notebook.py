"""Shows a run's progress in a notebook."""

from __future__ import annotations

import sys
import time
from html import escape
from typing import Any

SECONDS_BETWEEN_UPDATES = 0.2
BAR = '<progress value="{0}" max="{1}"></progress> {2}: {0:,} of {1:,} ({3:.0f} s in all)'


def progress() -> Bar | None:
    """Make a progress bar, or None outside a notebook, where a library should be quiet."""
    shell = "IPython" in sys.modules and sys.modules["IPython"].get_ipython()
    return Bar() if hasattr(shell, "kernel") else None


class Bar:
    """One line under the cell, which follows the step in hand."""

    def __init__(self) -> None:
        self._shown: Any = None
        self._started = self._updated = time.monotonic()

    def __call__(self, label: str, done: int, total: int) -> None:
        from IPython.display import HTML, display

        now = time.monotonic()
        if 0 < done < total and now - self._updated < SECONDS_BETWEEN_UPDATES:
            return
        line, self._updated = HTML(BAR.format(done, total, escape(label), now - self._started)), now
        if self._shown is None:
            self._shown = display(line, display_id=True)
        else:
            self._shown.update(line)
