from dataclasses import replace

import numpy as np
import pytest
import shapely

from lsm_cloud.demo import insar
from lsm_cloud.demo.terrain import mountains
from lsm_cloud.geo.grid import Window
from lsm_cloud.insar import radar_grid
from lsm_cloud.insar.steps import motion


def test_a_pair_with_an_unwrapping_error_is_left_out_and_listed(site):
    pairs = site.pairs(8)
    pairs[6].phase[30:, :20] += 2 * np.pi
    study = site.study(site.write(pairs))
    table = study.tables["pairs"].query("status != 'used'")
    listed = [(row.first.date(), row.second.date(), row.status) for row in table.itertuples()]
    assert listed == [(*pairs[6][:2], "fails loop closure")]
    np.testing.assert_allclose(study.deformation["ascending"].velocity, site.truth, atol=0.01)


def test_incoherent_pixels_and_long_pairs_do_not_count(site):
    pairs = site.pairs(5, links=3)
    pairs[0].coherence[:6], pairs[0].phase[:6] = 0.1, 99
    track = site.study(site.write(pairs), stacking={"max_days": 24}).deformation["ascending"]
    np.testing.assert_allclose(track.velocity, site.truth, atol=0.01)
    assert track.pairs[[0, 9], 0].to_numpy().tolist() == [6, 7]


def test_ramps_and_delay_that_follows_height_are_removed_on_request(site):
    rows, cols = np.indices(site.truth.shape)
    heights = (site.scene.heights + 300 * np.sin(rows / 4)).astype("f4")
    insar.write_band(site.folder / "dem.tif", heights, site.scene.grid)
    spoilt = (heights / 500 + rows / 30 - cols / 20).astype("f4")
    pairs = [
        p._replace(phase=p.phase + (p.second - p.first).days / 24 * spoilt) for p in site.pairs()
    ]
    track = site.write(pairs)
    assert np.abs(site.velocity(track) - site.truth).max() > 30
    velocity = site.velocity(track, stacking={"ramp": True, "elevation": True})
    np.testing.assert_allclose(velocity, site.truth, atol=0.05)


def test_a_named_reference_is_the_zero(site):
    from pyproj import Transformer

    place = Transformer.from_crs(32633, 4326, always_xy=True).transform(
        *site.scene.grid.centres(20, 30)
    )
    velocity = site.velocity(site.write(site.pairs()), stacking={"reference": place})
    np.testing.assert_allclose(velocity, site.truth - site.truth[20, 30], atol=0.01)


def test_two_passes_give_the_slides_motion_east_up_and_down_the_slope(site):
    tracks = {
        name: site.write(site.pairs(heading=heading), folder=name, heading=heading)
        for name, heading in insar.HEADINGS.items()
    }
    study = site.study(tracks)
    slide = study.motion.isel(y=20, x=30)
    found = [float(slide[name]) for name in ("east", "up", "downslope")]
    assert found == pytest.approx([56.38, -20.52, 60], abs=0.1)
    assert study.maps.activity.to_numpy()[[20, 40], 30].tolist() == [3, 2]
    assert study.candidates[["tracks", "speeding_up"]].to_numpy().tolist() == [
        ["ascending, descending", False]
    ]


def test_a_slide_that_triples_its_speed_is_speeding_up(site):
    pairs = site.pairs(16, days=48, links=1)
    for pair in pairs[-3:]:
        pair.phase[...] -= 2 * site.truth * 48 / 365.25 / insar.MM_PER_RADIAN
    found = site.study(site.write(pairs)).candidates.iloc[0]
    assert found["speeding_up"] and found["recent_speed"] == pytest.approx(180, rel=0.12)


@pytest.mark.parametrize("case", ["flat ground sinks", "a slope rises"])
def test_other_motion_is_no_landslide(site, case):
    if case == "flat ground sinks":
        insar.write_band(site.folder / "dem.tif", 0 * site.scene.heights + 100, site.scene.grid)
    else:
        site.scene.motion[...] *= -1
    study = site.study(site.write(site.pairs()))
    assert study.candidates.empty and study.maps.activity[20, 30] == 3


def test_a_slide_is_whole_across_the_borders_of_tiles(site, monkeypatch):
    whole = site.study(track := site.write(site.pairs()))
    monkeypatch.setattr(radar_grid, "WIDEST_TILE", 32)
    monkeypatch.setattr(motion, "TILE", 10)
    tiled = site.study(track, "tiled")
    assert tiled.contents["deformation"]["tracks"]["ascending"]["lattice"]["tile"] == 32
    assert tiled.deformation["ascending"].velocity.equals(whole.deformation["ascending"].velocity)
    assert (
        tiled.candidates.geometry.to_wkb().tolist() == whole.candidates.geometry.to_wkb().tolist()
    )
    assert tiled.candidates["area"].item() == pytest.approx(49 * 80**2, rel=0.2)


def test_planted_slides_are_found_through_delay_decorrelation_and_unwrapping_errors(site):
    grid = replace(site.scene.grid, extent=Window(0, 0, 96, 96))
    insar.write_band(site.folder / "dem.tif", heights := mountains(96, 80, 0)[0], grid)
    site.scene = insar.plant_slides(grid, heights, 12, np.random.default_rng(0), (40, 60), (3, 4))
    tracks = {
        name: site.write(site.pairs(40, heading, insar.Weather(), days=24), "mintpy", name, heading)
        for name, heading in insar.HEADINGS.items()
    }
    shapes = site.study(tracks).candidates.geometry.to_numpy()
    rows, cols = np.nonzero(site.scene.slides)
    hits = shapely.intersects_xy(shapes[:, None], *grid.centres(rows, cols))
    assert hits.any(axis=1).all()
    assert len(set(site.scene.slides[rows, cols][hits.any(axis=0)])) >= 11
