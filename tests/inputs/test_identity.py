import os
import shutil
from dataclasses import replace
from pathlib import Path

import fsspec
import numpy as np
import pytest
import rasterio.shutil
from pyproj import CRS

from lsm_cloud.engine.evaluation import Evaluation
from lsm_cloud.engine.runner import Runner
from lsm_cloud.inputs.settings import FeatureInput
from lsm_cloud.inputs.sources import identified
from lsm_cloud.io import identity, stamps, watch
from lsm_cloud.io.identity import identify
from lsm_cloud.store import ReadOnlyError, Store
from tests.inputs.files import cells, centre, places, whole, write_raster, write_shapes


@pytest.fixture
def study(dem, tmp_path):
    rock = write_shapes(tmp_path / "rock.shp", [cells(0, 0, 100, 100)], unit=["shale"])
    return {
        "dem": dem,
        "layers": {"rock": {"path": rock, "field": "unit"}, "rain": dem},
        "inventory": write_shapes(tmp_path / "slides.shp", [centre(5, 5)]),
        "boundary": write_shapes(tmp_path / "edge.gpkg", [cells(0, 0, 90, 90)]),
    }


def redone(bring, study):
    """The steps that a further run in the same store gives tasks to."""
    runner = bring.job.runner
    before = runner.tasks_run.copy()
    bring(**study, job=Evaluation(bring.job.store, runner).job())
    return set(runner.tasks_run - before)


def test_a_second_run_needs_no_cluster_and_writes_nothing(bring, study):
    first, job = bring(**study), bring.job
    second = bring(**study, job=Evaluation(replace(job.store, read_only=True), Runner()).job())
    assert (second.ground.key, second.inventory.key) == (first.ground.key, first.inventory.key)
    assert second.layers["rock"].to_dict() == first.layers["rock"].to_dict()
    assert bring.job.notes == job.notes and not bring.job.runner.tasks_run


def test_an_edited_inventory_redoes_no_raster(bring, study):
    bring(**study)
    write_shapes(study["inventory"], [centre(5, 5), centre(6, 9)])
    with pytest.raises(ReadOnlyError):
        bring(
            **study,
            job=Evaluation(replace(bring.job.store, read_only=True), bring.job.runner).job(),
        )
    bring.job.store = replace(bring.job.store, read_only=False)
    assert redone(bring, study) == {"inventory"}


def test_a_changed_side_file_is_noticed(bring, study, tmp_path):
    bring(**study)
    table = tmp_path / "rock.dbf"
    table.write_bytes(table.read_bytes().replace(b"shale", b"slate"))
    assert redone(bring, study) == {"rock"}
    (tmp_path / "slides.prj").write_text(CRS(25833).to_wkt("WKT1_ESRI"))
    assert redone(bring, study) == {"inventory"}


def test_a_copy_elsewhere_redoes_nothing(bring, study, tmp_path):
    bring(**study)
    assert (
        redone(bring, {**study, "dem": shutil.copy(study["dem"], tmp_path / "moved.tif")}) == set()
    )


def test_a_changed_source_of_a_vrt_is_noticed(dem, tmp_path):
    rasterio.shutil.copy(dem, tmp_path / "a.vrt")
    before = identify([str(tmp_path / "a.vrt")], Store(str(tmp_path / "store")))
    write_raster(dem, np.ones((100, 100), "float32"))
    assert identify([str(tmp_path / "a.vrt")], Store(str(tmp_path / "store"))) != before


def test_a_large_file_is_hashed_once_yet_a_rewrite_of_the_same_size_and_time_is_noticed(
    tmp_path, monkeypatch
):
    hashed, hash_file = [], identity.checksum
    monkeypatch.setattr(identity, "checksum", lambda file: hashed.append(file) or hash_file(file))
    path, store = tmp_path / "a.tif", Store(str(tmp_path / "store"))
    path.write_bytes(bytes(stamps.ALWAYS_HASH + 1))
    first = identify([str(path)], replace(store, read_only=True))
    assert not Path(store.url).exists()
    assert [identify([str(path)], store) for _ in range(3)] == [first] * 3
    assert len(hashed) == 2
    stat = path.stat()
    path.write_bytes(b"x" + bytes(stamps.ALWAYS_HASH))
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert identify([str(path)], store) != first


def test_a_file_hashed_in_parts_is_known_by_every_byte_and_their_order(tmp_path, monkeypatch):
    monkeypatch.setattr(stamps, "PART_BYTES", 2)
    texts = [b"aabbccdde", b"bbaaccdde", *(b"aabbccdde".replace(b"%c" % c, b"x", 1) for c in b"ae")]
    texts += [b"aabxccdde", texts[0]]
    for number, text in enumerate(texts):
        (tmp_path / f"{number}.tif").write_bytes(text)
    digests = [identify([f"{tmp_path}/{number}.tif"], None) for number in range(len(texts))]
    assert len(set(digests)) == len(texts) - 1 and digests[0] == digests[-1]


def test_a_file_hashed_in_parts_can_be_read_from_a_copy(bring, dem, tmp_path, monkeypatch):
    monkeypatch.setattr(stamps, "PART_BYTES", 64)
    path = write_shapes(tmp_path / "a.gml", [centre(5, 5)])
    with watch.watching(None):
        assert places(bring(dem, inventory=path)) == [(5, 5)]


def test_inputs_are_read_from_any_fsspec_store(bring, study, tmp_path):
    local, bucket = bring(**study), f"memory://{tmp_path.name}"
    rasterio.shutil.copy(study["dem"], tmp_path / "rain.vrt")
    for file in tmp_path.iterdir():
        fsspec.filesystem("memory").pipe(f"{bucket}/{file.name}", file.read_bytes())
    layers = {"rock": {"path": f"{bucket}/rock.shp", "field": "unit"}, "rain": f"{bucket}/rain.vrt"}
    remote = bring(
        f"{bucket}/de*.tif", layers, f"{bucket}/slides.shp", boundary=f"{bucket}/edge.gpkg"
    )
    assert remote.ground.key == local.ground.key and places(remote) == places(local)
    for name in layers:
        np.testing.assert_array_equal(whole(remote.layers[name]), whole(local.layers[name]))


def test_a_new_key_of_an_input_counts_unless_it_is_declared_as_used_later(study):
    class Wider(FeatureInput):
        USED_LATER = ("colour",)
        colour: str = "red"
        width: float = 1

    keys = [
        identified(Wider(path=study["boundary"], **own), None).key
        for own in ({}, {"colour": "blue"}, {"width": 2})
    ]
    assert keys[0] == keys[1] != keys[2]
