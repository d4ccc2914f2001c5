from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lsm_cloud.classing.breaks import BREAKS, equal_breaks, natural_breaks, quantile_breaks


def squares_within(values, edges):
    group = np.searchsorted(edges, values)
    return sum(values[group == g].var() * (group == g).sum() for g in np.unique(group))


@given(st.lists(st.integers(-30, 30), min_size=6, max_size=13), st.integers(1, 5))
def test_no_other_cut_has_a_smaller_sum_of_squares(values, classes):
    values = np.array(values, float)
    levels = np.unique(values)
    cuts = combinations(levels[:-1], min(classes, len(levels)) - 1)
    least = min(squares_within(values, np.array(cut)) for cut in cuts)
    assert squares_within(values, natural_breaks(values, classes)) == pytest.approx(least)


@pytest.mark.parametrize("offset", [0, 8000])
def test_natural_breaks_are_jenkspys(offset):
    jenkspy = pytest.importorskip("jenkspy")
    values = np.random.default_rng(0).lognormal(size=1500)
    expected = np.array(jenkspy.jenks_breaks(values, 7)[1:-1])
    np.testing.assert_array_equal(natural_breaks(values + offset, 7), expected + offset)


@pytest.mark.parametrize("method", BREAKS.values())
def test_a_weight_counts_as_so_many_repeats(method):
    rng = np.random.default_rng(1)
    values, counts = rng.normal(size=200), rng.integers(0, 9, 200)
    np.testing.assert_array_equal(method(values, 5, counts), method(np.repeat(values, counts), 5))


@pytest.mark.parametrize("method", BREAKS.values())
@pytest.mark.parametrize("values", [[], [np.nan], [3, 3, np.nan]])
def test_a_constant_is_one_class(method, values):
    assert method(values, 5).size == 0


def test_quantiles_and_equal_intervals_of_a_ramp():
    assert quantile_breaks(np.arange(1, 21), 10).tolist() == list(range(2, 20, 2))
    assert equal_breaks([0, 1, 100], 4).tolist() == [25, 50, 75]


def test_a_value_that_most_cells_share_is_cut_off_from_the_rest():
    assert quantile_breaks([0] * 90 + list(range(1, 11)), 4).tolist() == [0]
    assert quantile_breaks(list(range(10)) + [10] * 90, 4).tolist() == [9]
