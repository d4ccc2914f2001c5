"""Solve a problem on the tiles' borders, in nested groups so that no task holds all of it.

Each tile leaves a summary in the store. A task joins a group of summaries into one, which keeps
only what touches the group's own border, and so on up to a single group. The answers then come
back down the same way. Nothing passes through the client.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any, Protocol

import numpy as np

from lsm_cloud.engine.job import Job
from lsm_cloud.engine.passes import clear_receipts, tile_pass
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.store import Artefact, Raster

Arrays = Mapping[str, np.ndarray]
# Blocks down and across in a group.
GROUP = 8


class Joined(Protocol):
    def summary(self) -> Arrays: ...
    def answers(self, outside: np.ndarray) -> list[np.ndarray]: ...


Join = Callable[[Sequence[Arrays], Window | None], Joined]


def run_pass(
    job: Job, label: str, key: Any, blocks: Sequence[Window], task: Callable[[Window], Any]
) -> list[dict[str, np.ndarray]]:
    return list(tile_pass(job.runner, label, job.store, key, blocks, task))


@dataclass(frozen=True)
class Borders:
    """One problem on the tiles of a raster, kept in `artefact`."""

    artefact: Artefact
    layout: Raster

    def solve(
        self, job: Job, label: str, summarise: Callable[[Window], Arrays], join: Join
    ) -> None:
        """Unless that is done, summarise each tile and find its `answer`."""
        self.artefact.ensure(lambda _: self._solve(job, label, summarise, join))

    def answer(self, tile: Window) -> np.ndarray:
        return self._answer(self.layout.grid, tile)

    def _solve(
        self, job: Job, label: str, summarise: Callable[[Window], Arrays], join: Join
    ) -> None:
        levels = [self.layout]
        while len(levels) == 1 or len(levels[-1].tiles) > 1:
            grid = replace(self.layout.grid, tile=levels[-1].grid.tile * GROUP)
            levels.append(Raster.plan(self.artefact, "groups", grid, levels[-1].tiles))
        passes = [(label, self.layout, partial(self._post, summarise))]
        for parts, groups in pairwise(levels[:-1]):
            passes.append((f"{label} borders", groups, partial(self._up, join, parts, groups.grid)))
        for parts, groups in reversed(list(pairwise(levels))):
            outer = None if groups is levels[-1] else groups.grid
            passes.append((f"{label} borders", groups, partial(self._down, join, parts, outer)))
        for number, (name, blocks, task) in enumerate(passes):
            run_pass(job, name, (self.artefact, number), blocks.tiles, task)
        for number in range(len(passes)):
            clear_receipts(job.store, (self.artefact, number))

    def _post(self, summarise: Callable[[Window], Arrays], tile: Window) -> None:
        self.artefact.write_arrays(_name("summary", self.layout.grid, tile), summarise(tile))

    def _summaries(self, parts: Raster, group: Window) -> dict[Window, Arrays]:
        blocks = filter(parts.has, parts.grid.tiles(group))
        return {b: self.artefact.read_arrays(_name("summary", parts.grid, b)) for b in blocks}

    def _up(self, join: Join, parts: Raster, grid: Grid, group: Window) -> None:
        joined = join(list(self._summaries(parts, group).values()), group)
        self.artefact.write_arrays(_name("summary", grid, group), joined.summary())

    def _down(self, join: Join, parts: Raster, grid: Grid | None, group: Window) -> None:
        """`grid` is None for the group of all, which has nothing outside it."""
        summaries = self._summaries(parts, group)
        joined = join(list(summaries.values()), None if grid is None else group)
        answers = joined.answers(np.empty(0) if grid is None else self._answer(grid, group))
        self.artefact.store.write_all(
            {
                self.artefact.name(_name("answer", parts.grid, block)): answer.astype(
                    "<f8"
                ).tobytes()
                for block, answer in zip(summaries, answers, strict=True)
            }
        )

    def _answer(self, grid: Grid, block: Window) -> np.ndarray:
        return np.frombuffer(self.artefact.read(_name("answer", grid, block)), "<f8")


def _name(what: str, grid: Grid, block: Window) -> str:
    return f"{what}/{grid.tile}_{block.row}_{block.col}"
