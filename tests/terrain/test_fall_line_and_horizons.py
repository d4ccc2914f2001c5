import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lsm_cloud.factors.catalogue import find
from lsm_cloud.terrain.block import Block
from lsm_cloud.terrain.formulas import measure
from tests.terrain.arrays import window_factors

FALL_LINE = ["uphill_gradient", "downhill_gradient", "lower_side", "higher_side"]
HORIZONS = ["openness", "negative_openness", "steepest_rise", "steepest_fall"]
X, Y = np.meshgrid(np.arange(-120, 121, 10.0), np.arange(120, -121, -10.0))


def in_the_middle(heights, names):
    return [own[12, 12] for own in window_factors(heights, 10.0, names).values()]


@pytest.mark.parametrize("bearing", [0, 0.6, 2, 4])
def test_a_plane_rises_and_falls_by_its_gradient_and_is_level_and_open_across(bearing):
    heights = 0.5 * (X * np.sin(bearing) + Y * np.cos(bearing))
    assert_allclose(in_the_middle(heights, FALL_LINE), [0.5, 0.5, 0, 0], atol=1e-4)
    assert_allclose(in_the_middle(heights, HORIZONS[:2]), 90, atol=1e-3)


def test_a_gully_has_rising_sides_and_a_bend_parts_uphill_from_downhill():
    heights = 0.5 * Y + 0.002 * Y**2 + 0.2 * abs(X)
    assert_allclose(in_the_middle(heights, FALL_LINE), [0.54, 0.46, 0.2, 0.2], atol=1e-4)


def test_the_horizon_in_a_conical_pit_is_its_wall():
    heights = np.tan(np.radians(30)) * np.hypot(X, Y)
    assert_allclose(in_the_middle(heights, HORIZONS), [60, 120, 30, -30], atol=1e-3)


def test_a_grid_of_twice_the_scale_gives_the_gradient_on_the_ground():
    jacobian = np.multiply.outer([2, 0, 0, 2], np.ones(X.shape)).astype("float32")
    block = Block((0.5 * Y).astype("float32"), 8, 10.0, jacobian)
    factors = [find("uphill_gradient"), find("steepest_rise")]
    found = dict(measure(block, factors, np.zeros(block.shape, bool)))
    assert_allclose(found["uphill_gradient"], 1, atol=1e-4)
    assert_allclose(found["steepest_rise"], 45, atol=1e-3)


def test_a_piece_of_rough_ground_with_voids_has_the_values_of_the_whole():
    random = np.random.default_rng(0)
    heights = np.where(random.random((40, 40)) < 0.1, np.nan, random.normal(900, 9, (40, 40)))
    whole = window_factors(heights, 10.0, FALL_LINE + HORIZONS)
    for name, own in whole.items():
        assert_array_equal(
            window_factors(heights[7:, 3:], 10.0, [name])[name][5:, 5:], own[12:, 8:]
        )
