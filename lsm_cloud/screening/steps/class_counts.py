"""Statistics of every cell, in classes that are cut from the factors' histograms."""

from collections.abc import Mapping, Sequence
from functools import cached_property, partial

import numpy as np

from lsm_cloud.classing import steps as histograms
from lsm_cloud.classing.classes import Classes
from lsm_cloud.engine.job import Facts, Job
from lsm_cloud.engine.passes import tile_groups
from lsm_cloud.engine.promise import later
from lsm_cloud.engine.step import Step
from lsm_cloud.geo.grid import Window
from lsm_cloud.sampling.draws import Cell
from lsm_cloud.screening.class_counts import ClassCounts, Known, merge
from lsm_cloud.screening.fold_buffers import FoldBuffers
from lsm_cloud.screening.settings import ClassSettings
from lsm_cloud.screening.statistics import ClassCounter, Statistics
from lsm_cloud.store import Artefact, Raster
from lsm_cloud.store.raster import view_stored


class FactorStatistics(Step[Statistics]):
    """The class counts and the sums of all factors, from one pass over every cell."""

    area: Raster
    factors: Sequence[tuple[str, Raster]]
    counted: Mapping[str, Artefact]
    """The histogram of each continuous factor."""
    survey: Raster
    settings: ClassSettings
    buffers: FoldBuffers | None = None
    """With these, the counts also say which folds may learn from them."""

    @cached_property
    def _counter(self) -> ClassCounter:
        return ClassCounter.of(self._factors, **self.settings.model_dump())

    @cached_property
    def _factors(self) -> dict[str, Classes | tuple[np.ndarray, np.ndarray]]:
        """Each factor's classes where its kind fixes them, or else its distribution."""
        found: dict[str, Classes | tuple[np.ndarray, np.ndarray]] = {}
        for name, factor in self.factors:
            if name in self.counted:
                histogram = histograms.read(self.counted[name])
                found[name] = histogram.values, histogram.counts
            elif factor.attrs["kind"] == "circular":
                found[name] = Classes.of_compass()
            else:
                legend = {float(code): title for code, title in factor.attrs["classes"].items()}
                found[name] = Classes.of_codes(name, legend)
        return found

    def make(self, job: Job, artefact: Artefact) -> Facts:
        rasters = [self.area, self.survey, *dict(self.factors).values()]
        task = partial(_count_group, self._counter, rasters, self.buffers)
        counts = merge(job.tile_pass("classes", tile_groups(self.area), task))
        artefact.write_arrays("counts", counts)
        return None

    def output(self, artefact: Artefact) -> Statistics:
        distributions = {n: f for n, f in self._factors.items() if not isinstance(f, Classes)}
        return Statistics(self._counter, distributions, artefact.read_arrays("counts"))


@later
def statistics_of(
    area: Raster,
    factors: Mapping[str, Raster],
    survey: Raster,
    settings: ClassSettings,
    buffers: FoldBuffers | None = None,
) -> Statistics:
    """Promise the statistics of these factors."""
    counted = histograms.count(area, factors)
    return FactorStatistics(area, [*factors.items()], counted, survey, settings, buffers).result


def _count_group(
    counter: ClassCounter, rasters: Sequence[Raster], buffers: FoldBuffers | None, tiles: Window
) -> ClassCounts:
    """Count a square of tiles. `rasters` are the area, the survey and then the factors."""

    def count(tile: Window) -> ClassCounts:
        area, state, *stored = view_stored(rasters, tile)
        # The kinds of `Known` rise by one with each of these.
        group = (area > 0).view(np.uint8) + (state != Cell.UNSURVEYED.value)
        group += state == Cell.LANDSLIDE.value
        if buffers is not None:
            group = group | buffers.barred(tile, group >= Known.STABLE.value)
        return counter.count(list(map(Raster.as_row, rasters[2:], stored)), group.ravel())

    return merge(map(count, rasters[0].tiles_in(tiles)))
