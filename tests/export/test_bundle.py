import json
import shutil
import subprocess
from xml.etree import ElementTree

import geopandas as gpd
import numpy as np
import openpyxl
import pandas as pd
import pystac.validation
import pytest
import rasterio
import shapely
import xarray as xr
from typer.testing import CliRunner

from lsm_cloud import InputError
from lsm_cloud.cli.commands import app
from lsm_cloud.export import vectors
from lsm_cloud.export.tables import write_csv
from lsm_cloud.report.figure import Figure
from lsm_cloud.report.style import WARM
from tests.service.programs import missing

WEST = "=1+1 <i>west</i>"


def gdalinfo(path):
    program = shutil.which("gdalinfo") or missing("gdalinfo is not installed")
    return json.loads(subprocess.check_output([program, "-json", path]))


def values(path, **options):
    with rasterio.open(path, **options) as file:
        return file.read(1, masked=True).astype("float32").filled(np.nan)


@pytest.fixture(scope="module")
def folder(full, tmp_path_factory):
    groups = "maps", "factors", "motion", "vectors", "tables", "report"
    return full.export(*groups, to=tmp_path_factory.mktemp("export"))


def test_every_raster_has_the_stores_values(full, folder):
    stores = {
        f"{group}/{name}": array
        for group in ("maps", "factors")
        for name, array in getattr(full, group).items()
    }
    stores["motion/downslope"] = full.motion["downslope"]
    stores["motion/velocity_descending"] = full.deformation["descending"]["velocity"]
    for name, array in stores.items():
        # In a raster of whole numbers, 0 is what a GIS leaves blank.
        expected = array.where(array > 0) if array.dtype.kind == "u" else array
        np.testing.assert_array_equal(values(folder / f"{name}.tif"), expected, name)
        with rasterio.open(folder / f"{name}.tif") as file:
            assert file.xy(0, 0) == pytest.approx((float(array.x[0]), float(array.y[0])))
            assert file.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"


def test_gdalinfo_shows_the_place_the_classes_and_their_colours(folder):
    zones, rock = gdalinfo(folder / "maps/zone.tif"), gdalinfo(folder / "factors/lithology.tif")
    for info in (zones, rock):
        assert info["geoTransform"] == [490_000, 25, 0, 5_150_000, 0, -25]
        assert info["coordinateSystem"]["wkt"].endswith('ID["EPSG",32633]]')
    assert zones["bands"][0]["colorTable"]["entries"][5] == [189, 0, 38, 255]
    assert (zones["bands"][0]["noDataValue"], zones["metadata"][""]["class_5"]) == (0, "Very high")
    assert (rock["bands"][0]["type"], rock["metadata"][""]["class_2"]) == ("Byte", "砂岩")


@pytest.mark.parametrize("part", ["maps", "factors", "motion", "track", "stack"])
def test_every_dataset_saves_with_xarray(full, tmp_path, part):
    radar = {"track": full.deformation["ascending"], "stack": full.stack("ascending")}
    dataset = radar[part] if part in radar else getattr(full, part)
    dataset.to_netcdf(tmp_path / "a.nc")
    dataset.to_zarr(tmp_path / "a.zarr", consolidated=False)
    for saved in (
        xr.load_dataset(tmp_path / "a.nc", decode_coords="all"),
        xr.open_zarr(tmp_path / "a.zarr", consolidated=False, decode_coords="all"),
    ):
        xr.testing.assert_equal(saved, dataset)
        assert saved.rio.crs == dataset.rio.crs
        if part == "factors":
            assert json.loads(saved["lithology"].classes)["2"] == "砂岩"


def test_styles_name_each_class_or_range(folder):
    entries = ElementTree.parse(folder / "maps/zone.qml").findall(".//colorPalette/paletteEntry")
    assert [(e.get("value"), e.get("color")) for e in entries] == list(
        zip("12345", WARM, strict=True)
    )
    top = ElementTree.parse(folder / "maps/susceptibility.qml").findall(".//item")[-1]
    assert (top.get("value"), top.get("label")) == ("inf", "0.9 or more")


def test_polygons_cover_the_ground_of_their_zones_and_regions(full, tmp_path, monkeypatch):
    monkeypatch.setattr(vectors, "SQUARE", 100)
    path = full.export("vectors", to=tmp_path) / "vectors.gpkg"
    zones = gpd.read_file(path, layer="zones")
    assert zones.is_valid.all()
    cells = np.bincount(full.maps["zone"].values.ravel())
    np.testing.assert_allclose(np.bincount(zones["zone"], zones.area), cells * 25**2)
    regions = gpd.read_file(path, layer="regions").set_index("name")
    assert regions.geometry["秭归县"].equals(shapely.box(492_000, 5_146_000, 494_000, 5_150_000))
    np.testing.assert_allclose(regions.area / 1e6, regions["mapped_km2"])
    assert list(gpd.read_file(path, layer="candidates")["id"]) == list(full.candidates["id"])


def test_names_are_never_formulas_in_a_spreadsheet(full, folder):
    book = openpyxl.load_workbook(folder / "tables.xlsx")
    cells = [cell for sheet in book for row in sheet for cell in row]
    assert {WEST, "{=2}", "砂岩"} <= {cell.value for cell in cells if cell.data_type == "s"}
    assert not [cell for cell in cells if cell.data_type == "f"]
    regions = pd.read_csv(folder / "tables/summary_regions.csv")
    assert list(regions["name"]) == [f"'{WEST}", "秭归县"]
    written = pd.read_csv(folder / "tables/classes.csv")
    np.testing.assert_allclose(written["w_minus"], full.tables["classes"]["w_minus"])


def test_numbers_without_an_exponent_are_written_as_pandas_writes_them(tmp_path):
    table = pd.DataFrame(
        {
            "=a,b": np.array([-3, 0.1, np.nan, np.inf], "float32"),
            "坡度": [0.0, 1 / 3, -2.5, 123456789.0],
            "count": pd.array([1, None, -3, 2**60], "Int64"),
            "train": [True, False, True, False],
            "date": pd.to_datetime(["2020-01-31", None, "1999-12-01", None]),
        }
    )
    write_csv(table, tmp_path / "table.csv")
    expected = table.rename(columns={"=a,b": "'=a,b"}).to_csv(index=False, lineterminator="\n")
    assert (tmp_path / "table.csv").read_bytes() == expected.encode("utf-8-sig")


def test_a_figure_that_fails_ends_the_export_and_a_second_adds_the_rest(
    small, run, tmp_path, monkeypatch
):
    def write_unless_roc(figure, path):
        if path.name == "roc.svg":
            raise OSError("No space left on device")
        path.write_text(figure.get_label())

    study, folder = run(small, screening=False), tmp_path / "export"
    monkeypatch.setattr(Figure, "save", write_unless_roc)
    with pytest.raises(OSError, match="No space left"):
        study.export("figures", "zone", to=folder)
    monkeypatch.setattr(Figure, "save", lambda figure, path: path.write_text("later"))
    study.export("figures", "zone", to=folder)
    listed = list(json.loads((folder / "item.json").read_text())["assets"])
    assert listed == sorted(own.relative_to(folder).as_posix() for own in folder.glob("*/*"))
    texts = [(folder / f"figures/roc.{ending}").read_text() for ending in ("png", "svg")]
    assert texts == ["ROC curves", "later"]


def test_the_stac_item_is_valid_and_lists_every_file(folder):
    fields = json.loads((folder / "item.json").read_text())
    # pystac holds the core schemas, and would fetch an extension's.
    pystac.validation.validate_dict(fields | {"stac_extensions": []})
    item = pystac.Item.from_file(folder / "item.json")
    files = {str(path) for path in folder.rglob("*.*")} - {str(folder / "item.json")}
    assert {asset.get_absolute_href() for asset in item.assets.values()} == files
    assert item.assets["maps/zone.tif"].ext.proj.code == "EPSG:32633"
    assert item.bbox == pytest.approx([14.87, 46.467, 14.922, 46.504], abs=0.001)


@pytest.mark.parametrize("as_file", [False, True])
def test_a_region_is_cut_out_and_the_rest_is_no_data(full, tmp_path, as_file):
    regions = gpd.read_file(full.store.path("../regions.gpkg"))
    regions[:1].to_crs(4326).to_file(tmp_path / "west.gpkg")
    region = str(tmp_path / "west.gpkg") if as_file else WEST
    folder = full.export(
        "slope", "zone", "downslope", "vectors", to=tmp_path / "out", region=region
    )
    slope = full.factors["slope"]
    inside = shapely.contains_xy(regions.geometry[0], *np.meshgrid(slope.x, slope.y))
    expected = slope.where(inside).dropna("x", how="all").dropna("y", how="all")
    np.testing.assert_array_equal(values(folder / "factors/slope.tif"), expected)
    np.testing.assert_array_equal(np.isnan(values(folder / "maps/zone.tif")), expected.isnull())
    with rasterio.open(folder / "factors/slope.tif") as file:
        assert file.xy(0, 0) == (expected.x[0], expected.y[0])
    assert gpd.read_file(folder / "vectors.gpkg", layer="zones").area.sum() == inside.sum() * 25**2
    landslides = gpd.read_file(folder / "vectors.gpkg", layer="landslides")
    assert len(landslides) and landslides.within(regions.geometry[0]).all()


def test_an_export_adds_to_its_own_folder_and_replaces_nothing_else(full, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for what in ("zone", "slope", "zone"):
        result = CliRunner().invoke(app, ["export", full.store.url, what], catch_exceptions=False)
    (folder,) = tmp_path.glob("export/*-v1")
    assert f"exported to export/{folder.name}." in result.output
    assert len(json.loads((folder / "item.json").read_text())["assets"]) == 4

    (folder / "report.html").write_text("mine")
    with pytest.raises(InputError, match=r"report\.html is not from an export"):
        full.export("report")
    with pytest.raises(InputError, match=r"item\.json is not from an export"):
        full.export("zone", to=folder, region=WEST)
    assert (folder / "report.html").read_text() == "mine"


@pytest.mark.parametrize(
    ("what", "region", "message"),
    [
        ("slop", None, "Did you mean 'slope'"),
        ("zone", "秭归", "Did you mean '秭归县'"),
        ("zone", __file__, "no file of polygons"),
        ("tables", WEST, "of the whole study"),
    ],
)
def test_a_bad_request_writes_nothing(full, tmp_path, what, region, message):
    with pytest.raises(InputError, match=message):
        full.export(what, to=tmp_path / "out", region=region)
    assert not list(tmp_path.iterdir())
