"""Read input files in a step: rasters with little decoded twice, and shapes in bounded memory."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np

from lsm_cloud.engine.job import Job
from lsm_cloud.engine.passes import Summary, Task, tile_groups
from lsm_cloud.geo.grid import Window
from lsm_cloud.io.gdal import files_kept
from lsm_cloud.io.rasters.mosaic import Mosaic
from lsm_cloud.spread import Spread
from lsm_cloud.store import Raster

_holding_shapes = threading.Lock()


@contextmanager
def reading_shapes(job: Job, label: str) -> Iterator[Spread]:
    """Wait until no other step holds a file's shapes, so that many need the memory of one.

    It gives the `map` that shares out the tracing of a raster mask.
    """
    with _holding_shapes:
        job.runner.go_on()
        yield partial(job.map, label)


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
