"""The training table as a model receives it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import StandardScaler

Fold = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Sites:
    """Rows of `values` with a label (1 is a landslide), a weight and perhaps a spatial block.

    `categorical` and `circular` are masks of the columns.
    """

    values: np.ndarray
    label: np.ndarray
    weight: np.ndarray
    groups: np.ndarray | None
    categorical: np.ndarray
    circular: np.ndarray

    @property
    def sample_weight(self) -> np.ndarray | None:
        """The weights for scikit-learn, whose fits are quicker with None than with ones."""
        return None if (self.weight == 1).all() else self.weight

    def scaler(self, table: np.ndarray) -> StandardScaler:
        """What standardises a table of these sites. A constant column keeps its scale."""
        # Its weighted variance may round below zero, whose root scikit-learn takes and discards.
        with np.errstate(invalid="ignore"):
            return StandardScaler().fit(table, sample_weight=self.sample_weight)

    def take(self, rows: np.ndarray) -> Self:
        """Some of the sites."""
        groups = None if self.groups is None else self.groups[rows]
        return replace(
            self,
            values=self.values[rows],
            label=self.label[rows],
            weight=self.weight[rows],
            groups=groups,
        )

    def folds(self, count: int) -> list[Fold]:
        """Up to `count` pairs of training and test rows, or none if a class has a single row.

        Blocks stay whole where there are enough of them for every fold to train on both classes.
        """
        if self.groups is not None:
            block = np.unique(self.groups, return_inverse=True)[1]
            landslides = np.bincount(block, self.weight * self.label)
            # Dealt out like cards, richest first, so that folds get similar shares of landslides.
            fold = np.argsort(np.argsort(-landslides, kind="stable"))[block] % count
            folds = [
                (np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in np.unique(fold)
            ]
            if all(len(np.unique(self.label[train])) == 2 for train, _ in folds):
                return folds
        count = min(count, np.bincount(self.label).min())
        return list(StratifiedKFold(count).split(self.label, self.label)) if count > 1 else []
