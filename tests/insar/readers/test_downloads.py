import gzip
import shutil

import numpy as np
import pytest

from lsm_cloud.demo import insar


@pytest.mark.parametrize("packing", ["zip", "gz"])
def test_pairs_are_read_from_one_archive_or_each_gzipped(site, packing):
    track = site.write(site.pairs())
    folder = site.folder / "pairs"
    if packing == "zip":
        track["path"] = shutil.make_archive(folder, "zip", folder)
    for file in list(folder.rglob("*.tif")):
        file.with_suffix(".tif.gz").write_bytes(gzip.compress(file.read_bytes()))
        file.unlink()
    np.testing.assert_allclose(site.velocity(track), site.truth, atol=0.01)


def test_a_finished_velocity_is_read_from_a_zip(site):
    rates = (site.truth + 1).astype("f4")
    insar.write_band(site.folder / "v.tif", rates, site.scene.grid)
    path = shutil.make_archive(site.folder / "download", "zip", site.folder, "v.tif")
    track = {"path": path, "format": "velocity", "units": "mm/year", "positive": "toward"}
    found = site.velocity(track | {"heading": -12, "incidence": 39})
    np.testing.assert_allclose(found, rates, atol=0.01)
