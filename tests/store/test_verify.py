import shutil
import tarfile
from pathlib import Path

import geopandas as gpd
import pytest
import yaml

import lsm_cloud
from lsm_cloud.cli.verifying import verify_study
from lsm_cloud.insar.steps.candidates import as_geopackage
from lsm_cloud.publishing.top_files import show_newest
from lsm_cloud.store import DamageError, Store
from tests.store.format_1 import ARCHIVE


def unpack(folder):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(folder, filter="data")


def change(folder, **settings):
    study = folder / "study.yaml"
    study.write_text(yaml.safe_dump(yaml.safe_load(study.read_text()) | settings))
    return study


@pytest.fixture(scope="module")
def published(tmp_path_factory, runner):
    """Two versions in format 2, with radar and regions, that differ in their zones."""
    unpack(folder := tmp_path_factory.mktemp("verify"))
    shutil.rmtree(folder / "store")
    lsm_cloud.run(change(folder, models=["logistic"]), runner.client)
    lsm_cloud.run(change(folder, zones="quantiles"), runner.client)
    return folder


@pytest.fixture
def folder(published, tmp_path):
    return Path(shutil.copytree(published, tmp_path / "copy"))


def verify(folder, repair=False, name="study.yaml"):
    verify_study(str(folder / name), repair, 2, None)


def snapshot(folder):
    kept = (folder / "store" / top for top in ("artefacts", "versions", "spares"))
    paths = [*(folder / "store").glob("*.*"), *(path for top in kept for path in top.rglob("*"))]
    return {path: path.read_bytes() for path in paths if path.is_file()}


def flip(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    # Not in place: two maps may share a chunk.
    path.unlink()
    path.write_bytes(data)


def zone_chunk(folder, version):
    zone = lsm_cloud.open(folder / "store", version).rasters("maps")["zone"]
    return folder / "store" / zone.chunk_names[0]


def test_one_flipped_bit_in_every_artefact_is_named_and_repaired_bit_for_bit(folder, capsys):
    verify(folder)
    before = snapshot(folder)
    harmed = [folder / "store/versions/000002.json", folder / "store/spares/versions/000001.json"]
    for artefact in (folder / "store/artefacts").iterdir():
        if (artefact / "done.json").exists():
            files = [path for path in artefact.rglob("*") if path.is_file()]
            harmed.append(max(files, key=lambda path: path.stat().st_size))
    # A killed run's lease must not stand in the way.
    Store(str(folder / "store")).write(f"leases/running/{'a' * 32}/alive", b"0")
    for path in harmed:
        flip(path)
    with pytest.raises(DamageError, match="--repair"):
        verify(folder)
    said = capsys.readouterr().out
    assert [path for path in harmed if f"{path}\n" not in said] == []
    verify(folder, repair=True)
    after = snapshot(folder)
    assert [path for path in before if after.get(path) != before[path]] == []


def test_elevation_shares_the_dems_chunks_and_both_are_repaired(small, tmp_path, run):
    study = run(small, factors=["elevation", "slope"])
    (tmp_path / "study.yaml").write_text(
        yaml.safe_dump(small | {"factors": list(study.factors)[:2]})
    )
    chunk = tmp_path / "store" / study.rasters("factors")["elevation"].chunk_names[0]
    (twin,) = tmp_path.glob(f"store/artefacts/dem-*/data.zarr/dem/{chunk.name}")
    assert chunk.samefile(twin)
    before = snapshot(tmp_path)
    chunk.write_bytes(before[chunk][:-1])
    verify(tmp_path, repair=True)
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("pattern", ["pair-*/probes", "basins-*", "slope-*/done.json"])
def test_a_lost_file_or_folder_is_made_again(folder, pattern):
    before = snapshot(folder)
    lost = min((folder / "store/artefacts").glob(pattern))
    shutil.rmtree(lost) if lost.is_dir() else lost.unlink()
    with pytest.raises(DamageError):
        verify(folder, name="store")
    verify(folder, repair=True)
    assert snapshot(folder) == before


def test_what_cannot_be_made_again_is_left_as_it_is(folder, capsys):
    flip(chunk := zone_chunk(folder, 2))
    (folder / "landslides.gpkg").unlink()
    before = snapshot(folder)
    with pytest.raises(DamageError, match="Put back the inputs"):
        verify(folder, repair=True)
    assert f"left as it was:\n  {chunk}\n" in capsys.readouterr().out
    assert before.items() <= snapshot(folder).items()


def test_a_remade_file_that_comes_out_differently_replaces_nothing(folder, monkeypatch, capsys):
    flip(Path(lsm_cloud.open(folder / "store").report))
    before = snapshot(folder)
    monkeypatch.setattr("lsm_cloud.publishing.steps.render", lambda *_: "another page")
    with pytest.raises(DamageError):
        verify(folder, repair=True)
    assert "comes out differently" in capsys.readouterr().out
    assert snapshot(folder) == before


def test_a_run_that_meets_damage_says_so_and_publishes_nothing(folder, runner):
    score = lsm_cloud.open(folder / "store").rasters("maps")["susceptibility"]
    flip(folder / "store" / score.chunk_names[0])
    with pytest.raises(DamageError, match="lsm verify STUDY --repair"):
        lsm_cloud.run(change(folder, zones="equal_intervals"), runner.client)
    assert lsm_cloud.open(folder / "store").version == 2


def test_garbled_small_files_stop_no_run(folder, runner):
    store = folder / "store"
    lease = store / "leases/running" / ("a" * 32)
    lease.mkdir(parents=True)
    small = [store / "versions/shown", store / "versions/settings", *store.glob("digests/*")]
    for path in [*small, lease / "alive", lease / "1"]:
        path.write_bytes(b"\xff")
    assert lsm_cloud.run(folder / "study.yaml", runner.client).version == 2
    assert not list(store.glob("*.edited-*"))


def test_a_map_that_is_saved_over_harms_no_version_and_is_kept(published, runner, tmp_path, caplog):
    caplog.set_level("WARNING")
    assert (published / "store/zones.tif").stat().st_nlink == 1
    folder = Path(shutil.copytree(published, tmp_path / "copy"))
    (folder / "store/zones.tif").write_bytes(b"my own")
    with pytest.raises(DamageError, match="in 1 file"):
        verify(folder)
    lsm_cloud.run(change(folder, zones="equal_intervals"), runner.client)
    assert [path.read_bytes() for path in folder.glob("store/*.edited-*")] == [b"my own"]
    assert "is kept as zones.edited-" in caplog.text
    verify(folder)


def test_format_1_is_unchecked_and_its_hard_links_become_copies(tmp_path, capsys):
    unpack(tmp_path)
    verify(tmp_path)
    assert "Checked 0 artefacts" in (said := capsys.readouterr().out)
    assert "2 manifests are unchecked" in said
    tops = [tmp_path / "store" / name for name in ("zones.tif", "susceptibility.tif")]
    assert [top.stat().st_nlink for top in tops] == [2, 2]
    tops[0].write_bytes(b"my own")
    show_newest(Store(str(tmp_path / "store")))
    assert [top.stat().st_nlink for top in tops] == [1, 1]
    assert [path.read_bytes() for path in tmp_path.glob("store/*.edited-*")] == [b"my own"]


def test_equal_candidates_are_equal_bytes_that_gdal_reads(published, tmp_path):
    candidates = lsm_cloud.open(published / "store").candidates
    (data,) = {as_geopackage(candidates) for _ in range(12)}
    (file := tmp_path / "candidates.gpkg").write_bytes(data)
    assert gpd.read_file(file)["id"].tolist() == candidates["id"].tolist()


def test_an_older_version_without_an_inventory_is_repaired_with_its_own_settings(
    small, run, tmp_path
):
    settings = {"store": str(tmp_path / "store"), "dem": small["dem"]}
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(settings))
    for angle in (20, 30):
        runout = {"angle": angle, "sources": small["inventory"]}
        run(settings, runout=runout)
    change(tmp_path, runout=runout)
    before = snapshot(tmp_path)
    reach = lsm_cloud.open(tmp_path / "store", 1).rasters("maps")["reach"]
    flip(tmp_path / "store" / reach.chunk_names[0])
    verify(tmp_path, repair=True)
    assert snapshot(tmp_path) == before
