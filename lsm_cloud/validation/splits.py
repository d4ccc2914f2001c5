"""Which rows of a sample table a model learns from, and which it is scored on."""

import datetime as dt
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import cKDTree
from sklearn.cluster import KMeans

from lsm_cloud.errors import InputError
from lsm_cloud.geo.grid import Grid
from lsm_cloud.sampling.draws import Draw, cell_hashes
from lsm_cloud.threads import one_thread
from lsm_cloud.validation import fixed_blocks
from lsm_cloud.validation.folds import Folds, beyond_buffer, spatial_folds
from lsm_cloud.validation.scores import HeldOut

# In place of a fold: rows that every fold learns from, and rows that take no part.
ALWAYS_LEARNT = -1
LEFT_OUT = -2
FEWEST_IN_FOLD = 5


def _anchors(table: pd.DataFrame, columns: Sequence[str] = ("x", "y")) -> np.ndarray:
    """These columns, with all the rows of a landslide given those of its first."""
    first = table.groupby("site")[list(columns)].transform("first")
    return first.where(table["site"] >= 0, table[list(columns)], axis=0).to_numpy()


def with_folds(
    cells: pd.DataFrame, grid: Grid, count: int, seed: int, side: float | None, buffer: float | None
) -> tuple[pd.DataFrame, Folds]:
    """The table with `x`, `y`, `block`, `fold` and `random_fold`."""
    x, y = grid.centres(cells["row"].to_numpy(), cells["col"].to_numpy())
    table = cells.assign(x=x, y=y)
    folds = spatial_folds(
        np.column_stack([x, y]),
        _anchors(table),
        table["label"].to_numpy(),
        table["weight"].to_numpy(),
        table["test"].to_numpy(),
        count,
        grid.resolution,
        seed,
        side,
        buffer,
    )
    turn = _turns(table, seed).rank(method="first").astype(np.int64)
    return table.assign(block=folds.block, fold=folds.fold, random_fold=turn % count), folds


def tied_to_samples(
    dense: pd.DataFrame, table: pd.DataFrame, grid: Grid, side: int
) -> pd.DataFrame:
    """Give the dense sample `x`, `y`, a fixed `block` and `fold`, and its ties to the samples.

    A row is learnt when the sample `_like` is: the nearest of its own landslide, or the nearest
    stable site. For a drawn cell, the nearest test site `_beside` tells whose ground it lies on.
    """

    def nearest(rows: pd.Series) -> np.ndarray:
        # The third axis keeps each site further from the others than the grid is wide.
        axes, scale = ["row", "col", "site"], [1, 1, 2.0**24]
        found = cKDTree(table.loc[rows, axes].to_numpy() * scale).query(dense[axes] * scale)[1]
        return np.flatnonzero(rows)[found]

    x, y = grid.centres(dense["row"].to_numpy(), dense["col"].to_numpy())
    places = _anchors(dense, ("row", "col")).astype(np.int64)
    fixed = {
        "block": fixed_blocks.block_of(places, side),
        "fold": fixed_blocks.fold_of(places, side),
    }
    ties = {"_like": nearest(table["train"]), "_beside": nearest(table["test"])}
    return dense.assign(x=x, y=y, **fixed, **ties)


def _turns(table: pd.DataFrame, seed: int) -> Any:
    """Each row's hash, grouped so that a split by rank keeps the classes in proportion."""
    hashes = cell_hashes(table["row"], table["col"], seed, Draw.RANDOM_FOLDS)
    return pd.Series(hashes, table.index).groupby([table["label"], table["test"]])


def _testable(table: pd.DataFrame, group: np.ndarray, least: int) -> np.ndarray:
    """The groups that hold stable test sites and at least this many landslides."""
    tested = table[table["test"]].assign(group=group[table["test"]])
    slides = tested[tested["label"] == 1].groupby("group")["site"].nunique()
    return np.intersect1d(slides.index[slides >= least], tested["group"][tested["label"] == 0])


def share_folds(table: pd.DataFrame, test_share: float, seed: int) -> np.ndarray:
    """One fold of single cells, as in the papers' 70/30 split."""
    held = _turns(table, seed).rank(method="first", pct=True) <= test_share
    return np.where(held, 0, ALWAYS_LEARNT)


@one_thread()
def kmeans_folds(table: pd.DataFrame, count: int, seed: int) -> np.ndarray:
    """Folds of ground nearest to the k-means centres of the inventory's sites (Brenning 2012)."""
    anchors = _anchors(table)
    sites = np.unique(anchors[table["site"] >= 0], axis=0)
    for attempt in np.random.SeedSequence(seed).generate_state(20):
        fold = KMeans(min(count, len(sites)), random_state=attempt).fit(sites).predict(anchors)
        if len(_testable(table, fold, 1)) == count:
            return fold
    raise InputError(
        f"No {count} k-means clusters each hold landslides and stable sites. "
        "Lower `validation.folds`."
    )


def region_folds(table: pd.DataFrame) -> np.ndarray:
    """A fold for each region that has enough landslides. Region 0 is the ground in none."""
    region = _anchors(table, ["region"]).ravel()
    scored = np.setdiff1d(_testable(table, region, FEWEST_IN_FOLD), [0])
    if len(scored) < 2:
        raise InputError(
            f"Leaving one region out needs two regions with {FEWEST_IN_FOLD} landslides or "
            f"more, and {len(scored)} has them. Drop `regions` from `validation.splits`."
        )
    return np.where(np.isin(region, scored), np.searchsorted(scored, region), ALWAYS_LEARNT)


def date_folds(table: pd.DataFrame, date: dt.date, seed: int) -> np.ndarray:
    """One fold: the landslides of this date or later. Undated ones take no part."""
    slid = (table["label"] == 1).to_numpy()
    before, after = (
        slid & dated for dated in (table["date"] < str(date), table["date"] >= str(date))
    )
    counts = [table["site"][rows].nunique() for rows in (before, after)]
    if min(counts) < FEWEST_IN_FOLD:
        raise InputError(
            f"{counts[0]} landslides are dated before {date} and {counts[1]} from then on, and "
            f"each side needs {FEWEST_IN_FOLD}. Check `validation.date` and `inventory.date`."
        )
    drawn = np.where(table["test"], 0, ALWAYS_LEARNT)
    stable = np.where(table["site"] >= 0, share_folds(table, 0.5, seed), drawn)
    return np.select([before, after, slid], [ALWAYS_LEARNT, 0, LEFT_OUT], stable)


def split_rows(
    table: pd.DataFrame, folds: np.ndarray, fold: int, buffer: float | None
) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the training and the test rows for one fold."""
    test = (folds == fold) & table["test"].to_numpy()
    train = (folds != fold) & (folds != LEFT_OUT) & table["train"].to_numpy()
    if buffer is not None:
        points = table[["x", "y"]].to_numpy()
        train[train] = beyond_buffer(points[train], points[test], buffer)
    if table["label"][train].nunique() < 2:
        raise InputError(
            f"With a buffer of {buffer or 0:,.0f} m around fold {fold}, landslides and stable "
            "ground are not both left to learn from. Lower `validation.buffer`."
        )
    return train, test


def spatial_split(table: pd.DataFrame, fold: int, buffer: float) -> tuple[np.ndarray, np.ndarray]:
    """Masks for one fold of whole blocks."""
    return split_rows(table, table["fold"].to_numpy(), fold, buffer)


def held_out(table: pd.DataFrame, rows: np.ndarray, score: np.ndarray, fold: np.ndarray) -> HeldOut:
    label, weight, block = (table[name].to_numpy()[rows] for name in ("label", "weight", "block"))
    return HeldOut(score, label, weight, fold, block, rows)
