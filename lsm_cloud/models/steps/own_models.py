"""Tell whether a user's own classifier is still the one whose fits the store holds."""

from __future__ import annotations

import hashlib
from dataclasses import replace
from functools import partial

from lsm_cloud.engine.job import Job
from lsm_cloud.models.own_model import OwnModel
from lsm_cloud.models.steps.fits import Recipe, fit_model, naming, sample_table, scorer
from lsm_cloud.validation.steps import Samples


def identified(job: Job, samples: Samples, recipe: Recipe) -> Recipe:
    """The recipe, with a user's own classifier known by what it is and does now.

    Code may read a file, the environment or a module that it imports as it runs. So one fit is made
    on every run, and the stored fits are used only if its scores are the same to the last bit.
    """
    if not isinstance(recipe.model, OwnModel):
        return recipe
    # A notebook may have changed a global since the settings were read.
    own = OwnModel(recipe.model.estimator, recipe.model.trusted)
    recipe = replace(recipe, model=own)
    if not own.fully_known:
        job.store.require_writable()
        (scores,) = job.runner.map(recipe.name, partial(_digest_of_scores, samples), [recipe])
        own.key += f"-{scores}"
    return recipe


def _digest_of_scores(samples: Samples, recipe: Recipe) -> str:
    """Fit the model to all samples, and score them and the draw of all ground."""
    table, digest = sample_table(samples.artefact), hashlib.sha256()
    predict = scorer(fit_model(samples, recipe, "all", table[table["train"]]))
    with naming(recipe):
        for rows in (table, sample_table(samples.artefact, "ground")):
            digest.update(predict(rows[recipe.columns]).tobytes())
    return digest.hexdigest()[:12]
