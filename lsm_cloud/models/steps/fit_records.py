"""What a fit leaves beside its scores: its stored form, notes, rules, weights and tuning."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from lsm_cloud.engine.job import Job
from lsm_cloud.errors import InputError, StoreError
from lsm_cloud.models.steps.fits import Fit, Recipe
from lsm_cloud.store import Artefact
from lsm_cloud.validation.steps import Samples

if TYPE_CHECKING:
    import pandas as pd

# A model is asked whether it tells any sites apart on about this many of them.
PROBED_ROWS = 500


def stored_form(recipe: Recipe, model: Any) -> bytes:
    """The model as bytes. A user's own is loaded again at once, in case it cannot be."""
    from lsm_cloud.models.storage import dumps, loads

    if not recipe.trusted:
        return dumps(model)
    try:
        data = dumps(model)
        loads(data, recipe.trusted)
    except StoreError as error:
        raise InputError(
            f"The model {recipe.name} holds types from other packages. List them under its "
            f"`trusted`. {error.__cause__}"
        ) from error
    except (ImportError, AttributeError, TypeError) as error:
        raise InputError(
            f"The model {recipe.name} cannot be stored without pickle: {error}. Define its classes "
            "and functions at the top of a module that the workers can import."
        ) from error
    return data


def record(samples: Samples, fit: Fit, model: Any, learnt: pd.DataFrame) -> dict[str, Any]:
    """Write the tables of a model that is to be mapped, and give any fit's further facts."""
    from lsm_cloud.models.adjusted import HeldConstant, Regional

    inner = model.estimator_ if isinstance(model, HeldConstant) else model
    parts = {0: inner.pooled_, **inner.models_} if isinstance(inner, Regional) else {0: inner}
    notes = [note for part in parts.values() for note in getattr(part, "notes_", [])]
    if fit.recipe.every_cell and not fit.recipe.streams:
        notes.append("learns from the samples, not from every cell, as regions have their own")
    probes = learnt[:: max(len(learnt) // PROBED_ROWS, 1)], learnt
    if not any(np.ptp(model.predict_proba(rows)[:, 1]) for rows in probes):
        if fit.split == "all":
            return {"barren": True}
        notes.append("found nothing to learn in a fold, whose AUC is therefore 0.5")
    if fit.split != "all":
        return {"notes": notes}
    import pandas as pd

    found: dict[str, list[pd.DataFrame]] = {}
    for region, part in parts.items():
        for name, table in _tables(part, samples).items():
            found.setdefault(name, []).append(
                table.assign(region=region) if fit.recipe.regional else table
            )
    for name, tables in found.items():
        fit.artefact.write_table(name, pd.concat(tables))
    return {"notes": notes, "tables": list(found)}


def _tables(model: Any, samples: Samples) -> dict[str, pd.DataFrame]:
    import pandas as pd

    tables = {}
    if hasattr(model, "rule_table"):
        tables["rules"] = model.rule_table(samples.classes)
    if hasattr(model, "weight_table"):
        tables["weights"] = model.weight_table(samples.classes)
    if tried := getattr(model, "cv_results_", None):
        settings = [", ".join(f"{k}={v}" for k, v in each.items()) for each in tried["params"]]
        table = pd.DataFrame({"settings": settings, "auc": tried["mean_test_score"]})
        tables["tuning"] = table.sort_values("auc", ascending=False, kind="stable")
    return tables


def publish(job: Job, folds: Sequence[Sequence[Fit]], mapped: Sequence[Fit]) -> None:
    """Give the user the notes of all these fits, and the mapped models' tables."""
    notes = [
        f"The model {fit.recipe.name} {note}."
        for fits in (*folds, mapped)
        for fit in fits
        for note in fit.artefact.facts["notes"]
    ]
    job.notes.extend(dict.fromkeys(notes))
    holders: dict[str, list[Fit]] = {}
    for fit in mapped:
        for name in fit.artefact.facts["tables"]:
            holders.setdefault(name, []).append(fit)
    for name, fits in holders.items():
        job.tables[name] = job.artefact(name, fits).ensure(partial(_join, name, fits))


def _join(name: str, fits: Sequence[Fit], artefact: Artefact) -> None:
    import pandas as pd

    tables = {fit.recipe.name: fit.artefact.read_table(name) for fit in fits}
    artefact.write_table(name, pd.concat(tables, names=["model"]).reset_index("model"))
