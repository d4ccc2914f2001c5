"""Map with the model and the zone edges of an earlier version, and fit nothing."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from lsm_cloud.areas.named import NamedAreas
from lsm_cloud.engine.job import Facts, Job
from lsm_cloud.engine.passes import Summary, add_up
from lsm_cloud.engine.promise import plan, quietly
from lsm_cloud.engine.step import Step
from lsm_cloud.errors import InputError, StoreError
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.inputs.ground import Ground
from lsm_cloud.mapping.steps.score import Diagnostic, Measure, Score
from lsm_cloud.mapping.steps.zoning import FixedZoning
from lsm_cloud.models.stored import StoredModel
from lsm_cloud.models.trained import Description, describe, match_factors
from lsm_cloud.store import Artefact, Raster, Store
from lsm_cloud.store.versions import read_manifest

# What every run works out anew, from the present inputs.
PRESENT_MAPS = ("activity", "refined_zone")
PRESENT_TABLES = (
    "inputs",
    "dropped",
    "tracks",
    "pairs",
    "candidates",
    "refined_zones",
    "moving_but_low",
)
PRESENT_PREFIXES = ("summary_", "exposure")
# What describes a version's map rather than its model, and so holds only while the map does.
MAP_TABLES = ("zones", "rates", "region_zones", "model_zones", "model_rates")
MAP_PREFIXES = ("inventory_",)


def pinned_model(store: Store, version: int, grid: Grid, factors: Collection[str]) -> StoredModel:
    """Find the version's model. Raise InputError if it cannot map this grid from these factors."""
    try:
        model = StoredModel.of(store, read_manifest(store, version)["contents"])
    except StoreError as error:
        raise InputError(f"pin: {error} Name a published version, or remove `pin`.") from None
    old = Grid.from_dict(model.contents["grid"])
    with _naming(version):
        if old.resolution != grid.resolution:
            raise InputError(
                f"It has a cell size of {old.resolution:g} m, and the study has "
                f"{grid.resolution:g} m. Set `grid.resolution`."
            )
        if replace(old, tile=grid.tile) != grid:
            raise InputError("It has another grid. Restore that.")
        if missing := [name for name in model.factors if name not in factors]:
            raise InputError(
                f"Its model needs {', '.join(missing)}, which the study no longer has. Restore it."
            )
    return model


def require_same_meaning(
    model: StoredModel, version: int, given: Mapping[str, Description]
) -> None:
    """Raise InputError if any of these factors is not what the version's model learnt it as."""
    with _naming(version):
        match_factors({name: own for name, own in model.factors.items() if name in given}, given)


@contextmanager
def _naming(version: int) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"pin: version {version} cannot serve. {error} Or remove `pin`.") from None


def _descriptions(factors: Mapping[str, Raster]) -> dict[str, Description]:
    return {name: describe(own.attrs, own.grid.resolution) for name, own in factors.items()}


@plan
def adopt_version(
    job: Job, version: int, grid: Grid, factors: Mapping[str, Raster]
) -> dict[str, Any]:
    """Take over the manifest's entries and the tables that describe the version's model."""
    model = pinned_model(job.store, version, grid, factors)
    require_same_meaning(model, version, _descriptions(factors))
    old = model.contents
    for name in old["tables"]:
        present = name in PRESENT_TABLES or name.startswith(PRESENT_PREFIXES)
        if not present and not _describes_map(name):
            _adopt_table(job, old, name)
    job.notes.append(
        f"The model, its validation and the zone edges are those of version {version} (`pin`). "
        "Changes to the inventory and to the models' settings since then have no effect."
    )
    return {
        "pinned": version,
        "samples": old["samples"],
        "model": old["model"] | {"factors": model.factors},
        "score": old["score"],
    }


def _describes_map(table: str) -> bool:
    return table in MAP_TABLES or table.startswith(MAP_PREFIXES)


def _adopt_table(job: Job, old: Mapping[str, Any], name: str) -> None:
    job.claim(old["tables"][name])
    job.tables.setdefault(name, Artefact(job.store, old["tables"][name]))


def map_stored_model(
    model: StoredModel, factors: Mapping[str, Raster], area: Raster, trusted: tuple[str, ...]
) -> dict[str, Raster]:
    """Promises of the `susceptibility`, `applicability` and `zone` by an earlier run's model."""

    def applicability() -> tuple[Measure, dict[str, Any]]:
        inside = model.load(trusted).applicability
        return lambda values, _: inside(values), {}

    used = {name: factors[name] for name in model.factors}
    recodings = match_factors(model.factors, _descriptions(used))
    score = Score(model.fit, list(used.items()), area, trusted, recodings)
    importance = model.contents["tables"]["importance"]
    maps = score.layers(Diagnostic("applicability", [importance], applicability))
    return maps | {"zone": FixedZoning(maps["susceptibility"], model.zone_edges).result}


@plan
def pinned_maps(
    job: Job,
    version: int,
    ground: Ground,
    factors: Mapping[str, Raster],
    regions: NamedAreas | None,
    trusted: tuple[str, ...],
) -> dict[str, Raster]:
    """Keep the version's own maps or, if its model now scores any cell otherwise, map anew."""
    model = pinned_model(job.store, version, ground.grid, factors)
    old, grid = model.contents, Grid.from_dict(model.contents["grid"])
    maps = {
        name: Raster.from_dict(job.store, grid, own)
        for name, own in old["maps"].items()
        if name not in PRESENT_MAPS
    }
    # A version that was itself pinned may have mapped other factors than its model learnt.
    fitted_here = "pinned" not in old
    if not (fitted_here and _same_factors(model, ground, factors)):
        with _naming(version):
            promised = map_stored_model(model, factors, ground.area, trusted)
            scored, findings = job.need(quietly(promised)), job.findings(promised)
        if not (fitted_here and _same_scores(job, maps, scored)):
            lost = ", ".join(sorted(maps.keys() - scored.keys()))
            job.tables |= findings.tables
            job.notes += [
                f"The factors are not those of version {version}, so its model has mapped them "
                f"anew{f', without {lost}' if lost else ''}. No held-out landslides are counted "
                "in the new zones. Remove `pin` to have them again.",
                *findings.notes,
            ]
            return scored
    for name in filter(_describes_map, old["tables"]):
        if name != "region_zones" or (
            regions and _same_regions(job, old["areas"]["regions"], grid, regions)
        ):
            _adopt_table(job, old, name)
    return maps


def _same_factors(model: StoredModel, ground: Ground, factors: Mapping[str, Raster]) -> bool:
    old = model.contents["factors"] | model.contents.get("region", {})
    return model.contents["sources"]["DEM"] == ground.key and all(
        old[name]["artefact"] == factors[name].artefact.key for name in model.factors
    )


def _same_scores(job: Job, old: Mapping[str, Raster], new: Mapping[str, Raster]) -> bool:
    """Whether every cell has the score that it had, as when a layer was only saved again."""
    before, after = old["susceptibility"], new["susceptibility"]
    cells = before.artefact.facts["cells"], after.artefact.facts["cells"]
    return cells[0] == cells[1] and job.need(SameValues(before, after).result)


def _same_regions(job: Job, old: Mapping[str, Any], grid: Grid, new: NamedAreas) -> bool:
    polygons = Raster.from_dict(job.store, grid, old["polygons"])
    before = NamedAreas(polygons, Artefact(job.store, old["names"]))
    if (polygons.key, before.names.key) == (new.polygons.key, new.names.key):
        return True
    then, now = (each.names.read_arrays("codes")["codes"] for each in (before, new))
    named_alike = before.table().equals(new.table()) and np.array_equal(then, now)
    return named_alike and job.need(SameValues(polygons, new.polygons).result)


class SameValues(Step[bool]):
    """Whether two rasters are equal in every tile of the second."""

    before: Raster
    after: Raster

    def make(self, job: Job, artefact: Artefact) -> Facts:
        return add_up(job.tile_pass("pin", self.after.tiles, self._differs))

    def _differs(self, tile: Window) -> Summary:
        same = np.array_equal(self.before.read(tile), self.after.read(tile), equal_nan=True)
        return {"tiles": int(not same)}

    def output(self, artefact: Artefact) -> bool:
        return not artefact.facts["tiles"]
