import json
import os
import shutil
import subprocess
import sys

import geopandas as gpd
import numpy as np
import pytest
import shapely
import yaml

import lsm_cloud


def written(settings, name="study.yaml"):
    with open(name, "w") as file:  # noqa: PTH123
        yaml.safe_dump(settings, file)
    return name


def test_a_study_from_init_checks_runs_and_is_then_up_to_date(lsm, generated, tmp_path):
    shutil.copy(generated / "dem.tif", "a: #dem.tif")
    assert lsm("init", "a: #dem.tif", generated / "landslides.gpkg")[0] == 0
    code, said = lsm("check", "study.yaml")
    assert code == 0
    assert "150 will be used" in said
    assert "Out of date: inputs, factors" in said
    assert not (tmp_path / "out").exists()

    code, said = lsm("run", "study.yaml", "--summary", "summary.json")
    assert (code, f"Report: {tmp_path}/out/{tmp_path.name}/report.html\n" in said) == (0, True)
    (summary,) = json.loads((tmp_path / "summary.json").read_text())
    assert (summary["outcome"], len(summary["seconds"])) == ("published", 7)
    assert "All is up to date" in lsm("check", "study.yaml")[1]
    assert "version 1 is up to date" in lsm("run", "study.yaml")[1]
    assert "1 version in" in lsm("status", "study.yaml")[1]

    with (tmp_path / "study.yaml").open("a") as file:
        file.write("zones: quantiles\n")
    assert "Out of date: maps, report." in lsm("check", "study.yaml")[1]
    assert "exists already" in lsm("init", "a: #dem.tif", generated / "landslides.gpkg")[1]


def test_check_lists_every_problem(lsm, small):
    layers = {"rain": "rain.tif"}
    code, said = lsm("check", written({**small, "inventory": "gone.shp", "layers": layers}))
    assert code == 2
    assert all(text in said for text in ("2 problems", "gone.shp", "rain.tif"))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"dem": "absent.tif"}, "absent.tif"),
        ({"modles": ["svm"]}, "Did you mean 'models'"),
        ({"inventory": None}, "`inventory` is required"),
        ({"inventory": "plain.csv"}, "`crs`"),
        ({"inventory": "far.gpkg"}, "outside"),
    ],
)
def test_bad_input_gives_one_message_and_publishes_nothing(lsm, small, tmp_path, change, cause):
    (tmp_path / "plain.csv").write_text("x,y\n491000,5149000\n")
    gpd.GeoSeries(shapely.points([[400_000, 5e6]]), crs="EPSG:32633").to_file("far.gpkg")
    code, said = lsm("run", written({**small, **change}))
    assert (code, said.count("Error:"), "Traceback" in said) == (2, 1, False)
    assert cause in said
    assert "Nothing is published" in lsm("status", written(small))[1]


def test_a_study_that_fails_does_not_stop_the_next(lsm, small):
    bad = written({**small, "dem": "absent.tif"}, "bad.yaml")
    code, said = lsm("run", bad, written(small), "--until", "factors")
    assert code == 2
    assert "done up to `factors`" in said
    assert "1 of 2 studies failed" in said


def test_diff_counts_the_cells_and_districts_that_changed_zone(lsm, small, run):
    halves = [shapely.box(490_000 + x, 5_146_000, 492_000 + x, 5_150_000) for x in (0, 2000)]
    gpd.GeoDataFrame({"name": ["west", "east"]}, geometry=halves, crs=32633).to_file("halves.gpkg")
    small["summaries"] = {"halves": {"path": "halves.gpkg", "field": "name"}}
    old = run(small).maps["zone"].values
    new = run(small, seed=1, grid={"tile": 64}).maps["zone"].values
    said = lsm("diff", small["store"])[1]
    rows = {line.split("  ")[1]: line.split() for line in said.splitlines() if line[0] == " "}
    assert rows["raised by refit"][3] == f"{np.sum(new > old):,}"
    assert rows["raised by motion"][3] == "0"
    assert rows["west"][1:3] == [str(np.sum(change[:, :80])) for change in (new > old, new < old)]
    assert "Deleted 1 versions" in lsm("prune", small["store"], "--keep", 1)[1]
    assert lsm_cloud.open(small["store"]).version == 2


def test_the_demo_leaves_a_folder_of_other_files_alone(lsm, tmp_path):
    (tmp_path / "dem.tif").write_text("mine")
    assert lsm("demo", tmp_path)[0] == 2
    assert (tmp_path / "dem.tif").read_text() == "mine"


def test_factors_lists_each_with_its_unit(lsm):
    assert ["slope", "degrees"] in [line.split()[:2] for line in lsm("factors")[1].splitlines()]


def test_help_imports_none_of_the_scientific_stack():
    command = [sys.executable, "-X", "importtime", "-m", "lsm_cloud", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "demo" in done.stdout
    assert not {"numpy", "pydantic"} & {
        line.split("|")[-1].strip() for line in done.stderr.splitlines()
    }


def test_a_name_that_the_output_cannot_encode_is_still_printed(tmp_path):
    (store := tmp_path / "Río").mkdir()
    command = [sys.executable, "-m", "lsm_cloud", "status", store]
    done = subprocess.run(
        command, capture_output=True, env={**os.environ, "PYTHONIOENCODING": "ascii"}
    )
    assert (done.returncode, rb"R\xedo" in done.stdout) == (0, True)


def test_init_reads_a_field_named_stable_the_right_way_round(lsm, generated, tmp_path):
    sites = gpd.read_file(generated / "landslides.gpkg")[["geometry"]]
    sites.assign(stable=["yes"] * 40 + ["no"] * (len(sites) - 40)).to_file(tmp_path / "sites.gpkg")
    assert lsm("init", generated / "dem.tif", tmp_path / "sites.gpkg")[0] == 0
    inventory = yaml.safe_load((tmp_path / "study.yaml").read_text())["inventory"]
    assert (inventory["label"], inventory["landslide_values"]) == ("stable", ["no"])
    assert lsm("check", "study.yaml")[0] == 0


def test_python_opens_a_study_by_its_file_as_the_command_does(lsm, small, run):
    run(small)
    assert lsm_cloud.open(written(small)).store.url == small["store"]
    assert "no study file or store stuyd.yaml" in lsm("status", "stuyd.yaml")[1]


def test_a_map_in_a_large_box_has_its_geotiffs_and_a_larger_one_is_named(lsm, small, monkeypatch):
    triangle = shapely.Polygon([(490e3, 5146e3), (494e3, 5146e3), (490e3, 5150e3)])
    gpd.GeoSeries([triangle], crs=32633).to_file("triangle.gpkg")
    monkeypatch.setattr("lsm_cloud.publishing.steps.MOST_GEOTIFF_CELLS", 20_000)
    said = lsm("run", written(small | {"grid": {"boundary": "triangle.gpkg"}}))[1]
    assert f"Map: {small['store']}/zones.tif" in said
    said = lsm("run", written(small))[1]
    assert "data.zarr" in said
    assert f"lsm export {small['store']} maps" in said


def test_a_summary_is_never_written_over_a_study(lsm, small, tmp_path):
    assert lsm("run", "--summary", written(small, "a.yaml"), written(small, "b.yaml"))[0] == 2
    assert yaml.safe_load((tmp_path / "a.yaml").read_text()) == small
