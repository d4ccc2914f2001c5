"""From files to map, as whole commands, beside the rival script."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.commands import lsm_run, measure, saved, stored_bytes
from benchmarks.generated import generate
from benchmarks.timing import Row

KAGHAN, AUCKLAND = (Path(__file__).parents[1] / "data" / name for name in ("kaghan", "auckland"))
KAGHAN_STUDY = {
    "dem": str(KAGHAN / "AW3D30.tif"),
    "inventory": str(KAGHAN / "landslides.shp"),
    "layers": {
        "geology": {"path": str(KAGHAN / "Geology.tif"), "kind": "categorical"},
        "cover": {"path": str(KAGHAN / "Landcover.tif"), "kind": "categorical"},
        "faults": {"path": str(KAGHAN / "Confirmed_faults.shp"), "kind": "distance"},
    },
}


def _race(
    name: str, settings: dict[str, Any], folder: Path, targets: tuple[Any, Any], rounds: int = 2
) -> Iterator[Row]:
    """The `targets` are for the rival's outputs, and for our default settings."""
    store = folder / "store"

    def fresh(**changes: Any) -> Path:
        shutil.rmtree(store, ignore_errors=True)
        return saved({**settings, "store": str(store), **changes}, folder)

    summary, rival = folder / "rival.json", Path(__file__).with_name("rival.py")
    costs = [
        (
            measure(rival, fresh(), summary, summary=summary),
            lsm_run(fresh(screening=False, map={"trust": False})),
            lsm_run(fresh()),
        )
        for _ in range(rounds)
    ]
    best = [min(runs, key=lambda cost: cost.seconds) for runs in zip(*costs, strict=True)]
    shown = [f"{cost.seconds:.1f} s, {cost.peak_bytes / 1e9:.1f} GB" for cost in best]
    for n, outputs in ((1, "the rival's outputs"), (2, "default settings")):
        ratio = best[0].seconds / best[n].seconds
        yield Row(f"{name}, {outputs}", shown[n], f"rival {shown[0]}", ratio, targets[n - 1])
    yield Row(f"{name}, GB stored by default", "", "", stored_bytes(store) / 1e9)


def rows() -> Iterator[Row]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        if KAGHAN.is_dir():
            yield from _race("Kaghan", KAGHAN_STUDY, folder, (1, None))
        if AUCKLAND.is_dir():
            files = {"dem": "dem/*.zip", "inventory": "landslides.csv"}
            settings = {key: str(AUCKLAND / path) for key, path in files.items()} | {"layers": {}}
            yield from _race("Auckland", settings, folder, (None, None), 1)
        for cells, targets, rounds in ((25e6, (3, None), 2), (100e6, (None, 4), 1)):
            settings = generate(folder, cells, round(cells / 3125), False)
            yield from _race(
                f"{cells / 1e6:.0f}M generated cells", settings, folder, targets, rounds
            )
