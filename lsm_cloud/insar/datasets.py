"""A version's ground motion, opened lazily as xarray and GeoPandas objects."""

import io
from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from typing import Any

import dask.array as da
import geopandas as gpd
import numpy as np
import pandas as pd
import xarray as xr

from lsm_cloud.errors import InputError, LsmError, unknown
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.insar.activity import CANDIDATE_COLUMNS
from lsm_cloud.insar.radar_grid import RadarGrid
from lsm_cloud.insar.stored import LAYERS, read_tile
from lsm_cloud.store import Artefact, Raster, Store, fingerprint
from lsm_cloud.store.cube import Cube, as_dates
from lsm_cloud.store.lazy import dataset
from lsm_cloud.store.raster import GROUP
from lsm_cloud.store.zarr_group import coordinates


def _cropped(whole: xr.Dataset, grid: RadarGrid, extent: Window) -> xr.Dataset:
    rows, cols = extent.within(grid.extent)
    return whole.isel(y=rows, x=cols).assign_coords(coordinates(grid.covering(extent)))


def _dataset(store: Store, grid: Grid, listed: Mapping[str, Any]) -> xr.Dataset:
    return dataset(grid, {name: Raster.from_dict(store, grid, own) for name, own in listed.items()})


def motion_dataset(store: Store, deformation: Mapping[str, Any]) -> xr.Dataset:
    return _dataset(store, Grid.from_dict(deformation["grid"]), deformation["motion"])


def track_dataset(store: Store, track: Mapping[str, Any]) -> xr.Dataset:
    grid = RadarGrid.from_dict(track["lattice"])
    whole = _dataset(store, grid, track["rasters"])
    for name, listed in track.get("cubes", {}).items():
        whole[name] = Cube.from_dict(store, grid, listed).variable()
        whole.coords["time"] = as_dates(listed["dates"])
    return _cropped(whole, grid, Window(*track["extent"]))


def _read_pair(
    store: Store,
    grid: RadarGrid,
    name: str,
    pairs: Sequence[tuple[str, Window]],
    block_id: tuple[int, int, int],
) -> np.ndarray:
    (key, extent), side = pairs[block_id[0]], grid.tile
    tile = Window(block_id[1] * side, block_id[2] * side, side, side).clip(grid.extent)
    if _in_zarr(pair := Artefact(store, key)):
        return Raster.plan(pair, name, grid, grid.tiles(extent), LAYERS[name]).read(tile)[None]
    planes = {own: np.empty(tile.shape, dtype) for own, dtype in LAYERS.items()}
    read_tile(pair, extent, tile, *planes.values())
    return planes[name][None]


def _in_zarr(pair: Artefact) -> bool:
    """Tell whether an earlier release stored a pair, as a Zarr group. Format 1 lists no parts."""
    return not pair.parts or f"{GROUP}/zarr.json" in pair.parts


def stack_dataset(listing: Artefact, tracks: Mapping[str, Any], wanted: str) -> xr.Dataset:
    """Open a track's pairs on (pair, y, x). `listing` has them in its table `stack`."""
    pairs, store = listing.read_table("stack"), listing.store
    if wanted not in (stacks := list(pairs["track"].unique())):
        raise InputError(unknown("track of pairs", wanted, stacks))
    pairs, track = pairs[pairs["track"] == wanted], tracks[wanted]
    grid = RadarGrid.from_dict(track["lattice"])
    stored = [
        (key, Window(*map(int, at)))
        for key, at in zip(pairs["artefact"], pairs["extent"], strict=True)
    ]
    shape = len(stored), *grid.extent.shape
    chunks = da.core.normalize_chunks((1, grid.tile, grid.tile), shape)

    def planes(name: str) -> Any:
        read = partial(_read_pair, store, grid, name, stored)
        label = f"{name}-{fingerprint(store.url, stored)}"
        meta = np.empty((0, 0, 0), LAYERS[name])
        return da.map_blocks(read, chunks=chunks, meta=meta, name=label)

    axes, placed = ("pair", "y", "x"), {"grid_mapping": "spatial_ref"}
    about = {"units": "mm", "long_name": "Displacement toward the satellite, with no reference"}
    variables = {
        "displacement": xr.Variable(axes, planes("displacement"), about, placed),
        "coherence": xr.Variable(axes, planes("coherence") / np.float32(255), {}, placed),
    }
    labels = {
        n: ("pair", pairs[n].to_numpy()) for n in ("first", "second", "frame", "name", "status")
    }
    whole = xr.Dataset(variables, {**coordinates(grid), **labels})
    return _cropped(whole, grid, Window(*track["extent"]))


def slope_series(
    tables: Mapping[str, pd.DataFrame], ids: Sequence[str], wanted: str
) -> pd.DataFrame:
    """Give one slope's rows of a study's table `series`. `ids` are those of all its candidates."""
    if wanted not in ids:
        raise InputError(unknown("candidate", wanted, ids))
    if "series" not in tables:
        raise LsmError("This version is older than time series. `lsm run` makes one that has them.")
    series = tables["series"]
    if (rows := series[series["id"] == wanted]).empty:
        raise LsmError(
            f"The candidate {wanted} has no history: only a finished velocity shows it, or it was "
            "reviewed and no longer moves."
        )
    return rows.drop(columns="id").reset_index(drop=True)


def no_candidates(crs: str) -> gpd.GeoDataFrame:
    return gpd.GeoDataFrame(columns=CANDIDATE_COLUMNS, geometry="geometry", crs=crs)


def read_candidates(artefact: Artefact) -> gpd.GeoDataFrame:
    return _parsed(artefact.read("candidates.parquet")).copy()


# An update asks for two versions' candidates several times, and their CRS is slow to parse.
@lru_cache(maxsize=2)
def _parsed(parquet: bytes) -> gpd.GeoDataFrame:
    return gpd.read_parquet(io.BytesIO(parquet))
