"""A matplotlib figure that shows itself in the page and in notebooks, and saves as SVG or PNG."""

import base64
import html
import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib.figure
import numpy as np
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.backends.backend_mixed import MixedModeRenderer
from matplotlib.backends.backend_svg import RendererSVG
from matplotlib.colors import to_hex
from matplotlib.font_manager import fontManager
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text
from PIL import Image

from lsm_cloud.errors import InputError
from lsm_cloud.report.png import as_png
from lsm_cloud.report.text import FONT_PIXELS, NOT_IN_XML, width_of
from lsm_cloud.store import fingerprint

FONT, OTHER_FONTS = "DejaVu Sans", "Segoe UI, Helvetica, Arial, sans-serif"
PIXELS_PER_INCH, SCREEN_DPI, PRINT_DPI = 96, 144, 300
ANCHORS = {"left": ("start", 0), "center": ("middle", 0.5), "right": ("end", 1)}


class Figure(matplotlib.figure.Figure):
    """A matplotlib figure with `save`. Restyle it through its `axes`, as any other."""

    def save(self, path: str | Path) -> None:
        """Write SVG, or PNG of 300 dots an inch, by the name's ending."""
        path = Path(path)
        if path.suffix.lower() == ".svg":
            path.write_text(self._svg(PRINT_DPI, "png"), encoding="utf-8")
        elif path.suffix.lower() == ".png":
            path.write_bytes(self._png())
        else:
            raise InputError(
                f"Cannot save a figure as {path.name}. End the name in .svg or .png, "
                "or call `savefig` for matplotlib's other formats."
            )

    def savefig(self, *arguments: Any, **options: Any) -> None:
        """Save as matplotlib does, with this machine's fonts for letters that DejaVu lacks."""
        self._add_fonts()
        super().savefig(*arguments, **options)

    def letters_without_font(self) -> set[str]:
        """Find the letters of its texts that no font on this machine has."""
        return _families_with(letter for own in self.findobj(Text) for letter in own.get_text())[1]

    def _repr_svg_(self) -> str:
        return self._svg(SCREEN_DPI, "jpeg")

    __html__ = _repr_svg_

    def __repr__(self) -> str:
        return f"<Figure: {self.get_label()}>"

    def _add_fonts(self) -> None:
        texts = [text for text in self.findobj(Text) if not text.get_text().isascii()]
        families = _families_with(letter for text in texts for letter in text.get_text())[0]
        for text in texts:
            text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *families])))

    @contextmanager
    def _at(self, dpi: int) -> Iterator[None]:
        own, self.dpi = self.dpi, dpi
        try:
            yield
        finally:
            self.dpi = own

    def _png(self) -> bytes:
        self._add_fonts()
        with self._at(PRINT_DPI):
            renderer = RendererAgg(*self.canvas.get_width_height(physical=True), PRINT_DPI)
            self.draw(renderer)
        return as_png(np.asarray(renderer.buffer_rgba()), PRINT_DPI)

    def _svg(self, dpi: int, image_format: str) -> str:
        (width, height), title = self.get_size_inches(), str(self.get_label())
        file = io.StringIO()
        svg = _Renderer(72 * width, 72 * height, file, dpi, title, image_format)
        # matplotlib's own opening has the date, and a style that would reach the whole page.
        svg.writer.flush()
        opening = file.tell()
        with self._at(72):
            mixed: Any = MixedModeRenderer(self, width, height, dpi, svg)
            self.draw(mixed)
        svg.finalize()
        body = file.getvalue()[opening:].rstrip()
        return (
            '<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" '
            f'width="{PIXELS_PER_INCH * width:g}" height="{PIXELS_PER_INCH * height:g}" '
            f'viewBox="0 0 {72 * width:g} {72 * height:g}" stroke-linejoin="round" role="img" '
            f'aria-label="{html.escape(NOT_IN_XML.sub("", title))}">{body}'
        )


def _families_with(letters: Iterable[str]) -> tuple[list[str], set[str]]:
    """Find installed fonts that have these letters, DejaVu Sans first; and the letters left."""
    missing, families = {ord(letter) for letter in letters if not letter.isascii()}, []
    for font in sorted(fontManager.ttflist, key=lambda font: (font.name != FONT, font.name)):
        # Last Resort has a placeholder for every letter.
        if missing and not font.name.startswith("Last Resort") and Path(font.fname).exists():
            found = missing & FT2Font(font.fname).get_charmap().keys()
            families += [font.name] if found else []
            missing -= found
    return families, set(map(chr, missing))


class _Renderer(RendererSVG):
    """Writes SVG whose text stays text and whose bytes never vary.

    matplotlib offers both only through `rcParams`, which belong to the user's whole process.
    """

    def __init__(
        self, width: float, height: float, file: io.StringIO, dpi: int, salt: str, images: str
    ) -> None:
        super().__init__(width, height, file, image_dpi=dpi)
        self._salt, self._image_format = salt, images

    def _make_id(self, type: str, content: object) -> str:
        return f"{type}{fingerprint(self._salt, str(content))}"

    def open_group(self, s: str, gid: str | None = None) -> None:
        """Open no group, since the names of groups would repeat in a page."""

    def close_group(self, s: str) -> None:
        """Close no group, since none was opened."""

    def get_text_width_height_descent(self, s: str, prop: Any, ismath: Any) -> Any:
        if ismath:
            return super().get_text_width_height_descent(s, prop, ismath)
        size = prop.get_size_in_points()
        return size * width_of(s) / FONT_PIXELS, 0.97 * size, 0.21 * size

    def draw_text(
        self,
        gc: Any,
        x: float,
        y: float,
        s: str,
        prop: Any,
        angle: float,
        ismath: Any = False,
        mtext: Any = None,
    ) -> None:
        if ismath:
            return super().draw_text(gc, x, y, s, prop, angle, ismath, mtext)
        anchor, share = ANCHORS[mtext.get_horizontalalignment() if mtext else "left"]
        font = f"{prop.get_style()} {prop.get_weight()} {prop.get_size_in_points():g}px"
        attributes = {
            "x": f"{share * self.get_text_width_height_descent(s, prop, False)[0]:.1f}",
            "transform": f"translate({x:.1f} {y:.1f}) rotate({0 - angle:g})",
            "text-anchor": anchor,
            "fill": to_hex(gc.get_rgb()),
            "style": f"font: {font} {prop.get_family()[0]}, {OTHER_FONTS}",
        }
        return self.writer.element("text", NOT_IN_XML.sub("", s), attrib=attributes)

    def option_scale_image(self) -> bool:
        return False

    def draw_image(self, gc: Any, x: float, y: float, im: Any, transform: Any = None) -> None:
        """Embed an image in the chosen format. Shaded relief is far smaller as JPEG."""
        pixels, file, kind = im[::-1], io.BytesIO(), self._image_format
        if kind == "jpeg":
            Image.fromarray(pixels).convert("RGB").save(file, kind, quality=80, subsampling=0)
        else:
            file.write(as_png(pixels, self.image_dpi))
        height, width = (72 * dots / self.image_dpi for dots in pixels.shape[:2])
        box = {"x": x, "y": self.height - y - height, "width": width, "height": height}
        uri = f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
        attributes = {key: f"{value:.2f}" for key, value in box.items()}
        self.writer.element("image", attrib={**attributes, "xlink:href": uri})
