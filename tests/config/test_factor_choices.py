import subprocess
import sys

import pytest
from pydantic import TypeAdapter, ValidationError

from lsm_cloud.errors import InputError
from lsm_cloud.factors.settings import Bedding, Factors, expand
from lsm_cloud.factors.steps.derive import reach

ADAPTER = TypeAdapter(Factors)
BEDDING = Bedding(points="beds.csv")


def names(given, bedding=None):
    return [factor.name for factor in expand(ADAPTER.validate_python(given), bedding)]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (["slope", "aspect", "twi", "slope"], ["slope", "aspect", "twi"]),
        (["tpi_5", "tpi_100m", "d8_catchment_area"], ["tpi_5", "tpi_100m", "d8_catchment_area"]),
        ([{"tpi": [5, "100m"]}, {"relief": 9}], ["tpi_5", "tpi_100m", "relief_9"]),
        ({"slope": None, "tpi": {"scales": [2]}}, ["slope", "tpi_2"]),
        ([{"distance_to_rivers": {"buffers": [50, 100]}}], ["distance_to_rivers_classes"]),
        (["twi", "nancheng"], ["twi", "slope", "aspect", "elevation", "distance_to_rivers"]),
        ("slope", ["slope"]),
        ([], []),
    ],
)
def test_each_way_of_asking_gives_these_names_and_survives_being_saved(given, expected):
    assert names(given) == expected
    assert names(ADAPTER.dump_python(ADAPTER.validate_python(given), mode="json")) == expected


def test_the_default_is_a_set_that_needs_no_drainage():
    assert names(None) == names("default")
    assert reach(None, 30) is not None


@pytest.mark.parametrize(
    ("paper", "factors", "layers"),
    [
        ("zigui", 40, 2),
        ("luquan", 9, 4),
        ("nancheng", 8, 3),
        ("jumunjin", 20, 8),
        ("factor_groups", 14, 3),
    ],
)
def test_a_papers_set_holds_all_its_factors_but_those_from_maps(paper, factors, layers):
    assert len(names(paper, BEDDING)) == factors - layers


def test_without_bedding_a_set_does_without_slope_structure_and_a_name_is_refused():
    assert set(names("zigui", BEDDING)) - set(names("zigui")) == {"slope_structure"}
    with pytest.raises(InputError, match="Add the section `bedding`"):
        names(["slope_structure"])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (["slop"], "Did you mean 'slope'"),
        (["releif_5"], "Did you mean 'relief'"),
        (["Zigui"], "Did you mean 'zigui'"),
        (["zigui_5"], "unknown factor"),
        (["twi_5"], "only one scale"),
        (["tpi_0"], "from 1 up"),
        ([{"tpi": [2.5]}], "whole number"),
        ([{"tpi": "1km"}], "tpi_100m"),
        ([{"tpi": "wide"}], "tpi_100m"),
        (["tpi_501"], "limit is 500"),
        ([{"tpi_3": [5]}], "has a scale already"),
        ([{"zigui": [5]}], "is a set"),
        ([{"tpi": {"scale": 5}}], "Did you mean 'scales'"),
        ([{"slope": {"buffers": [5]}}], "not a distance"),
        ([{"distance_to_rivers": {"buffers": [200, 100]}}], "greater than the one before"),
        ([{"distance_to_rivers": {"buffers": edge}} for edge in (1, 2)], "two lists"),
    ],
)
def test_a_mistake_is_named(given, message):
    with pytest.raises(ValidationError, match=message):
        names(given)


def test_a_scale_in_metres_is_held_to_the_limit_once_the_cell_size_is_known():
    with pytest.raises(InputError, match=r"tpi_9000m.*900 cells"):
        reach(ADAPTER.validate_python(["tpi_9000m"]), 10)


@pytest.mark.parametrize("given", [{}, {"dip": "a.tif"}, {"dip": "a.tif", "points": "b.csv"}])
def test_bedding_is_two_rasters_or_points(given):
    with pytest.raises(ValidationError, match="either the rasters"):
        Bedding(**given)


def test_the_catalogue_imports_nothing_heavy():
    code = "import sys, lsm_cloud.factors.settings; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numba", "scipy", "pandas", "pyproj"} & set(loaded)
