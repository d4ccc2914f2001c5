"""Landslides in clusters that have nothing to do with the terrain must get an AUC near 0.5."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

import lsm_cloud
from benchmarks.timing import Row
from lsm_cloud.demo.study import write_raster
from lsm_cloud.demo.terrain import mountains
from lsm_cloud.engine.runner import Runner
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.report.verdict import shows_skill

SEEDS, SIDE, CELL = 20, 400, 30.0
LANDSLIDES, CLUSTERS = 400, 15
# Each case, and the landslides that are put in its first cluster.
CASES = {"Clusters unrelated to the terrain": 0, "The same with 60% in one cluster": 240}


def rows() -> Iterator[Row]:
    for case, dominant in CASES.items():
        yield from _rows(f"{case}, {SEEDS} seeds", dominant)


def _rows(step: str, dominant: int) -> Iterator[Row]:
    grid = Grid("EPSG:32633", CELL, 490_000.0, 5_150_000.0, Window(0, 0, SIDE, SIDE), SIDE)
    scores = []
    with TemporaryDirectory() as name, Runner() as runner:
        folder = Path(name)
        write_raster(folder / "dem.tif", mountains(SIDE, CELL, 0)[0], grid)
        for seed in range(SEEDS):
            rng = np.random.default_rng(seed)
            centres = rng.uniform(0, SIDE, (CLUSTERS, 2))
            cluster = rng.integers(CLUSTERS, size=LANDSLIDES)
            cluster[:dominant] = 0
            cells = (centres[cluster] + rng.normal(0, 8, (LANDSLIDES, 2))) % (SIDE - 1)
            points = shapely.points(*grid.centres(*cells.T))
            gpd.GeoSeries(points, crs=grid.crs).to_file(folder / f"{seed}.gpkg")
            study = {"store": folder / "store", "dem": folder / "dem.tif", "seed": seed}
            study["screening"] = False
            study["inventory"] = {"path": folder / f"{seed}.gpkg", "surveyed": "all"}
            scores.append(lsm_cloud.run(study, runner.client, "models").contents["score"])
    mean = pd.DataFrame(scores).mean()
    yield Row(
        f"{step}: reported AUC off 0.51",
        f"{mean['auc']:.3f}",
        "",
        abs(mean["auc"] - 0.51),
        0.06,
        True,
    )
    random = mean["random_split_auc"]
    yield Row(f"{step}: random-split AUC", f"{random:.3f}", "", random, 0.65)
    claimed = sum(map(shows_skill, scores))
    yield Row(
        f"{step}: share that claim skill", str(claimed), f"of {SEEDS}", claimed / SEEDS, 0.05, True
    )
