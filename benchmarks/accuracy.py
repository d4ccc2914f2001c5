"""The default map in eight real areas: its AUC on unseen ground, and its steadiness.

The landslides' bounding box is cut into a board of 4 x 4 squares. A study learns from the squares
of one colour, and its map is scored on every cell of the others. Then the colours swap.
The script is the best, in each area, of slope alone, a logistic model and a stock forest.
Steadiness is the share of cells whose zone changes with the seed, or without 1% of the landslides.
docs/data.md credits the data and says where to get it.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
import shapely
import xarray as xr
from affine import Affine
from rasterio.features import rasterize
from scipy.ndimage import uniform_filter
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import lsm_cloud
from benchmarks.timing import Row

DATA = Path(__file__).parents[1] / "data"
# Each area's DEM, landslides, and surveyed outline if it has one.
AREAS = {
    "kaghan": ("AW3D30.tif", "landslides.shp", None),
    "ecuador": ("dem.tif", "lsl.csv", "study_mask.gpkg"),
    "arenosa": ("dem.tif", "landslides.gpkg", None),
    "scottsburg": ("dem.tif", "landslides.gpkg", None),
    "puhoi": ("dem.tif", "landslides.gpkg", None),
    "waitakere": ("dem.tif", "landslides.gpkg", None),
    "wenchuan": ("dem.tif", "landslides.parquet", "surveyed.gpkg"),
    "olivares": ("dem.tif", "landslides.gpkg", "surveyed.gpkg"),
}
SQUARES = 4
MEAN_WANTED = 0.762
MOST_CHANGED = 0.04
# Landslides are dropped from an inventory of at least this many, in this many draws.
DROPPED_FROM, DRAWS = 400, 2
# The script learns from at most this many landslide cells, and as many others or 1,000.
SCRIPT_CELLS = 5000


@dataclass(frozen=True)
class Area:
    """A DEM, its landslides, and the surveyed ground of each colour."""

    dem: Path
    heights: np.ndarray
    transform: Affine
    landslides: gpd.GeoSeries
    outline: Path | None
    colours: tuple[gpd.GeoSeries, ...]

    def cells(self, shapes: gpd.GeoSeries) -> np.ndarray:
        """A mask of the cells with a height whose centre lies in a shape, or that hold a point."""
        burnt = rasterize(shapes, self.heights.shape, transform=self.transform)
        return (burnt > 0) & np.isfinite(self.heights)

    def slid(self) -> np.ndarray:
        """A mask of the landslides' cells, in which even the smallest has one."""
        return self.cells(self.landslides) | self.cells(self.landslides.representative_point())


def read_area(name: str) -> Area:
    dem, inventory, outline = (file and DATA / name / file for file in AREAS[name])
    with rasterio.open(dem) as source:
        heights = source.read(1, masked=True).filled(np.nan)
        transform, crs = source.transform, source.crs
    if inventory.suffix == ".csv":
        sites = pd.read_csv(inventory).query("lslpts")
        landslides = gpd.GeoSeries.from_xy(sites["x"], sites["y"], crs=crs)
    else:
        read = gpd.read_parquet if inventory.suffix == ".parquet" else gpd.read_file
        landslides = read(inventory).to_crs(crs).make_valid(method="structure")
    west, south, east, north = landslides.total_bounds
    x, y = np.linspace(west, east, SQUARES + 1), np.linspace(south, north, SQUARES + 1)
    i, j = np.divmod(np.arange(SQUARES**2), SQUARES)
    board = gpd.GeoSeries(shapely.box(x[i], y[j], x[i + 1], y[j + 1]), crs=crs)
    if outline:
        board = board.intersection(gpd.read_file(outline).to_crs(crs).union_all())
    colours = tuple(board[((i + j) % 2 == colour) & ~board.is_empty] for colour in (0, 1))
    return Area(dem, heights, transform, landslides, outline, colours)


def maps_of(
    area: Area, folder: Path, landslides: gpd.GeoSeries, surveyed: Path | None, **settings: Any
) -> xr.Dataset:
    """The default's maps. Neither the screening nor the trust layers would change them."""
    landslides.to_file(folder / "landslides.gpkg")
    inventory = {"path": folder / "landslides.gpkg", "surveyed": surveyed}
    settings |= {"store": folder / "store", "dem": area.dem, "inventory": inventory}
    return lsm_cloud.run(
        settings | {"screening": False, "map": {"trust": False}}, until="maps"
    ).maps


def default_map(area: Area, folder: Path, surveyed: gpd.GeoSeries) -> np.ndarray:
    """The susceptibility from the landslides that touch `surveyed`, on the DEM's cells."""
    surveyed.to_file(folder / "surveyed.gpkg")
    landslides = area.landslides[area.landslides.intersects(surveyed.union_all())]
    # These save fits, and leave the score as it is.
    quick = {"zones": "quantiles", "validation": {"folds": 2}}
    maps = maps_of(area, folder, landslides, folder / "surveyed.gpkg", **quick)
    score = maps["susceptibility"].load()
    x = area.transform.c + area.transform.a * (np.arange(area.heights.shape[1]) + 0.5)
    y = area.transform.f + area.transform.e * (np.arange(area.heights.shape[0]) + 0.5)
    return score.sel(x=x, y=y, method="nearest").to_numpy()


def script_factors(area: Area) -> np.ndarray:
    """Slope, height, aspect's sine and cosine, mean slope and three TPIs, as (row, col, factor)."""

    def mean(values: np.ndarray, width: int) -> np.ndarray:
        known = uniform_filter(np.isfinite(values).astype(float), width)
        return uniform_filter(np.nan_to_num(values), width) / known.clip(1e-6)

    heights = area.heights.astype(float)
    south, east = np.gradient(heights, area.transform.a)
    slope, aspect = np.degrees(np.arctan(np.hypot(south, east))), np.arctan2(-east, south)
    positions = (heights - mean(heights, width) for width in (3, 9, 31))
    factors = [slope, heights, np.sin(aspect), np.cos(aspect), mean(slope, 7), *positions]
    return np.nan_to_num(np.dstack(factors))


def script_scores(known: np.ndarray, slid: np.ndarray, unseen: np.ndarray) -> list[np.ndarray]:
    """Three plain scores of the `unseen` cells, learnt from the `known` ones and their labels."""
    rng = np.random.default_rng(0)
    slides = rng.permutation(np.flatnonzero(slid))[:SCRIPT_CELLS]
    rows = np.append(slides, rng.permutation(np.flatnonzero(~slid))[: max(len(slides), 1000)])
    models = (
        make_pipeline(StandardScaler(), LogisticRegression(class_weight="balanced")),
        RandomForestClassifier(random_state=0),
    )
    fitted = (model.fit(known[rows], slid[rows]) for model in models)
    return [unseen[:, 0], *(model.predict_proba(unseen)[:, 1] for model in fitted)]


def board_test(area: Area, folder: Path) -> tuple[float, float]:
    """The AUC of the default and of the script: landslide cells against the rest."""
    slid, factors, aucs = area.slid(), script_factors(area), []
    for learnt, scored in (area.colours, area.colours[::-1]):
        train, test = area.cells(learnt), area.cells(scored)
        scores = [
            default_map(area, folder, learnt)[test],
            *script_scores(factors[train], slid[train], factors[test]),
        ]
        aucs.append([roc_auc_score(slid[test], score) for score in scores])
    ours, *theirs = np.mean(aucs, axis=0)
    return ours, max(theirs)


def changed_zones(area: Area, folder: Path) -> Iterator[tuple[str, float]]:
    """Yield each cause of change, with the largest share of cells whose zone it changes."""

    def zones(landslides: gpd.GeoSeries, seed: int = 0) -> np.ndarray:
        maps = maps_of(area, folder, landslides, area.outline, seed=seed, validation={"folds": 2})
        return maps["zone"].to_numpy()

    def changed(other: np.ndarray) -> float:
        return float(np.mean((other != first)[first > 0]))

    first = zones(area.landslides)
    yield "another seed", changed(zones(area.landslides, seed=1))
    if len(area.landslides) >= DROPPED_FROM:
        fewer = (area.landslides.sample(frac=0.99, random_state=draw) for draw in range(DRAWS))
        yield "1% fewer landslides", max(changed(zones(kept)) for kept in fewer)


def rows() -> Iterator[Row]:
    results = []
    for name in AREAS:
        if not (DATA / name).is_dir():
            print(f"Skipped: data/{name} is not here (see docs/data.md).", file=sys.stderr)
            continue
        area = read_area(name)
        with TemporaryDirectory() as folder:
            ours, script = board_test(area, Path(folder))
            results.append((ours, script))
            yield Row(
                f"{name}: gain in AUC", f"{ours:.3f}", f"script {script:.3f}", ours - script, 0
            )
            for cause, share in changed_zones(area, Path(folder)):
                step = f"{name}: zones changed by {cause}"
                yield Row(step, f"{share:.1%}", "", share, MOST_CHANGED, True)
    if len(results) == len(AREAS):
        ours, script = np.mean(results, axis=0)
        yield Row("Mean AUC", f"{ours:.3f}", f"script {script:.3f}", ours, MEAN_WANTED)
