"""Tune a process that is ours alone: the `lsm` command, or a worker.

A worker takes these settings with `dask worker --preload lsm_cloud.engine.process`. The library
never applies them, since they would outlast a run in the user's own process.
"""

import ctypes
import gc
import os
import platform
import sys
import warnings

if sys.platform != "win32":
    import resource

# The parameters of glibc's mallopt(3): M_TRIM_THRESHOLD, M_TOP_PAD and M_MMAP_THRESHOLD.
_KEEP_FREED_MEMORY = {-1: 256 << 20, -2: 64 << 20, -3: 32 << 20}
_M_ARENA_MAX = -8
# With a heap for each thread, none could use what another has freed. With one, all would queue.
CORES_A_HEAP = 8
# Each thread may hold a file open for each factor.
OPEN_FILES = 10_240
# How long a task waits, between two kernels, for a thread that runs Python.
SWITCH_SECONDS = 0.0005
# Python's own 700 has it search the libraries' objects for garbage again and again.
YOUNG_OBJECTS = 20_000


def tune_process(cores: int = os.cpu_count() or 1) -> None:
    """Set the allocator, the garbage collector, threads, open files and warnings for tile work."""
    gc.set_threshold(YOUNG_OBJECTS)
    sys.setswitchinterval(SWITCH_SECONDS)
    # GDAL remarks on files that are read well, such as NetCDF or a GeoPackage of a later version.
    warnings.filterwarnings("ignore", module="pyogrio")
    warnings.filterwarnings("ignore", "Dataset has no geotransform")
    # glibc would hand each freed tile back to the system, which clears it for the next. That takes
    # a quarter of a task's time, and more under the settings that dask gives its workers.
    if platform.libc_ver()[0] == "glibc":
        heaps = {_M_ARENA_MAX: 1 + cores // CORES_A_HEAP}
        for parameter, value in (_KEEP_FREED_MEMORY | heaps).items():
            ctypes.CDLL(None).mallopt(parameter, value)
    if sys.platform != "win32":
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = OPEN_FILES if hard == resource.RLIM_INFINITY else min(OPEN_FILES, hard)
        if 0 <= soft < wanted:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def dask_setup(worker: object) -> None:
    """The entry that dask calls in a preloaded module."""
    # This heeds a container's limit. `lsm --help` should not wait for dask.
    from dask.system import CPU_COUNT

    tune_process(CPU_COUNT)
