import numpy as np
import pandas as pd
import pytest
import rasterio
from scipy.spatial import cKDTree

import lsm_cloud
from lsm_cloud.config.study import load
from lsm_cloud.errors import InputError
from lsm_cloud.models.steps import comparison
from lsm_cloud.screening import describe
from lsm_cloud.screening.class_counts import barred
from lsm_cloud.screening.fold_buffers import FoldBuffers
from tests.conftest import PROJECT

SEARCH = {
    "screening": {
        "drop": {"correlation": 0.8},
        "search": {"rankings": ["relieff"], "sizes": [2], "groups": {"dem": ["slope", "tri"]}},
        "max_rows": 400,
        "use": "core",
    },
    "factors": ["slope", "tri", "aspect", "plan_curvature"],
    "validation": {"folds": 3},
}
EVERY_RUN = {"summary", "correlation", "vif", "classes", "rankings"}
ON_REQUEST = {"redundant", "factor_sets", "core_sizes", "core_folds"}


def with_layer(study, folder, name, values, **keys):
    """The study with one more layer, on the DEM's cells."""
    with rasterio.open(study["dem"]) as dem:
        profile = {**dem.profile, "dtype": "float32", "nodata": np.nan}
    with rasterio.open(folder / f"{name}.tif", "w", **profile) as file:
        file.write(values.astype("float32"), 1)
    layer = {"path": str(folder / f"{name}.tif"), "kind": "continuous", **keys}
    return {**study, "layers": {**study["layers"], name: layer}}


def test_the_default_tables_are_those_of_the_whole_arrays(small, run, tmp_path):
    rain = np.random.default_rng(0).normal(8000, 0.1, (160, 160))
    rain[:5] = np.nan
    settings = {"classes": {"edges": {"slope": [10, 30]}}}
    given = with_layer(small, tmp_path, "rain", rain)
    study = run(given, "screening", grid={"tile": 64}, screening=settings)
    assert set(study.tables) & (EVERY_RUN | ON_REQUEST) == EVERY_RUN
    cells = study.factors.to_dataframe(["y", "x"])[list(study.factors)]
    whole = describe(cells, categorical=["lithology"], circular=["aspect"])
    pd.testing.assert_frame_equal(study.tables["vif"], whole.vif())
    summary = study.tables["summary"].set_index("factor")
    assert summary["missing"].to_dict() == dict.fromkeys(cells, 0) | {"rain": 5 * 160}
    numbers = cells[["slope", "plan_curvature", "rain"]].astype(float)
    np.testing.assert_allclose(summary["sd"].dropna(), numbers.std(ddof=0), rtol=1e-7)
    pearson = study.tables["correlation"].query("measure == 'pearson'")["value"]
    expected = numbers.dropna().corr().to_numpy()[np.triu_indices(3, 1)]
    np.testing.assert_allclose(pearson, expected, atol=1e-8)

    classes = study.tables["classes"].set_index("factor")
    steepness = np.searchsorted([10, 30], cells["slope"])
    assert list(classes["cells"]["slope"]) == list(np.bincount(steepness))
    np.testing.assert_allclose(classes["cells"]["plan_curvature"], 160**2 / 6, rtol=0.02)
    legend = study.rasters("factors")["lithology"].attrs["classes"]
    by_name = cells["lithology"].map(lambda code: legend[f"{code:.0f}"]).value_counts()
    assert classes.loc["lithology"].set_index("class")["cells"].to_dict() == by_name.to_dict()


def test_classes_count_only_surveyed_cells_and_flat_ground_is_a_class(small, run, tmp_path):
    with rasterio.open(small["dem"]) as dem:
        heights, profile = dem.read(1), dem.profile
    heights[:12, :12] = 500
    heights[-7:] = np.nan
    slid = np.zeros((160, 160), "uint8")
    slid[20:150:9, 5:80:7] = slid[21:150:9, 5:80:7] = 1
    searched = np.broadcast_to(np.arange(160) < 90, (160, 160)).astype("uint8")
    for name, values in {"dem": heights, "slid": slid, "searched": searched}.items():
        own = {**profile, "dtype": values.dtype, "nodata": None}
        with rasterio.open(tmp_path / f"{name}.tif", "w", **own) as file:
            file.write(values, 1)
    inventory = {"path": str(tmp_path / "slid.tif"), "surveyed": str(tmp_path / "searched.tif")}
    study = run(small, "screening", dem=str(tmp_path / "dem.tif"), inventory=inventory)
    classes = study.tables["classes"]
    totals = classes.groupby("factor")[["cells", "landslide_cells"]].sum()
    assert (totals == [153 * 90, slid.sum()]).all(axis=None)
    flat = (study.factors["slope"].values[:, :90] == 0).sum()
    assert classes.set_index("class")["cells"]["Flat"] == flat >= 11 * 11
    assert (study.tables["summary"]["cells"] == 153 * 160).all()


def test_tile_size_changes_no_digit_of_any_table(small, run, tmp_path):
    one, other = (
        run(small | SEARCH, "screening", grid={"tile": tile}, store=str(tmp_path / str(tile)))
        for tile in (70, 256)
    )
    for name in EVERY_RUN | ON_REQUEST:
        pd.testing.assert_frame_equal(one.tables[name], other.tables[name], check_exact=True)


def test_the_core_set_feeds_the_map_and_each_fold_is_scored_with_its_own(small, run, monkeypatch):
    asked, fold_fits = [], comparison.fold_fits
    monkeypatch.setattr(comparison, "fold_fits", lambda *a: asked.append(a) or fold_fits(*a))
    study = run(small | SEARCH)
    tables = study.tables
    assert tables["redundant"][["factor", "displaced_by"]].to_numpy().tolist() == [["tri", "slope"]]
    assert list(tables["factor_sets"]["set"]) == ["relieff", "all", "dem"]
    core = tables["rankings"].query("core")["factor"]
    assert set(study.model.feature_names_in_) == set(core) < set(study.factors)
    by_fold = [sorted(features) for features in asked[0][2]]
    assert by_fold == [names.split(", ") for names in tables["core_folds"]["factors"]]
    page = (lsm_cloud.open(small["store"]).store.read("report.html")).decode()
    assert "The core set" in page
    assert "random 30% of the cells" in page

    grouped = run(small | SEARCH, "models", screening={**SEARCH["screening"], "use": "dem"})
    assert list(grouped.model.feature_names_in_) == ["slope", "tri"]


def test_kappa_and_relieff_need_no_search_and_put_slope_above_noise(small, run, tmp_path):
    # Beside the lithology, which stands in for it, slope would beat noise only by chance.
    small["layers"] = {}
    given = with_layer(small, tmp_path, "noise", np.random.default_rng(0).random((160, 160)))
    settings = {"rankings": ["kappa", "relieff"], "max_rows": 600}
    ranks = run(given, "screening", screening=settings).tables["rankings"].set_index("factor")
    assert (
        ranks.loc["slope", ["kappa", "relieff"]] > ranks.loc["noise", ["kappa", "relieff"]]
    ).all()


def test_a_study_of_one_categorical_factor_has_a_report_in_which_names_stay_text(small, run):
    small["layers"]["lithology"]["names"] = {1: "<b>slate"}
    page = run(small, factors=[]).store.read("report.html").decode()
    assert "&lt;b&gt;slate" in page
    assert "<b>slate" not in page


def test_no_fold_counts_a_cell_of_its_landslides_or_within_its_buffer(small, run, monkeypatch):
    made, around = [], FoldBuffers.around
    monkeypatch.setattr(FoldBuffers, "around", lambda *a: made.append(around(*a)) or made[-1])
    search = {"search": {"rankings": [], "margin": None}}
    study = run(small, "screening", screening=search, validation={"folds": 3, "buffer": 100})
    bits = made[0].barred(study.grid.extent, np.ones((160, 160), bool))
    site, rows, cols = made[0].inventory.bodies(study.grid.extent)
    everywhere = np.argwhere(np.ones((160, 160)))
    for fold, tested in study.tables["samples"].query("test").groupby("fold"):
        allowed = bits & barred(fold) == 0
        metres = 25 * cKDTree(tested[["row", "col"]]).query(everywhere)[0].reshape(160, 160)
        assert metres[allowed].min() > 100
        assert allowed[metres > 100 + 25 * 4 * 2**0.5].mean() > 0.99
        assert not allowed[rows, cols][np.isin(site, tested["site"])].any()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"screening": {"rankings": ["relief"]}}, "Did you mean 'relieff'"),
        ({"screening": {"rankings": ["value_entropy"]}}, "looks at the landslides"),
        ({"screening": {"drop": {"prefer": "slop"}}}, "drop.prefer: unknown factor 'slop'"),
        ({"screening": {"classes": {"edges": {"slope": [3, 2]}}}}, "greater than the one before"),
        ({"screening": {"use": "core"}}, "needs `search`"),
        ({"screening": {"search": True, "use": "dem"}}, "unknown set 'dem'"),
        ({"screening": {"search": {"groups": {"all": "slope"}}}}, "'all' is taken"),
        ({"screening": {"search": True}, "validation": {"folds": 2}}, "needs 3 to 10"),
        (
            {"screening": {"search": True, "use": "core"}, "validation": {"splits": "kmeans"}},
            "would flatter it",
        ),
    ],
)
def test_settings_that_cannot_work_are_refused_before_any_work(small, changes, message):
    with pytest.raises(InputError, match=message):
        load(small | changes)


def test_the_zigui_config_asks_for_the_papers_17_models():
    search = load(PROJECT / "configs" / "zigui.yaml").screening.search
    assert len(search.rankings) * len(search.sizes) + 1 == 17
