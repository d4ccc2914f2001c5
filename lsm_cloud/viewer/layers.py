"""What the viewer draws and reads: maps, factors, relief, outlines, reasons and other versions."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice
from typing import Any, Literal

import numpy as np

from lsm_cloud.areas.named import NamedAreas
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.geo.painting import paint
from lsm_cloud.insar.radar_grid import RadarGrid
from lsm_cloud.report import pictures
from lsm_cloud.report.pictures import RELIEF, SURVEYED, TITLES, UNIT, MapLayer, Picture
from lsm_cloud.report.results import Results
from lsm_cloud.report.shading import hillshade, shades_of
from lsm_cloud.report.style import Palette, palette_of
from lsm_cloud.report.text import factor_title
from lsm_cloud.store import Artefact, Raster
from lsm_cloud.store.runs import StoredRuns
from lsm_cloud.viewer.reasons import Reasons

Role = Literal["map", "motion", "factor", "version", "relief", "outline", "reason"]
LANDSLIDES = ".landslides"
MOST_REASONS = 5
# By the start of their layers' names, the zones in which versions are compared: a noun, and the
# maps of which each version gives the first that it has.
COMPARED = {
    "": ("zone", ("refined_zone", "zone")),
    "planning_": ("planning zone", ("planning_zone",)),
}


@dataclass(frozen=True, eq=False)
class Layer:
    """Values on the cells of `grid.extent`, where no data is NaN or, among integers, 0."""

    name: str
    title: str
    role: Role
    grid: Grid
    read: Callable[[Window], np.ndarray]
    holds: Callable[[Window], object]
    """False for a window that is known, without reading it, to have no data."""
    palette: Callable[[], Palette | None] = lambda: None
    """Found only when asked for, since a factor's takes a sample. With none, values are drawn."""
    picture: Artefact | None = None
    """The report's picture of it, which spares reading a country for a view from afar."""
    coarsest: int | None = None
    """The last level of its tiles. Each level has pixels twice as wide as the one before."""
    farthest: float | None = None
    """It is not drawn with more cells than this to a pixel of the screen."""
    effects: Sequence[float] = ()
    """How far each class of a reason moves the score."""
    usual: str = ""
    """The value against which those effects are measured."""
    version: int | None = None
    names: Callable[[], Iterable[Any]] = tuple
    """The name of each area that an outline numbers from 1."""
    zero: str = ""
    """What 0 means on mapped ground, such as "Out of reach", if it is not "no data"."""

    @property
    def measured(self) -> bool:
        """Whether its classes are ranges, so that the exact values must be read apart."""
        palette = self.palette()
        return bool(palette and not palette.codes and self.role != "reason")


def study_layers(study: Results) -> list[Layer]:
    """List the layers of a version, at full resolution."""
    drawable, images = pictures.layers_of(study), study.contents.get("report", {}).get("images", {})
    found = []
    for name in dict.fromkeys([*filter(drawable.__contains__, TITLES), *drawable]):
        if not isinstance(drawable[name].raster.grid, RadarGrid):
            # A picture of units has their colours, and not their numbers.
            stored = name in images and name != UNIT
            found.append(
                replace(
                    _layer(name, drawable[name], study),
                    picture=Artefact(study.store, images[name]) if stored else None,
                )
            )
    return [*found, *_landslides(study), *_areas(study)]


def _layer(name: str, shown: MapLayer, study: Results) -> Layer:
    raster, grid = shown.raster, shown.raster.grid.covering(shown.window)
    layer = Layer(name, shown.title, "outline", grid, raster.read, raster.tiles_in)
    if name == RELIEF:
        return replace(layer, role="relief", read=partial(_shades, raster, grid.extent))
    if name == SURVEYED:
        return layer
    if name == UNIT and not shown.factor:
        return replace(
            layer, coarsest=0, farthest=1.1, names=lambda: study.tables["units"].get("name", ())
        )
    role: Role = "factor" if shown.factor else "map" if name in study.contents["maps"] else "motion"
    palette = cache(partial(palette_of, raster, shown.factor))
    return replace(layer, role=role, palette=palette, zero=raster.attrs.get("zero", ""))


def _shades(dem: Raster, extent: Window, window: Window) -> np.ndarray:
    """Shade a window. The DEM reaches beyond the study's `extent`, and the relief does not."""
    part, shades = window.clip(extent), np.zeros(window.shape, np.uint8)
    lit = hillshade(dem.read(part.pad(1)), dem.grid.resolution)
    shades[part.within(window)] = shades_of(lit[1:-1, 1:-1])
    return shades


def _landslides(study: Results) -> Iterator[Layer]:
    """Number each landslide's cells, so that two that touch keep their own outlines."""
    if inventory := study.contents.get("inventory"):
        grid = study.grid
        bodies = StoredRuns.open(Artefact(study.store, inventory["artefact"]), "bodies", grid)
        yield Layer(
            LANDSLIDES,
            "Landslides",
            "outline",
            grid,
            lambda window: paint(bodies.read(window), window) + 1,
            lambda window: any(tile[:2] in bodies.corners for tile in grid.tiles(window)),
            coarsest=0,
            farthest=0.55,
        )


def _areas(study: Results) -> Iterator[Layer]:
    for key, areas in NamedAreas.all_of(study.store, study.grid, study.contents["areas"]).items():
        yield Layer(
            f".areas.{key}",
            key.replace("_", " ").capitalize(),
            "outline",
            study.grid,
            areas.read,
            areas.polygons.tiles_in,
            names=partial(lambda own: own.table()["name"], areas),
        )


def reason_layers(reasons: Reasons | None) -> Iterator[Layer]:
    """Give the factors that the model leans on most, in classes whose effects are estimated."""
    if reasons:
        for own in islice(reasons.estimates(), MOST_REASONS):
            raster = reasons.factors[own.name]
            yield Layer(
                f".reason.{own.name}",
                factor_title(own.name, raster.attrs),
                "reason",
                raster.grid,
                raster.read,
                raster.tiles_in,
                lambda palette=own.palette: palette,  # type: ignore[misc]
                coarsest=0,
                effects=own.effects,
                usual=own.usual,
            )


def version_layers(study: Results, version: int, contents: Mapping[str, Any]) -> Iterator[Layer]:
    """Give another version's zones and the change between the two, if their cells are the same."""
    grid, earlier = Grid.from_dict(contents["grid"]), version < (study.version or 0)
    if replace(grid, tile=0) != replace(study.grid, tile=0):
        return
    for prefix, (noun, names) in COMPARED.items():
        ours, theirs = (
            next(filter(own["maps"].__contains__, names), None)
            for own in (study.contents, contents)
        )
        if not (ours and theirs):
            continue
        here = study.rasters("maps")[ours]
        there = Raster.from_dict(study.store, grid, contents["maps"][theirs])
        shown = MapLayer(f"{TITLES[theirs]} (version {version})", there, grid.extent)
        zones = _layer(f".{prefix}zone.{version}", shown, study)
        zones = replace(zones, role="version", version=version)
        yield replace(
            zones,
            name=f".{prefix}change.{version}",
            title=f"Change of {noun} {'since' if earlier else 'up to'} version {version}",
            read=partial(_change, *((there, here) if earlier else (here, there))),
            palette=cache(partial(palette_of, replace(here, name="zone_change"))),
        )
        yield zones


def _change(old: Raster, new: Raster, window: Window) -> np.ndarray:
    before, after = old.read(window), new.read(window)
    return np.where((before > 0) & (after > 0), after.astype(np.float32) - before, np.nan)


def pictured(layer: Layer, picture: Picture) -> Layer:
    """Give a layer as its picture has it: thinned, and in classes."""
    cells, (west, _, _, north) = picture.classes(), picture.bounds
    extent, size = Window(0, 0, *cells.shape), layer.grid.resolution * picture.step
    grid = replace(layer.grid, resolution=size, west=west, north=north, extent=extent)
    palette = picture.palette() if layer.role not in ("relief", "outline") else None

    def read(window: Window) -> np.ndarray:
        values, part = np.zeros(window.shape, np.uint8), window.clip(extent)
        values[part.within(window)] = cells[part.within(extent)]
        return values

    return replace(
        layer, grid=grid, read=read, holds=lambda _: True, palette=lambda: palette, picture=None
    )
