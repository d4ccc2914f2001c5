"""The tables of the screening, made only when they are out of date."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from lsm_cloud.engine.job import Job
from lsm_cloud.engine.promise import later
from lsm_cloud.errors import InputError
from lsm_cloud.inputs.ground import Ground
from lsm_cloud.models.steps.choice import identified
from lsm_cloud.models.steps.fits import Recipe
from lsm_cloud.screening.settings import Screening
from lsm_cloud.store import Artefact, Raster
from lsm_cloud.validation.steps import Samples

if TYPE_CHECKING:
    from lsm_cloud.inputs.steps.inventory import Inventory

REVISION = 1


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


def screen(
    job: Job,
    ground: Ground,
    inventory: Inventory,
    factors: Mapping[str, Raster],
    samples: Samples,
    settings: Screening,
    first_model: Recipe,
) -> Features:
    """Sets of factors are tried with `first_model`, unless the settings name another."""
    seed, recipe = first_model.seed, replace(first_model, features=(), regional=None)
    if settings.model:
        recipe = Recipe.of(settings.model, (), seed, recipe.constant)
    fitted = settings.search is not None or "kappa" in settings.methods
    if fitted:
        tried = job.need(identified(samples, replace(recipe, features=tuple(factors))))
        recipe = replace(tried, features=())
    asked = settings.model_dump(exclude={"use", "model"}), list(settings.groups)
    parents = list(factors.items()), samples.survey, samples, samples.buffer
    artefact = job.artefact("screening", REVISION, parents, asked, fitted and recipe, seed)
    make = partial(_make, job, ground, inventory, factors, samples, settings, recipe)
    facts = artefact.ensure(make).facts
    job.tables.update(dict.fromkeys(facts["tables"], artefact))
    job.notes.extend(facts["notes"])
    if settings.use == "core":
        mapped, *by_fold = facts["core"]
    else:
        mapped = settings.groups.get(settings.use, facts["kept"])
        by_fold = [mapped] * samples.folds
    mapped, *by_fold = (tuple(n for n in factors if n in names) for names in (mapped, *by_fold))
    return Features(mapped, tuple(by_fold))


def _make(
    job: Job,
    ground: Ground,
    inventory: Inventory,
    factors: Mapping[str, Raster],
    samples: Samples,
    settings: Screening,
    recipe: Recipe,
    artefact: Artefact,
) -> dict[str, Any]:
    from lsm_cloud.screening.rankings import Ranker
    from lsm_cloud.screening.search import compare_sets, core_set
    from lsm_cloud.screening.steps.class_counts import take_census
    from lsm_cloud.screening.steps.fold_buffers import Fences
    from lsm_cloud.screening.steps.trials import cluster_bench

    search = settings.search
    fences = Fences.around(samples, ground.grid, inventory) if search else None
    statistics = take_census(job, ground.area, factors, samples.survey, settings.classes, fences)
    tables = {
        "summary": statistics.summary(),
        "correlation": statistics.pairs(),
        "vif": statistics.vif(),
        "classes": statistics.classes(),
    }
    kept, notes = list(factors), []
    if drop := settings.drop:
        tables["redundant"] = statistics.redundant(drop.correlation, drop.vif, drop.prefer)
        kept = [name for name in factors if name not in set(tables["redundant"]["factor"])]
        if not kept:
            raise InputError("Every factor is constant, so none is left. Check the DEM and layers.")
        after = statistics.vif(kept).set_index("factor")["vif"]
        tables["vif"]["vif_among_kept"] = tables["vif"]["factor"].map(after)
        notes.append(
            f"{len(factors) - len(kept)} of {len(factors)} factors were dropped as redundant."
        )
    facts: dict[str, Any] = {"kept": kept}

    bench = cluster_bench(job, samples, recipe, settings.max_rows)
    ranker = Ranker(statistics, bench, tuple(kept), settings.neighbours, recipe.seed)
    ranked = cache(partial(ranker.rank, settings.methods))
    tables["rankings"] = ranked(())
    if search:
        cells, slid = max(statistics.counts().values(), key=lambda counts: counts[0].sum())
        tables["factor_sets"] = compare_sets(
            bench,
            ranked,
            search.rankings,
            search.sizes,
            search.groups,
            search.zone_edges,
            prevalence=slid.sum() / cells.sum(),
        )
        notes.append(
            f"Sets of factors were compared with the model {recipe.name}, which learnt from at "
            f"most {settings.max_rows:,} rows each time (`screening.max_rows`)."
        )
    if search and search.margin is not None:
        core = core_set(bench, ranked, ranker.beyond_chance, search.margin)
        tables["core_sizes"], tables["core_folds"] = core.sizes, core.folds
        tables["rankings"] = ranked(()).assign(core=ranked(())["factor"].isin(core.factors))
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
