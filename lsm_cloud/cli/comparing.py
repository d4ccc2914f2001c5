"""`lsm diff`: what changed between two versions."""

from functools import partial

from lsm_cloud.cli.listings import MOST_ROWS, print_table, store_of
from lsm_cloud.engine.runner import Runner
from lsm_cloud.errors import InputError
from lsm_cloud.publishing.diff import CHANGES, diff
from lsm_cloud.store.versions import versions
from lsm_cloud.study import published


def print_diff(study: str, old: int | None, new: int | None, workers: int | None) -> None:
    store = store_of(study)
    after = published(store, new)
    earlier = [number for number in versions(store) if number < (after.version or 0)]
    if old is None and not earlier:
        raise InputError(f"{store.url} has no version before {after.version} to compare it with.")
    before = published(store, earlier[-1] if old is None else old)
    with Runner(workers=workers) as runner:
        found = diff(before, after, partial(runner.map, "diff"))
    print(f"From version {before.version} to {after.version}:")
    cells, km2 = found.cells, after.grid.resolution**2 / 1e6
    rows = [
        [
            c.replace("_", " "),
            f"{cells[c]:,}",
            f"{cells[c] * km2:,.2f}",
            f"{cells[c] / cells['mapped']:.2%}",
        ]
        for c in CHANGES
    ]
    print_table(["change", "cells", "km²", "share"], rows)
    for name, table in found.areas.items():
        most = ", the most changed first" if len(table) > 1 else ""
        print(f"{name}: {len(table):,} changed{most}.")
        if len(table):
            print_table(table.columns, table.head(MOST_ROWS).to_numpy())
    if len(found.candidates):
        print(f"Moving slopes: {len(found.candidates):,} changed.")
        print_table(found.candidates.columns, found.candidates.to_numpy())
