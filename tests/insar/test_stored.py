import numpy as np
import pytest

from lsm_cloud.geo.grid import Window
from lsm_cloud.insar.datasets import _read_pair
from lsm_cloud.insar.radar_grid import RadarGrid
from lsm_cloud.insar.stored import read_tile, write_tile
from lsm_cloud.store import Artefact, Raster, Store
from lsm_cloud.store.artefact import finish
from lsm_cloud.store.checked import DamageError
from lsm_cloud.store.zarr_group import write_metadata

TILE = Window(64, 0, 64, 50)


def layers(noisy_values=True, noisy_coherence=True):
    rng = np.random.default_rng(0)
    values = rng.standard_normal(TILE.shape, "f4") * noisy_values
    return values, rng.integers(0, 256, TILE.shape, "u1") * noisy_coherence


def read(pair, extent=TILE):
    planes = np.ones(TILE.shape, "f4"), np.ones(TILE.shape, "u1")
    read_tile(pair, extent, TILE, *planes)
    return planes


@pytest.mark.parametrize("noisy", [(True, True), (True, False), (False, True), (False, False)])
@pytest.mark.parametrize("scheme", ["", "memory:/"])
def test_a_tile_is_one_object_that_reads_as_it_was_written(tmp_path, scheme, noisy):
    pair = Artefact(Store(f"{scheme}{tmp_path}"), "pair")
    write_tile(pair, TILE, *layers(*noisy))
    assert pair.store.listing(pair.folder) == ["64_0"]
    np.testing.assert_array_equal(read(pair), layers(*noisy))


def test_a_tile_beyond_a_pair_has_no_data(tmp_path):
    values, coherence = read(Artefact(Store(str(tmp_path)), "pair"), Window(0, 0, 64, 50))
    assert np.isnan(values).all() and not coherence.any()


@pytest.mark.parametrize("place", [2, 100, -100, -1, None])
def test_a_damaged_or_lost_tile_is_refused(tmp_path, place):
    write_tile(pair := Artefact(Store(str(tmp_path)), "pair"), TILE, *layers())
    data = bytearray((path := tmp_path / pair.name("64_0")).read_bytes())
    path.unlink()
    if place:
        data[place] ^= 2
        path.write_bytes(data)
    with pytest.raises(DamageError, match="64_0"):
        read(pair)


def test_a_pair_that_is_a_zarr_group_still_opens(tmp_path):
    grid = RadarGrid("EPSG:32633", 80.0, 0.0, 0.0, Window(0, 0, 128, 50), 64, 80.0, 80.0, 1)
    pair, values = Artefact(Store(str(tmp_path)), "pair"), layers()[0]
    (raster := Raster.plan(pair, "displacement", grid, [TILE])).write(TILE, values)
    write_metadata(raster)
    finish(pair, None)
    found = _read_pair(pair.store, grid, "displacement", [("pair", TILE)], (0, 1, 0))
    np.testing.assert_array_equal(found, [values])
