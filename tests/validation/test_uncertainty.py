import numpy as np
from scipy.special import expit

from lsm_cloud.validation.uncertainty import fit_uncertainty


def test_the_deviation_is_that_of_mapping_every_refit():
    rng = np.random.default_rng(0)
    values = rng.uniform(-1, 1, (6, 26_000)).astype("float32")
    scores = expit(rng.normal(0.5, 0.15, (5, 6)) @ values)
    deviation, agreement = fit_uncertainty(values[:, :6000], scores[:, :6000])
    found = deviation(values, scores.mean(axis=0).astype("float32"))
    np.testing.assert_allclose(found[6000:], scores.std(axis=0, ddof=1)[6000:], atol=0.015)
    assert agreement > 0.95


def test_refits_that_agree_have_no_deviation():
    values = np.random.default_rng(0).normal(size=(3, 500)).astype("float32")
    deviation, _ = fit_uncertainty(values, np.tile(expit(values[0]), (5, 1)))
    np.testing.assert_allclose(deviation(values, expit(values[0])), 0, atol=1e-7)


def test_the_greatest_sums_of_many_factors_do_not_overflow():
    rng = np.random.default_rng(0)
    values, weights = rng.integers(0, 2, (40, 6000)).astype("float32"), rng.normal(0, 0.05, (8, 40))
    deviation, _ = fit_uncertainty(values, expit(weights @ values))
    strays = weights - weights.mean(axis=0)
    extreme = np.concatenate([strays > 0, strays < 0]).T.astype("float32", order="C")
    # At a score of a half, the logistic curve's gradient is a quarter.
    expected = (weights @ extreme).std(axis=0, ddof=1) / 4
    np.testing.assert_allclose(deviation(extreme, np.full(16, 0.5, "f4")), expected, rtol=0.01)
