"""`lsm check`: what a run would find, do and need."""

from pathlib import Path

from pyproj import CRS

from lsm_cloud.cli.listings import in_bytes, print_table
from lsm_cloud.config.study import load
from lsm_cloud.errors import InputError
from lsm_cloud.runs.check import check


def print_check(study: Path, workers: int | None) -> None:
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
        print_table(["input", "CRS", "resolution", "coverage"], shown.to_numpy())
    if config.insar:
        print(f"Radar tracks: {', '.join(config.insar.tracks)}.")
    if not config.publishes:
        print("There is no `inventory`, so a run needs `--until factors`.")
    elif found.landslides or len(found.dropped):
        print(f"Landslides: {found.landslides:,} will be used.")
    if len(found.dropped):
        print("Dropped:")
        print_table(found.dropped.columns, found.dropped.fillna("").to_numpy())
    for note in found.notes:
        print(note)
    if found.problems:
        count = len(found.problems)
        listed = "".join(f"\n- {problem}" for problem in found.problems)
        raise InputError(f"{study} has {count} problem{'s' * (count > 1)}.{listed}")
    print(f"Out of date: {', '.join(result.stale)}." if result.stale else "All is up to date.")
    if result.missing:
        print(f"Steps that may run: {', '.join(result.missing)}.")
    print(
        f"A full run needs about {in_bytes(result.disk_bytes)} of storage, and "
        f"{in_bytes(result.memory_bytes)} of memory with {result.workers} workers."
    )
    if config.insar:
        print(
            "Radar needs storage on top of that: up to 5 bytes a pixel for each pair, and 9 for "
            "each date."
        )
