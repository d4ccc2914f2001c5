"""The stages of a study, in order. Each does only what is out of date."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from lsm_cloud.areas.steps import named_areas, plan_exposure, region_layer, sum_exposure, summarise
from lsm_cloud.classing import steps as histograms
from lsm_cloud.config.study import StudyConfig
from lsm_cloud.engine.job import Job
from lsm_cloud.errors import InputError, unknown
from lsm_cloud.factors.settings import Choice
from lsm_cloud.factors.steps.derive import derive, reach
from lsm_cloud.inputs.ground import Ground
from lsm_cloud.inputs.steps.coverage import prepare
from lsm_cloud.inputs.steps.inventory import Inventory
from lsm_cloud.insar.steps.deformation import deform
from lsm_cloud.insar.steps.refining import refine
from lsm_cloud.mapping.steps.inventories import compare_inventories
from lsm_cloud.mapping.steps.maps import make_maps
from lsm_cloud.mapping.steps.pinning import adopt_version, pinned_maps
from lsm_cloud.mapping.steps.scoring import descriptions
from lsm_cloud.models.steps.comparison import compare
from lsm_cloud.models.steps.fits import Recipe
from lsm_cloud.models.steps.own_models import identified
from lsm_cloud.publishing.steps import write_report
from lsm_cloud.screening.steps import Features, screen
from lsm_cloud.store import Raster
from lsm_cloud.validation.steps import sample

STAGES = ("inputs", "factors", "deformation", "screening", "models", "maps", "report")


def require_inputs_for(config: StudyConfig, until: str | None) -> None:
    if until is not None and until not in STAGES:
        raise InputError(unknown("stage", until, STAGES))
    if config.inventory is None and STAGES.index(until or "report") >= STAGES.index("screening"):
        raise InputError(
            "`inventory` is required from the screening stage on. Add it to the study, "
            "or stop earlier with `--until factors`."
        )


def _listed(rasters: Mapping[str, Raster]) -> dict[str, Any]:
    return {name: raster.to_dict() for name, raster in rasters.items()}


def stages(job: Job, config: StudyConfig, until: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Run a stage at each step; yield its name and the contents of the study so far."""
    wanted = STAGES[: STAGES.index(until) + 1]
    run = _Run(job, config, wanted)
    for name in wanted:
        getattr(run, name)()
        yield name, run.so_far()


class _Run:
    """A method for each of `STAGES`, which keeps what the later ones need.

    Two long passes keep the workers busy while the client does a chain of short steps: the
    terrain's beside the other inputs and the deformation, and the screening's beside the models.
    """

    def __init__(self, job: Job, config: StudyConfig, wanted: Sequence[str]) -> None:
        self.job, self.config, self.wanted = job, config, wanted
        self.contents: dict[str, Any] = {"name": config.title, "maps": {}}
        self.screened: Callable[[], object] = lambda: None

    def so_far(self) -> dict[str, Any]:
        tables = {name: artefact.key for name, artefact in self.job.tables.items()}
        return {**self.contents, "tables": tables, "notes": list(self.job.notes)}

    def inputs(self) -> None:
        job, config = self.job, self.config
        given = config.dem, config.grid, config.layers, config.inventory
        found = prepare(job, *given, partial(reach, config.factors), self._start_factors)
        self.ground, self.rasters, self.inventory = found.ground, found.layers, found.inventory
        area, dem = self.ground.area, self.ground.dem
        wanted = {**config.summaries, **({"regions": config.regions} if config.regions else {})}
        self.areas = {name: named_areas(job, area, name, given) for name, given in wanted.items()}
        self.region = {}
        if config.regions:
            self.region["region"] = region_layer(job, area, self.areas["regions"])
            if config.regions.models == "separate":
                self.contents["region"] = _listed(self.region)
        self.assets = plan_exposure(job, area.grid, config.exposure)
        self.contents |= {
            "grid": asdict(area.grid),
            "dem": {"grid": asdict(dem.grid), "raster": dem.to_dict()},
            "sources": {"DEM": self.ground.key, "inventory": self.inventory and self.inventory.key},
            "landslides": self.inventory and self.inventory.artefact.facts["landslides"],
            "factors": _listed(self.rasters),
            "areas": {
                name: {"polygons": named.polygons.to_dict(), "names": named.names.key}
                for name, named in self.areas.items()
            },
        }

    def _start_factors(self, ground: Future[Ground]) -> None:
        config = self.config
        asked = config.factors, config.bedding, config.drainage
        counted = bool(config.inventory and config.screening)
        if "factors" in self.wanted:
            self.derived = self.job.start(
                lambda job: derive(job, ground.result(), *asked, counted), filler=True
            )

    def factors(self) -> None:
        config, ground = self.config, self.ground
        if "deformation" in self.wanted:
            self.deformed = self.job.start(
                lambda job: deform(job, ground, config.insar, config.inventory, self.inventory)
            )
        self.rasters = self.derived() | self.rasters
        self.contents["factors"] = _listed(self.rasters)

    def deformation(self) -> None:
        self.motion = self.deformed()
        self.rasters |= self.motion.factors
        self.contents |= self.motion.contents
        self.contents |= {"factors": _listed(self.rasters), "maps": _listed(self.motion.maps)}

    def screening(self) -> None:
        job, config, ground, inventory = self.job, self.config, self.ground, self.motion.inventory
        if config.pin:
            self.contents |= adopt_version(job, config.pin, ground.grid, self.rasters | self.region)
            return
        assert inventory is not None
        # Every model is held against one that knows only the slope.
        baseline = derive(job, ground, (Choice(name="slope"),), None)
        self.sampled = self.rasters | baseline | self.region
        described = self.rasters if config.screening else {}
        counted = job.start(lambda own: histograms.count(own, ground.area, described), filler=True)
        self.samples = sample(
            job, ground, inventory, self.sampled, config.sampling, config.validation, config.seed
        )
        counted()
        self.contents["samples"] = self.samples.artefact.facts
        biases = tuple(name for name, layer in config.layers.items() if layer.bias)
        recipes = [Recipe.of(c, tuple(self.rasters), config.seed, biases) for c in config.models]
        features = self._screen(inventory, recipes[0])
        regions = config.regions
        regional = regions.min_landslides if regions and regions.models == "separate" else None
        self.by_fold = features.by_fold
        self.recipes = {
            recipe.name: replace(recipe, features=features.mapped, regional=regional)
            for recipe in recipes
        }

    def _screen(self, inventory: Inventory, first_model: Recipe) -> Features:
        job, settings, every = self.job, self.config.screening, tuple(self.rasters)
        if settings:
            given = self.ground, inventory, self.rasters, self.samples, settings, first_model
            if job.store.read_only or "maps" not in self.wanted or not settings.only_describes:
                return screen(job, *given)
            self.screened = job.start(lambda own: screen(own, *given))
        return Features(every, (every,) * self.samples.folds)

    def models(self) -> None:
        config = self.config
        if not config.pin:
            self.recipes = {
                name: identified(self.job, self.samples, recipe)
                for name, recipe in self.recipes.items()
            }
            self.chosen = compare(
                self.job,
                self.samples,
                self.recipes,
                self.by_fold,
                config.validation,
                config.map.model,
                config.seed,
            )
            best = self.chosen[0]
            self.contents["model"] = {
                "artefact": best.fit.artefact.key,
                **vars(best.fit.recipe),
                "factors": descriptions({n: self.sampled[n] for n in best.fit.recipe.columns}),
            }
            self.contents["score"] = best.scores.facts["scores"][best.name]
        if self.contents["model"]["regional"]:
            self.contents["region"] = _listed(self.region)

    def maps(self) -> None:
        job, config, ground, motion = self.job, self.config, self.ground, self.motion
        columns = self.rasters | self.region
        if config.pin:
            trusted = tuple(name for choice in config.models for name in choice.trusts)
            regions = self.areas["regions"] if config.regions else None
            maps = pinned_maps(job, config.pin, ground, columns, regions, trusted)
        else:
            assert self.inventory is not None
            maps = make_maps(
                job, ground, columns, self.samples, self.chosen, config.map, config.zones
            )
            fitting = self.sampled, self.recipes, self.by_fold, self.chosen[0].name
            maps |= compare_inventories(job, config, ground, self.inventory, motion, *fitting)
        score, zone = maps["susceptibility"], maps["zone"]
        refined = job.start(lambda own: refine(own, zone, motion.candidates))
        for name, named in self.areas.items():
            summarise(job, name, named, score, zone)
        if self.assets:
            sum_exposure(job, self.assets, zone)
        maps |= motion.maps | refined()
        self.contents["maps"] = _listed(maps)
        self.screened()

    def report(self) -> None:
        self.contents["report"] = write_report(self.job, self.config, self.so_far())
