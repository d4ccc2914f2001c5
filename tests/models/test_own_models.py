"""A user's own classifier is fitted again whenever anything that it depends on has changed."""

import os
import subprocess
import sys
import types

import numpy as np
import pytest

import lsm_cloud
from lsm_cloud import InputError
from lsm_cloud.config.study import load
from lsm_cloud.models.own_model import OwnModel

SOURCE = """
import functools, os
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

COLS = ["slope"]

class Ramp(ClassifierMixin, BaseEstimator):
    def fit(self, X, y, sample_weight=None):
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        score = ({score}).clip(0, 1)
        return np.column_stack([1 - score, score])
"""
QUICK = {"screening": False, "validation": {"folds": 2}, "map": {"trust": False}}


def module_of(source, name="__main__"):
    module = types.ModuleType(name)
    exec(source, vars(module))
    return module


@pytest.fixture
def notebook(monkeypatch):
    """Runs a cell that defines `Ramp`, as a notebook does."""

    def cell(score):
        monkeypatch.setitem(sys.modules, "__main__", types.ModuleType("__main__"))
        exec(SOURCE.format(score=score), vars(sys.modules["__main__"]))
        return sys.modules["__main__"]

    return cell


def test_a_changed_global_of_a_notebook_changes_the_map(small, runner, notebook):
    main = notebook("np.abs(X[COLS[0]]) / 90")
    config = load(small | QUICK | {"models": [main.Ramp()]})
    first = lsm_cloud.run(config, runner.client)
    assert lsm_cloud.run(config, runner.client).version == first.version
    main.COLS = ["plan_curvature"]
    second = lsm_cloud.run(config, runner.client, until="maps")
    np.testing.assert_allclose(first.maps.susceptibility, first.factors.slope / 90, 1e-6)
    expected = abs(second.factors.plan_curvature) / 90
    np.testing.assert_allclose(second.maps.susceptibility, expected, 1e-6)


def test_a_change_that_no_code_shows_changes_the_map(small, run, notebook, tmp_path):
    main = notebook(f"X['slope'] / np.loadtxt({str(tmp_path / 'steepest.txt')!r})")
    for steepest in (90, 180):
        (tmp_path / "steepest.txt").write_text(str(steepest))
        study = run(small | QUICK, "maps", models=[main.Ramp()])
        np.testing.assert_allclose(study.maps.susceptibility, study.factors.slope / steepest, 1e-6)


def test_a_pinned_classifier_scores_changed_factors_unless_its_code_changed(small, run, notebook):
    main = notebook("np.abs(X[COLS[0]]) / 90")
    small |= QUICK | {"models": [main.Ramp()]}
    run(small)
    in_feet = {"path": small["dem"], "units": "feet"}
    pinned = run(small, "maps", pin=1, dem=in_feet)
    np.testing.assert_allclose(pinned.maps.susceptibility, pinned.factors.slope / 90, 1e-6)
    main.COLS = ["plan_curvature"]
    with pytest.raises(InputError, match="no longer gives the scores"):
        run(small, "maps", pin=1, dem=in_feet | {"units": "decimetres"})


@pytest.mark.parametrize(
    "score, definitions",
    [
        ("X.slope * TABLE['a'][0]", "TABLE = {'a': [VALUE]}"),
        ("X.slope * sum(WEIGHTS[i] for i in range(2))", "WEIGHTS = np.array([0, VALUE])"),
        ("X.slope * self.WEIGHTS[0]", "Ramp.WEIGHTS = (VALUE,)"),
        ("X.slope * self.weight", "Ramp.weight = property(lambda self: VALUE)"),
        ("X.slope * self.weight()", "Ramp.weight = staticmethod(lambda: VALUE)"),
        ("X.slope * weight()", "weight = (lambda w: lambda: w)(VALUE)"),
        ("X.slope * weight()", "def weight(*, w=VALUE): return w"),
        ("X.slope * weight()", "weight = functools.cache(lambda: VALUE)"),
        ("X.slope * weight()", "weight = functools.partial(abs, VALUE)"),
        ("X.slope * helper.weight()", "helper = module_of('def weight(): return VALUE', 'helper')"),
        ("X.slope * own.w", "class Own: pass\nown = Own(); own.w = VALUE; own.me = own"),
    ],
)
def test_the_key_follows_every_value_that_the_code_can_reach(score, definitions):
    def key(value):
        main = module_of(SOURCE.format(score=score))
        main.module_of = module_of
        exec(definitions.replace("VALUE", value), vars(main))
        return OwnModel(main.Ramp()).key

    assert key("1") == key("1") != key("2")


def test_the_key_is_the_same_in_another_process():
    source = SOURCE.format(score="X[list(NAMES)].sum(axis=1)") + "NAMES = {'a', 'b', 'c', 'd'}"
    show = "\nfrom lsm_cloud.models.own_model import OwnModel\nprint(OwnModel(Ramp()).key)"
    environment = os.environ | {"PYTHONHASHSEED": "1"}
    found = subprocess.check_output([sys.executable, "-c", source + show], env=environment)
    assert found.decode().strip() == OwnModel(module_of(source).Ramp()).key
