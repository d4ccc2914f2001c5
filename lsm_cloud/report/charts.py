"""The four kinds of chart: lines, bars, intervals and a correlation matrix."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib.axis
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.lines import Line2D

from lsm_cloud.report.panels import (
    BOLD,
    BOLD_WIDTH,
    LINE,
    PIXEL,
    TEXT,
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
from lsm_cloud.report.style import BLUE_TO_RED, FAINT, INK, blend
from lsm_cloud.report.text import in_decimals, width_of, wrapped

# The pixels of a matrix's cell.
CELL = 15


@dataclass(frozen=True)
class Axis:
    """An axis's title, its range, and the format of its numbers."""

    title: str
    limits: tuple[float, float] | None = None
    """By default those of the data."""
    form: str = "z,.8g"
    whole: bool = False
    """Whether only whole numbers are marked."""

    def label(self, value: float) -> str:
        return in_decimals(format(round(value, 12), self.form))

    def span(self, values: np.ndarray) -> tuple[float, float]:
        low, high = np.nanmin(values), np.nanmax(values)
        spare = 0.04 * (high - low) or 0.5
        return self.limits or (low - spare, high + spare)


@dataclass(frozen=True)
class Series:
    """A line through points. One with a `label` is listed in the legend."""

    x: Any
    y: Any
    colour: str
    label: str = ""
    dashed: bool = False
    dots: bool = False

    @property
    def style(self) -> dict[str, Any]:
        return stroke(self.colour, dashed=self.dashed, marker="o" if self.dots else "")


def _mark(own: matplotlib.axis.Axis, axis: Axis, length: float, at: tuple[float, float]) -> None:
    """Give an axis of `length` pixels its numbers, and its title at a place in `pixels`."""
    low, high = own.get_view_interval()
    longest = max(width_of(axis.label(float(f"{end:.2g}"))) for end in (low, high))
    spacing = max(48, longest + 16) if own is own.axes.xaxis else 26
    graduate(own, max(2, min(int(length / spacing), 8)), axis.label, axis.whole)
    own.set_label_text(wrapped(axis.title, length + 40), **TEXT)
    own.set_label_coords(*at, pixels(own.axes))


def lines(
    title: str, series: Sequence[Series], x: Axis, y: Axis, size: tuple[float, float] = (310, 290)
) -> Panel:
    """Chart lines, with the legend below so that it hides nothing."""
    width, height = size
    keys = [(Line2D([], [], **one.style), one.label) for one in series if one.label]
    legend, below = Legend(keys, width + 10), 30 + height_of(wrapped(x.title, width + 40))

    def draw(axes: Axes) -> None:
        frame(axes, ("left", "bottom"), grid=True)
        axes.set_xlim(x.span(np.concatenate([one.x for one in series])))
        axes.set_ylim(y.span(np.concatenate([one.y for one in series])))
        for one in series:
            line = Line2D(np.array(one.x), np.array(one.y), label=one.label, **one.style)
            axes.add_line(line).get_path().should_simplify = False
        _mark(axes.xaxis, x, width, (width / 2, height + 23))
        _mark(axes.yaxis, y, height, (-44, height / 2))
        legend.draw(axes, 0, height + below)

    return Panel(title, size, (60, 8, 20, below + legend.height + 4), draw)


def _rows(labels: Sequence[object], width: float) -> tuple[list[str], np.ndarray, float]:
    """Wrap labels to a width, and give the middle of each one's row and the height of all."""
    names = [wrapped(label, width) for label in labels]
    heights = np.array([max(height_of(name), LINE) + 3 for name in names])
    return names, heights.cumsum() - heights / 2, heights.sum()


def bars(
    title: str,
    labels: Sequence[object],
    values: Sequence[float],
    colours: Sequence[str],
    x: Axis,
    width: float,
    mark: float = 0,
    headed: bool = False,
) -> Panel:
    """Chart a bar for each label, with its value beside it and a line at `mark`."""
    names, middles, height = _rows(labels, 0.56 * width)
    left = max(0.4 * width * headed, *map(width_of, names)) + 8
    length, ends = width - left - 52, np.nan_to_num(np.asarray(values, float))
    low, high = min(0, ends.min()), max(2 * mark, ends.max()) or 1
    heading = wrapped(title, (width - 12) / BOLD_WIDTH) * headed
    top = height_of(heading) + 6

    def draw(axes: Axes) -> None:
        # Text in place of ticks and one collection in place of patches draw several times faster.
        axes.set_axis_off()
        axes.set(xlim=(low, high), ylim=(height, 0), xticks=[], yticks=[])
        boxes = [
            [(0, y - 6), (end, y - 6), (end, y + 6), (0, y + 6)]
            for end, y in zip(ends, middles, strict=True)
        ]
        axes.add_collection(PolyCollection(boxes, fc=colours, ec="none", lw=0), autolim=False)
        axes.add_line(Line2D([mark, mark], [0, height], clip_on=False, **stroke(FAINT, PIXEL)))
        for name, value, end, y in zip(names, values, ends, middles, strict=True):
            write(axes, -5, y, name, ha="right")
            shown = "" if np.isnan(value) else x.label(value)
            write(axes, length * (max(end, mark) - low) / (high - low) + 4, y, shown)
        write(axes, 2 - left, -top / 2, heading, font=BOLD)
        write(
            axes,
            min(length / 2, length + 48 - width_of(x.title) / 2),
            height + 10,
            x.title,
            ha="center",
        )

    return Panel(title, (length, height), (left, top, 52, 26), draw)


def intervals(title: str, labels: Sequence[str], spans: np.ndarray, x: Axis) -> Panel:
    """Chart a value and its interval for each label. `spans` has rows of value, low and high."""
    (names, middles, height), width = _rows(labels, 150), 260

    def draw(axes: Axes) -> None:
        frame(axes, ("bottom",), grid=True)
        axes.set(xlim=x.span(spans), ylim=(height, 0), yticks=[])
        for name, (value, *ends), y in zip(names, spans, middles, strict=True):
            axes.add_line(Line2D(ends, [y, y], **stroke(INK, PIXEL)))
            axes.add_line(Line2D([value], [y], **stroke(INK, marker="o")))
            write(axes, -8, y, name, ha="right")
        _mark(axes.xaxis, x, width, (width / 2, height + 23))

    return Panel(title, (width, height), (max(map(width_of, names)) + 12, 4, 18, 42), draw)


def correlations(title: str, labels: Sequence[str], pairs: pd.DataFrame) -> Panel:
    """Chart a matrix below its diagonal, which holds the labels.

    `pairs` has a `row`, a `column`, a `value` from -1 to 1, and the `measure`.
    """
    side, names = CELL * len(labels), [wrapped(label, 900) for label in labels]
    width = max(330, *(CELL * place + width_of(name) + 8 for place, name in enumerate(names)))
    steps = np.linspace(0, 1, 5)
    scale = zip(blend(BLUE_TO_RED, steps), 2 * steps - 1, strict=True)
    legend = Legend([(swatch(hue), in_decimals(f"{value:g}")) for hue, value in scale], 330)

    def draw(axes: Axes) -> None:
        axes.set_axis_off()
        axes.set(xlim=(-0.5, len(labels) - 0.5), ylim=(len(labels) - 0.5, -0.5))
        for pearson, part in pairs.groupby(pairs["measure"] == "pearson"):
            colours = blend(BLUE_TO_RED, (part["value"].to_numpy(float) + 1) / 2)
            size, shape = ((CELL - 1) * PIXEL) ** 2, "s" if pearson else "o"
            axes.scatter(part["column"], part["row"], size, colours, marker=shape, ec="none", lw=0)
        for place, name in enumerate(names):
            write(axes, CELL * place + 3, CELL * (place + 0.5), name)
        write(axes, 0, side + 16, "Pearson's r (squares) and Cramér's V (discs)", font=BOLD)
        legend.draw(axes, 0, side + 28)

    return Panel(title, (side, side), (4, 4, width - side, 32 + legend.height), draw)
