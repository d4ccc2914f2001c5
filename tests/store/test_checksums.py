from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from lsm_cloud.errors import StoreError
from lsm_cloud.geo.grid import Window
from lsm_cloud.store import Artefact, DamageError, Store, view_tiles
from lsm_cloud.store.artefact import finish
from lsm_cloud.store.checksums import crc32c
from lsm_cloud.store.versions import publish, read_manifest
from tests.conftest import ground_of
from tests.store.drafts import draft, made

NOISE = np.random.default_rng(0).normal(size=(200, 400)).astype("float32")
TILE = Window(0, 0, 200, 200)


def flip(data, place):
    at, bit = divmod(place % (8 * len(data)), 8)
    return data[:at] + bytes([data[at] ^ 1 << bit]) + data[at + 1 :]


def cut(data, place):
    return data[: place % len(data)]


def zero_the_end(data, place):
    return cut(data[:-4], place).ljust(len(data), b"\0")


# Small numbers of either sign reach the headers and the checksums themselves.
PLACES = st.integers(-300, 300) | st.integers(0, 10**7)
HARMS = st.sampled_from([flip, cut, zero_the_end])


def assert_noticed(path, harm, place, *reads):
    sound = Path(path).read_bytes()
    try:
        Path(path).write_bytes(harm(sound, place))
        for read in reads:
            with pytest.raises(DamageError, match=rf"{Path(path).name}.*lsm verify STUDY --repair"):
                read()
    finally:
        Path(path).write_bytes(sound)


def test_the_checksum_is_that_of_rfc_3720():
    assert crc32c([bytes(32)]) == 0x8A9136AA
    assert crc32c([bytes(range(10)), bytes(range(10, 32))]) == 0x46DD794E


@pytest.fixture(scope="module", params=["plain", "compressed"])
def raster(request, new_job):
    return ground_of(new_job(), NOISE if request.param == "plain" else NOISE.round(), 200).dem


@given(harm=HARMS, place=PLACES)
def test_a_damaged_chunk_is_an_error_however_it_is_read(raster, harm, place):
    assert_noticed(
        raster.artefact.store.path(raster.chunk_names[0]),
        harm,
        place,
        lambda: raster.read(TILE),
        lambda: raster.read(Window(5, 5, 10, 300)),
        lambda: view_tiles([raster], TILE),
    )


def test_a_chunk_without_its_checksum_does_not_pass_for_format_1(raster):
    path = raster.artefact.store.path(raster.chunk_names[0])
    assert_noticed(path, cut, -4, lambda: raster.read(TILE))


def test_plain_zarr_checks_the_chunks_too(new_job):
    dem = ground_of(new_job(), NOISE, 200).dem
    path = Path(dem.artefact.store.path(dem.chunk_names[0]))
    path.write_bytes(flip(path.read_bytes(), 8000))
    with pytest.raises(ValueError, match="checksum"):
        xr.open_zarr(path.parents[1], consolidated=False).load()


PARTS = ["a.npz", "probes", "t.parquet", "model.skops", "picture.json", "files/0", "done.json"]


@pytest.fixture(scope="module")
def artefact(tmp_path_factory):
    def make(artefact):
        artefact.write_arrays("a", {"a": np.arange(9)})
        artefact.write_table("t", pd.DataFrame({"a": [1, 2]}))
        for part in ("probes", "model.skops", "picture.json", "files/0"):
            artefact.write(part, b'{"name": "' + part.encode() + b'"}')

    return made(Store(str(tmp_path_factory.mktemp("store"))), "some", make, cells=12)


@pytest.mark.parametrize("part", PARTS)
@given(harm=HARMS, place=PLACES)
def test_any_damaged_file_is_an_error(artefact, part, harm, place):
    path = artefact.store.path(artefact.name(part))
    assert_noticed(path, harm, place, lambda: artefact.read(part), artefact.check)


def test_files_that_other_programs_open_are_stored_as_given(artefact):
    folder = Path(artefact.store.path(artefact.folder))
    assert pd.read_parquet(folder / "t.parquet")["a"].tolist() == [1, 2]
    assert (folder / "files/0").read_bytes() == b'{"name": "files/0"}'
    assert artefact.facts == {"cells": 12}


def test_either_of_two_racing_writers_leaves_a_sound_file(tmp_path):
    artefact = Artefact.of(Store(str(tmp_path)), "fit")
    artefact.write("model.skops", b"one")
    finish(artefact, {})
    artefact.write("model.skops", b"the other")
    assert artefact.read("model.skops") == b"the other"


def test_a_flipped_bit_in_any_byte_or_a_cut_of_a_manifest_is_an_error(tmp_path):
    store, path = Store(str(tmp_path)), tmp_path / "versions/000001.json"
    publish(store, 1, draft())
    sound = path.read_bytes()
    harmed = [flip(sound, place) for place in range(0, 8 * len(sound), 7)]
    for data in [*harmed, *(sound[:n] for n in range(1, len(sound), 3)), b"[]", b"{}", b"null"]:
        path.write_bytes(data)
        with pytest.raises(StoreError, match="damaged"):
            read_manifest(store)


@pytest.mark.parametrize("data", [b"", b"\xff\0", b"[]", b'{"a": 2}'])
def test_a_garbled_memo_is_an_empty_one(tmp_path, data):
    store = Store(str(tmp_path))
    store.write_memo("memo", {"a": 1})
    assert store.read_memo("memo") == {"a": 1}
    (tmp_path / "memo").write_bytes(data)
    assert store.read_memo("memo") == {}
