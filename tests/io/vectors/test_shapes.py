import csv
import json
import struct
import subprocess
import sys

import geopandas
import numpy as np
import pyarrow
import pyarrow.parquet
import pyogrio.raw
import pyproj
import pytest
import shapely

from lsm_cloud.areas.settings import Areas, Exposed
from lsm_cloud.areas.steps.exposure import plan_exposure
from lsm_cloud.areas.steps.named import named_areas
from lsm_cloud.io.vectors.features import read_features
from lsm_cloud.io.vectors.shapes import outlined
from tests.inputs.files import UTM, cells, centre, places, whole, write_shapes

ARC = "CIRCULARSTRING(0 0,20 0,0 0)"
ARC_WKB = struct.pack("<BII6d", 1, 8, 3, 0, 0, 20, 0, 0, 0)
DISC_WKB = struct.pack("<BII", 1, 10, 1) + ARC_WKB
COLLECTION_WKB = struct.pack("<BII", 1, 7, 2) + shapely.Point(5, 0).wkb + DISC_WKB


def area(path):
    return shapely.area(read_features(str(path), crs=UTM).polygons("").shapes).sum()


def circle():
    """The area within a radius of 10 m. Edges of 4 degrees lose a thousandth of it."""
    return pytest.approx(100 * np.pi, rel=2e-3)


@pytest.mark.parametrize(
    "text",
    [
        ARC,
        f"SRID=32633;CURVEPOLYGON({ARC})",
        "MULTISURFACE(CURVEPOLYGON(COMPOUNDCURVE(CIRCULARSTRING(0 0,10 10,20 0,10 -10,0 0))))",
        f"GEOMETRYCOLLECTION(POINT(5 0),CURVEPOLYGON({ARC}))",
        DISC_WKB.hex(),
        "\\x" + DISC_WKB.hex(),
    ],
)
def test_a_curve_in_a_table_has_its_area(tmp_path, text):
    (tmp_path / "a.csv").write_text(f'id,geom\n1,"{text}"\n2,\n3,unknown\n')
    assert area(tmp_path / "a.csv") == circle()


@pytest.mark.parametrize("wkb", [ARC_WKB, DISC_WKB, COLLECTION_WKB])
def test_a_curve_in_a_gis_file_has_its_area(tmp_path, wkb):
    column = {"encoding": "WKB", "geometry_types": [], "crs": pyproj.CRS(UTM).to_json_dict()}
    geo = {"version": "1.0.0", "primary_column": "shape", "columns": {"shape": column}}
    table = pyarrow.table({"shape": [wkb, None]}, metadata={"geo": json.dumps(geo)})
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet")
    assert area(tmp_path / "a.parquet") == circle()
    assert pyproj.CRS(read_features(str(tmp_path / "a.parquet")).crs) == UTM
    for name in ("a.gpkg", "a.gml", "a.fgb"):
        shapes = np.array([wkb], object)
        pyogrio.raw.write(tmp_path / name, shapes, [], [], geometry_type="Unknown", crs=UTM)
        assert area(tmp_path / name) == circle(), name


@pytest.mark.parametrize(
    "entity",
    [
        "CIRCLE 10 10 20 0 40 10",
        "LWPOLYLINE 90 2 70 1 10 0 20 0 42 1 10 20 20 0 42 1",
        "ELLIPSE 10 0 20 0 11 20 21 0 40 0.25 41 0 42 6.283185307179586",
    ],
)
def test_a_curve_in_a_drawing_has_its_area_and_a_label_is_no_feature(tmp_path, entity):
    label = "TEXT 100 AcDbEntity 100 AcDbText 10 5 20 0 40 1 1 L1"
    drawing = f"0 SECTION 2 ENTITIES 0 {entity} 0 {label} 0 ENDSEC 0 EOF "
    (tmp_path / "a.dxf").write_text(drawing.replace(" ", "\n"))
    assert area(tmp_path / "a.dxf") == circle()
    assert len(read_features(str(tmp_path / "a.dxf"), crs=UTM).shapes) == 1


def test_closed_lines_enclose_their_area_and_open_ones_none():
    areas = {
        "LINESTRING(0 0,4 0,4 4,0 4,0 0)": 16,
        "LINESTRING(0 0,4 0,4 4,0 4,0 0.01)": 16,
        "LINESTRING(0 0,4 4,4 0,0 4,0 0)": 8,
        "LINESTRING(0 0,4 0,4 4,0 4)": 0,
        "LINESTRING(0 0,2 0,4 0,0 0)": 0,
        "MULTILINESTRING((0 0,4 0,4 4),(0 0,0 4,4 4))": 16,
        "MULTILINESTRING((1 1,2 1,2 2,1 2,1 1),(0 0,4 0,4 4,0 4,0 0))": 15,
        "MULTILINESTRING((0 0,2 0,2 2,0 2,0 0),(1 1,3 1,3 3,1 3,1 1))": 7,
        "GEOMETRYCOLLECTION(POINT(1 1),LINESTRING(0 0,4 0,4 4,0 0),LINESTRING(0 0,-1 0))": 8,
        "POINT(1 1)": 0,
    }
    found = outlined(shapely.from_wkt(list(areas)))
    assert dict(zip(areas, shapely.area(found), strict=True)) == areas
    assert shapely.get_dimensions(found[3:5]).tolist() == [1, 1]


def test_outlines_from_cad_are_areas_wherever_one_is_wanted(bring, dem, tmp_path):
    def drawn(name, *shapes):
        geopandas.GeoSeries(shapes, crs=UTM).to_file(tmp_path / name, driver="DXF")
        return {"path": str(tmp_path / name), "crs": UTM}

    ring = cells(10, 10, 9, 9).exterior
    scarp = shapely.LineString([centre(30, 10), centre(30, 14)])
    surveyed = drawn("surveyed.dxf", cells(0, 0, 50, 40).exterior, scarp)
    inputs = bring(
        dem,
        {"road": drawn("road.dxf", ring)},
        drawn("slides.dxf", ring, scarp) | {"surveyed": surveyed},
        boundary=drawn("boundary.dxf", cells(0, 0, 60, 60).exterior),
    )
    assert places(inputs) == [(14, 14), (30, 12)]
    assert len(inputs.inventory.bodies(inputs.ground.grid.extent)[0]) == 81 + 5
    assert whole(inputs.inventory.surveyed).sum() == 50 * 40
    assert whole(inputs.ground.area).sum() == 60 * 60
    assert whole(inputs.layers["road"])[14, 14] >= 40
    notes = " ".join(bring.job.notes)
    assert "slides.dxf that are open lines: 1." in notes
    assert "surveyed.dxf left out for want of a polygon or a closed line: 1." in notes


def test_closed_lines_with_a_field_are_classes_or_named_areas(bring, dem, tmp_path):
    rings = [cells(0, 0, 100, 30).boundary, cells(0, 30, 100, 70).boundary]
    given = {
        "path": write_shapes(tmp_path / "a.gpkg", rings, unit=["clay", "till"]),
        "field": "unit",
    }
    inputs = bring(dem, {"rock": given})
    assert np.unique_counts(whole(inputs.layers["rock"])).counts.tolist() == [3000, 7000]
    area = inputs.ground.area
    regions = bring.job.need(named_areas(area, "regions", Areas(**given)))
    assert regions.table()["name"].tolist() == ["clay", "till"]
    assert np.unique_counts(regions.read(area.grid.extent)).counts.tolist() == [3000, 7000]
    roads = bring.job.need(plan_exposure(area.grid, {"roads": Exposed(path=given["path"])}))
    assert roads["roads"].units == "km"


def test_a_table_with_outlines_and_their_middles_gives_the_outlines(tmp_path):
    outline, path = cells(0, 0, 3, 3), tmp_path / "a.csv"
    path.write_text(f'x,y,wkt\n{outline.centroid.x},{outline.centroid.y},"{outline.wkt}"\n')
    assert area(path) == 900
    path.write_text(f'lon,lat,wkt\n15,45,"{outline.wkt}"\n')
    assert read_features(str(path)).shapes.tolist() == [shapely.Point(15, 45)]


def test_a_long_outline_is_read_and_the_limit_of_csv_is_left_alone(tmp_path):
    limit, disc = csv.field_size_limit(), shapely.Point(0, 0).buffer(10, quad_segs=2000)
    (tmp_path / "a.csv").write_text(f'WKT\n"{disc.wkt}"\n')
    assert area(tmp_path / "a.csv") == circle()
    assert csv.field_size_limit() == limit < len(disc.wkt)


def test_reading_silences_none_of_the_users_own_warnings(tmp_path):
    path = write_shapes(tmp_path / "a.gpkg", [centre(1, 1)])
    program = (
        "import pyogrio; from lsm_cloud.io.vectors.features import read_features;"
        f"read_features({path!r}); pyogrio.raw.read({path!r}, MISSPELT='yes')"
    )
    assert (
        b"MISSPELT" in subprocess.run([sys.executable, "-c", program], capture_output=True).stderr
    )


@pytest.mark.parametrize(
    "text",
    ["LINEARRING (0 0, 4 0, 0 3, 0 0)", "triangle((0 0,4 0,0 3,0 0))", "TIN (((0 0,4 0,0 3,0 0)))"],
)
def test_a_ring_or_a_face_in_wkt_is_an_area(tmp_path, text):
    (tmp_path / "a.csv").write_text(f'wkt\n"{text}"\n')
    areas = read_features(str(tmp_path / "a.csv"), crs=UTM).polygons("")
    assert shapely.area(areas.shapes).tolist() == [6]


def test_a_label_in_an_old_drawing_is_no_point(tmp_path):
    entities = "0 POINT 8 0 10 1 20 2 0 TEXT 8 0 10 3 20 4 40 1 1 L1"
    words = f"0 SECTION 2 ENTITIES {entities} 0 ENDSEC 0 EOF".split()
    (tmp_path / "a.dxf").write_text("\n".join(words) + "\n")
    shapes = read_features(str(tmp_path / "a.dxf"), crs=UTM).shapes
    assert shapely.get_coordinates(shapes).tolist() == [[1, 2]]


def test_each_file_of_a_glob_is_checked_for_its_datum_shift(bring, dem, tmp_path):
    write_shapes(tmp_path / "a.gpkg", [centre(5, 5)])
    write_shapes(tmp_path / "b.gpkg", [centre(9, 9)], to="EPSG:4214")
    bring(dem, {"wells": {"path": str(tmp_path / "*.gpkg"), "kind": "distance"}})
    (note,) = bring.job.notes
    assert "no datum shift" in note and "Beijing 1954" in note
