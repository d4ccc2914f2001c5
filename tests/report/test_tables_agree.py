"""A name means the same in every table of a study, and a code comes with its name."""

import numpy as np
import pytest

from tests.report.test_page import words


def test_precision_is_the_share_of_flagged_ground_that_is_landslide(full):
    slope = full.tables["classes"].query("factor == 'slope'")
    share = slope["landslide_cells"].sum() / slope["cells"].sum()
    for row in full.tables["splits"].itertuples():
        false_alarms = row.recall * (1 / row.balanced_precision - 1)
        hits = share * row.recall
        assert row.precision == pytest.approx(hits / (hits + (1 - share) * false_alarms))
        assert row.kappa == pytest.approx(row.recall - false_alarms)
    assert "Balanced precision" in words(full)


def test_each_factors_classes_hold_the_landslides_that_the_model_counts(full):
    totals = full.tables["classes"].groupby("factor")["landslides"].sum()
    np.testing.assert_allclose(totals, full.contents["samples"]["landslides"])
    assert "Frequency ratio, by landslides" in words(full)


def test_a_code_has_its_name_beside_it(full):
    response, classes = (full.tables[n].set_index("factor") for n in ("response", "classes"))
    assert response.loc["lithology"].set_index("value")["class"][2] == "砂岩"
    assert classes.loc["lithology"].set_index("code")["class"][2] == "砂岩"
    assert response.loc["slope", "class"].isna().all()
    assert 2 in set(full.tables["samples"]["lithology"])
