"""Rasters as images of bounded size, for the maps of the page, of notebooks and of print."""

from __future__ import annotations

import base64
import io
import json
import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial

import numpy as np
from PIL import Image

from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.insar.radar_grid import RadarGrid
from lsm_cloud.mapper import Mapper, on_threads
from lsm_cloud.report.results import Results, dem_of
from lsm_cloud.report.shading import greys_of, hillshade, shades_in, shades_of
from lsm_cloud.report.style import DISTINCT, IN_TURN, Palette, palette_of
from lsm_cloud.report.text import factor_title
from lsm_cloud.store import Artefact, Raster

# No factor can have these names.
RELIEF, SURVEYED = ".shading", ".surveyed"
UNIT = "unit"
# At 4 bits a pixel, all of a page's images stay under 15 MB of text even if they are pure noise.
PIXELS_IN_ALL, PIXELS_IN_ONE, LONGEST_SIDE = 22_000_000, 4_000_000, 8000
MOST_TRACKS = 6
STORED = "picture.json"
# The page shows these first, in this order. Any other map goes by its `long_name`.
TITLES = {
    "zone": "Susceptibility zone",
    "refined_zone": "Zone, raised by motion",
    "planning_zone": "Planning zone",
    "unit_zone": "Zone of the unit",
    "reach": "Within reach of zone",
    "susceptibility": "Score",
    "probability": "Probability",
    "uncertainty": "Uncertainty of the score",
    "applicability": "Applicability",
    "doubtful": "Doubtful ground",
    "main_factor": "Main factor",
    "downslope": "Velocity downslope (mm/year)",
    "activity": "Activity",
    "zone_change": "Change of zone",
    UNIT: "Units",
}


@dataclass(frozen=True)
class MapLayer:
    """A raster to be drawn, with its title."""

    title: str
    raster: Raster
    window: Window
    """The part that is shown."""
    factor: bool = False
    step: int = 1
    """Every so many cells each way become a pixel."""

    def within(self, pixels: int) -> MapLayer:
        """Thin the layer to at most so many pixels."""
        sides = math.sqrt(self.window.cells / pixels), max(self.window.shape) / LONGEST_SIDE
        return replace(self, step=math.ceil(max(sides)))


@dataclass(frozen=True)
class Picture:
    """Every `step`-th cell of a layer, as an image that covers `bounds` in the layer's CRS."""

    title: str
    uri: str
    bounds: tuple[float, float, float, float]
    step: int
    legend: Sequence[tuple[str, str]]
    """Each class's colour and label, the highest first."""

    def image(self) -> Image.Image:
        """Decode the picture."""
        return Image.open(io.BytesIO(base64.b64decode(self.uri.partition(",")[2])))

    def classes(self) -> np.ndarray:
        """Give each pixel's class in `palette` from 1, or the relief's shade. 0 is no data."""
        image = self.image()
        return np.asarray(image) if image.mode == "P" else shades_in(np.asarray(image))

    def palette(self) -> Palette:
        """Give the legend in the order of the classes."""
        first = "#" + bytes(self.image().getpalette() or ())[3:6].hex()
        ordered = bool(self.legend) and self.legend[0][0] != first
        entries = self.legend[::-1] if ordered else self.legend
        colours, labels = ([entry[part] for entry in entries] for part in (0, 1))
        return Palette(colours, labels, range(1, len(entries) + 1), ordered=ordered)


def motion_layers(study: Results) -> dict[str, MapLayer]:
    """List the tracks' joint motion, and each track's velocity and its error on its own pixels."""
    if not (radar := study.contents.get("deformation")):
        return {}
    grid, layers = Grid.from_dict(radar["grid"]), {}
    for name, stored in radar["motion"].items():
        if name not in (*study.contents["maps"], *radar.get("empty", ())):
            raster = Raster.from_dict(study.store, grid, stored)
            layers[name] = MapLayer(_title(name, raster), raster, grid.extent)
    for name, track in radar["tracks"].items():
        pixels, window = RadarGrid.from_dict(track["lattice"]), Window(*track["extent"])
        for kind, title in {"velocity": "Velocity", "velocity_error": "Velocity error"}.items():
            raster = Raster.from_dict(study.store, pixels, track["rasters"][kind])
            layers[f"{kind}_{name}"] = MapLayer(f"{title}, {name} (mm/year)", raster, window)
    return layers


def layers_of(study: Results) -> dict[str, MapLayer]:
    """List all that can be drawn: relief, factors, motion, each track's velocity and the maps."""
    extent, factors = study.grid.extent, study.rasters("factors")
    layers = motion_layers(study) | {
        name: MapLayer(factor_title(name, raster.attrs), raster, extent, factor=True)
        for name, raster in factors.items()
    }
    for name, raster in study.rasters("maps").items():
        shown = _with_factor_titles(raster, factors) if name == "main_factor" else raster
        layers[name] = MapLayer(_title(name, raster), shown, extent)
    if surveyed := study.contents.get("inventory", {}).get("surveyed"):
        named = surveyed | {"attrs": {"classes": {"1": "surveyed"}}}
        raster = Raster.from_dict(study.store, study.grid, named)
        layers[SURVEYED] = MapLayer("Surveyed area", raster, extent)
    layers[RELIEF] = MapLayer(RELIEF, dem_of(study), extent)
    return {name: layer.within(PIXELS_IN_ONE) for name, layer in layers.items()}


def _title(name: str, raster: Raster) -> str:
    return TITLES.get(name) or factor_title(name, raster.attrs)


def _with_factor_titles(raster: Raster, factors: Mapping[str, Raster]) -> Raster:
    """Name in words the classes of a map whose classes are factors."""
    titles = {name: factor_title(name, own.attrs, units=False) for name, own in factors.items()}
    classes = {code: titles.get(name, name) for code, name in raster.attrs["classes"].items()}
    return replace(raster, attrs={**raster.attrs, "classes": classes})


def page_layers(study: Results) -> dict[str, MapLayer]:
    """List the layers that the page shows, thinned so that together they stay small."""
    layers = layers_of(study)
    tracks = list(study.contents.get("deformation", {}).get("tracks", ()))[:MOST_TRACKS]
    # `map.model: all` repeats the study's maps for each model, which would crowd out the rest.
    maps = [name for name, own in study.rasters("maps").items() if name == own.name]
    names = [
        *dict.fromkeys([RELIEF, SURVEYED, *TITLES, *maps, *(f"velocity_{name}" for name in tracks)])
    ]
    names = [name for name in names if name in layers and not layers[name].factor]
    names = [name for name in names if name != UNIT or "unit_zone" not in layers]
    pixels = min(PIXELS_IN_ONE, PIXELS_IN_ALL // len(names))
    return {name: layers[name].within(pixels) for name in names}


def draw(
    layers: Mapping[str, MapLayer],
    mapper: Mapper = on_threads,
    earlier: Mapping[str, tuple[Picture, Sequence[Window]]] | None = None,
) -> dict[str, Picture]:
    """Draw each layer as a picture.

    `mapper` runs the reading, a task for each tile that the layers on one grid share.
    A layer may have an `earlier` picture in the same classes, which is right but for some tiles.
    """
    palettes = {
        name: None if name == RELIEF else palette_of(layer.raster, layer.factor)
        for name, layer in layers.items()
    }
    if UNIT in layers and not layers[UNIT].factor:
        palettes[UNIT] = IN_TURN
    images, tasks = {}, defaultdict(list)
    for name, layer in layers.items():
        if earlier and name in earlier:
            picture, tiles = earlier[name]
            images[name] = np.array(picture.image())
        else:
            tiles = layer.raster.grid.tiles(layer.window)
            shape = [-(-cells // layer.step) for cells in layer.window.shape]
            images[name] = np.zeros(shape, "u2") if palettes[name] else np.full(shape, np.nan, "f4")
        for tile in filter(layer.raster.has, tiles):
            tasks[tile].append(name)
    for parts in mapper(partial(_thin, layers, palettes, tasks), list(tasks)):
        for name, (place, part) in parts.items():
            images[name][place] = part

    def encode(name: str) -> Picture:
        return _picture(layers[name], palettes[name], images[name])

    return dict(zip(layers, on_threads(encode, list(layers)), strict=True))


def _thin(
    layers: Mapping[str, MapLayer],
    palettes: Mapping[str, Palette | None],
    wanted: Mapping[Window, list[str]],
    tile: Window,
) -> dict[str, tuple[tuple[slice, slice], np.ndarray]]:
    """Read each layer's pixels in this tile, and where in its image they lie."""
    parts = {}
    for name in wanted[tile]:
        layer, palette = layers[name], palettes[name]
        place, values = every_nth(layer.raster.read, layer.window, layer.step, tile)
        parts[name] = place, palette.classify(values) if palette else values
    return parts


def every_nth(
    read: Callable[[Window], np.ndarray], window: Window, step: int, tile: Window
) -> tuple[tuple[slice, slice], np.ndarray]:
    """Of every `step`-th cell of a window, give the place and the values of those in a tile."""
    part = tile.clip(window)
    row, col = part.row - window.row, part.col - window.col
    values = read(part)[-row % step :: step, -col % step :: step].copy()
    top, left = -(-row // step), -(-col // step)
    return (slice(top, top + values.shape[0]), slice(left, left + values.shape[1])), values


def _picture(layer: MapLayer, palette: Palette | None, values: np.ndarray) -> Picture:
    grid, step, buffer, legend = layer.raster.grid, layer.step, io.BytesIO(), []
    if palette is None:
        greys = greys_of(shades_of(hillshade(values, grid.resolution * step)))
        Image.fromarray(greys).save(buffer, kind := "jpeg", quality=70)
    else:
        if not palette.ordered:
            values, palette = _commonest(values, palette)
        image = Image.fromarray(values.astype(np.uint8))
        image.putpalette(bytes.fromhex("ffffff" + "".join(hue[1:] for hue in palette.colours)))
        image.save(buffer, kind := "png", bits=4, transparency=0, compress_level=2)
        legend = list(zip(palette.colours, palette.labels, strict=True))
    covered = Window(*layer.window[:2], *(step * count for count in values.shape))
    return Picture(
        layer.title,
        f"data:image/{kind};base64,{base64.b64encode(buffer.getvalue()).decode()}",
        grid.bounds(covered),
        step,
        legend[::-1] if palette and palette.ordered else legend,
    )


def _commonest(classes: np.ndarray, palette: Palette) -> tuple[np.ndarray, Palette]:
    """Merge the rarer classes into one, since a reader can tell only so many colours apart."""
    counts = np.bincount(classes.ravel())[1:]
    present = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    kept = present if len(present) <= len(DISTINCT) else present[: len(DISTINCT) - 1]
    labels = [palette.labels[index] for index in kept] + ["others"] * (len(kept) < len(present))
    renumbered = np.full(len(counts) + 1, len(labels), np.uint8)
    renumbered[0], renumbered[kept + 1] = 0, np.arange(len(kept)) + 1
    return renumbered[classes], replace(palette, colours=DISTINCT[: len(labels)], labels=labels)


def stored_picture(artefact: Artefact) -> Picture:
    """Read a picture from its artefact."""
    stored = json.loads(artefact.read(STORED))
    # Format 1 stored more than a picture needs.
    return Picture(**{field.name: stored[field.name] for field in fields(Picture)})
