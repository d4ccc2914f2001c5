"""Carry a quantity down or up a flow graph, in which each node drains to one `receiver`.

A root is its own receiver. The nodes may be the cells of a tile, or the places where flow crosses
between tiles: a graph contracts to a smaller one on its entries, so that the same few loops
serve both (Barnes 2017). Sums are of whole numbers held in float64, and so exact in any order.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from lsm_cloud.geo import places
from lsm_cloud.geo.grid import Window
from lsm_cloud.kernel import kernel

# What a node ends up with: the sum of the values upstream of it, its own included; the largest of
# them, each raised by the steps on its way; or the value of its root.
Carry = Literal["sum", "largest", "root"]
Summary = Mapping[str, np.ndarray]
NO_STEPS = np.empty(0)
BATCH = 1 << 13


@kernel
def upstream_first(receivers: np.ndarray) -> np.ndarray:
    """Order the nodes so that each comes before its receiver.

    The queue grows without a branch, as no processor can guess where streams join. Nodes are let
    in by batches that fit the cache, so each waits for its own turn as well as for its donors.
    """
    count, one = np.uint64(receivers.size), np.uint64(1)
    waiting = np.ones(count, np.int32)
    for node in range(count):
        waiting[receivers[node]] += receivers[node] != node
    order, head, tail = np.empty(count + one, np.uint32), np.uint64(0), np.uint64(0)
    for first in range(0, receivers.size, BATCH):
        for node in range(np.uint64(first), min(np.uint64(first + BATCH), count)):
            waiting[node] -= 1
            order[tail] = node
            tail += np.uint64(waiting[node] == 0)
        while head < tail:
            # Going round by round tells the processor that it need not wait for `tail`.
            end = tail
            for index in range(head, end):
                receiver = receivers[order[index]]
                waiting[receiver] -= 1
                order[tail] = receiver
                tail += np.uint64(waiting[receiver] == 0)
            head = end
    return order[:count]


@kernel(inline="always")
def root_of(parent: np.ndarray, node: Any) -> Any:
    """Follow a node's parents to the end, and halve that path for the next search."""
    while parent[parent[node]] != parent[node]:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return parent[node]


@kernel
def basins(receivers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The number of each node's root, and the roots in the order of their numbers.

    A sweep each way, which needs no branch, leaves nearly every node a step or two from its root.
    """
    ends, count = receivers.copy(), np.uint64(receivers.size)
    for node in range(count):
        ends[node] = ends[ends[node]]
    basin, roots, found = np.empty(count, np.uint32), np.empty(count, np.uint32), 0
    for back in range(count):
        at = count - np.uint64(1) - back
        ends[at] = ends[ends[at]]
        if ends[at] == at:
            basin[at], roots[found] = found, at
            found += 1
    for node in range(count):
        basin[node] = basin[root_of(ends, ends[node])]
    return basin, roots[:found]


@kernel
def _totals(basin: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """Add up each basin's values. Unlike `np.bincount`, it sums a run with no trip to memory."""
    totals, current, total = np.zeros(count), np.uint32(0), 0.0
    for node in range(basin.size):
        if basin[node] != current:
            totals[current] += total
            current, total = basin[node], 0.0
        total += values[node]
    if count:
        totals[current] += total
    return totals


@kernel
def _carry_down(
    receivers: np.ndarray, order: np.ndarray, steps: np.ndarray, add: bool, values: np.ndarray
) -> None:
    for node in order:
        receiver = receivers[node]
        if receiver != node:
            value = values[node] + (steps[node] if steps.size else 0.0)
            values[receiver] = values[receiver] + value if add else max(values[receiver], value)


@kernel
def _steps_to_root(receivers: np.ndarray, order: np.ndarray, steps: np.ndarray) -> np.ndarray:
    total = np.zeros(order.size)
    for index in range(order.size - 1, -1, -1):
        node = order[index]
        total[node] = steps[node] + total[receivers[node]]
    return total


@dataclass(frozen=True)
class FlowGraph:
    """The part of a flow graph that lies in one region. `summary` or `solve` uses up its values."""

    carry: Carry
    receivers: np.ndarray
    values: np.ndarray
    steps: np.ndarray
    """What the `largest` value gains on leaving each node, or `NO_STEPS`."""
    entries: np.ndarray
    """The nodes that flow from outside may reach."""
    entry_places: np.ndarray
    exits: np.ndarray
    """The roots that drain to a place outside."""
    exit_places: np.ndarray

    @cached_property
    def _order(self) -> np.ndarray:
        return upstream_first(self.receivers)

    def summary(self) -> Summary:
        """Contract the graph to where each entry leads, and what leaves at each exit."""
        basin, roots = basins(self.receivers)
        leads_to = np.full(roots.size, places.NOWHERE)
        leads_to[basin[self.exits]] = self.exit_places
        ends = basin[self.entries]
        links = {"entry": self.entry_places, "next": leads_to[ends], "exit": self.exit_places}
        if self.carry == "root":
            return {**links, "value": self.values[roots[ends]]}
        steps = np.zeros(self.entries.size)
        if self.carry == "sum":
            leaving = _totals(basin, self.values, roots.size)[basin[self.exits]]
            return {**links, "value": leaving, "steps": steps}
        leaving = self._carried_down()[self.exits]
        if self.steps.size:
            leaving += self.steps[self.exits]
            steps = _steps_to_root(self.receivers, self._order, self.steps)[self.entries]
        return {**links, "value": leaving, "steps": steps}

    def solve(self, outside: np.ndarray) -> np.ndarray:
        """Each node's result, given what reaches each entry or, for `root`, awaits each exit."""
        if self.carry == "root":
            self.values[self.exits] = outside
            basin, roots = basins(self.receivers)
            return self.values[roots][basin]
        _merge(self.carry).at(self.values, self.entries, outside)
        return self._carried_down()

    def _carried_down(self) -> np.ndarray:
        _carry_down(self.receivers, self._order, self.steps, self.carry == "sum", self.values)
        return self.values


def _merge(carry: Carry) -> np.ufunc:
    return np.add if carry == "sum" else np.maximum


class Joined:
    """The flow graph on the entries of the regions that make up `region` (None: all)."""

    def __init__(self, carry: Carry, parts: Sequence[Summary], region: Window | None) -> None:
        whole = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        self._parts = parts
        self._places = nodes = places.distinct(np.concatenate([whole["entry"], whole["exit"]]))
        entries, leads_on = self._find(whole["entry"]), whole["next"] != places.NOWHERE
        receivers = np.arange(nodes.size, dtype=np.uint32)
        receivers[entries[leads_on]] = self._find(whole["next"][leads_on])
        values = np.full(nodes.size, 0.0 if carry == "sum" else -np.inf)
        steps = np.zeros(nodes.size)
        if carry == "root":
            values[entries] = whole["value"]
        else:
            _merge(carry).at(values, self._find(whole["exit"]), whole["value"])
            steps[entries] = whole["steps"]
        exits = rim = np.empty(0, np.intp)
        if region is not None:
            inside = places.within(region, nodes)
            rim = np.flatnonzero(inside & ~places.within(region.pad(-1), nodes))
            exits = np.flatnonzero(~inside)
        crossings = rim, nodes[rim], exits, nodes[exits]
        self._graph = FlowGraph(carry, receivers, values, steps, *crossings)

    def _find(self, wanted: np.ndarray) -> np.ndarray:
        return np.searchsorted(self._places, wanted)

    def summary(self) -> Summary:
        return self._graph.summary()

    def answers(self, outside: np.ndarray) -> list[np.ndarray]:
        """Solve the graph, and give each part its `outside`."""
        values = self._graph.solve(outside)
        asked = "exit" if self._graph.carry == "root" else "entry"
        return [values[self._find(part[asked])] for part in self._parts]
