"""Passes over tiles that a killed run continues from where it stopped."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from lsm_cloud.engine.runner import Runner
from lsm_cloud.geo.grid import Window
from lsm_cloud.store import Raster, Store
from lsm_cloud.store.artefact import pack, unpack
from lsm_cloud.store.checked import ARTEFACTS, noting_writes, split
from lsm_cloud.store.objects import REQUESTS_AT_ONCE
from lsm_cloud.store.receipts import open_receipt, receipt

# What a tile task gives back: a few small arrays or numbers, by name.
Summary = Mapping[str, Any]
Summaries = Iterator[dict[str, np.ndarray]]
Task = Callable[[Window], Summary | None]
# Enough to keep a thousand threads busy.
MOST_GROUPS = 8192


def _receipt(tile: Window) -> str:
    return f"{tile.row}_{tile.col}.npz"


def _run_tile(store: Store, folder: str, task: Task, tile: Window) -> bytes:
    with noting_writes() as written:
        summary = pack(task(tile) or {})
    store.write(f"{folder}/{_receipt(tile)}", *receipt(written, summary))
    return summary


def tile_pass(
    runner: Runner,
    label: str,
    store: Store,
    folder: str,
    tiles: Sequence[Window],
    task: Task,
    fresh: bool = False,
) -> Summaries:
    """Yield the summary of `task(tile)` for each tile, in order.

    Each finished tile leaves its summary in `folder` as a receipt, and a tile with a receipt is not
    run again. A `fresh` pass is known to have none.
    """
    finished = set() if fresh else set(store.names(folder))
    run_tile = partial(_run_tile, store, folder, task)
    made = runner.map(label, run_tile, [tile for tile in tiles if _receipt(tile) not in finished])
    kept = _kept(store, [f"{folder}/{_receipt(t)}" for t in tiles if _receipt(t) in finished])
    for tile in tiles:
        summary = next(kept if _receipt(tile) in finished else made)
        yield unpack(summary or next(runner.map(label, run_tile, [tile])))


def _kept(store: Store, receipts: Sequence[str]) -> Iterator[bytes]:
    """The summary in each receipt. It is empty if the receipt, or an object it names, is lost."""
    held = cache(lambda key: set(store.listing(ARTEFACTS + key)))
    for at in range(0, len(receipts), REQUESTS_AT_ONCE):
        for data in store.read_all(receipts[at : at + REQUESTS_AT_ONCE]):
            written, summary = open_receipt(data)
            yield summary if all(part in held(key) for key, part in map(split, written)) else b""


def tile_groups(raster: Raster, shape: tuple[int, int] | None = None) -> list[Window]:
    """Group the raster's tiles, `shape` of them down and across.

    The default is squares that suit a pass with large summaries: each task merges those of its own
    tiles, so the client's share does not grow with the study.
    """
    side, extent = math.ceil(math.sqrt(len(raster.tiles) / MOST_GROUPS)), raster.grid.extent
    height, width = (count * raster.grid.tile for count in shape or (side, side))
    corners = {
        (row - (row - extent.row) % height, col - (col - extent.col) % width)
        for row, col, _, _ in raster.tiles
    }
    return [Window(*corner, height, width).clip(extent) for corner in sorted(corners)]


def add_up(summaries: Iterable[Mapping[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """The sum over tiles of each named array."""
    totals: dict[str, np.ndarray] = {}
    for summary in summaries:
        for name, value in summary.items():
            totals[name] = totals[name] + value if name in totals else value
    return totals
