"""Write what a fit leaves in the store: its scores or its model, with rules, weights and tuning."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from lsm_cloud.errors import InputError
from lsm_cloud.models.classifiers.adjusted import HeldConstant, Regional
from lsm_cloud.models.fit import Fit
from lsm_cloud.models.scoring import scorer
from lsm_cloud.models.spec import stored_form
from lsm_cloud.validation.explain import permutation_importance, response_curves
from lsm_cloud.validation.samples import Samples
from lsm_cloud.validation.splits import held_out

# A model is asked whether it tells any sites apart on about this many of them.
PROBED_ROWS = 500


def record(samples: Samples, fit: Fit, model: Any) -> dict[str, Any]:
    """Write a fit's objects, and return its facts.

    They say whether the model is `constant`, and list its `remarks` and its `model_tables`.
    """
    spec, predict = fit.spec, scorer(model)
    train, test = samples.rows(fit.split, fit.fold)
    learnt = samples.table().loc[train, spec.columns]
    probes = learnt[:: max(len(learnt) // PROBED_ROWS, 1)], learnt
    constant = not any(np.ptp(model.predict_proba(rows)[:, 1]) for rows in probes)
    inner = model.estimator_ if isinstance(model, HeldConstant) else model
    parts = {0: inner.pooled_, **inner.models_} if isinstance(inner, Regional) else {0: inner}
    remarks = [note for part in parts.values() for note in getattr(part, "notes_", [])]
    if spec.every_cell and not spec.streams:
        remarks.append("learns from the samples, not from every cell, as regions have their own")
    background, tables = samples.background()[spec.columns], {}
    if fit.explain:
        fit.artefact.write_arrays("ground", {"score": predict(background)})
    if fit.split == "all":
        fit.artefact.write("model.skops", stored_form(spec, model))
        curves = response_curves(predict, background, samples.categorical)
        curves["class"] = _class_names(curves, samples.classes)
        tables = {} if constant else _tables_of_regions(samples, parts, bool(spec.regional))
        for name, table in {"response": curves, **tables}.items():
            fit.artefact.write_table(name, table)
    else:
        _write_held_out(samples.table(), fit, model, np.flatnonzero(test))
        if constant:
            remarks.append("found nothing to learn in a fold, whose AUC is therefore 0.5")
    facts = {"model": spec.name, "rows": len(learnt), "constant": constant}
    return facts | {"remarks": remarks, "model_tables": list(tables)}


def _class_names(curves: pd.DataFrame, names: Mapping[str, Mapping[str, str]]) -> pd.Series:
    """Name the class of each point of the response curves. An amount has none."""
    points = zip(curves["factor"], curves["value"], strict=True)
    return pd.Series([names.get(name, {}).get(f"{code:.0f}") for name, code in points], dtype="str")


def _write_held_out(table: pd.DataFrame, fit: Fit, model: Any, rows: np.ndarray) -> None:
    factors, predict = table[fit.spec.columns].iloc[rows], scorer(model)
    found = {"rows": rows, "score": predict(factors)}
    if not np.isfinite(found["score"]).all():
        raise InputError(f"The model {fit.spec.name} gave scores that are not numbers.")
    if fit.explain:
        held = held_out(table, rows, found["score"], np.zeros(len(rows)))
        found["importance"] = permutation_importance(predict, factors, held, fit.spec.seed)
    fit.artefact.write_arrays("held_out", found)


def _tables_of_regions(
    samples: Samples, parts: Mapping[int, Any], regional: bool
) -> dict[str, pd.DataFrame]:
    found: dict[str, list[pd.DataFrame]] = {}
    for region, part in parts.items():
        for name, table in _tables(part, samples).items():
            if regional:
                title = samples.classes["region"].get(str(region), "all regions")
                table = table.assign(region=region, region_name=title)
            found.setdefault(name, []).append(table)
    return {name: pd.concat(tables) for name, tables in found.items()}


def _tables(model: Any, samples: Samples) -> dict[str, pd.DataFrame]:
    tables = {}
    if hasattr(model, "rule_table"):
        tables["rules"] = model.rule_table(samples.classes)
    if hasattr(model, "weight_table"):
        tables["weights"] = model.weight_table(samples.classes)
    if tried := getattr(model, "cv_results_", None):
        settings = [", ".join(f"{k}={v}" for k, v in each.items()) for each in tried["params"]]
        table = pd.DataFrame({"settings": settings, "inner_auc": tried["mean_test_score"]})
        tables["tuning"] = table.sort_values("inner_auc", ascending=False, kind="stable")
    return tables
