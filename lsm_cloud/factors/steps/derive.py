"""The `factors` stage: derive from the DEM the factors asked for, and no others."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from lsm_cloud.classing import steps as histograms
from lsm_cloud.engine.job import Job
from lsm_cloud.engine.passes import Summaries, Summary, tile_groups, write_rasters
from lsm_cloud.factors.catalogue import find
from lsm_cloud.factors.settings import Bedding, Factors, chosen, expand
from lsm_cloud.factors.steps.classes import buffer_classes, landforms
from lsm_cloud.geo.grid import Window
from lsm_cloud.hydrology.settings import DrainageSettings
from lsm_cloud.inputs.ground import Ground
from lsm_cloud.store import Raster
from lsm_cloud.store.factor_tile import of_kind
from lsm_cloud.terrain.distortion import Distortion
from lsm_cloud.terrain.entry import WIDEST_RADIUS, Factor, cells_in, halo_for

if TYPE_CHECKING:
    from lsm_cloud.classing.histogram import Histogram

REVISION = 2
LANDFORM_METRES = (100, 1000)


def _parents(factor: Factor, size: float) -> list[Factor]:
    """The factors whose values a factor classes, if it does."""
    if factor.name == "landform":
        radii = [min(cells_in(metres, size), WIDEST_RADIUS) for metres in LANDFORM_METRES]
        return [*(find(f"tpi_{radius}") for radius in radii), find("slope")]
    if "drainage" in factor.entry.needs:
        return []
    return [find(name) for name in factor.entry.needs if name != "bedding"]


def _foundations(factors: Sequence[Factor], size: float) -> tuple[list[Factor], list[str]]:
    """What must come straight from the DEM: window factors, and the names of drainage factors."""
    needed = {part.name: part for factor in factors for part in _parents(factor, size) or [factor]}
    drained = [name for name, factor in needed.items() if "drainage" in factor.entry.needs]
    return [factor for name, factor in needed.items() if name not in drained], drained


def reach(factors: Factors, resolution: float) -> int | None:
    """How many cells of DEM the factors need beyond the study area. None is all of it."""
    asked = [factor for choice in chosen(factors) for factor in choice.factors()]
    windows, drained = _foundations(asked, resolution)
    return None if drained else halo_for(windows, resolution)


def derive(
    job: Job,
    ground: Ground,
    factors: Factors,
    bedding: Bedding | None = None,
    drainage: DrainageSettings | None = None,
    counted: bool = False,
) -> dict[str, Raster]:
    """The factors' rasters by name, in the order asked. `counted` prepares their screening."""
    asked, size = expand(factors, bedding), ground.grid.resolution
    windows, drained = _foundations(asked, size)
    drainage = drainage or DrainageSettings()
    made = _window_rasters(job, ground, windows, [f.name for f in asked if counted])
    if drained:
        from lsm_cloud.hydrology.steps import derive as derive_drainage

        made |= derive_drainage(job, ground, drained, drainage)
    for factor in asked:
        parents = [made[parent.name] for parent in _parents(factor, size)]
        if factor.name == "landform":
            made[factor.name] = landforms(job, *parents)
        elif bedding and factor.name == "slope_structure":
            from lsm_cloud.factors.steps.bedding import slope_structure

            made[factor.name] = slope_structure(job, ground.area, bedding, *parents)
        elif parents:
            made[factor.name] = buffer_classes(job, parents[0], factor.name, factor.buffers)
    if bedding and "slope_structure" not in made:
        job.notes.append("`bedding` is not used. Add slope_structure to `factors` to use it.")
    if not bedding and any(choice.name == "zigui" for choice in chosen(factors)):
        job.notes.append("The zigui factors lack slope_structure, since there is no `bedding`.")
    for factor in asked:
        if settings := _settings(factor, size, bedding, drainage):
            raster = made[factor.name]
            made[factor.name] = replace(raster, attrs={**raster.attrs, "settings": settings})
    return {factor.name: made[factor.name] for factor in asked}


def _settings(
    factor: Factor, size: float, bedding: Bedding | None, drainage: DrainageSettings
) -> dict[str, Any]:
    """The settings that give a factor's values their meaning, and which a model must meet again."""
    if bedding and "bedding" in factor.entry.needs:
        return {"bedding.limits": list(bedding.limits), "bedding.level": bedding.level}
    if not _foundations([factor], size)[1]:
        return {"radius": factor.radius(size)} if factor.entry.radius else {}
    settings = {"drainage.channel_km2": drainage.channel_km2}
    if factor.name.startswith(("distance_to_main_streams", "distance_to_tributaries")):
        settings["drainage.main_stream_km2"] = drainage.main_stream_km2
    return settings


def _window_rasters(
    job: Job, ground: Ground, factors: Sequence[Factor], counted: Sequence[str]
) -> dict[str, Raster]:
    """An artefact for each factor. Those that are missing are made in one pass."""
    size, rasters = ground.grid.resolution, {}
    for factor in factors:
        artefact = job.artefact(factor.name, REVISION, factor.radius(size), ground.key)
        attrs = {**factor.entry.attrs, "long_name": factor.long_name}
        rasters[factor.name] = ground.area.like(artefact, factor.name, **attrs)
    missing = {name: raster for name, raster in rasters.items() if not raster.artefact.done}
    if missing:
        job.store.require_writable()
        wanted = [factor for factor in factors if factor.name in missing]
        counted = [name for name in of_kind(missing, "continuous") if name in counted]

        def finish(summaries: Summaries) -> None:
            if counted:
                histograms.keep(job, [missing[name] for name in counted], summaries)

        task = _Measuring(ground, Distortion.of(ground.grid), wanted, missing, counted)
        groups = tile_groups(ground.area)
        write_rasters(job.runner, "terrain", [*missing.values()], task, finish, groups, counted)
    return rasters


@dataclass(frozen=True)
class _Measuring:
    ground: Ground
    distortion: Distortion | None
    factors: Sequence[Factor]
    rasters: Mapping[str, Raster]
    counted: Sequence[str]

    def __call__(self, group: Window) -> Summary | None:
        found = [self._tile(tile) for tile in self.ground.area.tiles_in(group)]
        return histograms.packed(histograms.merged(found)) if self.counted else None

    def _tile(self, tile: Window) -> list[Histogram]:
        from lsm_cloud.classing.histogram import Histogram
        from lsm_cloud.terrain.surface import Block, measure

        ground, size = self.ground, self.ground.grid.resolution
        halo = halo_for(self.factors, size)
        window, found = tile.pad(halo), {}
        jacobian = None if self.distortion is None else self.distortion.jacobian(window)
        block = Block(ground.dem.read(window), halo, float(size), jacobian)
        for name, values in measure(block, self.factors, ground.area.read(tile) == 0):
            self.rasters[name].write(tile, values)
            if name in self.counted:
                found[name] = Histogram.of(values)
        return [found[name] for name in self.counted]
