import os
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from pyproj import CRS

from lsm_cloud.cli import main
from lsm_cloud.engine.evaluation import Evaluation
from lsm_cloud.engine.runner import Runner
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.inputs.ground import Ground
from lsm_cloud.store import Artefact, Raster, Store

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

settings.register_profile(
    "quick",
    max_examples=25,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")

PROJECT = Path(__file__).parents[1]


@pytest.fixture(scope="session")
def data():
    """The folder of public data. A test that needs it skips where it is absent."""
    for folder in (PROJECT / "data", PROJECT.parent / "shared" / "data"):
        if (folder / "kaghan").is_dir():
            return folder
    pytest.skip("the public data is not here")


@pytest.fixture(scope="session")
def runner():
    with Runner(workers=2) as runner:
        yield runner


@pytest.fixture(scope="session")
def new_job(tmp_path_factory, runner):
    """Makes jobs, each with an empty store of its own."""
    return lambda: Evaluation(Store(str(tmp_path_factory.mktemp("store"))), runner).job()


def make_rasters(job, rasters, task, *finish):
    """Make the rasters of one artefact, as a step would."""
    own = Evaluation(job.store, job.runner).job()
    own.making = (rasters[0].artefact,)
    own.record([(*own.making, own.write_rasters(rasters[0].name, rasters, task, *finish))])


def stored(job, name, values, grid, **attrs):
    """A raster that holds this array."""
    artefact = Artefact.of(job.store, name, grid, hash(values.tobytes()))
    raster = Raster.plan(artefact, name, grid, grid.tiles(), values.dtype.name, **attrs)

    def task(tile):
        part = values[tile.within(grid.extent)]
        raster.write(tile, part)
        return {"cells": np.count_nonzero(np.nan_to_num(part))}

    if not artefact.done:
        make_rasters(job, [raster], task)
    return raster


def ground_of(job, heights, tile, resolution=10.0):
    """A study of these heights, on the central meridian of a UTM zone."""
    extent = Window(0, 0, *heights.shape)
    grid = Grid(CRS.from_epsg(32633).to_wkt(), resolution, 500_000.0, 5_000_000.0, extent, tile)
    dem = stored(job, "dem", heights.astype("float32"), grid)
    area = stored(job, "area", np.isfinite(heights).astype("uint8"), grid)
    return Ground(area, dem, dem.key)


@pytest.fixture(scope="session")
def generated(tmp_path_factory):
    """A folder of small generated inputs: 4 km square, 160 x 160 cells, 150 landslides."""
    from lsm_cloud.demo.study import generate

    return generate(tmp_path_factory.mktemp("generated"), size=160, landslides=150).parent


@pytest.fixture
def small(generated, tmp_path):
    """The settings of a quick study of those inputs, with an empty store."""
    return {
        "store": str(tmp_path / "store"),
        "dem": str(generated / "dem.tif"),
        "inventory": str(generated / "landslides.gpkg"),
        "layers": {"lithology": {"path": str(generated / "lithology.tif"), "kind": "categorical"}},
        "factors": ["slope", "aspect", "plan_curvature"],
        "models": ["logistic"],
    }


@pytest.fixture
def run(runner):
    """`lsm_cloud.run` on the tests' shared cluster, with keywords in place of settings."""
    import lsm_cloud

    return lambda study, until=None, accept=False, **changes: lsm_cloud.run(
        {**study, **changes}, client=runner.client, until=until, accept=accept
    )


@pytest.fixture
def lsm(capsys, monkeypatch, tmp_path):
    """Runs the command in an empty folder, and gives its exit code and all that it printed."""
    monkeypatch.chdir(tmp_path)

    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["lsm", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, "".join(capsys.readouterr())

    return command


@pytest.fixture(scope="session")
def full(generated, runner, tmp_path_factory):
    """A published study with radar, regions and exposure, whose names are hard to keep as text."""
    import geopandas as gpd
    import shapely
    import yaml

    import lsm_cloud

    folder = tmp_path_factory.mktemp("full")
    strips = [shapely.box(x, 5_146_000, x + 2000, 5_150_000) for x in (490_000, 492_000)]
    strips[0] = shapely.Polygon(strips[0].exterior.coords[:3])
    names = {"name": ["=1+1 <i>west</i>", "秭归县"]}
    gpd.GeoDataFrame(names, geometry=strips, crs=32633).to_file(folder / "regions.gpkg")
    settings = yaml.safe_load((generated / "study.yaml").read_text()) | {
        "name": "</script><b>full</b>",
        "store": str(folder / "store"),
        "grid": {"tile": 64},
        "factors": ["slope", "aspect"],
        "models": ["chaid"],
        "map": {"main_factor": True, "probability": True},
        "regions": {"path": str(folder / "regions.gpkg"), "field": "name"},
        "exposure": {"roads": "roads.gpkg"},
    }
    settings["layers"]["lithology"]["names"] = {1: "<img src=x>", 2: "砂岩", 3: "{=2}", 4: "-a"}
    config = lsm_cloud.StudyConfig.model_validate(settings, context={"folder": generated})
    return lsm_cloud.run(config, runner.client)
