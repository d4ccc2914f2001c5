import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score, roc_auc_score

from lsm_cloud import InputError, models
from lsm_cloud.screening import Screen, class_weights, score_table
from lsm_cloud.screening.rankings import METHODS, rank_table

ROWS = 2400
REAL = ["slope", "rock", "wetness"]
FOLDS = np.arange(ROWS) % 3


@pytest.fixture(scope="module")
def sites():
    rng = np.random.default_rng(0)
    slope, wetness = rng.normal(size=(2, ROWS))
    rock = rng.choice(["granite", "slate"], ROWS)
    X = pd.DataFrame({"slope": slope, "rock": rock, "wetness": wetness})
    y = rng.logistic(size=ROWS) < 1.6 * slope + 1.8 * (rock == "slate") + 0.8 * wetness - 0.9
    noise = pd.DataFrame(rng.random((ROWS, 30))).add_prefix("noise_")
    return noise.join(X), y.astype(int)


def screen(X, y, **more):
    return Screen(X, y, FOLDS, **{"model": "logistic", "max_rows": 2 * ROWS, **more})


def test_the_published_counts_give_the_frequency_ratio_ranking(published):
    counts = published("classes")
    cells = {
        name: np.repeat(
            np.tile(part["class"], 2),
            [*part["landslide_cells"], *(part["cells"] - part["landslide_cells"])],
        )
        for name, part in counts.groupby("factor", sort=False)
    }
    X = pd.DataFrame({name: pd.factorize(classes)[0] for name, classes in cells.items()})
    y = np.arange(len(X)) < 25_213
    ours = Screen(X, y, categorical=list(X)).rankings(["frequency_ratio"]).set_index("factor")
    expected = published("factors").set_index("factor")["rank_fr"]
    assert ours["frequency_ratio_rank"].to_dict() == expected.to_dict()


def test_the_published_points_give_the_17_totals(published):
    table = published("scores")
    measures = table.filter(like="points_").rename(columns=lambda name: name[7:]) / 20
    points = score_table(measures.assign(auc=table["auc"]))
    np.testing.assert_array_equal(points["points_auc"], table["points_auc"])
    np.testing.assert_allclose(points["total"], table["total"])


def test_equal_sets_share_points_and_an_empty_zone_is_worst():
    measures = dict.fromkeys(
        ["auc", "accuracy", "precision", "recall", "f1", "mcc"], (0.8, 0.8, 0.9)
    )
    points = score_table(pd.DataFrame({**measures, "very_high_precision": [0.2, 0.1, np.nan]}))
    assert points["total"].tolist() == [1.5 + 3 + 1.5, 1.5 + 2 + 1.5, 3 + 1 + 3]


def test_value_entropy_has_no_vote_in_the_consensus():
    scores = pd.DataFrame({"relieff": [1, 2, 3], "kappa": [2, 1, 3]}, ["a", "b", "c"])
    ranks = rank_table(scores.assign(value_entropy=[1, 3, 2]).rename_axis("factor"))
    assert list(ranks["factor"]) == ["c", "a", "b"]
    assert list(ranks["value_entropy_rank"]) == [2, 3, 1]


def test_every_ranking_that_looks_at_landslides_puts_real_factors_above_noise(sites):
    X, y = sites
    ranks = screen(X.iloc[:, -6:], y).rankings(list(METHODS)).set_index("factor")
    for method in [*set(METHODS) - {"value_entropy", "relieff"}, "consensus"]:
        assert set(ranks[f"{method}_rank"][REAL]) == {1, 2, 3}, method
    # Among so few factors, all near neighbours share their rock, so Relief-F cannot see it.
    assert list(ranks["relieff_rank"][["slope", "wetness"]]) == [1, 2]


def test_weights_of_evidence_ranks_by_the_auc_without_the_factor(sites):
    X, y = sites
    classes = {"slope": X["slope"] > 0, "rock": X["rock"] == "slate", "wetness": X["wetness"] > 1}
    contrast = pd.DataFrame(
        {
            name: class_weights(np.bincount(c), np.bincount(c, y))["contrast"].to_numpy()[c * 1]
            for name, c in classes.items()
        }
    )
    ours = Screen(X[REAL], y, classes={"edges": {"slope": [0], "wetness": [1]}}).rankings()
    for name, loss in zip(ours["factor"], ours["weights_of_evidence"], strict=True):
        rest = roc_auc_score(y, contrast.drop(columns=name).sum(axis=1))
        assert loss == pytest.approx(roc_auc_score(y, contrast.sum(axis=1)) - rest)


def test_kappa_is_the_loss_on_held_out_folds(sites):
    X, y = sites

    def kappa(names, fold):
        train, test = fold != FOLDS, fold == FOLDS
        weight = y[train].sum() / np.bincount(y[train])[y[train]]
        model = models.create("logistic", random_state=0).fit(
            X[names][train], y[train], weight, FOLDS[train]
        )
        even = 1 / np.bincount(y[test])[y[test]]
        return cohen_kappa_score(y[test], model.predict(X[names][test]), sample_weight=even)

    expected = np.mean([kappa(REAL, k) - kappa(REAL[1:], k) for k in range(3)])
    ours = screen(X[REAL], y).rankings(["kappa"]).set_index("factor")["kappa"]
    assert ours["slope"] == pytest.approx(expected, abs=1e-6)


def test_the_default_search_is_the_papers_17_models_and_groups_join_them(sites):
    sets = screen(*sites, max_rows=300).compare(groups={"real": REAL, "noise": ["noise_0"]})
    assert list(sets["size"]) == [*np.repeat([6, 8, 10, 12], 4), 33, 3, 1]
    auc = sets.groupby("set")["auc"].min()
    assert auc["frequency_ratio"] > 0.8 > 0.55 > auc["noise"]
    assert sets["set"][sets["total"].idxmin()] == "noise"


def test_thirty_factors_of_noise_neither_enter_the_core_nor_raise_its_score(sites):
    X, y = sites
    clean, noisy = screen(X[REAL], y).core(), screen(X, y).core()
    assert set(clean.factors) == set(noisy.factors) == set(REAL)
    assert noisy.folds["auc"].mean() < clean.folds["auc"].mean() + 0.01


def test_factors_that_tell_only_by_interaction_are_all_kept():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(450, 2)), columns=["a", "b"])
    core = Screen(X, X["a"] * X["b"] > 0, np.arange(450) % 3).core()
    assert core.factors == ("a", "b")
    assert core.folds["auc"].min() > 0.9


def test_with_nothing_but_noise_only_a_set_chosen_on_all_the_ground_shows_skill():
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame(rng.integers(0, 2, (240, 400))).add_prefix("n"), np.arange(240) // 120
    noise = Screen(X, y, np.arange(240) % 3, model="logistic")
    leaked = {"leaked": noise.rankings(["index_of_entropy"])["factor"][:20]}
    auc = noise.compare(["index_of_entropy"], [20], leaked).set_index("set")["auc"]
    assert auc["index_of_entropy"] < 0.58 < 0.68 < auc["leaked"]


def test_a_folds_labels_have_no_say_in_its_core_set(sites):
    X, y = sites
    X = X.iloc[:, -5:]
    forged = np.where(FOLDS == 0, X["noise_29"] > 0.5, y)
    methods = ["frequency_ratio", "weights_of_evidence", "relieff"]
    honest, misled = (screen(X, labels).core(methods) for labels in (y, forged))
    assert misled.by_fold[0] == honest.by_fold[0]
    assert "noise_29" in misled.by_fold[1]


def test_a_dask_client_changes_no_digit(sites, runner):
    X, y = sites[0][REAL], sites[1]
    here, there = (screen(X, y, client=one).compare(sizes=[2]) for one in (None, runner.client))
    pd.testing.assert_frame_equal(here, there, check_exact=True)


def test_a_search_needs_folds(sites):
    with pytest.raises(InputError, match="needs 3 or more `folds`"):
        Screen(*sites).core()
