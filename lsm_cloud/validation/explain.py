"""What a fitted model leans on, found by changing one factor at a time."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from lsm_cloud.validation.scores import HeldOut, auc

# Gives the score of each row of a table of factors.
Predict = Callable[[pd.DataFrame], np.ndarray]

PERMUTED_PER_CLASS = 600
RESPONSE_ROWS = 120
RESPONSE_POINTS = 15
MOST_RESPONSE_CLASSES = 40


def permutation_importance(
    predict: Predict, factors: pd.DataFrame, held: HeldOut, seed: int
) -> np.ndarray:
    """The AUC that held-out sites lose when each factor in turn is shuffled among them."""
    rng = np.random.default_rng(seed)
    rows = np.concatenate(
        [rng.permutation(np.flatnonzero(held.label == c))[:PERMUTED_PER_CLASS] for c in (0, 1)]
    )
    held, values = held.where(rows), factors.to_numpy()[rows]
    count = values.shape[1]
    shuffled = np.tile(values, (count, 1, 1))
    for index in range(count):
        shuffled[index, :, index] = rng.permutation(values[:, index])
    scores = predict(pd.DataFrame(shuffled.reshape(-1, count), columns=factors.columns))
    return auc(held) - np.array([auc(replace(held, score=s)) for s in scores.reshape(count, -1)])


def response_curves(
    predict: Predict, background: pd.DataFrame, categorical: Collection[str]
) -> pd.DataFrame:
    """Partial dependence: the mean score with one factor set to each of some values."""
    rows = background.iloc[:: -(-len(background) // RESPONSE_ROWS)]
    points: list[tuple[str, float]] = []
    for name in background:
        if name in categorical:
            values = background[name].value_counts().index[:MOST_RESPONSE_CLASSES]
        else:
            values = background[name].quantile(np.linspace(0.01, 0.99, RESPONSE_POINTS)).dropna()
        points += [(name, value) for value in np.unique(values)]
    varied = np.tile(rows.to_numpy(), (len(points), 1, 1))
    for block, (name, value) in zip(varied, points, strict=True):
        block[:, background.columns.get_loc(name)] = value
    scores = predict(
        pd.DataFrame(varied.reshape(-1, background.shape[1]), columns=background.columns)
    )
    curves = pd.DataFrame(points, columns=["factor", "value"])
    return curves.assign(score=scores.reshape(len(points), -1).mean(axis=1))


def typical(
    table: pd.DataFrame, categorical: Collection[str], circular: Collection[str]
) -> dict[str, float]:
    """Each factor's median, a category's commonest class, and no direction."""
    return {
        name: np.nan
        if name in circular
        else float(column.mode().iloc[0] if name in categorical else column.median())
        for name, column in table.items()
    }


def main_factor(
    predict: Callable[[np.ndarray], np.ndarray], usual: Sequence[float], values: np.ndarray
) -> np.ndarray:
    """Find the factor that raises the score most, for each cell of `values` (factor, cell).

    That is the one whose `usual` value would lower it most, counted from 1; 0 if none would.
    `predict` may overwrite what it is given.
    """
    lowest = predict(values.copy())
    main = np.zeros(len(lowest), np.float32)
    for index, value in enumerate(usual):
        changed = values.copy()
        changed[index] = value
        without = predict(changed)
        main[without < lowest] = index + 1
        np.minimum(lowest, without, out=lowest)
    return main
