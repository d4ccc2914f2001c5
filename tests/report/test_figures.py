import base64
import io
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import matplotlib.figure
import matplotlib.style
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.image import AxesImage
from PIL import Image
from pyproj import CRS, Geod

from lsm_cloud import InputError, LsmError
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.insar.radar_grid import RadarGrid
from lsm_cloud.report import page, pictures
from lsm_cloud.report.charts import Axis, Series, bars, lines
from lsm_cloud.report.maps import map_panel
from lsm_cloud.report.marks import candidate_marks
from lsm_cloud.report.plots import Plots
from lsm_cloud.report.style import WARM, palette_of
from lsm_cloud.report.tables import cell
from lsm_cloud.report.text import in_decimals, width_of, wrapped
from lsm_cloud.store import Artefact, Raster
from lsm_cloud.viewer.page import live_map
from tests.conftest import ground_of, stored

SVG = "{http://www.w3.org/2000/svg}"


def pixels(picture):
    return np.array(picture.image())


def parsed(figure):
    return ElementTree.fromstring(figure._repr_svg_())


def texts(figure):
    return [text.text for text in parsed(figure).iter(f"{SVG}text")]


def one_bar(name):
    return bars(name, [name], [1.0], ["#000"], Axis("Share"), 300, headed=True).figure()


def test_a_thinned_picture_is_every_nth_cell_across_tiles_and_covers_their_ground(new_job):
    job, scores = new_job(), np.random.default_rng(0).random((101, 83), "float32")
    scores[:9] = np.nan
    grid = ground_of(job, scores, 32).grid
    layer = pictures.MapLayer("Score", stored(job, "susceptibility", scores, grid), grid.extent)
    picture = pictures.draw({"score": layer.within(1000)})["score"]
    expected = np.nan_to_num(np.floor(10 * scores[::3, ::3]) + 1)
    np.testing.assert_array_equal(pixels(picture), expected)
    assert picture.bounds == (500_000, 5_000_000 - 1020, 500_000 + 840, 5_000_000)
    assert picture.legend[0][1] == "0.9 or more"


def test_images_of_pure_noise_in_every_layer_leave_a_page_under_20_mb(new_job):
    job, noise = new_job(), np.random.default_rng(0).random((400, 400), "float32")
    grid = ground_of(job, noise, 512).grid
    raster = stored(job, "susceptibility", noise, grid)
    layers = {n: pictures.MapLayer(n, raster, grid.extent) for n in (pictures.RELIEF, "score")}
    dearest = max(len(picture.uri) for picture in pictures.draw(layers).values()) / noise.size
    assert dearest * pictures.PIXELS_IN_ALL < 16e6


def test_rare_classes_are_drawn_as_one_and_a_style_still_has_a_colour_for_each(new_job):
    job, codes = new_job(), np.floor(np.sqrt(np.arange(400, dtype="float32"))).reshape(20, 20)
    grid = ground_of(job, codes, 32).grid
    raster = stored(job, "rock", codes, grid, classes={str(n): f"unit {n}" for n in range(20)})
    picture = pictures.draw({"rock": pictures.MapLayer("rock", raster, grid.extent, True)})["rock"]
    labels = [label for _, label in picture.legend]
    assert labels == [*(f"unit {n}" for n in range(19, 12, -1)), "others"]
    np.testing.assert_array_equal(pixels(picture), np.minimum(20 - codes, 8))
    assert len(set(palette_of(raster).colours)) == 20


def test_the_zones_darken_in_order_so_that_they_part_in_grey_too():
    greys = [Image.new("RGB", (1, 1), hue).convert("L").getpixel((0, 0)) for hue in WARM]
    assert (np.diff(greys) < -30).all()


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.text(st.characters(exclude_categories=["Cs"])))
def test_any_name_gives_a_well_formed_figure_with_no_element_of_its_own(name):
    tags = {element.tag.removeprefix(SVG) for element in parsed(one_bar(name)).iter()}
    assert tags <= {"svg", "defs", "clipPath", "rect", "g", "use", "path", "text"}


@pytest.mark.parametrize("name", ["$1 to $2", r"$\nonsense{$", "_private", "<b>&amp;", "砂岩"])
def test_a_name_stays_text_in_labels_titles_and_legends(name, recwarn):
    chart = lines(name, [Series([0, 1], [0, 1], "#000", name)], Axis(name), Axis(name)).figure()
    assert (texts(one_bar(name)).count(name), texts(chart).count(name)) == (2, 3)
    assert not recwarn


def test_a_png_takes_a_letter_that_dejavu_sans_lacks_from_another_font(tmp_path, recwarn):
    # matplotlib's STIX fonts have it, and matplotlib warns of a letter that it cannot draw.
    chart = bars("", ["\N{HIRAGANA LETTER NO}"], [1.0], ["#000"], Axis("Share"), 300)
    chart.figure().save(tmp_path / "a.png")
    assert not recwarn


@given(st.text("aWi 砂", max_size=24))
def test_a_long_name_is_wrapped_and_loses_no_letter(name):
    shown = wrapped(name, 140)
    assert width_of(shown) <= 140
    assert "".join(shown.split()) == "".join(name.split())


def test_small_numbers_are_written_out():
    assert in_decimals("-5.317e-05 to 1e-07") == "−0.00005317 to 0.0000001"
    assert cell(-5.317e-05) == "−0.0000532"


def test_every_figure_stands_alone_and_names_factors_and_classes_in_words(full):
    figures = dict(full.plot.all())
    assert {"map_zone", "map_velocity_ascending", "roc", "response", "zones"} <= set(figures)
    for figure in figures.values():
        svg = figure._repr_svg_()
        defined = {element.get("id") for element in ElementTree.fromstring(svg).iter()}
        assert set(re.findall(r'(?:href="|url\()#(\w+)', svg)) <= defined
    shown = {"砂岩", "<img src=x>", "Distance to faults (m)", "Frequency ratio, by landslides"}
    assert shown <= set(texts(figures["classes"]))
    assert {"Slope (degrees)", "Mean score"} <= set(texts(figures["response"]))


def test_a_figure_is_matplotlibs_and_can_be_restyled(full):
    figure = full.plot.roc()
    assert isinstance(figure, matplotlib.figure.Figure)
    figure.axes[0].set_title("Our valley")
    figure.savefig(file := io.BytesIO(), format="pdf")
    assert file.getvalue().startswith(b"%PDF")
    assert "Our valley" in texts(figure)


def test_the_page_has_the_same_bytes_in_two_threads_and_under_the_users_style(full):
    style = {"text.usetex": True, "svg.fonttype": "path", "figure.autolayout": True}
    with matplotlib.style.context(
        ["seaborn-v0_8-poster", "ggplot", "dark_background", "fast", style]
    ):
        before = matplotlib.rcParams.copy()
        with ThreadPoolExecutor(2) as pool:
            pages = set(pool.map(page.render, [full] * 2, [live_map(full)] * 2))
        assert dict.items(matplotlib.rcParams) == dict.items(before)
    assert [own == Path(full.report).read_text(encoding="utf-8") for own in pages] == [True]


def test_opening_loads_no_matplotlib_and_drawing_no_pyplot(full):
    code = f"""import sys, lsm_cloud, lsm_cloud.runs.run
study = lsm_cloud.open({full.store.url!r})
print("matplotlib" in sys.modules)
study.plot.roc()._repr_svg_()
print("matplotlib.pyplot" in sys.modules)"""
    assert subprocess.check_output([sys.executable, "-c", code]).split() == [b"False", b"False"]


def test_a_printed_map_has_the_zones_colours_in_their_places(full, tmp_path):
    figure = full.plot.map(landslides=False, candidates=False, side=256)
    figure.save(tmp_path / "map.png")
    zones, image = full.maps["zone"], np.array(Image.open(tmp_path / "map.png"), float)
    centres = np.stack(np.meshgrid(zones.x, zones.y), axis=-1).reshape(-1, 2)
    x, y = figure.axes[0].transData.transform(centres).astype(int).T
    drawn = image[-1 - y, x, :3].reshape(160, 160, 3)
    legend = np.array([list(bytes.fromhex(hue[1:])) for hue in WARM])
    nearest = np.linalg.norm(drawn[..., None, :] - legend, axis=-1).argmin(axis=-1) + 1
    # The frame's line covers the outermost cells.
    np.testing.assert_array_equal(nearest[1:-1, 1:-1], zones.values[1:-1, 1:-1])


def test_a_png_has_the_pixels_and_the_resolution_that_matplotlib_saves(full, tmp_path):
    figure = full.plot.map(side=200)
    figure.patch.set_alpha(0.5)
    figure.save(tmp_path / "ours.png")
    figure.savefig(tmp_path / "theirs.png", dpi=300)
    with Image.open(tmp_path / "ours.png") as ours, Image.open(tmp_path / "theirs.png") as theirs:
        assert ours.info["dpi"] == theirs.info["dpi"]
        np.testing.assert_array_equal(ours, theirs)


def test_a_map_saved_as_svg_holds_the_image_that_its_png_shows(full, tmp_path):
    figure = full.plot.map(landslides=False, candidates=False, side=256)
    for ending in ("png", "svg"):
        figure.save(tmp_path / f"map.{ending}")
    (element,) = ElementTree.parse(tmp_path / "map.svg").iter(f"{SVG}image")
    uri = element.get("{http://www.w3.org/1999/xlink}href")
    held = Image.open(io.BytesIO(base64.b64decode(uri.partition(",")[2])))
    assert held.size == (800, 800)
    # A cell is five dots wide, and the frame's line covers the outermost.
    left, top = (round(float(element.get(side)) * 300 / 72) for side in "xy")
    shown = np.array(Image.open(tmp_path / "map.png"))[top:, left:]
    np.testing.assert_array_equal(np.array(held)[7:790:5, 7:790:5], shown[7:790:5, 7:790:5])


@pytest.mark.parametrize(
    "view",
    [
        {},
        {"xlim": (490_510, 491_790), "ylim": (5_145_010, 5_147_890)},
        {"xlim": (494_000, 490_000), "ylim": (5_150_000, 5_146_000)},
        {"xlim": (0, 1)},
    ],
)
def test_a_maps_cells_fall_where_matplotlib_would_put_them(full, view):
    def drawn(kind):
        figure = full.plot.map(landslides=False, candidates=False, side=256)
        (image,) = figure.axes[0].images
        image.__class__ = kind or type(image)
        figure.axes[0].set(**view)
        figure.savefig(file := io.BytesIO(), format="png")
        return np.array(Image.open(file))

    # Where a dot's middle lies on the edge of a cell, rounding decides.
    assert (drawn(None) != drawn(AxesImage)).any(axis=-1).mean() < 0.005


def test_a_legend_reads_row_by_row_from_the_highest_zone(full):
    figure = full.plot.map(landslides=False, candidates=False, side=300)
    figure.draw_without_rendering()
    labels = figure.axes[0].get_legend().get_texts()
    labels.sort(
        key=lambda text: (-round(text.get_window_extent().y0, -1), text.get_window_extent().x0)
    )
    assert [own.get_text() for own in labels] == [
        "Very high",
        "High",
        "Moderate",
        "Low",
        "Very low",
    ]


def test_a_map_of_reach_lists_only_the_zones_that_landslides_start_in(full):
    reach, picture = full.maps["reach"].values, full.plot.pictures["reach"]
    assert np.unique(reach).tolist() == [0, 4, 5]
    assert [tuple(key) for key in picture.legend] == [(WARM[4], "Very high"), (WARM[3], "High")]
    drawn = np.array(picture.image().convert("RGB"))
    for zone in (4, 5):
        assert (drawn[reach == zone] == list(bytes.fromhex(WARM[zone - 1][1:]))).all()


def test_a_picture_with_other_cells_and_bounds_lies_on_its_own_ground(full):
    grid, zones = full.grid, full.plot.pictures["zone"]
    west, south, east, north = zones.bounds
    corner = replace(zones, bounds=(west, (south + north) / 2, (west + east) / 2, north))
    (axes,) = map_panel(grid, grid.extent, corner, None, [], 300).figure().axes
    drawn = axes.images[0].get_array()
    expected = np.array(zones.image().convert("RGB"))[1::2, 1::2]
    np.testing.assert_array_equal(drawn[:80, :80], expected)
    assert len(np.unique(drawn[80:])) == len(np.unique(drawn[:, 80:])) == 1


def test_zones_without_held_out_landslides_chart_only_the_land(full):
    plot = Plots(full)
    plot.table("zones")["landslide_share"] = np.nan
    shown = texts(plot.zones())
    assert "Very high: land" in shown
    assert not [words for words in shown if "landslides" in words]


def test_a_map_whose_candidates_are_all_rejected_has_no_outline(full):
    marks = [candidate_marks(full.grid, full.candidates.assign(verdict="rejected"))]
    panel = map_panel(full.grid, full.grid.extent, full.plot.pictures["zone"], None, marks, 200)
    assert "Moving slopes" in texts(figure := panel.figure())
    assert not figure.axes[0].collections[0].get_paths()


def test_landslides_are_marked_at_their_cells(full):
    (axes,) = full.plot.map(candidates=False).axes
    dots = axes.lines[0]
    places = (dots.get_transform() - axes.transData).transform(dots.get_xydata())
    sites = full.tables["samples"].query("label == 1").drop_duplicates("site")
    np.testing.assert_allclose(places[:, 0], full.maps.x[sites["col"].values], atol=0.01)
    np.testing.assert_allclose(places[:, 1], full.maps.y[sites["row"].values], atol=0.01)


@pytest.mark.parametrize("cell_size", [0.05, 3, 25, 47, 900])
def test_the_scale_bar_is_as_long_as_it_says(full, cell_size):
    grid = Grid(full.grid.crs, cell_size, 0, 0, full.grid.extent, 64)
    (axes,) = map_panel(grid, grid.extent, full.plot.pictures["zone"], None, [], 290).figure().axes
    (label,) = (text.get_text() for text in axes.texts if text.get_text().endswith("m"))
    length, unit = label.split()
    metres = float(length) * {"m": 1, "km": 1000}[unit]
    assert np.ptp(axes.lines[0].get_xdata()) == pytest.approx(metres)
    assert 0.15 < metres / (160 * cell_size) < 0.42


def test_an_unfinished_study_shows_and_draws_what_it_has_and_says_what_it_lacks(small, run):
    study = run(small, "factors", name="<b>")
    assert "<strong>&lt;b&gt;</strong>, unpublished" in study._repr_html_()
    assert "(degrees)" in study.plot.map("slope")._repr_svg_()
    with pytest.raises(InputError, match="Did you mean 'slope'"):
        study.plot.map("slop")
    with pytest.raises(LsmError, match="no table 'folds' to draw"):
        study.plot.roc()


def test_a_track_in_degrees_keeps_the_shape_of_its_ground(new_job):
    crs, window = CRS.from_epsg(4326).to_wkt(), Window(10, 20, 40, 80)
    lattice = RadarGrid(crs, 0.001, 10.0, 60.01, Window(0, 0, 64, 128), 64, 0.001, 80.0, 1)
    raster = Raster.plan(Artefact(new_job().store, "track"), "velocity", lattice, lattice.tiles())
    for tile in raster.tiles:
        raster.write(tile, np.zeros(tile.shape))
    picture = pictures.draw({"track": pictures.MapLayer("track", raster, window)})["track"]
    figure = map_panel(lattice, window, picture, None, [], 300).figure()
    (axes,) = figure.axes
    # At 60° north a degree of longitude is half one of latitude.
    assert axes.bbox.height == pytest.approx(axes.bbox.width, rel=1e-3)
    assert axes.images[0].get_extent() == pytest.approx([10.02, 10.1, 59.96, 60])
    assert "10.04°" in texts(figure)
    assert "1 km" in texts(figure)
    ends = axes.lines[0].get_xdata()
    assert Geod(ellps="WGS84").inv(min(ends), 59.98, max(ends), 59.98)[2] == pytest.approx(
        1000, 0.01
    )


def test_a_study_of_one_factor_has_every_figure(small, run):
    study = run(small, factors=["slope"], layers={}, map={"trust": False})
    assert [name for name, figure in study.plot.all() if "nan" in texts(figure)] == []
