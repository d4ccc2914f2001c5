"""The AUC's interval on generated ground, with the folds and buffers that a study gets."""

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter

from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.validation.scores import Scored
from lsm_cloud.validation.splits import held_out, spatial_split, with_folds

SIZE = 256
GRID = Grid("EPSG:32633", 25.0, 490_000.0, 5_150_000.0, Window(0, 0, SIZE, SIZE), 256)


def field(rng, width):
    values = gaussian_filter(rng.normal(size=(SIZE, SIZE)), width, mode="wrap").ravel()
    return (values - values.mean()) / values.std()


def true_auc(score, chance):
    slid = chance[np.argsort(score)]
    stable = 1 - slid
    return slid @ (np.cumsum(stable) - stable / 2) / (slid.sum() * stable.sum())


def covers(seed):
    """200 landslides follow two factors, and cluster by a cause that no factor shows."""
    rng = np.random.default_rng(seed)
    factors = np.column_stack([field(rng, 3) for _ in range(3)])
    chance = np.exp(factors @ [1, 0.5, 0] + 1.2 * field(rng, 10))
    chance = (200 * chance / chance.sum()).clip(max=0.9)
    low, truth, high = interval_of(rng, factors, chance, seed)
    return low <= truth <= high, high - low


def interval_of(rng, factors, chance, seed):
    """The limits of a linear score's AUC, and its true value between them."""
    slid = rng.random(SIZE**2) < chance
    cell = np.r_[np.flatnonzero(slid), rng.choice(np.flatnonzero(~slid), 4000, replace=False)]
    table = pd.DataFrame({"row": cell // SIZE, "col": cell % SIZE, "label": slid[cell] * 1})
    label, tested = slid[cell], np.arange(len(cell)) % 4 > 0
    site = np.where(label, table.index, -1)
    table = table.assign(site=site, weight=1.0, train=label | ~tested, test=label | tested)
    table, folds = with_folds(table, GRID, 5, seed, None, None)
    parts, truths = [], []
    for fold in range(5):
        train, test = spatial_split(table, fold, folds.buffer)
        means = [factors[cell[train & own]].mean(axis=0) for own in (label, ~label)]
        score = factors @ (means[0] - means[1])
        parts.append((np.flatnonzero(test), score[cell[test]], np.full(test.sum(), fold)))
        truths.append(true_auc(score, chance))
    held = held_out(table, *map(np.concatenate, zip(*parts, strict=True)))
    _, low, high = Scored.of(held, seed).interval()
    return low, np.mean(truths), high


def test_the_interval_covers_the_auc_of_the_known_probability():
    covered, width = np.mean([covers(seed) for seed in range(40)], axis=0)
    assert covered >= 0.875
    assert width < 0.11


def test_clusters_that_follow_no_factor_seldom_claim_skill():
    """Fifteen clusters and smooth factors, so that a chance likeness is easy to learn."""
    claims = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        factors = np.column_stack([field(rng, 8) for _ in range(8)])
        centres = np.zeros((SIZE, SIZE))
        centres[tuple(rng.integers(SIZE, size=(2, 15)))] = 1
        chance = gaussian_filter(centres, 5, mode="wrap").ravel()
        claims += (
            interval_of(rng, factors, (300 * chance / chance.sum()).clip(max=0.9), seed)[0] > 0.5
        )
    assert claims <= 4
