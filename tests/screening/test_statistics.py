import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats.contingency import association

from lsm_cloud import InputError
from lsm_cloud.classing.breaks import distinct
from lsm_cloud.classing.classes import Classes
from lsm_cloud.screening import describe
from lsm_cloud.screening.class_counts import merge
from lsm_cloud.screening.statistics import ClassCounter
from lsm_cloud.store.packing import Packed, Packing

ROWS = 5000
NUMBERS = ["elevation", "slope", "relief", "catchment"]


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    a, b, c, d = rng.normal(size=(4, ROWS))
    return pd.DataFrame(
        {
            "elevation": 8000 + 0.01 * a,
            "rock": np.where(a + d > 1, "slate", rng.choice(["granite", "tuff"], ROWS)),
            "slope": 25 + 5 * (a + b),
            "aspect": np.where(c > 1.5, np.nan, rng.uniform(0, 360, ROWS)),
            "relief": 3 * b + a + 0.3 * c,
            "catchment": np.exp(3 * d),
            "cover": rng.integers(0, 200, ROWS) * 10,
        }
    )


@pytest.fixture(scope="module")
def label(table):
    return np.random.default_rng(1).random(ROWS) < table["slope"].to_numpy() / 200


def described(table, label=None, **more):
    return describe(table, label, categorical=["cover"], circular=["aspect"], **more)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_moments_are_numpys_even_near_8000_metres(table, dtype):
    values = table[NUMBERS].astype(dtype)
    statistics, exact = describe(values), values.to_numpy(float)
    np.testing.assert_allclose(statistics.correlation(), np.corrcoef(exact.T), atol=1e-8)
    summary = statistics.summary()
    np.testing.assert_allclose(summary["sd"], exact.std(axis=0), rtol=1e-8)
    assert (abs(summary["mean"] - exact.mean(axis=0)) < 1e-8 * exact.std(axis=0)).all()
    quartiles = np.quantile(exact, np.linspace(0, 1, 5), axis=0, method="inverted_cdf")
    np.testing.assert_array_equal(summary[["min", "q25", "median", "q75", "max"]].T, quartiles)


def test_vif_is_statsmodels(table):
    outliers = pytest.importorskip("statsmodels.stats.outliers_influence")
    design = np.column_stack([table[NUMBERS] - table[NUMBERS].mean(), np.ones(ROWS)])
    expected = np.array([outliers.variance_inflation_factor(design, i) for i in range(4)])
    found = described(table).vif()
    assert list(found["factor"]) == NUMBERS
    np.testing.assert_allclose(found[["vif", "tolerance"]].T, [expected, 1 / expected], rtol=1e-7)


def test_a_missing_value_leaves_its_own_factor_and_the_correlation_only(table):
    holed = table.assign(slope=table["slope"].mask(table["relief"] > 2))
    holed.loc[:9, "rock"] = None
    statistics = described(holed)
    summary = statistics.summary().set_index("factor")
    missing = dict.fromkeys(table, 0) | {"slope": holed["slope"].isna().sum(), "rock": 10}
    assert summary["missing"].to_dict() == missing
    assert (summary["cells"] + summary["missing"] == ROWS).all()
    np.testing.assert_allclose(summary["mean"][NUMBERS], holed[NUMBERS].mean(), rtol=1e-7)
    np.testing.assert_allclose(statistics.correlation(), holed[NUMBERS].dropna().corr(), atol=1e-8)


def test_categories_are_compared_by_cramers_v_whatever_their_codes(table):
    found = described(table, edges={"slope": [20, 30]}).association()
    for other, classes in [
        ("cover", table["cover"]),
        ("slope", np.digitize(table["slope"], [20, 30])),
    ]:
        expected = association(pd.crosstab(table["rock"], classes).to_numpy())
        assert found.loc["rock", other] == found.loc[other, "rock"] == pytest.approx(expected)
    recoded = described(table.assign(cover=table["cover"] * 7 % 2003), edges={"slope": [20, 30]})
    np.testing.assert_allclose(recoded.association(), found)


def test_class_counts_are_those_of_pandas(table, label):
    classes = described(table, label, edges={"slope": [20, 30]}).classes().set_index("factor")
    for name, cut in {
        "slope": pd.cut(table["slope"], [-np.inf, 20, 30, np.inf]),
        "relief": pd.qcut(table["relief"].rank(), np.ceil(np.linspace(0, ROWS, 7)) / ROWS),
        "rock": table["rock"],
        "cover": table["cover"],
        "aspect": ((table["aspect"] + 22.5) // 45 % 8).fillna(8),
    }.items():
        expected = pd.Series(label).groupby(cut, observed=True).agg(["size", "sum"])
        np.testing.assert_array_equal(classes.loc[name, ["cells", "landslide_cells"]], expected)
    assert list(classes.loc["slope", "class"]) == ["≤ 20", "20 to 30", "> 30"]
    assert list(classes.loc["aspect", "class"].iloc[[0, 2, 8]]) == ["North", "East", "Flat"]


def test_a_value_on_an_edge_is_in_the_class_below_in_its_own_precision():
    values = pd.DataFrame({"texture": np.float32([0.1, 0.1, 0.2, 0.3])})
    assert list(describe(values, edges={"texture": [0.1, 0.2]}).classes()["cells"]) == [2, 1, 1]


def test_close_edges_get_distinct_names():
    assert Classes.between([8000.001, 8000.002]).names[1] == "8000.001 to 8000.002"
    assert Classes.between([-0.00001, 125000]).names[1] == "-1e-05 to 125000"


def test_counts_without_folds_are_those_of_the_other_rows(table, label):
    fold = np.arange(ROWS) % 4
    cells, slid = described(table, label, folds=fold).counts([0, 3])["rock"]
    kept = np.isin(fold, [1, 2])
    expected = pd.Series(label[kept]).groupby(table["rock"][kept].to_numpy()).agg(["size", "sum"])
    np.testing.assert_array_equal([cells, slid], expected.T)


@given(st.lists(st.integers(1, ROWS - 1), max_size=5, unique=True), st.randoms())
def test_any_cut_merged_in_any_order_gives_the_same_whole_numbers(table, label, cuts, random):
    numbers = table.assign(rock=pd.factorize(table["rock"], sort=True)[0])
    whole = describe(numbers, label, categorical=["rock", "cover"], circular=["aspect"])
    parts = np.split(np.arange(ROWS), sorted(cuts))
    random.shuffle(parts)
    values = numbers.to_numpy().T
    total = merge(whole.counter.count(values[:, rows].copy(), 2 + label[rows]) for rows in parts)
    merged = type(whole)(whole.counter, whole.distributions, total)
    for name in ("summary", "pairs", "classes"):
        pd.testing.assert_frame_equal(
            getattr(merged, name)(), getattr(whole, name)(), check_exact=True
        )


def test_packed_factors_are_counted_as_their_values():
    rng, packings = np.random.default_rng(0), [Packing("int16", 2**-6), Packing("float16")] * 2
    values = rng.uniform([[0], [-50], [-9], [0]], [[360], [50], [9], [1]], (4, 40_001))
    values[rng.random(values.shape) < 0.01] = np.nan
    packed = [Packed(own, own.pack(row)) for own, row in zip(packings, values, strict=True)]
    plain = [own.packing.unpack(own.codes) for own in packed]
    factors = {"aspect": Classes.of_compass()} | {str(n): distinct(plain[n]) for n in (1, 2, 3)}
    counter, group = ClassCounter.of(factors, "quantiles", 6, {}), rng.integers(0, 4, 40_001)
    np.testing.assert_equal(counter.count(packed, group), counter.count(plain, group))


def test_constant_and_empty_columns_have_one_class_and_no_correlation(table, label):
    statistics = describe(table[["slope", "relief"]].assign(level=3.5), label)
    assert statistics.classes().iloc[-1][["class", "frequency_ratio"]].tolist() == ["all", 1]
    assert statistics.correlation()["level"].isna().all()
    assert statistics.vif()["vif"].isna().tolist() == [False, False, True]
    assert describe(table[["slope"]].assign(void=np.nan)).summary()["cells"].tolist() == [ROWS, 0]


def test_a_table_of_categories_alone_has_no_vif(table):
    statistics = describe(table[["rock", "cover"]], categorical=["cover"])
    assert statistics.vif().empty
    assert list(statistics.pairs()["measure"]) == ["cramers_v"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"edges": {"rock": [1]}}, "unknown continuous factor 'rock'"),
        ({"edges": {"slope": [2, 1]}}, "greater than the one before"),
        ({"method": "natural_break"}, "Did you mean 'natural_breaks'"),
        ({"y": [2] * ROWS}, r"1 \(landslide\) or a 0"),
        ({"circular": ["rock"]}, "both categorical and circular"),
    ],
)
def test_bad_settings_are_named(table, settings, message):
    with pytest.raises(InputError, match=message):
        describe(table, **settings)
