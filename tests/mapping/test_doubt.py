"""What a map says of its own weak points: steep ground rated low, and the zones' areas."""

import numpy as np
import pytest
from scipy import stats

from lsm_cloud.digits import rounded, with_interval
from lsm_cloud.mapping.settings import Zones
from lsm_cloud.mapping.zone_areas import jackknife_margin, shares_without_each_fold
from lsm_cloud.validation.scores import HeldOut
from tests.report.test_page import words


def test_doubtful_ground_is_rated_low_and_steeper_than_half_of_the_landslides(small, run):
    study = run(small, factors=["aspect", "slope"], screening=False, zones="quantiles")
    slid = study.tables["samples"].query("label == 1 and test").sort_values("slope")
    median = slid["slope"][slid["weight"].cumsum() >= slid["weight"].sum() / 2].iloc[0]
    zone, slope = study.maps["zone"].values, study.factors["slope"].values
    expected = np.isin(zone, (1, 2)) & (slope > median)
    assert expected.any()
    np.testing.assert_array_equal(study.maps["doubtful"], np.where(zone, expected, np.nan))
    area = f"{rounded(expected.sum() * 25**2 / 1e6)} km² of the two lowest zones"
    assert any(note.startswith(area) for note in study.notes)
    assert f"{area} is doubtful" in words(study)


def test_the_jackknife_of_a_mean_is_students_interval():
    values = np.array([3.0, 5, 4, 9, 1])
    margin = jackknife_margin((values.sum() - values) / 4)
    assert 4.4 + margin == pytest.approx(stats.t.interval(0.95, 4, 4.4, stats.sem(values))[1])


def test_the_interval_of_the_highest_zone_holds_its_true_share_nine_times_in_ten():
    """Ground scores evenly and landslides as the root, so half of them lie above 0.5 ** 0.5."""
    rng, ground, held = np.random.default_rng(0), np.linspace(0, 1, 2000), []
    ones, fold = np.ones(300), np.repeat(np.arange(5), 60)
    for _ in range(200):
        slid = HeldOut(rng.random(300) ** 0.5, ones, ones, fold, fold, fold)
        shares = shares_without_each_fold(slid, [ground] * 5, ground, Zones())
        held.append(abs(np.median(slid.score) - 0.5**0.5) <= jackknife_margin(shares)[4])
    assert 0.85 <= np.mean(held) < 1


def test_with_given_edges_each_folds_own_scores_are_zoned():
    ground = np.linspace(0, 1, 1000, endpoint=False) + 1e-4
    settings = Zones(edges=(0.2, 0.4, 0.6, 0.8))
    shares = shares_without_each_fold(None, [ground, ground / 2], ground, settings)
    np.testing.assert_allclose(shares, [[0.2] * 5, [0.4, 0.4, 0.2, 0, 0]])


@pytest.mark.parametrize(
    ("amounts", "text"),
    [
        ((98.37, 89.6, 107.1), "98 (90 to 107)"),
        ((41_234.5, 38_000, 44_469), "41,000 (38,000 to 44,000)"),
        ((0.4321, 0, 3.2), "0.4 (0 to 3.2)"),
        ((98.37, 98.37, 98.37), "98.4"),
        ((0, 0, 0), "0"),
    ],
)
def test_an_area_is_written_to_the_digits_that_its_interval_allows(amounts, text):
    assert with_interval(*amounts) == text


def test_the_report_gives_each_zones_area_with_its_interval(small, run):
    study = run(small, screening=False)
    for zone in study.tables["zones"].itertuples():
        assert zone.area_km2_low < zone.area_km2 < zone.area_km2_high
        assert with_interval(zone.area_km2, zone.area_km2_low, zone.area_km2_high) in words(study)
