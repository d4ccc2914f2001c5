"""The step that makes a window factor."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from lsm_cloud.classing.histogram import Histogram, merged, packed, unpacked
from lsm_cloud.classing.steps import FactorHistogram
from lsm_cloud.engine.job import Facts, Job
from lsm_cloud.engine.passes import Summaries, Summary, tile_groups
from lsm_cloud.engine.step import Step
from lsm_cloud.geo.grid import Window
from lsm_cloud.inputs.ground import Ground
from lsm_cloud.store import Artefact, Raster
from lsm_cloud.store.packing import Packing
from lsm_cloud.terrain.block import Block
from lsm_cloud.terrain.distortion import Distortion
from lsm_cloud.terrain.factor import Factor, halo_for
from lsm_cloud.terrain.formulas import measure
from lsm_cloud.terrain.windows import inside


class WindowFactor(Step[Raster]):
    """A factor from the heights around each cell. The missing ones are made in one pass."""

    BACKGROUND = True

    ground: Ground
    factor: Factor
    packing: Packing | None
    counted: bool = field(default=False, compare=False)
    """Whether the pass also counts the values, and hands them to their `FactorHistogram`."""

    @property
    def label(self) -> str:
        return self.factor.name

    @property
    def batch(self) -> Hashable:
        # A stored model may need a factor unrounded, which the study also has rounded.
        return self.ground.key, self.ground.dem.key, self.packing == self.factor.entry.packing

    def output(self, artefact: Artefact) -> Raster:
        raster = self.ground.area.like(artefact, self.label, **self.factor.attrs)
        return replace(raster, packing=self.packing)

    @classmethod
    def make_all(cls, job: Job, steps: Mapping[Artefact, Self]) -> Iterable[tuple[Artefact, Facts]]:
        ground = next(iter(steps.values())).ground
        rasters = {step.label: step.output(artefact) for artefact, step in steps.items()}
        counted = [step.label for step in steps.values() if step.counted]

        def keep_histograms(summaries: Summaries) -> None:
            totals = zip(counted, merged(map(unpacked, summaries)) if counted else [], strict=True)
            job.need([FactorHistogram(ground.area, rasters[k], own).result for k, own in totals])

        factors, groups = [step.factor for step in steps.values()], tile_groups(ground.area)
        task = _Measuring(ground, Distortion.of(ground.grid), factors, rasters, counted)
        job.write_rasters("terrain", [*rasters.values()], task, keep_histograms, groups, counted)
        return dict.fromkeys(steps).items()


@dataclass(frozen=True)
class _Measuring:
    """The task that writes a group of tiles of every factor, and counts some of them."""

    ground: Ground
    distortion: Distortion | None
    factors: Sequence[Factor]
    rasters: Mapping[str, Raster]
    counted: Sequence[str]

    def __call__(self, group: Window) -> Summary | None:
        totals = merged(map(self._tile, self.ground.area.tiles_in(group)))
        return packed(totals) if totals else None

    def _tile(self, tile: Window) -> list[Histogram]:
        ground, size = self.ground, self.ground.grid.resolution
        halo = halo_for(self.factors, size)
        window, found = tile.pad(halo), {}
        jacobian = None if self.distortion is None else self.distortion.jacobian(window)
        block = Block(ground.dem.read(window), halo, float(size), jacobian)
        for name, values in measure(block, self.factors, ground.area.read(tile) == 0):
            raster = self.rasters[name]
            if name == "elevation" and self._is_the_dem(raster, tile, values, block):
                raster.share(tile, ground.dem)
            else:
                values = raster.write(tile, values)
            if name in self.counted:
                found[name] = Histogram.of(raster.as_row(values))
        return [found[name] for name in self.counted]

    def _is_the_dem(self, raster: Raster, tile: Window, values: np.ndarray, block: Block) -> bool:
        """Whether a disk can hold a tile of elevation once, as no boundary cuts it."""
        if not (raster.artefact.store.local and raster.shares_chunk(tile, self.ground.dem)):
            return False
        return np.array_equal(np.isnan(values), np.isnan(inside(block.heights, block.halo)))
