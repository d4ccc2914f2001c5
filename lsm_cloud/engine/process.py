"""Settings of the allocator, the system and Python for a process that works on tiles."""

from __future__ import annotations

import ctypes
import gc
import platform
import sys
from functools import cache

# The parameters of glibc's mallopt(3): M_TRIM_THRESHOLD, M_TOP_PAD and M_MMAP_THRESHOLD.
_KEEP_FREED_MEMORY = {-1: 256 << 20, -2: 64 << 20, -3: 32 << 20}
# Each thread may hold a file open for each factor.
OPEN_FILES = 10_240
# How long a task waits, between two kernels, for a thread that runs Python.
SWITCH_SECONDS = 0.0005
# Python's own 700 has it search the libraries' objects for garbage again and again.
YOUNG_OBJECTS = 20_000


@cache
def prepare_process() -> None:
    """Unless told, glibc hands each freed tile back to the system, which clears it for the next.

    That takes a quarter of a task's time, and more under the settings that dask gives its workers.
    """
    gc.set_threshold(max(gc.get_threshold()[0], YOUNG_OBJECTS) if gc.get_threshold()[0] else 0)
    sys.setswitchinterval(min(sys.getswitchinterval(), SWITCH_SECONDS))
    if platform.libc_ver()[0] == "glibc":
        for parameter, value in _KEEP_FREED_MEMORY.items():
            ctypes.CDLL(None).mallopt(parameter, value)
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = OPEN_FILES if hard == resource.RLIM_INFINITY else min(OPEN_FILES, hard)
        if 0 <= soft < wanted:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
