import os
from concurrent.futures import ThreadPoolExecutor

import pytest

import lsm_cloud
from lsm_cloud.errors import StoreError
from lsm_cloud.store import Store
from lsm_cloud.store.versions import publish, read_manifest, versions
from tests.store.drafts import draft


def test_of_many_runs_racing_for_a_version_one_wins_even_without_hard_links(tmp_path, monkeypatch):
    monkeypatch.delattr(os, "link")
    store = Store(str(tmp_path))
    with ThreadPoolExecutor(8) as pool:
        won = list(pool.map(lambda racer: publish(store, 1, draft(racer=racer)), range(16)))
    assert sum(won) == 1
    assert read_manifest(store)["racer"] == won.index(True)
    assert versions(store) == [1]


def test_a_version_whose_run_died_as_it_published_is_completed_by_the_next(tmp_path):
    store = Store(str(tmp_path))
    publish(store, 1, draft(racer="first"))
    (tmp_path / "versions/.000001.json.claim").mkdir()
    (tmp_path / "versions/000001.json").rename(tmp_path / "versions/.000001.json.claim/data")
    assert not publish(store, 1, draft(racer="second"))
    assert read_manifest(store)["racer"] == "first"
    assert store.names("versions") == ["000001.json"]


def test_a_store_of_a_later_format_is_refused(tmp_path):
    publish(Store(str(tmp_path)), 1, draft(format=99))
    with pytest.raises(StoreError, match=r"format 99.*Upgrade"):
        lsm_cloud.open(tmp_path)


def test_opening_names_the_versions_that_exist(tmp_path):
    with pytest.raises(StoreError, match="Nothing is published"):
        lsm_cloud.open(tmp_path)
    publish(Store(str(tmp_path)), 1, draft())
    with pytest.raises(StoreError, match=r"no version 4\. It has: 1"):
        lsm_cloud.open(tmp_path, version=4)


def test_a_store_that_is_a_file_is_named(tmp_path):
    (tmp_path / "dem.tif").touch()
    with pytest.raises(lsm_cloud.InputError, match=r"store .*dem\.tif is a file"):
        versions(Store(str(tmp_path / "dem.tif")))
