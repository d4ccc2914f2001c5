"""The step that counts a continuous factor's histogram."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import field
from functools import partial
from typing import Self

from lsm_cloud.classing.histogram import Histogram, merged, packed, unpacked
from lsm_cloud.engine.job import Facts, Job
from lsm_cloud.engine.passes import Summary, tile_groups
from lsm_cloud.engine.promise import later
from lsm_cloud.engine.step import Step
from lsm_cloud.geo.grid import Window
from lsm_cloud.store import Artefact, Raster


class FactorHistogram(Step[Artefact]):
    """The histogram of one factor. The missing ones are counted in one pass."""

    BACKGROUND = True

    area: Raster
    factor: Raster
    known: Histogram | None = field(default=None, compare=False)
    """The result, if the pass that made the factor counted it. That saves reading it again."""

    @property
    def label(self) -> str:
        return "histogram"

    @property
    def batch(self) -> Hashable:
        return self.area.key

    @classmethod
    def make_all(cls, job: Job, steps: Mapping[Artefact, Self]) -> Iterator[tuple[Artefact, Facts]]:
        totals = [step.known for step in steps.values() if step.known]
        if len(totals) < len(steps):
            groups = tile_groups(next(iter(steps.values())).area)
            task = partial(_count_group, [step.factor for step in steps.values()])
            totals = merged(map(unpacked, job.tile_pass("histograms", groups, task)))
        for artefact, total in zip(steps, totals, strict=True):
            artefact.write_arrays("histogram", packed([total]))
            yield artefact, None


def _count_group(factors: Sequence[Raster], group: Window) -> Summary:
    tiles = factors[0].tiles_in(group)
    return packed(merged([Histogram.of(raster.read(tile)) for raster in factors] for tile in tiles))


@later
def count(area: Raster, factors: Mapping[str, Raster]) -> dict[str, Artefact]:
    """Promise the histogram of each factor that is neither a category nor a direction."""
    return {
        name: FactorHistogram(area, factor).result
        for name, factor in factors.items()
        if factor.attrs.get("kind") not in ("categorical", "circular")
    }


def read(artefact: Artefact) -> Histogram:
    """Read the histogram that a `FactorHistogram` stored."""
    return unpacked(artefact.read_arrays("histogram"))[0]
