"""A model checks its factors, and matches their classes by name."""

import doctest
import io
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
import skops.io
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from lsm_cloud import InputError, models, predict
from lsm_cloud.models import lazy, storage
from lsm_cloud.models.trained import match_factors, recode

ROCKS = {"1": "clay", "2": "granite", "3": "shale"}
NEW = "new"


def translated(learnt, given, name="rock", outlines=({}, {})):
    """The model's name for each of the given classes."""
    old, new = (
        {name: {"classes": legend, "outlines": own}}
        for legend, own in zip((learnt, given), outlines, strict=True)
    )
    values = np.array([[*map(float, given), np.nan]], np.float32)
    recode(values, match_factors(old, new))
    assert np.isnan(values[0, -1])
    return [learnt.get(str(int(code)), NEW) for code in values[0, :-1]]


def legends(names):
    codes = st.lists(st.integers(-9999, 10**7), min_size=8, max_size=8, unique=True)
    return st.builds(lambda c, n: dict(zip(map(str, c), ["z", *n], strict=False)), codes, names)


NAMES = st.lists(st.sampled_from("abcdefg"), unique=True)


@given(legends(NAMES), legends(NAMES))
def test_a_class_keeps_its_name_whatever_the_codes(learnt, given):
    expected = [name if name in learnt.values() else NEW for name in given.values()]
    assert translated(learnt, given) == expected


@pytest.mark.parametrize(
    "learnt, given, expected",
    [
        ({"10": "10", "20": "20"}, {"20": "20", "30": "30"}, ["20", NEW]),
        ({"1": "till (1)", "4": "till (4)", "5": "mud"}, {"4": "till"}, ["till (4)"]),
        ({"1": "till", "5": "mud"}, {"1": "till (1)", "4": "till (4)"}, ["till", "till"]),
        ({"1": "Qa", "2": "Tb"}, {"1": "QA", "2": "Tb"}, [NEW, "Tb"]),
        ({"1": "unit (1)", "2": "mud"}, {"1": "mud", "2": "unit"}, ["mud", NEW]),
    ],
)
def test_numbers_and_shared_names_are_matched(learnt, given, expected):
    assert translated(learnt, given) == expected


@pytest.mark.parametrize(
    "learnt, given, message",
    [
        (ROCKS, {"1": "1", "2": "2"}, "calls class 1 of 'rock' 'clay'"),
        ({"1": "clay", "2": "2"}, ROCKS, "calls class 2 of 'rock' '2'"),
        (ROCKS, {"1": "argile", "2": "granit"}, "knows none of the classes"),
        ({"1": "till (1)", "4": "till (4)"}, {"2": "till"}, "2 classes of 'rock'"),
        ({"1": "0 to 50 m", "2": "over 50 m"}, {"1": "0 to 50 m", "2": "50 to 99 m"}, "`buffers`"),
    ],
)
def test_classes_that_could_only_be_guessed_are_refused(learnt, given, message):
    with pytest.raises(InputError, match=message):
        translated(learnt, given)


def test_numbered_regions_are_known_by_their_outlines():
    two, three = ({str(n): str(n) for n in range(1, count + 1)} for count in (2, 3))
    outlines = {"1": "a", "2": "b"}, {"1": "c", "2": "a", "3": "b"}
    assert translated(two, three, "region", outlines) == [NEW, "1", "2"]
    with pytest.raises(InputError, match="places in a file"):
        translated(two, three, "region", ({}, outlines[1]))


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    label = np.arange(300) % 2
    return pd.DataFrame({"rain": rng.random(300) + label, "rock": rng.integers(1, 3, 300) + label})


@pytest.fixture(scope="module")
def model(table):
    model = models.create("logistic", categorical_features=["rock"]).fit(table, table.index % 2)
    model.factors_ = {
        "rain": {"kind": "continuous", "units": "m", "cell_size": 10, "settings": {"radius": 2}},
        "rock": {"kind": "categorical", "classes": ROCKS, "cell_size": 10},
    }
    return storage.loads(storage.dumps(model))


def sheet(classes=ROCKS, size=10, **rain):
    """A row of four cells, of rock 1, 2, 1 and 2."""
    placed = {"GeoTransform": f"0 {size} 0 0 0 -{size}"}
    return xr.Dataset(
        {
            "rain": (("y", "x"), np.ones((1, 4)), rain),
            "rock": (("y", "x"), [[1, 2, 1, 2]], {"classes": classes} if classes else {}),
        },
        {"x": (np.arange(4) + 0.5) * size, "y": [-size / 2], "spatial_ref": ((), 0, placed)},
    )


def test_a_sheet_is_scored_by_its_class_names_and_a_new_class_is_named(model):
    expected = model.predict_proba(pd.DataFrame({"rain": 1, "rock": [3, 99]}))[:, 1]
    with pytest.warns(UserWarning, match="never met 'slate' in 'rock'"):
        found = predict(model, sheet({1: "shale", 2: "slate"}, units="Metres"))
    np.testing.assert_allclose(found[0, :2], expected, 1e-6)


def test_a_model_of_a_table_of_texts_maps_by_name(table):
    texts = table.assign(rock=table["rock"].astype(str).map(ROCKS))
    model = models.create("logistic").fit(texts, table.index % 2)
    expected = model.predict_proba(pd.DataFrame({"rain": 1, "rock": ["shale", "clay"]}))[:, 1]
    found = predict(model, sheet({1: "shale", 2: "clay"}))
    np.testing.assert_allclose(found[0, :2], expected, 1e-6)


@pytest.mark.parametrize(
    "factors, message",
    [
        (sheet(size=28), "cell size of 10 m.*28"),
        (sheet().coarsen(x=2).mean(), "cell size of 10 m.*20"),
        (sheet(size=28).drop_vars("spatial_ref"), "cell size"),
        (sheet(units="mm"), "'rain' in the unit 'm'"),
        (sheet(kind="categorical"), "'rain' as continuous"),
        (sheet(settings='{"radius": 5}'), "`radius` 2"),
        (sheet(classes=None), "attribute `classes`"),
    ],
)
def test_factors_that_mean_something_else_are_refused(model, factors, message):
    with pytest.raises(InputError, match=message):
        predict(model, factors)


def test_a_selection_of_cells_keeps_its_cell_size(model):
    some = sheet().isel(x=slice(None, None, 2))
    np.testing.assert_array_equal(predict(model, some), predict(model, sheet())[:, ::2])


def test_a_stored_model_names_no_module_that_could_move(table):
    def fitted():
        return models.create("frequency_ratio").fit(table, table.index % 2)

    data = storage.dumps(fitted())
    schema = zipfile.ZipFile(io.BytesIO(data)).read("schema.json").decode()
    assert set(re.findall(r"lsm_cloud[\w.]*", schema)) == {"lsm_cloud.models"}
    assert data == storage.dumps(fitted())
    assert all(isinstance(getattr(models, name), type) for name in models.STORED_TYPES)
    as_in_format_1 = skops.io.dumps(fitted())
    expected = fitted().predict_proba(table)
    np.testing.assert_array_equal(storage.loads(as_in_format_1).predict_proba(table), expected)


@pytest.mark.parametrize("module", [models, storage, lazy])
def test_the_examples_in_the_docstrings_run(module):
    failed, tried = doctest.testmod(module)
    assert tried and not failed
