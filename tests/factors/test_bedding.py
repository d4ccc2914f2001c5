import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from lsm_cloud.factors.bedding import Readings
from lsm_cloud.factors.catalogue import CATALOGUE
from lsm_cloud.factors.formulas import slope_structure
from lsm_cloud.geo.grid import Grid, Window

# Cell centres lie on whole tens of metres.
GRID = Grid("", 10.0, -5.0, 5.0, Window(0, 0, 40, 33), 16)


def attitude(*readings, window=GRID.extent):
    return Readings.of(*np.array(readings, float).T).attitude(GRID, window)


@pytest.mark.parametrize(("dip", "direction"), [(5, 10), (40, 135), (60, 200), (89, 280)])
def test_one_reading_holds_everywhere(dip, direction):
    dips, directions = attitude((100, -100, dip, direction))
    assert_allclose(dips, dip, atol=1e-3)
    assert_allclose(directions, direction, atol=1e-3)


def test_beds_dip_north_between_readings_of_350_and_10():
    dip, direction = attitude((0, 0, 30, 350), (320, 0, 30, 10))
    assert (direction[0, 0], direction[0, 32]) == pytest.approx((350, 10), abs=1e-3)
    assert np.cos(np.radians(direction[0, 16])) == pytest.approx(1)
    assert np.tan(np.radians(dip[0, 16])) == pytest.approx(np.cos(np.radians(10)) / 3**0.5, 1e-4)


def test_beds_are_level_on_the_crest_of_an_open_fold():
    assert attitude((0, 0, 25, 270), (320, 0, 25, 90))[0][0, 16] == pytest.approx(0, abs=1e-3)


def test_beds_are_upright_between_steep_ones_that_lean_opposite_ways():
    assert attitude((0, 0, 85, 270), (320, 0, 85, 90))[0][0, 16] == pytest.approx(90, abs=1e-3)


@given(st.integers(0, 2**32 - 1), st.integers(1, 30))
def test_neither_the_window_nor_the_order_of_readings_shows(seed, count):
    random = np.random.default_rng(seed)
    readings = random.uniform([0, -4, 0, 0], [4, 0, 90, 360], (count, 4))
    readings[:, :2] = readings[:, :2].round() * 80
    part = Window(11, 5, 19, 21)
    whole, shuffled = attitude(*readings), attitude(*random.permutation(readings), window=part)
    assert np.isfinite(whole).all()
    for expected, found in zip(whole, shuffled, strict=True):
        assert_array_equal(found, expected[part.within(GRID.extent)])


@pytest.mark.parametrize(
    ("slope", "aspect", "dip", "direction", "name"),
    [
        (40, 350, 30, 10, "over-dip"),
        (20, 10, 30, 350, "under-dip"),
        (40, 45, 30, 0, "dip-oblique"),
        (40, 270, 30, 360, "transverse"),
        (40, 100, 30, 325, "anaclinal-oblique"),
        (40, 10, 30, 200, "anaclinal"),
        (0, np.nan, 30, 200, "level ground or beds"),
        (40, 10, 0, np.nan, "level ground or beds"),
        (40, 10, np.nan, 200, None),
        (40, 10, 30, np.nan, None),
        (np.nan, np.nan, 0, 200, None),
    ],
)
def test_slope_structure_follows_the_angle_between_slope_and_beds(
    slope, aspect, dip, direction, name
):
    angles = np.array([[slope], [aspect], [dip], [direction]], np.float32)
    (code,) = slope_structure(*angles, limits=(30, 60, 120, 150), level=2)
    assert CATALOGUE["slope_structure"].classes.get(code) == name
