"""Models that learn from every surveyed cell, batch by batch, through dask-ml's Incremental."""

from __future__ import annotations

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import dask
import dask.array as da
import numpy as np
import pandas as pd
from dask_ml.wrappers import Incremental
from scipy.spatial import cKDTree
from sklearn.base import BaseEstimator, clone

from lsm_cloud.pipeline.candidates import own_client, waiting
from lsm_cloud.pipeline.fits import Fit, fold_rows, folds_of, naming, sample_table
from lsm_cloud.pipeline.job import Job
from lsm_cloud.pipeline.samples import Samples
from lsm_cloud.pipeline.shuffled import Cells, Shuffled, read_cells, shuffle
from lsm_cloud.store import Artefact

# A small study's cells are gone through again, until a model has had this many batches.
FEWEST_BATCHES = 8
# Batches are read faster than they are learnt, so only this many are asked for at once.
BATCHES_AHEAD = 4
# A lost worker costs a fit no more than this many batches.
BATCHES_PER_TASK = 256
# A landslide cell that would outweigh more stable cells than this is repeated instead.
HEAVIEST = 4


@dataclass(frozen=True)
class _Fence:
    """What keeps a fit from the ground that it is scored on. Distances are in cells."""

    tested: cKDTree
    buffer: float
    clearance: np.ndarray
    """From each sample to the nearest test site."""
    held: np.ndarray
    """Whether each sample lies in the held-out ground."""
    learnt: np.ndarray
    """The sampled landslides that the fit learns from."""
    sampled: np.ndarray | None
    """All sampled landslides, if those left out of the samples may be learnt too."""

    def passes(self, cells: Cells) -> np.ndarray:
        """A cell is in the fold of its nearest sample, and keeps the buffer from test sites."""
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


def _fence(samples: Samples, fit: Fit) -> _Fence | None:
    if fit.split == "all":
        return None
    table, (folds, buffer) = sample_table(samples.artefact), folds_of(samples, fit.split)
    train, test = fold_rows(samples, fit.split, fit.fold)
    places, site, slid = table[["row", "col"]].to_numpy(), table["site"], table["label"] == 1
    tested = cKDTree(places[test])
    # A split by chance or by date holds out no ground, only its test sites.
    spatial = buffer is not None
    return _Fence(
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
    fence: _Fence | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Shuffled rows, and their weights: negative for stable cells, and as much for each class."""
    stable, slid = (read_cells(artefact, own) for own in names)
    ground, slides = (
        np.flatnonzero(fence.passes(cells)) if fence else np.arange(len(cells["values"]))
        for cells in (stable, slid)
    )
    if not (len(ground) and len(slides)):
        return np.empty((0, len(columns)), np.float32), np.empty(0)
    weight = slid["weight"][slides] * (len(ground) / slid["weight"][slides].sum())
    repeats = np.ceil(weight / HEAVIEST).astype(int)
    rows = np.concatenate([ground, len(stable["values"]) + slides.repeat(repeats)])
    signed = np.concatenate([np.full(len(ground), -1), (weight / repeats).repeat(repeats)])
    order = np.random.default_rng(seed).permutation(len(rows))
    values = np.concatenate([stable["values"], slid["values"]]).take(rows[order], axis=0)
    return values[:, columns], signed[order]


class _Weighted(BaseEstimator):
    """Incremental hands on only X and y by the batch, so the weights travel as y."""

    def __init__(self, model: Any, features: tuple[str, ...]) -> None:
        self.model = model
        self.features = features

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.model = clone(self.model)
        return self.partial_fit(X, y)

    def partial_fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        if len(y):
            table = pd.DataFrame(X, columns=list(self.features), copy=False)
            self.model.partial_fit(table, (y > 0).astype(int), sample_weight=np.abs(y))
        return self


def _first_learner(samples: Samples, fit: Fit) -> Incremental:
    recipe = replace(fit.recipe, constant=())
    # The samples go first: they span the whole fold, so they set its categories and scales.
    rows = sample_table(samples.artefact)[fold_rows(samples, fit.split, fit.fold)[0]]
    rows = rows.sample(frac=1, random_state=recipe.seed)
    # Like every batch, they weigh the two classes equally.
    total = rows.groupby("label")["weight"].sum()
    signed = rows["weight"] * np.where(rows["label"], 1, -total[1] / total[0])
    # Incremental insists on a scorer, though nothing here calls one.
    learner = Incremental(
        _Weighted(recipe.create(samples), recipe.features), scoring="accuracy", shuffle_blocks=False
    )
    with naming(recipe):
        learner.partial_fit(rows[list(recipe.features)].to_numpy(), signed.to_numpy())
    return learner


def _learn(
    samples: Samples, shuffled: Shuffled, steps: range, task: tuple[Fit, Incremental | None]
) -> Incremental:
    """A task that takes a fit through these batches, which other tasks read and learn from."""
    fit, learner = task[0], task[1] or _first_learner(samples, task[0])
    columns = [list(samples.factors).index(name) for name in fit.recipe.features]
    # Incremental computes on the current client.
    with waiting(), own_client() as client, client.as_current():
        fence = client.submit(partial(_fence, samples, fit), key=f"fence-{uuid.uuid4().hex}")

        def batch(step: int) -> Any:
            names = [own[step % len(own)] for own in (shuffled.stable, shuffled.landslides)]
            seed = [fit.recipe.seed, step]
            return dask.delayed(partial(_batch, shuffled.artefact, names, columns, seed))(fence)

        for start in range(0, len(steps), BATCHES_AHEAD):
            batches = list(map(batch, steps[start : start + BATCHES_AHEAD]))
            X = [da.from_delayed(b[0], (np.nan, len(columns)), np.float32) for b in batches]
            y = [da.from_delayed(b[1], (np.nan,), float) for b in batches]
            learner.partial_fit(da.concatenate(X), da.concatenate(y))
    return learner


def learn_every_cell(job: Job, samples: Samples, fits: Sequence[Fit]) -> dict[str, Any]:
    """The fitted model of each, by its artefact's key. The fits run side by side."""
    shuffled = shuffle(job, samples, fits[0].recipe.seed)
    steps = range(max(len(shuffled.stable), len(shuffled.landslides), FEWEST_BATCHES))
    learners: list[Any] = [None] * len(fits)
    for start in steps[::BATCHES_PER_TASK]:
        learn = partial(_learn, samples, shuffled, steps[start : start + BATCHES_PER_TASK])
        learners = list(job.runner.map("every cell", learn, list(zip(fits, learners, strict=True))))
    return {
        fit.artefact.key: learner.estimator_.model
        for fit, learner in zip(fits, learners, strict=True)
    }
