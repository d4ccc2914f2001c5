import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm
from sklearn.metrics import roc_auc_score

from lsm_cloud.classing.zones import capture_edges, zones_of
from lsm_cloud.validation.scores import HeldOut, auc, fold_aucs, margin, resampled_aucs, roc_curve


def binormal(rng, count, gap, folds=5, blocks=40):
    label = np.arange(count) % 2
    block = rng.integers(blocks, size=count)
    score = rng.normal(size=count) + gap * label
    return HeldOut(score, label, np.ones(count), block % folds, block, np.arange(count))


@given(st.integers(0, 10_000), st.integers(1, 20))
def test_auc_with_weights_and_ties_is_scikit_learns(seed, levels):
    rng = np.random.default_rng(seed)
    label, score, weight = np.arange(60) % 2, rng.integers(levels, size=60), rng.uniform(0.1, 2, 60)
    held = HeldOut(score, label, weight, *np.zeros((3, 60)))
    assert auc(held) == pytest.approx(roc_auc_score(label, score, sample_weight=weight))


def test_the_roc_curve_of_two_normals_is_the_binormal_curve():
    false, true = roc_curve(binormal(np.random.default_rng(0), 200_000, gap=1))
    np.testing.assert_allclose(true[1:], norm.cdf(1 + norm.ppf(false[1:])), atol=0.01)


def test_the_interval_covers_the_true_auc_where_blocks_differ():
    covered = 0
    for seed in range(100):
        rng = np.random.default_rng(seed)
        held = binormal(rng, 1200, gap=1)
        held.score[held.label == 1] += rng.normal(0, 0.6, 40)[held.block[held.label == 1]]
        aucs = fold_aucs(held)
        truth = norm.cdf(1 / np.sqrt(2 + 0.6**2))
        covered += abs(aucs.mean() - truth) <= margin(aucs, resampled_aucs(held, seed), 40)
    assert 90 <= covered <= 99


def test_zones_hold_the_asked_shares_of_landslides():
    scores = np.random.default_rng(0).random(200).astype("float32")
    edges = capture_edges(scores, np.ones(200), [50, 25, 15, 7, 3])
    assert np.bincount(zones_of(scores, edges)).tolist() == [0, 6, 14, 30, 50, 100]


def test_a_cell_without_a_score_is_in_no_zone():
    edges = np.array([0.2, 0.4, 0.6, 0.8])
    assert zones_of(np.array([np.nan, 0, 0.4, 1]), edges).tolist() == [0, 1, 3, 5]
