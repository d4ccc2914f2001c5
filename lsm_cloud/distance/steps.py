"""Distance from every cell of the study area to the nearest feature, however far that is."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from lsm_cloud.engine.job import Job
from lsm_cloud.engine.passes import clear_receipts, tile_pass, write_rasters
from lsm_cloud.engine.promise import plan
from lsm_cloud.errors import InputError
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.store import Artefact, Raster

REVISION = 1
# The segments that the client gathers, at 32 bytes each, before it writes them out.
MOST_HELD = 1 << 24

# Which cells of a block are features. Blocks are whole tiles, and go on past the grid's edge.
Sites = Callable[[Window], np.ndarray]


def _name(block: Window) -> str:
    return f"{block.row}_{block.col}"


def store_segments(
    name: str, grid: Grid, artefact: Artefact, batches: Iterable[np.ndarray]
) -> None:
    """Write arrays of geometries, in the grid's CRS, into an artefact by block."""
    from lsm_cloud.distance import segments
    from lsm_cloud.distance import transform as distance

    objects: Counter[Window] = Counter()
    held: defaultdict[Window, list[bytes]] = defaultdict(list)
    count, reach = 0, np.inf

    def flush() -> None:
        objects.update(held.keys())
        names = {block: artefact.name(f"{_name(block)}_{objects[block]}") for block in held}
        artefact.store.write_all({names[block]: b"".join(held.pop(block)) for block in names})

    for batch in batches:
        found = segments.of(np.asarray(batch, object), grid)
        kept, reach = segments.near(found, grid.extent, reach)
        if len(kept) and reach <= distance.FARTHEST:
            bounds = grid.extent.pad(int(reach))
            for block, part in segments.by_block(kept, grid.tile, bounds).items():
                held[block].append(part.astype("<f8", copy=False).tobytes())
            if (count := count + len(kept)) > MOST_HELD:
                flush()
                count = 0
    if reach == np.inf:
        raise InputError(f"The layer '{name}' holds no geometry to measure a distance to.")
    if reach > distance.FARTHEST:
        raise InputError(
            f"The nearest feature of the layer '{name}' is {reach * grid.resolution / 1000:,.0f} "
            "km from the study area. Check its `crs`."
        )
    flush()
    listed = np.array([(*block[:2], objects[block]) for block in sorted(objects)])
    artefact.write_arrays("blocks", {"blocks": listed})


@plan
def to_segments(job: Job, area: Raster, name: str, stored: Artefact, **attrs: Any) -> Raster:
    """Metres from each cell's centre to that of the nearest cell that a stored segment touches."""
    artefact = job.artefact(name, "distance", REVISION, stored, area)
    raster = area.like(artefact, name, **{"kind": "continuous", "units": "m", **attrs})
    if not artefact.done:
        size, listed = area.grid.tile, stored.read_arrays("blocks")["blocks"].tolist()
        objects = {Window(row, col, size, size): count for row, col, count in listed}
        to_sites(job, area, raster, list(objects), partial(_traced, stored, objects))
    return raster


def _traced(stored: Artefact, objects: Mapping[Window, int], block: Window) -> np.ndarray:
    from lsm_cloud.distance.segments import trace

    sites = np.zeros(block.shape, bool)
    for number in range(1, objects[block] + 1):
        data = stored.read(f"{_name(block)}_{number}")
        trace(np.frombuffer(data, "<f8").reshape(-1, 4), *block[:2], sites)
    return sites


def to_sites(
    job: Job, area: Raster, raster: Raster, blocks: Sequence[Window], sites: Sites
) -> None:
    """Write the distances to the sites of these blocks, which come row by row.

    One pass stores each block's outermost sites. In a second, each tile takes those of the blocks
    within its reach, so the work is the same whether the nearest site is near or far.
    """
    outlines = job.artefact("outlines", raster)
    task = partial(_outline, outlines, sites)
    summaries = tile_pass(job.runner, raster.name, job.store, outlines, blocks, task)
    found = {block: s["marks"] for block, s in zip(blocks, summaries, strict=True) if s}
    if not found:
        raise InputError(f"The study has nothing to measure '{raster.name}' to. Leave it out.")
    marks = np.array(list(found.values()))
    measure = partial(_measure, area, raster, outlines, sites, list(found), marks)
    write_rasters(job.runner, raster.name, [raster], measure)
    clear_receipts(job.store, outlines)


def _outline(outlines: Artefact, sites: Sites, block: Window) -> dict[str, np.ndarray] | None:
    from lsm_cloud.distance import transform as distance

    ends = distance.outermost(sites(block))
    if ends.max() < 0:
        return None
    outlines.write(_name(block), ends.astype("<i4").tobytes())
    return {"marks": distance.landmarks(ends, block)}


def _measure(
    area: Raster,
    raster: Raster,
    outlines: Artefact,
    sites: Sites,
    blocks: Sequence[Window],
    marks: np.ndarray,
    tile: Window,
) -> None:
    from lsm_cloud.distance import transform as distance

    block = Window(tile.row, tile.col, area.grid.tile, area.grid.tile)
    near = [blocks[index] for index in distance.within_reach(marks, tile, area.grid.tile)]
    beyond = [np.empty((2, 0), np.int64)]
    for other in near:
        if other != block:
            ends = np.frombuffer(outlines.read(_name(other)), "<i4").reshape(4, -1)
            beyond.append(distance.facing(ends, other, block))
    own = sites(block) if block in near else np.zeros(block.shape, bool)
    metres = distance.distances(own, np.hstack(beyond), tile.shape, area.grid.resolution)
    np.copyto(metres, np.nan, where=area.read(tile) == 0)
    raster.write(tile, metres)
