"""Categories and compass directions as numbers that any model can use."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lsm_cloud.kernel import kernel
from lsm_cloud.models.fitting.sites import Sites

# Each category starts with this many sites of each class, so that a rare one stays near neutral.
PRIOR_SITES = 5.0
FOLDS = 10


@dataclass(frozen=True)
class Encoding:
    """A category becomes its log odds of a landslide, less those of all sites.

    That is 0 for a category unseen in training, and does not depend on the codes. A direction
    becomes its sine, with its cosine as a further column at the end; both are 0 on flat ground.
    """

    evidence: dict[int, tuple[np.ndarray, np.ndarray]]
    circular: np.ndarray

    @classmethod
    def fit(cls, sites: Sites) -> tuple[Self, np.ndarray]:
        """The encoding, and the table (site, column) to learn from.

        In that table a site's category has the log odds that the other blocks give it. Its own
        label would otherwise make any layer with many categories look like a good predictor.
        """
        encoding, block = cls._of_all(sites)
        if categorical := list(encoding.evidence):
            # Without blocks, rows take turns, since a table may well be sorted by category.
            groups = np.arange(len(sites.label)) % FOLDS if sites.groups is None else sites.groups
            for train, test in replace(sites, groups=groups).folds(FOLDS):
                for j in categorical:
                    held_out = sites.values[test, j]
                    look_up(held_out, *_evidence(sites, j, train))
                    block[j, test] = held_out
        return encoding, block.T

    @classmethod
    def fit_by_block(cls, sites: Sites) -> tuple[Self, np.ndarray]:
        """As `fit`, but each block is left out alone, so nothing hangs on a deal into folds."""
        if sites.groups is None or not sites.categorical.any():
            return cls.fit(sites)
        group = np.unique(sites.groups, return_inverse=True)[1]
        if not all(np.ptp(group[sites.label == label]) for label in (0, 1)):
            return cls.fit(sites)
        encoding, block = cls._of_all(sites)
        weights = sites.weight * [1 - sites.label, sites.label]
        totals = np.array([each.sum() - np.bincount(group, each)[group] for each in weights])
        for j in encoding.evidence:
            code = np.unique(sites.values[:, j], return_inverse=True)[1]
            pair = np.unique(code * (group.max() + 1) + group, return_inverse=True)[1]
            elsewhere = [np.bincount(code, w)[code] - np.bincount(pair, w)[pair] for w in weights]
            stable, slides = totals.min(axis=0) / totals * elsewhere + PRIOR_SITES
            block[j] = np.log(slides / stable)
        return encoding, block.T

    @classmethod
    def _of_all(cls, sites: Sites) -> tuple[Self, np.ndarray]:
        categorical = np.flatnonzero(sites.categorical).tolist()
        evidence = {j: _evidence(sites, j, slice(None)) for j in categorical}
        encoding = cls(evidence, np.flatnonzero(sites.circular))
        return encoding, encoding.apply(np.array(sites.values.T, order="C"))

    def apply(self, block: np.ndarray) -> np.ndarray:
        """A block (factor, site) as (column, site). The block itself is overwritten."""
        for index, (codes, log_odds) in self.evidence.items():
            look_up(block[index], codes, log_odds)
        if not len(self.circular):
            return block
        angle = block[self.circular] * (np.pi / 180)
        sloping = np.isfinite(angle)
        angle[~sloping] = 0
        block[self.circular] = np.sin(angle)
        return np.concatenate([block, np.cos(angle) * sloping])


def _evidence(sites: Sites, column: int, rows: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
    """The sorted codes in these rows of a column, and the log odds of each."""
    codes, category = np.unique(sites.values[rows, column], return_inverse=True)
    weights = sites.weight[rows] * [1 - sites.label[rows], sites.label[rows]]
    # The commoner class is scaled down to the rarer, which is what limits the evidence.
    totals = weights.sum(axis=1, keepdims=True)
    stable, slides = (np.bincount(category, each) for each in weights * totals.min() / totals)
    return codes.astype(float), np.log((slides + PRIOR_SITES) / (stable + PRIOR_SITES))


@kernel
def look_up(values: np.ndarray, codes: np.ndarray, table: np.ndarray) -> None:
    """Replace each of the sorted `codes` by its entry in `table`, and any other value by 0."""
    at = 0
    for i in range(len(values)):
        # Neighbouring cells mostly share a category, which saves the search.
        if codes[at] != values[i]:
            at, size = 0, len(codes)
            while size > 1:
                half = size // 2
                at += half * (codes[at + half] <= values[i])
                size -= half
        values[i] = table[at] if codes[at] == values[i] else 0
