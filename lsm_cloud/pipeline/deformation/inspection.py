"""Look over the tracks for `lsm check`, with no store and no cluster."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from lsm_cloud.config.insar import FINISHED, Insar, Track
from lsm_cloud.errors import InputError
from lsm_cloud.grid import Grid
from lsm_cloud.inputs import files
from lsm_cloud.inputs.interferograms.products import Product
from lsm_cloud.pipeline.deformation import storing
from lsm_cloud.pipeline.deformation.catalogue import find_products, first_found, for_looks, refusal
from lsm_cloud.pipeline.deformation.review import read_review


def inspect_tracks(settings: Insar, grid: Grid) -> list[str]:
    """The problems that the listings, the first pairs' headers and the review show."""
    checks: list[Callable[[], object]] = [
        partial(_inspect, name, track, grid) for name, track in settings.tracks.items()
    ]
    if settings.review:
        checks.append(partial(read_review, settings.review, grid))
    problems = []
    for check in checks:
        try:
            check()
        except InputError as error:
            problems.append(str(error))
    return problems


def _inspect(name: str, track: Track, grid: Grid) -> None:
    if track.format in FINISHED:
        files.expand(track.path)
        return
    products = find_products(name, track, grid)
    whole = [product for product in products if not product.problem]
    steps: list[tuple[Callable[[Product], object], list[Product]]] = [
        (partial(storing.find_lattice, track, grid), whole)
    ]
    if track.heading is None or track.incidence is None:
        steps.append((partial(storing.find_look, track), for_looks(whole)))
    for task, asked in steps:
        found, failed = first_found(partial(map, partial(storing.attempt, task)), asked)
        if found is None:
            raise refusal(name, track, failed or [(p, p.problem) for p in products])
