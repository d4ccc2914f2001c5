"""Try what only a run can show, in a moment and outside the store, for `lsm check`."""

from __future__ import annotations

from collections.abc import Mapping
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from lsm_cloud import models
from lsm_cloud.config.study import StudyConfig
from lsm_cloud.engine.evaluation import Evaluation, evaluate
from lsm_cloud.engine.runner import Runner
from lsm_cloud.mapping.settings import MapSettings
from lsm_cloud.mapping.steps.pinning import require_same_meaning
from lsm_cloud.models.own import adopt
from lsm_cloud.models.settings import ModelChoice
from lsm_cloud.models.steps.fit_records import stored_form
from lsm_cloud.models.steps.fits import Recipe, naming
from lsm_cloud.models.stored import StoredModel
from lsm_cloud.models.trained import describe
from lsm_cloud.publishing.contents import contents_of
from lsm_cloud.store import Store
from lsm_cloud.store.versions import read_manifest
from lsm_cloud.workflow import workflow

# The factors of this many cells take a few seconds, and about 400 MB of a temporary folder.
MOST_REHEARSED_CELLS = 4_000_000
TRIAL_ROWS, TRIAL_BLOCKS = 200, 20


def rehearse(config: StudyConfig, workers: int | None) -> None:
    """Run the study in a temporary store, with no radar or screening and the quickest model.

    This draws the real samples and splits them, so it raises what a run would raise over them.
    """
    quick = {
        "insar": None,
        "screening": None,
        "models": (ModelChoice(name="logistic"),),
        "map": MapSettings(trust=False),
    }
    until = "maps" if config.inventory and not config.pin else "factors"
    with TemporaryDirectory() as folder, Runner(workers=workers) as runner:
        stages = workflow(config.model_copy(update=quick), until)
        evaluation = Evaluation(Store(folder), runner)
        list(evaluate(stages, evaluation))
        contents = evaluation.need(contents_of(config.title, stages))
    if config.pin:
        store, size = Store(config.store, read_only=True), contents["grid"]["resolution"]
        model = StoredModel.of(store, read_manifest(store, config.pin)["contents"])
        factors = {name: describe(own["attrs"], size) for name, own in contents["factors"].items()}
        require_same_meaning(model, config.pin, factors)


def try_model(choice: ModelChoice, kinds: Mapping[str, str]) -> None:
    """Fit a model to a small generated table of factors of these `kinds`, by name."""
    rng, label = np.random.default_rng(0), np.arange(TRIAL_ROWS) % 2
    table = pd.DataFrame({name: rng.integers(1, 4, TRIAL_ROWS) + label for name in kinds})
    continuous = [name for name, kind in kinds.items() if kind != "categorical"]
    table[continuous] += rng.random((TRIAL_ROWS, len(continuous)))
    settings = {
        f"{wanted}_features": [name for name, kind in kinds.items() if kind == wanted]
        for wanted in ("categorical", "circular")
    }
    recipe = Recipe.of(choice, tuple(kinds), 0, ())
    with naming(recipe):
        if choice.estimator:
            model = adopt(choice.estimator.estimator, {**settings, "random_state": 0})
        else:
            model = models.create(choice.name, **{**settings, **recipe.parameters})
        model.fit(table, label, groups=np.arange(TRIAL_ROWS) * TRIAL_BLOCKS // TRIAL_ROWS)
    stored_form(recipe, model)
