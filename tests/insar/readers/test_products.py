"""Pairs as HyP3, LiCSAR, MintPy and ISCE deliver them."""

import re
import shutil

import h5py
import numpy as np
import pytest
import rasterio

from lsm_cloud.config.study import load
from lsm_cloud.demo import insar
from lsm_cloud.errors import InputError
from lsm_cloud.insar.components import agreeing_components
from lsm_cloud.insar.coverage import radar_coverage
from lsm_cloud.insar.readers.orbits import of_opposite_passes, of_other_paths
from lsm_cloud.insar.readers.products import Product, frame_in
from lsm_cloud.insar.readers.statements import Statement
from lsm_cloud.insar.steps import inspection
from lsm_cloud.runs.check import check

LOOK = {"heading": -12, "incidence": 39}
# Burst 136231 is on the descending half of path 64, and 135519 on its ascending half.
SINGLE, MULTI = "S1_136231_IW2", "S1_064_000000s1n00-136231s2n01-000000s3n00_IW"
PATCH = np.s_[32:42, 8:18]


def bursts(site, pairs, start, txt="", **layers):
    for first, second, phase, coherence in pairs:
        name = f"{start}_{first:%Y%m%d}_{second:%Y%m%d}_VV_INT80_12E3"
        folder = site.folder / "pairs" / name
        for layer, values in {"unw_phase": phase, "corr": coherence, **layers}.items():
            insar.write_band(folder / f"{name}_{layer}.tif", values, site.scene.grid)
        if txt:
            (folder / f"{name}.txt").write_text(txt)
    return {"path": str(site.folder / "pairs"), "format": "hyp3", **LOOK}


def slipped(site):
    """Pairs in which one patch is a cycle off for each 12 days, so that every loop closes."""
    pairs = site.pairs()
    for pair in pairs:
        pair.phase[PATCH] += 2 * np.pi * (pair.second - pair.first).days / 12
    return pairs


def assert_true_but_for_the_patch(site, study):
    expected = site.truth.copy()
    expected[PATCH] = np.nan
    np.testing.assert_allclose(study.deformation["ascending"].velocity, expected, atol=0.01)
    assert len(study.candidates) == 1


def test_a_burst_is_one_frame_under_both_its_names(site):
    pairs = site.pairs()
    bursts(site, pairs[:4], SINGLE)
    study = site.study(bursts(site, pairs[3:], MULTI))
    assert study.tables["tracks"][["frame", "used"]].to_numpy().tolist() == [["136231_IW2", 7]]
    assert "leaves out 1 of its pairs, which have a newer or fuller copy" in study.notes[0]
    np.testing.assert_allclose(study.deformation["ascending"].velocity, site.truth, atol=0.01)
    covered = radar_coverage(study.store, study.contents["deformation"], study.tables["tracks"])
    assert covered["ascending"] == pytest.approx((48**2 * 0.08**2, 7), rel=0.002)


def test_the_frame_of_several_bursts_names_them_all():
    name = "S1_123_111111s1n02-111111s2n01-000000s3n00_IW_20240101_20240115_VV_INT80_AEB4"
    assert frame_in(f"/{name}/{name}_corr.tif") == "111111-111112_IW1+111111_IW2"


@pytest.mark.parametrize("evidence", ["direction", "heading in a zip", "look vectors"])
def test_bursts_of_both_directions_are_not_stacked_together(site, evidence):
    pairs = site.pairs(3)
    for some, way, heading in ((pairs[:2], "ASCENDING", 348), (pairs[2:], "DESCENDING", 192)):
        said = {
            "direction": {"txt": f"Reference Pass Direction: {way}\n"},
            "heading in a zip": {"txt": f"Baseline: 58.4\nHeading: {heading}\n"},
            "look vectors": {"lv_phi": np.full((48, 48), np.radians(180 - heading), "f4")},
        }
        track = bursts(site, some, MULTI, **said[evidence])
    for product in list(site.folder.glob("pairs/*")) if "zip" in evidence else ():
        shutil.make_archive(product, "zip", product.parent, product.name)
        shutil.rmtree(product)
    with pytest.raises(InputError, match="mixes ascending and descending"):
        site.study(track)


@pytest.mark.parametrize(
    ("one", "other", "stated", "mixed"),
    [
        (SINGLE, "S1_135519_IW2", None, True),
        (SINGLE, "S1_136232_IW2", None, False),
        (MULTI, "S1_137_292400s1n02-000000s2n00-000000s3n00_IW", None, True),
        (MULTI, "S1_166_355300s1n02-000000s2n00-000000s3n00_IW", None, False),
        ("S1A_064_E053_1_N27_3", "S1A_057_E053_1_N27_3", None, True),
        ("S1A_064_E053_1_N27_3", "S1A_166_E053_1_N27_3", False, False),
        ("S1AA_20200604T235950", "S1AA_20200616T000015", None, False),
    ],
)
def test_names_tell_the_direction_where_the_files_do_not(one, other, stated, mixed):
    products = [Product(name, (), frame_in(name), {}, ascending=stated) for name in (one, other)]
    assert bool(of_opposite_passes(products, read=True)) == mixed


def test_licsar_frames_of_both_directions_in_one_folder_are_refused(site):
    pairs = site.pairs(3)
    site.write(pairs[:2], "licsar")
    with pytest.raises(InputError, match="mixes ascending and descending"):
        site.study(site.write(pairs[2:], "licsar", heading=-168))


def test_neighbouring_paths_are_not_one_frame():
    assert of_other_paths("S1AA_20200604T051500", "S1AA_20200609T052310")
    assert not of_other_paths("S1AA_20200604T051500", "S1AB_20200610T051418")


@pytest.mark.parametrize("label", [0, 2])
def test_hyp3s_components_keep_a_slipped_patch_from_being_a_candidate(site, label):
    labels = np.ones((48, 48), np.uint8)
    # The slide lies in a component of its own, which agrees with the largest.
    labels[PATCH], labels[:30, 24:] = label, 3
    assert len(site.study(bursts(site, slipped(site), SINGLE)).candidates) == 2
    for phase in list(site.folder.glob("pairs/*/*_unw_phase.tif")):
        beside = phase.with_name(phase.name.replace("unw_phase", "conncomp"))
        insar.write_band(beside, labels, site.scene.grid)
    assert_true_but_for_the_patch(site, site.study(bursts(site, [], SINGLE)))


def test_a_component_is_judged_where_it_meets_the_largest():
    labels = np.repeat([[1] * 40 + [0] * 2 + [2] * 30], 60, axis=0)
    ramp = 0.3 * np.indices(labels.shape)[1]
    assert agreeing_components(labels, ramp, np.pi) == [1, 2]
    assert agreeing_components(labels, ramp - 2 * np.pi * (labels == 2), np.pi) == [1]


@pytest.mark.parametrize("ending", ["bridging", "phaseClosure", "bridging_phaseClosure"])
def test_mintpys_corrected_phase_is_used(site, ending):
    track = site.write(slipped(site), "mintpy")
    with h5py.File(site.folder / "pairs/ifgramStack.h5", "r+") as file:
        file[f"unwrapPhase_{ending}"] = np.array([pair.phase for pair in site.pairs()])
        if ending == "bridging_phaseClosure":
            file["unwrapPhase_bridging"] = file["unwrapPhase"][:]
    np.testing.assert_allclose(site.velocity(track), site.truth, atol=0.01)


def test_mintpys_components_are_used_and_its_dropped_pairs_counted(site):
    track = site.write(slipped(site), "mintpy")
    with h5py.File(site.folder / "pairs/ifgramStack.h5", "r+") as file:
        file["connectComponent"] = np.ones((7, 48, 48), "i2")
        file["connectComponent"][:, *PATCH], file["dropIfgram"][2] = 0, False
    assert_true_but_for_the_patch(site, study := site.study(track))
    assert "leaves out 1 of its pairs, which MintPy has dropped" in study.notes[0]
    with h5py.File(site.folder / "pairs/ifgramStack.h5", "r+") as file:
        del file.attrs["WAVELENGTH"]
    with pytest.raises(InputError, match="`wavelength`"):
        site.study(track)


def test_licsars_frequency_scales_its_rates(site):
    track = site.write(site.pairs(), "licsar")
    (metadata := site.folder / "pairs/metadata.txt").unlink()
    assert "no metadata.txt" in site.study(track).notes[0]
    metadata.write_text("master=20190104\rradar_freq=1.27e9\r", "utf-8-sig")
    np.testing.assert_allclose(site.velocity(track), site.truth * 5.405 / 1.27, atol=0.05)


@pytest.mark.parametrize("told", [None, "key", "description"])
def test_the_phase_among_two_bands_is_never_guessed(site, told):
    track = site.write(site.pairs(3))
    for path in site.folder.glob("pairs/*.tif"):
        with rasterio.open(path) as file:
            values, profile, tags = file.read(1), file.profile, file.tags()
        with rasterio.open(path, "w", **profile | {"count": 2}) as file:
            file.write(np.array([np.full_like(values, 250), values]))
            file.update_tags(**tags)
            if told == "description":
                file.descriptions = "amplitude", "phase" if "unw" in path.name else "coherence"
    if told:
        velocity = site.velocity(track | ({"band": 2} if told == "key" else {}))
        np.testing.assert_allclose(velocity, site.truth, atol=0.01)
    else:
        with pytest.raises(InputError, match=r"2 bands \(1, 2\).*`band`"):
            site.study(track)


def test_a_side_file_or_the_key_nodata_changes_a_stored_pair(site):
    pairs = site.pairs(4, links=1)
    for pair in pairs:
        pair.phase[PATCH] = 777
    track = site.write(pairs)
    assert np.isfinite(site.velocity(track)).all()
    assert_true_but_for_the_patch(site, site.study(track | {"nodata": 777}))
    for path in list(site.folder.glob("pairs/*_unw.tif")):
        band = '<PAMRasterBand band="1"><NoDataValue>777</NoDataValue></PAMRasterBand>'
        path.with_suffix(".tif.aux.xml").write_text(f"<PAMDataset>{band}</PAMDataset>")
    assert_true_but_for_the_patch(site, site.study(track))


def test_a_radar_that_looks_left_may_be_named_ascending(site):
    track = site.write(site.pairs(3, heading=168), heading=168)
    (site.folder / "pairs/reference_mli.par").write_text("heading: -12\nazimuth_angle: -90.0\n")
    study = site.study(track)
    assert study.tables["tracks"]["heading"].tolist() == [168]
    assert (study.deformation["ascending"].look_east > 0).all()
    assert "taken to look left" in study.notes[0]
    assert Statement.of("HEADING: -12\nANTENNA_SIDE: 1") == Statement(None, 168, None, True)


@pytest.mark.parametrize(
    ("keys", "stacking", "message"),
    [
        ({}, {"reference": [15.5, 45]}, "no coherent reference at longitude"),
        ({}, {"max_days": 5}, "no pair within 5 days"),
        ({}, {"coherence": 0.9}, "no coherent reference"),
        ({"heading": -168}, {}, "which is descending"),
        ({"format": "velocity", "positive": "away", **LOOK}, {}, "`units`"),
    ],
)
@pytest.mark.parametrize("large", [False, True])
def test_check_shows_what_would_stop_a_run(site, monkeypatch, keys, stacking, message, large):
    if large:
        monkeypatch.setattr(inspection, "SMALL", 0)
        monkeypatch.setattr(inspection, "SAMPLES", (2, 4))
    track = site.write(site.pairs(4)) | keys
    if "positive" in keys:
        track["path"] = str(next(site.folder.glob("pairs/*_cc.tif")))
    study = {"store": str(site.folder / "store"), "dem": str(site.folder / "dem.tif")}
    study["insar"] = {"tracks": {"asc": track}, "stacking": stacking}
    (problem,) = check(load(study)).inputs.problems
    assert re.search(message, problem) and not (site.folder / "store").exists()


@pytest.mark.parametrize("pairs", ["GEOC", "GEOC/*/*.tif"])
def test_licsars_wavelength_is_found_above_a_path_to_the_pairs(site, pairs):
    track = site.write(site.pairs(), "licsar", "frame/GEOC") | LOOK
    (site.folder / "frame/GEOC/metadata.txt").unlink()
    (site.folder / "frame/metadata").mkdir()
    frequency = 299_792_458 / (4 * insar.WAVELENGTH)
    (site.folder / "frame/metadata/metadata.txt").write_text(f"radar_freq={frequency}")
    velocity = site.velocity(track | {"path": str(site.folder / "frame" / pairs)})
    np.testing.assert_allclose(velocity, 4 * site.truth, atol=0.04)
