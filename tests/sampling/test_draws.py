import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, stats

from lsm_cloud.sampling.draws import Cell, Draw, cell_hashes, draw_cells, mark_landslides


def test_hashes_are_uniform_and_unrelated_to_their_neighbours_and_other_draws():
    rows, cols = np.indices((300, 300)).reshape(2, -1)
    hashes = cell_hashes(rows, cols, 0, Draw.TEST)
    assert stats.kstest(hashes, "uniform").pvalue > 0.01
    others = [
        cell_hashes(rows + 1, cols, 0, Draw.TEST),
        cell_hashes(rows, cols + 1, 0, Draw.TEST),
        cell_hashes(rows, cols, 1, Draw.TEST),
        cell_hashes(rows, cols, 0, Draw.TRAINING),
    ]
    assert np.abs(np.corrcoef(hashes, others)[0, 1:]).max() < 0.015


def test_the_sites_to_learn_from_lie_evenly_and_take_no_seed():
    first, second = (
        draw_cells(np.ones((400, 400), bool), 0, 0, 0.04, n, Draw.TRAINING) for n in (0, 1)
    )
    np.testing.assert_array_equal(first, second)
    counts = np.bincount(first // 400 // 50 * 8 + first % 400 // 50)
    # Chance would give these squares of 100 sites a deviation of 10.
    assert abs(counts.mean() - 100) < 1 and counts.std() < 4


@given(st.integers(0, 39), st.integers(0, 39))
def test_a_window_draws_the_cells_that_the_whole_grid_draws(row, col):
    whole = np.zeros(1600, bool)
    whole[draw_cells(np.ones((40, 40), bool), 0, 0, 0.3, 7, Draw.TEST)] = True
    part = draw_cells(np.ones((40 - row, 40 - col), bool), row, col, 0.3, 7, Draw.TEST)
    np.testing.assert_array_equal(part, np.flatnonzero(whole.reshape(40, 40)[row:, col:]))


@given(st.integers(0, 1000), st.sampled_from([0.0, 1.5, 2.0, 5.0, 7.3]))
def test_the_buffer_is_scipys_distance_and_counts_landslides_beyond_the_tile(seed, radius):
    slid = np.random.default_rng(seed).random((50, 50)) < 0.01
    rows, cols = np.nonzero(slid)
    state = np.full((30, 30), Cell.STABLE, np.uint8)
    mark_landslides(state, rows - 10, cols - 10, radius)
    near = ndimage.distance_transform_edt(~slid)[10:40, 10:40] <= radius
    np.testing.assert_array_equal(state == Cell.BESIDE, near)
