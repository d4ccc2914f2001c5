"""Let overlapping windows trade values with their neighbours until none changes.

This serves what spreads over a limited way and so needs few rounds: the steps across a flat, or
flow over a hillslope. A window takes the values on its inner rim from the tiles that own those
cells. Paths that weave along a border stay inside the overlap, and cost no round. All trade goes
through the store, and each round writes new objects, so a task may run twice.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from lsm_cloud.engine.job import Job
from lsm_cloud.engine.passes import clear_receipts
from lsm_cloud.geo import places
from lsm_cloud.geo.grid import Window
from lsm_cloud.hydrology.steps.borders import run_pass
from lsm_cloud.store import Artefact, Raster
from lsm_cloud.store.raster import CODEC

OVERLAP = 32
_LETTER = np.dtype([("place", "<i8"), ("value", "<f8")])
Planes = tuple[np.ndarray, ...]
# For a tile: the window around it, that window's planes, and the final value of each of its cells.
Result = Callable[[Window], tuple[Window, Planes, np.ndarray]]


@dataclass(frozen=True)
class Rounds:
    """One exchange among the tiles of `layout`, kept in `artefact`."""

    artefact: Artefact
    layout: Raster
    dtypes: tuple[str, ...]
    load: Callable[[Window], Planes]
    """The planes of a window, which have those types."""
    evaluate: Callable[[Planes, np.ndarray, np.ndarray, np.ndarray | None], np.ndarray]
    """From the planes, the cells whose values are given, those values, and the cells wanted (None
    for all): a value for each cell. A 0 is never given."""
    needed: int | None = None
    """How many of the planes `evaluate` takes, if the rest are only for the result."""

    def settle(self, job: Job, label: str) -> Result:
        latest = np.full(self.layout.grid.tile_shape, -1, np.int32)
        if latest.size > 1:
            self.artefact.ensure(lambda _: self._settle(job, label, latest))
            latest = self.artefact.read_arrays("latest")["round"]
        return partial(self._result, latest)

    def _window(self, tile: Window) -> Window:
        return tile.pad(self._overlap + 1)

    @property
    def _overlap(self) -> int:
        # A rim must lie in the very next tiles.
        return min(OVERLAP, self.layout.grid.tile)

    def _settle(self, job: Job, label: str, latest: np.ndarray) -> None:
        """`latest` is the last round in which each tile wrote to its neighbours."""
        awake, number = self.layout.tiles, 0
        while awake:
            task = partial(self._round, number, latest.copy())
            summaries = run_pass(job, label, (self.artefact, number), awake, task)
            woken: set[Window] = set()
            for tile, summary in zip(awake, summaries, strict=True):
                if summary["woken"].size:
                    latest[self.layout.grid.tile_index(tile)] = number
                    woken.update(Window(*other) for other in summary["woken"].tolist())
            awake, number = sorted(woken), number + 1
        self.artefact.write_arrays("latest", {"round": latest})
        for past in range(number):
            clear_receipts(job.store, (self.artefact, past))

    def _neighbours(self, tile: Window) -> list[Window]:
        near = self.layout.grid.tiles(tile.pad(1))
        return [other for other in near if other != tile and self.layout.has(other)]

    def _on_rim(self, tile: Window, letters: np.ndarray) -> np.ndarray:
        """The letters about cells on the inner rim of this tile's window."""
        rows, cols = places.position(letters["place"])
        outer = tile.pad(self._overlap)
        return letters[outer.holds(rows, cols) & ~outer.pad(-1).holds(rows, cols)]

    def _letters(self, latest: np.ndarray, sender: Window) -> np.ndarray:
        number = latest[self.layout.grid.tile_index(sender)]
        data = b"" if number < 0 else self.artefact.read(_name(number, sender))
        return np.frombuffer(data, _LETTER)

    def _values(
        self, latest: np.ndarray, tile: Window, planes: Planes, wanted: np.ndarray | None
    ) -> np.ndarray:
        sent = [self._letters(latest, other) for other in self._neighbours(tile)]
        given = self._on_rim(tile, np.concatenate([np.empty(0, _LETTER), *sent]))
        cells = places.cells(self._window(tile), given["place"])
        return self.evaluate(planes, cells, given["value"], wanted)

    def _round(self, number: int, latest: np.ndarray, tile: Window) -> dict[str, np.ndarray]:
        planes = self._planes(tile, self.needed) if number else self._keep_planes(tile)
        neighbours = self._neighbours(tile)
        rims = [places.rim(other.pad(self._overlap), tile) for other in neighbours]
        asked = places.distinct(np.concatenate([np.empty(0, np.int64), *rims]))
        wanted = places.cells(self._window(tile), asked)
        letters = np.empty(asked.size, _LETTER)
        letters["place"] = asked
        letters["value"] = self._values(latest, tile, planes, wanted)[wanted]
        before, old = np.zeros(asked.size), self._letters(latest, tile)
        before[np.searchsorted(asked, old["place"])] = old["value"]
        changed = letters[letters["value"] != before]
        woken = [other for other in neighbours if self._on_rim(other, changed).size]
        if woken:
            self.artefact.write(_name(number, tile), letters[letters["value"] != 0].tobytes())
        return {"woken": np.array(woken, np.int64)}

    def _result(self, latest: np.ndarray, tile: Window) -> tuple[Window, Planes, np.ndarray]:
        planes = self._planes(tile) if latest.size > 1 else self.load(self._window(tile))
        return self._window(tile), planes, self._values(latest, tile, planes, None)

    def _keep_planes(self, tile: Window) -> Planes:
        """Store a window whole, which spares each later round the chunks of eight more tiles."""
        planes = self.load(self._window(tile))
        for index, plane in enumerate(planes):
            self.artefact.write(_name(f"plane_{index}", tile), CODEC.encode(plane))
        return planes

    def _planes(self, tile: Window, count: int | None = None) -> Planes:
        planes = tuple(np.empty(self._window(tile).shape, dtype) for dtype in self.dtypes[:count])
        for index, plane in enumerate(planes):
            CODEC.decode(self.artefact.read(_name(f"plane_{index}", tile)), out=plane)
        return planes


def _name(folder: object, tile: Window) -> str:
    return f"{folder}/{tile.row}_{tile.col}"
