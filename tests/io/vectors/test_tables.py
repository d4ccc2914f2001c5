import json

import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from lsm_cloud.errors import InputError
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.io.values import fields
from lsm_cloud.io.vectors.features import read_features

POINTS = [[500105.5, 4999795.25], [500305, 4999595.125]]


def points(tmp_path, text, encoding="utf-8", **keys):
    (tmp_path / "a.csv").write_bytes(text.encode(encoding))
    features = read_features(str(tmp_path / "a.csv"), **{"crs": "EPSG:32633", **keys})
    return shapely.get_coordinates(features.shapes).tolist()


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n500105.5,4999795.25\n500305,4999595.125\n",
        "X;Y\r\n500105,5;4999795,25\r\n500305;4999595,125\r\n",
        "\ufeff Easting \tNORTHING\r500105.5\t4999795.25\r500305\t4999595.125",
        "Slides, 2020\n\n,,\nid,POINT_X,POINT_Y\n1,500105.5,4999795.25\n,,\n\n2,500305,4999595.125",
        'sep=,\nx (m),y (m)\n"500,105.5","4,999,795.25"\n"500,305","4,999,595.125"\nTotal,\n',
        "x;y\n500.105,5;4.999.795,25\n500.305,0;4.999.595,125\n",
        "x;y\n500 105,5;4\u00a0999\u00a0795,25\nx;y\n500 305;4 999 595,125\n",
        "x,y,X_1,Y_1\n500105.5,4999795.25,500105.5,4999795.25\n500305,4999595.125,500305,4999595.125",
        "id,x,y\n,(m),m\na,500105.5,4999795.25\nb,500305,4999595.125\nTotal:,1000410.5,9999390.375",
        "x   y\n500105.5  4999795.25\n500305    4999595.125\n",
        "id,WKT\n1,POINT (500105.5 4999795.25)\n2,POINT (500305 4999595.125)\n",
    ],
)
def test_a_table_as_people_save_it_gives_the_same_points(tmp_path, text):
    assert points(tmp_path, text) == POINTS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "X,Y,X_1,Y_1,X_2,Y_2\n1,2,3,4,5,6\n",
            "3 columns that could be x.*X, X_1, X_2.*`x` and `y`",
        ),
        ("ost,nord\n1,2\n", "It has: ost, nord.*`x` and `y`"),
        ("x,y\n500105,5,4999795,25\n", "Line 2 .* 4 values under 2"),
        ("x,y\n1,2\n50o105,4999795\n", "Line 3 .*'50o105'"),
        ("x,y\n", "empty"),
        ("\n\n", "empty"),
    ],
)
def test_an_unclear_table_gets_a_message_with_its_mend(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        points(tmp_path, text)


def test_of_two_kinds_of_coordinates_the_crs_says_which_to_read(tmp_path):
    text = "lat,lon,X,Y\n45,15,500000,4982950\n"
    assert points(tmp_path, text) == [[500000, 4982950]]
    assert points(tmp_path, text, crs=None) == [[15, 45]]


def test_grouped_digits_are_told_from_decimals_by_the_column_or_else_refused():
    assert fields.strict_numbers(pd.Series(["1.250,5", "12.000"]), "").tolist() == [1250.5, 12000]
    with pytest.raises(InputError, match="'1,250', whose comma could mark"):
        fields.strict_numbers(pd.Series(["1,250", "30"]), "")
    with pytest.raises(InputError, match=r"'1\.250', whose point could mark"):
        fields.strict_numbers(pd.Series(["1.250", "30"]), "")
    assert fields.strict_numbers(pd.Series(["1.250", "30.000"]), "").tolist() == [1.25, 30]


def test_columns_can_be_named_in_any_letter_case(tmp_path):
    assert points(tmp_path, "x,y,Ost,Nord\n1,2,3,4\n", x="ost", y="NORD") == [[3, 4]]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_is_refused_until_it_is_named(tmp_path, encoding):
    text = "x,y,place\n1,2,Bogotá\n"
    with pytest.raises(InputError, match="`encoding`"):
        points(tmp_path, text, encoding)
    assert (
        len(read_features(str(tmp_path / "a.csv"), crs="EPSG:32633", encoding=encoding).shapes) == 1
    )


def test_only_latitude_and_longitude_go_without_a_crs(tmp_path):
    assert points(tmp_path, "Lat,Long\n3°58'30\"S,79°04.5' W\n", crs=None) == [[-79.075, -3.975]]
    with pytest.raises(InputError, match=r"no coordinate system.*`crs`"):
        points(tmp_path, "x,y\n15,45\n", crs=None)
    with pytest.raises(InputError, match=r"said to be in degrees.*`crs`"):
        points(tmp_path, "lon,lat\n500105,4999795\n", crs=None)
    with pytest.raises(InputError, match=r"swapped.*`swap_xy"):
        points(tmp_path, "lon,lat\n31,110\n", crs=None)


def test_the_one_sheet_with_coordinates_is_read_and_two_are_a_question(tmp_path):
    table, path = pd.DataFrame(POINTS, columns=["X", "Y"]), str(tmp_path / "a.xlsx")
    with pd.ExcelWriter(path, "openpyxl") as book:
        pd.DataFrame({"notes": ["mapped in 2020"]}).to_excel(book, sheet_name="Notes")
        table.to_excel(book, sheet_name="Slides", startrow=3, startcol=1)
    assert shapely.get_coordinates(read_features(path, crs="EPSG:32633").shapes).tolist() == POINTS
    with pd.ExcelWriter(path, "openpyxl", mode="a") as book:
        table[:1].to_excel(book, sheet_name="Falls")
    with pytest.raises(InputError, match=r"Slides, Falls.*`layer`"):
        read_features(path, crs="EPSG:32633")
    assert len(read_features(path, crs="EPSG:32633", layer="falls").shapes) == 1


@given(
    st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=5),
    st.sampled_from(["., ", ",. ", " , ", "'. "]),
)
def test_numbers_are_read_with_any_usual_marks(cents, marks):
    values = np.array(cents) / 100
    typed = [f"{value:,.2f}".translate(str.maketrans(",.", marks[:2])) for value in values]
    np.testing.assert_array_equal(fields.numbers(pd.Series(typed)), values)


FORMS = [
    "{d}°{m:02}'{s:05.2f}\"{h}",
    "{h}{d} {minutes:08.5f}",
    "{d} {m:02} {s:05.2f} {h}",
    "{sign}{d} {m} {s:.2f}",
    "{sign}{d}:{m}:{s:.2f}",
    "{d}º {m}’ {comma}’’ {spanish}",
    "{d}˚{m:02}´{s:05.2f}´´{h}",
    "{d}⁰{m}′{s:.2f}″ {word}",
    "{d}o{m}`{s:.2f}”{h}",
    "{d}-{m:02}-{s:05.2f}{h}",
    "{d}.{m:02}.{s:05.2f} {h}",
    "{d}d{m}m{s:.2f}s{h}",
    "{sign}{d}d {m}m {s:.2f}s",
    "{d} deg {m} min {s:.2f} sec {h}",
    "{sign}{d}度{m:02}分{s:05.2f}秒",
    "{chinese}{d}°{m}＇{s:.2f}＂",
    "{d}{h}{minutes:08.5f}",
    "{h} {size:.7f}°",
    "{size:.7f}{h}",
]


def typed(hundredths, form, hemispheres):
    """An angle, given in hundredths of a second, as a person would type it."""
    size, negative = abs(hundredths), hundredths < 0
    h, s = hemispheres[negative], size % 6000 / 100
    parts = {"d": size // 360_000, "m": size // 6000 % 60, "s": s, "minutes": size % 360_000 / 6000}
    return form.format(
        **parts,
        size=size / 360_000,
        h=h,
        sign="−" * negative,
        comma=f"{s:.2f}".replace(".", ","),
        spanish=h.replace("W", "O"),
        word={"N": "North", "S": "sur", "E": "East", "W": "Oeste"}[h],
        chinese={"N": "北纬", "S": "南纬", "E": "东经", "W": "西经"}[h],
    )


@given(st.integers(-90 * 360_000, 90 * 360_000), st.sampled_from(["NS", "EW"]))
def test_degrees_minutes_and_seconds_are_read_with_any_marks(hundredths, hemispheres):
    texts = [typed(hundredths, form, hemispheres) for form in FORMS]
    errors = np.abs(fields.coordinates(pd.Series(texts)) - hundredths / 360_000)
    assert [text for text, error in zip(texts, errors, strict=True) if not error < 1e-6] == []


@pytest.mark.parametrize(
    "text", ["N6 72.5", "6°12'75\"N", "6.5 12 N", "6°12'X", "N6 12 S", "6 1 2 3", "(6.5)", "6, 5"]
)
def test_an_impossible_angle_is_named_and_not_dropped(tmp_path, text):
    with pytest.raises(InputError, match=r"Line 3 .* not a coordinate"):
        points(tmp_path, f"lon;lat\n1;2\n1;{text}\n", crs=None)


def test_a_feature_that_gdal_would_pass_over_is_named(tmp_path):
    point = {"properties": {"geometry": 1}, "geometry": {"type": "Point", "coordinates": [1, 2]}}

    def read(*types):
        features = [{"type": name, **point} for name in types]
        path = tmp_path / "a.geojson"
        path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
        return read_features(str(path))

    assert len(read("Feature", "Feature").shapes) == 2
    with pytest.raises(InputError, match=r"Of the 2 features of a\.geojson, only 1"):
        read("feature", "Feature")


def test_metres_may_carry_the_name_of_their_axis(tmp_path):
    text = "x;y\n500105.5 mE;4999795.25 m S\nE 500305;4.999595125E+06\n"
    assert points(tmp_path, text) == POINTS


def test_a_keyword_may_be_in_full_width_letters_or_end_in_a_full_stop():
    values = pd.Series(
        ["slide", "ｓｌｉｄｅ", "Slide.", "slide。", "\u200bslide", "slides", "1.5", None]
    )
    assert fields.among(values, ["slide", 15]).tolist() == [True] * 5 + [False] * 3


@pytest.mark.parametrize(
    "text",
    [
        "lon_deg,lon_min,lon_sec,lat_deg,lat_min,lat_sec\n-79,30,36,-0,15,0\n",
        "Long,Minutes,EW,Lat,Minutes,NS\n79,30.6,W,0,15,S\n",
        "lon;lat\nLon: 79°30'36sW;-0D15M00S\n",
        "lon,lon_min,lat,lat_min\n-79.51,-80,-0.25,-1\n",
    ],
)
def test_the_parts_of_an_angle_are_put_together(tmp_path, text):
    np.testing.assert_allclose(points(tmp_path, text, crs=None), [[-79.51, -0.25]])


@pytest.mark.parametrize(
    ("zone", "typed", "expected"),
    [
        (32631, ["0°30'O"], [0.5]),
        (32630, ["0°30'O"], [-0.5]),
        (32631, ["0°30'O", "0°15'E"], [-0.5, 0.25]),
        (32630, ["O 0°30'", "W 0°15'"], [0.5, -0.25]),
    ],
)
def test_o_is_east_or_west_as_the_column_or_else_the_study_shows(tmp_path, zone, typed, expected):
    (tmp_path / "a.csv").write_text("lon;lat\n" + "".join(f"{x};45\n" for x in typed), "utf-8")
    grid = Grid(f"EPSG:{zone}", 100, 500_000, 5_000_000, Window(0, 0, 10, 10), 512)
    placed = read_features(str(tmp_path / "a.csv")).on(grid).to("EPSG:4326")
    np.testing.assert_allclose(shapely.get_x(placed.shapes), expected, atol=1e-6)


@pytest.mark.parametrize("name", ["admin1", "elev_min", "minutes"])
def test_a_column_after_whole_metres_is_no_part_of_them(tmp_path, name):
    assert points(tmp_path, f"x,y,{name}\n500305,4999595,7\n") == [[500305, 4999595]]


def test_a_power_of_ten_is_no_hemisphere(tmp_path):
    assert points(tmp_path, "x,y\n5e5,4E6\n") == [[500_000, 4_000_000]]


def test_an_empty_point_has_no_position(tmp_path):
    assert points(tmp_path, "wkt\nPOINT EMPTY\nPOINT ZM (1 2 3 4)\n") == [[1, 2]]


def test_a_folder_that_is_named_like_a_table_is_refused_by_name(tmp_path):
    (tmp_path / "a.csv").mkdir()
    with pytest.raises(InputError, match=r"Cannot read .*a\.csv: Is a directory"):
        read_features(str(tmp_path / "a.csv"))
