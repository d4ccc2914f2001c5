"""Passes over tiles that a killed run continues from where it stopped."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from lsm_cloud.engine.runner import Runner
from lsm_cloud.geo.grid import Window
from lsm_cloud.store import Raster, Store, fingerprint
from lsm_cloud.store.artefact import finish_all, pack, to_json, unpack
from lsm_cloud.store.checked import LostError, noting_writes
from lsm_cloud.store.objects import REQUESTS_AT_ONCE
from lsm_cloud.store.receipts import open_receipt, receipt
from lsm_cloud.store.uploads import uploading
from lsm_cloud.store.zarr_group import write_metadata

# What a tile task gives back: a few small arrays or numbers, by name.
Summary = Mapping[str, Any]
Summaries = Iterator[dict[str, np.ndarray]]
Task = Callable[[Window], Summary | None]
# Enough to keep a thousand threads busy.
MOST_GROUPS = 8192


def _receipt(tile: Window) -> str:
    return f"{tile.row}_{tile.col}.npz"


def _run_tile(
    store: Store, folder: str, task: Task, spared: Collection[str], tile: Window
) -> bytes:
    with noting_writes() as written, uploading(spared):
        summary = pack(task(tile) or {})
    store.write(f"{folder}/{_receipt(tile)}", *receipt(written, summary))
    return summary


def tile_pass(
    runner: Runner,
    label: str,
    store: Store,
    key: Any,
    tiles: Sequence[Window],
    task: Task,
    spared: Collection[str] = (),
) -> Summaries:
    """Yield the summary of `task(tile)` for each tile, in order.

    `key` is whatever identifies the pass, such as the artefact that it serves. Each finished tile
    leaves its summary in the store as a receipt, and a tile with a receipt is not run again. The
    receipts stay until `clear_receipts`, which is for when the pass's result is safe. The artefacts
    whose keys are `spared` keep the chunks that they have.
    """
    store.require_writable()
    folder = _folder(key)
    finished = set(store.names(folder))
    if not finished:
        # Tells `lsm prune` which artefacts these receipts vouch for.
        store.write(f"{folder}/key", to_json(key))
    run_tile = partial(_run_tile, store, folder, task, spared)
    fresh = runner.map(label, run_tile, [tile for tile in tiles if _receipt(tile) not in finished])
    names = [f"{folder}/{_receipt(tile)}" for tile in tiles if _receipt(tile) in finished]
    batches = (names[at : at + REQUESTS_AT_ONCE] for at in range(0, len(names), REQUESTS_AT_ONCE))
    kept = (open_receipt(data)[1] for data in chain.from_iterable(map(store.read_all, batches)))
    for tile in tiles:
        summary = next(kept if _receipt(tile) in finished else fresh)
        # Empty if the receipt is damaged, or another run has finished the pass and cleared it.
        yield unpack(summary or next(runner.map(label, run_tile, [tile])))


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


def _folder(key: Any) -> str:
    return f"progress/{fingerprint(key)}"


def clear_receipts(store: Store, key: Any) -> None:
    store.delete(_folder(key))


def add_up(summaries: Iterable[Mapping[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """The sum over tiles of each named array."""
    totals: dict[str, np.ndarray] = {}
    for summary in summaries:
        for name, value in summary.items():
            totals[name] = totals[name] + value if name in totals else value
    return totals


def write_rasters(
    runner: Runner,
    label: str,
    rasters: Sequence[Raster],
    task: Task,
    finish: Callable[[Summaries], Mapping[str, Any] | None] = add_up,
    windows: Sequence[Window] | None = None,
    variant: Any = None,
) -> None:
    """Unless they are there, make rasters that share their tiles, in one pass.

    `task` writes one tile of each. `finish` gets the tiles' summaries in order, and returns the
    facts that the rasters' artefacts record; it may write more objects into them, or raise.
    With `windows`, each made of whole tiles, a task gets one of those in place of a tile.
    `variant` tells apart passes that make the same rasters and give other summaries.
    """
    artefacts = list(dict.fromkeys(raster.artefact for raster in rasters))
    spared = [artefact.key for artefact in artefacts if artefact.done]
    if not (missing := [raster for raster in rasters if raster.artefact.key not in spared]):
        return
    store = artefacts[0].store
    key = rasters, windows, variant, spared
    summaries = tile_pass(runner, label, store, key, windows or rasters[0].tiles, task, spared)
    facts = finish(summaries)
    for _ in summaries:
        pass
    write_metadata(*missing)
    chunks = chain.from_iterable(raster.chunk_names for raster in missing)
    try:
        finish_all([own for own in artefacts if own.key not in spared], facts, chunks)
    except LostError:
        # They vouch for a tile that is gone.
        clear_receipts(store, key)
        raise
    clear_receipts(store, key)
