"""A map that differs from another only where there is radar, made at the cost of those tiles."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any

from lsm_cloud.engine.job import Job
from lsm_cloud.engine.passes import Summaries, Summary, write_rasters
from lsm_cloud.geo.grid import Window
from lsm_cloud.store import Raster


def overlay(
    job: Job,
    label: str,
    base: Raster,
    raster: Raster,
    touched: Collection[Window],
    task: Callable[[Window], Summary],
    finish: Callable[[Summaries], Mapping[str, Any]],
) -> None:
    """As `write_rasters` for the `touched` tiles. The rest are `base`'s."""
    if raster.artefact.done:
        return
    job.store.require_writable()
    own = [tile for tile in base.tiles if tile in touched] or base.tiles[:1]
    rest = sorted({*base.tiles} - {*own})
    list(job.runner.map("unchanged tiles", partial(raster.share, source=base), rest))
    write_rasters(job.runner, label, [raster], task, finish, own)
