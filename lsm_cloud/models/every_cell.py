"""Models that learn from every surveyed cell, batch by batch, through dask-ml."""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle, islice
from typing import Any, Self

import dask
import dask.array as da
import numpy as np
import pandas as pd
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

# Arrays with a row a cell: `values` (a column a factor), `place` (row and column), the `nearest`
# of the samples and the `gap` to it in cells. Landslide cells also have a `site` and a `weight`.
Cells = dict[str, np.ndarray]


@dataclass(frozen=True)
class Shuffled:
    """The batches of either class, each as the names of its objects in the artefact."""

    artefact: Artefact
    stable: list[list[str]]
    landslides: list[list[str]]


def read_cells(artefact: Artefact, names: Sequence[str]) -> Cells:
    parts = [artefact.read_arrays(name) for name in names]
    return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}


@dataclass(frozen=True)
class _FoldBuffer:
    """Keeps a fit from the cells around its test sites. Distances are in cells."""

    tested: cKDTree
    buffer: float
    clearance: np.ndarray
    """From each sample to the nearest test site."""
    held: np.ndarray
    """Whether each sample lies in the held-out fold."""
    learnt: np.ndarray
    """The sampled landslides that the fit learns from."""
    sampled: np.ndarray | None
    """All sampled landslides, if those left out of the samples may be learnt too."""

    def passes(self, cells: Cells) -> np.ndarray:
        """Tell which cells may be learnt. A cell is in the fold of its nearest sample."""
        nearest = cells["nearest"]
        passed = ~self.held[nearest]
        # By the triangle inequality, most cells are clear without a search of their own.
        doubt = passed & (self.clearance[nearest] - cells["gap"] <= self.buffer)
        bound = self.buffer + 1
        distance = self.tested.query(cells["place"][doubt], distance_upper_bound=bound)[0]
        passed[doubt] = distance > self.buffer
        if "site" in cells:
            site = cells["site"]
            unsampled = self.sampled is not None and ~np.isin(site, self.sampled)
            passed &= np.isin(site, self.learnt) | unsampled
        return passed


def _fold_buffer(samples: Samples, fit: Fit) -> _FoldBuffer | None:
    if fit.split == "all":
        return None
    table, (folds, buffer) = samples.table(), samples.folds_of(fit.split)
    train, test = samples.rows(fit.split, fit.fold)
    places, site, slid = table[["row", "col"]].to_numpy(), table["site"], table["label"] == 1
    tested = cKDTree(places[test])
    # A split by chance or by date holds out no land, only its test sites.
    spatial = buffer is not None
    return _FoldBuffer(
        tested,
        (buffer or 0) / samples.survey.grid.resolution,
        tested.query(places)[0],
        (folds == fit.fold) & spatial,
        np.unique(site[slid & train]),
        np.unique(site[slid]) if spatial else None,
    )


def _batch(
    artefact: Artefact,
    names: list[list[str]],
    columns: list[int],
    seed: list[int],
    buffer: _FoldBuffer | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Read and shuffle a batch. The classes weigh the same, and stable weights are negative."""
    stable, slid = (read_cells(artefact, own) for own in names)
    calm, slides = (
        np.flatnonzero(buffer.passes(cells)) if buffer else np.arange(len(cells["values"]))
        for cells in (stable, slid)
    )
    if not (len(calm) and len(slides)):
        return np.empty((0, len(columns)), np.float32), np.empty(0)
    weight = slid["weight"][slides] * (len(calm) / slid["weight"][slides].sum())
    repeats = np.ceil(weight / HEAVIEST).astype(int)
    rows = np.concatenate([calm, len(stable["values"]) + slides.repeat(repeats)])
    signed = np.concatenate([np.full(len(calm), -1), (weight / repeats).repeat(repeats)])
    order = np.random.default_rng(seed).permutation(len(rows))
    values = np.concatenate([stable["values"], slid["values"]]).take(rows[order], axis=0)
    return values[:, columns], signed[order]


@dataclass(eq=False)
class _Weighted:
    """Gives a model its weights, which travel as y because dask-ml batches only X and y."""

    model: Any
    features: tuple[str, ...]

    def partial_fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        if len(y):
            table = pd.DataFrame(X, columns=list(self.features), copy=False)
            self.model.partial_fit(table, (y > 0).astype(int), sample_weight=np.abs(y))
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
    buffer = client.submit(partial(_fold_buffer, samples, fit), key=f"buffer-{uuid.uuid4().hex}")
    count = max(len(shuffled.stable), len(shuffled.landslides), FEWEST_BATCHES)
    pairs = zip(range(count), cycle(shuffled.stable), cycle(shuffled.landslides))
    # The samples go first: they span the whole fold, so they set its categories and scales.
    rows = samples.table()[samples.rows(fit.split, fit.fold)[0]]
    rows = rows.sample(frac=1, random_state=spec.seed)
    # Like every batch, they weigh the two classes equally.
    total = rows.groupby("label")["weight"].sum()
    signed = rows["weight"] * np.where(rows["label"], 1, -total[1] / total[0])
    learner = _Weighted(spec.create(samples), spec.features)
    with naming(spec):
        learner.partial_fit(rows[list(spec.features)].to_numpy(), signed.to_numpy())
    while ahead := list(islice(pairs, BATCHES_AHEAD)):
        batches = [
            dask.delayed(partial(_batch, shuffled.artefact, names, columns, [spec.seed, step]))(
                buffer
            )
            for step, *names in ahead
        ]
        X = [da.from_delayed(b[0], (np.nan, len(columns)), np.float32) for b in batches]
        y = [da.from_delayed(b[1], (np.nan,), float) for b in batches]
        learnt = chain(learner, *map(da.concatenate, (X, y)), compute=False, shuffle_blocks=False)
        (learner,) = gather([client.compute(learnt)])
    return learner.model
