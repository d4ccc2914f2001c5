"""What a run would find, do and need, without doing it."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from dask.system import CPU_COUNT

from lsm_cloud.areas.inspection import inspect_areas
from lsm_cloud.config.stored_model import with_stored_model
from lsm_cloud.config.study import StudyConfig
from lsm_cloud.engine.evaluation import Evaluation, evaluate
from lsm_cloud.engine.runner import CELLS_TOGETHER, TILES_TOGETHER, Runner
from lsm_cloud.errors import InputError, LsmError
from lsm_cloud.factors.settings import DETAIL_BELOW, at_most, expand
from lsm_cloud.factors.steps import bedding
from lsm_cloud.inputs.inspection import Inspection, inspect, inspect_inventory
from lsm_cloud.inputs.settings import InventoryInput
from lsm_cloud.insar.steps.candidates import require_a_copy
from lsm_cloud.insar.steps.inspection import inspect_tracks
from lsm_cloud.io.watch import watching
from lsm_cloud.mapping.steps.pinning import require_same_grid
from lsm_cloud.models.trial import try_model
from lsm_cloud.planning.inspection import inspect_planning
from lsm_cloud.publishing.steps import contents_of
from lsm_cloud.publishing.top_files import MOST_GEOTIFF_CELLS
from lsm_cloud.runout.inspection import inspect_runout
from lsm_cloud.runs.guard import AREA, LANDSLIDES, falls, held_back, require_no_worse
from lsm_cloud.runs.rehearsal import MOST_REHEARSED_CELLS, rehearse
from lsm_cloud.runs.update import newest_manifest
from lsm_cloud.sampling.settings import FEWEST_SITES
from lsm_cloud.store import ReadOnlyError, Store
from lsm_cloud.study import Study, published
from lsm_cloud.units.inspection import inspect_units
from lsm_cloud.validation.splits import date_folds
from lsm_cloud.workflow import STAGES, dem_reach, without_unused_factors, workflow

# Stored bytes a cell, as `python -m benchmarks country` measures them.
CONTINUOUS_BYTES = 3.2
PACKED_BYTES = 1.7
CLASS_BYTES = 0.4
DRAINAGE_BYTES = 12.0
RUNOUT_BYTES = 5.5
GEOTIFF_BYTES = 11.0
# The libraries, the samples and the fits, which vary with the inventory by a few hundred MB.
BASE_MEMORY = 850e6
# A task's working arrays, beyond one for each factor.
WORKING_ARRAYS = 25


@dataclass(frozen=True)
class Check:
    inputs: Inspection
    stale: tuple[str, ...]
    """The first stage that is out of date, and those after it, which may be."""
    missing: list[str]
    """The steps that may have to be made, as far as that is known before a run."""
    disk_bytes: float
    memory_bytes: float
    """For a local run with this many `workers`."""
    workers: int


def check(config: StudyConfig, workers: int | None = None) -> Check:
    """Look over a study, and write nothing to its store."""
    given, reused, unserved = config, None, []
    try:
        config, reused = with_stored_model(without_unused_factors(config))
    except InputError as error:
        unserved = [str(error)]
    found = inspect(config.dem, config.grid, config.layers, config.inventory)
    found.problems += unserved
    if reused and found.grid:
        with found.noting():
            require_same_grid(reused, found.grid)
    _inspect_the_rest(found, config)
    stale, missing = (STAGES, []) if found.problems else _walk(given, found)
    if config.insar and found.grid and "deformation" in stale:
        tried = inspect_tracks(config.insar, found.grid)
        found.problems += [problem for problem in tried if problem not in found.problems]
    to_map = "maps" in stale if reused else config.fits and "models" in stale
    if not found.problems and to_map and found.cells <= MOST_REHEARSED_CELLS:
        with found.noting():
            rehearse(config, reused, workers)
    few = config.inventory and found.landslides < DETAIL_BELOW
    derived = expand(at_most(config.factors) if few else config.factors, config.bedding)
    kinds = [f.entry.kind for f in derived] + [layer.kind for layer in config.layers.values()]
    classes = kinds.count("categorical")
    packed = sum(bool(factor.entry.packing) for factor in derived)
    # The DEM and the score; the masks and the zones; and the two trust layers.
    per_cell = (len(kinds) - classes - packed + 2) * CONTINUOUS_BYTES + (classes + 2) * CLASS_BYTES
    per_cell += packed * PACKED_BYTES + config.map.trust * (PACKED_BYTES + CLASS_BYTES)
    # A disk holds the DEM and the elevation only once.
    if "://" not in config.store and any(factor.name == "elevation" for factor in derived):
        per_cell -= CONTINUOUS_BYTES
    drained = any("drainage" in factor.entry.needs for factor in derived)
    per_cell += bool(drained or (config.units and config.units.slope_units)) * DRAINAGE_BYTES
    per_cell += bool(config.runout) * RUNOUT_BYTES
    per_cell += (found.cells <= MOST_GEOTIFF_CELLS) * GEOTIFF_BYTES
    workers = workers or CPU_COUNT
    tile = min(found.grid.tile**2, found.grid.extent.cells) if found.grid else 0
    if "://" in config.store:
        # A thread works on several tiles while it waits for a bucket.
        tile = max(tile, min(tile * TILES_TOGETHER, CELLS_TOGETHER))
    memory = BASE_MEMORY + workers * tile * 4 * (len(kinds) + WORKING_ARRAYS)
    if not config.has_model:
        stale = tuple(stage for stage in stale if stage not in ("screening", "models"))
    return Check(found, stale, missing, per_cell * found.cells, memory, workers)


def _inspect_the_rest(found: Inspection, config: StudyConfig) -> None:
    """Add the problems of all but the DEM, the layers and the inventory."""
    if config.fits and not found.problems and found.landslides < FEWEST_SITES:
        found.problems.append(
            f"Too few landslides to validate a map: {found.landslides} can be used, and at least "
            f"{FEWEST_SITES} are needed."
        )
    if config.fits and found.sites and config.validation.date:
        with found.noting():
            date_folds(found.sites.sites.assign(test=True), config.validation.date, config.seed)
    if isinstance(config.compare_inventory, InventoryInput):
        other = Inspection(problems=found.problems, rows=[{}])
        inspect_inventory(other, config.compare_inventory, found.sample)
    inspect_areas(found, config.areas, config.exposure)
    inspect_planning(found, config.planning)
    if config.units:
        inspect_units(found, config.units)
    if config.runout:
        inspect_runout(found, config.runout, config.inventory)
    if found.layout:
        with found.noting():
            halo = dem_reach(config, found.layout.grid.resolution)
            found.layout.require_modest(halo, config.grid.margin)
    if config.bedding and found.grid:
        found.problems += bedding.inspect(config.bedding, found.grid)
    if config.insar:
        with found.noting():
            require_a_copy(config.insar.review, Store(config.store, read_only=True))
    derived = expand(config.factors, config.bedding)
    kinds: dict[str, str] = {factor.name: factor.entry.kind for factor in derived}
    kinds |= dict.fromkeys(config.layers, "continuous") | found.kinds
    screened = config.screening.model if config.screening else None
    for choice in [*config.models, *filter(None, [screened])]:
        if choice.parameters or choice.estimator:
            with found.noting():
                try_model(choice, kinds)


def _walk(config: StudyConfig, found: Inspection) -> tuple[tuple[str, ...], list[str]]:
    """Evaluate the graph and make nothing. Give the stages out of date, and the missing steps."""
    store = Store(config.store, read_only=True)
    stages = workflow(config, "report" if config.publishes else "deformation")
    fresh: dict[str, Any] = {}
    missing: list[str] = []
    try:
        newest = newest_manifest(store)
        with watching(store), Runner() as runner:
            evaluation = Evaluation(store, runner)
            missing = evaluation.missing(stages)
            with suppress(ReadOnlyError):
                for name, _ in evaluate(stages, evaluation):
                    fresh[name] = stages[name]
            made = evaluation.need(contents_of(config.title, fresh)) if "maps" in fresh else None
        if newest and config.publishes:
            _require_publishable(published(store), made, found, config)
    except LsmError as error:
        found.problems.append(str(error))
    return tuple(stages)[len(fresh) :], missing


def _require_publishable(
    old: Study, contents: dict[str, Any] | None, found: Inspection, config: StudyConfig
) -> None:
    """Raise if a run would be held back: by its `contents` if it is made, else by its inputs."""
    if contents:
        require_no_worse(old, Study(old.store, contents), config)
        return
    assert found.grid
    known = {AREA: found.cells * found.grid.resolution**2 / 1e6} if found.exact else {}
    if reasons := falls(old, known | {LANDSLIDES: found.landslides}, config):
        raise held_back(old, reasons)
