import threading
from dataclasses import replace

import numpy as np
import pytest
import rasterio
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from lsm_cloud.engine.evaluation import Evaluation
from lsm_cloud.engine.runner import Runner
from lsm_cloud.errors import InputError
from lsm_cloud.geo.grid import Window
from lsm_cloud.hydrology.entries import ENTRIES
from lsm_cloud.hydrology.settings import DrainageSettings
from lsm_cloud.hydrology.steps import borders, rounds
from lsm_cloud.hydrology.steps.factors import drainage_factor
from lsm_cloud.inputs.ground import Ground
from lsm_cloud.store import Raster, ReadOnlyError, Store
from tests.conftest import ground_of, stored
from tests.hydrology import plain
from tests.terrain.arrays import window_factors

NAMES = [entry.name for entry in ENTRIES]
CELL = 100  # m²
SMALL_STREAMS = DrainageSettings(channel_km2=20 * CELL / 1e6, main_stream_km2=100 * CELL / 1e6)


class Serial(Runner):
    """Spares thousands of tiny tiles the cluster. It runs them backward, and can be killed."""

    lives = np.inf
    turn = threading.Lock()

    def map(self, label, function, items):
        results = []
        for item in items[::-1]:
            with self.turn:
                if self.tasks_run.total() >= self.lives:
                    raise KeyboardInterrupt
                results.append(function(item))
                self.tasks_run[label] += 1
        yield from results[::-1]


@pytest.fixture(scope="module", autouse=True)
def _tight_borders():
    """So that a few small tiles need nested groups and many rounds, as a country does."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(borders, "GROUP", 2)
        patch.setattr(rounds, "OVERLAP", 3)
        yield


@pytest.fixture(scope="module")
def serial_job(new_job):
    return lambda: Evaluation(new_job().store, Serial()).job()


def derive(job, ground, names, drainage):
    return job.need({name: drainage_factor(ground, name, drainage) for name in names})


def read(job, ground, names, drainage=SMALL_STREAMS):
    rasters = derive(job, ground, names, drainage)
    return {name: raster.read(ground.grid.extent) for name, raster in rasters.items()}


@pytest.fixture(scope="module")
def factors(serial_job):
    def factors(heights, names, tile=1024, drainage=SMALL_STREAMS):
        job = serial_job()
        return read(job, ground_of(job, heights, tile), names, drainage)

    return factors


def rough_ground(seed, shape=(45, 52)):
    """Whole metres, with terraces, lakes, inner voids and a ragged edge."""
    rng = np.random.default_rng(seed)

    def noise(cells):
        values = ndimage.gaussian_filter(rng.normal(size=shape), cells)
        return values / values.std()

    heights = np.round(100 + rng.choice([1, 4, 15]) * noise(5) + 0.7 * noise(1)).astype("float32")
    heights[noise(2) > 1.5] = np.nan
    return heights


def valley(height=60, width=41, top=200.0):
    """A V that falls 1 m a row to the south, and 3 m a column to its middle."""
    rows, cols = np.indices((height, width))
    return (top - rows + 3 * abs(cols - width // 2)).astype("float32")


@settings(max_examples=5)
@given(seed=st.integers(0, 10**6), tile=st.integers(11, 30))
def test_every_factor_is_the_same_to_the_bit_for_any_tile_size(factors, seed, tile):
    heights = rough_ground(seed)
    whole, tiled = factors(heights, NAMES), factors(heights, NAMES, tile)
    for name in NAMES:
        assert tiled[name].tobytes() == whole[name].tobytes(), name
        assert (np.isfinite(whole[name]) == np.isfinite(heights)).all(), name


@settings(max_examples=12)
@given(seed=st.integers(0, 10**6), tile=st.integers(4, 9))
def test_fill_and_d8_equal_the_plain_ones_on_tiles_smaller_than_lakes(factors, seed, tile):
    heights = rough_ground(seed, (23, 26))
    ours = factors(heights, ["filled_elevation", "d8_catchment_area"], tile)
    known, valid = plain.Drainage(heights, 20), np.isfinite(heights)
    assert (ours["filled_elevation"] == known.array(known.z))[valid].all()
    assert (ours["d8_catchment_area"] == CELL * known.array(known.cells))[valid].all()


@pytest.mark.parametrize("seed", range(3))
def test_every_factor_equals_its_plain_whole_array_version(factors, seed):
    heights = rough_ground(seed)
    known, valid = plain.Drainage(heights, 20), np.isfinite(heights)
    z, ones, cells = known.array(known.z), dict.fromkeys(known.z, 1.0), known.array(known.cells)
    window = window_factors(heights, 10, ["slope", "aspect"])
    degrees = np.nan_to_num(window["slope"])
    slope, aspect = np.radians(degrees.astype(float)), np.radians(np.nan_to_num(window["aspect"]))
    width = 10 * (abs(np.sin(aspect)) + abs(np.cos(aspect)))
    spread = known.spread(ones)
    specific = CELL * spread / width
    twi = np.log(specific / np.maximum(np.tan(slope), 0.001))
    above = known.above_channels()
    depth = known.spread(known.z) / spread - z
    low = 1 - above / above[valid].max()
    wet = np.log1p(twi - twi[valid].min()) / np.log1p(np.ptp(twi[valid]))
    highest = known.carry(known.z, lambda mine, his, *_: max(mine, his))
    largest = np.nanmax(cells)
    river, main = cells >= min(20, largest / 8), cells >= min(100, largest / 2)

    def longest(goes_on):
        def merge(mine, his, a, b):
            return max(mine, his + 10 * plain.length(a, b)) if goes_on(a, b) else mine

        return known.array(known.carry(dict.fromkeys(known.z, 0), merge))

    def compass(cell):
        below = known.receiver.get(cell)
        return 1 + plain.COMPASS.index((below[0] - cell[0], below[1] - cell[1])) if below else 0

    expected = {
        "filled_elevation": z,
        "flow_direction": known.array({cell: compass(cell) for cell in known.z}),
        "d8_catchment_area": CELL * cells,
        "catchment_area": CELL * spread,
        "catchment_slope": known.spread({c: float(degrees[c]) for c in known.z}) / spread,
        "flow_width": width,
        "flow_path_length": longest(lambda a, b: True),
        "slope_length": longest(lambda a, b: degrees[b] > degrees[a] / 2),
        "twi": twi,
        "spi": specific * np.tan(slope),
        "sti": (specific / 22.13) ** 0.6 * (np.sin(slope) / 0.0896) ** 1.3,
        "ls_factor": 1.4 * (specific / 22.13) ** 0.4 * (np.sin(slope) / 0.0896) ** 1.3,
        "melton_ruggedness": (known.array(highest) - z) / np.sqrt(CELL * cells),
        "channel_network": cells >= 20,
        "stream_order": known.strahler(),
        "base_level": heights - above,
        "vertical_distance_to_channels": above,
        "tci_low": (2 * low + wet) / 3,
        "slope_height": z - known.climb(known.z) / known.climb(ones),
        "valley_depth": depth,
        "distance_to_rivers": ndimage.distance_transform_edt(~river, 10),
        "distance_to_main_streams": ndimage.distance_transform_edt(~main, 10),
        "distance_to_tributaries": ndimage.distance_transform_edt(~river | main, 10),
    }
    ours = factors(heights, NAMES, 20)
    for name, values in expected.items():
        np.testing.assert_allclose(ours[name][valid], values[valid], 2e-3, 5e-3, err_msg=name)
    relief = expected["slope_height"] + depth
    sloping = valid & (relief > 1)
    middle = abs(2 * expected["slope_height"][sloping] / relief[sloping] - 1)
    np.testing.assert_allclose(ours["mid_slope_position"][sloping], middle, atol=0.01)
    assert {*expected, "mid_slope_position"} == set(NAMES)


def test_every_cells_flow_reaches_an_outlet_at_the_edge(factors):
    heights = np.nan_to_num(rough_ground(5), nan=90)
    ours = factors(heights, ["flow_direction", "catchment_area", "d8_catchment_area"], 13)
    outlets = ours["flow_direction"] == 0
    assert not outlets[1:-1, 1:-1].any()
    assert ours["d8_catchment_area"][outlets].sum() == CELL * heights.size
    assert ours["catchment_area"][outlets].sum() == pytest.approx(CELL * heights.size, rel=1e-6)


def test_a_plane_gathers_one_cell_a_row(factors):
    rows = np.indices((12, 60))[0]
    names = ["catchment_area", "twi", "slope_length", "valley_depth", "slope_height"]
    ours = {k: v[:, 30] for k, v in factors(500 - 2.0 * rows, names, 8).items()}
    rows = rows[:, 30]
    assert ours["catchment_area"] == pytest.approx(CELL * (rows + 1), rel=1e-4)
    assert ours["twi"] == pytest.approx(np.log(10 * (rows + 1) / 0.2), rel=1e-4)
    assert ours["slope_length"] == pytest.approx(10 * rows)
    assert ours["valley_depth"] == pytest.approx(rows, abs=0.01)
    assert ours["slope_height"] == pytest.approx(rows[::-1], abs=0.01)


def test_flow_down_a_cone_leaves_no_streaks(factors):
    radius = np.hypot(*np.ogrid[-40:41, -40:41])
    names = ["catchment_area", "d8_catchment_area"]
    ours = factors(500 - radius, names, 32, DrainageSettings())
    spread, d8 = (ours[name][abs(radius - 30) < 0.5] for name in names)
    assert spread.std() / spread.mean() < 0.15 < d8.std() / d8.mean()


def part_of(job, heights, extent, inner, tile):
    """A study of the window `inner` of a DEM, which lacks the tiles that hold no height."""
    grid = ground_of(job, np.zeros(inner.shape), tile).grid
    wide = grid.covering(extent)
    tiles = [t for t in wide.tiles() if np.isfinite(heights[t.within(extent)]).any()]
    whole = stored(job, "dem", heights, wide)
    dem = replace(whole, present=Raster.plan(whole.artefact, "dem", wide, tiles).present)
    area = stored(job, "part", np.isfinite(heights[inner.within(extent)]).astype("uint8"), grid)
    return Ground(area, dem, dem.key)


def test_a_boundary_cuts_off_no_catchment_and_no_river(factors, serial_job):
    heights = rough_ground(1, (60, 70))
    heights[:20, :25] = np.nan
    extent, inner = Window(-27, -19, 60, 70), Window(0, 0, 22, 25)
    names = [name for name in NAMES if name != "tci_low"]
    job, whole = serial_job(), factors(heights, names)
    for name, values in read(job, part_of(job, heights, extent, inner, 16), names).items():
        np.testing.assert_array_equal(values, whole[name][inner.within(extent)], name)


def test_a_void_of_whole_tiles_does_not_cut_off_the_river(serial_job):
    heights, extent, job = valley(), Window(0, 0, 60, 41), serial_job()
    heights[14:42, 7:34] = np.nan
    ground = part_of(job, heights, extent, extent, 8)
    assert len(ground.dem.tiles) < len(ground.area.tiles)
    area = read(job, ground, ["catchment_area"])["catchment_area"]
    assert area[-1, 20] == pytest.approx(CELL * heights.size)


def test_a_sea_of_zeros_is_an_outlet(factors):
    heights = valley(top=30)
    heights[30:] = 0
    heights[-1, 3] = -1
    ours = factors(heights, ["flow_direction", "catchment_area", "channel_network"], 16)
    assert (ours["flow_direction"][30:] == 0).all()
    assert (ours["catchment_area"][31:] == CELL).all()
    assert ours["catchment_area"][30].sum() == pytest.approx(CELL * 31 * 41)
    assert not ours["channel_network"][31:].any()


def test_a_polder_drains_to_the_sea(factors):
    heights = valley(top=30)
    heights[20:30, 15:26], heights[30:] = -3, 0
    ours = factors(heights, ["flow_direction", "catchment_area"], 16)
    assert ours["flow_direction"][:30].all()
    assert ours["catchment_area"][30].sum() == pytest.approx(CELL * 31 * 41)


def test_a_river_crosses_a_wide_terrace_at_sea_level_to_the_land_below(factors):
    heights = valley(top=20)
    heights[20:40, 5:36] = 0
    heights[40:] -= 25
    heights[:, [0, -1]] = heights[0] = 200
    below, above = (factors(heights + lift, ["catchment_area"], 16) for lift in (0, 1000))
    np.testing.assert_array_equal(below["catchment_area"], above["catchment_area"])
    assert below["catchment_area"][-1, 20] == pytest.approx(CELL * heights.size)


@pytest.mark.parametrize("heights", [np.full((20, 30), 7.0), valley(1, 15)])
def test_level_ground_and_a_single_row_have_every_factor(factors, heights):
    for name, values in factors(heights, NAMES, 16, DrainageSettings()).items():
        assert np.isfinite(values).all(), name


def test_open_sea_has_no_rivers_to_measure_to(factors):
    with pytest.raises(InputError, match="nothing to measure 'distance_to_rivers' to"):
        factors(np.zeros((20, 30)), ["distance_to_rivers"])


def test_only_what_a_factor_needs_is_computed(serial_job):
    job = serial_job()
    ground = ground_of(job, valley(), 32)
    for name, new in [
        ("flow_width", set()),
        ("filled_elevation", {"basins", "basins borders", "fill"}),
        ("channel_network", {"flats", "directions", "directions borders", "accumulation"}),
        ("twi", {"hillslopes", "channel_flow", "channel_flow borders"}),
        ("spi", set()),
    ]:
        job.runner.tasks_run.clear()
        derive(job, ground, [name], SMALL_STREAMS)
        assert set(job.runner.tasks_run) == new | {"drainage"}, name


def test_a_factor_is_stored_alike_whatever_shares_its_pass(serial_job):
    """Otherwise a repair, which makes it alone, would come out differently."""
    jobs = {("twi",): serial_job(), ("spi", "twi"): serial_job()}
    alone, shared = (
        derive(job, ground_of(job, valley(), 64), names, SMALL_STREAMS)["twi"].artefact
        for names, job in jobs.items()
    )
    assert alone.read("done.json") == shared.read("done.json")


def test_a_read_only_store_tells_what_is_out_of_date(serial_job):
    job = serial_job()
    ground = ground_of(job, valley(), 64)
    derive(job, ground, ["twi"], SMALL_STREAMS)
    check = Evaluation(Store(job.store.url, read_only=True), Serial()).job()
    derive(check, ground, ["twi"], SMALL_STREAMS.model_copy(update={"main_stream_km2": 1}))
    with pytest.raises(ReadOnlyError):
        derive(check, ground, ["twi"], DrainageSettings())


def test_a_run_that_is_killed_again_and_again_repeats_no_tile(serial_job):
    heights, names = rough_ground(2), ["twi", "distance_to_rivers"]
    calm, killed = serial_job(), serial_job()
    expected = read(calm, ground_of(calm, heights, 20), names)
    ground, ours = ground_of(killed, heights, 20), None
    for killed.runner.lives in range(25, 400, 7):
        try:
            with killed.runner:
                ours = read(Evaluation(killed.store, killed.runner).job(), ground, names)
            break
        except KeyboardInterrupt:
            continue
    assert killed.runner.tasks_run == calm.runner.tasks_run
    np.testing.assert_equal(ours, expected)


def band(path, number=1):
    with rasterio.open(path) as file:
        return file.read(number, masked=True).astype("float32").filled(np.nan)


def test_the_tiled_fill_equals_taudems(data, new_job):
    job, folder = new_job(), data / "dems" / "eno"
    ours = read(job, ground_of(job, band(folder / "enogeo.tif"), 200), ["filled_elevation"])
    np.testing.assert_array_equal(ours["filled_elevation"], band(folder / "enogeofel.tif"))


def test_catchment_area_agrees_with_sagas_in_ecuador(data, new_job):
    job, saga = new_job(), band(data / "ecuador" / "ta.tif", 5)
    ground = ground_of(job, band(data / "ecuador" / "dem.tif"), 256)
    ours = np.log10(read(job, ground, ["catchment_area"], DrainageSettings())["catchment_area"])
    valid = np.isfinite(saga)
    assert np.corrcoef(ours[valid], saga[valid])[0, 1] >= 0.87
