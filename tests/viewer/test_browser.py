"""The viewer and the report in Chromium and Firefox, at the widths of a desk and of a phone."""

import re
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import geopandas as gpd
import numpy as np
import pytest
import shapely
from pyproj import Transformer
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.actions.pointer_input import PointerInput
from selenium.webdriver.common.keys import Keys

import lsm_cloud
from lsm_cloud.classing.zones import ZONE_NAMES
from lsm_cloud.report.sections import SECTIONS
from lsm_cloud.report.shading import greys_of, hillshade, shaded, shades_of
from lsm_cloud.report.style import WARM
from lsm_cloud.store import Raster
from lsm_cloud.viewer import server
from lsm_cloud.viewer.atlas import Atlas
from lsm_cloud.viewer.page import index_page
from tests.viewer.browsers import launch
from tests.viewer.conftest import serving

DESK, PHONE = 1280, 390
slow = pytest.mark.slow


@pytest.fixture(scope="module", params=["chromium", pytest.param("firefox", marks=slow)])
def browser(request):
    page = launch(request.param)
    yield page
    page.driver.quit()


@pytest.fixture(params=[DESK, pytest.param(PHONE, marks=slow)])
def page(request, browser):
    browser.resize(request.param)
    browser.errors.clear()
    yield browser
    assert not browser.errors


@pytest.fixture(scope="module")
def web(full, tmp_path_factory):
    return full.export("web", to=tmp_path_factory.mktemp("export")) / "web"


@pytest.fixture(params=["server", "disk", pytest.param("static host", marks=slow)])
def address(request, served, web):
    if request.param != "static host":
        yield served if request.param == "server" else (web / "index.html").as_uri()
        return
    files = partial(SimpleHTTPRequestHandler, directory=web.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), files) as host:
        threading.Thread(target=host.serve_forever).start()
        yield f"http://127.0.0.1:{host.server_port}/web/"
        host.shutdown()


def report_of(study):
    return Path(study.report).as_uri()


def zone_at(study, row, col):
    return ZONE_NAMES[int(study.maps["zone"][row, col])]


def middle_of(page):
    return tuple(map(float, re.search(r"view=(.+?),(.+?),", page.driver.current_url).groups()))


def touch(page, *offsets):
    """Put a finger on the map's middle, and move it by these offsets."""
    page.run("document.getElementById('map').scrollIntoView({block: 'center'})")
    actions = ActionBuilder(page.driver, mouse=PointerInput("touch", "finger"), duration=40)
    actions.pointer_action.move_to(page.one("#map")).pointer_down()
    for offset in offsets:
        actions.pointer_action.move_by(*offset)
    actions.pointer_action.pointer_up()
    actions.perform()


def test_any_cell_is_reached_and_equals_the_stores(page, address, full):
    page.open(address)
    for row, col in ((0, 0), (47, 96), (159, 159)):
        values = page.cell(row, col)
        assert values["Susceptibility zone"] == zone_at(full, row, col)
        for title, name in {"Score": "susceptibility", "Probability": "probability"}.items():
            assert np.float32(values[title]) == full.maps[name].values[row, col]
    assert "Why it scores so" in page.text("#viewer-values")
    loaded = page.run("return performance.getEntriesByType('resource').map(own => own.name)")
    assert all(name.startswith((address.removesuffix("index.html"), "data:")) for name in loaded)


def test_a_cell_has_its_zones_colour_as_on_paper_and_fades_to_the_relief(page, served, full):
    page.open(served + "#layer=zone&outlines=")
    page.cell(70, 100)
    dem = Raster.from_dict(full.store, full.grid, full.contents["dem"]["raster"])
    grey = greys_of(shades_of(hillshade(dem.read(full.grid.extent), 25)))[70, 100]
    zone = full.maps["zone"].values[70, 100]
    assert page.colour() == pytest.approx(shaded(zone, WARM, grey).tolist(), abs=1)
    page.one("#viewer-opacity").send_keys(Keys.HOME)
    page.until(lambda: page.colour() == [grey] * 3)


@slow
def test_a_position_is_found_however_it_is_typed(page, served):
    # The middle of the cell in row 40 and column 30.
    lon, lat = Transformer.from_crs(32633, 4326, always_xy=True).transform(490_762.5, 5_148_987.5)

    def sexagesimal(angle):
        return f"{int(angle)}° {int(angle * 60 % 60)}' {angle * 3600 % 60:.1f}\""

    page.open(served)
    for typed in (
        f"{lat:.5f}, {lon:.5f}",
        f"{lon:.5f} {lat:.5f}",
        f"{lat:.5f}; {lon:.5f}".replace(".", ","),
        f"{lat:.5f}° N, {lon:.5f}° E",
        f"lat {lat:.5f} lon {lon:.5f}",
        f"{sexagesimal(lat)}N {sexagesimal(lon)}E",
        "490762 5148987",
        "490762,5148987",
        "E 490,762 m, N 5,148,987 m",
        "y=5148987.5 x=490762.5",
    ):
        page.cell(1, 1)
        page.search(typed)
        page.values("row 40, column 30\n")
        if typed.startswith("y="):
            assert f"{lat:.5f}° N, {lon:.5f}° E" in page.text("#viewer-values")
    for typed, said in {
        f"{lat:.5f} S {lon:.5f} E": "outside the map",
        "<i>x": "“<i>x”",
        # As degrees and minutes, this would be on the map.
        "46,29 14,53": "outside the map",
    }.items():
        page.search(typed)
        page.until(lambda said=said: said in page.text("#viewer-found"))


def test_a_listed_slope_is_gone_to_labelled_and_given_one_rate(page, full):
    page.open(report_of(full))
    name = page.text("#motion a[href^='#slope=']")
    page.click("#motion a[href^='#slope=']")
    values, slope = page.values(f"Moving slope {name}"), full.candidates.set_index("id").loc[name]
    assert float(values["Mean speed down the slope"].split(" ± ")[0].split()[-1]) == pytest.approx(
        slope["speed"], abs=0.6
    )
    assert 0 <= page.box("#map")["top"] < 300
    assert slope.geometry.envelope.contains(shapely.Point(middle_of(page)))
    assert any(name in label.text for label in page.all(".viewer-label"))
    series = full.series(name).dropna(subset="downslope")
    dots = [own.get_attribute("d") for own in page.all("#viewer-values path[stroke-linecap]")]
    assert "".join(dots).count("M") == len(series) > 0
    if "Velocity downslope (mm/year)" in values:
        assert "one radar pixel" in page.text("#viewer-values")


def test_the_keyboard_alone_reads_a_place_and_a_slope(page, served, full):
    page.open(served)
    page.cell(50, 60)
    assert page.one("#map").accessible_name == "Map"
    page.until(
        lambda: page.press(Keys.TAB) or page.driver.switch_to.active_element == page.one("#map")
    )
    page.press(*"+" * 8, Keys.ENTER)
    page.values("row 50, column 60\n")
    while middle_of(page)[0] < 490_000 + 61 * 25:
        before = middle_of(page)
        page.press(Keys.RIGHT)
        page.until(lambda before=before: middle_of(page) != before)
    page.press(Keys.ENTER)
    assert page.values("row 50, column 61\n")["Susceptibility zone"] == zone_at(full, 50, 61)
    page.open(served)
    label = page.one(".viewer-label")
    page.until(lambda: page.press(Keys.TAB) or page.driver.switch_to.active_element == label)
    page.press(Keys.ENTER)
    page.values(f"Moving slope {label.text.removeprefix('▲ ')}")


@slow
def test_the_address_keeps_the_view(page, served):
    page.open(served)
    page.choose("Score")
    page.one("#viewer-opacity").send_keys(Keys.LEFT * 4)
    page.click("#viewer-outlines input")
    values, colour, link = page.cell(100, 20), page.colour(40, 40), page.driver.current_url
    page.open(link)
    assert page.values("row 100, column 20") == values
    page.until(lambda: page.colour(40, 40) == colour)
    assert not page.one("#viewer-outlines input").is_selected()
    page.open(served + "#view=a,b,0&layer=<b>&at=1&opacity=x")
    assert page.text("#viewer-legend strong") == "Susceptibility zone"


def test_nothing_covers_the_values_and_a_swipe_scrolls_the_page(page, full):
    page.open(report_of(full))
    touch(page)
    row, col = map(int, re.search(r"row (\d+), column (\d+)", page.until(
        lambda: page.values("row") and page.text("#viewer-values"))).groups())  # fmt: skip
    assert page.values()["Susceptibility zone"] == zone_at(full, row, col)
    values, frame = page.box("#viewer-values"), page.box("#map")
    assert values["left"] >= frame["right"] or frame["bottom"] <= values["top"] < 750
    view = re.search("view=[^&]*", page.driver.current_url)[0]
    touch(page, *[(0, -25)] * 4)
    assert view in page.driver.current_url
    assert page.one("#map").value_of_css_property("touch-action") == "pan-x pan-y"
    # Firefox's driver gives a page the events of a touch, but does not scroll by them.
    if page.driver.name == "chrome":
        assert page.box("#map")["top"] < frame["top"] - 50
    page.run("document.getElementById('map').scrollIntoView({block: 'center'})")
    ActionChains(page.driver).drag_and_drop_by_offset(page.one("#map"), 60, 0).perform()
    page.until(lambda: view not in page.driver.current_url)


@slow
def test_names_are_found_and_stay_text(page, served, planned):
    page.open(served)
    page.search("秭归")
    page.until(lambda: ".areas.regions" in page.driver.current_url)
    assert middle_of(page) == pytest.approx((493_000, 5_148_000), abs=25)
    assert page.cell(20, 70)["Regions"] == "=1+1 <i>west</i>"
    page.choose(next(o.text for o in page.all("option") if o.text.lower().startswith("lith")))
    assert "<img src=x>" in page.text("#viewer-legend")
    assert not page.all("#viewer img, #viewer i, #viewer b")
    page.open(report_of(planned))
    page.search("sao <b>joao")
    page.values("row 40, column 40\n")
    page.search("mill")
    page.click("#viewer-found button:last-child")
    page.values("row 119, column 80\n")


@slow
def test_units_planning_zones_reach_and_the_earlier_version_are_read(page, planned):
    maps, before = planned.maps.compute(), lsm_cloud.open(planned.store.url, 1)
    rise = maps["zone"].values.astype(int) - before.maps["zone"].values
    row, col = np.argwhere((np.abs(rise) == 1) & (maps["reach"] * maps["unit"] > 0).values)[0]
    with serving(planned) as address:
        page.open(address)
        page.choose("Change of zone since version 1")
        values = page.cell(row, col)
        assert page.cell(80, 130)["Surveyed for landslides"] == "no"
    assert values["Susceptibility zone (version 1)"] == zone_at(before, row, col)
    assert (
        values["Change of zone since version 1"]
        == f"1 {'higher' if rise[row, col] > 0 else 'lower'}"
    )
    assert values["Unit"] == str(int(maps["unit"][row, col]))
    for title, name in {"Planning zone": "planning_zone", "Within reach of zone": "reach"}.items():
        assert (
            values[title]
            == planned.rasters("maps")[name].attrs["classes"][str(int(maps[name][row, col]))]
        )


@slow
def test_a_listed_district_or_threatened_asset_is_gone_to(page, full):
    page.open(report_of(full))
    page.run("[...document.links].find(own => own.text == '秭归县').click()")
    page.until(lambda: ".areas.regions" in page.driver.current_url)
    assert middle_of(page) == pytest.approx((493_000, 5_148_000), abs=25)
    worst = full.tables["reach_ranking"].iloc[0]
    page.click("#runout a[href^='#find=']")
    row, col = int((5_150_000 - worst["y"]) // 25), int((worst["x"] - 490_000) // 25)
    grade = page.values(f"row {row}, column {col}\n")["Source slope that feeds the cell"]
    assert grade in page.text("#runout details tbody tr")


@slow
def test_ground_beyond_the_boundary_is_not_called_out_of_reach(page, others):
    study = others("bounded")
    reach, scored = study.maps["reach"].values, study.maps["zone"].values > 0
    # A cell just beyond the boundary, where the DEM and so the relief go on.
    beyond = np.argwhere(~scored & np.roll(scored, 1, axis=1))[10]
    with serving(study) as address:
        page.open(address + "#layer=reach")
        spared = page.cell(*np.argwhere(scored & (reach == 0))[0])
        assert spared["Within reach of zone"] == "Out of reach"
        assert page.cell(*beyond)["Within reach of zone"] == "no data"
    assert "does not mean that the ground is safe" in page.text("#viewer-values")
    assert "out of reach" in page.text("#viewer-legend")


@slow
def test_a_layer_that_is_too_dear_from_afar_asks_to_be_zoomed_to(page, full, monkeypatch):
    monkeypatch.setattr(server, "LAST_LEVEL", 0)
    monkeypatch.setattr(server, "FARTHEST", 0.2)
    with serving(full) as address:
        page.open(address + "#layer=slope")
        page.until(page.one("#viewer-far").is_displayed)
        page.cell(80, 80)
        page.click(".leaflet-control-zoom-in")
        assert not page.one("#viewer-far").is_displayed()
        assert len(set(page.colour())) > 1


@slow
def test_a_file_lost_from_the_folder_is_named(page, web, tmp_path):
    copy = Path(shutil.copytree(web, tmp_path / "web"))
    next(copy.glob("data-*/0/0/1_1.js")).unlink()
    page.open((copy / "index.html").as_uri())
    page.search("row 50 col 50")
    page.values("could not be read")
    assert "0/0/1_1.js" in page.text("#viewer-problem")


@pytest.fixture(scope="module")
def others(generated, runner, tmp_path_factory):
    """Runs, once each, the studies that have the sections which `full` and `planned` lack."""
    folder, made = tmp_path_factory.mktemp("others"), {}
    slides = gpd.read_file(generated / "landslides.gpkg")
    slides[::2].to_file(folder / "half.gpkg")
    anywhere = np.random.default_rng(0).uniform(
        [490_000, 5_146_000], [494_000, 5_150_000], (150, 2)
    )
    gpd.GeoSeries(shapely.points(anywhere), crs=32633).to_file(folder / "random.gpkg")
    disc = shapely.Point(492_000, 5_148_000).buffer(1900)
    gpd.GeoSeries([disc], crs=32633).to_file(folder / "disc.gpkg")
    track = {"path": str(generated / "interferograms/ascending"), "format": "hyp3"}
    base = {"dem": str(generated / "dem.tif"), "factors": ["slope", "aspect", "elevation"]}
    fitted = {"inventory": str(generated / "landslides.gpkg"), "models": ["logistic"]}
    settings = {
        "two inventories": fitted | {"compare_inventory": str(folder / "half.gpkg")},
        "factor sets": fitted
        | {"screening": {"search": {"sizes": [1, 2], "rankings": ["relieff"]}}},
        "no skill": fitted | {"inventory": str(folder / "random.gpkg")},
        "radar alone": {"insar": {"tracks": {"up": track}}},
        "runout alone": {"runout": {"angle": 30, "sources": str(folder / "half.gpkg")}},
        "bounded": fitted
        | {"grid": {"boundary": str(folder / "disc.gpkg")}, "runout": {"angle": 30}},
        "borrowed model": {"model_from": str(folder / "factor sets")},
    }

    def study(name):
        if name == "borrowed model":
            study("factor sets")
        if name not in made:
            own = base | settings[name] | {"store": str(folder / name)}
            made[name] = lsm_cloud.run(own, runner.client)
        return made[name]

    return study


# What each study's report must show.
OPTIONAL = {
    "full": ["Regions and districts", "Exposure", "Ground motion"],
    "planned": ["What changed since version 1", "Zones for planning", "Mapping units"],
    "two inventories": ["Two inventories compared"],
    "factor sets": ["Solid: held-out blocks."],
    "no skill": ["This model shows no skill", "Do not use this map."],
    "radar alone": ["Ground motion"],
    "runout alone": ["Where debris can reach"],
    "borrowed model": ["The borrowed model"],
}


@slow
@pytest.mark.parametrize("name", OPTIONAL)
def test_each_optional_section_shows_whole_and_each_layer_draws(page, others, request, name):
    study = request.getfixturevalue(name) if name in ("full", "planned") else others(name)
    page.open(report_of(study))
    words = page.run(
        "return [...document.querySelectorAll('h2, p, figcaption')].map(own => own.textContent)"
    )
    for phrase in OPTIONAL[name]:
        assert phrase in " ".join(words)
    for title in [option.text for option in page.all("#viewer-layer optgroup option")]:
        page.choose(title)
        assert page.all("#viewer-legend .viewer-swatch")
    assert page.cell(80, 80)
    page.run("document.querySelectorAll('section details').forEach(own => own.open = true)")
    hidden = """return [document.documentElement, ...document.querySelectorAll('section *')]
        .filter(own => own.scrollWidth > own.clientWidth + 1 && (own === document.documentElement
            || own instanceof HTMLElement && getComputedStyle(own).overflowX !== 'visible'))
        .map(own => own.outerHTML.slice(0, 200))"""
    page.run("return new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
    assert page.run(hidden) == []
    targets = "return [...document.querySelectorAll('a[href^=\"#layer=\"]')].map(own => own.hash)"
    assert {own.removeprefix("#layer=") for own in page.run(targets)} <= set(study.maps)
    assert not page.text("#viewer-problem")


@slow
@pytest.mark.parametrize(
    ("name", "said"), [("no skill", "Do not use this map."), ("borrowed model", "not validated")]
)
def test_the_map_alone_carries_the_reports_warning(others, name, said):
    assert said in index_page(Atlas.of(others(name))).partition("</header>")[0]


def test_every_section_that_a_study_may_lack_is_tried():
    always = {"inputs", "factors", "screening", "models", "validation"}
    tried = {phrase for phrases in OPTIONAL.values() for phrase in phrases}
    assert {section.title for section in SECTIONS if section.key not in always} <= tried


def test_on_paper_the_still_map_takes_the_live_ones_place(browser, full):
    if browser.driver.name != "chrome":
        pytest.skip("only Chromium's driver can show a page as it is printed")
    browser.open(report_of(full))
    assert not browser.one("#still").is_displayed()
    browser.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "print"})
    shown = [browser.one(part).is_displayed() for part in ("#still", "#viewer")]
    browser.resize(680)
    browser.run("document.querySelectorAll('details').forEach(own => own.open = true)")
    browser.run("return new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
    cut = (
        "return [...document.querySelectorAll('.wide')].filter(b => b.scrollWidth > b.clientWidth)"
    )
    wider_than_a4 = browser.run(cut)
    browser.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": ""})
    assert shown == [True, False]
    assert not wider_than_a4
