import base64
import io
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pyproj import CRS

from lsm_cloud import InputError, LsmError
from lsm_cloud.grid import Window
from lsm_cloud.insar.lattice import Lattice
from lsm_cloud.report import pictures, svg
from lsm_cloud.report.charts import Axis, Series, bars, lines
from lsm_cloud.report.maps import map_figure
from lsm_cloud.report.style import WARM, palette_of
from lsm_cloud.store import Raster
from tests.conftest import ground_of, stored

SVG = "{http://www.w3.org/2000/svg}"


def pixels(picture):
    return np.array(Image.open(io.BytesIO(base64.b64decode(picture.uri.partition(",")[2]))))


def test_a_thinned_picture_is_every_nth_cell_across_tiles_and_covers_their_ground(new_job):
    job, scores = new_job(), np.random.default_rng(0).random((101, 83), "float32")
    scores[:9] = np.nan
    grid = ground_of(job, scores, 32).grid
    layer = pictures.Layer("Score", stored(job, "susceptibility", scores, grid), grid.extent)
    picture = pictures.draw({"score": layer.within(1000)})["score"]
    expected = np.nan_to_num(np.floor(10 * scores[::3, ::3]) + 1)
    np.testing.assert_array_equal(pixels(picture), expected)
    assert picture.bounds == (500_000, 5_000_000 - 1020, 500_000 + 840, 5_000_000)
    assert picture.legend[0][1] == "0.9 or more"


def test_images_of_pure_noise_in_every_layer_leave_a_page_under_20_mb(new_job):
    job, noise = new_job(), np.random.default_rng(0).random((400, 400), "float32")
    grid = ground_of(job, noise, 512).grid
    raster = stored(job, "susceptibility", noise, grid)
    layers = {n: pictures.Layer(n, raster, grid.extent) for n in (pictures.RELIEF, "score")}
    dearest = max(len(picture.uri) for picture in pictures.draw(layers).values()) / noise.size
    assert dearest * pictures.PIXELS_IN_ALL < 16e6


def test_rare_classes_are_drawn_as_one_and_a_style_still_has_a_colour_for_each(new_job):
    job, codes = new_job(), np.floor(np.sqrt(np.arange(400, dtype="float32"))).reshape(20, 20)
    grid = ground_of(job, codes, 32).grid
    raster = stored(job, "rock", codes, grid, classes={str(n): f"unit {n}" for n in range(20)})
    picture = pictures.draw({"rock": pictures.Layer("rock", raster, grid.extent, True)})["rock"]
    labels = [label for _, label in picture.legend]
    assert labels == [*(f"unit {n}" for n in range(19, 12, -1)), "others"]
    np.testing.assert_array_equal(pixels(picture), np.minimum(20 - codes, 8))
    assert len(set(palette_of(raster).colours)) == 20


def test_a_slope_is_brightest_facing_north_west_and_level_ground_has_the_sine_of_the_sun():
    down, across = np.indices((5, 5), "float32") * 10 * np.sqrt(0.5, dtype="float32")
    shades = [pictures.hillshade(sign * (down + across), 10)[2, 2] for sign in (1, 0, -1)]
    assert shades == pytest.approx([1, np.sin(np.radians(45)), 0], abs=1e-6)


def test_the_zones_darken_in_order_so_that_they_part_in_grey_too():
    greys = [Image.new("RGB", (1, 1), hue).convert("L").getpixel((0, 0)) for hue in WARM]
    assert (np.diff(greys) < -30).all()


@given(st.text(st.characters(exclude_categories=["Cs"])))
def test_any_name_gives_a_well_formed_figure_with_no_element_of_its_own(name):
    def tags(label):
        figure = bars(label, [label], [1.0], ["#000"], ".1f", 300, headed=True)
        return [element.tag for element in ElementTree.fromstring(figure._repr_svg_()).iter()]

    assert tags(name) == tags("plain")


@given(st.floats(-1e7, 1e7), st.floats(1e-3, 1e7), st.integers(4, 12))
def test_ticks_are_a_few_even_steps_within_the_limits(low, span, most):
    marks = svg.ticks(low, low + span, most)
    assert 1 <= len(marks) <= most + 1
    assert low - 1e-4 * span <= marks[0] <= marks[-1] <= low + 1.0001 * span


def test_a_point_is_drawn_where_its_axes_say():
    series = Series([0.2, 1], [0.6, 0], "#000", dots=True)
    root = ElementTree.fromstring(
        lines("", [series], Axis("", (0, 1)), Axis("", (0, 1)))._repr_svg_()
    )
    dot, labels = root.find(f".//{SVG}circle"), root.findall(f".//{SVG}text")
    across = next(t for t in labels if (t.text, t.get("text-anchor")) == ("0.2", "middle"))
    up = next(t for t in labels if (t.text, t.get("text-anchor")) == ("0.6", "end"))
    assert float(dot.get("cx")) == float(across.get("x"))
    assert float(dot.get("cy")) == pytest.approx(float(up.get("y")), abs=5)


def test_every_figure_stands_alone_and_keeps_names_whole(full):
    figures = {name: ElementTree.fromstring(f._repr_svg_()) for name, f in full.plot.all()}
    assert {"map_zone", "map_velocity_ascending", "roc", "response", "zones"} <= set(figures)
    for root in figures.values():
        defined = {f"#{element.get('id')}" for element in root.iter()}
        assert {use.get("href") for use in root.iter(f"{SVG}use")} <= defined
    assert {"砂岩", "<img src=x>"} <= {text.text for text in figures["classes"].iter(f"{SVG}text")}


def test_a_printed_map_has_the_zones_colours_in_their_places(full, tmp_path):
    full.plot.map(landslides=False, candidates=False, side=256).save(tmp_path / "map.png")
    # The frame starts at (24, 18), and at 300 dots an inch a cell is 5 dots wide.
    drawn = np.array(Image.open(tmp_path / "map.png"), float)[58::5, 77::5, :3][:160, :160]
    colours = np.array([list(bytes.fromhex(hue[1:])) for hue in WARM])[full.maps["zone"].values - 1]
    shade = drawn[..., :1] / colours[..., :1]
    assert np.abs(drawn - colours * shade).max() < 4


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
    lattice = Lattice(crs, 0.001, 10.0, 60.01, Window(0, 0, 64, 128), 64, 0.001, 80.0, 1)
    raster = Raster.plan(new_job().artefact("track"), "velocity", lattice, lattice.tiles())
    for tile in raster.tiles:
        raster.write(tile, np.zeros(tile.shape))
    picture = pictures.draw({"track": pictures.Layer("track", raster, window)})["track"]
    root = ElementTree.fromstring(map_figure(lattice, window, picture, None, [], 300)._repr_svg_())
    frame, image = root.find(f".//{SVG}svg"), root.find(f".//{SVG}image")
    # At 60° north a degree of longitude is half one of latitude.
    assert float(frame.get("height")) == pytest.approx(300, abs=0.1)
    placed = [float(image.get(key)) for key in ("x", "y", "width", "height")]
    assert placed == [float(number) for number in frame.get("viewBox").split()] == [20, 10, 80, 40]
    assert "10.04°" in [text.text for text in root.iter(f"{SVG}text")]


def test_a_study_of_one_factor_has_every_figure(small, run):
    study = run(small, factors=["slope"], layers={}, map={"trust": False})
    assert [name for name, figure in study.plot.all() if re.search(r"\bnan\b", figure.body)] == []
