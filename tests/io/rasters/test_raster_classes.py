"""Classes take their names from any attribute table, and a picture has none."""

import numpy as np
import pandas as pd
import pyogrio
import pytest
import rasterio.shutil

from lsm_cloud.errors import InputError
from lsm_cloud.io.rasters.attribute_tables import mosaic_legend, raster_legend
from lsm_cloud.io.rasters.raster_file import open_raster
from tests.inputs.files import whole, write_raster, write_vrt

CODES = (1 + np.indices((100, 100))[1] // 34).astype("uint8")
ROCKS = {1: "granite", 2: "schist", 3: "clay"}
PICTURE = np.moveaxis(np.array([[255, 0, 0], [255, 255, 0], [0, 120, 0]], "uint8")[CODES - 1], 2, 0)


def table(columns, rows, binning=""):
    """GDAL's XML of an attribute table. A column is a name, a type and a usage."""
    head = "".join(
        f'<FieldDefn index="{i}"><Name>{name}</Name>'
        f"<Type>{kind}</Type><Usage>{use}</Usage></FieldDefn>"
        for i, (name, kind, use) in enumerate(columns)
    )
    cells = ["".join(f"<F>{cell}</F>" for cell in row) for row in rows]
    body = "".join(f'<Row index="{i}">{row}</Row>' for i, row in enumerate(cells))
    return f"<GDALRasterAttributeTable {binning}>{head}{body}</GDALRasterAttributeTable>"


def with_tables(path, *tables):
    bands = [f'<PAMRasterBand band="{i + 1}">{xml}</PAMRasterBand>' for i, xml in enumerate(tables)]
    write_raster(path, np.stack([CODES] * len(tables)))
    path.with_suffix(".tif.aux.xml").write_text(f"<PAMDataset>{''.join(bands)}</PAMDataset>")
    return str(path)


BY_ROW = table([("Lito", 2, 2)], [[""], *zip(ROCKS.values())])
TABLES = {
    "by row": BY_ROW,
    "by value": table([("VALUE", 0, 0), ("Lito", 2, 0)], reversed(ROCKS.items())),
    "by usage": table([("ID", 0, 5), ("Lito", 2, 2)], reversed(ROCKS.items())),
    "by bins": table([("Lito", 2, 2)], zip(ROCKS.values()), 'Row0Min="1" BinSize="1"'),
}


@pytest.mark.parametrize("kind", TABLES)
def test_a_side_table_names_the_classes(tmp_path, kind):
    file = open_raster(with_tables(tmp_path / "a.tif", TABLES[kind]))
    assert raster_legend(file, None) == raster_legend(file, "lito") == ROCKS
    with pytest.raises(InputError, match="Lito"):
        raster_legend(file, "age")


def test_an_erdas_file_names_the_classes(bring, dem, tmp_path):
    rasterio.shutil.copy(with_tables(tmp_path / "a.tif", BY_ROW), tmp_path / "b.img", driver="HFA")
    layers = {"a": tmp_path / "b.img", "b": {"path": tmp_path / "b.img", "names": "Lito"}}
    for layer in bring(dem, layers).layers.values():
        assert layer.attrs["classes"] == {str(code): name for code, name in ROCKS.items()}


def test_each_band_has_its_own_names(tmp_path):
    names = "".join(f"<Category>{name}</Category>" for name in ("", "wood", "grass"))
    path = with_tables(tmp_path / "a.tif", BY_ROW, f"<CategoryNames>{names}</CategoryNames>")
    assert raster_legend(open_raster(path, band=1), None) == ROCKS
    assert raster_legend(open_raster(path, band=2), None) == {1: "wood", 2: "grass"}


def test_a_table_of_arcgis_names_the_classes(tmp_path):
    file = open_raster(write_raster(tmp_path / "a.tif", CODES))
    rows = pd.DataFrame({"Value": [3, 1], "Count": [9, 9], "Rock": ["argile", "grès"]})
    pyogrio.write_dataframe(rows, tmp_path / "a.tif.vat.dbf", driver="ESRI Shapefile")
    assert raster_legend(file, None) == {1: "grès", 3: "argile"}


def test_tiles_share_their_names_and_must_agree(tmp_path):
    def tile(name, rows):
        return open_raster(
            with_tables(tmp_path / name, table([("Value", 0, 5), ("Lito", 2, 2)], rows))
        )

    west, east = tile("a.tif", [(1, "granite"), (2, "schist")]), tile("b.tif", [(3, "clay")])
    assert mosaic_legend([west, east], None) == ROCKS
    with pytest.raises(InputError, match=r"code 1 is 'clay' in .*c\.tif, but 'granite'"):
        mosaic_legend([west, tile("c.tif", [(1, "clay")])], None)


def test_a_vrt_has_the_names_of_its_source(tmp_path):
    with_tables(tmp_path / "a.tif", BY_ROW)
    assert raster_legend(open_raster(write_vrt(tmp_path / "a.vrt", "a.tif")), None) == ROCKS


def test_cf_flags_name_the_classes(tmp_path):
    with rasterio.open(write_raster(tmp_path / "a.tif", CODES), "r+") as file:
        file.update_tags(1, flag_values="{1,2,3}", flag_meanings="granite schist clay")
    rasterio.shutil.copy(tmp_path / "a.tif", tmp_path / "b.nc", driver="netCDF")
    assert raster_legend(open_raster(str(tmp_path / "b.nc")), None) == ROCKS


@pytest.mark.parametrize(
    ("name", "driver", "dtype"),
    [
        ("a.tif", "GTiff", "uint8"),
        ("a.tif", "GTiff", "float32"),
        ("a.png", "PNG", "uint8"),
        ("a.img", "HFA", "uint8"),
        ("a.bil", "ENVI", "uint8"),
    ],
)
@pytest.mark.parametrize("count", [3, 4])
def test_a_picture_is_known_whether_or_not_its_format_marks_it(
    tmp_path, name, driver, dtype, count
):
    path = write_raster(tmp_path / name, PICTURE[[0, 1, 2, 0][:count]].astype(dtype), driver=driver)
    with pytest.raises(InputError, match="is a picture in RGB"):
        open_raster(path)
    assert open_raster(path, band=3).picture


def test_three_bands_of_small_codes_are_no_picture_though_gdal_marks_them_so(tmp_path):
    codes = np.stack([CODES, CODES + 10, CODES * 20]).astype("uint8")
    codes[:, :2] = 255
    assert not open_raster(write_raster(tmp_path / "a.tif", codes), band=2).picture


@pytest.mark.parametrize("band", ["green", 2])
def test_a_colour_is_only_an_amount(bring, dem, tmp_path, band):
    green = {"path": write_raster(tmp_path / "a.tif", PICTURE), "band": band}
    for inputs in ([green], [dem, {"a": green | {"kind": "categorical"}}]):
        with pytest.raises(InputError, match="is a picture in RGB"):
            bring(*inputs)
    found = bring(dem, {"a": green | {"kind": "continuous"}}).layers["a"]
    np.testing.assert_array_equal(whole(found), PICTURE[1])


def test_three_named_bands_of_bytes_are_no_picture(tmp_path):
    path = write_raster(tmp_path / "a.tif", PICTURE, edit={"descriptions": ("rock", "soil", "use")})
    assert not open_raster(path, band=2).picture
