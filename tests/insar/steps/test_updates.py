import shutil
from dataclasses import replace

import numpy as np
import pytest
import rasterio
from pandas.testing import assert_frame_equal

from lsm_cloud.demo import insar
from lsm_cloud.errors import InputError
from lsm_cloud.geo.grid import Window
from lsm_cloud.insar import storing
from lsm_cloud.insar.network import PERIOD_DAYS
from lsm_cloud.insar.readers import tiffs
from lsm_cloud.insar.steps.sums import PeriodSums

RAIN = insar.Weather(unwrapping=0)


def assert_same(one, other):
    assert one.deformation["ascending"].equals(other.deformation["ascending"])
    assert one.motion.equals(other.motion) and one.maps.equals(other.maps)
    assert_frame_equal(one.candidates, other.candidates)
    assert_frame_equal(one.tables["pairs"], other.tables["pairs"])


@pytest.fixture
def calls(monkeypatch):
    """The products that are opened, and the spans that are summed. Workers are threads here."""
    seen = {"opened": [], "summed": []}
    opening, summing = storing._open, PeriodSums._sum
    monkeypatch.setattr(
        storing, "_open", lambda t, p: seen["opened"].append(p.name) or opening(t, p)
    )
    monkeypatch.setattr(
        PeriodSums, "_sum", lambda s, *more: seen["summed"].append(s.span) or summing(s, *more)
    )
    return seen


def test_an_update_reads_only_new_pairs_and_sums_only_their_period(site, calls):
    pairs = site.pairs(14, weather=RAIN, days=48)
    site.study(track := site.write(pairs[:-2]))
    assert len(calls["summed"]) >= 4
    for names in calls.values():
        names.clear()
    site.study(track)
    assert calls == {"opened": [], "summed": []}
    site.write(pairs[-2:])
    site.study(track)
    assert len(calls["opened"]) == 2
    assert min(start for start, _ in calls["summed"]) > pairs[-1].first.toordinal() - PERIOD_DAYS


def test_late_repeated_reprocessed_and_withdrawn_pairs_leave_no_trace(site):
    pairs = site.pairs(10, weather=RAIN, days=48)
    track = site.write(pairs[1:])
    site.study(track)
    site.write(pairs[:1])
    site.write(pairs[3:4], folder="pairs/again")
    site.write([pairs[9]._replace(phase=pairs[9].phase * 1.01)])
    for path in site.folder.glob(f"pairs/{pairs[12].first:%Y%m%d}-{pairs[12].second:%Y%m%d}*"):
        path.unlink()
    updated = site.study(track)
    assert_same(updated, site.study(track, "fresh", grid={"tile": 16}))
    assert updated.tables["pairs"]["status"].str.startswith("replaced").sum() == 1
    assert len(updated.candidates) == 1


def test_a_half_uploaded_pair_is_named_and_taken_up_when_it_is_whole(site):
    pairs = site.pairs(6)
    track = site.write(pairs, "hyp3")
    phases = sorted(site.folder.glob("pairs/*/*_unw_phase.tif"))
    phases[0].write_bytes(b"")
    phases[3].write_bytes(phases[3].read_bytes()[:5000])
    next(phases[5].parent.glob("*_corr.tif")).unlink()
    (site.folder / "pairs/S1AA_20190328T051500_20190409T051500_VVP012_0000.zip").write_bytes(b"PK")
    study = site.study(track | {"heading": -12, "incidence": 39})
    assert study.tables["tracks"]["used"].tolist() == [len(pairs) - 3]
    assert all(phases[index].name in study.notes[0] for index in (0, 3, 5))
    assert "0000.zip (the archive is cut short" in study.notes[0]
    np.testing.assert_allclose(study.deformation["ascending"].velocity, site.truth, atol=0.01)
    shutil.rmtree(site.folder / "pairs")
    site.write(pairs, "hyp3")
    assert site.study(track).tables["tracks"]["used"].tolist() == [len(pairs)]


def test_a_wavelength_is_not_assumed_and_is_taken_up_when_it_arrives_or_changes(site):
    track = site.write(site.pairs()) | {"heading": -12, "incidence": 39}
    for path in site.folder.glob("pairs/*_unw.tif"):
        with rasterio.open(path) as file:
            phase = file.read(1)
        insar.write_band(path, phase, site.scene.grid)
    with pytest.raises(InputError, match=r"nothing states its wavelength.*`wavelength`"):
        site.study(track)
    # Both files have the same size.
    for times in (1, 4):
        frequency = 299_792_458 / (times * insar.WAVELENGTH)
        (site.folder / "pairs/reference_mli.par").write_text(f"radar_frequency: {frequency:e} Hz")
        np.testing.assert_allclose(site.velocity(track), times * site.truth, atol=0.04)


def test_a_pair_that_changes_while_it_is_read_is_not_kept_under_its_old_content(site, monkeypatch):
    track, writing = site.write(pairs := site.pairs(4, links=1)), storing._write_pair
    path = sorted(site.folder.glob("pairs/*_unw.tif"))[1]
    original = path.read_bytes()

    def meddle(artefact, stored, *more):
        if stored.first == pairs[1].first.toordinal():
            with rasterio.open(path, "r+") as file:
                file.write(3 * pairs[1].phase, 1)
        return writing(artefact, stored, *more)

    with monkeypatch.context() as patched:
        patched.setattr(storing, "_write_pair", meddle)
        assert any("it changed while it was read" in note for note in site.study(track).notes)
    path.write_bytes(original)
    np.testing.assert_allclose(site.velocity(track), site.truth, atol=0.01)


def test_a_link_that_points_elsewhere_only_while_a_pair_is_opened_leaves_no_trace(
    site, monkeypatch
):
    track, opening = site.write(pairs := site.pairs(4, links=1)), tiffs._open
    site.write([pairs[1]._replace(phase=3 * pairs[1].phase)], folder="other")
    link = sorted(site.folder.glob("pairs/*_unw.tif"))[1]
    original = link.rename(site.folder / "original.tif")
    link.symlink_to(original)

    def point_at(target):
        (site.folder / "next").symlink_to(target)
        (site.folder / "next").replace(link)

    def meddle(held, path, role):
        if path != link:
            return opening(held, path, role)
        point_at(site.folder / "other" / link.name)
        dataset = opening(held, path, role)
        point_at(original)
        return dataset

    with monkeypatch.context() as patched:
        patched.setattr(tiffs, "_open", meddle)
        assert any("it changed while it was read" in note for note in site.study(track).notes)
    np.testing.assert_allclose(site.velocity(track), site.truth, atol=0.01)


def test_a_pair_takes_an_object_for_each_tile_and_two_more(site):
    site.study(site.write(pairs := site.pairs()))
    stored = list(site.folder.glob("store/artefacts/pair-*"))
    assert len(stored) == len(pairs)
    for folder in stored:
        assert sorted(path.name for path in folder.rglob("*")) == ["0_0", "done.json", "probes"]


def test_a_store_that_has_lost_its_memo_or_its_artefacts_recovers(site):
    first = site.velocity(track := site.write(site.pairs()))
    for folder in ("digests", "artefacts"):
        shutil.rmtree(site.folder / "store" / folder)
        np.testing.assert_array_equal(site.velocity(track), first)


def test_the_picture_of_activity_follows_a_new_dem_beyond_the_radar(site):
    wide = replace(site.scene.grid, extent=Window(0, 0, 48, 600))
    heights = np.resize(site.scene.heights[0], (600,)) * np.ones((48, 1), "f4")
    study = {"store": str(site.folder / "store"), "dem": str(site.folder / "dem.tif")}
    study |= {"grid": {"tile": 128}, "insar": {"tracks": {"ascending": site.write(site.pairs())}}}
    insar.write_band(site.folder / "dem.tif", heights, wide)
    site.run(study)
    heights[10:30, 520:560] = np.nan
    insar.write_band(site.folder / "dem.tif", heights, wide)
    second = site.run(study)
    activity = second.maps.activity.to_numpy()
    assert not activity[20, 540]
    assert np.array_equal(second.plot.pictures["activity"].classes(), activity)
