import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier

from lsm_cloud.errors import InputError
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.validation.folds import cluster_range
from lsm_cloud.validation.splits import spatial_split, split_rows, with_folds

GRID = Grid("", 10.0, 0.0, 10_000.0, Window(0, 0, 1000, 1000), 512)


def clustered(rng, clusters, count, spread):
    centres = rng.uniform(0, 1000, (clusters, 2))
    return (centres[rng.integers(clusters, size=count)] + rng.normal(0, spread, (count, 2))) % 1000


def table_of(rng, landslides, length=1):
    """Landslides of `length` cells, as many stable sites, and test ground."""
    count = len(landslides)
    cells = np.repeat(landslides, length, axis=0) + np.tile(np.arange(length), count)[:, None]
    cells = np.vstack([cells, rng.uniform(0, 1000, (count + 1500, 2))]).astype(int)
    kind = np.repeat([0, 1, 2], [count * length, count, 1500])
    return pd.DataFrame(
        {
            "row": cells[:, 0],
            "col": cells[:, 1],
            "site": np.where(kind == 0, np.arange(len(kind)) // length, -1),
            "label": (kind == 0).astype(int),
            "weight": np.where(kind == 0, 1 / length, 1),
            "train": kind < 2,
            "test": kind != 1,
        }
    )


@pytest.mark.parametrize("spread", [10, 30])
def test_the_range_of_a_thomas_process_is_where_its_pair_correlation_fades(spread):
    rng = np.random.default_rng(0)
    # g(r) = 1 + exp(-r² / 4σ²) / (4π κ σ²) for κ clusters per unit area.
    fades = 2 * spread * np.sqrt(np.log(1 / (0.25 * 4 * np.pi * 40e-6 * spread**2)))
    found = cluster_range(clustered(rng, 40, 1500, spread), rng.uniform(0, 1000, (2000, 2)), 250)
    assert fades / 1.5 < found < fades * 1.5


def test_scattered_landslides_have_no_range():
    rng = np.random.default_rng(0)
    assert cluster_range(rng.uniform(0, 1000, (500, 2)), rng.uniform(0, 1000, (2000, 2)), 250) == 0


@given(st.integers(0, 1000), st.integers(1, 30), st.integers(12, 150))
def test_folds_hold_both_classes_split_no_landslide_and_keep_their_distance(seed, clusters, count):
    rng = np.random.default_rng(seed)
    cells = table_of(rng, clustered(rng, clusters, count, 60), length=6)
    table, folds = with_folds(cells, GRID, 5, seed, None, None)
    assert (table[table["site"] >= 0].groupby("site")["fold"].nunique() == 1).all()
    assert (table.groupby("block")["fold"].nunique() == 1).all()
    points = table[["x", "y"]].to_numpy()
    for fold in range(5):
        train, test = spatial_split(table, fold, folds.buffer)
        assert set(table["label"][test]) == set(table["label"][train]) == {0, 1}
        assert cdist(points[train], points[test]).min() > folds.buffer >= 7


def test_other_training_sites_leave_the_test_folds_as_they_were():
    rng = np.random.default_rng(0)
    cells = table_of(rng, clustered(rng, 10, 200, 40))
    fewer = cells[cells["test"] | (cells.index % 3 == 0)]
    first, second = (with_folds(part, GRID, 5, 0, None, None)[0] for part in (cells, fewer))
    assert first["fold"][first["test"]].equals(second["fold"][second["test"]])


def test_blocks_too_large_to_deal_are_refused_with_the_counts():
    rng = np.random.default_rng(0)
    with pytest.raises(InputError, match=r"landslides lie in [1-4] of them"):
        with_folds(table_of(rng, clustered(rng, 10, 100, 40)), GRID, 5, 0, 20_000, None)


def test_a_model_that_only_remembers_places_is_flattered_by_random_folds_alone():
    spatial, random = [], []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        table, folds = with_folds(
            table_of(rng, clustered(rng, 12, 300, 30)), GRID, 5, seed, None, None
        )
        points, label = table[["x", "y"]].to_numpy(), table["label"].to_numpy()
        for fold in range(5):
            for aucs, (train, test) in (
                (spatial, spatial_split(table, fold, folds.buffer)),
                (random, split_rows(table, table["random_fold"].to_numpy(), fold, None)),
            ):
                model = KNeighborsClassifier(15).fit(points[train], label[train])
                aucs.append(roc_auc_score(label[test], model.predict_proba(points[test])[:, 1]))
    assert 0.45 < np.mean(spatial) < 0.57
    assert np.mean(random) > 0.85
