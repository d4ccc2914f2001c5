"""The default's held-out AUC on the public study areas, beside plain models on the same folds.

Each row's figure is the difference in AUC. docs/data.md credits the data and says where to get it.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from sklearn.cluster import KMeans
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import lsm_cloud
from benchmarks.timing import Row
from lsm_cloud.validation.splits import spatial_split

DATA = Path(__file__).parents[1] / "data"
SIMPLE = ["elevation", "slope", "aspect", "plan_curvature", "profile_curvature", "tpi", "tri"]
PUBLISHED = ["slope", "cplan", "cprof", "elev", "log10_carea"]


def gain(step: str, ours: float, name: str, theirs: float, target: float | None) -> Row:
    return Row(f"{step}: gain in AUC", f"{ours:.3f}", f"{name} {theirs:.3f}", ours - theirs, target)


def forest_auc(study: lsm_cloud.Study) -> float:
    """A stock forest on eight simple window factors, counting aspect's sine and cosine as two."""
    table = study.tables["samples"]
    angle = np.radians(table["aspect"])
    X = table[SIMPLE].assign(aspect=np.sin(angle), cosine=np.cos(angle)).fillna(0)
    y, weight, aucs = table["label"], table["weight"], []
    for fold in table["fold"].unique():
        train, test = spatial_split(table, fold, study.contents["samples"]["buffer"])
        forest = RandomForestClassifier(random_state=0).fit(X[train], y[train], weight[train])
        score = forest.predict_proba(X[test])[:, 1]
        aucs.append(roc_auc_score(y[test], score, sample_weight=weight[test]))
    return float(np.mean(aucs))


def against_forest(step: str, study: lsm_cloud.Study, target: float | None) -> Row:
    ours = study.tables["scores"].set_index("model")["auc"]["ensemble"]
    return gain(step, ours, "stock forest", forest_auc(study), target)


def kaghan(store: str) -> Iterator[Row]:
    """From the DEM alone, as the forest has no more."""
    folder = DATA / "kaghan"
    inputs = {"store": store, "dem": folder / "AW3D30.tif", "inventory": folder / "landslides.shp"}
    yield against_forest("Kaghan", lsm_cloud.run(inputs, until="models"), 0.01)
    for count in (850, 200, 40):
        study = lsm_cloud.run({**inputs, "sampling": {"max_landslides": count}}, until="models")
        yield against_forest(f"Kaghan, thinned to {count} landslides", study, None)


def ecuador(store: str) -> Iterator[Row]:
    """Beside the model of Lovelace, Nowosad and Muenchow's Geocomputation with R."""
    folder = DATA / "ecuador"
    inventory = {"path": folder / "lsl.csv", "crs": "EPSG:32717", "label": "lslpts"}
    inputs = {"store": store, "dem": folder / "dem.tif", "inventory": inventory}
    study = lsm_cloud.run(inputs, until="models")
    yield against_forest("Ecuador", study, None)

    table = study.tables["samples"].query("site >= 0")
    listed = pd.read_csv(folder / "lsl.csv")
    five = listed[PUBLISHED].iloc[KDTree(listed[["x", "y"]]).query(table[["x", "y"]])[1]]
    plain = make_pipeline(StandardScaler(), LogisticRegression(C=np.inf))
    default = lsm_cloud.models.create("ensemble", circular_features=["aspect"], random_state=0)
    rivals = [(default, table[list(study.factors)]), (plain, five)]
    y, aucs = table["label"].to_numpy(), []
    for repeat in range(20):
        folds = KMeans(5, init="random", n_init=1, random_state=repeat).fit(table[["x", "y"]])
        for test in (folds.labels_ == fold for fold in range(5)):
            scores = (m.fit(X[~test], y[~test]).predict_proba(X[test])[:, 1] for m, X in rivals)
            aucs.append([roc_auc_score(y[test], score) for score in scores])
    ours, theirs = np.mean(aucs, axis=0)
    yield gain("Ecuador, 20 x 5 k-means folds", ours, "five-factor logistic", theirs, -0.01)


def rows() -> Iterator[Row]:
    for area in (kaghan, ecuador):
        if (DATA / area.__name__).is_dir():
            with TemporaryDirectory() as store:
                yield from area(store)
        else:
            print(f"Skipped: data/{area.__name__} is not here (see docs/data.md).", file=sys.stderr)
