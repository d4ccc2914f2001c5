import numpy as np
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from lsm_cloud.factors.catalogue import CATALOGUE
from lsm_cloud.terrain.formulas import FORMULAS
from tests.terrain.arrays import window_factors

SIZE = 10.0
CURVATURES = [name for name in FORMULAS if name.endswith("_curvature")]
seeds = st.integers(0, 2**32 - 1)


def factor(heights, name, size=SIZE):
    return window_factors(heights, size, [name])[name]


def coordinates(half, size=SIZE):
    """Metres east and north of the middle cell."""
    steps = np.arange(-half, half + 1) * size
    return np.meshgrid(steps, -steps)


def quadric(p, q, r=0.0, s=0.0, t=0.0, half=12):
    x, y = coordinates(half)
    return p * x + q * y + r * x * x / 2 + s * x * y + t * y * y / 2


def rough(seed, base=0.0):
    """Heights in 64ths of a metre, which float32 holds at any altitude, with voids and a flat."""
    random = np.random.default_rng(seed)
    heights = base + np.round(random.normal(0, 4, (23, 31)) * 64) / 64
    heights[3:9, 4:12] = base
    heights[random.random(heights.shape) < 0.1] = np.nan
    return heights


def neighbours(values, radius, disc=False):
    """Every cell's window, along a last axis."""
    padded = np.pad(values, radius, constant_values=np.nan)
    x, y = coordinates(radius, 1)
    keep = (x * x + y * y <= radius**2) | (not disc)
    return sliding_window_view(padded, keep.shape)[..., keep]


@pytest.mark.parametrize("scale", ["", "_2", "_5", "_70m"])
@pytest.mark.parametrize(("dip", "bearing"), [(1, 0), (30, 90), (45, 180), (60, 270), (85, 200)])
def test_slope_and_aspect_of_a_plane_are_its_dip_even_at_edges_and_voids(dip, bearing, scale):
    fall = np.tan(np.radians(dip))
    heights = quadric(-fall * np.sin(np.radians(bearing)), -fall * np.cos(np.radians(bearing)))
    heights[8:13, 5:9] = np.nan
    valid = np.isfinite(heights)
    assert_allclose(factor(heights, f"slope{scale}")[valid], dip, atol=1e-3)
    turn = (factor(heights, f"aspect{scale}")[valid] - bearing + 180) % 360 - 180
    assert_allclose(turn, 0, atol=1e-3)
    assert_allclose(factor(heights, f"general_curvature{scale}")[valid], 0, atol=1e-5)


def test_slope_and_aspect_match_the_arctangent_all_round_the_compass():
    x, y = coordinates(150, 1)
    bowl = (x * x + y * y) / 64
    inner = np.s_[1:-1, 1:-1]
    slope = np.degrees(np.arctan(np.hypot(x, y) / 32))
    aspect = np.where(slope > 0, np.degrees(np.arctan2(-x, -y)) % 360, np.nan)
    assert_allclose(factor(bowl, "slope", 1)[inner], slope[inner], atol=2e-5)
    assert_allclose(factor(bowl, "aspect", 1)[inner], aspect[inner], atol=5e-5)


def test_aspect_a_hair_west_of_north_stays_under_360():
    heights = np.array([[0, -1e3, 0], [0, 0, 1e-6], [0, 1e3, 0]])
    assert factor(heights, "aspect")[1, 1] == 0


@pytest.mark.parametrize("scale", ["", "_2", "_3", "_8"])
def test_curvatures_of_a_quadric_are_the_textbook_values(scale):
    heights = quadric(0.3, 0.2, r=-0.004, s=0.0015, t=-0.001)
    least, greatest = np.linalg.eigvalsh([[0.004, -0.0015], [-0.0015, 0.001]])
    expected = {
        "profile": 1.40884e-3,
        "plan": 9.17389e-3,
        "tangential": 3.11162e-3,
        "general": 0.005,
        "total": 2.15e-5,
        "longitudinal": 1.69231e-3,
        "cross_sectional": 3.30769e-3,
        "minimal": least,
        "maximal": greatest,
    }
    for name, value in expected.items():
        assert factor(heights, f"{name}_curvature{scale}")[12, 12] == pytest.approx(value, 1e-4)


def test_flow_that_circles_clockwise_has_a_curvature_of_one_over_its_radius():
    x, y = coordinates(5)
    spiral_ramp = 100 * np.arctan2(y, x + 500)
    assert factor(spiral_ramp, "flow_line_curvature")[5, 5] == pytest.approx(1 / 500, 1e-3)


def test_plan_curvature_of_a_cone_is_one_over_the_distance_to_its_axis():
    x, y = coordinates(5)
    cone = -0.5 * np.hypot(x + 300, y + 400)
    assert factor(cone, "plan_curvature")[5, 5] == pytest.approx(1 / 500, 1e-2)


def test_slope_and_curvatures_match_ecuadors_published_rasters(data):
    with rasterio.open(data / "ecuador/dem.tif") as dem:
        heights = dem.read(1, masked=True).filled(np.nan)
    with rasterio.open(data / "ecuador/ta.tif") as published:
        slope, plan, profile = published.read([1, 2, 3])
    inner = ndimage.binary_erosion(np.isfinite(heights), np.ones((3, 3)))
    assert_allclose(factor(heights, "slope")[inner], slope[inner], atol=2e-5)
    assert_allclose(factor(heights, "plan_curvature")[inner], plan[inner], 1e-5, 1e-6)
    assert_allclose(factor(heights, "profile_curvature")[inner], profile[inner], atol=1e-7)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@given(seeds, st.integers(1, 12), st.sampled_from([-400.0, 0.0, 8000.0]))
def test_window_statistics_are_those_of_the_valid_cells_at_any_altitude(seed, radius, base):
    heights = rough(seed, base)
    around = neighbours(heights, radius)
    others = np.maximum(np.isfinite(around).sum(-1) - 1, 1)
    slopes = neighbours(factor(heights, "slope").astype(float), radius)
    expected = {
        "tpi": heights - np.nanmean(neighbours(heights, radius, disc=True), -1),
        "tri": np.sqrt(8 * np.nansum((around - heights[..., None]) ** 2, -1) / others),
        "roughness": np.nanstd(around, -1),
        "mean_slope": np.nanmean(slopes, -1),
        "slope_deviation": np.nanstd(slopes, -1),
    }
    for name, values in expected.items():
        assert_allclose(factor(heights, f"{name}_{radius}"), values + 0 * heights, atol=5e-5)


@pytest.mark.parametrize(
    ("radius", "diamond"), [(1, 2), (2, 4), (3, 4), (6, 8), (12, 16), (40, 56)]
)
def test_relief_is_the_range_of_the_valid_cells_in_an_octagon(radius, diamond):
    heights = np.tile(rough(radius, 8000), (3, 2)) + np.random.default_rng(0).integers(99, size=62)
    x, y = coordinates(radius, 1)
    around = neighbours(heights, radius)[..., (abs(x) + abs(y) <= diamond).ravel()]
    expected = np.fmax.reduce(around, -1) - np.fmin.reduce(around, -1)
    assert_array_equal(factor(heights, f"relief_{radius}"), expected + 0 * heights)


def test_relief_around_a_lone_peak_is_nearly_a_disc():
    heights = np.pad([[1.0]], 45)
    distance, raised = np.hypot(*coordinates(45, 1)), factor(heights, "relief_40") == 1
    assert raised[distance <= 39].all() and not raised[distance > 44].any()


def test_the_widest_window_across_the_highest_cliff_does_not_overflow():
    heights = np.zeros((1001, 1001))
    heights[:, 500:] = 2800
    heights[500, 500] = 8800
    expected = np.sqrt(8 * ((heights - 8800) ** 2).sum() / (heights.size - 1))
    assert factor(heights, "tri_500")[500, 500] == pytest.approx(expected, 1e-6)


@pytest.mark.parametrize(("radius", "relief"), [(50, 2500), (120, 8000), (9, 3e5)])
def test_a_disc_whose_sum_passes_32_bits_is_still_exact(radius, relief):
    heights = np.random.default_rng(0).integers(relief, size=(2 * radius + 3,) * 2) - 400.0
    heights[0, 0] = np.nan
    disc = np.hypot(*coordinates(radius + 1, 1)) <= radius
    expected = heights[radius + 1, radius + 1] - heights[disc].mean()
    assert factor(heights, f"tpi_{radius}")[radius + 1, radius + 1] == np.float32(expected)


def test_tri_is_the_root_of_the_sum_over_eight_neighbours():
    assert factor(quadric(0.3, 0), "tri")[5, 5] == pytest.approx(np.sqrt(6 * 3**2))


@given(seeds, st.integers(1, 6))
def test_texture_and_convexity_are_shares_of_flagged_cells(seed, radius):
    heights = np.random.default_rng(seed).integers(0, 6, (20, 24)).astype(float)
    flags = {
        "texture": abs(heights - ndimage.median_filter(heights, 3)) > 1,
        "convexity": ndimage.laplace(heights) < 0,
    }
    inner = np.s_[radius + 1 : -radius - 1, radius + 1 : -radius - 1]
    for name, flagged in flags.items():
        share = neighbours(100.0 * flagged, radius, disc=True).mean(-1)
        assert_allclose(factor(heights, f"{name}_{radius}")[inner], share[inner], atol=1e-4)


def test_convergence_is_100_on_a_peak_minus_100_in_a_pit_and_0_on_a_plane():
    cone = np.hypot(*coordinates(2))
    assert factor(-cone, "convergence_index")[2, 2] == pytest.approx(100)
    assert factor(cone, "convergence_index")[2, 2] == pytest.approx(-100)
    assert_allclose(factor(quadric(0.3, -0.1), "convergence_index")[1:-1], 0, atol=1e-3)


@given(seeds)
def test_convergence_is_the_mean_angle_of_four_blocks_to_the_cell(seed):
    heights = np.random.default_rng(seed).normal(size=(3, 3))
    turns = []
    for row, col in np.ndindex(2, 2):
        (nw, ne), (sw, se) = heights[row : row + 2, col : col + 2]
        downhill = complex(nw + sw - ne - se, sw + se - nw - ne)
        turns.append(abs(np.angle(downhill / complex(0.5 - col, row - 0.5), deg=True)))
    expected = (np.mean(turns) - 90) * 100 / 90
    assert factor(heights, "convergence_index")[1, 1] == pytest.approx(expected, abs=1e-2)


def test_surface_area_of_a_60_degree_slope_is_twice_the_cells():
    assert_allclose(factor(quadric(0, np.sqrt(3)), "surface_area"), 2 * SIZE**2, rtol=1e-5)


@pytest.mark.parametrize(
    ("bearing", "name"),
    [
        (0, "north"),
        (22, "north"),
        (23, "northeast"),
        (200, "south"),
        (337, "northwest"),
        (338, "north"),
    ],
)
def test_aspect_classes_are_the_nearest_points_of_the_compass(bearing, name):
    heights = quadric(-np.sin(np.radians(bearing)), -np.cos(np.radians(bearing)))
    assert CATALOGUE["aspect_class"].classes[factor(heights, "aspect_class")[5, 5]] == name


def test_slope_forms_are_named_for_the_bend_down_and_across_the_slope():
    shapes = {"concave": 0.001, "straight": 0.0004, "convex": -0.001}
    for down, r in shapes.items():
        for across, t in shapes.items():
            code = factor(quadric(0.2, 0, r=r, t=t), "slope_form")[12, 12]
            assert CATALOGUE["slope_form"].classes[code] == f"{down} down, {across} across"


def test_a_lake_is_level_and_straight_and_has_no_aspect():
    scaled = ["slope_3", "aspect_3", "plan_curvature_3"]
    factors = window_factors(np.full((9, 9), 4321.987), SIZE, [*FORMULAS, *scaled])
    for name in [*CURVATURES, "slope", "slope_3", "plan_curvature_3", "tpi", "tri", "roughness"]:
        assert_array_equal(factors[name], 0, err_msg=name)
    assert np.isnan(factors["aspect"]).all() and np.isnan(factors["aspect_3"]).all()
    assert CATALOGUE["aspect_class"].classes[factors["aspect_class"][4, 4]] == "flat"
    assert_array_equal(factors["slope_form"], 5)


@given(seeds, st.floats(0, 0.98))
def test_valid_ground_is_never_blanked_and_voids_always_are(seed, share):
    heights = rough(seed)
    heights[np.random.default_rng(seed).random(heights.shape) < share] = np.nan
    names = [name for name in FORMULAS if name != "aspect"]
    names += [f"{name}_{r}" for name in names if CATALOGUE[name].radius for r in (2, 7)]
    for name, values in window_factors(heights, SIZE, names).items():
        assert values.dtype == np.float32
        assert_array_equal(np.isfinite(values), np.isfinite(heights), err_msg=name)


def test_a_factor_is_the_same_alone_and_among_others():
    names = [
        "relief_9",
        "relief_1",
        "relief_2",
        "relief_3",
        "relief_4",
        "slope_6",
        "plan_curvature_3",
        "tpi_2",
        "texture_1",
    ]
    for name, values in window_factors(rough(0), SIZE, names).items():
        assert_array_equal(values, factor(rough(0), name))
