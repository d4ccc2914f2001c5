"""Solve a problem on the tiles' borders, in nested groups so that no task holds all of it.

Each tile leaves a summary in the store. A task joins a group of summaries into one, which keeps
only what touches the group's own border, and so on up to a single group. The answers then come
back down the same way. Nothing passes through the client.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from lsm_cloud.engine.job import Job
from lsm_cloud.engine.step import Step
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.hydrology import depressions, flow_graph
from lsm_cloud.hydrology.flow_graph import Summary
from lsm_cloud.store import Artefact, Raster

# Blocks down and across in a group.
GROUP = 8


@dataclass(frozen=True)
class Solution:
    """A solved problem, from which any task can work out a tile's values."""

    artefact: Artefact
    read: Callable[[Window], np.ndarray]

    @property
    def key(self) -> str:
        return self.artefact.key


class Borders(Step[Solution]):
    """A problem on the borders of the filled DEM's tiles. It needs `summarise` and `values`."""

    BACKGROUND = True

    filled: Raster

    def summarise(self, artefact: Artefact, tile: Window) -> Summary:
        """Contract a tile to what its neighbours need to know."""
        raise NotImplementedError

    def join(
        self, parts: Sequence[Summary], region: Window | None
    ) -> flow_graph.Joined | depressions.Joined:
        """Join the summaries of a region's parts. By default they are of flow that adds up."""
        return flow_graph.Joined("sum", parts, region)

    def values(self, artefact: Artefact, tile: Window, outside: np.ndarray) -> np.ndarray:
        """Work out a tile's cells, given the answer to its summary."""
        raise NotImplementedError

    def make(self, job: Job, artefact: Artefact) -> None:
        levels = [self.filled]
        while len(levels) == 1 or len(levels[-1].tiles) > 1:
            grid = replace(self.filled.grid, tile=levels[-1].grid.tile * GROUP)
            levels.append(Raster.plan(artefact, "groups", grid, levels[-1].tiles))
        list(job.tile_pass(self.label, self.filled.tiles, partial(self._post, artefact)))
        label = f"{self.label} borders"
        for parts, groups in pairwise(levels[:-1]):
            task = partial(self._up, artefact, parts, groups.grid)
            list(job.tile_pass(label, groups.tiles, task, ("up", groups.grid.tile)))
        for parts, groups in reversed(list(pairwise(levels))):
            outer = None if groups is levels[-1] else groups.grid
            task = partial(self._down, artefact, parts, outer)
            list(job.tile_pass(label, groups.tiles, task, ("down", groups.grid.tile)))

    def output(self, artefact: Artefact) -> Solution:
        return Solution(artefact, partial(self._read, artefact))

    def _read(self, artefact: Artefact, tile: Window) -> np.ndarray:
        outside = _answer(artefact, self.filled.grid, tile)
        return self.values(artefact, tile, outside).reshape(tile.shape)

    def _post(self, artefact: Artefact, tile: Window) -> None:
        summary = self.summarise(artefact, tile)
        artefact.write_arrays(_name("summary", self.filled.grid, tile), summary)

    def _up(self, artefact: Artefact, parts: Raster, grid: Grid, group: Window) -> None:
        joined = self.join(_summaries(artefact, parts, group), group)
        artefact.write_arrays(_name("summary", grid, group), joined.summary())

    def _down(self, artefact: Artefact, parts: Raster, grid: Grid | None, group: Window) -> None:
        """Store the answers to a group's parts. `grid` is None for the group of all."""
        joined = self.join(_summaries(artefact, parts, group), None if grid is None else group)
        answers = joined.answers(np.empty(0) if grid is None else _answer(artefact, grid, group))
        names = [artefact.name(_name("answer", parts.grid, own)) for own in parts.tiles_in(group)]
        encoded = [answer.astype("<f8").tobytes() for answer in answers]
        artefact.store.write_all(dict(zip(names, encoded, strict=True)))


def _summaries(artefact: Artefact, parts: Raster, group: Window) -> list[Summary]:
    blocks = parts.tiles_in(group)
    return [artefact.read_arrays(_name("summary", parts.grid, block)) for block in blocks]


def _answer(artefact: Artefact, grid: Grid, block: Window) -> np.ndarray:
    return np.frombuffer(artefact.read(_name("answer", grid, block)), "<f8")


def _name(what: str, grid: Grid, block: Window) -> str:
    return f"{what}/{grid.tile}_{block.row}_{block.col}"
