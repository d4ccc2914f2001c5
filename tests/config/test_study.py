import pytest

from lsm_cloud.config.study import load
from lsm_cloud.errors import InputError

BASE = "store: out\ndem: dem.tif\n"


def loaded(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "study.yaml"
    path.write_text(text, encoding)
    return load(path)


def test_relative_paths_start_at_the_file_and_urls_stay(tmp_path):
    config = loaded(tmp_path, "store: s3://bucket/zamora\ndem: ../dem.tif")
    assert config.dem.path == str(tmp_path.parent / "dem.tif")
    assert (config.store, config.title) == ("s3://bucket/zamora", "zamora")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_by_notepad_reads_the_same(tmp_path, encoding):
    text = BASE + "name: Río\r\nlayers:\r\n"
    assert loaded(tmp_path, text, encoding) == loaded(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BASE + "inventory: ~nobody_here/a.csv", "cannot follow the path"),
        (BASE + "inventroy: a.csv", "unknown key 'inventroy'. Did you mean 'inventory'?"),
        (
            BASE + "grid: {resolutoin: 5}",
            "grid: unknown key 'resolutoin'. Did you mean 'resolution'",
        ),
        (BASE + "models: [random_forrest]", "Did you mean 'random_forest'?"),
        (BASE + "models: [svm, svm]", "'svm' is listed 2 times"),
        (BASE + "map: {model: svm}", "map.model: unknown model 'svm'"),
        (BASE + "zones: {shares: [50, 25, 15, 7, 30]}", "add up to 127"),
        (BASE + "layers: {slope: a.tif}", "'slope' is taken"),
        (BASE + "layers: {../up: a.tif}", "letters, digits and underscores"),
        (BASE + "regions: a.shp\nsummaries: {regions: b.shp}", "has a summary of that name"),
        (BASE + "dem: other.tif", "line 3 is not valid YAML: the key 'dem' is given twice"),
        (BASE + "grid:\n\ttile: 4", "line 4 is not valid YAML"),
        ("store: out", "`dem` is required"),
        ("", "holds no settings"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    with pytest.raises(InputError) as refusal:
        loaded(tmp_path, text)
    assert message in str(refusal.value)


def aliases(levels, form):
    lines = [f"a{n}: &a{n} {form.replace('@', f'*a{n - 1}')}" for n in range(1, levels)]
    return "\n".join(["a0: &a0 {k: 1}", *lines, f"name: *a{levels - 1}"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (aliases(12, "[@, @, @, @, @, @, @, @, @]"), "over 100,000 values"),
        (aliases(12, "{<<: [@, @, @, @, @, @, @, @, @]}"), "over 100,000 values"),
        (aliases(2000, "[@]"), "aliases nest over 32 levels"),
        ("name: &self [*self]", "inside the value that it names"),
        ("name: " + "[" * 5000 + "]" * 5000, "nested over 32 levels"),
        ("#" * 2**21, "over 1 MB"),
    ],
    ids=["lists", "merges", "chain", "loop", "deep", "large"],
)
def test_a_file_that_would_never_finish_loading_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        loaded(tmp_path, BASE + text)


def test_aliases_may_share_settings(tmp_path):
    text = "layers:\n  a: &rain {path: a.tif, kind: continuous}\n  b: {<<: *rain, path: b.tif}"
    assert loaded(tmp_path, BASE + text).layers["b"].kind == "continuous"


def test_a_code_with_a_leading_zero_is_not_octal(tmp_path):
    layer = "{path: a.tif, names: {010: marl}, where: {unit: 010, scale: 1:50}}"
    (tmp_path / "study.yaml").write_text(f"store: s\ndem: d.tif\nlayers: {{rock: {layer}}}")
    rock = load(tmp_path / "study.yaml").layers["rock"]
    assert (rock.names, rock.where) == ({10: "marl"}, {"unit": ["010"], "scale": ["1:50"]})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name: !!bool x", "line 3.*no valid bool"),
        ("name: 2020-13-45", "line 3.*no valid timestamp"),
        ("layers: {a: {path: a.tif, names: {1: a, 01: b}}}", "'01' is given twice"),
        ("models: [nothing]", r"unknown model[^\n]*$"),
    ],
)
def test_a_value_that_cannot_be_read_is_named_once(tmp_path, text, message):
    (tmp_path / "study.yaml").write_text(f"store: s\ndem: d.tif\n{text}")
    with pytest.raises(InputError, match=message):
        load(tmp_path / "study.yaml")
