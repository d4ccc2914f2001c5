"""The Luquan study's two models, which weigh the factors' scaled information values."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from lsm_cloud.models.classifiers.bivariate import Bivariate, Weights, measure
from lsm_cloud.models.fitting.search import (
    Genes,
    Tuned,
    at_most,
    auc,
    evolve,
    inner_folds,
    side_by_side,
)
from lsm_cloud.models.fitting.sites import Sites

Fold = tuple[Sites, Sites]
Space = Mapping[str, Sequence[Any]]

# What the algorithm chooses from. It starts at the first value of each.
LOGISTIC: Space = {
    "C": (1, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 2, 5, 10),
    "l1_ratio": (0, 0.5, 1),
}
FOREST: Space = {
    "n_estimators": (100, 25, 50, 75, 150, 200),
    "max_depth": (12, 4, 6, 8, 10, 14, 16),
    "min_samples_leaf": (4, 1, 2, 8, 16, 32),
}


@dataclass(kw_only=True, eq=False, repr=False)
class _Genetic(Tuned, Bivariate):
    """A genetic algorithm tries `population` settings in each of `generations`.

    It scores them by their AUC on `cv` inner folds of at most `search_rows` rows, with the
    information values worked out anew in each fold.
    """

    _weigh = measure("information_value")

    population: int = 8
    generations: int = 4
    cv: int = 3
    search_rows: int | None = 2000
    n_classes: int = 8

    def _weights(self, sites: Sites) -> Weights:
        """Information values, from 0 for each factor's lowest to 1 for its highest."""
        weights = super()._weights(sites)
        scaled = [(own - own.min()) / (np.ptp(own) or 1) for own in weights.numbers]
        return replace(weights, numbers=scaled)

    def _valued(self, fold: Fold) -> Fold:
        """Both parts of a fold, as the information values of its training part."""
        weights = self._weights(fold[0])
        train, test = (replace(part, values=weights.table(part.values)) for part in fold)
        return train, test

    def _evolve(
        self, space: Space, fit: Callable[..., Any], sites: Sites, folds: slice = slice(None)
    ) -> dict[str, Any]:
        sample = at_most(sites, self.search_rows, self.random_state)
        inner = [self._valued(fold) for fold in inner_folds(sample, self.cv)[folds]]
        score = partial(_held_out_auc, partial(fit, seed=self.random_state), inner)

        def settings(genes: Genes) -> dict[str, Any]:
            return {key: space[key][gene] for key, gene in zip(space, genes, strict=True)}

        tried = evolve(
            lambda generation: side_by_side(score, [settings(genes) for genes in generation]),
            [len(values) for values in space.values()],
            (0,) * len(space),
            self.population,
            self.generations,
            self.random_state,
        )
        return {
            "params": [settings(genes) for genes in tried],
            "mean_test_score": np.array(list(tried.values())),
        }


def _held_out_auc(fit: Callable[..., Any], folds: list[Fold], settings: dict[str, Any]) -> float:
    scores = [
        auc(test, fit(train, **settings).predict_proba(test.values)[:, 1]) for train, test in folds
    ]
    return float(np.mean(scores))


def _logistic(sites: Sites, C: float, l1_ratio: float, seed: int | None) -> LogisticRegression:
    solver = "saga" if l1_ratio else "newton-cholesky"
    model = LogisticRegression(l1_ratio=l1_ratio, solver=solver, max_iter=10_000, tol=1e-3)
    # From scikit-learn 1.10 the penalty's strength is given as alpha.
    strength = {"alpha": 1 / C} if "alpha" in model.get_params() else {"C": C}
    model.set_params(random_state=seed or 0, **strength)
    # Centred columns converge sooner.
    centre = np.average(sites.values, axis=0, weights=sites.weight)
    model.fit(sites.values - centre, sites.label, sites.sample_weight)
    model.intercept_ -= model.coef_ @ centre
    return model


def _forest(sites: Sites, seed: int | None, **settings: Any) -> RandomForestClassifier:
    forest = RandomForestClassifier(random_state=seed or 0, **settings)
    return forest.fit(sites.values, sites.label, sites.sample_weight)


class GaLogistic(_Genetic):
    """Logistic regression on scaled information values, with an evolved penalty (GLR)."""

    def _search(self, sites: Sites) -> dict[str, Any]:
        return self._evolve(LOGISTIC, _logistic, sites)

    def _refit(self, sites: Sites) -> None:
        weights = self._weights(sites)
        valued = replace(sites, values=weights.table(sites.values))
        model = _logistic(valued, seed=self.random_state, **self.best_params_)
        self.coef_ = model.coef_
        self.weights_ = weights.times(model.coef_[0])
        self.slope_, self.intercept_ = 1.0, model.intercept_.item()


class GaForestIv(_Genetic):
    """Scaled information values, weighted by the Gini importance of an evolved forest (GWIV).

    The algorithm picks the forest's settings, and then which of its trees to keep. Forests being
    slow to grow, it holds out only the first of the `cv` folds. The forest itself maps nothing.
    """

    def _search(self, sites: Sites) -> dict[str, Any]:
        return self._evolve(FOREST, _forest, sites, slice(1))

    def _refit(self, sites: Sites) -> None:
        train, test = self._valued(inner_folds(sites, self.cv)[0])
        trees = _forest(train, self.random_state, **self.best_params_).estimators_
        votes = np.array([tree.predict_proba(test.values)[:, 1] for tree in trees])
        tried = evolve(
            lambda generation: [auc(test, np.array(kept) @ votes) for kept in generation],
            [2] * len(trees),
            (1,) * len(trees),
            2 * self.population,
            2 * self.generations,
            self.random_state,
        )
        self.kept_trees_ = np.array(max(tried, key=tried.__getitem__), bool)
        gini = self.kept_trees_ @ np.array([tree.feature_importances_ for tree in trees])
        # Too few sites for any tree to split leave the plain information value model.
        gini = gini if gini.any() else np.ones(len(gini))
        self.feature_importances_ = gini / gini.sum()
        self._link(self._weights(sites).times(self.feature_importances_), sites)
