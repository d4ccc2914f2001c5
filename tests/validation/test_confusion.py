import numpy as np
import pytest
from sklearn import metrics

from lsm_cloud import InputError
from lsm_cloud.validation.confusion import confusion_scores, zone_precision

rng = np.random.default_rng(0)
LABEL = rng.random(500) < 0.2
FLAGGED = rng.random(500) < 0.2 + 0.5 * LABEL
WEIGHT = rng.random(500)


def test_at_the_rows_own_prevalence_the_scores_are_scikit_learns():
    ours = confusion_scores(LABEL, FLAGGED, WEIGHT, np.average(LABEL, weights=WEIGHT))
    theirs = {
        "accuracy": metrics.accuracy_score,
        "precision": metrics.precision_score,
        "recall": metrics.recall_score,
        "f1": metrics.f1_score,
        "mcc": metrics.matthews_corrcoef,
        "kappa": metrics.cohen_kappa_score,
    }
    expected = {name: f(LABEL, FLAGGED, sample_weight=WEIGHT) for name, f in theirs.items()}
    assert ours == pytest.approx(expected)


def test_drawing_more_stable_cells_changes_no_score():
    rows = np.repeat(np.arange(500), np.where(LABEL, 1, 7))
    assert confusion_scores(LABEL[rows], FLAGGED[rows]) == pytest.approx(
        confusion_scores(LABEL, FLAGGED)
    )


def test_flagging_nothing_has_no_precision_and_no_skill():
    scores = confusion_scores(LABEL, np.zeros(500, bool))
    assert np.isnan(scores["precision"])
    assert scores["mcc"] == scores["kappa"] == scores["f1"] == 0


def test_a_zones_precision_is_its_share_of_landslide_ground():
    precision = zone_precision([0, 0, 0, 1], [1, 1, 5, 5], prevalence=0.25)
    np.testing.assert_allclose(precision, [0, np.nan, np.nan, np.nan, 0.5])


def test_one_class_cannot_be_scored():
    with pytest.raises(InputError, match="both landslides and other ground"):
        confusion_scores([1, 1], [0, 1])
