"""The four kinds of chart: lines, bars, intervals and a matrix."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from markupsafe import Markup

from lsm_cloud.report.style import FAINT, INK, RULE
from lsm_cloud.report.svg import Figure, fitted, moved, tag, text, ticks, width_of

ROW = 16
LONGEST_LABEL = 230


@dataclass(frozen=True)
class Axis:
    title: str = ""
    limits: tuple[float, float] | None = None
    """By default those of the data."""
    form: str = ",.6g"
    whole: bool = False
    """Whether only whole numbers are marked."""


@dataclass(frozen=True)
class Series:
    x: Any
    y: Any
    colour: str
    label: str = ""
    dashed: bool = False
    dots: bool = False


class _Scale:
    """Places values between two pixels."""

    def __init__(self, axis: Axis, values: np.ndarray, start: float, end: float) -> None:
        low, high = np.nanmin(values), np.nanmax(values)
        spare = 0.04 * (high - low) or 0.5
        self.limits, self.pixels = axis.limits or (low - spare, high + spare), (start, end)
        marks = ticks(self.limits[0], self.limits[1], max(int(abs(end - start) / 48), 4))
        self.marks = [
            (float(self(mark)), format(mark, axis.form).replace("-", "−"))
            for mark in marks
            if not axis.whole or mark == round(mark)
        ]

    def __call__(self, values: Any) -> np.ndarray:
        return np.interp(values, self.limits, self.pixels).round(1)


def _rule(path: str, colour: str = RULE) -> Markup:
    return tag("path", d=path, stroke=colour, fill="none")


def _heading(title: str, width: float) -> Markup:
    return text(2, 8, fitted(title, width / 1.15), font_weight=600)


def _stroke(series: Series, x: Sequence[float], y: Sequence[float]) -> Markup:
    known = [(a, b) for a, b in zip(x, y, strict=True) if not np.isnan(a + b)]
    points = " ".join(f"{a:g},{b:g}" for a, b in known)
    dashes = "5 3" if series.dashed else "none"
    line = tag("polyline", points=points, fill="none", stroke_dasharray=dashes)
    fill = "#fff" if series.dashed else series.colour
    dots = [tag("circle", cx=a, cy=b, r=2.8, fill=fill) for a, b in known if series.dots]
    return tag("g", line, *dots, stroke=series.colour, stroke_width=1.6)


def lines(
    title: str,
    series: Sequence[Series],
    x: Axis,
    y: Axis,
    size: tuple[float, float] = (330, 300),
    headed: bool = False,
) -> Figure:
    """The labelled series are listed below the plot, so that they hide nothing."""
    left, top = 58 if y.title else 32, 20 if headed else 8
    right, bottom = left + size[0], top + size[1]
    across = _Scale(x, np.concatenate([s.x for s in series]), left, right)
    up = _Scale(y, np.concatenate([s.y for s in series]), bottom, top)
    parts = [_heading(title, right)] if headed else []
    for at, label in across.marks:
        parts += [_rule(f"M{at} {top}V{bottom}"), text(at, bottom + 11, label, "middle")]
    for at, label in up.marks:
        parts += [_rule(f"M{left} {at}H{right}"), text(left - 5, at, label, "end")]
    parts.append(_rule(f"M{left} {top}V{bottom}H{right}", FAINT))
    parts += [_stroke(s, across(s.x).tolist(), up(s.y).tolist()) for s in series]
    parts.append(text(-(top + bottom) / 2, 8, y.title, "middle", transform="rotate(-90)"))
    parts.append(text((left + right) / 2, bottom + 27, fitted(x.title, right), "middle"))
    place, line = left, bottom + 48
    for one in (s for s in series if s.label):
        label = fitted(one.label, size[0] - 26)
        if place + 26 + width_of(label) > right + 16:
            place, line = left, line + ROW
        parts += [_stroke(one, [place, place + 20], [line, line]), text(place + 26, line, label)]
        place += 42 + round(width_of(label))
    height = line + 10 if place > left else bottom + 36
    return Figure(title, right + 18, height, tag("g", *parts))


def bars(
    title: str,
    labels: Sequence[object],
    values: Sequence[float],
    colours: Sequence[str],
    form: str,
    width: float,
    mark: float = 0,
    headed: bool = False,
) -> Figure:
    """A bar a label, each with its value beside it, and a line at `mark`."""
    left = min(max(map(width_of, labels)), LONGEST_LABEL, 0.5 * width) + 6
    left, top = 0.55 * width + 6 if headed else left, 18 if headed else 2
    reach = np.array([0, 2 * mark, *values], float)
    limits = (np.nanmin(reach), np.nanmax(reach) or 1.0)
    across = _Scale(Axis(limits=limits), reach, left, width - 46)
    parts, (zero, line) = [_heading(title, width)] if headed else [], across([0, mark])
    for row, (label, value, colour) in enumerate(zip(labels, values, colours, strict=True)):
        end = float(across(np.nan_to_num(value)))
        bar = tag("rect", x=min(zero, end), y=1, width=abs(end - zero), height=ROW - 4, fill=colour)
        name = text(left - 5, 7, fitted(label, left - 6), "end")
        shown = text(max(end, line) + 4, 7, format(value, form).replace("-", "−"))
        parts.append(moved(0, top + ROW * row, tag("title", label), name, bar, shown))
    bottom = top + ROW * len(labels)
    return Figure(
        title, width, bottom + 2, tag("g", *parts, _rule(f"M{line} {top}V{bottom}", FAINT))
    )


def intervals(title: str, labels: Sequence[str], spans: np.ndarray, x: Axis) -> Figure:
    """`spans` has a row a label: the value, and its lower and upper limit."""
    left = min(max(map(width_of, labels)), LONGEST_LABEL) + 12
    right, bottom = left + 340, 20 * len(labels) + 4
    across, parts = _Scale(x, spans, left, right), []
    for at, label in across.marks:
        parts += [_rule(f"M{at} 0V{bottom}"), text(at, bottom + 11, label, "middle")]
    for row, (label, span) in enumerate(zip(labels, spans, strict=True)):
        (value, low, high), level = across(span), 20 * row + 12
        parts.append(text(left - 8, level, fitted(label, left - 12), "end"))
        parts.append(_rule(f"M{low} {level}H{high}", INK) if low <= high else Markup())
        parts.append(tag("circle", cx=value, cy=level, r=3.5))
    parts.append(text((left + right) / 2, bottom + 27, x.title, "middle"))
    return Figure(title, right + 18, bottom + 36, tag("g", *parts))


def triangle(
    title: str, names: Sequence[str], cells: Sequence[tuple[int, int, str, bool, str]]
) -> Figure:
    """A matrix below its diagonal. A cell has a row, column, colour, whether round, and a hint."""
    margin = min(max(map(width_of, names)), LONGEST_LABEL)
    side, parts = ROW * (len(names) - 1), []
    for place, name in enumerate(fitted(name, margin) for name in names):
        if place:
            parts.append(text(-5, ROW * place - 8, name, "end"))
        if place < len(names) - 1:
            turned = f"translate({ROW * place + 8} {side + 5}) rotate(-55)"
            parts.append(text(0, 0, name, "end", transform=turned))
    for row, column, colour, disc, hint in cells:
        corner = {"x": ROW * column, "y": ROW * (row - 1), "rx": 8 * disc}
        parts.append(tag("rect", tag("title", hint), width=15, height=15, fill=colour, **corner))
    return Figure(
        title, margin + side + 14, side + 0.82 * margin + 18, moved(margin + 8, 2, *parts)
    )
