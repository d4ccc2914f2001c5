"""Tile tasks on dask.distributed."""

from lsm_cloud.tiles.parcels import Located
from lsm_cloud.tiles.passes import (
    Summaries,
    Summary,
    add_up,
    clear_receipts,
    tile_groups,
    tile_pass,
    write_rasters,
)
from lsm_cloud.tiles.runner import Runner

__all__ = [
    "Located",
    "Runner",
    "Summaries",
    "Summary",
    "add_up",
    "clear_receipts",
    "tile_groups",
    "tile_pass",
    "write_rasters",
]
