"""Features, through the command, Python and a cluster with a bucket, on Kaghan at two sizes.

The steps build on each other in one store, so each time is that of its own feature. The need is the
CPU time of the Python call, in a process that has loaded everything, shared between two cores. A
row's figure is the seconds by which its slowest way passes that need.
It needs the public data and `make services`.
"""

from __future__ import annotations

import os
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest import mock

import geopandas as gpd
import numpy as np
import rasterio

import lsm_cloud
from benchmarks.commands import lsm, saved
from benchmarks.timing import Row
from benchmarks.whole import KAGHAN
from lsm_cloud.cli.commands import app
from lsm_cloud.demo import insar
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.models import NAMES
from lsm_cloud.store import Store
from tests.service.programs import KEYS, Minio, aws_settings
from tests.service.release import Release

WORKERS, POINTS = 2, 100_000
FAULTS = str(KAGHAN / "Confirmed_faults.shp")
# Their time does not grow with the cells.
ONLY_FITS = ("Search for a core set", "12 more models")
QUICK_MODELS = [name for name in NAMES if name not in ("sgd", "svm") and "ga_" not in name]


def write_tracks(folder: Path) -> dict[str, Any]:
    """Generated pairs over the valley's own terrain, in pixels of three cells."""
    with rasterio.open(KAGHAN / "AW3D30.tif") as dem:
        heights = dem.read(1, masked=True)[::3, ::3]
        place = dem.crs.to_wkt(), 3 * dem.res[0], dem.bounds.left, dem.bounds.top
    grid, rng = Grid(*place, Window(0, 0, *heights.shape), 512), np.random.default_rng(0)
    scene = insar.plant_slides(grid, heights.filled(heights.min()).astype("f4"), 40, rng)
    for name, heading in insar.HEADINGS.items():
        pairs = insar.interferograms(scene, heading, 30, rng, insar.Weather())
        insar.write_hyp3(folder / name, pairs, grid, heading)
    return {name: {"path": str(folder / name), "format": "hyp3"} for name in insar.HEADINGS}


def write_points(folder: Path) -> str:
    with rasterio.open(KAGHAN / "AW3D30.tif") as dem:
        x, y = np.random.default_rng(0).uniform(dem.bounds[:2], dem.bounds[2:], (POINTS, 2)).T
        gpd.GeoSeries.from_xy(x, y, crs=dem.crs).to_file(path := folder / "points.gpkg")
    return str(path)


def runs(tracks: dict[str, Any]) -> dict[str, tuple[str | None, dict[str, Any]]]:
    """Each feature's last stage, and the settings that ask for it."""
    districts = {"path": str(KAGHAN / "Landcover.shp")}
    return {
        "Inputs": ("inputs", {}),
        "Default factors": ("factors", {}),
        "Samples and screening": ("screening", {}),
        "Default model": ("models", {}),
        "Maps and trust": ("maps", {}),
        "Report and GeoTIFFs": (None, {}),
        "Nothing to do": (None, {}),
        "Probability and main factor": (
            "maps",
            {"map": {"probability": True, "main_factor": True}},
        ),
        "Summaries and exposure": (
            "maps",
            {"summaries": {"cover": districts}, "exposure": {"faults": FAULTS}},
        ),
        "Two radar tracks": (None, {"insar": {"tracks": tracks}}),
        "Drainage": ("factors", {"factors": ["default", "twi", "distance_to_rivers"]}),
        "Slope units": ("maps", {"units": "slope_units"}),
        "Runout": ("maps", {"runout": "open_slope"}),
        "Planning zones": ("maps", {"planning": {"min_area": 5000}}),
        "Zigui's other factors": ("factors", {"factors": ["default", "zigui"]}),
        "Search for a core set": ("screening", {"screening": {"search": True, "model": "gam"}}),
        "12 more models": ("models", {"models": QUICK_MODELS}),
        "SVM, fitted and mapped": ("maps", {"models": ["svm"], "map": {"trust": False}}),
        "Learning from every cell": ("models", {"models": ["sgd"]}),
    }


def commands(folder: Path) -> dict[str, list[str]]:
    """Each command, less its study. What it writes goes into `export`."""
    to, output = ["--to", str(folder / "export")], ["-o", str(folder / "export" / "found.gpkg")]
    return {
        "`lsm check`": ["check"],
        "`lsm export`": ["export", *to],
        "The sheet": ["export", "sheet", *to],
        "The web export": ["export", "web", *to],
        f"A look-up of {POINTS:,} points": ["query", write_points(folder), *output],
        "A look-up of 3,820 polygons": ["query", str(KAGHAN / "landslides.shp"), *output],
        "A look-up of lines, in stretches": ["query", FAULTS, "--stretch", "20", *output],
        "`lsm diff`": ["diff", "1", "2"],
        "`lsm prune`": ["prune", "--keep", "1"],
    }


def _timed(step: Callable[[], object]) -> tuple[float, float]:
    start = time.perf_counter(), time.process_time()
    step()
    return time.perf_counter() - start[0], time.process_time() - start[1]


def _here(*arguments: object) -> None:
    with mock.patch("sys.stdout"), mock.patch("sys.stderr"):
        app(list(map(str, arguments)), standalone_mode=False)


def area(
    title: str, size: dict[str, Any], folder: Path, client: Any, left_out: Sequence[str] = ()
) -> list[Row]:
    stores = str(folder / "command"), str(folder / "python"), "s3://lsm/wide"
    base = {
        "dem": str(KAGHAN / "AW3D30.tif"),
        "inventory": str(KAGHAN / "landslides.shp"),
        **size,
        "layers": {
            "geology": {"path": str(KAGHAN / "Geology.tif"), "kind": "categorical"},
            "faults": {"path": FAULTS, "kind": "distance"},
        },
    }

    def row(feature: str, times: list[tuple[float, float]]) -> Row:
        need, shown = times[1][1] / WORKERS, ", ".join(f"{wall:.1f}" for wall, _ in times)
        step = f"{title}: {feature}, by command, Python and cluster"
        return Row(step, f"{shown} s", f"needs {need:.1f} s", max(t[0] for t in times) - need)

    found = []
    for feature, (until, changes) in runs(write_tracks(folder)).items():
        if feature in left_out:
            continue
        by_command, in_python, remote = ({**base, **changes, "store": store} for store in stores)
        stop = ["--until", until] if until else []
        steps = [
            partial(lsm, "run", saved(by_command, folder), *stop),
            partial(lsm_cloud.run, in_python, until=until, workers=WORKERS),
            partial(lsm_cloud.run, remote, client, until),
        ]
        found.append(row(feature, list(map(_timed, steps))))
    for feature, (name, *options) in commands(folder).items():
        if feature in left_out:
            continue
        times = []
        for way, store in zip((lsm, _here, _here), stores, strict=True):
            times.append(
                _timed(partial(way, name, saved({**base, "store": store}, folder), *options))
            )
            shutil.rmtree(folder / "export", ignore_errors=True)
        found.append(row(feature, times))
    for store in stores:
        Store(store).delete("")
    return sorted(found, key=lambda row: -row.ratio)


def rows() -> Iterator[Row]:
    with (
        TemporaryDirectory() as scratch,
        Minio(Path(scratch, "minio")) as minio,
        mock.patch.dict(os.environ, KEYS | aws_settings(minio.port)),
        Release(Path(scratch, "pods"), minio.port) as cluster,
        cluster.scale(WORKERS).client() as client,
    ):
        # This loads the code, here and on the workers.
        tiny = {"grid": {"resolution": 120}, "sampling": {"max_landslides": 200}}
        slow = *ONLY_FITS, "Learning from every cell", "`lsm export`"
        area("", tiny, Path(scratch, "first"), client, slow)
        yield from area("0.8M cells", {}, Path(scratch, "small"), client)
        fine = {"grid": {"resolution": 9}}
        yield from area("8M cells", fine, Path(scratch, "large"), client, ONLY_FITS)
