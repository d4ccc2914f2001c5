"""Try the tracks and the review for `lsm check`, by the run's own steps in a passing store."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from tempfile import TemporaryDirectory

from lsm_cloud.engine.evaluation import Evaluation
from lsm_cloud.engine.runner import Runner
from lsm_cloud.errors import InputError
from lsm_cloud.geo.grid import Grid
from lsm_cloud.inputs.ground import Ground
from lsm_cloud.insar.readers.orbits import path_in
from lsm_cloud.insar.readers.products import PAIR_ROLES, Product
from lsm_cloud.insar.review import read_review
from lsm_cloud.insar.settings import FINISHED, Insar
from lsm_cloud.insar.steps.catalogue import find_products
from lsm_cloud.insar.steps.tracks import measure
from lsm_cloud.insar.steps.vetting import FOUNDERS
from lsm_cloud.store import Raster, Store

# A track of up to this many bytes is tried whole.
SMALL = 256 << 20
# Of a larger one, so many pairs of each frame are tried; and the second number, if those fail.
SAMPLES = (2 * FOUNDERS, 8 * FOUNDERS)


def inspect_tracks(settings: Insar, grid: Grid) -> list[str]:
    """List the problems that would stop a run: the first of each track, and of the review."""
    problems = []
    with Runner() as runner:
        checks: list[Callable[[], object]] = [
            partial(_try_track, runner, name, settings, grid) for name in settings.tracks
        ]
        if settings.review:
            checks.append(partial(read_review, settings.review, grid))
        for check in checks:
            try:
                check()
            except InputError as error:
                problems.append(str(error))
    return problems


def _try_track(runner: Runner, name: str, settings: Insar, grid: Grid) -> None:
    track = settings.tracks[name]
    # Heights cannot stop a run, so the DEM is left blank.
    stacking = settings.stacking.model_copy(update={"elevation": False})
    settings = settings.model_copy(update={"stacking": stacking})
    with TemporaryDirectory() as folder:
        job = Evaluation(Store(folder), runner).job()
        blank = Raster.plan(job.artefact("blank"), "dem", grid, [])
        attempt = partial(measure, job, Ground(blank, blank, ""), name, track, settings)
        if track.format in FINISHED:
            attempt()
            return
        for products in _samples(find_products(name, track, grid)):
            try:
                attempt(products)
            except InputError as error:
                failure = error
            else:
                return
        raise failure


def _samples(products: Sequence[Product]) -> Iterator[Sequence[Product]]:
    """Growing samples of each frame's pairs: half the earliest, and half from all its dates."""
    entries = {entry for p in products for role, entry in p.parts.items() if role in PAIR_ROLES}
    # A catalogue may give no size.
    if sum(entry.size if entry.size >= 0 else SMALL for entry in entries) <= SMALL:
        yield products
        return
    frames = defaultdict(list)
    for place, product in enumerate(products):
        frames[product.frame, path_in(product.name), bool(product.problem)].append(place)
    for size in SAMPLES:
        places = {
            place
            for own in frames.values()
            for place in (*own[: size // 2], *own[:: 1 + 2 * len(own) // size], own[-1])
        }
        yield [products[place] for place in sorted(places)]
