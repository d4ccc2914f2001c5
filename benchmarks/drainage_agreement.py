"""The rank correlation of each drainage factor with SAGA's, whose tools run at their defaults.

It takes the public DEM of Big Tujunga from `data/` where that is there, and else generates one.
"""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import rasterio
from scipy.stats import spearmanr

from benchmarks.drainage import SIZE, square, stored_ground
from benchmarks.terrain import ZIGUI, run_saga, save_grid
from benchmarks.timing import Row
from lsm_cloud.demo.terrain import mountains
from lsm_cloud.engine.evaluation import Evaluation
from lsm_cloud.engine.runner import Runner
from lsm_cloud.hydrology.settings import DrainageSettings
from lsm_cloud.hydrology.steps.factors import drainage_factor
from lsm_cloud.store import Store

SIDE = 640
TOOLS = ("ta_morphometry 0 ", "ta_morphometry 14", "ta_pre", "ta_hydro", "ta_chan", "grid_tools")
D8_PATHS = "ta_hydrology 6 -ELEVATION filled -LENGTH d8_path -METHOD 0"
GRIDS = {
    "catchment_area": "area",
    "catchment_slope": "catchment_slope",
    "flow_width": "width",
    "flow_path_length": "d8_path",
    "slope_length": "length",
    "twi": "twi",
    "spi": "spi",
    "ls_factor": "ls",
    "melton_ruggedness": "melton",
    "base_level": "base",
    "vertical_distance_to_channels": "vertical",
    "tci_low": "tci",
    "slope_height": "height",
    "valley_depth": "depth",
    "mid_slope_position": "middle",
    "distance_to_rivers": "rivers",
}


def _read(path: Path) -> np.ndarray:
    with rasterio.open(path) as file:
        return file.read(1, masked=True).astype(np.float32).filled(np.nan)[:SIDE, :SIDE]


def rows() -> Iterator[Row]:
    if not shutil.which("saga_cmd"):
        return
    public = Path(__file__).parents[1] / "data" / "dems" / "bigtujunga.tif"
    place = "Big Tujunga" if public.exists() else "generated mountains"
    heights = _read(public) if public.exists() else mountains(SIDE, SIZE, 0)[0]
    with tempfile.TemporaryDirectory() as name, Runner(workers=1) as runner:
        folder, grid = Path(name), square(SIDE)
        save_grid(folder, "dem", heights)
        script = [line for line in ZIGUI.splitlines() if line.startswith(TOOLS)]
        run_saga(folder, "\n".join([*script, D8_PATHS]))
        job = Evaluation(Store(str(folder / "store")), runner).job()
        ground = stored_ground(job, grid, lambda tile: heights[tile.within(grid.extent)])
        # The script starts SAGA's channels at 1 km².
        drainage = DrainageSettings(channel_km2=1)
        factors = job.need({name: drainage_factor(ground, name, drainage) for name in GRIDS})
        for factor, theirs in [*GRIDS.items(), ("flow_path_length", "path")]:
            pair = factors[factor].read(grid.extent), _read(folder / f"{theirs}.sdat")
            rank = float(spearmanr(*pair, axis=None, nan_policy="omit").statistic)
            peer = "SAGA, by D8" if theirs == "d8_path" else "SAGA"
            yield Row(f"Rank correlation of {factor}", place, peer, rank)
