import gzip
import shutil
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio.shutil
import shapely
from affine import Affine

from lsm_cloud.errors import InputError
from lsm_cloud.inputs.settings import DemInput
from lsm_cloud.inputs.sources import RasterSource
from lsm_cloud.io import archives
from lsm_cloud.io.contents import holds_features, rasters_in
from lsm_cloud.io.identity import identify
from lsm_cloud.io.vectors.features import read_features
from tests.inputs.files import (
    ROUGH,
    TEN_METRES,
    cells,
    centre,
    places,
    whole,
    write_raster,
    write_shapes,
)
from tests.inputs.places import serving, uploaded


def packed(path, *members, within=""):
    """An archive of these files, which it replaces."""
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for member in members:
                archive.write(member, within + Path(member).name)
    elif ".tar" in path.suffixes:
        with tarfile.open(path, "w:gz") as archive:
            for member in members:
                archive.add(member, within + Path(member).name)
    else:
        path.write_bytes(gzip.compress(Path(members[0]).read_bytes()))
    for member in members:
        Path(member).unlink()
    return str(path)


def heights(path):
    (file,) = RasterSource.find(DemInput(path=path), tuple).headers
    assert file.transform.almost_equals(TEN_METRES)
    return file.read(file.extent)


@pytest.mark.parametrize("archive", ["a.zip", "a.tar.gz"])
@pytest.mark.parametrize("name", ["a.tif", "a.asc", "a.sdat", "a.nc", "a.gpkg", "a.bil"])
def test_a_raster_is_read_from_among_the_other_files_of_a_download(tmp_path, archive, name):
    (folder := tmp_path / "download").mkdir()
    rasterio.shutil.copy(write_raster(tmp_path / "plain.tif", ROUGH), folder / name)
    (folder / "README.txt").write_text("Heights of the district")
    (folder / "terms.pdf").write_text("%PDF")
    path = packed(tmp_path / archive, *folder.iterdir(), within="x/y z/")
    np.testing.assert_allclose(heights(path), ROUGH, 1e-7)


def test_a_gzipped_grid_takes_the_side_file_beside_it(tmp_path):
    write_raster(tmp_path / "a.asc", ROUGH, driver="AAIGrid")
    packed(tmp_path / "a.asc.gz", tmp_path / "a.asc")
    for path in (tmp_path / "a.asc.gz", tmp_path / "*", f"{uploaded(tmp_path)}/a.asc.gz"):
        np.testing.assert_allclose(heights(path), ROUGH, 1e-7)


def test_a_download_from_the_web_needs_no_suffix_and_shows_no_signature(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    inner = packed(tmp_path / "inner.zip", write_raster(tmp_path / "a.tif", ROUGH))
    shutil.move(packed(tmp_path / "outer.zip", inner), tmp_path / "content")
    with serving(tmp_path) as root:
        np.testing.assert_array_equal(heights(f"{root}/content?sig=secret"), ROUGH)
        with pytest.raises(
            InputError, match=r"content holds no file named b\.tif.*a\.tif"
        ) as found:
            heights(f"{root}/content?sig=secret!/b.tif")
    assert "secret" not in str(found.value)


def test_every_role_is_filled_from_an_archive(bring, tmp_path):
    for row in (0, 45):
        tile = TEN_METRES @ Affine.translation(0, row)
        packed(tmp_path / f"dem{row}.zip", write_raster(tmp_path / "a.tif", ROUGH[row:][:45], tile))
    write_shapes(tmp_path / "rock.shp", [cells(0, 0, 90, 120)], unit=["shale"])
    for part in list(tmp_path.glob("rock.*")):
        packed(Path(f"{part}.gz"), part)
    pd.DataFrame({"x": [centre(5, 7).x], "y": [centre(5, 7).y]}).to_csv(tmp_path / "s.csv")
    mask = write_raster(tmp_path / "edge.tif", np.ones((90, 120), "uint8"))
    layers = {
        "rock": {"path": tmp_path / "rock.shp.gz", "field": "unit"},
        "rain": packed(tmp_path / "rain.tif.gz", write_raster(tmp_path / "rain.tif", ROUGH / 2)),
    }
    found = bring(
        str(tmp_path / "dem*.zip"),
        layers,
        {"path": packed(tmp_path / "s.csv.gz", tmp_path / "s.csv"), "crs": 32633},
        boundary=packed(tmp_path / "edge.zip", mask),
    )
    np.testing.assert_array_equal(whole(found.ground.dem), ROUGH)
    np.testing.assert_array_equal(whole(found.layers["rain"]), ROUGH / 2)
    assert list(found.layers["rock"].attrs["classes"].values()) == ["shale"]
    assert places(found) == [(5, 7)]


def test_rasters_of_one_archive_are_tiles_only_if_they_lie_side_by_side(tmp_path):
    def tile(name, col):
        return write_raster(tmp_path / name, ROUGH, TEN_METRES @ Affine.translation(col, 0))

    assert len(rasters_in(packed(tmp_path / "t.zip", tile("w.tif", 0), tile("e.tif", 119)))) == 2
    path = packed(tmp_path / "a.zip", tile("a_dem.tif", 0), tile("a_num.tif", 0), within="a/")
    with pytest.raises(InputError, match=r"not the tiles of one map: a/a_dem\.tif, a/a_num\.tif"):
        rasters_in(path)
    assert rasters_in(f"{tmp_path}/a*.zip!/*_dem.tif") == [f"{path}!/a/a_dem.tif"]
    assert identify([f"{path}!/*_dem.tif"], None) != identify([f"{path}!/*_num.tif"], None)


def test_tables_of_one_archive_are_not_joined_unasked(tmp_path):
    for name, lon in (("slides", 13), ("stable", 14)):
        (tmp_path / f"{name}.csv").write_text(f"lon,lat\n{lon},46\n")
    path = packed(tmp_path / "a.zip", *tmp_path.glob("*.csv"))
    with pytest.raises(InputError, match=r"several tables: slides\.csv, stable\.csv"):
        read_features(path)
    assert shapely.get_x(read_features(path, layer="stable").shapes).tolist() == [14]
    assert len(read_features(f"{path}!/*.csv").shapes) == 2


@pytest.mark.parametrize(
    ("name", "driver"),
    [("a.txt", "AAIGrid"), ("a.gpkg", "GPKG"), ("a.dat", "ENVI"), ("a", "GTiff")],
)
def test_a_raster_is_known_by_its_content(tmp_path, name, driver):
    path = write_raster(tmp_path / name, ROUGH, driver=driver)
    for location in (path, f"{uploaded(tmp_path)}/{name}"):
        assert not holds_features(location, True)
        np.testing.assert_allclose(heights(location), ROUGH, 1e-7)


def test_features_are_known_by_their_content_and_an_archive_of_both_is_refused(tmp_path):
    (tmp_path / "a.txt").write_text("lon lat\n13 46\n")
    shapes = write_shapes(tmp_path / "a.gpkg", [centre(1, 1)])
    plain = shutil.move(write_shapes(tmp_path / "b.geojson", [centre(1, 1)]), tmp_path / "query")
    assert all(holds_features(str(path), False) for path in (tmp_path / "a.txt", shapes, plain))
    both = packed(tmp_path / "a.zip", shapes, write_raster(tmp_path / "people.tif", ROUGH))
    with pytest.raises(InputError, match=r"both a raster and shapes.*a\.zip!/people\.tif"):
        holds_features(both, False)


@pytest.mark.parametrize("name", ["a.zip", "a.kmz", "a.xlsx", "a.csv.gz", "a.tar.gz", "nested.zip"])
def test_an_archive_that_expands_a_hundredfold_is_refused(tmp_path, monkeypatch, name):
    monkeypatch.setattr(archives, "ANY_SIZE", 1e5)
    (table := tmp_path / "a.csv").write_text("lon,lat\n" + "13,46\n" * 200_000)
    if name.endswith("gz"):
        packed(tmp_path / name, table)
    elif name == "nested.zip":
        packed(tmp_path / name, packed(tmp_path / "a.zip", table))
    else:
        shutil.move(packed(tmp_path / "a.zip", table), tmp_path / name)
    with pytest.raises(InputError, match=f"{name} is 0.0 MB, but expands to"):
        read_features(str(tmp_path / name))


@pytest.mark.parametrize(
    ("name", "size", "expanded", "read"),
    [
        ("a.geojson", 7e6, 940e6, False),
        ("a.tif", 7e6, 940e6, False),
        ("sea.hgt", 29e3, 26e6, True),
        ("landcover.img", 300e6, 25e9, True),
        ("egms.csv", 2e9, 12e9, True),
    ],
)
def test_the_limit_lies_above_real_downloads(tmp_path, name, size, expanded, read):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr(name, "")
    archive.infolist()[0].file_size = int(expanded)
    if read:
        assert archives.require_in_proportion(archive, int(size), "a.zip") is None
    else:
        with pytest.raises(InputError, match=r"7\.0 MB, but expands to 940 MB"):
            archives.require_in_proportion(archive, int(size), "a.zip")


@pytest.mark.parametrize("name", ["a.zip", "a.tif.gz", "a.tar.gz"])
def test_a_download_that_was_cut_short_is_named(tmp_path, name):
    path = Path(packed(tmp_path / name, write_raster(tmp_path / "a.tif", ROUGH)))
    path.write_bytes(path.read_bytes()[:20_000])
    with pytest.raises(InputError, match=f"{name}: it is cut short"):
        heights(path)


def test_no_member_is_written_outside_its_folder(tmp_path):
    path = packed(tmp_path / "a.zip", write_raster(tmp_path / "a.tif", ROUGH), within="../../")
    (folder := tmp_path / "b" / "c").mkdir(parents=True)
    archives.unpack([Path(path)], folder, path)
    assert list(tmp_path.rglob("*.tif")) == [folder / "a.tif"]


def test_aucklands_tiles_are_read_as_they_were_downloaded(data):
    (tile,) = RasterSource.find(DemInput(path=data / "auckland/dem/S36E175.z*"), tuple).headers
    with zipfile.ZipFile(data / "auckland/dem/S36E175.zip") as archive:
        stored = np.frombuffer(archive.read("S36E175.hgt"), ">i2").reshape(3601, 3601)
    np.testing.assert_array_equal(tile.read(tile.extent), np.where(stored < -999, np.nan, stored))
