"""What a study makes from what: its settings, wired into the targets of each stage.

Nothing is computed here. Each call gives a promise, and `engine.evaluation` keeps those that are
asked for. A stage's targets become entries of the manifest, except those under `also`.
"""

from collections.abc import Generator, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from lsm_cloud.areas.named import NamedAreas
from lsm_cloud.areas.steps.exposure import name_assets, plan_exposure, sum_exposure
from lsm_cloud.areas.steps.named import named_areas, region_layer, summarise
from lsm_cloud.classing import steps as histograms
from lsm_cloud.config.stored_model import with_stored_model
from lsm_cloud.config.study import StudyConfig
from lsm_cloud.engine.promise import later, quietly
from lsm_cloud.errors import InputError, unknown
from lsm_cloud.factors.settings import Choice
from lsm_cloud.factors.steps.classes import buffer_classes
from lsm_cloud.factors.steps.derive import derive, reach, window_reach
from lsm_cloud.factors.steps.detail import further_factors
from lsm_cloud.inputs.ground import Ground
from lsm_cloud.inputs.steps.inventory import Inventory
from lsm_cloud.inputs.steps.wiring import read_inputs
from lsm_cloud.insar.steps.deformation import Deformation, deform
from lsm_cloud.insar.steps.refining import refine
from lsm_cloud.mapping.reuse import Reused
from lsm_cloud.mapping.steps.inventories import compare_inventories, two_inventories
from lsm_cloud.mapping.steps.main_factor import MainFactor
from lsm_cloud.mapping.steps.maps import CalibrationFit, make_maps
from lsm_cloud.mapping.steps.pinning import adopt_version, pinned_maps
from lsm_cloud.mapping.steps.probability import Probability
from lsm_cloud.mapping.steps.reuse import model_columns
from lsm_cloud.mapping.steps.transfer import adopt_model, transferred_maps
from lsm_cloud.mapping.steps.transfer_scores import score_transfer
from lsm_cloud.models.steps.choice import described, specs_of, to_fit
from lsm_cloud.models.steps.comparison import compare
from lsm_cloud.planning.steps import planning_zones, prepare_planning
from lsm_cloud.publishing.steps import contents_of, write_report
from lsm_cloud.runout.steps.wiring import run_out
from lsm_cloud.sampling.steps.survey import Survey
from lsm_cloud.screening.steps.class_counts import statistics_of
from lsm_cloud.screening.steps.screen import every_factor, screen
from lsm_cloud.store import Artefact, Raster
from lsm_cloud.units.steps.fitting import Fitting
from lsm_cloud.units.steps.wiring import map_units
from lsm_cloud.validation.samples import Samples
from lsm_cloud.validation.steps import sample

STAGES = ("inputs", "factors", "deformation", "screening", "models", "maps", "report")
Targets = dict[str, Any]


@dataclass(frozen=True)
class _Evidence:
    """What the first three stages give to a model."""

    ground: Ground
    inventory: Inventory | None
    factors: dict[str, Raster]
    region: dict[str, Raster]
    regions: NamedAreas | None
    motion: Deformation


@dataclass(frozen=True)
class _Mapped:
    """What a model gives to the `maps` stage."""

    maps: dict[str, Raster]
    tested: Samples | Artefact | None = None
    """The landslides on which the model was tested here, if it was."""
    unit_fitting: Fitting | None = None


def workflow(config: StudyConfig, until: str | None = None) -> dict[str, Any]:
    """The targets of each stage, up to and including `until`."""
    until = until or STAGES[-1]
    if until not in STAGES:
        raise InputError(unknown("stage", until, STAGES))
    if not config.publishes and STAGES.index(until) >= STAGES.index("screening"):
        raise InputError(
            "`inventory` is required from the screening stage on, unless the study has "
            "`model_from`, `insar` or `runout.sources`. Add one of them to the study, or stop "
            "earlier with `--until factors`."
        )
    if until not in STAGES[:3]:
        config = without_unused_factors(config)
    wiring = _wiring(*with_stored_model(config))
    stages = dict(zip(STAGES[: STAGES.index(until) + 1], wiring, strict=False))
    if until == "report":
        stages["report"] = {"report": write_report(config, contents_of(config.title, stages))}
    return stages


def without_unused_factors(config: StudyConfig) -> StudyConfig:
    """Give a study that publishes with no model only elevation and slope, unless it names more."""
    if config.factors is not None or config.has_model or not config.publishes:
        return config
    return config.model_copy(update={"factors": (Choice(name="elevation"), Choice(name="slope"))})


def dem_reach(config: StudyConfig, resolution: float) -> int | None:
    """How many cells of DEM the study needs beyond its boundary. None is all of it."""
    drained = config.runout or (config.units and config.units.slope_units)
    return None if drained else reach(config.factors, resolution)


def _wiring(config: StudyConfig, reused: Reused | None) -> Iterator[Targets]:
    """Yield the targets of each stage before the report."""
    regions, screening = config.regions, config.screening

    reaches = partial(dem_reach, config), partial(window_reach, config.factors)
    grid, ground, layers, inventory, coverage = read_inputs(
        config.dem, config.grid, config.layers, config.inventory, *reaches
    )
    for name, layer in config.layers.items():
        if layer.buffers:
            layers[name] = buffer_classes(layers[name], name, sorted(set(layer.buffers)))
    areas = {name: named_areas(ground.area, name, given) for name, given in config.areas.items()}
    region = {"region": region_layer(ground.area, areas["regions"])} if regions else {}
    assets = plan_exposure(grid, config.exposure)
    overrides = prepare_planning(grid, config.planning)
    given = {"ground": ground, "inventory": inventory, "factors": layers, "areas": areas}
    given |= {"region": region} if regions and regions.models == "separate" else {}
    yield given | {"also": [coverage, region, assets, name_assets(assets), overrides]}

    counted, learnt = bool(config.fits and screening), reused.model.factors if reused else None
    factors = derive(ground, config.factors, config.bedding, config.drainage, counted, learnt)
    if config.factors is None and inventory is not None:
        named = [name for names in screening.named.values() for name in names] if screening else []
        factors |= derive(ground, further_factors(inventory, named), counted=counted)
    factors |= layers
    yield {"factors": factors}

    motion = deform(ground, config.insar, config.inventory, inventory)
    factors |= motion.factors
    yield motion.contents | {"factors": factors, "maps": motion.maps}

    evidence = _Evidence(ground, inventory, factors, region, areas.get("regions"), motion)
    if reused:
        mapped = yield from _stored_model(config, evidence, reused)
    elif config.inventory:
        mapped = yield from _fitted_model(config, evidence)
    else:
        yield from ({}, {})
        mapped = _Mapped({})

    maps = mapped.maps
    also: list[Any] = [mapped.tested]
    entries: Targets = {}
    if config.has_model:
        score, zone = maps["susceptibility"], maps["zone"]
        maps |= refine(zone, motion.candidates)
        also += [summarise(name, named, score, zone) for name, named in areas.items()]
    if config.runout:
        line_from = ground, config.runout, config.drainage, config.inventory
        reached, entries["runout"] = run_out(*line_from, maps, motion.candidates, assets)
        maps = maps | reached
    if config.has_model and config.exposure:
        also += [sum_exposure(assets, zone, maps["reach"] if config.runout else None)]
    if config.units:
        where = ground, config.units, config.drainage.sea_level
        scored = maps if config.has_model else None, motion.inventory, mapped.unit_fitting
        unit_maps, entries["units"] = map_units(*where, *scored)
        maps |= unit_maps
    if config.planning:
        known = config.inventory, motion.candidates, overrides
        maps |= planning_zones(config.planning, ground.area, maps, *known, mapped.tested)
    yield entries | {"maps": maps | motion.maps, "also": also}


def _stored_model(
    config: StudyConfig, evidence: _Evidence, reused: Reused
) -> Generator[Targets, None, _Mapped]:
    """Yield the `screening` and `models` stages of `pin` or `model_from`, and return the maps."""
    ground = evidence.ground
    columns = model_columns(reused, ground.area, evidence.factors | evidence.region)
    if reused.pinned:
        yield from (adopt_version(reused, ground.grid, columns), {})
        return _Mapped(pinned_maps(reused, ground, columns, evidence.regions, config.trusted))
    yield from ({}, adopted := adopt_model(reused, columns, list(config.layers)))
    maps = transferred_maps(reused, adopted, ground.area, columns, config.trusted)
    if not config.inventory:
        return _Mapped(maps)
    assert evidence.motion.inventory is not None
    slope = derive(ground, (Choice(name="slope"),))["slope"]
    test = evidence.motion.inventory, maps, slope, config.sampling, config.seed
    return _Mapped(maps, score_transfer(reused, adopted, ground, *test))


def _fitted_model(config: StudyConfig, evidence: _Evidence) -> Generator[Targets, None, _Mapped]:
    """Yield the `screening` and `models` stages of a study that learns, and return the maps."""
    ground, factors, motion = evidence.ground, evidence.factors, evidence.motion
    area, seed, regions, screening = ground.area, config.seed, config.regions, config.screening
    assert motion.inventory is not None
    # Every model is held against one that knows only the slope.
    sampled = factors | derive(ground, (Choice(name="slope"),), None) | evidence.region
    drawing = config.sampling, config.validation, seed
    samples = sample(ground, motion.inventory, sampled, *drawing)
    biases = [name for name, layer in config.layers.items() if layer.bias]
    specs = specs_of(config.models, factors, seed, biases)
    features, screened = every_factor(factors, config.validation.folds), []
    if screening:
        chosen = screen(area, factors, samples, screening, specs[0])
        screened = [histograms.count(area, factors), chosen]
        if not screening.search:
            # These need no samples then, and so give the workers something to do meanwhile.
            survey = Survey(ground, motion.inventory, config.sampling.buffer).result
            screened.append(statistics_of(area, factors, survey, screening.classes))
        # A screening that only describes the factors holds up no model.
        features = features if screening.only_describes else chosen
    yield {"samples": samples.artefact.facts, "also": screened}

    regional = regions.min_landslides if regions and regions.models == "separate" else None
    fitted, folds = to_fit(samples, specs, features.mapped, regional), features.by_fold
    core = bool(screening and screening.use == "core")
    best = compare(
        samples, fitted, folds, config.validation, config.map.model, seed, chosen_factors=core
    )
    yield described(best[0], samples)

    columns, unit_fitting = factors | evidence.region, None
    maps = make_maps(area, columns, samples, best, config.map, config.zones)
    if config.map.probability:
        line = CalibrationFit(samples, best[0].folds).result
        maps |= {"probability": Probability(maps["susceptibility"], line).result}
    if config.map.main_factor:
        maps |= {"main_factor": MainFactor(area, columns, samples, best[0].fit).result}
    if config.units and config.units.fit:
        unscreened = to_fit(samples, specs, specs[0].features, None)
        how = config.validation, config.zones, config.map.model, seed
        unit_fitting = later(Fitting)(samples, unscreened, *how)
    if config.compare_inventory:
        pair = two_inventories(ground, config.compare_inventory, evidence.inventory, motion)
        both = quietly(sample(ground, pair.both, sampled, *drawing))
        maps |= compare_inventories(pair, both, area, fitted, folds, best[0].name, config.zones)
    return _Mapped(maps, samples, unit_fitting)
