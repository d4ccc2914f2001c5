"""No order of keys changes a study, as Helm sorts them. The order of a list is kept."""

from hypothesis import given
from hypothesis import strategies as st

from lsm_cloud.config.study import load
from lsm_cloud.factors.settings import expand

AREAS = {"path": "a.gpkg", "where": {"kind": ["b", "a"], "age": {"min": 1, "max": 2}}}
STUDY = {
    "store": "store",
    "dem": "dem.tif",
    "layers": {"soil": {"path": "s.tif", "names": {2: "b", 1: "a"}}, "rock": AREAS},
    "factors": ["slope", {"tpi": [5, 2], "relief": [3]}, "aspect"],
    "insar": {"tracks": {name: {"path": "n", "format": "hyp3"} for name in ("north", 117, "desc")}},
    "summaries": {"wards": AREAS, "districts": AREAS},
    "exposure": {"roads": "r.gpkg", "people": "p.tif"},
    "models": [{"name": "chaid", "parameters": {"x": 1, "edges": {"b": [1], "a": [2]}}}, "gam"],
    "screening": {
        "classes": {"edges": {"slope": [5], "relief_3": [9]}},
        "search": {"groups": {"wet": ["soil", "rock"], "steep": ["slope"]}},
    },
}


def shuffled(value, random):
    if isinstance(value, dict):
        return {key: shuffled(value[key], random) for key in random.sample([*value], len(value))}
    return [shuffled(item, random) for item in value] if isinstance(value, list) else value


@given(st.randoms())
def test_shuffled_keys_give_the_same_settings_in_the_same_order(random):
    config = load(shuffled(STUDY, random))
    assert config.model_dump_json() == load(STUDY).model_dump_json()
    names = [factor.name for factor in expand(config.factors, None)]
    assert names == ["slope", "relief_3", "tpi_5", "tpi_2", "aspect"]
    assert [choice.name for choice in config.models] == ["chaid", "gam"]


def test_the_order_of_layers_changes_no_result(small, run, generated):
    roads = {"path": str(generated / "roads.gpkg"), "kind": "distance"}
    small |= {"models": ["ensemble"], "screening": False, "validation": {"folds": 2}}
    first = run(small, "models", layers={"roads": roads, **small["layers"]})
    second = run(small, "models", layers={**small["layers"], "roads": roads})
    assert second.contents == first.contents
