"""The `models` stage: score every model on the same folds, and fit those that are mapped."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from lsm_cloud.engine.job import Job
from lsm_cloud.errors import InputError
from lsm_cloud.models.steps.fit_records import publish
from lsm_cloud.models.steps.fits import (
    Fit,
    Folding,
    Recipe,
    Split,
    plan_fit,
    plan_fits,
    run_fits,
    sample_table,
)
from lsm_cloud.store import Artefact
from lsm_cloud.validation.settings import Validation
from lsm_cloud.validation.steps import Samples

REVISION = 2
SCORE_TABLES = ("scores", "splits", "folds", "roc", "differences", "importance")
# The random split is only a foil, so it stops at the fold that has tested this many landslides.
RANDOM_TEST_LANDSLIDES = 500


@dataclass(frozen=True)
class Chosen:
    """A model that is mapped: its fit to all samples, and those to the folds of blocks."""

    name: str
    fit: Fit
    folds: list[Fit]
    scores: Artefact


def compare(
    job: Job,
    samples: Samples,
    recipes: Mapping[str, Recipe],
    by_fold: Sequence[tuple[str, ...]],
    validation: Validation,
    mapped: str,
    seed: int,
) -> list[Chosen]:
    """The models to map, the best first. `mapped` is a name, `best` or `all`.

    `by_fold` gives each fold of blocks the features that were chosen without it.
    """
    count = samples.folds
    random_count = min(count, math.ceil(count * RANDOM_TEST_LANDSLIDES / samples.landslides))
    splits: dict[str, tuple[Split, int]] = {
        "blocks": ("fold", count),
        "random": ("random_fold", random_count),
    }
    for name in validation.splits:
        folding = _folding(job, samples, name, validation, seed)
        splits[name] = folding, folding.artefact.facts["folds"]

    def plan(recipe: Recipe, split: Split, folds: int) -> list[Fit]:
        if split != "fold":
            return plan_fits(job, samples, recipe, split, folds)
        own = [replace(recipe, features=features) for features in by_fold]
        return [plan_fit(job, samples, own[k], split, k, explain=True) for k in range(folds)]

    fits = {
        name: {title: plan(recipe, *split) for title, split in splits.items()}
        for name, recipe in recipes.items()
    }
    baseline = plan_fits(job, samples, Recipe("gam", {}, ("slope",), seed), "fold", count)

    def final(name: str) -> Fit:
        return plan_fit(job, samples, recipes[name], "all", 0, explain=True)

    known = [name for name in recipes if mapped in (name, "all") or len(recipes) == 1]
    scored = [fit for by_split in fits.values() for folds in by_split.values() for fit in folds]
    # A fit to all samples is the longest task, so where it is known to be wanted it starts first.
    run_fits(job, samples, [*map(final, known), *scored, *baseline])

    def score(artefact: Artefact) -> dict[str, Any]:
        from lsm_cloud.models.steps.score_tables import write_scores

        return write_scores(artefact, samples, fits, baseline, seed)

    order = [list(recipes), list(splits)]
    scores = job.artefact("scores", REVISION, order, fits, baseline, seed).ensure(score)
    ranked = list(scores.facts["scores"])
    wanted = (final(name) for name in ranked if name in known or not known)
    chosen = [
        Chosen(fit.recipe.name, fit, fits[fit.recipe.name]["blocks"], scores)
        for fit in _mappable(job, samples, wanted, every=mapped == "all")
    ]
    job.tables.update(dict.fromkeys(SCORE_TABLES, scores), response=chosen[0].fit.artefact)
    publish(job, [by_split["blocks"] for by_split in fits.values()], [m.fit for m in chosen])
    if "region" in samples.categorical:
        job.tables["region_scores"] = scores
    if least := chosen[0].fit.recipe.regional:
        job.notes.append(
            f"Each region with at least {least} landslides and as many stable sites has a model "
            "of its own. The others, and ground in no region, have the model of all regions."
        )
    return chosen


def _mappable(job: Job, samples: Samples, ranked: Iterable[Fit], every: bool) -> list[Fit]:
    """The first, or `every` one, of these fits to all samples that tells any sites apart."""
    found, barren = [], []
    for fit in ranked:
        run_fits(job, samples, [fit])
        if fit.artefact.facts.get("barren"):
            barren.append(
                f"The model {fit.recipe.name} gives every site the same score, so it has no map: "
                "it found nothing in the factors that tells landslides from stable ground."
            )
            continue
        found.append(fit)
        if not every:
            break
    if not found:
        raise InputError(
            f"{barren[0]} Loosen its parameters, add factors, or choose another model."
        )
    job.notes.extend(barren)
    return found


def _folding(job: Job, samples: Samples, name: str, validation: Validation, seed: int) -> Folding:
    def make(artefact: Artefact) -> dict[str, Any]:
        from lsm_cloud.validation import splits

        table = sample_table(samples.artefact)
        if name == "kmeans":
            fold = splits.kmeans_folds(table, samples.folds, seed)
        elif name == "regions":
            fold = splits.region_folds(table)
        elif date:
            fold = splits.date_folds(table, date, seed)
        else:
            fold = splits.share_folds(table, int(name.partition("/")[2]) / 100, seed)
        artefact.write_arrays("folds", {"fold": fold})
        return {"folds": fold.max() + 1, "random": "/" in name}

    date = validation.date if name == "date" else None
    artefact = job.artefact("folding", REVISION, samples, name, str(date), seed).ensure(make)
    return Folding(artefact, samples.buffer if name in ("kmeans", "regions") else None)
