"""The dense sample of the default model, and what a fold may learn of it."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import cKDTree

from lsm_cloud.config.study import StudyConfig
from lsm_cloud.inputs.steps.wiring import read_inputs
from lsm_cloud.sampling import dense
from lsm_cloud.validation import fixed_blocks
from lsm_cloud.validation.steps import sample


def test_a_landslide_weighs_as_the_root_of_its_size_and_a_point_shares_with_its_neighbours():
    size = np.array([1, 4, 9])
    cells = pd.DataFrame({"site": np.repeat([0, 1, 2], size)})
    rows = dense.weighted_by_size(cells, pd.DataFrame({"site": np.repeat([0, 1, 2], 4)}), size)
    weights = rows.groupby("site")["weight"].agg(list).tolist()
    assert weights == [[1 / 4, *[1 / 16] * 4], [1 / 2] * 2, [1 / 2] * 3]


@pytest.fixture
def samples_of(small, new_job):
    def drawn(**sampling):
        own = StudyConfig.model_validate(small | {"sampling": sampling})
        _, ground, layers, sites, _ = read_inputs(own.dem, own.grid, own.layers, own.inventory, int)
        return new_job().need(sample(ground, sites, layers, own.sampling, own.validation, 0))

    return drawn


def test_a_fold_learns_no_dense_row_of_its_own_landslides_or_within_its_buffer(samples_of):
    samples = samples_of()
    everything = samples.dense_rows("all", 0)
    assert np.count_nonzero(everything["label"] == 0) == 160 * 160 // 10
    np.testing.assert_allclose(everything.groupby("label")["weight"].sum(), 150)
    for fold in range(samples.folds):
        learnt = samples.dense_rows("fold", fold)
        tested = samples.table().query(f"test and fold == {fold}")
        assert set(learnt["site"]) & set(tested["site"]) == {-1}
        assert cKDTree(tested[["x", "y"]]).query(learnt[["x", "y"]])[0].min() > samples.buffer


def test_given_settings_of_the_sampling_hold_for_the_default_model_too(samples_of):
    samples, columns = samples_of(stable_ratio=2, cells_per_landslide=3), ["row", "col", "weight"]
    np.testing.assert_array_equal(samples.dense()[columns], samples.table().query("train")[columns])


def test_a_fixed_fold_holds_a_fifth_of_the_ground_and_has_a_buffer_of_a_third_of_a_block():
    places = np.indices((80, 80)).reshape(2, -1).T
    fold = fixed_blocks.fold_of(places, 16)
    assert np.bincount(fold).tolist() == [1280] * 5
    gap = cKDTree(places[fold == 0]).query(places, p=np.inf)[0]
    inner = ((places >= 5) & (places < 75)).all(axis=1)
    np.testing.assert_array_equal(fixed_blocks.clear_of(0, places, 16)[inner], gap[inner] > 5)
