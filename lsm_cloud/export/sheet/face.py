"""The face of a sheet: the zones over shaded relief, and what is drawn on them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patheffects import withStroke
from PIL import Image
from scipy import ndimage

from lsm_cloud.areas.named import NamedAreas
from lsm_cloud.export.sheet.paper import Box
from lsm_cloud.export.sheet.subject import ZONES, Read, Subject
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.geo.outlines import outlines
from lsm_cloud.geo.painting import paint
from lsm_cloud.mapper import on_threads
from lsm_cloud.report.marks import OUTLINE
from lsm_cloud.report.pictures import every_nth
from lsm_cloud.report.results import dem_of
from lsm_cloud.report.shading import greys_of, hillshade, shaded, shades_of
from lsm_cloud.report.style import INK
from lsm_cloud.report.text import wrapped
from lsm_cloud.store.runs import StoredRuns

DOTS_PER_MM, MOST_DOTS = 12, 16_000_000
# Where cells are printed smaller than the first, a sample of them is; from the second on,
# landslides are outlined. Both are in millimetres.
SMALLEST_CELL, OUTLINED_CELL = 0.12, 0.4
# Contours are drawn on cells of at least this size, and mostly lie this far apart or further.
CONTOURED_CELL, CONTOUR_GAP = 0.2, 1.5
MOST_LANDSLIDE_DOTS, MOST_NAMES = 20_000, 40
HATCH, STIPPLE = "#3d2a56", "#0b5394"
# The styles of lines, with widths in points.
LINES: dict[str, dict[str, Any]] = {
    "areas": {"color": "#3c4450", "linewidth": 0.8, "linestyle": "solid"},
    "contours": {"color": "#4a3420", "linewidth": 0.25, "linestyle": "solid", "alpha": 0.5},
    "limit": {"color": INK, "linewidth": 0.45, "linestyle": "solid"},
    "surveyed": {"color": "#00694a", "linewidth": 1.3, "linestyle": (0, (4, 1.5))},
    "landslides": {"color": "#000000", "linewidth": 0.35, "linestyle": "solid"},
    "moving": {"color": OUTLINE, "linewidth": 0.8, "linestyle": "solid"},
}


class Key(NamedTuple):
    """An entry of the legend. `symbol` is one of `LINES`, `dot`, `hatch` or `stipple`."""

    symbol: str
    words: str


@dataclass(frozen=True)
class Face:
    """One page's ground, of which every `step`-th cell each way is printed."""

    subject: Subject
    ground: Box
    scale: int
    zoom: float

    @property
    def grid(self) -> Grid:
        return self.subject.study.grid

    @cached_property
    def window(self) -> Window:
        return self.subject.cells_in(self.ground)

    @property
    def cell_mm(self) -> float:
        return 1000 * self.grid.resolution / self.scale

    @cached_property
    def step(self) -> int:
        return math.ceil(max(SMALLEST_CELL / self.cell_mm, (self.window.cells / MOST_DOTS) ** 0.5))

    def _sample(self, read: Read, dtype: str = "uint8") -> np.ndarray:
        """Read the printed cells a tile at a time. Tiles outside the study are 0, or NaN."""
        window, step = self.window, self.step
        shape = [-(-cells // step) for cells in window.shape]
        found = np.full(shape, np.nan if dtype == "float32" else 0, dtype)

        def fill(tile: Window) -> None:
            place, values = every_nth(read, window, step, tile)
            found[place] = values

        list(on_threads(fill, self.subject.raster.tiles_in(window)))
        return found

    def draw(self, axes: Axes) -> list[Key]:
        """Draw on axes in the grid's metres, and list what the legend needs beside the zones."""
        classes = self._sample(self.subject.classes)
        heights = self._sample(dem_of(self.subject.study).read, "float32")
        if self.subject.raster.name in ZONES:
            # Around a region the relief goes on, as far as the study does.
            mapped = self._sample(self.subject.raster.read) if self.subject.region else classes
            heights[mapped == 0] = np.nan
        keys = list(self._draw_image(axes, classes, heights))
        keys += self._draw_contours(axes, heights)
        keys += self._draw_landslides(axes, classes)
        keys += self._draw_moving(axes)
        keys += self._draw_areas(axes, classes > 0)
        if self.subject.surveyed:
            read, words = self.subject.surveyed
            self._draw_outlines(axes, _across_voids(self._sample(read), classes > 0), "surveyed")
            keys.append(Key("surveyed", words))
        elif self.subject.raster.name != "reach":
            self._draw_outlines(axes, (classes > 0).view(np.uint8), "limit")
            keys.append(Key("limit", "Limit of the map"))
        return keys

    def _draw_image(self, axes: Axes, classes: np.ndarray, heights: np.ndarray) -> Iterator[Key]:
        step = self.step
        greys = greys_of(shades_of(hillshade(heights, self.grid.resolution * step)))
        # Ground that is not rated is pale, which also spares ink.
        greys = np.where(classes, greys, 255 - (255 - greys) // 3)
        colours = shaded(classes, self.subject.palette.colours, greys)
        most = math.sqrt(MOST_DOTS / classes.size)
        times = max(int(min(DOTS_PER_MM * self.cell_mm * step + 0.5, most)), 1)
        size = classes.shape[1] * times, classes.shape[0] * times

        def enlarged(cells: np.ndarray) -> Image.Image:
            return Image.fromarray(cells).resize(size, Image.Resampling.NEAREST)

        image = enlarged(colours)
        period = max(round(0.8 * times / (self.cell_mm * step)), 4)
        for key, cells in self._patterned(classes):
            if cells.any():
                mask = np.asarray(enlarged(cells)) & _pattern(key.symbol, period, size)
                image.paste(HATCH if key.symbol == "hatch" else STIPPLE, mask=Image.fromarray(mask))
                yield key
        west, south, east, north = self.grid.bounds(
            Window(*self.window[:2], *(step * count for count in classes.shape))
        )
        extent = west, east, south, north
        axes.imshow(image, extent=extent, origin="upper", aspect="auto", interpolation="none")

    def _draw_contours(self, axes: Axes, heights: np.ndarray) -> list[Key]:
        """Draw contours, by which a reader finds a place, at scales that leave room for them."""
        rises = np.abs(np.diff(heights[::4]))
        rises = rises[np.isfinite(rises)]
        if self.step > 1 or self.cell_mm < CONTOURED_CELL or len(heights) < 2 or not rises.any():
            return []
        least = np.quantile(rises[rises > 0], 0.75) / self.cell_mm * CONTOUR_GAP
        power = 10.0 ** math.floor(math.log10(least))
        interval = next(own * power for own in (1, 2, 5, 10) if own * power >= least)
        low, high = np.nanmin(heights) // interval, np.nanmax(heights) // interval
        rows, cols = (np.arange(count) for count in heights.shape)
        x, y = self.grid.centres(rows + self.window.row, cols + self.window.col)
        line, levels = LINES["contours"], np.arange(low, high + 1) * interval
        style = {"colors": line["color"], "linewidths": line["linewidth"], "alpha": line["alpha"]}
        axes.contour(x, y, heights, levels, linestyles="solid", zorder=1, **style)
        return [Key("contours", f"Contours, every {interval:g} m")]

    def _patterned(self, classes: np.ndarray) -> Iterator[tuple[Key, np.ndarray]]:
        """The ground whose zone alone would mislead."""
        maps, shown = self.subject.study.rasters("maps"), self.subject.raster.name
        if "applicability" in maps:
            unsure = self._sample(maps["applicability"].read, "float32") == 0
            words = "Unsure: unlike the ground that the model learnt from"
            if "doubtful" in maps:
                unsure |= (self._sample(maps["doubtful"].read, "float32") == 1) & (classes <= 2)
                words += ", or steep yet rated low"
            yield Key("hatch", words), unsure & (classes > 0)
        if "reach" in maps and shown != "reach":
            reached = (self._sample(maps["reach"].read) >= 4) & (classes > 0) & (classes < 4)
            yield Key("stipple", "Lower zones that debris from above can reach"), reached

    def _draw_landslides(self, axes: Axes, classes: np.ndarray) -> list[Key]:
        subject, grid = self.subject, self.grid
        if subject.inventory and self.step == 1 and self.cell_mm >= OUTLINED_CELL:
            bodies = StoredRuns.open(subject.inventory, "bodies", grid)
            slid = self._sample(lambda part: paint(bodies.read(part), part) + 1, "int32")
            self._draw_outlines(axes, slid * (classes > 0), "landslides")
            return [Key("landslides", "Mapped landslide")]
        if subject.sites is None:
            return []
        rows, cols = subject.sites.loc[subject.sites["label"] == 1, ["row", "col"]].to_numpy("i8").T
        held = self.window.holds(rows, cols)
        rows, cols = rows[held], cols[held]
        held = classes[(rows - self.window.row) // self.step, (cols - self.window.col) // self.step]
        every = max(math.ceil(np.count_nonzero(held) / MOST_LANDSLIDE_DOTS), 1)
        x, y = grid.centres(rows[held > 0][::every], cols[held > 0][::every])
        width = float(np.clip(70 / math.sqrt(len(x) + 1), 0.7, 2.4)) * self.zoom
        axes.plot(x, y, "o", color="black", markersize=width, markeredgewidth=0)
        words = "Mapped landslide" + f" (one in {every} is shown)" * (every > 1)
        return [Key("dot", words)] * bool(len(x))

    def _draw_moving(self, axes: Axes) -> list[Key]:
        if "candidates" not in self.subject.study.tables:
            return []
        candidates = self.subject.study.candidates
        found = candidates[candidates["verdict"] != "rejected"]
        self._draw_lines(axes, found.geometry.to_numpy(), "moving")
        return [Key("moving", "Slope that radar shows moving")] * bool(len(found))

    def _draw_areas(self, axes: Axes, shown: np.ndarray) -> list[Key]:
        """Outline and name the regions or else the first districts, unless they would crowd."""
        study = self.subject.study
        listed = NamedAreas.all_of(study.store, study.grid, study.contents["areas"])
        for key in sorted(listed, key=lambda key: key != "regions"):
            codes = self._sample(listed[key].read, "int32") * shown
            if not 0 < np.count_nonzero(np.bincount(codes.ravel())[1:]) <= MOST_NAMES:
                continue
            owners, shapes = self._draw_outlines(axes, codes, "areas")
            names = listed[key].table()["name"].to_numpy()
            for code in np.unique(owners):
                largest = max(shapes[owners == code], key=shapely.area)
                self._draw_name(axes, largest & shapely.box(*self.ground), names[code - 1])
            return [Key("areas", f"Boundary of {key.replace('_', ' ')}")]
        return []

    def _draw_name(self, axes: Axes, shape: shapely.Geometry, name: str) -> None:
        mm = self.scale / 1000
        if shape.area < (12 * self.zoom * mm) ** 2:
            return
        middle = shapely.get_point(shapely.maximum_inscribed_circle(shape, mm), 0)
        halo = [withStroke(linewidth=2.2 * self.zoom, foreground="white")]
        style: dict[str, Any] = {
            "ha": "center",
            "va": "center",
            "color": INK,
            "size": 9 * self.zoom,
        }
        style |= {"parse_math": False, "usetex": False, "clip_on": True}
        axes.text(middle.x, middle.y, wrapped(name, 140), path_effects=halo, **style)

    def _draw_outlines(self, axes: Axes, codes: np.ndarray, style: str) -> tuple[Any, Any]:
        transform = self.grid.transform(self.window)
        if not codes.any():
            return np.empty(0, int), np.empty(0, object)
        owners, shapes = outlines(codes, transform @ transform.scale(self.step))
        # Dashes along a staircase of tiny cells would read as a blur.
        stepped = self.cell_mm * self.step < OUTLINED_CELL
        tolerance = stepped * self.grid.resolution * self.step
        self._draw_lines(axes, shapely.simplify(shapes, tolerance), style)
        return owners, shapes

    def _draw_lines(self, axes: Axes, shapes: np.ndarray, style: str) -> None:
        rings = list(map(shapely.get_coordinates, shapely.get_rings(shapely.get_parts(shapes))))
        line = LINES[style] | {"linewidth": LINES[style]["linewidth"] * self.zoom}
        if style in ("areas", "surveyed", "moving"):
            casing = LineCollection(rings, color="white", linewidth=2 * line["linewidth"], zorder=2)
            axes.add_collection(casing, autolim=False)
        axes.add_collection(LineCollection(rings, zorder=2, **line), autolim=False)


def _across_voids(values: np.ndarray, mapped: np.ndarray) -> np.ndarray:
    """Give each hole in the map the values beside it, so that no boundary runs around it."""
    filled = ndimage.binary_fill_holes(mapped)
    if (filled != mapped).any():
        nearest = ndimage.distance_transform_edt(~mapped, None, False, True)
        values = values[tuple(nearest)]
    return values * filled


def _pattern(symbol: str, period: int, size: tuple[int, int]) -> np.ndarray:
    """The dots of an image that a hatch or a stipple inks."""
    rows, cols = np.indices((period, period))
    thick = max(period // 5, 1)
    inked = (rows + cols) % period < thick
    if symbol == "stipple":
        inked = np.hypot(rows - period // 2, cols - period // 2) < period / 4
    return np.tile(inked, (size[1] // period + 1, size[0] // period + 1))[: size[1], : size[0]]
