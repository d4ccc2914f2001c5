"""From the `models` of a study to their recipes, and what the manifest says of the best."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from lsm_cloud.engine.job import Job
from lsm_cloud.engine.promise import later, plan
from lsm_cloud.models.settings import ModelChoice
from lsm_cloud.models.steps.comparison import Chosen
from lsm_cloud.models.steps.fits import Recipe
from lsm_cloud.models.steps.own_models import identified
from lsm_cloud.models.trained import describe
from lsm_cloud.store import Raster
from lsm_cloud.validation.steps import Samples


@later
def recipes_of(
    choices: Sequence[ModelChoice], factors: Mapping[str, Raster], seed: int, biases: Sequence[str]
) -> list[Recipe]:
    return [Recipe.of(choice, tuple(factors), seed, tuple(biases)) for choice in choices]


@plan
def to_fit(
    job: Job,
    samples: Samples,
    recipes: Sequence[Recipe],
    features: tuple[str, ...],
    regional: int | None,
) -> dict[str, Recipe]:
    """The recipes by name, with the factors that the screening has chosen."""
    own = [replace(recipe, features=features, regional=regional) for recipe in recipes]
    return {recipe.name: identified(job, samples, recipe) for recipe in own}


@later
def described(best: Chosen, samples: Samples) -> dict[str, Any]:
    """The entries `model` and `score` of a manifest."""
    used = {name: samples.factors[name] for name in best.fit.recipe.columns}
    factors = {name: describe(own.attrs, own.grid.resolution) for name, own in used.items()}
    model = {"artefact": best.fit.artefact.key, **vars(best.fit.recipe), "factors": factors}
    return {"model": model, "score": best.scores.facts["scores"][best.name]}
