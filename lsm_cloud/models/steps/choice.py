"""From the `models` of a study to their specs, and what the manifest says of the best."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from lsm_cloud.engine.job import Job
from lsm_cloud.engine.promise import later, plan
from lsm_cloud.models.fit import fit_model
from lsm_cloud.models.own_model import OwnModel
from lsm_cloud.models.scoring import scorer
from lsm_cloud.models.settings import ModelChoice
from lsm_cloud.models.spec import ModelSpec, naming
from lsm_cloud.models.steps.comparison import Chosen
from lsm_cloud.models.trained import describe
from lsm_cloud.store import Raster
from lsm_cloud.validation.samples import Samples


@later
def specs_of(
    choices: Sequence[ModelChoice], factors: Mapping[str, Raster], seed: int, biases: Sequence[str]
) -> list[ModelSpec]:
    """Specify each of a study's models, with all of its factors."""
    return [ModelSpec.of(choice, tuple(factors), seed, tuple(biases)) for choice in choices]


@later
def to_fit(
    samples: Samples, specs: Sequence[ModelSpec], features: tuple[str, ...], regional: int | None
) -> dict[str, ModelSpec]:
    """Give the specs by name, with the factors that the screening has chosen."""
    own = [replace(spec, features=features, regional=regional) for spec in specs]
    return {spec.name: identified(samples, spec) for spec in own}


@plan
def identified(job: Job, samples: Samples, spec: ModelSpec) -> ModelSpec:
    """Give the spec with a user's own classifier known by what it is and does now.

    Code may read a file, the environment or a module that it imports as it runs. So one fit is made
    on every run, and the stored fits are used only if its scores are the same to the last bit.
    """
    if not isinstance(spec.model, OwnModel):
        return spec
    # A notebook may have changed a global since the settings were read.
    own = OwnModel(spec.model.estimator, spec.model.trusted)
    spec = replace(spec, model=own)
    if not own.fully_known:
        (scores,) = job.map(spec.name, partial(_digest_of_scores, samples), [spec])
        own.key += f"-{scores}"
    return spec


def _digest_of_scores(samples: Samples, spec: ModelSpec) -> str:
    """Fit the model to all samples, and score them and the background draw."""
    predict, digest = scorer(fit_model(samples, spec, "all", 0)), hashlib.sha256()
    with naming(spec):
        for rows in (samples.table(), samples.background()):
            digest.update(predict(rows[spec.columns]).tobytes())
    return digest.hexdigest()[:12]


@later
def described(best: Chosen, samples: Samples) -> dict[str, Any]:
    """Give the entries `model` and `score` of a manifest."""
    used = {name: samples.factors[name] for name in best.fit.spec.columns}
    factors = {name: describe(own.attrs, own.grid.resolution) for name, own in used.items()}
    model = {"artefact": best.fit.key, **vars(best.fit.spec), "factors": factors}
    return {"model": model, "score": best.scores.facts["scores"][best.name]}
