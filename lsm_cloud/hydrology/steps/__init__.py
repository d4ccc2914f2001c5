"""The factors that follow from drainage. Only what those asked for need is computed."""

from __future__ import annotations

from collections.abc import Sequence

from lsm_cloud.engine.job import Job
from lsm_cloud.hydrology.entries import ENTRIES
from lsm_cloud.hydrology.settings import DrainageSettings
from lsm_cloud.inputs.ground import Ground
from lsm_cloud.store import Raster

REVISION = 1
_ENTRIES = {entry.name: entry for entry in ENTRIES}
_LOWLAND_PARTS = ("vertical_distance_to_channels", "twi")


def derive(
    job: Job, ground: Ground, names: Sequence[str], drainage: DrainageSettings
) -> dict[str, Raster]:
    """The rasters of these entries of `hydrology.catalogue`, in the order asked."""
    needed = [*names, *_LOWLAND_PARTS] if "tci_low" in names else names
    rasters = {name: _plan(job, ground, name, drainage) for name in needed}
    missing = {name: raster for name, raster in rasters.items() if not raster.artefact.done}
    if missing:
        job.store.require_writable()
        from lsm_cloud.hydrology.steps import factors
        from lsm_cloud.hydrology.steps.network import Network

        network, lowland = Network(job, ground, drainage), missing.pop("tci_low", None)
        for name in [name for name in missing if name.startswith("distance_to_")]:
            factors.write_distance(network, missing.pop(name))
        if missing:
            factors.write_factors(network, missing)
        if lowland is not None:
            factors.write_lowland(network, lowland, *(rasters[name] for name in _LOWLAND_PARTS))
    return {name: rasters[name] for name in names}


def _plan(job: Job, ground: Ground, name: str, drainage: DrainageSettings) -> Raster:
    by_size = name in ("distance_to_main_streams", "distance_to_tributaries")
    settings = drainage.model_dump(exclude=None if by_size else {"main_stream_km2"})
    artefact = job.artefact(name, REVISION, settings, ground.key)
    return ground.area.like(artefact, name, **_ENTRIES[name].attrs)
