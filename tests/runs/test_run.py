import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray as xr
import yaml

import lsm_cloud
from lsm_cloud.config.study import load
from lsm_cloud.engine.runner import Runner
from lsm_cloud.errors import InputError, StoreError
from lsm_cloud.runs import update as running
from lsm_cloud.runs.run import run_on
from lsm_cloud.store import Store
from lsm_cloud.store.versions import versions


def snapshot(store):
    return {path: path.stat().st_mtime_ns for path in Path(store).rglob("*") if path.is_file()}


def kinds_made(store, before):
    made = snapshot(store).items() - before.items()
    return {path.parent.name.rsplit("-", 1)[0] for path, _ in made if path.name == "done.json"}


def test_the_samples_and_the_screening_share_one_survey_and_one_count_of_classes(small, run):
    run(small, "screening")
    made = [path.name.rpartition("-")[0] for path in Path(small["store"], "artefacts").iterdir()]
    assert (made.count("survey"), made.count("factor_statistics")) == (1, 1)


def test_a_run_publishes_maps_that_agree_with_its_model_files_and_tables(small, run):
    run(small)
    study = lsm_cloud.open(small["store"])
    assert list(study.factors) == ["slope", "aspect", "plan_curvature", "lithology"]
    assert study.factors.rio.crs.to_epsg() == study.maps["zone"].rio.crs.to_epsg() == 32633
    score, zone = study.maps["susceptibility"].values, study.maps["zone"].values
    table = study.factors.to_dataframe(["y", "x"])[list(study.factors)]
    np.testing.assert_allclose(study.model.predict_proba(table)[:, 1], score.ravel(), atol=1e-6)

    zones = study.tables["zones"].set_index("zone")
    for code, row in zones.iterrows():
        assert row["area_km2"] == pytest.approx((zone == code).sum() * 25**2 / 1e6)
        assert row["score_from"] <= score[zone == code].min() <= score[zone == code].max()
        assert score[zone == code].max() <= row["score_to"]
    np.testing.assert_allclose(zones["landslide_share"], [0.5, 0.25, 0.15, 0.07, 0.03], atol=0.01)
    assert 0.65 < study.tables["scores"]["auc"].item() < 0.95

    with rasterio.open(small["dem"]) as dem:
        for name, values in (("susceptibility.tif", score), ("zones.tif", zone)):
            with rasterio.open(Path(small["store"]) / name) as file:
                assert file.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
                assert (file.crs, file.transform) == (dem.crs, dem.transform)
                np.testing.assert_array_equal(file.read(1), values)


def test_any_slice_of_the_lazy_factors_is_that_of_the_whole(small, run):
    slope = run(small, "factors", grid={"tile": 64}).factors["slope"]
    for index in np.s_[3], np.s_[:, 70], np.s_[150:20:-7, 5:131:3], np.s_[[1, 99], 4:4]:
        np.testing.assert_array_equal(slope[index].values, slope.compute().values[index])


def test_a_second_run_writes_nothing_and_starts_no_cluster(small, run):
    run(small)
    before = snapshot(small["store"])
    with Runner() as runner:
        assert run_on(runner, load(small)).version == 1
        assert runner._client is None
    assert snapshot(small["store"]) == before


def test_a_change_redoes_only_what_depends_on_it_and_old_versions_still_open(small, run):
    store = small["store"]
    first = run(small).maps.load()
    before = snapshot(store)
    assert run(small, zones={"shares": [20] * 5}).version == 2
    zoned = {"zoning", "zone_areas", "doubtful"}
    assert kinds_made(store, before) == {*zoned, "geotiff", "picture", "record", "report"}

    before = snapshot(store)
    run(small, models=["logistic", "gam"], map={"model": "logistic"})
    assert kinds_made(store, before) == {"fit", "scores", "record", "report"}

    before = snapshot(store)
    run(small, "factors", factors=[*small["factors"], "tpi"])
    assert kinds_made(store, before) == {"tpi", "histogram"}
    xr.testing.assert_identical(lsm_cloud.open(store, version=1).maps, first)


def test_an_edited_inventory_is_noticed_and_a_reordered_one_refits_nothing(small, run, tmp_path):
    slides, path = gpd.read_file(small["inventory"]), tmp_path / "slides.gpkg"
    small["inventory"] = str(path)
    slides.to_file(path)
    run(small)
    before = snapshot(small["store"])
    slides[::-1].to_file(path)
    run(small)
    assert not kinds_made(small["store"], before) & {"fit", "susceptibility", "slope"}
    slides[10:].to_file(path)
    assert run(small).contents["samples"]["landslides"] == 140
    assert "slope" not in kinds_made(small["store"], before)


def test_tile_size_and_workers_change_no_factor_sample_or_map(small, tmp_path):
    settings = {**small, "factors": None, "models": ["ensemble"]}
    first, *others = (
        lsm_cloud.run(
            {**settings, "store": str(tmp_path / str(tile)), "grid": {"tile": tile}},
            until="maps",
            workers=workers,
        )
        for tile, workers in ((1024, 1), (100, 2), (47, 2))
    )
    for other in others:
        xr.testing.assert_identical(first.factors, other.factors)
        pd.testing.assert_frame_equal(
            first.tables["samples"], other.tables["samples"], check_exact=True
        )
        xr.testing.assert_identical(first.maps, other.maps)


def test_a_killed_run_continues_from_its_finished_tiles(small, run, runner, tmp_path):
    settings = {**small, "grid": {"tile": 16}}
    path = tmp_path / "study.yaml"
    path.write_text(yaml.safe_dump(settings))
    run(settings, "inputs")
    command = [sys.executable, "-m", "lsm_cloud", "run", path, "--workers", "1"]
    receipts = "store/progress/slope-*/*.npz"
    with subprocess.Popen(command) as process:
        while process.poll() is None and len(list(tmp_path.glob(receipts))) < 20:
            time.sleep(0.002)
        os.kill(process.pid, signal.SIGKILL)
    finished = len(list(tmp_path.glob(receipts)))
    assert versions(Store(small["store"])) == []

    again = Runner(runner.client)
    resumed = run_on(again, load(settings), "factors")
    assert again.tasks_run.total() == 100 - finished
    xr.testing.assert_identical(
        resumed.factors, run(small, "factors", store=str(tmp_path / "b")).factors
    )


def test_a_run_that_stops_at_a_stage_publishes_nothing(small, run):
    study = run(small, "models")
    assert (study.version, list(study.maps)) == (None, [])
    assert study.tables["scores"]["model"].tolist() == ["logistic"]
    with pytest.raises(StoreError, match="Nothing is published"):
        lsm_cloud.open(small["store"])


def test_a_failed_run_leaves_the_published_version_as_it_was(small, run, tmp_path):
    run(small)
    before = snapshot(small["store"])
    gpd.read_file(small["inventory"])[:4].to_file(tmp_path / "few.gpkg")
    with pytest.raises(InputError, match="Too few landslides to validate a map: 4"):
        run(small, inventory=str(tmp_path / "few.gpkg"))
    assert before.items() <= snapshot(small["store"]).items()
    assert versions(Store(small["store"])) == [1]


def test_the_loser_of_a_race_publishes_after_the_winner(small, run, monkeypatch):
    publish = running.publish

    def overtaken(*arguments):
        monkeypatch.undo()
        run(small, name="winner")
        return publish(*arguments)

    monkeypatch.setattr(running, "publish", overtaken)
    assert run(small, name="loser").version == 2
    assert lsm_cloud.open(small["store"], version=1).name == "winner"
    assert "loser" in (Path(small["store"]) / "report.html").read_text()


def test_a_moved_store_opens_and_a_deleted_report_comes_back(small, run, tmp_path):
    zones = run(small).maps["zone"].values
    moved = shutil.move(small["store"], tmp_path / "elsewhere" / "store")
    np.testing.assert_array_equal(lsm_cloud.open(moved).maps["zone"], zones)
    (Path(moved) / "report.html").unlink()
    assert run(small, store=str(moved)).version == 1
    assert (Path(moved) / "report.html").exists()


def test_a_users_own_file_in_the_store_is_never_replaced(small, run, tmp_path):
    (tmp_path / "zones.tif").write_text("mine")
    with pytest.raises(StoreError, match=r"zones\.tif was not written by lsm_cloud"):
        run(small, store=str(tmp_path))
    assert (tmp_path / "zones.tif").read_text() == "mine"


def test_verdicts_given_in_the_stores_own_candidates_survive_the_next_version(small, run):
    store = Path(small["store"])
    run(small)
    (store / "candidates.gpkg").write_bytes(b"a week of verdicts")
    run(small, name="second")
    assert [path.read_bytes() for path in store.glob("candidates*")] == [b"a week of verdicts"]


def test_without_screening_the_map_is_the_same_and_the_report_leaves_it_out(small, run, tmp_path):
    whole, bare = run(small), run(small, screening=False, store=str(tmp_path / "bare"))
    xr.testing.assert_identical(whole.maps, bare.maps)
    screened = {"summary", "correlation", "vif", "classes", "rankings"}
    assert set(whole.tables) - set(bare.tables) == screened
    pages = [Path(study.report).read_text() for study in (whole, bare)]
    assert ["Each factor on its own" in page for page in pages] == [True, False]
    assert bare.provenance["given"]["screening"] is False
