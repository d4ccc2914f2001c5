from pathlib import Path

import numpy as np
import pytest

from lsm_cloud.errors import InputError
from lsm_cloud.inputs import layout
from tests.inputs.files import cells, whole, write_shapes


def test_a_dem_far_larger_than_the_study_is_refused_unless_a_margin_asks_for_it(
    bring, dem, tmp_path, monkeypatch
):
    monkeypatch.setattr(layout, "MOST_UNASKED", 1000)
    boundary = write_shapes(tmp_path / "a.gpkg", [cells(40, 40, 5, 5)])
    with pytest.raises(InputError, match=r"all 1.0e\+04 cells of the DEM, for a study of 25"):
        bring(dem, boundary=boundary)
    assert bring(dem, boundary=boundary, margin=1000).ground.dem.grid.extent.cells >= 10_000


def test_a_wider_dem_is_stored_beside_the_same_study_area(bring, dem, tmp_path):
    boundary = write_shapes(tmp_path / "a.gpkg", [cells(40, 40, 20, 20)])
    near = bring(dem, reach=2, boundary=boundary, tile=16).ground
    written = Path(bring.job.store.address(near.area.chunk_names[0])).stat().st_mtime_ns
    wide = bring(dem, reach=30, job=bring.job, boundary=boundary, tile=16).ground
    assert (wide.key, wide.area.key) == (near.key, near.area.key)
    assert Path(bring.job.store.address(wide.area.chunk_names[0])).stat().st_mtime_ns == written
    assert [np.isfinite(whole(own.dem)).sum() for own in (near, wide)] == [24**2, 80**2]
