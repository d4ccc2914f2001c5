"""Heights take their unit from wherever it is stated."""

from pathlib import Path

import numpy as np
import pytest
import rasterio
import xarray as xr
from pyproj import CRS

from lsm_cloud.errors import InputError
from lsm_cloud.io.rasters.heights import in_metres
from lsm_cloud.io.rasters.raster_file import open_raster
from lsm_cloud.io.rasters.units import metres_in
from tests.inputs.files import NORTH, UTM, WEST, write_raster, write_vrt

THOUSAND = np.full((4, 5), 1000, "float32")
ARCINFO = "Projection UTM\nZone 33\nDatum WGS84\nZunits {}\nUnits METERS\nParameters\n"


def height(*paths, units=None, **keys):
    file = in_metres([open_raster(str(path), **keys) for path in paths], units)[0]
    return float(file.read(file.extent)[0, 0])


@pytest.mark.parametrize(
    ("metres", "spellings"),
    [
        (1, "m|M|米|metre|Meters|mètres|metros|m a.s.l.|masl|m (EGM96)|[m]|meters above sea level"),
        (0.3048, "ft|FEET|foot|international foot|ft NAVD88|elevation in feet|ft a.m.s.l."),
        (1200 / 3937, "US survey foot|Foot_US|ftUS|us-ft|U.S. Survey Feet|feet (US survey)"),
        (0.1, "dm|decimeters"),
        (0.01, "cm|Centimetre"),
        (0.001, "mm|millimeters"),
        (None, "fathoms|miles|m/s|m s-1|m2|m²|m**2 s**-2|0.1 m|m x 10|decimal degrees|1|DN"),
    ],
)
def test_a_unit_is_read_as_people_spell_it(metres, spellings):
    assert {text: metres_in(text) for text in spellings.split("|")} == dict.fromkeys(
        spellings.split("|"), metres
    )


@pytest.mark.parametrize(("band", "key"), [(1, "UNITS"), (0, "units"), (0, "Vertical_Units")])
def test_metadata_state_the_unit(tmp_path, band, key):
    with rasterio.open(write_raster(tmp_path / "a.tif", THOUSAND), "r+") as file:
        file.update_tags(band, **{key: "feet"})
    assert height(tmp_path / "a.tif") == pytest.approx(304.8)


@pytest.mark.parametrize(
    ("name", "driver", "side", "old", "new"),
    [
        ("a.sdat", "SAGA", "a.sgrd", "UNIT\t=", "UNIT\t= ft"),
        ("a.sdat", "SAGA", "a.sgrd", "= 1.000000", "= 0.304800"),
        ("a.rst", "RST", "a.rdc", "value units : unspecified", "value units : ft"),
        ("a.bil", "EHdr", "a.hdr", "NBANDS", "ZUNITS FEET\nNBANDS"),
        ("a.dat", "ENVI", "a.hdr", "interleave", "data units = Feet\ninterleave"),
    ],
)
def test_a_header_states_the_unit(tmp_path, name, driver, side, old, new):
    path = write_raster(tmp_path / name, THOUSAND, driver=driver)
    assert height(path) == 1000
    (tmp_path / side).write_text((tmp_path / side).read_text().replace(old, new))
    assert height(path) == pytest.approx(304.8)


@pytest.mark.parametrize(
    ("name", "driver"), [("a.asc", "AAIGrid"), ("a.tif", "GTiff"), ("a.dat", "ENVI")]
)
@pytest.mark.parametrize(
    ("prj", "expected"),
    [
        (ARCINFO.format("FEET"), 304.8),
        (ARCINFO.format("NO"), 1000),
        (CRS("EPSG:32633+8228").to_wkt("WKT1_ESRI"), 304.8),
        ("\ufeff" + CRS(UTM).to_wkt(), 1000),
    ],
    ids=["Zunits", "no Zunits", "vertical", "WKT2"],
)
def test_a_prj_gives_the_system_and_the_unit(tmp_path, name, driver, prj, expected):
    path = write_raster(tmp_path / name, THOUSAND, crs=None, driver=driver)
    Path(path).with_suffix(".prj").write_text(prj, "utf-8")
    assert CRS(open_raster(path).crs).to_epsg() == 32633
    assert height(path) == height(path, crs=UTM) == pytest.approx(expected)


def test_a_prj_of_nonsense_is_named(tmp_path):
    path = write_raster(tmp_path / "a.tif", THOUSAND, crs=None)
    (tmp_path / "a.prj").write_text("see the report")
    with pytest.raises(InputError, match=r"\.prj beside .*a\.tif.*`crs`"):
        open_raster(path)
    assert height(path, crs=UTM) == 1000


def test_a_vertical_system_is_the_unit_of_heights_alone(tmp_path):
    path = write_raster(tmp_path / "a.tif", THOUSAND, crs="EPSG:32633+8228")
    assert height(path) == height(path, crs=UTM) == pytest.approx(304.8)
    assert open_raster(path).units == ""


@pytest.mark.parametrize("name", ["a.nc", "a.zarr"])
@pytest.mark.parametrize("key", ["units", "Unit"])
def test_an_attribute_states_the_unit(tmp_path, name, key):
    axes = {
        "y": ("y", NORTH - 10.0 * np.arange(4), {"axis": "Y"}),
        "x": ("x", WEST + 10.0 * np.arange(5), {"axis": "X"}),
    }
    array, path = xr.DataArray(THOUSAND, axes, ("y", "x"), "z", {key: "cm"}), tmp_path / name
    array.to_netcdf(path) if name == "a.nc" else array.to_zarr(path, consolidated=False)
    assert height(path, crs=UTM) == pytest.approx(10)


@pytest.mark.parametrize(
    ("unit", "crs", "words"),
    [("fathoms", UTM, "'fathoms', no known length"), ("m", "EPSG:32633+8228", "'foot' and 'm'")],
)
def test_an_unknown_or_disputed_unit_is_asked_for(tmp_path, unit, crs, words):
    path = write_raster(tmp_path / "a.tif", THOUSAND, crs=crs, edit={"units": (unit,)})
    with pytest.raises(InputError, match=f"{words}.*`units"):
        height(path)
    assert height(path, units="decimetres") == pytest.approx(100)


def test_a_vrt_has_the_unit_of_its_source_unless_it_converts_it(tmp_path):
    source = write_raster(tmp_path / "a.tif", THOUSAND, edit={"units": ("ft",)})
    for name, change in (("a.tif", ""), (source, ""), ("a.tif", "<ScaleRatio>0.3048</ScaleRatio>")):
        assert height(write_vrt(tmp_path / "a.vrt", name, change)) == pytest.approx(304.8)


def test_a_silent_tile_among_tiles_in_feet_is_not_taken_for_metres(tmp_path):
    feet = write_raster(tmp_path / "a.tif", THOUSAND, edit={"units": ("ft",)})
    with pytest.raises(InputError, match=r"b\.tif does not state its unit"):
        height(feet, write_raster(tmp_path / "b.tif", THOUSAND))


FGDC = "<metadata><vertdef><altsys><altunits>{}</altunits></altsys></vertdef></metadata>"


@pytest.mark.parametrize(
    ("side", "text", "encoding"),
    [
        ("a.tif.xml", FGDC.format("feet"), "utf-8"),
        ("a.xml", FGDC.format("International feet"), "utf-16"),
        ("a.tif.rsc", "WIDTH 5\nX_UNIT meters\nZ_UNIT feet\n", "utf-8"),
    ],
)
def test_a_side_file_that_gdal_leaves_unread_states_the_unit(tmp_path, side, text, encoding):
    path = write_raster(tmp_path / "a.tif", THOUSAND)
    (tmp_path / side).write_text(text, encoding)
    assert height(path) == pytest.approx(304.8)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Elevation (ft)", 304.8),
        ("Height in feet above NAVD88", 304.8),
        ("elev_cm", 10),
        ("Elevation (3 ft cells)", 1000),
        ("Elevation in Fiji", 1000),
    ],
)
def test_a_description_states_the_unit(tmp_path, text, expected):
    path = write_raster(tmp_path / "a.tif", THOUSAND, edit={"descriptions": [text]})
    assert height(path) == pytest.approx(expected)


def test_the_word_elevation_is_no_unit(tmp_path):
    assert height(write_raster(tmp_path / "a.tif", THOUSAND, edit={"units": ["elevation"]})) == 1000
