"""The tables of the screening, and the factors that it leaves to the models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from lsm_cloud.engine.job import Facts, Job
from lsm_cloud.engine.promise import later, plan
from lsm_cloud.engine.step import Step
from lsm_cloud.errors import InputError
from lsm_cloud.models.spec import ModelSpec
from lsm_cloud.models.steps.choice import identified
from lsm_cloud.screening.fold_buffers import FoldBuffers
from lsm_cloud.screening.landslide_counts import sole_class_notes
from lsm_cloud.screening.rankings import Ranker, group_kappas
from lsm_cloud.screening.search import compare_sets, core_set
from lsm_cloud.screening.settings import Screening
from lsm_cloud.screening.steps.class_counts import statistics_of
from lsm_cloud.screening.steps.trials import subset_evaluator
from lsm_cloud.store import Artefact, Raster
from lsm_cloud.validation.samples import Samples


@dataclass(frozen=True)
class Features:
    """The factors that models learn from."""

    mapped: tuple[str, ...]
    by_fold: tuple[tuple[str, ...], ...]
    """For each fold of blocks, the factors that were chosen without it."""


@later
def every_factor(factors: Mapping[str, Raster], folds: int) -> Features:
    """What the models learn from where no screening chooses."""
    return Features(tuple(factors), (tuple(factors),) * folds)


@plan
def screen(
    job: Job,
    area: Raster,
    factors: Mapping[str, Raster],
    samples: Samples,
    settings: Screening,
    first_model: ModelSpec,
) -> Features:
    """Screen the factors. Sets of them are tried with `first_model`, unless another is set."""
    # Where nothing is fitted, a change of model must not make the tables again.
    spec = ModelSpec("none", {}, (), first_model.seed)
    if settings.search or "kappa" in settings.methods:
        spec = replace(first_model, regional=None)
        if settings.model:
            spec = ModelSpec.of(settings.model, (), spec.seed, spec.constant)
        spec = job.need(identified(samples, replace(spec, features=tuple(factors))))
    asked = settings.model_copy(update={"use": "all", "model": None})
    groups, model = list(settings.groups.items()), replace(spec, features=())
    step = ScreeningTables(area, [*factors.items()], samples, samples.survey, asked, groups, model)
    facts = job.need(step.result).facts
    if settings.use == "core":
        sets = facts["core"]
    else:
        sets = [settings.groups.get(settings.use, facts["kept"])] * (1 + samples.folds)
    mapped, *by_fold = (tuple(name for name in factors if name in names) for names in sets)
    return Features(mapped, tuple(by_fold))


class ScreeningTables(Step[Artefact]):
    """The screening's tables. Its facts list the factors that are `kept`, and the `core` sets."""

    REVISION = 2
    area: Raster
    factors: Sequence[tuple[str, Raster]]
    samples: Samples
    survey: Raster
    settings: Screening
    groups: Sequence[tuple[str, Sequence[str]]]
    """Those of the settings, in the order of their rows."""
    spec: ModelSpec

    def make(self, job: Job, artefact: Artefact) -> Facts:
        settings, search, factors = self.settings, self.settings.search, dict(self.factors)
        buffers = FoldBuffers.around(self.samples) if search else None
        given = self.area, factors, self.survey, settings.classes, buffers
        statistics = job.need(statistics_of(*given))
        tables = {
            "summary": statistics.summary(),
            "correlation": statistics.pairs(),
            "vif": statistics.vif(),
            "classes": statistics.classes(self.samples.tested_landslides()),
        }
        kept = list(factors)
        notes = list(sole_class_notes(tables["classes"], statistics.counter.classes))
        if drop := settings.drop:
            tables["redundant"] = statistics.redundant(drop.correlation, drop.vif, drop.prefer)
            kept = [name for name in factors if name not in set(tables["redundant"]["factor"])]
            if not kept:
                raise InputError(
                    "Every factor is constant, so none is left. Check the DEM and layers."
                )
            after = statistics.vif(kept).set_index("factor")["vif"]
            tables["vif"]["vif_among_kept"] = tables["vif"]["factor"].map(after)
            dropped = len(factors) - len(kept)
            notes.append(f"{dropped} of {len(factors)} factors were dropped as redundant.")
        facts: dict[str, Any] = {"kept": kept}

        evaluator = subset_evaluator(job, self.samples, self.spec, settings.max_rows)
        ranker = Ranker(statistics, evaluator, tuple(kept), settings.neighbours, self.spec.seed)
        tables["rankings"] = ranker.rank(settings.methods)
        if search:
            cells, slid = max(statistics.counts().values(), key=lambda counts: counts[0].sum())
            sets = search.rankings, search.sizes, dict(self.groups), search.zone_edges
            compared = compare_sets(ranker, *sets, slid.sum() / cells.sum())
            tables["factor_sets"], tables["factor_set_roc"] = compared
            notes.append(
                f"Sets of factors were compared with the model {self.spec.name}, which learnt from "
                f"at most {settings.max_rows:,} rows each time (`screening.max_rows`)."
            )
        if self.groups and "kappa" in settings.methods:
            tables["group_kappa"] = group_kappas(evaluator, dict(self.groups))
        if search and search.margin is not None:
            core = core_set(ranker, settings.methods, search.margin)
            tables["core_sizes"], tables["core_folds"] = core.sizes, core.folds
            tables["rankings"]["core"] = tables["rankings"]["factor"].isin(core.factors)
            facts["core"] = [core.factors, *core.by_fold]
            score = core.folds[["auc", "all_factors_auc"]].mean()
            notes.append(
                f"The core set has {len(core.factors)} of {len(kept)} factors (`margin` "
                f"{search.margin:g}). On ground that did not choose it, it gives an AUC of "
                f"{score['auc']:.3f}, and all give {score['all_factors_auc']:.3f}."
            )
        for name, table in tables.items():
            artefact.write_table(name, table)
        return {**facts, "tables": list(tables), "notes": notes}
