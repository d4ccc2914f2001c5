import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from lsm_cloud import InputError
from lsm_cloud.classing.weights import class_weights, index_of_entropy, value_entropy


def test_the_published_counts_give_all_114_ratios_and_contrasts(published):
    table = published("classes")
    ours = pd.concat(
        class_weights(part["cells"], part["landslide_cells"])
        for _, part in table.groupby("factor", sort=False)
    )
    assert len(ours) == 114
    close = {"rtol": 0, "atol": 1e-6}
    np.testing.assert_allclose(ours["frequency_ratio"], table["frequency_ratio"], **close)
    np.testing.assert_allclose(ours["studentised_contrast"], table["studentized_contrast"], **close)


@pytest.mark.parametrize("factor", ["Lithology", "Slope Structure", "Aspect"])
def test_value_entropy_is_the_published_index(published, factor):
    cells = published("classes").query("factor == @factor")["cells"]
    expected = published("factors").set_index("factor")["value_entropy"][factor]
    assert value_entropy(np.arange(len(cells)), cells) == pytest.approx(expected, rel=1e-5)


def test_weights_of_a_two_by_two_table():
    first = class_weights([100, 900], [30, 20]).iloc[0]
    assert first["frequency_ratio"] == pytest.approx(6)
    assert first["information_value"] == pytest.approx(np.log(6))
    assert first["w_plus"] == pytest.approx(np.log((30 / 50) / (70 / 950)))
    assert first["w_minus"] == pytest.approx(np.log((20 / 50) / (880 / 950)))
    error = np.sqrt(1 / 30 + 1 / 70 + 1 / 20 + 1 / 880)
    assert first["studentised_contrast"] == pytest.approx(np.log(30 * 880 / (70 * 20)) / error)


counts = st.sampled_from([0, 0, 1, 3, 1000, 10**9])


@given(st.lists(st.tuples(counts, counts), min_size=1, max_size=5))
def test_weights_are_finite_and_a_class_without_landslides_never_looks_dangerous(pairs):
    stable, slid = np.array(pairs).T
    assume(stable.any() and slid.any())
    weights = class_weights(stable + slid, slid)
    assert np.isfinite(weights).all(axis=None)
    safe = weights[(slid == 0) & (stable > 0)]
    assert (safe["frequency_ratio"] == 0).all()
    assert (safe[["information_value", "w_plus", "contrast"]] < 0).all(axis=None)


def test_a_class_without_cells_is_neutral():
    empty = class_weights([0, 50, 50], [0, 1, 9]).iloc[0]
    assert empty.tolist() == pytest.approx([1, 0, 0, 0, 0, 0])


def test_the_index_of_entropy_runs_from_even_classes_to_one_that_holds_all():
    assert index_of_entropy([100, 300], [5, 15]) == pytest.approx(0)
    assert index_of_entropy([100, 300, 0], [20, 0, 0]) == pytest.approx((4 + 0) / 2)


def test_more_landslide_cells_than_cells_is_refused():
    with pytest.raises(InputError, match="between 0 and its `cells`"):
        class_weights([5, 5], [6, 0])
