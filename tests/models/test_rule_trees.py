"""CHAID, exhaustive CHAID and QUEST, against their authors' formulas and other programs."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis

from lsm_cloud.errors import InputError
from lsm_cloud.models import create
from lsm_cloud.models.classifiers.chaid import biggs_multiplier, kass_multiplier
from lsm_cloud.models.fitting.significance import anova_log_p, chi_squared_log_p, levene_log_p
from tests.models.test_classifiers import KINDS, ground, score

TREES = ["chaid", "exhaustive_chaid", "quest"]


def counted(name, table, nominal, **parameters):
    """A stump for one factor whose class i holds table[i] = (stable sites, landslides)."""
    X = pd.DataFrame({"a": np.arange(len(table)).repeat(2)})
    kinds = {"categorical_features": ["a"]} if nominal else {}
    model = create(name, max_depth=1, **kinds, **parameters)
    return model.fit(X, [0, 1] * len(table), np.ravel(table))


def branches(model):
    return model.rule_table()["condition"].tolist()[1:]


def p_of(table):
    return stats.chi2_contingency(table, correction=False).pvalue


@pytest.mark.parametrize("seed", range(6))
def test_chaid_grows_the_same_tree_as_the_chaid_package(seed):
    peer = pytest.importorskip("CHAID")
    random = np.random.default_rng(seed)
    X = random.integers(0, [4, 6, 5, 5, 3], (6000, 5))
    effects = random.normal(0, 0.4, (5, 6))
    y = (random.logistic(size=len(X)) < effects[np.arange(5), X].sum(axis=1)).astype(int)
    kinds = ["nominal", "nominal", "ordinal", "ordinal", "nominal"]
    theirs = peer.Tree.from_numpy(
        X, y, max_depth=3, min_parent_node_size=199, min_child_node_size=1, variable_types=kinds
    )
    # The package adjusts no p, parts no merged group, and has no test of the whole split.
    ours = create(
        "chaid",
        min_samples_split=200,
        min_samples_leaf=1,
        bonferroni=False,
        resplit=False,
        categorical_features=[0, 1, 4],
    ).fit(X, y)
    leaves = pd.crosstab(ours.apply(X), theirs.node_predictions())
    assert leaves.shape[0] == leaves.shape[1] == np.count_nonzero(leaves) > 10
    assert ours.rule_table()["p_value"][0] == pytest.approx(theirs.get_node(0).split.p, rel=1e-9)


def test_the_multipliers_count_the_ways_to_merge():
    # Stirling's numbers for five things, and the ways to put cuts into the four gaps between them.
    assert [kass_multiplier(5, groups, False) for groups in (2, 3, 4, 5)] == [15, 25, 10, 1]
    assert [kass_multiplier(5, groups, True) for groups in (2, 3, 4, 5)] == [4, 6, 4, 1]
    assert biggs_multiplier(5, True) == 4 + 3 + 2 + 1
    assert biggs_multiplier(5, False) == 10 + 6 + 3 + 1


ZIGZAG = [(80, 20), (50, 50), (79, 21), (20, 80), (21, 79)]


def test_categories_merge_freely_and_the_p_is_adjusted():
    model = counted("chaid", ZIGZAG, nominal=True)
    assert branches(model) == ["a in {0, 2}", "a in {1}", "a in {3, 4}"]
    merged = [(159, 41), (50, 50), (41, 159)]
    assert model.rule_table()["p_value"][0] == pytest.approx(25 * p_of(merged), rel=1e-9, abs=0)


def test_classes_of_a_continuous_factor_merge_only_with_neighbours():
    model = counted("chaid", ZIGZAG, nominal=False)
    assert branches(model) == ["a <= 0", "0 < a <= 1", "1 < a <= 2", "a > 2"]
    assert score(model, pd.DataFrame({"a": [-9, 0.5, 2, 99]})).tolist() == [0.2, 0.5, 0.21, 0.795]


def test_the_adjustment_stops_a_split_that_only_the_search_made_significant():
    table = [(55, 45), (45, 55)] * 4
    assert len(branches(counted("chaid", table, True, bonferroni=False))) == 2
    assert branches(counted("chaid", table, True)) == []


def test_a_branch_that_is_too_small_joins_the_likest():
    table = [(800, 200), (0, 12), (200, 800)]
    assert branches(counted("chaid", table, True)) == ["a in {0}", "a in {1, 2}"]


def test_a_merged_group_is_parted_again_where_its_halves_differ():
    table = [(70, 80), (60, 30), (40, 10), (80, 40), (70, 50)]
    assert p_of([(180, 80), (70, 50)]) < 0.05
    assert branches(counted("chaid", table, False, resplit=False)) == ["a <= 0", "a > 0"]
    assert branches(counted("chaid", table, False)) == ["a <= 0", "0 < a <= 3", "a > 3"]


@given(st.lists(st.tuples(st.integers(10, 90), st.integers(10, 90)), min_size=3, max_size=6))
def test_exhaustive_chaid_keeps_the_most_significant_stage_of_merging(table):
    stage, best = list(np.array(table)), 1
    while len(stage) > 1:
        best = min(best, p_of(stage))
        i, j = max(combinations(range(len(stage)), 2), key=lambda p: p_of([stage[k] for k in p]))
        stage[i] = stage[i] + stage.pop(j)
    model = counted("exhaustive_chaid", table, True, bonferroni=False, alpha_split=1)
    assert model.rule_table()["p_value"][0] == pytest.approx(best, rel=1e-9, abs=0)


def test_the_tests_agree_with_scipy():
    random = np.random.default_rng(0)
    label, weight = np.arange(60) % 2, random.integers(1, 4, 60)
    values = random.normal(label / 2, 1 + label)
    groups = [np.repeat(values[label == k], weight[label == k]) for k in (0, 1)]
    given = values[:, None], label, weight.astype(float)
    assert np.exp(anova_log_p(*given)) == pytest.approx(stats.f_oneway(*groups).pvalue)
    assert np.exp(levene_log_p(*given)) == pytest.approx(stats.levene(*groups, center="mean")[1])
    # With two degrees of freedom the tail is exp(-x / 2).
    assert chi_squared_log_p(5000, 2) == pytest.approx(-2500)
    assert chi_squared_log_p(5000, 1) == pytest.approx(np.log(2) + stats.norm.logsf(5000**0.5))


@pytest.mark.parametrize("name", TREES)
def test_the_better_factor_wins_where_both_p_round_to_zero(name):
    random = np.random.default_rng(0)
    y = np.arange(20_000) % 2
    X = random.normal(np.outer(y, [1.5, 2]))
    assert create(name, max_depth=1).fit(X, y).rule_table()["split_on"][0] == "x1"


def test_quest_picks_useless_factors_of_2_and_of_20_categories_equally_often():
    random, model = np.random.default_rng(0), create("quest", categorical_features=[0, 1])
    model.set_params(max_depth=1, alpha_split=1)
    picks = [
        model.fit(random.integers(0, [2, 20], (400, 2)), np.arange(400) % 2).nodes_.column[0]
        for _ in range(400)
    ]
    few, many = picks.count(0), picks.count(1)
    assert few + many > 380
    assert stats.binomtest(few, few + many).pvalue > 0.05


def test_quest_cuts_where_quadratic_discriminant_analysis_does():
    random = np.random.default_rng(0)
    y = (np.arange(9000) % 3 == 0).astype(int)
    X = random.normal(10 + 4 * y, 2 + y)[:, None]
    (cut,) = create("quest", max_depth=1).fit(X, y).nodes_.classes[0].edges
    assert 10 < cut < 14
    assert score(QuadraticDiscriminantAnalysis().fit(X, y), [[cut]]) == pytest.approx(0.5, abs=1e-3)


def test_quest_finds_a_factor_that_differs_only_in_spread():
    random = np.random.default_rng(0)
    half = random.normal(size=(500, 2))
    y = np.tile(np.arange(500) % 2, 2)
    # Mirrored, so that every mean is 0.
    X = np.vstack([half, -half]) * np.where(y[:, None], [1, 3], 1)
    assert create("quest").fit(X, y).rule_table()["split_on"][0] == "x1"


def test_quest_parts_categories_by_their_share_of_landslides():
    table = [(80, 20), (20, 80), (75, 25), (30, 70)]
    assert branches(counted("quest", table, True)) == ["a in {0, 2}", "a in {1, 3}"]


@pytest.mark.parametrize("name", TREES)
def test_the_printed_rules_give_the_models_scores(name):
    X, y = ground(3000)
    X = X.drop(columns="aspect").astype(float).round(2)
    model = create(name, categorical_features=["rock"]).fit(X, y)
    leaves = model.rule_table().query("leaf")
    found = pd.Series(np.nan, X.index)
    for leaf in leaves.itertuples():
        rows = X.query(leaf.rule.replace("{", "[").replace("}", "]")).index
        assert len(rows) == leaf.sites
        found[rows] = y[rows].mean()
    np.testing.assert_allclose(found, score(model, X))


def test_rules_call_categories_and_directions_by_name():
    X, y = ground(3000)
    text = create("chaid", **KINDS).fit(X, y).rules({"rock": {"20": "marl", "3": "gneiss"}})
    assert text.startswith("all sites: 0.4")
    assert "\n    rock in {gneiss, 700}: " in text
    assert "aspect in {North" in text
    X["rock"] = X.rock.map({3: "gneiss", 20: "marl", 700: "tuff"})
    assert "rock in {marl}" in create("quest", circular_features=["aspect"]).fit(X, y).rules()


def test_bad_settings_and_too_many_categories_are_refused():
    X, y = ground(1200)
    with pytest.raises(InputError, match="alpha_merge is 5"):
        create("chaid", alpha_merge=5).fit(X, y)
    with pytest.raises(InputError, match=r"'slope' has 1,2?[0-9]+ classes"):
        create("chaid", categorical_features=["slope"]).fit(X, y)
