"""The map layer `doubtful`: steep ground that the model rates low."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from lsm_cloud.digits import rounded
from lsm_cloud.engine.job import Facts, Job
from lsm_cloud.engine.passes import Summary
from lsm_cloud.engine.step import Step
from lsm_cloud.geo.grid import Window
from lsm_cloud.store import Artefact, Raster
from lsm_cloud.validation.samples import Samples

HIGHEST_LOW_ZONE = 2


class Doubtful(Step[Raster]):
    """Ground in the two lowest zones that is steeper than the median landslide.

    A model cannot tell ground that does not slide from ground where nobody mapped the landslides.
    """

    zone: Raster
    slope: Raster
    samples: Samples

    def output(self, artefact: Artefact) -> Raster:
        meaning = "1 where ground in zones 1 and 2 is steeper than the median landslide, else 0"
        return self.zone.like(artefact, "doubtful", long_name=meaning)

    def make(self, job: Job, artefact: Artefact) -> Facts:
        raster, slid = self.output(artefact), self.samples.tested_landslides()
        median = np.quantile(slid["slope"], 0.5, weights=slid["weight"], method="inverted_cdf")
        task = partial(_doubtful_tile, raster, self.zone, self.slope, median)
        totals = job.write_rasters(self.label, [raster], task) or {}
        return {
            "slope": float(median),
            "area_km2": totals["doubtful"] * raster.grid.resolution**2 / 1e6,
            "share_of_low_zones": totals["doubtful"] / max(totals["low"], 1),
        }

    def notes(self, artefact: Artefact) -> Iterator[str]:
        facts = artefact.facts
        if facts["area_km2"]:
            yield (
                f"{rounded(facts['area_km2'])} km² of the two lowest zones "
                f"({facts['share_of_low_zones']:.1%}) is steeper than the median landslide "
                f"({facts['slope']:.0f}°), and the layer `doubtful` shows it. It may score low "
                "only because nobody mapped landslides there: check `inventory.surveyed`."
            )


def _doubtful_tile(
    raster: Raster, zones: Raster, slope: Raster, median: float, tile: Window
) -> Summary:
    zone = zones.read(tile)
    low = (zone > 0) & (zone <= HIGHEST_LOW_ZONE)
    doubtful = low & (slope.read(tile) > median)
    raster.write(tile, np.where(zone > 0, doubtful, np.float32(np.nan)))
    return {"doubtful": np.count_nonzero(doubtful), "low": np.count_nonzero(low)}
