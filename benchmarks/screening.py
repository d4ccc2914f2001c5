"""Relief-F, natural breaks and the statistics of every cell beside peers, on generated data."""

from __future__ import annotations

import tempfile
import tracemalloc
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import combinations
from typing import Any

import dask
import dask.array as da
import numpy as np
from distributed import get_task_stream
from pyproj import CRS
from scipy.ndimage import uniform_filter

from benchmarks.timing import Row, best, race
from lsm_cloud.classing import steps as histograms
from lsm_cloud.engine.evaluation import Evaluation
from lsm_cloud.engine.runner import Runner
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.sampling.draws import Cell
from lsm_cloud.screening import ReliefF, class_weights, cramers_v, natural_breaks
from lsm_cloud.screening.settings import ClassSettings
from lsm_cloud.screening.steps.class_counts import FactorStatistics
from lsm_cloud.store import Artefact, Raster, Store, fingerprint
from lsm_cloud.store.lazy import dataset

TILE = 1024
CONTINUOUS, CATEGORICAL = 37, 3
CLASSES = ClassSettings().count
CATEGORIES = 8


def table(rows: int) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(0)
    X = random.standard_normal((rows, 20))
    return X, (X[:, 0] + X[:, 1] * X[:, 2] + random.standard_normal(rows) > 0).astype(int)


def relief() -> Iterator[Row]:
    import fast_select

    X, y = table(35_000)
    peer = fast_select.ReliefF(n_neighbors=10, backend="cpu", n_jobs=1)
    small = X[:2000], y[:2000]
    ours, theirs = (model.fit(*small).feature_importances_ for model in (ReliefF(), peer))
    np.testing.assert_allclose(ours, theirs, atol=1e-4)
    yield race(
        "Relief-F (35,000 rows, k = 10)",
        lambda: ReliefF().fit(X, y),
        {"fast-select": lambda: peer.fit(X, y)},
        target=8,
        repeats=2,
    )

    with Runner(workers=1) as one, Runner(workers=2) as two:
        alone, shared = best(*(partial(ReliefF().fit, X, y, r.client) for r in (one, two)))
        with get_task_stream(two.client) as tasks:
            ReliefF().fit(X, y, two.client)
    step = "Relief-F, CPU time on two workers"
    yield Row(step, f"{shared:.3g} s", f"one worker {alone:.3g} s", shared / alone, 1.15, True)
    done = Counter(task["worker"] for task in tasks.data)
    most, even = max(done.values()), done.total() / 2
    step = "Relief-F, tasks of the busier worker"
    yield Row(step, f"{most:,}", f"half {even:,.0f}", most / even, 1.2, True)


def breaks() -> Row:
    from jenkspy import jenks_breaks

    values = np.random.default_rng(0).lognormal(size=20_000)
    np.testing.assert_array_equal(natural_breaks(values, 5), jenks_breaks(values, 5)[1:-1])
    return race(
        "Exact natural breaks (20,000 values)",
        lambda: natural_breaks(values, 5),
        {"jenkspy": lambda: jenks_breaks(values, 5)},
        target=100,
    )


def rasters(store: Store, tiles: int) -> dict[str, Raster]:
    """The area, the survey and 40 factors, smooth as terrain is; each repeats one tile."""
    extent = Window(0, 0, TILE, TILE * tiles)
    grid = Grid(CRS.from_epsg(32633).to_wkt(), 30.0, 500_000.0, 5_000_000.0, extent, TILE)
    random, found = np.random.default_rng(0), {}

    def smooth(width: int) -> np.ndarray:
        noise = random.standard_normal((TILE, TILE), np.float32)
        return uniform_filter(uniform_filter(noise, width), width) * width

    def keep(name: str, values: np.ndarray, **attrs: Any) -> None:
        artefact = Artefact(store, f"{name}-{fingerprint(tiles)}")
        found[name] = Raster.plan(artefact, name, grid, grid.tiles(), values.dtype.name, **attrs)
        for tile in grid.tiles():
            found[name].write(tile, values)

    keep("area", np.ones((TILE, TILE), np.uint8))
    keep("survey", np.where(smooth(5) > 1.3, Cell.LANDSLIDE, Cell.STABLE).astype(np.uint8))
    for index in range(CONTINUOUS):
        keep(f"number_{index}", smooth(2 + index % 9) + index, kind="continuous")
    legend = {str(code): f"class {code}" for code in range(CATEGORIES)}
    for index in range(CATEGORICAL):
        codes = np.floor(4 + 3 * smooth(30)).clip(0, CATEGORIES - 1)
        keep(f"category_{index}", codes, kind="categorical", classes=legend)
    return found


def our_tables(runner: Runner, given: dict[str, Raster]) -> dict[str, Any]:
    factors = {name: raster for name, raster in given.items() if "kind" in raster.attrs}
    with tempfile.TemporaryDirectory() as folder:
        area, survey = given["area"], given["survey"]
        counted = histograms.count(area, factors)
        step = FactorStatistics(area, list(factors.items()), counted, survey, ClassSettings())
        found = Evaluation(Store(folder), runner).need(step.result)
    return {name: getattr(found, name)() for name in ("summary", "pairs", "vif", "classes")}


def dask_tables(given: dict[str, Raster]) -> dict[str, Any]:
    """The same tables from the same chunks in two reads, with no care for missing cells."""
    arrays = dataset(given["area"].grid, given)
    flat = {name: arrays[name].data.ravel() for name in given}
    slid = flat["survey"] == int(Cell.LANDSLIDE)
    numbers = {name: x for name, x in flat.items() if name.startswith("number")}
    edges = 100 * np.arange(1, CLASSES) / CLASSES
    shares = np.union1d([25, 50, 75], edges)
    summary = {
        name: [x.mean(dtype=float), x.std(dtype=float), x.min(), x.max(), da.percentile(x, shares)]
        for name, x in numbers.items()
    }
    (summary,) = dask.compute(summary, scheduler="sync")
    classes = {
        name: da.digitize(x, summary[name][-1][np.isin(shares, edges)])
        for name, x in numbers.items()
    }
    classes |= {name: x.astype(np.intp) for name, x in flat.items() if name.startswith("category")}

    def crossed(a: da.Array, b: da.Array) -> da.Array:
        return da.bincount(a * CATEGORIES + b, minlength=CATEGORIES**2).reshape(-1, CATEGORIES)

    centred = da.stack([x - summary[name][0] for name, x in numbers.items()]).rechunk({0: -1})
    products, counts, pairs = dask.compute(
        centred @ centred.T,
        {name: crossed(slid, index) for name, index in classes.items()},
        [crossed(classes[a], classes[b]) for a, b in combinations(classes, 2) if b not in numbers],
        scheduler="sync",
    )
    correlation = products / np.sqrt(np.outer(products.diagonal(), products.diagonal()))
    return {
        "summary": summary,
        "vif": np.linalg.inv(correlation).diagonal(),
        "classes": [class_weights(count.sum(axis=0), count[1]) for count in counts.values()],
        "cramers_v": list(map(cramers_v, pairs)),
    }


def statistics() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder, Runner(workers=1) as runner:
        small, large = (rasters(Store(folder), tiles) for tiles in (1, 6))
        ours, theirs = our_tables(runner, small), dask_tables(small)
        np.testing.assert_allclose(ours["vif"]["vif"], theirs["vif"], rtol=1e-6)
        named = ours["pairs"].query("measure == 'cramers_v'")
        np.testing.assert_allclose(named["value"], theirs["cramers_v"], atol=2e-3)
        yield race(
            "Statistics of 40 factors (6M cells)",
            partial(our_tables, runner, large),
            {"dask.array": partial(dask_tables, large)},
            target=3,
            repeats=2,
        )
        peaks = []
        for given in (small, large):
            tracemalloc.start()
            our_tables(runner, given)
            peaks.append(tracemalloc.get_traced_memory()[1] / 1e6)
            tracemalloc.stop()
    step = "Statistics, peak memory at 6M cells"
    yield Row(
        step, f"{peaks[1]:.0f} MB", f"1M cells {peaks[0]:.0f} MB", peaks[1] / peaks[0], 1.2, True
    )


def rows() -> Iterator[Row]:
    yield from relief()
    yield breaks()
    yield from statistics()
