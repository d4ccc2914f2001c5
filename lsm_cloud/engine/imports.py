"""Lets threads that work side by side import what they need, whenever they first need it.

Python locks each module on its own. So two threads that enter a package with circular imports by
different doors, as SciPy and scikit-learn have, may each be handed a module that is half loaded.
"""

from __future__ import annotations

import importlib
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

# No import takes this long, unless it waits for a thread that waits to import.
PATIENCE_SECONDS = 15

_machinery: Any = vars(importlib)["_bootstrap"]
_find_and_load = _machinery._find_and_load
_importing, _counting = threading.RLock(), threading.Lock()
# Set from when patience runs out until the holder of the lock gets on.
_stuck = threading.Event()
_users = 0


def _in_turn(*arguments: Any) -> Any:
    if not _importing.acquire(timeout=0 if _stuck.is_set() else PATIENCE_SECONDS):
        _stuck.set()
        return _find_and_load(*arguments)
    try:
        return _find_and_load(*arguments)
    finally:
        _stuck.clear()
        _importing.release()


@contextmanager
def one_import_at_a_time() -> Iterator[None]:
    global _users
    with _counting:
        _users += 1
        _machinery._find_and_load = _in_turn
    try:
        yield
    finally:
        with _counting:
            _users -= 1
            if not _users:
                _machinery._find_and_load = _find_and_load
