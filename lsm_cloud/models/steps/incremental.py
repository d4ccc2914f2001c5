"""Models that learn from every surveyed cell, batch by batch, through dask-ml's Incremental."""

from __future__ import annotations

import uuid
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle, islice
from typing import Any, Self

import dask
import dask.array as da
import numpy as np
import pandas as pd
from dask_ml.wrappers import Incremental
from distributed import Client, futures_of
from scipy.spatial import cKDTree
from sklearn.base import BaseEstimator, clone

from lsm_cloud.engine.job import Job
from lsm_cloud.engine.runner import Runner, cluster_failures
from lsm_cloud.models.steps.fits import Fit, fold_rows, folds_of, naming, sample_table
from lsm_cloud.models.steps.shuffled import Cells, Shuffled, read_cells, shuffle
from lsm_cloud.store import Artefact
from lsm_cloud.validation.steps import Samples

# A small study's cells are gone through again, until a model has had this many batches.
FEWEST_BATCHES = 8
# Batches are read faster than they are learnt, so only this many are asked for at once.
BATCHES_AHEAD = 4
# A landslide cell that would outweigh more stable cells than this is repeated instead.
HEAVIEST = 4
SECONDS_BEFORE_DOUBT = 5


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


def _stream(client: Client, samples: Samples, shuffled: Shuffled, fit: Fit) -> Any:
    recipe = replace(fit.recipe, constant=())
    columns = [list(samples.factors).index(name) for name in recipe.features]
    fence = client.submit(partial(_fence, samples, fit), key=f"fence-{uuid.uuid4().hex}")
    count = max(len(shuffled.stable), len(shuffled.landslides), FEWEST_BATCHES)
    pairs = zip(range(count), cycle(shuffled.stable), cycle(shuffled.landslides))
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
    while ahead := list(islice(pairs, BATCHES_AHEAD)):
        batches = [
            dask.delayed(partial(_batch, shuffled.artefact, names, columns, [recipe.seed, step]))(
                fence
            )
            for step, *names in ahead
        ]
        X = [da.from_delayed(b[0], (np.nan, len(columns)), np.float32) for b in batches]
        y = [da.from_delayed(b[1], (np.nan,), float) for b in batches]
        learner.partial_fit(da.concatenate(X), da.concatenate(y))
    return learner.estimator_.model


def _compute(runner: Runner, graph: Any, keys: Any, **options: Any) -> Any:
    """As a client's `get`, which would wait without limit on a cluster that has no workers."""
    futures = runner.client.get(graph, keys, sync=False, **options)
    for future in futures_of(futures):
        while not future.done():
            try:
                future.exception(SECONDS_BEFORE_DOUBT)
            except TimeoutError:
                list(runner.map("waiting for a worker", int, [0]))
    return runner.client.gather(futures)


def learn_every_cell(job: Job, samples: Samples, fits: Sequence[Fit]) -> dict[str, Any]:
    """The fitted model of each, by its artefact's key. The fits run side by side."""
    shuffled, runner = shuffle(job, samples, fits[0].recipe.seed), job.runner
    models: dict[str, Any] = {}
    with (
        cluster_failures("every cell"),
        dask.config.set(scheduler=partial(_compute, runner)),
        ThreadPoolExecutor(max(sum(runner.client.nthreads().values()), 1)) as pool,
    ):
        runner.progress("every cell", 0, len(fits))
        learnt = pool.map(partial(_stream, runner.client, samples, shuffled), fits)
        for fit, model in zip(fits, learnt, strict=True):
            models[fit.artefact.key] = model
            runner.progress("every cell", len(models), len(fits))
    return models
