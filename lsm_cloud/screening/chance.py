"""Which factors go with landslides more closely than the best of so many noises would."""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc

# About the chance that any factor of pure noise passes, shared among the factors (Bonferroni).
FALSE_ALARMS = 0.1
MOST_CATEGORIES = 32


def curve_terms(values: np.ndarray) -> np.ndarray:
    """A value and its square, as columns. The tails are clipped, lest a few rows decide."""
    clipped = np.clip(values, *np.quantile(values, [0.01, 0.99])).astype(float)
    standard = (clipped - clipped.mean()) / (clipped.std() or 1)
    return np.column_stack([standard, standard**2])


def class_terms(index: np.ndarray) -> np.ndarray:
    """A column that marks each of the commonest classes."""
    commonest = np.argsort(-np.bincount(index), kind="stable")[:MOST_CATEGORIES]
    return (index[:, None] == commonest).astype(float)


def beyond_chance(terms: Sequence[np.ndarray], label: np.ndarray) -> np.ndarray:
    """For each factor, whether its terms explain the labels in a linear model, by a score test.

    Each is tested alone, and then beside those that have passed, until no more do. So a factor
    that tells only in company, as relief may beside slope, is found too.
    """
    columns = np.column_stack([*terms, label])
    columns -= columns.mean(axis=0)
    products = columns.T @ columns
    owner = np.repeat([*range(len(terms)), -1], [*(one.shape[1] for one in terms), 1])
    passed = np.zeros(len(terms), bool)
    rounding = 1e-9 * len(label)

    def explained(left: np.ndarray, by: np.ndarray) -> np.ndarray:
        """Each column's share in each independent direction of the columns `by`."""
        variances, axes = np.linalg.eigh(left[np.ix_(by, by)])
        real = variances > rounding
        return left[:, by] @ axes[:, real] / np.sqrt(variances[real])

    while True:
        known = explained(products, np.isin(owner, np.flatnonzero(passed)))
        left, before = products - known @ known.T, passed.sum()
        variance = max(left[-1, -1], rounding) / max(len(label) - 1 - known.shape[1], 1)
        for factor in np.flatnonzero(~passed):
            gain = explained(left, owner == factor)[-1]
            chance = chdtrc(len(gain), gain @ gain / variance) if len(gain) else 1
            passed[factor] = chance < FALSE_ALARMS / len(terms)
        if passed.sum() == before:
            return passed
