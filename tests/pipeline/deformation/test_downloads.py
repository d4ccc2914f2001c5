import gzip
import shutil

import numpy as np
import pytest

from lsm_cloud.demo import insar
from lsm_cloud.pipeline.deformation import storing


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


def test_a_pair_that_changes_while_it_is_stored_is_left_for_the_next_run(site, monkeypatch):
    track, write = site.write(site.pairs()), storing._write_pair
    phases = sorted((site.folder / "pairs").rglob("*unw*.tif"))
    (path, true), wrong = (phases[-1], phases[-1].read_bytes()), phases[1].read_bytes()
    last = max(pair.first for pair in site.pairs())

    def swapping(artefact, stored, pair, lattice):
        if pair.first != last:
            return write(artefact, stored, pair, lattice)
        path.write_bytes(wrong)
        try:
            return write(artefact, stored, pair, lattice)
        finally:
            path.write_bytes(true)

    with monkeypatch.context() as patch:
        patch.setattr(storing, "_write_pair", swapping)
        assert any("changed while it was read" in note for note in site.study(track).notes)
    study = site.study(track)
    assert set(study.tables["pairs"]["status"]) == {"used"}
    np.testing.assert_allclose(study.deformation["ascending"].velocity, site.truth, atol=0.01)
