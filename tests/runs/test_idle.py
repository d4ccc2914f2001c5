import json
import shutil
import subprocess
import sys

import geopandas as gpd
import pytest
import rasterio.shutil

from lsm_cloud.config.study import load
from lsm_cloud.runs.idle import State


@pytest.fixture
def study(small, generated, tmp_path, run):
    """A published study whose inputs lie beside its store, and may be edited."""
    shutil.copy(generated / "dem.tif", tmp_path / "dem_1.tif")
    shutil.copytree(generated / "interferograms/descending", tmp_path / "radar")
    gpd.read_file(generated / "landslides.gpkg").to_file(tmp_path / "slides.shp")
    small |= {
        "dem": str(tmp_path / "dem_*.tif"),
        "inventory": str(tmp_path / "slides.shp"),
        "insar": {"tracks": {"west": {"path": str(tmp_path / "radar"), "format": "licsar"}}},
        "screening": False,
    }
    run(small)
    return small


def idle(settings):
    state = State.of(load(settings))
    return bool(state and state.published())


def test_a_run_with_nothing_to_do_loads_no_scientific_library(study, tmp_path):
    (tmp_path / "study.yaml").write_text(json.dumps(study))
    command = [sys.executable, "-X", "importtime", "-m", "lsm_cloud", "run", "study.yaml"]
    done = subprocess.run(command, capture_output=True, text=True, check=True, cwd=tmp_path)
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "version 1 is up to date" in done.stdout
    assert not loaded & {"numba", "sklearn", "rasterio", "geopandas", "matplotlib", "xarray"}


def test_any_change_near_an_input_has_the_graph_walked(study, tmp_path):
    (tmp_path / "run.log").write_text("of no input")
    assert idle(study)
    assert not idle(study | {"seed": 1})
    for name in ("dem_2.tif", "dem_1.tfw", "slides.qix", "radar/new.txt"):
        (tmp_path / name).write_text("new")
        assert not idle(study), name
        (tmp_path / name).unlink()
    assert idle(study)
    (done := next(tmp_path.glob("store/artefacts/slope-*/done.json"))).rename(tmp_path / "done")
    assert not idle(study)
    (tmp_path / "done").rename(done)
    (tmp_path / "slides.dbf").touch()
    assert not idle(study)


def test_an_input_that_names_other_files_always_has_the_graph_walked(small, run, tmp_path):
    rasterio.shutil.copy(small["dem"], tmp_path / "mosaic.vrt", driver="VRT")
    small |= {"dem": str(tmp_path / "mosaic.vrt"), "screening": False}
    run(small)
    assert not idle(small)
