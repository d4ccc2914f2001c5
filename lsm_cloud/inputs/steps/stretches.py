"""Share out a pass over raster files, so that little of them is decoded twice."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from lsm_cloud.engine.passes import Summaries, Summary, write_rasters
from lsm_cloud.engine.runner import Runner
from lsm_cloud.geo.grid import Window
from lsm_cloud.store import Raster

if TYPE_CHECKING:
    from lsm_cloud.io.rasters.mosaic import Mosaic


def write_from_files(
    runner: Runner,
    label: str,
    rasters: list[Raster],
    task: Callable[[Window], Summary],
    finish: Callable[[Summaries], Any],
    mosaic: Mosaic | None,
) -> None:
    """Like `write_rasters`, but a task takes the tiles that the mosaic reads best `together`.

    Each entry of a summary reaches `finish` as one flat array for all the task's tiles.
    """
    lead, grid = rasters[0], rasters[0].grid
    down, across = mosaic.together(len(lead.tiles)) if mosaic else (1, 1)
    if (down, across) == (1, 1):
        write_rasters(runner, label, rasters, task, finish)
        return
    height, width, (top, left, _, _) = down * grid.tile, across * grid.tile, grid.extent
    windows = {
        Window(row - (row - top) % height, col - (col - left) % width, height, width)
        for row, col, _, _ in lead.tiles
    }
    write_rasters(runner, label, rasters, partial(_stretch, lead, task), finish, sorted(windows))


def _stretch(lead: Raster, task: Callable[[Window], Summary], window: Window) -> Summary:
    from lsm_cloud.io.gdal import files_kept

    with files_kept():
        summaries = [task(tile) for tile in lead.tiles_in(window)]
    return {name: np.hstack([summary[name] for summary in summaries]) for name in summaries[0]}
