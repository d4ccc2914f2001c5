import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from lsm_cloud.screening import describe
from lsm_cloud.screening.landslide_counts import landslide_evidence, sole_class_notes


def classes_of(slid_in_clay, landslides):
    """Of 10,000 cells, 1,000 are clay. 98 cells of lime have slid, each on its own."""
    rock = np.repeat([1.0, 2.0], [1000, 9000])
    label = np.r_[np.arange(1000) < slid_in_clay, np.arange(9000) < 98]
    found = describe(pd.DataFrame({"rock": rock}), label, categorical=["rock"])
    return found.classes(pd.DataFrame(landslides)), found.counter.classes


def test_two_large_landslides_make_a_class_dangerous_only_by_cells():
    landslides = {"rock": [1.0] * 4 + [2.0] * 98, "weight": [0.5] * 4 + [1] * 98}
    table, classes = classes_of(200, landslides)
    clay = table.iloc[0]
    assert (clay["code"], clay["landslides"]) == (1, 2)
    assert clay["frequency_ratio"] == pytest.approx(200 / 298 / 0.1)
    assert clay["frequency_ratio_by_landslides"] == pytest.approx(2 / 100 / 0.1)
    assert clay["contrast_by_landslides"] == pytest.approx(np.log(2 / 998 / (98 / 8902)))
    assert not list(sole_class_notes(table, classes))


def test_two_landslides_where_half_a_one_is_expected_are_not_significant():
    found = landslide_evidence(np.array([50, 9950]), np.array([2.0, 98.0]))
    assert not found["significant"].any()


@given(st.lists(st.tuples(st.integers(1, 500), st.integers(0, 30)), min_size=2, max_size=5))
def test_the_p_value_is_twice_scipys_smaller_binomial_tail(counts):
    cells, landslides = np.array(counts).T
    landslides[0] += 1
    found = landslide_evidence(cells, landslides.astype(float))["p_value"]
    for p_value, share, count in zip(found, cells / cells.sum(), landslides, strict=True):
        tails = (binomtest(count, landslides.sum(), share, side) for side in ("less", "greater"))
        assert p_value == pytest.approx(min(1, 2 * min(tail.pvalue for tail in tails)))


def test_a_class_that_holds_every_landslide_is_named():
    (note,) = sole_class_notes(*classes_of(0, {"rock": [2.0] * 98, "weight": 1.0}))
    assert "one class of 'rock': 2, which is 90% of the surveyed ground" in note
