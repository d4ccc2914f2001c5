"""The `models` stage: score every model on the same folds, and fit those that are mapped."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from lsm_cloud.engine.job import Facts, Job
from lsm_cloud.engine.promise import plan
from lsm_cloud.engine.step import Step
from lsm_cloud.errors import InputError
from lsm_cloud.models.fit import Fit
from lsm_cloud.models.score_tables import prevalence_of, score_tables
from lsm_cloud.models.spec import ModelSpec
from lsm_cloud.models.steps.fits import fit_of, fold_fits
from lsm_cloud.models.steps.future import LandslideDates
from lsm_cloud.store import Artefact
from lsm_cloud.validation.samples import Samples, Split
from lsm_cloud.validation.settings import Validation
from lsm_cloud.validation.steps import FurtherSplit

# The random split is only a foil, so it stops at the fold that has tested this many landslides.
RANDOM_TEST_LANDSLIDES = 500
HEADLINE = ["auc", "auc_low", "auc_high", "random_split_auc", "slope_only_auc"]


@dataclass(frozen=True)
class Chosen:
    """A model that is mapped: its fit to all samples, and those to the folds of blocks."""

    name: str
    fit: Fit
    folds: list[Fit]
    scores: Artefact


class Scores(Step[Artefact]):
    """The tables that compare models. Its facts give their `scores`, the best model first."""

    REVISION = 2
    samples: Samples
    fits: list[tuple[str, str, list[Fit]]]
    """A model's name, a split's name, and the fits to that split's folds."""
    baseline: list[Fit]
    prevalence: float
    dates: Artefact
    """What `LandslideDates` found."""
    seed: int

    def make(self, job: Job, artefact: Artefact) -> Facts:
        tables = score_tables(self.samples, self.fits, self.baseline, self.prevalence, self.seed)
        for name, table in tables.items():
            artefact.write_table(name, table)
        scores = tables["scores"].set_index("model")[HEADLINE].to_dict("index")
        dates = self.dates.facts
        splits = tables["splits"]
        for row in splits[splits["split"] == "date"].to_dict("records"):
            later = {f"date_split_{name}": row[name] for name in ("auc", "auc_low", "auc_high")}
            scores[row["model"]] |= later | {"date_split_from": dates["day"]}
        if dates["event"]:
            scores = {name: own | {"main_event": dates["event"]} for name, own in scores.items()}
        return {"scores": scores, "tables": list(tables)}


class ModelTables(Step[Artefact]):
    """The rules, weights and tuning of the mapped models, with a column for the model."""

    fits: list[Fit]

    def make(self, job: Job, artefact: Artefact) -> Facts:
        found: dict[str, dict[str, pd.DataFrame]] = {}
        for fit in self.fits:
            for name in fit.artefact.facts["model_tables"]:
                found.setdefault(name, {})[fit.spec.name] = fit.artefact.read_table(name)
        for name, tables in found.items():
            artefact.write_table(name, pd.concat(tables, names=["model"]).reset_index("model"))
        return {"tables": list(found)}


@plan
def compare(
    job: Job,
    samples: Samples,
    specs: Mapping[str, ModelSpec],
    by_fold: Sequence[tuple[str, ...]],
    validation: Validation,
    mapped: str,
    seed: int,
    future: bool = True,
    chosen_factors: bool = False,
) -> list[Chosen]:
    """Promise the models to map, the best first. `mapped` is a name, `best` or `all`.

    `by_fold` gives each fold of blocks the features that were chosen without it. With `future`,
    later landslides are scored too wherever the dates allow it, unless they have helped to
    choose the factors (`chosen_factors`).
    """

    def plain(spec: ModelSpec, split: Split, folds: int) -> list[Fit]:
        return [fit_of(samples, spec, split, fold, explain=False) for fold in range(folds)]

    given = str(validation.date) if validation.date else None
    dates = job.need(LandslideDates(samples, given, chosen_factors).result)
    day = dates.facts["day"] if future else None
    splits = _other_splits(job, samples, validation.splits, day, seed)
    final = {name: fit_of(samples, spec, "all", 0, explain=True) for name, spec in specs.items()}
    blocks = {name: fold_fits(samples, spec, by_fold) for name, spec in specs.items()}
    fits = []
    for name, spec in specs.items():
        fits.append((name, "blocks", blocks[name]))
        fits += [(name, title, plain(spec, *split)) for title, split in splits.items()]
    baseline = plain(ModelSpec("gam", {}, ("slope",), seed), "fold", samples.folds)
    known = {name: fit for name, fit in final.items() if mapped in (name, "all") or len(specs) == 1}
    # A fit to all samples is the longest task, so where it is known to be wanted it starts first.
    scoring = Scores(samples, fits, baseline, prevalence_of(samples), dates, seed)
    _, blocks, scores = job.need((known, blocks, scoring.result))

    ranked = (job.need(final[name]) for name in scores.facts["scores"] if name in (known or final))
    best = _mappable(job, ranked, every=mapped == "all")
    job.tables["response"] = best[0].artefact
    if any(fit.artefact.facts["model_tables"] for fit in best):
        job.need(ModelTables(best).result)
    for folds in (*blocks.values(), best):
        job.notes += [
            f"The model {fit.spec.name} {remark}."
            for fit in folds
            for remark in fit.artefact.facts["remarks"]
        ]
    if least := best[0].spec.regional:
        job.notes.append(
            f"Each region with at least {least} landslides and as many stable sites has a model "
            "of its own. The others, and ground in no region, have the model of all regions."
        )
    return [Chosen(fit.spec.name, fit, blocks[fit.spec.name], scores) for fit in best]


def _other_splits(
    job: Job, samples: Samples, asked: Sequence[str], day: str | None, seed: int
) -> dict[str, tuple[Split, int]]:
    """Give each split but that into blocks, with the number of its folds that are scored."""
    enough = math.ceil(samples.folds * RANDOM_TEST_LANDSLIDES / samples.landslides)
    days = dict.fromkeys(asked) | ({"date": day} if day else {})
    further = {name: FurtherSplit(samples, name, own, seed).result for name, own in days.items()}
    return {
        "random": ("random_fold", min(samples.folds, enough)),
        **{name: (own, own.artefact.facts["folds"]) for name, own in job.need(further).items()},
    }


def _mappable(job: Job, ranked: Iterable[Fit], every: bool) -> list[Fit]:
    """Give the first, or `every` one, of these fits to all samples that is not a constant model."""
    found, refusals = [], []
    for fit in ranked:
        if fit.artefact.facts["constant"]:
            refusals.append(
                f"The model {fit.spec.name} gives every site the same score, so it has no map: "
                "it found nothing in the factors that tells landslides from stable ground."
            )
            continue
        found.append(fit)
        if not every:
            break
    if not found:
        raise InputError(
            f"{refusals[0]} Loosen its parameters, add factors, or choose another model."
        )
    job.notes += refusals
    return found
