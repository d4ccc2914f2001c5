"""Give the user's process its warning filters back after a run."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

_lock = threading.Lock()
_saved = ExitStack()
_runs = 0


@contextmanager
def filters_restored() -> Iterator[None]:
    """Put the filters back once the last of any simultaneous runs has ended.

    pyarrow and scikit-learn set filters for the length of a call. Where such calls overlap in
    threads, one puts back the filters of another, and those would stay.
    """
    global _runs
    with _lock:
        if not _runs:
            _saved.enter_context(warnings.catch_warnings())
        _runs += 1
    try:
        yield
    finally:
        with _lock:
            _runs -= 1
            if not _runs:
                _saved.close()
