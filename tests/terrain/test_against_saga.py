import shutil
import subprocess

import numpy as np
import pytest
import rasterio
from affine import Affine
from numpy.testing import assert_allclose
from scipy import ndimage

from tests.terrain.arrays import window_factors

pytestmark = pytest.mark.skipif(not shutil.which("saga_cmd"), reason="SAGA is not installed")
NOISE = np.random.default_rng(0).normal(size=(50, 60))
HEIGHTS = (900 + 300 * ndimage.gaussian_filter(NOISE, 3) + 0.05 * NOISE).astype("float32")


@pytest.mark.parametrize(
    ("name", "tool", "offset", "tolerance"),
    [
        ("slope", "0 -UNIT_SLOPE 1 -ELEVATION dem.sgrd -SLOPE", 0, 1e-4),
        ("aspect", "0 -UNIT_ASPECT 1 -ELEVATION dem.sgrd -ASPECT", 0, 1e-3),
        ("general_curvature", "0 -ELEVATION dem.sgrd -C_GENE", 0, 1e-7),
        ("longitudinal_curvature", "0 -ELEVATION dem.sgrd -C_LONG", 0, 1e-7),
        ("cross_sectional_curvature", "0 -ELEVATION dem.sgrd -C_CROS", 0, 1e-7),
        ("convergence_index", "1 -ELEVATION dem.sgrd -RESULT", 0, 1e-3),
        ("slope_form", "4 -DEM dem.sgrd -CLASSES", 1, 0),
        ("surface_area", "6 -DEM dem.sgrd -AREA", 0, 1e-3),
        ("tpi_100m", "18 -DEM dem.sgrd -TPI", 0, 1e-3),
    ],
)
def test_factors_that_saga_defines_alike_equal_sagas(tmp_path, name, tool, offset, tolerance):
    profile = {"transform": Affine(10, 0, 0, 0, -10, 500), "dtype": "float32", "nodata": -9999}
    with rasterio.open(tmp_path / "dem.sdat", "w", "SAGA", 60, 50, 1, **profile) as file:
        file.write(HEIGHTS, 1)
    command = ["saga_cmd", "--cores=1", "ta_morphometry", *tool.split(), "out.sgrd"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    with rasterio.open(tmp_path / "out.sdat") as file:
        theirs = file.read(1) + offset
    ours = window_factors(HEIGHTS, 10, [name])[name]
    assert_allclose(ours[1:-1, 1:-1], theirs[1:-1, 1:-1], atol=tolerance)
