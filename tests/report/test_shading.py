import numpy as np
import pytest

from lsm_cloud.report.shading import LEVEL, greys_of, hillshade, shaded, shades_in, shades_of
from lsm_cloud.report.style import WARM

SHADES = np.arange(1, 2 * LEVEL)


def plane(degrees):
    """The middle of a plane of 10 m cells that dips so far to the north-west."""
    down, across = np.indices((3, 3), "float32") * 10 * np.sqrt(0.5, dtype="float32")
    return hillshade((down + across) * np.tan(np.radians(degrees)), 10)[1, 1]


def in_lab(rgb):
    """sRGB as CIELAB under D65, by IEC 61966-2-1 and CIE 15."""
    own = np.asarray(rgb) / 255
    linear = np.where(own > 0.04045, ((own + 0.055) / 1.055) ** 2.4, own / 12.92)
    matrix = np.array(
        [[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]]
    )
    x, y, z = np.cbrt(linear @ matrix.T / matrix.sum(axis=1)).T
    return np.array([116 * y - 16, 500 * (x - y), 200 * (y - z)]).T


def test_the_light_is_the_sine_of_the_doubled_slope_towards_the_north_west():
    for degrees in (-40, 0, 10, 45):
        assert plane(degrees) == pytest.approx(np.sin(np.arctan(2 * np.tan(np.radians(degrees)))))


def test_sunlit_slopes_differ_and_only_ground_with_no_height_is_white():
    greys = greys_of(shades_of(np.array([*map(plane, [0, 15, 30, 45, 89]), np.nan]))).astype(int)
    assert (np.diff(greys) > 0).all()
    assert greys[-2] <= 230
    assert greys[-1] == 255
    assert shades_in(greys_of(np.arange(2 * LEVEL))).tolist() == list(range(2 * LEVEL))


@pytest.mark.parametrize("zone", range(5))
def test_in_any_shade_a_zone_is_far_nearer_its_own_colour_than_anothers(zone):
    legend = np.array([list(bytes.fromhex(hue[1:])) for hue in WARM])
    lit = shaded(np.full(len(SHADES), zone + 1), WARM, greys_of(SHADES))
    assert lit[LEVEL - 1].tolist() == legend[zone].tolist()
    gaps = np.linalg.norm(in_lab(lit)[:, None] - in_lab(legend), axis=2)
    assert (1.5 * gaps[:, zone] < np.delete(gaps, zone, axis=1).min(axis=1)).all()
    # Olive is a yellow that has lost its lightness.
    assert np.abs(in_lab(lit)[:, 0] - in_lab(legend)[zone, 0]).max() < 8
