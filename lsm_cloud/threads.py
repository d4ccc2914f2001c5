"""Keep numerical libraries to one thread, as dask supplies the parallelism and sums keep order."""

import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_blas_limits = ExitStack()
_users = 0


@lru_cache(maxsize=1)
def _libraries(modules: int) -> tuple[ThreadpoolController, ThreadpoolController]:
    """Find the loaded BLAS and OpenMP libraries. Only the import of more `modules` adds any."""
    loaded = ThreadpoolController()
    return loaded.select(user_api="blas"), loaded.select(user_api="openmp")


@contextmanager
def one_thread() -> Iterator[None]:
    """Limit OpenMP and BLAS to one thread.

    OpenMP's limit belongs to the calling thread, but BLAS has one for the whole process, so only
    the last of several simultaneous users lifts it.
    """
    global _users
    with _lock:
        blas, openmp = _libraries(len(sys.modules))
        if any(library.num_threads > 1 for library in blas.lib_controllers):
            _blas_limits.callback(blas.limit(limits=1).restore_original_limits)
            _give_up_control(blas)
        _users += 1
    try:
        with openmp.limit(limits=1):
            yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _blas_limits.close()
                _give_up_control(blas)


def _give_up_control(blas: ThreadpoolController) -> None:
    """Let any thread change the limit. threadpoolctl obeys only the last, until a block ends."""
    with blas.limit(limits=None):
        pass
