"""The commands that only look: `check`, `status`, `diff` and `factors`; and `prune`'s account."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Sequence
from datetime import date
from pathlib import Path

from lsm_cloud.errors import InputError
from lsm_cloud.store import Store
from lsm_cloud.store.versions import read_manifest, versions
from lsm_cloud.study import store_url

MOST_ROWS = 40
# Three missed passes of Sentinel-1.
STALE_DAYS = 36


def store_of(study: str) -> Store:
    """The store that a study's file names, or the store itself."""
    if "://" not in study and not Path(study).expanduser().exists():
        raise InputError(f"There is no study file or store {study}. Check the path.")
    return Store(store_url(study))


def _print_table(heading: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    lines = [[str(cell).replace("_", " ") for cell in heading], *([*map(str, row)] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  " + "  ".join(map(str.ljust, line, widths)).rstrip())


def _size(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:,.0f} MB"


def print_check(study: Path, workers: int | None) -> None:
    from pyproj import CRS

    from lsm_cloud.config.study import load
    from lsm_cloud.runs.check import check

    config = load(study)
    result = check(config, workers)
    found = result.inputs
    about = "" if found.exact else "about "
    if found.grid:
        height, width = found.grid.extent.shape
        print(
            f"Grid: {height:,} x {width:,} cells of {found.grid.resolution:.4g} m in "
            f"{CRS(found.grid.crs).name}; {about}{found.cells:,} are in the study area."
        )
    if len(found.inputs):
        print("Inputs:")
        shown = found.inputs[["input", "crs", "resolution"]].fillna("")
        shown["coverage"] = found.inputs["coverage"].map("{:.1%}".format, "ignore").fillna("")
        _print_table(["input", "CRS", "resolution", "coverage"], shown.to_numpy())
    if config.inventory is None:
        print("There is no `inventory`, so a run needs `--until factors` or `--until deformation`.")
    elif found.landslides or len(found.dropped):
        print(f"Landslides: {found.landslides:,} will be used.")
    if len(found.dropped):
        print("Dropped:")
        _print_table(found.dropped.columns, found.dropped.fillna("").to_numpy())
    for note in found.notes:
        print(note)
    if found.problems:
        count = len(found.problems)
        listed = "".join(f"\n- {problem}" for problem in found.problems)
        raise InputError(f"{study} has {count} problem{'s' * (count > 1)}.{listed}")
    print(f"Out of date: {', '.join(result.stale)}." if result.stale else "All is up to date.")
    print(
        f"A full run needs about {_size(result.disk_bytes)} of storage, and "
        f"{_size(result.memory_bytes)} of memory with {result.workers} workers."
    )


def print_status(study: str) -> None:
    store = store_of(study)
    published = versions(store)
    if not published:
        print(f"Nothing is published in {store.url}. `lsm run` publishes a version.")
        return
    rows = []
    for number in published[-MOST_ROWS:]:
        manifest = read_manifest(store, number)
        contents = manifest["contents"]
        model, auc = contents["model"]["name"], contents["score"]["auc"]
        landslides = contents["samples"]["landslides"]
        rows.append([number, manifest["created"], f"{landslides:,}", model, f"{auc:.3f}"])
    print(
        f"{contents['name']}: {len(published)} version{'s' * (len(published) > 1)} in {store.url}"
    )
    _print_table(["version", "published", "landslides", "model", "AUC"], rows)
    for name, track in contents.get("deformation", {}).get("tracks", {}).items():
        if not track["newest"]:
            print(f"Track {name}: a finished velocity, with no dates.")
            continue
        age = (date.today() - date.fromisoformat(track["newest"])).days
        stale = " STALE: no newer pair has been stacked." * (age > STALE_DAYS)
        print(f"Track {name}: newest date {track['newest']}, {age:,} days ago.{stale}")
    print(f"Report: {store.address('report.html')}")


def print_diff(study: str, old: int | None, new: int | None, workers: int | None) -> None:
    import lsm_cloud
    from lsm_cloud.engine.runner import Runner
    from lsm_cloud.publishing.diff import CHANGES, diff

    store = store_of(study)
    after = lsm_cloud.open(store.url, new)
    earlier = [number for number in versions(store) if number < (after.version or 0)]
    if old is None and not earlier:
        raise InputError(f"{store.url} has no version before {after.version} to compare it with.")
    before = lsm_cloud.open(store.url, earlier[-1] if old is None else old)
    with Runner(workers=workers) as runner:
        found = diff(before, after, runner)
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
    _print_table(["change", "cells", "km²", "share"], rows)
    for name, table in found.areas.items():
        most = ", the most changed first" if len(table) > 1 else ""
        print(f"{name}: {len(table):,} changed{most}.")
        if len(table):
            _print_table(table.columns, table.head(MOST_ROWS).to_numpy())
    if len(found.candidates):
        print(f"Moving slopes: {len(found.candidates):,} changed.")
        _print_table(found.candidates.columns, found.candidates.to_numpy())


def print_pruning(study: str, keep: int | None, dry_run: bool) -> None:
    from lsm_cloud.store.prune import prune

    pruned = prune(store_of(study), keep, dry_run)
    print(
        f"{'Would delete' if dry_run else 'Deleted'} {len(pruned.versions)} versions and "
        f"{len(pruned.artefacts)} artefacts, {_size(pruned.bytes)} in all."
    )


def print_factors() -> None:
    from lsm_cloud.factors.catalogue import CATALOGUE, SETS

    rows = [
        [name, entry.units or "-", entry.kind, "yes" if entry.radius else "", entry.long_name]
        for name, entry in CATALOGUE.items()
    ]
    _print_table(["factor", "unit", "kind", "scales", "meaning"], rows)
    print("\nA scale is a radius in cells or metres, as in tpi_5 or tpi_100m.\n\nSets:")
    for name, members in SETS.items():
        text = f"{name}: {', '.join(members)}"
        print(textwrap.fill(text, 100, initial_indent="  ", subsequent_indent="    "))
