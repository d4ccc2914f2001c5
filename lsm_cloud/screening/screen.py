"""Rankings and the search for factor sets, on a plain table."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from distributed import Client
from numpy.typing import ArrayLike

from lsm_cloud import models
from lsm_cloud.classing.columns import Columns
from lsm_cloud.errors import InputError, unknown
from lsm_cloud.screening import defaults
from lsm_cloud.screening.clients import mapper_of
from lsm_cloud.screening.rankings import Ranker
from lsm_cloud.screening.search import Core, compare_sets, core_set
from lsm_cloud.screening.statistics import describe, read_labels, read_table
from lsm_cloud.screening.trials import Experiment, SubsetEvaluator


class Screen:
    """Ranks the factors in a table by what they say about landslides, and compares sets of them.

    Parameters
    ----------
    X
        A row a site and a column a factor. A row with a missing value counts in the class tables
        only.
    y
        1 for a landslide and 0 for a stable site.
    folds
        Each row's fold, such as a region or a group of spatial blocks. Only `kappa`, `compare` and
        `core` need it.
    categorical
        The names or indices of the columns that hold classes, as in `describe`.
    circular
        Those of the columns that hold directions in degrees.
    classes
        The `method`, `count` and `edges` of `describe`.
    model
        The name, for `lsm_cloud.models.create`, of the model that sets are tried with.
    parameters
        That model's parameters.
    max_rows
        The most rows that each of its fits learns from.
    neighbours
        The nearest hits and misses of each row in Relief-F.
    seed
        The seed of every random draw.
    client
        A dask client whose workers make the fits and Relief-F. By default none is used.

    Examples
    --------
    >>> X = pd.DataFrame({"noise": [1, 2, 1, 2], "slope": [5, 10, 30, 35]})
    >>> Screen(X, [0, 0, 1, 1]).rankings(["frequency_ratio"])["factor"].tolist()
    ['slope', 'noise']
    """

    def __init__(
        self,
        X: pd.DataFrame,
        y: ArrayLike,
        folds: ArrayLike | None = None,
        *,
        categorical: Columns = None,
        circular: Columns = None,
        classes: Mapping[str, Any] | None = None,
        model: str = "svm",
        parameters: Mapping[str, Any] | None = None,
        max_rows: int = defaults.MAX_ROWS,
        neighbours: int = defaults.NEIGHBOURS,
        seed: int = 0,
        client: Client | None = None,
    ) -> None:
        table, kinds, _ = read_table(X, categorical, circular)
        table = table.reset_index(drop=True)
        label = read_labels(y, len(table))
        fold = np.zeros_like(label) if folds is None else _read_folds(folds, len(table))
        self.statistics = describe(
            X, label, categorical=categorical, circular=circular, folds=fold, **(classes or {})
        )
        complete = np.isfinite(table[[n for n in kinds if kinds[n] != "circular"]]).all(axis=1)
        drawn = np.random.default_rng(seed).random(len(table))
        rows = pd.DataFrame({"label": label, "fold": fold, "block": fold, "hash": drawn})
        rows = rows.assign(weight=1.0, site=-1, train=complete, test=complete)

        def create(factors: tuple[str, ...]) -> Any:
            settings = {
                f"{kind}_features": [i for i, name in enumerate(factors) if kinds[name] == kind]
                for kind in ("categorical", "circular")
            }
            return models.create(model, **{**settings, "random_state": seed, **(parameters or {})})

        self._experiment = Experiment(table, rows, partial(np.not_equal, fold), create, max_rows)
        mapper = mapper_of(client)
        evaluator = SubsetEvaluator(
            self._experiment, partial(mapper, self._experiment.score), mapper
        )
        self._ranker = Ranker(self.statistics, evaluator, tuple(table), neighbours, seed)

    def rankings(self, methods: Sequence[str] = defaults.RANKINGS) -> pd.DataFrame:
        """Rank the factors: a row each, in order of consensus, with each method's score and rank.

        Parameters
        ----------
        methods
            Any of `frequency_ratio`, `index_of_entropy`, `value_entropy`, `weights_of_evidence`,
            `relieff` and `kappa`.
        """
        self._require_folds(2 if "kappa" in methods else 1)
        return self._ranker.rank(methods)

    def compare(
        self,
        methods: Sequence[str] = defaults.SEARCHED,
        sizes: Sequence[int] = defaults.SIZES,
        groups: Mapping[str, Sequence[str]] | None = None,
        zone_edges: Sequence[float] = defaults.ZONE_EDGES,
    ) -> pd.DataFrame:
        """Score sets of factors on held-out folds. The set of all factors is always one of them.

        Parameters
        ----------
        methods
            The rankings whose best factors are tried.
        sizes
            The numbers of best factors to try.
        groups
            Further sets of factors, by name.
        zone_edges
            The scores between the five zones whose precision is compared.
        """
        self._require_folds(2 + ("kappa" in methods))
        table = self._experiment.table
        for name in (name for group in (groups or {}).values() for name in group):
            if name not in table:
                raise InputError(f"groups: {unknown('column', name, map(str, table))}")
        prevalence = self._experiment.rows["label"].mean()
        return compare_sets(self._ranker, methods, sizes, groups or {}, zone_edges, prevalence)[0]

    def core(
        self,
        methods: Sequence[str] = (*defaults.RANKINGS, "relieff"),
        margin: float = defaults.MARGIN,
    ) -> Core:
        """Find the fewest factors whose AUC on held-out folds is close to the best.

        Parameters
        ----------
        methods
            The rankings whose consensus orders the factors.
        margin
            How far the AUC may fall short of the best.
        """
        self._require_folds(3 + ("kappa" in methods))
        return core_set(self._ranker, methods, margin)

    def _require_folds(self, count: int) -> None:
        rows = self._experiment.rows
        both = rows[rows["test"]].groupby("fold")["label"].nunique().eq(2).sum()
        if both < max(count, len(self._experiment.folds)):
            raise InputError(
                f"This needs {count} or more `folds` that each hold complete rows of both classes, "
                f"but {both} of the {len(self._experiment.folds)} do."
            )


def _read_folds(folds: ArrayLike, rows: int) -> np.ndarray:
    fold, names = pd.factorize(pd.Series(np.asarray(folds)), sort=True)
    if len(fold) != rows or fold.min() < 0 or len(names) > defaults.MOST_FOLDS:
        raise InputError(
            f"`folds` needs one of at most {defaults.MOST_FOLDS} names for each of {rows:,} rows."
        )
    return fold
