"""A map for paper: a picture over shaded relief, with coordinates, a scale bar and a legend."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D
from matplotlib.transforms import Affine2D, Bbox, Transform, blended_transform_factory
from PIL import Image

from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.report.figure import PIXELS_PER_INCH, PRINT_DPI
from lsm_cloud.report.marks import Marks
from lsm_cloud.report.panels import (
    BOLD,
    BOLD_WIDTH,
    PIXEL,
    Key,
    Legend,
    Panel,
    frame,
    graduate,
    height_of,
    pixels,
    stroke,
    swatch,
    write,
)
from lsm_cloud.report.pictures import Picture
from lsm_cloud.report.shading import shaded
from lsm_cloud.report.style import INK
from lsm_cloud.report.text import in_decimals, wrapped

METRES_PER_DEGREE = 111_320
NO_RATE = "#b5b5b5"
# The least width of the legend and notes, and the greatest of the scale bar, in pixels.
TEXT_WIDTH, SCALE_WIDTH = 300, 120


def map_panel(
    grid: Grid,
    window: Window,
    picture: Picture,
    relief: Picture | None,
    marks: Sequence[Marks],
    side: float,
    footnotes: Sequence[str] = (),
) -> Panel:
    """Map a picture in a frame that fits `side` pixels across, and a quarter more down."""
    west, south, east, north = grid.bounds(window)
    degrees = grid.crs.startswith("GEOG")
    narrowing = math.cos(math.radians((north + south) / 2)) if degrees else 1
    metres_per_unit = narrowing * METRES_PER_DEGREE if degrees else 1
    shape = (north - south) / (east - west) / narrowing
    width = min(side, 1.25 * side / shape)
    height, room = width * shape, max(width, TEXT_WIDTH)
    heading = wrapped(picture.title, room / BOLD_WIDTH)
    keys = [(swatch(colour), label) for colour, label in picture.legend]
    legend = Legend([*keys, *map(_key, marks)], room)
    notes = "\n".join(wrapped(note, room) for note in footnotes)
    top, below = height_of(heading) + 16, 48

    def coordinate(value: float) -> str:
        return in_decimals(f"{value:z.8g}°" if degrees else f"{value / 1000:z.8g} km")

    def draw(axes: Axes) -> None:
        frame(axes, list(axes.spines), grid=False)
        colours = _shaded(grid, window, picture, relief, width * PRINT_DPI / PIXELS_PER_INCH)
        image = _Cells(axes, interpolation="nearest", origin="upper")
        image.set(data=colours, extent=(west, east, south, north), clip_path=axes.patch)
        axes.add_image(image)
        axes.set(xlim=(west, east), ylim=(south, north))
        cells = Affine2D().scale(grid.resolution, -grid.resolution).translate(west, north)
        for mark in marks:
            _draw_marks(axes, mark, cells + axes.transData, math.sqrt(side / 600))
        # As one image, 25,000 landslides take no more room than none.
        axes.set_rasterization_zorder(1.5)
        graduate(axes.xaxis, max(int(width / 70), 1), coordinate)
        # A northing in the bottom corner would run into the first easting.
        lowest = south + 22 * (north - south) / height
        graduate(axes.yaxis, max(int(height / 70), 1), lambda y: coordinate(y) * bool(y > lowest))
        axes.yaxis.get_major_ticks(1)[0].label1.set(rotation=90, va="center")
        write(axes, 0, -top / 2, heading, font=BOLD)
        _draw_scale(axes, west, (east - west) / width, metres_per_unit, height + 34)
        legend.draw(axes, 0, height + below)
        write(axes, 0, height + below + legend.height + 6 + height_of(notes) / 2, notes)

    bottom = below + legend.height + height_of(notes) + 12
    return Panel(picture.title, (width, height), (26, top, room - width + 30, bottom), draw)


class _Cells(AxesImage):
    """An image whose nearest cells are copied as bytes. In floats that takes ten times as long."""

    def make_image(self, renderer: Any, magnification: float = 1, unsampled: bool = False) -> Any:
        cells, whole = np.asarray(self.get_array()), self.get_window_extent()
        style = (
            self.get_interpolation(),
            self.get_alpha(),
            self.origin,
            cells.shape[2:],
            cells.dtype,
        )
        shown = Bbox.intersection(whole, self.get_clip_box() or whole)
        # A user may have restyled it.
        if unsampled or shown is None or style != ("nearest", None, "upper", (3,), np.uint8):
            return super().make_image(renderer, magnification, unsampled)
        left, bottom, right, top = np.floor(np.multiply(shown.extents, magnification) + 0.5)

        def under(first: float, last: float, start: float, end: float, count: int) -> np.ndarray:
            shares = ((np.arange(first, last) + 0.5) / magnification - start) / (end - start)
            return (shares * count).astype(int).clip(0, count - 1)

        rows = under(bottom, top, whole.y1, whole.y0, cells.shape[0])
        cols = under(left, right, whole.x0, whole.x1, cells.shape[1])
        opaque = np.asarray(Image.fromarray(cells).convert("RGBA"))
        pixels = opaque.take(cols, axis=1).take(rows, axis=0)
        return pixels, left / magnification, bottom / magnification, None


def _shaded(
    grid: Grid, window: Window, picture: Picture, relief: Picture | None, dots: float
) -> np.ndarray:
    """Lay the picture's colours over the relief, in an image at most `dots` wide."""
    west, south, east, north = grid.bounds(window)
    step = max((relief or picture).step, window.width / dots)
    size = math.ceil(window.width / step), math.ceil(window.height / step)

    def framed(own: Picture) -> Image.Image:
        # The tracks' joint motion has cells and bounds of its own.
        image, (left, bottom, right, top) = own.image(), own.bounds
        across, down = image.width / (right - left), image.height / (top - bottom)
        box = np.array([west - left, top - north, east - left, top - south]) * ([across, down] * 2)
        return image.transform(size, Image.Transform.EXTENT, box.tolist())

    if relief:
        classes, greys = np.asarray(framed(picture)), np.asarray(framed(relief))
        return shaded(classes, picture.palette().colours, greys)
    colours, paper = framed(picture).convert("RGBA"), Image.new("RGB", size, NO_RATE)
    paper.paste(colours, mask=colours)
    return np.asarray(paper)


def _key(marks: Marks) -> Key:
    colour = marks.strokes[-1][0]
    dot = {"markersize": 2.5} if marks.dots else {"markersize": 8, "markerfacecolor": "none"}
    return Line2D([], [], **stroke(colour, PIXEL, marker="o", linestyle="", **dot)), marks.title


def _draw_marks(axes: Axes, marks: Marks, cells: Transform, scale: float) -> None:
    for colour, share in marks.strokes:
        width = share * scale * marks.pixels * PIXEL
        if marks.dots:
            dot = stroke(colour, 0, marker="o", markersize=width, linestyle="")
            x, y = marks.shapes[0].T
            axes.add_line(Line2D(x, y, transform=cells, zorder=1, **dot))
        else:
            outlines = PolyCollection(marks.shapes, fc="none", ec=colour, lw=width, transform=cells)
            axes.add_collection(outlines, autolim=False).set_zorder(1.1)


def _draw_scale(
    axes: Axes, west: float, units_per_pixel: float, metres_per_unit: float, y: float
) -> None:
    """Draw a bar of a round length, and an arrow to the grid's north, `y` pixels down."""
    metres_per_pixel = units_per_pixel * metres_per_unit
    most = SCALE_WIDTH * metres_per_pixel
    power = 10 ** math.floor(math.log10(most))
    metres = max(step * power for step in (1, 2, 5) if step * power <= most)
    label = f"{metres / 1000:,g} km" if metres >= 1000 else f"{metres:g} m"
    place = blended_transform_factory(axes.transData, pixels(axes))
    x = [west] * 2 + [west + metres / metres_per_unit] * 2
    bar = Line2D(x, [y - 3, y + 3, y + 3, y - 3], transform=place, **stroke(INK, 1))
    axes.add_artist(bar).set_clip_on(False)
    write(axes, metres / metres_per_pixel + 6, y, label)
    write(axes, SCALE_WIDTH + 70, y, "↑ N")
