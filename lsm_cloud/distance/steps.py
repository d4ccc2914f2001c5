"""Distance from every cell of the study area to the nearest feature, however far that is."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from lsm_cloud.distance import segments, transform
from lsm_cloud.engine.job import Facts, Job
from lsm_cloud.engine.passes import Summary
from lsm_cloud.engine.step import Step
from lsm_cloud.errors import InputError
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.io.spool import Spool
from lsm_cloud.store import Artefact, Raster

# The segments in one object, at 32 bytes each.
MOST_IN_AN_OBJECT = 1 << 20

# Which cells of a block are features. Blocks are whole tiles, and go on past the grid's edge.
Sites = Callable[[Window], np.ndarray]


def _name(block: Window) -> str:
    return f"{block.row}_{block.col}"


def store_segments(
    name: str, grid: Grid, artefact: Artefact, batches: Iterable[np.ndarray]
) -> None:
    """Write arrays of geometries, in the grid's CRS, into an artefact by block."""
    spool, reach = Spool(), np.inf
    for batch in batches:
        found = segments.of(np.asarray(batch, object), grid)
        kept, reach = segments.near(found, grid.extent, reach)
        if len(kept) and reach <= transform.FARTHEST:
            blocks = segments.by_block(kept, grid.tile, grid.extent.pad(int(reach)))
            spool.add((block, [part]) for block, part in blocks.items())
    if reach == np.inf:
        raise InputError(f"The layer '{name}' holds no geometry to measure a distance to.")
    if reach > transform.FARTHEST:
        raise InputError(
            f"The nearest feature of the layer '{name}' is {reach * grid.resolution / 1000:,.0f} "
            "km from the study area. Check its `crs`."
        )
    listed = []
    for block, (own,) in spool:
        parts = np.array_split(own.astype("<f8", copy=False), -(-len(own) // MOST_IN_AN_OBJECT))
        for number, part in enumerate(parts, 1):
            artefact.write(f"{_name(block)}_{number}", part.tobytes())
        listed.append((*block[:2], len(parts)))
    artefact.write_arrays("blocks", {"blocks": np.array(listed)})


def to_segments(area: Raster, name: str, stored: Artefact, **attrs: Any) -> Raster:
    """Promise the distance to what `store_segments` wrote, as a raster with these attributes."""
    return Distance(area, name, stored, {"kind": "continuous", "units": "m", **attrs}).result


class Distance(Step[Raster]):
    """Metres from each cell's centre to that of the nearest cell that a stored segment touches."""

    area: Raster
    name: str
    stored: Artefact
    attrs: dict[str, Any]

    @property
    def label(self) -> str:
        return self.name

    def output(self, artefact: Artefact) -> Raster:
        return self.area.like(artefact, self.name, **self.attrs)

    def make(self, job: Job, artefact: Artefact) -> Facts:
        size, listed = self.area.grid.tile, self.stored.read_arrays("blocks")["blocks"].tolist()
        objects = {Window(row, col, size, size): count for row, col, count in listed}
        sites = _Traced(self.stored, objects, self.stored.key)
        return to_sites(job, self.area, self.output(artefact), list(objects), sites)


@dataclass(frozen=True)
class _Traced:
    """The cells that stored segments touch. Each block's segments are in so many `objects`."""

    stored: Artefact
    objects: Mapping[Window, int]
    key: str

    def __call__(self, block: Window) -> np.ndarray:
        sites = np.zeros(block.shape, bool)
        for number in range(1, self.objects[block] + 1):
            data = self.stored.read(f"{_name(block)}_{number}")
            segments.trace(np.frombuffer(data, "<f8").reshape(-1, 4), *block[:2], sites)
        return sites


class Outlines(Step[Artefact]):
    """Each block's outermost sites, and the `landmarks` of the blocks that have any."""

    blocks: Sequence[Window]
    sites: Sites

    def make(self, job: Job, artefact: Artefact) -> None:
        summaries = job.tile_pass(self.label, self.blocks, partial(self._write, artefact))
        found = {block: s["marks"] for block, s in zip(self.blocks, summaries, strict=True) if s}
        artefact.write_arrays("landmarks", {"blocks": [*found], "marks": [*found.values()]})

    def _write(self, artefact: Artefact, block: Window) -> Summary | None:
        ends = transform.outermost(self.sites(block))
        if ends.max() < 0:
            return None
        artefact.write(_name(block), ends.astype("<i4").tobytes())
        return {"marks": transform.landmarks(ends, block)}


def to_sites(
    job: Job, area: Raster, raster: Raster, blocks: Sequence[Window], sites: Sites
) -> Facts:
    """Within a step's `make`, write the distances to the sites of blocks that come row by row.

    Each tile takes the `Outlines` of the blocks within its reach, so the work is the same whether
    the nearest site is near or far. `sites` must be able to stand in a step's key.
    """
    outlines = job.need(Outlines(blocks, sites).result)
    found = outlines.read_arrays("landmarks")
    if not (marked := [Window(*block) for block in found["blocks"].tolist()]):
        raise InputError(f"The study has nothing to measure '{raster.name}' to. Leave it out.")
    task = partial(_measure, area, raster, outlines, sites, marked, found["marks"])
    return job.write_rasters(raster.name, [raster], task)


def _measure(
    area: Raster,
    raster: Raster,
    outlines: Artefact,
    sites: Sites,
    blocks: Sequence[Window],
    marks: np.ndarray,
    tile: Window,
) -> None:
    block = Window(tile.row, tile.col, area.grid.tile, area.grid.tile)
    near = [blocks[index] for index in transform.within_reach(marks, tile, area.grid.tile)]
    beyond = [np.empty((2, 0), np.int64)]
    for other in near:
        if other != block:
            ends = np.frombuffer(outlines.read(_name(other)), "<i4").reshape(4, -1)
            beyond.append(transform.facing(ends, other, block))
    own = sites(block) if block in near else np.zeros(block.shape, bool)
    metres = transform.distances(own, np.hstack(beyond), tile.shape, area.grid.resolution)
    np.copyto(metres, np.nan, where=area.read(tile) == 0)
    raster.write(tile, metres)
