"""Fill depressions: raise each cell to the lowest level at which water can leave the DEM.

Cells are grouped into basins by descent, and basins are joined at their passes from the lowest up
(Cordonnier, Bovy & Braun 2019). That contracts a tile to a tree on the basins that it shares with
its neighbours, and those trees join into a graph of the same kind (Barnes 2016).

No data counts as bottomless. Where it reaches the outside it stays so and is an outlet, while an
inner void fills like a lake and passes its inflow on.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from lsm_cloud.geo import places
from lsm_cloud.geo.grid import Window
from lsm_cloud.hydrology.flow_graph import Summary, basins, root_of
from lsm_cloud.kernel import kernel

BOTTOMLESS = np.float32(-np.inf)
_SLOTS = 1 << 12


@kernel
def _descend(heights: np.ndarray) -> np.ndarray:
    """Find each cell's lowest neighbour, inside a rim of one cell.

    Level ground leads to earlier cells, which keeps basins few. No data becomes bottomless, and
    the rim a wall.
    """
    height, width = heights.shape
    z = heights.reshape(-1)
    for cell in range(z.size):
        z[cell] = BOTTOMLESS if np.isnan(z[cell]) else z[cell]
    heights[0], heights[-1], heights[:, 0], heights[:, -1] = np.inf, np.inf, np.inf, np.inf
    inner = width - 2
    receivers = np.empty((height - 2, inner), np.uint32)
    for row in range(height - 2):
        above, here, below, out = heights[row], heights[row + 1], heights[row + 2], receivers[row]
        for col in range(inner):
            low, step = here[col + 1], np.int32(0)
            low, step = _lower(here[col + 2], 1, low, step)
            low, step = _lower(below[col], inner - 1, low, step)
            low, step = _lower(below[col + 1], inner, low, step)
            low, step = _lower(below[col + 2], inner + 1, low, step)
            low, step = _no_higher(here[col], -1, low, step)
            low, step = _no_higher(above[col + 2], 1 - inner, low, step)
            low, step = _no_higher(above[col + 1], -inner, low, step)
            low, step = _no_higher(above[col], -1 - inner, low, step)
            out[col] = row * inner + col + step
    return receivers.reshape(-1)


@kernel
def _lower(z: float, offset: int, low: float, step: np.int32) -> tuple[float, np.int32]:
    return (z, np.int32(offset)) if z < low else (low, step)


@kernel
def _no_higher(z: float, offset: int, low: float, step: np.int32) -> tuple[float, np.int32]:
    return (z, np.int32(offset)) if z <= low else (low, step)


@kernel
def _passes(heights: np.ndarray, basin: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of touching basins, and the height of the pass between each.

    A small table of the pairs seen lately merges nearly all repeats; the rest do no harm.
    """
    height, width = basin.shape
    pairs, levels = np.empty((4 * basin.size, 2), np.uint32), np.empty(4 * basin.size, np.float32)
    seen, where = np.zeros(_SLOTS, np.int64), np.zeros(_SLOTS, np.int64)
    found, count = np.empty(width + 1, np.uint32), 0
    for row in range(height):
        for side in range(4 if row + 1 < height else 1):
            down, across = min(side, 1), 1 if side == 0 else side - 2
            first, last = max(-across, 0), width - max(across, 0)
            here, there = basin[row, first:last], basin[row + down, first + across : last + across]
            z = heights[row + 1, 1 + first :]
            other = heights[row + 1 + down, 1 + first + across :]
            divides = np.uint64(0)
            for col in range(last - first):
                found[divides] = col
                divides += np.uint64(here[col] != there[col])
            for index in range(divides):
                at = found[index]
                a, b = min(here[at], there[at]), max(here[at], there[at])
                level, pair = max(z[at], other[at]), np.int64(a) << 32 | np.int64(b)
                slot = (np.int64(a) * 40503 + np.int64(b) * 7) & (_SLOTS - 1)
                if seen[slot] == pair:
                    levels[where[slot]] = min(levels[where[slot]], level)
                else:
                    seen[slot], where[slot] = pair, count
                    pairs[count, 0], pairs[count, 1], levels[count] = a, b, level
                    count += 1
    return pairs[:count], levels[:count]


@kernel
def _flood(
    pairs: np.ndarray, levels: np.ndarray, outlet: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Join nodes over passes that come lowest first, as Kruskal does.

    `outlet` numbers some nodes and is -1 at the rest, which get the first of those that they
    spill to. Returns the level at which each spills, and the passes that join two outlets.
    """
    count = outlet.size
    parent, following = np.empty(count, np.uint32), np.empty(count, np.uint32)
    for node in range(count):
        parent[node] = following[node] = node
    spill, between = np.full(count, BOTTOMLESS), np.zeros(levels.size, np.bool_)
    for index in range(levels.size):
        a, b = root_of(parent, pairs[index, 0]), root_of(parent, pairs[index, 1])
        if a == b:
            continue
        if outlet[a] < 0:
            a, b = b, a
        parent[b] = a
        if outlet[b] >= 0:
            between[index] = True
        elif outlet[a] < 0:
            # The members of a lake form a ring, and two rings splice into one.
            following[a], following[b] = following[b], following[a]
        else:
            # By the outlet beyond the pass, so that `between` can name outlets by their nodes.
            beyond = max(outlet[pairs[index, 0]], outlet[pairs[index, 1]])
            while outlet[b] < 0:
                outlet[b], spill[b], b = beyond, levels[index], following[b]
    return spill, between


@dataclass(frozen=True)
class Spills:
    """For each node, the outlet that it spills to and the level at which it does."""

    outlet: np.ndarray
    level: np.ndarray

    def levels(self, outside: np.ndarray) -> np.ndarray:
        """Each node's water level, given that of each outlet but 0, the outside itself."""
        return np.maximum(self.level, np.append(BOTTOMLESS, outside).astype("f4")[self.outlet])


def _contract(
    count: int, pairs: np.ndarray, levels: np.ndarray, ports: Summary
) -> tuple[Spills, Summary]:
    """Keep of a graph the nodes that hold `ports`, and its last node, which is the outside."""
    kept = np.append(count - 1, places.distinct(ports["node"].astype(np.int64)))
    outlet = np.full(count, -1, np.int32)
    outlet[kept] = np.arange(kept.size)
    order = np.argsort(levels)
    pairs, levels = pairs.take(order, axis=0), levels[order]
    spill, between = _flood(pairs, levels, outlet)
    tree = {
        "pairs": outlet[pairs[between]],
        "levels": levels[between],
        "count": np.array(kept.size),
    }
    return Spills(outlet, spill), {**ports, "node": outlet[ports["node"]], **tree}


def drain_tile(
    heights: np.ndarray, tile: Window, outside: Callable[[np.ndarray], np.ndarray]
) -> tuple[np.ndarray, Spills, Summary]:
    """The basin of each cell in and around a tile, how the basins spill, and the tile's summary.

    `heights` has a rim of two cells and is used up. `outside` says which places are in no tile.
    """
    window, receivers = tile.pad(1), _descend(heights)
    basin, roots = basins(receivers)
    grid = basin.reshape(window.shape)
    pairs, levels = _passes(heights, grid)
    rim = places.rim(window)
    open_basins = places.distinct(basin[places.cells(window, rim[outside(rim)])].astype(np.int64))
    escapes = np.column_stack([open_basins, np.full(open_basins.size, roots.size)])
    pairs = np.concatenate([pairs, escapes.astype(np.uint32)])
    levels = np.append(levels, np.full(open_basins.size, BOTTOMLESS))
    z = heights[1:-1, 1:-1]
    rows, cols = _ports(z)
    ports = {
        "place": places.at(rows + window.row, cols + window.col),
        "height": z[rows, cols],
        "node": grid[rows, cols],
    }
    return grid, *_contract(roots.size + 1, pairs, levels, ports)


def _ports(z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The low points of the two outer rows and columns on each side, which a neighbour shares.

    Water that crosses anywhere else on those lines can as well cross at the low point nearby.
    """

    def lows(lines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        outer = np.array([0, 1, len(lines) - 2, len(lines) - 1])
        falls = lines[outer, 1:] < lines[outer, :-1]
        low = np.ones((4, lines.shape[1]), bool)
        low[:, 1:] &= falls
        low[:, :-1] &= ~falls
        line, along = np.nonzero(low)
        return outer[line], along

    (rows, along), (cols, down) = lows(z), lows(z.T)
    return np.append(rows, down), np.append(along, cols)


class Joined:
    """The trees of the regions that make up `region` (None: all), tied at their ports."""

    def __init__(self, parts: Sequence[Summary], region: Window | None) -> None:
        self._ends = np.cumsum([part["count"] - 1 for part in parts])
        outside = self._ends[-1]

        def nodes(name: str) -> np.ndarray:
            return np.concatenate(
                [
                    np.where(part[name] > 0, part[name] + end - part["count"], outside)
                    for part, end in zip(parts, self._ends, strict=True)
                ]
            )

        place, height, levels = (
            np.concatenate([part[name] for part in parts]) for name in ("place", "height", "levels")
        )
        order = np.argsort(place)
        place, height, node = place[order], height[order], nodes("node")[order]
        shared = np.flatnonzero(place[1:] == place[:-1])
        pairs = np.concatenate([nodes("pairs"), np.column_stack([node[shared], node[shared + 1]])])
        keep = slice(0) if region is None else ~places.within(region.pad(-1), place)
        self._spills, self._summary = _contract(
            outside + 1,
            pairs.astype(np.uint32),
            np.append(levels, height[shared]),
            {"place": place[keep], "height": height[keep], "node": node[keep]},
        )

    def summary(self) -> Summary:
        return self._summary

    def answers(self, outside: np.ndarray) -> list[np.ndarray]:
        """The water level at each outlet of each part."""
        return np.split(self._spills.levels(outside), self._ends)[:-1]


@kernel
def raise_cells(heights: np.ndarray, basin: np.ndarray, levels: np.ndarray) -> None:
    """Fill each cell to its basin's level. No data that reaches the outside stays NaN."""
    for row in range(heights.shape[0]):
        z, basins_of_row = heights[row], basin[row + 1, 1:]
        for col in range(z.size):
            level = levels[basins_of_row[col]]
            under = (not z[col] >= level) & (level > BOTTOMLESS)
            # Adding 0 makes one zero of the two, either of which a tie might otherwise have left.
            z[col] = (level if under else z[col]) + np.float32(0)
