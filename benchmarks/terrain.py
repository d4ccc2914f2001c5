"""Window factors beside xarray-spatial, SciPy and SAGA, and Zigui's whole set beside SAGA."""

import shutil
import subprocess
import tempfile
import tracemalloc
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import rasterio
from affine import Affine

from benchmarks.timing import Row, best, race
from lsm_cloud.demo.terrain import mountains
from lsm_cloud.engine.evaluation import Evaluation
from lsm_cloud.engine.runner import Runner
from lsm_cloud.factors.catalogue import CATALOGUE, SETS, find
from lsm_cloud.factors.settings import Bedding, Choice
from lsm_cloud.factors.steps.derive import derive
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.inputs.settings import DemInput, GridSettings
from lsm_cloud.inputs.steps.wiring import read_inputs
from lsm_cloud.store import Store
from lsm_cloud.terrain.block import Block
from lsm_cloud.terrain.factor import halo_for
from lsm_cloud.terrain.formulas import measure

SIZE, TILE = 30.0, 1024
TWELVE = ["slope", "aspect", *(name for name in CATALOGUE if name.endswith("_curvature"))]

MORPHOMETRY = (
    "ta_morphometry 0 -ELEVATION dem -SLOPE slope -ASPECT aspect -C_GENE c0 -C_PROF c1 -C_PLAN c2 "
    "-C_TANG c3 -C_LONG c4 -C_CROS c5 -C_MINI c6 -C_MAXI c7 -C_TOTA c8 -C_ROTO c9"
)
# Each tool at its defaults. Aspect classes and river buffers, a reclassing each, are left out.
ZIGUI = f"""{MORPHOMETRY}
ta_morphometry 1 -ELEVATION dem -RESULT convergence
ta_morphometry 4 -DEM dem -CLASSES forms
ta_morphometry 14 -DEM dem -HO height -HU depth -MS middle
ta_morphometry 16 -DEM dem -TRI tri
ta_morphometry 18 -DEM dem -TPI tpi
ta_morphometry 19 -DEM dem -LANDFORMS landforms
ta_morphometry 20 -DEM dem -TEXTURE texture
ta_morphometry 21 -DEM dem -CONVEXITY convexity
ta_slope_stability 1 -A slope -B aspect -C dip -D direction -E structure
ta_preprocessor 5 -ELEV dem -FILLED filled
ta_hydrology 0 -ELEVATION filled -FLOW area -VAL_INPUT slope -VAL_MEAN catchment_slope
ta_hydrology 6 -ELEVATION filled -LENGTH path
ta_hydrology 7 -DEM filled -LENGTH length
ta_hydrology 19 -DEM filled -TCA area -WIDTH width -SCA specific
ta_hydrology 20 -SLOPE slope -AREA specific -TWI twi
ta_hydrology 21 -SLOPE slope -AREA specific -SPI spi
ta_hydrology 22 -SLOPE slope -AREA specific -LS ls
ta_hydrology 23 -DEM filled -MRN melton
ta_channels 0 -ELEVATION filled -INIT_GRID area -INIT_VALUE 1000000 -CHNLNTWRK channels
ta_channels 3 -ELEVATION dem -CHANNELS channels -DISTANCE vertical -BASELEVEL base
ta_hydrology 24 -DISTANCE vertical -TWI twi -TCILOW tci
grid_tools 26 -FEATURES channels -DISTANCE rivers"""


def run_saga(folder: Path, script: str) -> None:
    """Run a tool a line on one core, with grids in SAGA's own uncompressed format."""
    for line in script.splitlines():
        library, tool, *words = line.split()
        words = [f"{word}.sgrd" if word[0].isalpha() else word for word in words]
        command = ["saga_cmd", "--cores=1", "--flags=q", library, tool, *words]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)


def save_grid(folder: Path, name: str, values: np.ndarray) -> str:
    path, transform = folder / f"{name}.sdat", Affine(SIZE, 0, 450_000, 0, -SIZE, 3_500_000)
    profile = {"crs": "EPSG:32649", "transform": transform, "dtype": "float32", "nodata": -99999}
    with rasterio.open(path, "w", "SAGA", *values.shape[::-1], 1, **profile) as file:
        file.write(values, 1)
    return str(path)


def _tiled(heights: np.ndarray, names: Sequence[str]) -> Callable[[], None]:
    """What the tile tasks do between reading their heights and writing their factors."""
    factors = [find(name) for name in names]
    halo, extent = halo_for(factors, SIZE), Window(0, 0, *heights.shape)
    padded = np.pad(heights, halo, constant_values=np.nan)
    tiles = Grid("", SIZE, 0, 0, extent, TILE).tiles()
    blocks = [padded[tile.pad(halo).within(extent.pad(halo))].copy() for tile in tiles]
    blanks = [np.isnan(heights[tile.within(extent)]) for tile in tiles]

    def run() -> None:
        for block, blank in zip(blocks, blanks, strict=True):
            for _ in measure(Block(block, halo, SIZE, None), factors, blank):
                pass

    return run


@contextmanager
def _stage(
    runner: Runner, dem: str, names: Sequence[str], bedding: Bedding | None = None
) -> Iterator[Callable[[], object]]:
    """The factors stage, ready to run in a store on disk that holds only the DEM."""
    with tempfile.TemporaryDirectory() as folder:
        job, grid = Evaluation(Store(folder), runner).job(), GridSettings(tile=TILE)
        ground = job.need(read_inputs(DemInput(path=dem), grid, {}, None, lambda _: None).ground)
        yield partial(job.need, derive(ground, tuple(Choice(name=n) for n in names), bedding))


def _stored(runner: Runner, dem: str, names: Sequence[str], bedding: Bedding | None) -> float:
    """The least CPU time that the stage takes."""
    times = []
    for _ in range(4):
        with _stage(runner, dem, names, bedding) as run:
            times += best(run, repeats=1)
    return min(times)


def _in_memory(heights: np.ndarray) -> Iterator[Row]:
    import xarray as xr
    import xrspatial
    from scipy.signal import fftconvolve, oaconvolve

    array = xr.DataArray(heights, dims=("y", "x"), attrs={"res": (SIZE, SIZE)})
    peers = {"xarray-spatial": partial(xrspatial.slope, array)}
    yield race("Slope, 9M cells", _tiled(heights, ["slope"]), peers, 5, repeats=5)

    disc = (np.hypot(*np.ogrid[-10:11, -10:11]) <= 10).astype(np.float32)
    disc /= disc.sum()
    convolutions = {
        f"SciPy {convolve.__name__}": partial(
            lambda f: heights - f(heights, disc, "same"), convolve
        )
        for convolve in (fftconvolve, oaconvolve)
    }
    yield race("TPI, radius 10, 9M cells", _tiled(heights, ["tpi_10"]), convolutions, 2, repeats=5)

    for name in ("slope", "relief", "tpi"):
        wide, narrow = best(_tiled(heights, [f"{name}_40"]), _tiled(heights, [f"{name}_10"]))
        step = f"`{name}_40`, with 16 times the window's area"
        yield Row(step, f"{wide:.3g} s", f"radius 10 {narrow:.3g} s", wide / narrow, 4, True)


def _against_saga(heights: np.ndarray, folder: Path, runner: Runner) -> Iterator[Row]:
    def row(step: str, ours: float, script: str, repeats: int) -> Row:
        (theirs,) = best(partial(run_saga, folder, script), repeats=repeats)
        return Row(step, f"{ours:.3g} s", f"saga_cmd {theirs:.3g} s", theirs / ours, 10)

    ours = _stored(runner, save_grid(folder, "dem", heights), TWELVE, None)
    yield row("Slope, aspect and 10 curvatures, 9M cells, with storage", ours, MORPHOMETRY, 2)

    heights = heights[:1000, :1000]
    dip = save_grid(folder, "dip", np.full_like(heights, 30))
    bedding = Bedding(dip=dip, dip_direction=save_grid(folder, "direction", heights % 360))
    ours = _stored(runner, save_grid(folder, "dem", heights), SETS["zigui"], bedding)
    yield row("Zigui's 38 factors from the DEM, 1M cells, with storage", ours, ZIGUI, 1)


def _growth(heights: np.ndarray, folder: Path, runner: Runner) -> Iterator[Row]:
    """From 9 to 105 million cells, in whole tiles, with a factor of each kind of window."""
    names, costs, peaks = ["slope", "plan_curvature_4", "relief_40", "landform"], [], []
    _stored(runner, save_grid(folder, "dem", heights[:100, :100]), names, None)
    for side in (3 * TILE, 10 * TILE):
        dem = save_grid(folder, "dem", np.pad(heights, (0, side - len(heights)), "reflect"))
        with _stage(runner, dem, names) as run:
            tracemalloc.start()
            costs.append(best(run, repeats=1)[0] / side**2 * 1e9)
            peaks.append(tracemalloc.get_traced_memory()[1] / 1e6)
            tracemalloc.stop()
    for what, (small, large), unit in (("time", costs, "ns a cell"), ("memory", peaks, "MB")):
        step = f"Window factors, {what} at 105M cells"
        yield Row(step, f"{large:.0f} {unit}", f"9M cells {small:.0f}", large / small, 1.3, True)


def rows() -> Iterator[Row]:
    heights = np.pad(mountains(1000, SIZE, 0)[0], (0, 2000), "reflect")
    yield from _in_memory(heights)
    with tempfile.TemporaryDirectory() as folder, Runner(workers=1) as runner:
        if shutil.which("saga_cmd"):
            yield from _against_saga(heights, Path(folder), runner)
        yield from _growth(heights, Path(folder), runner)
