import json
from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import pyogrio.raw
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lsm_cloud.errors import InputError
from lsm_cloud.inputs.settings import InventoryFile
from lsm_cloud.io.values.fields import periods
from lsm_cloud.io.vectors.features import read_features
from tests.inputs.files import UTM, centre, dropped, places, write_shapes


def read(*typed, form=None):
    """Each value's first and last day as text, and one alone where they are the same."""
    days = periods(pd.Series(typed, name="when"), form, "a.csv").to_numpy().astype("datetime64[D]")
    return [" ".join(dict.fromkeys(map(str, pair))) for pair in days]


NOVEMBER_25 = [
    *(1543104000000, 1543104000000.0, "1543104000000", 1543104000, "1.543104E+12"),
    *("1543104000000000", "/Date(1543104000000)/", 43429, "43429.5", 20181125, "201811251430"),
    *("2018-11-25T23:00:00+05:00", "2018-11-25 23:00:00.5-08", "2018/11/25 00:00:00+00"),
    *("2018-11-25T01:00Z", "11/25/2018 08:00:00 PM", "25.11.18", "25. 11. 2018", "2018.11.25."),
    *("25 de noviembre de 2018", "domingo, 25 de noviembre de 2018", "25. November 2018"),
    *("25 Kasım 2018", "25 KASIM 2018", "25 ноября 2018 г.", "25 Νοεμβρίου 2018", "25.XI.2018"),
    *("25-nov-18", "25NOV2018", "Nov. 25th, 2018", "Sunday, November 25, 2018", "2018-Nov-25"),
    *(
        "2018年11月25日",
        "２０１８－１１－２５",
        "2018년 11월 25일",
        "Sun, 25 Nov 2018 10:00:00 GMT",
    ),
    *("20181125T101500", "Sun Nov 25 10:15:00 2018", "2018-11-25 10h15", "2018年11月25日10时"),
    *("1,543,104,000,000", "25 novembre 2018 à 10h30", "25/11/2018 - 10:30", "25th Nov '18"),
    *("2018. november 25.", "25. marraskuuta 2018", "25. listopadu 2018", "'2018-11-25"),
    *("2018-11-25T10", "25 November 2018 at 5pm", "20181125 103000", "2018-11-25 10:30 WIB"),
    pd.Timestamp("2018-11-25 23:00", tz="Asia/Tokyo"),
]


def test_one_day_is_read_in_every_published_form():
    assert {typed: read(typed) for typed in NOVEMBER_25 if read(typed) != ["2018-11-25"]} == {}


MEANT = {
    "1er août 2018": "2018-08-01",
    "3 März 2018": "2018-03-03",
    "7 dic. 2018": "2018-12-07",
    "1º de outubro de 2018": "2018-10-01",
    "29 Şubat 2016": "2016-02-29",
    "14 gennaio 1968": "1968-01-14",
    "14-Jan-68": "1968-01-14",
    "juillet 2018": "2018-07-01 2018-07-31",
    "03/2018": "2018-03-01 2018-03-31",
    "201803": "2018-03-01 2018-03-31",
    "2018年3月": "2018-03-01 2018-03-31",
    "1827-11-00": "1827-11-01 1827-11-30",
    "1790-00-00": "1790-01-01 1790-12-31",
    "00/00/1790": "1790-01-01 1790-12-31",
    1644.0: "1644-01-01 1644-12-31",
    "ca. 1950": "1950-01-01 1950-12-31",
    "1990s": "1990-01-01 1999-12-31",
    "2005-2008": "2005-01-01 2008-12-31",
    "between 2005 and 2008": "2005-01-01 2008-12-31",
    "2018-2018": "2018-01-01 2018-12-31",
    "2005, 2008": "2005-01-01 2008-12-31",
    "2017/18": "2017-01-01 2018-12-31",
    "2018-03-01/2018-03-05": "2018-03-01 2018-03-05",
    "2018-03-01T10:00:00Z/2018-03-05T10:00:00Z": "2018-03-01 2018-03-05",
    "2018-03-01 to 2018-03-05": "2018-03-01 2018-03-05",
    "2018-03-01/05": "2018-03-01 2018-03-05",
    "01/03/2018 – 15/03/2018": "2018-03-01 2018-03-15",
    "01-03-2018 - 15-03-2018": "2018-03-01 2018-03-15",
    "12-14/03/2018": "2018-03-12 2018-03-14",
    "12-14 March 2018": "2018-03-12 2018-03-14",
    "del 12 al 14 de marzo de 2018": "2018-03-12 2018-03-14",
    "March 12-14, 2018": "2018-03-12 2018-03-14",
    "28 Feb - 2 Mar 2018": "2018-02-28 2018-03-02",
    "marzo-abril 2018": "2018-03-01 2018-04-30",
    "entre 2005 y 2008": "2005-01-01 2008-12-31",
    "von 2005 bis 2008": "2005-01-01 2008-12-31",
    "du 12 au 14 mars 2018": "2018-03-12 2018-03-14",
    "ngày 3 tháng 4 năm 2018": "2018-04-03",
    "20180314.0": "2018-03-14",
    "14 listopada 2018": "2018-11-14",
    "14. listopada 2018.": "2018-10-14",
    -315619200000: "1960-01-01",
}


def test_months_years_and_ranges_span_their_days():
    assert {typed: read(typed)[0] for typed in MEANT} == MEANT


def test_what_is_no_possible_date_is_undated():
    typed = [
        *("2006+", "unknown", "Placemark", "spring", "7", "", None, 0, -9999, 9999, 99999999),
        *("before 2015", "pre-2015", ">2006", "2006-", "12 March", "10:30", "2918-03-01", "1e999"),
        *("0218-03-01", "0001-01-01", "1899-12-30", "2018-02-30", "2018-13-20", "31/31/2018"),
        *("30 Feb 2018", "30-Feb-2018", "2008-2005", "14/03/0218", "14 March 218", 999999999),
    ]
    assert {text: read(text) for text in typed if read(text) != ["NaT"]} == {}


@pytest.mark.parametrize(
    ("typed", "form", "days"),
    [
        (["3/2/07", "3/22/07", "45/13/07"], None, ["2007-03-02", "2007-03-22", "NaT"]),
        (["3.2.2007", "22.3.2007"], None, ["2007-02-03", "2007-03-22"]),
        (["1/2/24", "2/25/2024", "2024-03-04"], "%d/%m/%Y", ["2024-02-01", "NaT", "2024-03-04"]),
        (["01/02/24"], "%y/%m/%d", ["2001-02-24"]),
        (["01/02/2024", "2024-03-04"], "%m/%d/%Y", ["2024-01-02", "2024-03-04"]),
        (["3 listopada 2018", "3 rujna 2018"], None, ["2018-10-03", "2018-09-03"]),
        (["2018-03-14", "01/02/0000", "01/02/9999"], None, ["2018-03-14", "NaT", "NaT"]),
        ([2018, 20188, 43173], None, ["2018-01-01 2018-12-31", "NaT", "2018-03-14"]),
        ([864e5, 1543104e6, 11098944e5], None, ["1970-01-02", "2018-11-25", "2005-03-04"]),
    ],
)
def test_the_field_or_its_format_settles_what_one_value_cannot(typed, form, days):
    assert read(*typed, form=form) == days


@pytest.mark.parametrize("others", [[], ["unknown", "2018-11-25"], ["25/1/2024", "1/25/2024"]])
def test_an_unclear_order_of_day_and_month_names_the_key_that_settles_it(others):
    with pytest.raises(InputError, match=r"'01/02/2024'.*date_format"):
        read("01/02/2024", *others)


@given(st.dates(date(1971, 1, 1), date(2025, 1, 1)))
def test_any_day_is_read_back_from_its_milliseconds_and_its_name(day):
    count = datetime(day.year, day.month, day.day, tzinfo=UTC).timestamp() * 1000
    assert read(count) + read(f"{day:%d %B %Y}", f"{day:%Y%m%d}") == [str(day)] * 3


@given(st.text("0123456789-/.: eTmar年", max_size=24))
def test_no_text_stops_the_reading(text):
    (days,) = read(text, form="%d/%m/%Y")
    assert days == "NaT" or "1000" <= days[:10] <= str(np.datetime64("today") + 2)


def test_a_period_may_be_typed_day_first_unless_that_is_unclear():
    file = InventoryFile(path="a.csv", date="when", since="14/03/2015", until="febrero 2016")
    assert (file.since, file.until) == (date(2015, 3, 14), date(2016, 2, 29))
    with pytest.raises(ValueError, match=r"day or the month.*2015-03-14"):
        InventoryFile(path="a.csv", date="when", since="04/03/2015")


@pytest.mark.parametrize(
    "year",
    [
        "ene feb mar abr may jun jul ago sept oct nov dic",
        "jan fev mar abr mai jun jul ago set out nov dez",
        "janv. févr. mars avr. mai juin juil. août sept. oct. nov. déc.",
        "gen feb mar apr mag giu lug ago set ott nov dic",
        "Januar Februar März April Mai Juni Juli August September Oktober November Dezember",
        "Ocak Şubat Mart Nisan Mayıs Haziran Temmuz Ağustos Eylül Ekim Kasım Aralık",
        "янв фев мар апр май июн июл авг сен окт ноя дек",
        "leden únor březen duben květen červen červenec srpen září říjen listopad prosinec",
        "sij velj ožu tra svi lip srp kol ruj lis stu pro",
        "sty lut mar kwi maj cze lip sie wrz paź lis gru",
        "січ лют бер кві тра чер лип сер вер жов лис гру",
        "Jan Peb Mar Apr Mei Jun Jul Agt Sep Okt Nop Des",
    ],
)
def test_every_month_of_a_language_has_its_number(year):
    days = read(*(f"5 {month} 2018" for month in year.split()))
    assert days == [f"2018-{month:02}-05" for month in range(1, 13)]


def read_from(path, field="when", **keys):
    return read(*read_features(str(path), [field], **keys).table[field])


@pytest.mark.parametrize(
    ("typed", "days"),
    [
        (["03/04/18", "25/04/18"], ["2018-04-03", "2018-04-25"]),
        (["2018-02-30", "2018-03-01"], ["NaT", "2018-03-01"]),
        ([1543104000000, None], ["2018-11-25", "NaT"]),
        ([[2005, 2008], None], ["2005-01-01 2008-12-31", "NaT"]),
    ],
)
def test_the_dates_of_geojson_are_read_as_typed(tmp_path, typed, days):
    point = {"type": "Feature", "geometry": {"type": "Point", "coordinates": [15, 45]}}
    features = [point | {"properties": {"when": value}} for value in typed]
    path = tmp_path / "a.geojson"
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    assert read_from(path) == days


@pytest.mark.parametrize(
    ("name", "field", "encoding"),
    [("a b.shp", "when", None), ("滑坡.shp", "日期", "gbk"), ("a.gpkg", 'the "día"', None)],
)
def test_a_date_field_may_hold_a_day_that_the_calendar_lacks(tmp_path, name, field, encoding):
    days = np.array(["2018-02-27", "2018-03-01", "NaT"], "datetime64[D]")
    shapes, path = np.array([centre(1, 1).wkb] * 3, object), tmp_path / name
    keys = {"geometry_type": "Point", "crs": UTM, "encoding": encoding}
    pyogrio.raw.write(path, shapes, [days], [field], **keys)
    for part in tmp_path.iterdir():
        stored = part.read_bytes().replace(b"20180227", b"20180230")
        part.write_bytes(stored.replace(b"2018-02-27", b"2018-02-30"))
    assert read_from(path, field, encoding=encoding) == ["NaT", "2018-03-01", "NaT"]


def test_undated_landslides_are_counted_and_pass_no_period(bring, dem, tmp_path):
    typed = ["2018", "2012-2014", "2008-2012", "2006+", "9999", None]
    path = write_shapes(tmp_path / "a.gpkg", [centre(row, 5) for row in range(6)], year=typed)
    assert len(places(bring(dem, inventory={"path": path, "date": "year"}))) == 6
    (note,) = bring.job.notes
    assert "Undated landslides in a.gpkg: 3." in note
    assert "'2006+', '9999'" in note
    given = {"path": path, "date": "year", "since": 2010}
    assert places(bring(dem, inventory=given)) == [(0, 5), (1, 5)]
    assert dropped(bring.job) == {"not dated within `since` and `until`": 4}
    assert places(bring(dem, inventory=given | {"until": 2013, "since": None})) == [(2, 5)]
