"""Counts of cells by class, taken for a tile and added up.

Every cell has a *group*: what is known of it, and which folds may not learn from it. Counting by
group lets any fold, or pair of folds, have its own class table without another look at the cells.
"""

from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum

import numpy as np
import pandas as pd
from scipy import sparse

from lsm_cloud.classing.classes import Classes
from lsm_cloud.kernel import kernel
from lsm_cloud.screening.moments import Planes
from lsm_cloud.store.packing import Packed

ClassCounts = Mapping[str, np.ndarray]


class Known(IntEnum):
    """The two lowest bits of a group."""

    OUTSIDE = 0
    UNSURVEYED = 1
    STABLE = 2
    LANDSLIDE = 3


def barred(fold: int | np.ndarray) -> int | np.ndarray:
    """The bit of a group that keeps its cells from this fold's training."""
    return 4 << fold


def count_classes(values: Planes, classes: Sequence[Classes], group: np.ndarray) -> ClassCounts:
    """Count the cells of `values` (factor, cell), with all factors' slots numbered in one row.

    `by_group` has a row for each of `groups`. `by_pair` holds the cells that each slot of a
    categorical or circular factor shares with each other slot, at the flat indices `pairs`.
    """
    named = {
        f: np.take(*_slots(one, values[f]))
        for f, one in enumerate(classes)
        if one.kind != "continuous"
    }
    # Cells that agree in group and in every category are counted together, so that a continuous
    # factor is gone through once however many categorical ones there are.
    stratum, strata = _strata(group, [(index, classes[f].slots) for f, index in named.items()])
    example, sizes = np.empty(strata, np.int64), np.zeros(strata, np.int64)
    _measure_strata(stratum, example, sizes)
    inside = group[example] & 3 != Known.OUTSIDE

    def marks(slot: np.ndarray, slots: int, weight: np.ndarray) -> sparse.csr_array:
        entries = weight.astype(np.int64), slot, np.arange(strata + 1)
        return sparse.csr_array(entries, shape=(strata, slots))

    groups, which = np.unique(group[example], return_inverse=True)
    members = [marks(index[example], classes[f].slots, inside) for f, index in named.items()]
    totals = sparse.hstack([marks(which, len(groups), inside), *members], "csr").T
    starts = np.cumsum([0, *(one.slots for one in classes)])
    parts = []
    for f, one in enumerate(classes):
        if f in named:
            part = (totals @ marks(named[f][example], one.slots, sizes)).tocoo()
            row, slot, cells = part.row, part.col, part.data
        else:
            table = np.zeros((strata, one.slots), np.int64)
            _cross(stratum, *_slots(one, values[f]), table)
            part = totals @ table
            row, slot = np.nonzero(part)
            cells = part[row, slot]
        parts.append([row, slot + starts[f], cells])
    row, slot, cells = np.concatenate(parts, axis=1)
    by_group = np.zeros((len(groups), starts[-1]), np.int64)
    own = row < len(groups)
    by_group[row[own], slot[own]] = cells[own]
    named_slots = np.flatnonzero(
        np.repeat([f in named for f in range(len(classes))], np.diff(starts))
    )
    pairs = named_slots[row[~own] - len(groups)] * starts[-1] + slot[~own]
    return {
        "groups": groups.astype(np.int64),
        "by_group": by_group,
        "pairs": pairs,
        "by_pair": cells[~own],
    }


def _slots(classes: Classes, plane: np.ndarray | Packed) -> tuple[np.ndarray, np.ndarray]:
    """A list of slots, and the place in it of each cell's."""
    if isinstance(plane, Packed):
        return classes.index(plane.levels), plane.places
    places = classes.index(plane)
    places.flags.writeable = False
    return np.arange(classes.slots, dtype=np.uint16), places


def sum_by_key(keys: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each key once, rising, and the sum of its rows of `counts`."""
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    first = np.flatnonzero(np.diff(keys, prepend=keys[:1] - 1))
    return keys[first], np.add.reduceat(counts[order], first, dtype=np.int64)


def merge(parts: Iterable[ClassCounts]) -> ClassCounts:
    """Add up the counts of tiles, matching their groups and their pairs."""
    parts = iter(parts)
    total = next(parts)
    for part in parts:
        keyed = {}
        for keys, counts in (("groups", "by_group"), ("pairs", "by_pair")):
            both = (np.concatenate([total[name], part[name]]) for name in (keys, counts))
            keyed[keys], keyed[counts] = sum_by_key(*both)
        total = keyed | {name: total[name] + part[name] for name in total if name not in keyed}
    return total


def _strata(group: np.ndarray, indices: Iterable[tuple[np.ndarray, int]]) -> tuple[np.ndarray, int]:
    """A number from 0 up for each combination that occurs, and how many there are."""
    key, bound = group.astype(np.int64), int(group.max(initial=0)) + 1
    for index, slots in indices:
        if bound * slots >= 2**63:
            key, bound = pd.factorize(key)[0], len(key)
        key *= slots
        key += index
        bound *= slots
    stratum, found = pd.factorize(key, size_hint=1024)
    return stratum.astype(np.uint32), len(found)


@kernel
def _measure_strata(stratum: np.ndarray, example: np.ndarray, sizes: np.ndarray) -> None:
    for i in range(len(stratum)):
        example[stratum[i]] = i
        sizes[stratum[i]] += 1


@kernel
def _cross(stratum: np.ndarray, slots: np.ndarray, places: np.ndarray, table: np.ndarray) -> None:
    # Neighbours mostly meet the same counter, and would each wait for the last to be stored.
    half = len(stratum) // 2
    for i in range(np.uint64(half)):
        far = i + np.uint64(half)
        table[stratum[i], slots[places[i]]] += 1
        table[stratum[far], slots[places[far]]] += 1
    if len(stratum) % 2:
        table[stratum[-1], slots[places[-1]]] += 1
