"""Models that learn from every surveyed cell, batch by batch, through dask-ml."""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle, islice
from operator import getitem
from typing import Any, Self

import dask.array as da
import numpy as np
from distributed import Client
from scipy.spatial import cKDTree

from lsm_cloud.models.fit import Fit
from lsm_cloud.models.spec import naming
from lsm_cloud.store import Artefact
from lsm_cloud.validation.samples import Samples

# A small study's cells are gone through again, until a model has had this many batches.
FEWEST_BATCHES = 8
# Batches are read faster than they are learnt, so only this many are asked for at once.
BATCHES_AHEAD = 4
# A landslide cell that would outweigh more stable cells than this is repeated instead.
HEAVIEST = 4
# In cells. A bound on a distance that comes this close to the buffer decides nothing.
ROUNDING = 1e-6

# Cells are an int32 array with a column for each. Its rows are the cell's place, the nearest of the
# samples, its landslide (-1 for none), and from `VALUES` on the bits of its factors as float32.
ROW, COL, NEAREST, SITE, VALUES = range(5)


@dataclass(frozen=True)
class Shuffled:
    """The batches of either class, each as the names of its objects in the artefact."""

    artefact: Artefact
    stable: list[list[str]]
    landslides: list[list[str]]


def write_cells(artefact: Artefact, name: str, cells: np.ndarray) -> None:
    # Every fit reads them, and to unpack an archive of arrays takes as long as to learn it.
    artefact.write(f"{name}.int32", cells.astype("<i4", copy=False).tobytes())


def read_cells(artefact: Artefact, names: Sequence[str], factors: int) -> np.ndarray:
    parts = (artefact.store.view(artefact.name(f"{name}.int32")) for name in names)
    return np.hstack([np.frombuffer(part, "<i4").reshape(VALUES + factors, -1) for part in parts])


@dataclass(frozen=True)
class _FoldBuffer:
    """Keeps a fit from the cells around its test sites. Distances are in cells."""

    tested: cKDTree
    buffer: float
    places: np.ndarray
    """The samples' rows and columns."""
    clearance: np.ndarray
    """From each sample to the nearest test site. It is -inf in the held-out fold."""

    def passes(self, cells: np.ndarray) -> np.ndarray:
        """Tell which cells may be learnt. A cell is in the fold of its nearest sample."""
        down, across = self.places.take(cells[NEAREST], axis=1) - cells[ROW : COL + 1]
        gap, clearance = np.sqrt(down * down + across * across), self.clearance.take(cells[NEAREST])
        # No test site is nearer than that sample, and the triangle inequality settles most others.
        possible = clearance + gap > self.buffer - ROUNDING
        passed = possible & (np.maximum(clearance - gap, gap) > self.buffer + ROUNDING)
        doubt = np.flatnonzero(possible & ~passed)
        places, bound = cells[ROW : COL + 1, doubt].T, self.buffer + 1
        passed[doubt] = self.tested.query(places, distance_upper_bound=bound)[0] > self.buffer
        return passed


# The weight of a cell of each landslide, which is 0 if it may not be learnt, and a fold's buffer.
Selection = tuple[np.ndarray, _FoldBuffer | None]


def _selection(samples: Samples, shuffled: Artefact, fit: Fit) -> Selection:
    sizes = shuffled.read_arrays("sites")["cells"]
    weight = 1 / np.maximum(sizes, 1)
    if fit.split == "all":
        return weight, None
    table, (folds, buffer) = samples.table(), samples.folds_of(fit.split)
    train, test = samples.rows(fit.split, fit.fold)
    places, site, slid = table[["row", "col"]].to_numpy(float), table["site"], table["label"] == 1
    tested = cKDTree(places[test])
    clearance = tested.query(places)[0]
    # A split by chance or by date holds out no land, only its test sites. It cannot place a
    # landslide that was left out of the samples.
    learnt = np.full(len(sizes), buffer is not None)
    learnt[site[slid]] = False
    learnt[site[slid & train]] = True
    if buffer is not None:
        clearance[folds == fit.fold] = -np.inf
    cells = (buffer or 0) / samples.survey.grid.resolution
    return weight * learnt, _FoldBuffer(tested, cells, places.T.copy(), clearance)


def _batch(
    read: Callable[[list[str]], np.ndarray],
    names: list[str],
    columns: list[int],
    seed: list[int],
    selection: Selection,
) -> tuple[np.ndarray, np.ndarray]:
    """Read and shuffle a batch. The classes weigh the same, and stable weights are negative."""
    cells, (weight_of_site, buffer) = read(names), selection
    kept = np.flatnonzero(buffer.passes(cells)) if buffer else np.arange(cells.shape[1])
    site = cells[SITE, kept]
    calm, slides, weight = kept[site < 0], kept[site >= 0], weight_of_site[site[site >= 0]]
    slides, weight = slides[weight > 0], weight[weight > 0]
    if not (len(calm) and len(slides)):
        return np.empty((0, len(columns)), np.float32), np.empty(0)
    weight *= len(calm) / weight.sum()
    repeats = np.ceil(weight / HEAVIEST).astype(int)
    signed = np.concatenate([np.full(len(calm), -1), (weight / repeats).repeat(repeats)])
    order = np.random.default_rng(seed).permutation(len(signed))
    chosen = np.concatenate([calm, slides.repeat(repeats)])[order]
    block = np.empty((len(columns), len(chosen)), np.float32)
    for column, own in zip(columns, block, strict=True):
        # In its default mode, `take` would copy through a buffer.
        cells[VALUES + column].view(np.float32).take(chosen, out=own, mode="clip")
    return block.T, signed[order]


def _as_arrays(batches: list[tuple[Any, ...]], width: int) -> tuple[da.Array, da.Array]:
    """X and y, with a chunk from each task. `from_delayed` would double the scheduler's work."""
    both, X, y = (f"{part}-{uuid.uuid4().hex}" for part in ("batch", "X", "y"))
    graph: dict[Any, Any] = {}
    for index, task in enumerate(batches):
        graph[both, index] = task
        graph[X, index, 0], graph[y, index] = ((getitem, (both, index), part) for part in (0, 1))
    rows = (np.nan,) * len(batches)
    return da.Array(graph, X, (rows, (width,)), np.float32), da.Array(graph, y, (rows,), float)


class _Weighted:
    """Gives a model its weights, which travel as y because dask-ml batches only X and y."""

    def __init__(self, model: Any) -> None:
        self.model = model

    def partial_fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        if len(y):
            self.model.learn_shuffled(X, (y > 0).astype(int), np.abs(y))
        return self


def learn_every_cell(
    samples: Samples, shuffled: Shuffled, fit: Fit, client: Client, gather: Callable[..., Any]
) -> Any:
    """Fit a model to the batches. dask-ml chains their tasks, and `gather` waits for them."""
    # Few studies need dask-ml, which takes seconds to import. `Incremental` would compute this
    # same graph, but on whichever scheduler the whole process has.
    from dask_ml.wrappers import fit as chain

    spec = replace(fit.spec, constant=())
    columns = [list(samples.factors).index(name) for name in spec.features]
    read = partial(read_cells, shuffled.artefact, factors=len(samples.factors))
    selection = client.submit(
        partial(_selection, samples, shuffled.artefact, fit), key=f"buffer-{uuid.uuid4().hex}"
    )
    count = max(len(shuffled.stable), len(shuffled.landslides), FEWEST_BATCHES)
    pairs = zip(range(count), cycle(shuffled.stable), cycle(shuffled.landslides))
    # The samples go first: they span the whole fold, so they set its categories and scales.
    rows = samples.table()[samples.rows(fit.split, fit.fold)[0]]
    rows = rows.sample(frac=1, random_state=spec.seed)
    # Like every batch, they weigh the two classes equally.
    total = rows.groupby("label")["weight"].sum()
    weight = rows["weight"] * np.where(rows["label"], 1, total[1] / total[0])
    learner = _Weighted(spec.create(samples))
    with naming(spec):
        learner.model.partial_fit(rows[list(spec.features)], rows["label"], sample_weight=weight)
    while ahead := list(islice(pairs, BATCHES_AHEAD)):
        batches = [
            (partial(_batch, read, stable + slid, columns, [spec.seed, step]), selection)
            for step, stable, slid in ahead
        ]
        X, y = _as_arrays(batches, len(columns))
        learnt = chain(learner, X, y, compute=False, shuffle_blocks=False)
        (learner,) = gather([client.compute(learnt)])
    return learner.model
