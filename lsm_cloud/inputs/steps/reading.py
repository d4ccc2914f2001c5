"""Read input files in a step: rasters with little decoded twice, and shapes in bounded memory."""

import ctypes
import platform
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial, wraps
from typing import Any, TypeVar, cast
from weakref import WeakValueDictionary

import numpy as np
import pyarrow

from lsm_cloud.engine.job import Job
from lsm_cloud.engine.passes import Summary, Task, tile_groups
from lsm_cloud.geo.grid import Window
from lsm_cloud.io.gdal import files_kept
from lsm_cloud.io.rasters.mosaic import Mosaic
from lsm_cloud.store import Raster

Method = TypeVar("Method", bound=Callable[..., Any])
# Held weakly, so that its thread ends once no step waits for it.
_readers: WeakValueDictionary[str, ThreadPoolExecutor] = WeakValueDictionary()


def holds_shapes(method: Method) -> Method:
    """Run a step's method, which takes the job first, in the one thread that reads shapes.

    Many files then need the memory of one. A lock would not do, as malloc keeps a heap for each
    thread. The method must not wait for another step.
    """

    @wraps(method)
    def in_turn(step: Any, job: Job, *arguments: Any) -> Any:
        def run() -> Any:
            job.runner.go_on()
            made = method(step, job, *arguments)
            _give_back_memory()
            return made

        reader = _readers.setdefault("shapes", ThreadPoolExecutor(1))
        return reader.submit(copy_context().run, run).result()

    return cast(Method, in_turn)


def _give_back_memory() -> None:
    """Return what is freed to the system, or it would add to the peak of every later stage."""
    pyarrow.default_memory_pool().release_unused()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def file_pass(
    raster: Raster, task: Callable[[Window], Summary], mosaic: Mosaic | None
) -> tuple[list[Window], Task]:
    """The windows and the task of a pass that takes the tiles that a mosaic reads best together.

    Each entry of a window's summary is one flat array for all its tiles.
    """
    shape = mosaic.together(len(raster.tiles)) if mosaic else (1, 1)
    return tile_groups(raster, shape), partial(_each_tile, raster, task)


def _each_tile(raster: Raster, task: Callable[[Window], Summary], window: Window) -> Summary:
    with files_kept():
        summaries = [task(tile) for tile in raster.tiles_in(window)]
    return {name: np.hstack([summary[name] for summary in summaries]) for name in summaries[0]}
