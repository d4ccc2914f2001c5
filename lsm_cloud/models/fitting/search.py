"""Choosing settings inside the training rows: by a grid, or by a genetic algorithm."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from lsm_cloud.errors import InputError
from lsm_cloud.models.base import Classifier
from lsm_cloud.models.fitting.sites import Sites
from lsm_cloud.threads import one_thread

Genes = tuple[int, ...]

# Like `map`: how trials are run. They run one after another, unless a run lends its cluster.
_map: ContextVar[Callable[..., Iterable[Any]]] = ContextVar("map", default=map)

# PyGAD logs every error before it raises it.
_SILENT = logging.Logger(__name__, logging.CRITICAL)


@contextmanager
def trials_on(mapper: Callable[..., Iterable[Any]]) -> Iterator[None]:
    """Have this thread's searches run their trials through a function like `map`."""
    token = _map.set(mapper)
    try:
        yield
    finally:
        _map.reset(token)


def side_by_side(trial: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    """Give the result of a trial for each item. Both may be sent to other machines."""
    return list(_map.get()(partial(_on_one_thread, trial), items))


def _on_one_thread(trial: Callable[[Any], Any], item: Any) -> Any:
    with one_thread():
        return trial(item)


class Tuned(Classifier):
    """A model that searches for its parameters, and is then fitted with the best."""

    @property
    def tunes(self) -> bool:
        return True

    def _search(self, sites: Sites) -> dict[str, Any]:
        """Give the `params` that were tried `side_by_side`, and the `mean_test_score` of each."""
        raise NotImplementedError

    def _refit(self, sites: Sites) -> None:
        """Learn from the sites with `best_params_`."""
        raise NotImplementedError

    def _fit(self, sites: Sites) -> None:
        self.best_params_: dict[str, Any] = {}
        if self.tunes:
            self.cv_results_ = tried = self._search(sites)
            best = np.argmax(scores := tried["mean_test_score"])
            self.best_params_, self.best_score_ = tried["params"][best], float(scores[best])
        # The last fit is the largest, so it too runs where the trials do.
        self.__dict__.update(side_by_side(self._refitted, [sites])[0])

    def _refitted(self, sites: Sites) -> dict[str, Any]:
        self._refit(sites)
        return self.__dict__


def at_most(sites: Sites, rows: int | None, seed: int | None) -> Sites:
    """A seeded draw of the sites, in which each class keeps its total weight.

    The rarer class is thinned only once it would be more than half of the draw.
    """
    if rows is None or len(sites.label) <= rows:
        return sites
    if rows < 2:
        raise InputError(f"a sample of {rows} rows cannot hold both classes. Allow more.")
    random = np.random.default_rng(seed or 0)
    members = sorted((np.flatnonzero(sites.label == label) for label in (0, 1)), key=len)
    rare = min(len(members[0]), rows // 2)
    drawn = [
        random.choice(own, size, replace=False)
        for own, size in zip(members, (rare, rows - rare), strict=True)
    ]
    sample = sites.take(np.sort(np.concatenate(drawn)))
    before, after = (np.bincount(part.label, part.weight) for part in (sites, sample))
    sample.weight[:] *= (before / after)[sample.label] * after.sum() / before.sum()
    return sample


def inner_folds(sites: Sites, count: int) -> list[tuple[Sites, Sites]]:
    """Training and test sites that each hold both classes, with spatial blocks kept whole.

    Where too few sites allow no such fold, a trial is scored on what it learnt from.
    """
    if count < 2:
        raise InputError(f"cv is {count}. Give 2 or more folds.")
    folds = [(sites.take(train), sites.take(test)) for train, test in sites.folds(count)]
    return [fold for fold in folds if np.ptp(fold[1].label)] or [(sites, sites)]


def auc(sites: Sites, score: np.ndarray) -> float:
    return float(roc_auc_score(sites.label, score, sample_weight=sites.sample_weight))


def evolve(
    score: Callable[[Sequence[Genes]], Sequence[float]],
    choices: Sequence[int],
    first: Genes,
    population: int,
    generations: int,
    seed: int | None,
) -> dict[Genes, float]:
    """Every individual that PyGAD's algorithm tried, with its AUC, in the order of trying.

    Gene i is a number below `choices[i]`. `score` gets each generation's new individuals at once.
    The first generation is `first` and random others; then come tournaments, uniform crossover,
    about one mutation a child, and the best one's survival.
    """
    from pygad import GA

    if population < 4 or generations < 1:
        raise InputError(
            f"population is {population} and generations is {generations}. "
            "Give at least 4 and at least 1."
        )
    tried: dict[Genes, float] = {}

    def fitness(_: GA, individuals: np.ndarray, places: list[int]) -> list[float]:
        wanted = [tuple(genes) for genes in individuals.tolist()]
        new = [genes for genes in dict.fromkeys(wanted) if genes not in tried]
        tried.update(zip(new, score(new), strict=True))
        return [tried[genes] for genes in wanted]

    others = np.random.default_rng(seed or 0).integers(choices, size=(population - 1, len(choices)))
    GA(
        num_generations=generations,
        num_parents_mating=population // 2,
        fitness_func=fitness,
        fitness_batch_size=population,
        initial_population=[list(first), *others.tolist()],
        gene_type=int,
        gene_space=[list(range(count)) for count in choices],
        parent_selection_type="tournament",
        K_tournament=2,
        crossover_type="uniform",
        mutation_probability=1 / len(choices),
        keep_elitism=1,
        stop_criteria="reach_1",
        random_seed=seed or 0,
        suppress_warnings=True,
        logger=_SILENT,
    ).run()
    return tried
