"""Figures as SVG, whose text stays text: the reader's own fonts draw any script."""

from __future__ import annotations

import html
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
from markupsafe import Markup

from lsm_cloud.errors import InputError
from lsm_cloud.report.style import INK
from lsm_cloud.report.text import NOT_IN_XML

FONTS = "Segoe UI, Helvetica, Arial, Liberation Sans, DejaVu Sans, sans-serif"
FONT_SIZE = 11
# The width of an average Latin letter, with room for the widest of the fonts.
LETTER = 0.58 * FONT_SIZE
PRINT_DOTS_PER_PIXEL = 300 / 96
MOST_RENDERERS = 8


def escaped(content: object) -> str:
    return content if isinstance(content, Markup) else NOT_IN_XML.sub("", html.escape(str(content)))


def _value(value: object) -> str:
    return f"{value:.7g}" if isinstance(value, int | float) else escaped(value)


def tag(name: str, *children: object, **attributes: object) -> Markup:
    """An element. Whatever is not itself `Markup` is escaped; `_` in a key stands for `-`."""
    pairs = "".join(f' {key.replace("_", "-")}="{_value(v)}"' for key, v in attributes.items())
    return Markup(f"<{name}{pairs}>{''.join(map(escaped, children))}</{name}>")


def text(x: float, y: float, words: object, anchor: str = "start", **more: object) -> Markup:
    """`y` is the middle of the line."""
    return tag("text", words, x=round(x, 1), y=round(y + 4, 1), text_anchor=anchor, **more)


def moved(x: float, y: float, *children: object) -> Markup:
    return tag("g", *children, transform=f"translate({x:.1f} {y:.1f})")


def _widths(words: str) -> list[float]:
    return [FONT_SIZE if unicodedata.east_asian_width(c) in "WF" else LETTER for c in words]


def width_of(words: object) -> float:
    return sum(_widths(str(words)))


def fitted(words: object, width: float) -> str:
    """The words, cut short where they would run over."""
    whole = str(words)
    room = sum(reach <= width + 0.5 for reach in accumulate(_widths(whole)))
    return whole if room == len(whole) else whole[: room - 1] + "…"


def ticks(low: float, high: float, most: int) -> np.ndarray:
    """At most about `most` round numbers between two limits."""
    rough = (high - low) / most
    power = 10 ** np.floor(np.log10(rough))
    step = power * next(size for size in (1, 2, 5, 10) if power * size >= rough * 0.999)
    return np.arange(np.ceil(low / step - 1e-9), np.floor(high / step + 1e-9) + 1) * step + 0.0


@dataclass(frozen=True, repr=False)
class Figure:
    """A drawing that shows itself in a notebook, and saves as SVG or PNG."""

    title: str
    width: float
    height: float
    body: Markup
    shared: Sequence[Markup] = ()
    """What the body refers to. A page holds these once, for all of its figures."""

    def _drawn(self, *first: Markup) -> Markup:
        width, height = round(self.width), round(self.height)
        return tag(
            "svg",
            *first,
            self.body,
            xmlns="http://www.w3.org/2000/svg",
            viewBox=f"0 0 {width} {height}",
            width=width,
            height=height,
            font_family=FONTS,
            font_size=FONT_SIZE,
            fill=INK,
            role="img",
            aria_label=self.title,
        )

    def __html__(self) -> str:
        return self._drawn()

    def _repr_svg_(self) -> str:
        paper = tag("rect", width="100%", height="100%", fill="#fff")
        return str(self._drawn(tag("defs", *self.shared), paper))

    def __repr__(self) -> str:
        return f"<Figure: {self.title}>"

    def save(self, path: str | Path) -> None:
        """As SVG, or as PNG of 300 dots an inch, by the name's ending."""
        path = Path(path)
        if path.suffix.lower() == ".svg":
            path.write_text(self._repr_svg_(), encoding="utf-8")
        elif path.suffix.lower() == ".png":
            path.write_bytes(_renderer()(self._repr_svg_()))
        else:
            raise InputError(f"Cannot save a figure as {path.name}. End the name in .svg or .png.")


def _renderer() -> Callable[[str], bytes]:
    import matplotlib
    from resvg_py import svg_to_bytes

    # A container may have no font of its own.
    fonts = [str(Path(matplotlib.get_data_path(), "fonts", "ttf"))]
    # Cells stay square, with no colours between two classes, in a third of the time.
    options: Any = {"font_dirs": fonts, "image_rendering": "optimize_speed"}
    return partial(svg_to_bytes, zoom=PRINT_DOTS_PER_PIXEL, **options)


def as_pngs(figures: Sequence[Figure]) -> list[bytes]:
    """In a process for each core, since the renderer lets no other thread run."""
    from joblib import Parallel, cpu_count, delayed

    render = delayed(_renderer())
    return Parallel(min(cpu_count(), MOST_RENDERERS))(render(f._repr_svg_()) for f in figures)


def sheet(title: str, panels: Sequence[Figure], columns: int) -> Figure:
    """Panels of one width, in rows."""
    placed, top, width = [], 0.0, panels[0].width + 12
    for start in range(0, len(panels), columns):
        row = panels[start : start + columns]
        placed += [moved(width * place, top, panel.body) for place, panel in enumerate(row)]
        top += max(panel.height for panel in row) + 10
    return Figure(title, width * min(columns, len(panels)), top, tag("g", *placed))
