import numpy as np
import pytest
import rasterio.shutil

from lsm_cloud.errors import InputError
from lsm_cloud.io import files, members
from lsm_cloud.io.identity import identify
from lsm_cloud.io.rasters.raster_file import open_raster
from lsm_cloud.io.vectors.features import read_features
from lsm_cloud.io.watch import watching
from lsm_cloud.store import Store
from tests.inputs.files import ROUGH, UTM, centre, write_mosaic, write_raster, write_shapes
from tests.inputs.places import uploaded

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
WORLD = "10\n0\n0\n-10\n{}\n4999995\n"


@pytest.mark.parametrize("in_bucket", [False, True])
@pytest.mark.parametrize(
    ("name", "side"),
    [("a.tif", "a.tifw"), ("a.tiff", "a.tiffw"), ("a.png", "a.pgw"), ("a.jpg", "a.jgw")],
)
def test_a_world_file_counts_when_it_appears_and_when_it_is_edited(tmp_path, name, side, in_bucket):
    (folder := tmp_path / "in").mkdir()
    write_raster(folder / name, np.ones((9, 9), "uint8"), None, None, None)
    store, digests = Store(str(tmp_path / "store")), set()
    for west in (None, 500_005, 600_005):
        if west:
            (folder / side).write_text(WORLD.format(west))
        path = f"{uploaded(folder) if in_bucket else folder}/{name}"
        digests.add(identify([path], store))
    assert len(digests) == 3
    assert open_raster(path, UTM).transform.c == 600_000
    assert files.expand(str(folder / "*")) == [str(folder / name)]


def test_only_what_is_read_counts_and_gdal_is_asked_once(tmp_path, monkeypatch):
    path, store = write_raster(tmp_path / "a.tif", ROUGH), Store(str(tmp_path / "store"))
    alone = identify([path], store)
    (tmp_path / "a.qml").write_text("a style")
    assert identify([path], store) == alone
    (tmp_path / "a.prj").write_text(UTM)
    assert (placed := identify([path], store)) != alone
    monkeypatch.delattr(members, "side_files")
    assert identify([path], Store(store.url)) == placed


def test_a_setting_of_gdals_from_elsewhere_hides_no_side_file(tmp_path):
    path = write_raster(tmp_path / "a.tif", ROUGH, None, None)
    (tmp_path / "a.tfw").write_text(WORLD.format(500_005))
    with rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR"):
        assert open_raster(path, UTM).transform.c == 500_000


def test_a_tile_that_is_placed_by_its_name_is_known_by_its_name(tmp_path):
    for name in ("N46E013.hgt", "N46E014.hgt"):
        (tmp_path / name).write_bytes(bytes(100))
    assert len({identify([str(path)], None) for path in tmp_path.iterdir()}) == 2


@pytest.mark.parametrize("ring", ["a", "ab", "abc"])
def test_vrts_that_name_each_other_are_refused(tmp_path, ring):
    for name, source in zip(ring, ring[1:] + ring[0], strict=True):
        write_mosaic(tmp_path / f"{name}.vrt", {f"../{tmp_path.name}/{source}.vrt": 0})
    circle = " -> ".join(f"{name}.vrt" for name in f"{ring}a")
    for folder in (tmp_path, uploaded(tmp_path)):
        with pytest.raises(InputError, match=f"in a circle \\({circle}\\)"):
            identify([f"{folder}/a.vrt"], None)


def test_a_vrt_without_its_source_names_both(tmp_path):
    with pytest.raises(InputError, match=r"no file .*gone\.tif, which .*a\.vrt names"):
        identify([write_mosaic(tmp_path / "a.vrt", {"gone.tif": 0})], None)


def test_inputs_are_read_with_their_side_files_from_a_folder_that_may_not_be_listed(tmp_path):
    plain = write_raster(tmp_path / "a.tif", ROUGH)
    rasterio.shutil.copy(plain, tmp_path / "b.asc")
    write_shapes(tmp_path / "c.shp", [centre(1, 1)], unit=["shale"])
    bucket, names = uploaded(tmp_path, "unlisted"), ("a.tif", "b.asc", "c.shp")
    on_disk = [identify([f"{tmp_path}/{name}"], None) for name in names]
    with watching(None):
        assert [identify(files.expand(f"{bucket}/{name}"), None) for name in names] == on_disk
        for name in names[:2]:
            file = open_raster(f"{bucket}/{name}")
            np.testing.assert_allclose(file.read(file.extent), ROUGH, 1e-7)
        assert read_features(f"{bucket}/c.shp", ["unit"]).table["unit"].tolist() == ["shale"]
