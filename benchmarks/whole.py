"""From files to map, as whole commands, beside the rival script."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.commands import Cost, lsm_run, measure, saved
from benchmarks.generated import generate
from benchmarks.timing import Row

KAGHAN = Path(__file__).parents[1] / "data" / "kaghan"


def _race(name: str, settings: dict[str, Any], folder: Path, target: float) -> Iterator[Row]:
    def fresh(**changes: Any) -> Path:
        shutil.rmtree(settings["store"], ignore_errors=True)
        return saved({**settings, **changes}, folder)

    def shown(cost: Cost) -> str:
        return f"{cost.seconds:.1f} s ({cost.stages['models']:.1f} s fitting)"

    summary, rival = folder / "rival.json", Path(__file__).with_name("rival.py")
    rounds = [
        (
            lsm_run(fresh(screening=False, map={"trust": False})),
            lsm_run(fresh(map={"trust": False})),
            lsm_run(fresh()),
            measure(rival, fresh(), summary, summary=summary),
        )
        for _ in range(3)
    ]
    plain, screened, full, theirs = (
        min(runs, key=lambda cost: cost.seconds) for runs in zip(*rounds, strict=True)
    )
    for outputs, ours, goal in (
        ("the rival's outputs", plain, target),
        ("with the screening", screened, None),
        ("with the trust layers too", full, None),
    ):
        against = f"rival {shown(theirs)}"
        yield Row(f"{name}, {outputs}", shown(ours), against, theirs.seconds / ours.seconds, goal)
    trust, alone = full.stages["maps"] - screened.stages["maps"], plain.stages["maps"]
    yield Row(
        f"{name}, trust layers", f"{trust:.1f} s", f"the map {alone:.1f} s", trust / alone, 2, True
    )


def rows() -> Iterator[Row]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        if KAGHAN.is_dir():
            settings = {
                "store": str(folder / "store"),
                "dem": str(KAGHAN / "AW3D30.tif"),
                "inventory": str(KAGHAN / "landslides.shp"),
                "layers": {
                    "geology": {"path": str(KAGHAN / "Geology.tif"), "kind": "categorical"},
                    "cover": {"path": str(KAGHAN / "Landcover.tif"), "kind": "categorical"},
                    "faults": {"path": str(KAGHAN / "Confirmed_faults.shp"), "kind": "distance"},
                },
            }
            yield from _race("Kaghan", settings, folder, 1)
        yield from _race("25M generated cells", generate(folder, 25e6, 8000, False), folder, 3)
