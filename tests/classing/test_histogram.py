from functools import reduce
from operator import add

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lsm_cloud.classing.breaks import quantiles
from lsm_cloud.classing.histogram import MOST_FILLED, Histogram
from lsm_cloud.store.packing import Packed, Packing

SHAPES = {
    "summit": lambda rng, n: rng.normal(8000, 0.5, n),
    "curvature": lambda rng, n: rng.standard_t(2, n) * 1e-3,
    "catchment": lambda rng, n: 900 * (1 + rng.pareto(0.5, n)),
    "slope": lambda rng, n: np.maximum(rng.normal(20, 15, n), 0),
    "bits": lambda rng, n: rng.integers(0, 2**32, n, np.uint32).view(np.float32),
}


@given(st.sampled_from(list(SHAPES)), st.integers(0, 10**6), st.booleans())
def test_any_cut_merged_in_any_order_gives_the_whole(shape, seed, sort):
    rng = np.random.default_rng(seed)
    values = SHAPES[shape](rng, 30_000).astype(np.float32)
    parts = np.split(np.sort(values) if sort else values, np.sort(rng.integers(0, 30_000, 5)))
    parts += [np.full(3, np.nan), np.empty(0)]
    merged = reduce(add, (Histogram.of(parts[i]) for i in rng.permutation(len(parts))))
    whole = Histogram.of(values)
    np.testing.assert_array_equal(merged.values, whole.values)
    np.testing.assert_array_equal(merged.counts, whole.counts)
    assert len(whole.bins) <= MOST_FILLED
    assert whole.counts.sum() == np.isfinite(values).sum()


@given(st.sampled_from(list(SHAPES)), st.sampled_from(["int16", "float16"]), st.integers(0, 30_000))
def test_packed_values_give_the_histogram_of_those_unpacked(shape, dtype, count):
    packing = Packing(dtype, 2**-7)
    values = SHAPES[shape](np.random.default_rng(count), count + 1)
    values[0] = np.nan
    codes = packing.pack(values)
    found, expected = Histogram.of(Packed(packing, codes)), Histogram.of(packing.unpack(codes))
    np.testing.assert_equal(vars(found), vars(expected))


@pytest.mark.parametrize("shape", ["summit", "curvature", "catchment", "slope"])
def test_quantiles_hold_their_share_to_a_two_hundredth_and_extremes_are_exact(shape):
    values = SHAPES[shape](np.random.default_rng(0), 200_000).astype(np.float32)
    histogram, shares = Histogram.of(values), np.linspace(0.1, 0.9, 9)
    found = quantiles(histogram.values, histogram.counts, shares)
    np.testing.assert_allclose((values[:, None] <= found).mean(axis=0), shares, atol=0.005)
    assert histogram.values[[0, -1]].tolist() == [values.min(), values.max()]


def test_whole_metres_are_counted_exactly():
    heights = np.random.default_rng(0).integers(1000, 4000, 50_000)
    histogram = Histogram.of(heights)
    np.testing.assert_array_equal(
        [histogram.values, histogram.counts], np.unique(heights, return_counts=True)
    )
