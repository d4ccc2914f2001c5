"""A finished velocity in a raster or MintPy's `velocity.h5`, as mm/year toward the satellite."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from lsm_cloud.errors import InputError
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.insar.radar_grid import RadarGrid
from lsm_cloud.insar.readers import hdf5, mintpy
from lsm_cloud.insar.readers.bands import (
    band_names,
    choose_band,
    footprint,
    radar_grid_for,
    seen_from,
)
from lsm_cloud.insar.readers.finished import MapTiles, Velocity, VelocityReader
from lsm_cloud.insar.readers.listing import side_files
from lsm_cloud.insar.readers.statements import Statement, lines_of
from lsm_cloud.insar.readers.units import (
    mm_per_unit,
    note_on_assumed_unit,
    require_fitting_scatter,
    stated_unit,
)
from lsm_cloud.insar.settings import Track
from lsm_cloud.insar.stored import ANGLES, no_look
from lsm_cloud.insar.zeros import RIM, Zeros, are_a_mask, undeclared_fill, zero_patches
from lsm_cloud.io import files, gdal
from lsm_cloud.io.contents import rasters_in
from lsm_cloud.io.gdal_files import reading
from lsm_cloud.io.rasters.gdal_header import variables_of
from lsm_cloud.io.rasters.mosaic import Mosaic
from lsm_cloud.io.rasters.raster_file import RasterFile, open_raster

# The rates of each tile by which the scatter of a whole raster is judged.
SAMPLED = 1024
# One of several files is judged by itself too, if it has so many rates in the study.
FEWEST_JUDGED = 100
_VELOCITY = re.compile(r"^(?!.*(std|err|sig|unc|var)).*(vel|rate)")
# MintPy fits a rate to each delay that it removes, and names the file after the delay's model.
_OF_A_DELAY = re.compile(r"velocity(ERA5|ERAI|ECMWF|MERRA|NARR|GACOS|SET)\.h5$")


@dataclass(frozen=True)
class Sheet:
    """One file's layers by name: `velocity`, and any `error`, `heading` and `incidence`."""

    layers: dict[str, RasterFile]
    states_unit: bool
    look: dict[str, float | None]
    """The angles that it gives as one number."""


def _header(file: RasterFile) -> dict[str, Any]:
    return {field.name: getattr(file, field.name) for field in fields(RasterFile)}


@dataclass(frozen=True, kw_only=True)
class _Dataset(RasterFile):
    """A dataset of a MintPy file, with no data where its `mask` is false."""

    mask: RasterFile | None = None

    def read(self, window: Window) -> np.ndarray:
        with hdf5.opened(self.location) as (file, attributes):
            values = self.decode(mintpy.band_of(file[self.variable], attributes, ()).fetch(window))
        if self.mask:
            values[self.mask.read(window) == 0] = np.nan
        return values


@dataclass(frozen=True, kw_only=True)
class Masked(RasterFile):
    """A raster with no data in its patches of zeros, and wherever it has one of the `masks`."""

    source: RasterFile
    masks: Sequence[float]

    @classmethod
    def of(cls, source: RasterFile, masks: Sequence[float]) -> Self:
        return cls(**_header(source), source=source, masks=masks)

    def read(self, window: Window) -> np.ndarray:
        around = window.pad(RIM).clip(self.extent)
        values = self.source.read(around)
        values[zero_patches(values) | np.isin(values, self.masks)] = np.nan
        return np.ascontiguousarray(values[window.within(around)])


def _dataset(location: str, name: str, *fills: float) -> _Dataset | None:
    with hdf5.opened(location) as (file, attributes):
        if name not in file:
            return None
        header = _header(mintpy.band_of(file[name], attributes, (), *fills))
        units = file[name].attrs.get("UNIT", attributes.get("UNIT", "m/year"))
    units = hdf5.text(units)
    return replace(_Dataset(**header), location=location, variable=name, units=units)


def _mintpy_layers(
    location: str, band: str, error: str | None, fills: Sequence[float]
) -> dict[str, RasterFile]:
    name, sides = files.name(location), side_files(location)
    if _OF_A_DELAY.search(name):
        raise InputError(f"{name} is the rate of a delay, not of the ground. Give velocity.h5")
    velocity, doubt = (_dataset(location, n, *fills) for n in (band, error or f"{band}Std"))
    if not velocity or (error and not doubt):
        raise InputError(
            f"{name} has no dataset '{error if velocity else band}'. Give MintPy's geocoded "
            "velocity.h5, or its ifgramStack.h5 with `format: mintpy`"
        )
    if "mask" in sides:
        mask = _dataset(sides["mask"], "mask")
        mintpy.require_same_pixels(mask, velocity, files.name(sides["mask"]), name)
        velocity = replace(velocity, mask=mask)
    layers: dict[str, RasterFile] = {"velocity": velocity} | ({"error": doubt} if doubt else {})
    for angle, (dataset, scale, offset) in mintpy.ANGLES.items() if "geometry" in sides else ():
        if found := _dataset(sides["geometry"], dataset, 0.0):
            layers[angle] = replace(found, scale=scale, offset=offset)
    return layers


def _velocity_band(
    location: str, wanted: int | str | None, error: str | None
) -> tuple[int | str | None, str]:
    """The band or variable that holds the velocity, and its name."""
    if files.suffix(location) == ".zarr":
        return wanted, ""
    with reading(location), gdal.open_dataset(location) as dataset:
        variables = variables_of(dataset)
        names = variables or band_names(dataset)
    if wanted is None and error and len(names) == 2:
        wanted = 2 if error.lower() in ("1", names[0].lower()) else 1
    number = choose_band(names, files.unsigned(location), "velocity", _VELOCITY, wanted)
    return names[number - 1] if variables else number, names[number - 1]


def open_sheet(location: str, track: Track) -> Sheet:
    """Read a file's header, and scale its layers to mm/year toward the satellite."""
    crs, band, error, nodata = track.crs, track.band, track.error, track.nodata
    attributes: dict[str, str] = {}
    if files.suffix(location) == ".h5":
        with hdf5.opened(location) as (_, attributes):
            pass
    names = [files.name(location)]
    if {"FILE_TYPE", "X_FIRST"} & attributes.keys():
        fills = mintpy.fills_of(attributes, track)
        layers = _mintpy_layers(location, str(band or "velocity"), error, fills)
        layers = {name: replace(layer, crs=crs or layer.crs) for name, layer in layers.items()}
    elif not track.positive:
        raise InputError("it is not MintPy's, so state its sign with `positive: toward` or `away`")
    else:
        band, described = _velocity_band(location, band, error)
        names.insert(0, described)
        layers = {"velocity": open_raster(location, crs, band, nodata)}
        if error:
            layers["error"] = open_raster(
                location, crs, int(error) if error.isdigit() else error, nodata
            )
    stated = [layers["velocity"].units, *layers["velocity"].stated_units]
    to_mm = mm_per_unit(track.units) if track.units else stated_unit(stated, names)
    factors = {"velocity": (to_mm or 1) * (-1 if track.positive == "away" else 1)}
    if "error" in layers:
        own = not track.units and stated_unit([layers["error"].units], [])
        factors["error"] = own or to_mm or 1
    for name, by in factors.items():
        layer = layers[name]
        layers[name] = replace(layer, scale=layer.scale * by, offset=layer.offset * by)
    said = Statement.of(lines_of(attributes))
    return Sheet(layers, bool(to_mm), {"heading": said.heading, "incidence": said.incidence})


def _sample(rates: np.ndarray) -> np.ndarray:
    rates = rates[np.abs(rates) > 0]
    return rates[:: 1 + rates.size // SAMPLED].copy()


def _survey(
    track: Track, sheets: Sequence[Sheet], grid: RadarGrid, tiles: Sequence[Window], each: MapTiles
) -> tuple[list[float], list[str]]:
    """List the values that are a mask wherever they lie, and remark on masks and the unit."""
    layers = [sheet.layers["velocity"] for sheet in sheets]
    unstated = [
        (own, footprint(own, grid))
        for own, sheet in zip(layers, sheets, strict=True)
        if not sheet.states_unit
    ]
    if not track.finds_masks and not unstated:
        return [], []
    whole = Mosaic.of(layers, grid, "nearest")

    def task(tile: Window) -> tuple[int, Zeros, np.ndarray, dict[int, np.ndarray]]:
        around = whole.read(tile.pad(RIM))
        values, patches = (plane[RIM:-RIM, RIM:-RIM] for plane in (around, zero_patches(around)))
        samples = {}
        for place, (layer, extent) in enumerate(unstated):
            if extent.clip(tile).cells:
                own = values if len(layers) == 1 else seen_from(grid, layer, "nearest")(tile)
                samples[place] = _sample(own)
        return int(patches.sum()), Zeros.of(values[~patches]), _sample(values), samples

    in_patches, zeros, rates, samples = zip(*each(task, tiles), strict=True)
    masks, notes = [0.0] if are_a_mask(zeros) else [], []
    taken = "which are taken as a mask and have no rate. `nodata: []` keeps them."
    count = sum(in_patches) + sum(part.at_zero for part in zeros if masks)
    if count and track.finds_masks:
        notes.append(f"has {count:,} pixels of exactly 0, {taken}")
    if track.finds_masks and np.isfinite(fill := undeclared_fill(np.concatenate(rates))):
        masks.append(fill)
        notes.append(f"has many pixels of exactly {fill:g}, {taken}")
    pooled = [np.empty(0)]
    for place, (layer, _) in enumerate(unstated):
        own = np.concatenate([[], *(tile[place] for tile in samples if place in tile)])
        pooled.append(own := own[~np.isin(own, masks)])
        if own.size >= FEWEST_JUDGED:
            require_fitting_scatter(own, files.unsigned(layer.location))
    if (sample := np.concatenate(pooled)).size:
        notes.append(note_on_assumed_unit(sample, files.unsigned(track.path)))
    return masks, notes


def open_velocity(track: Track, study: Grid, each: MapTiles) -> Velocity:
    """Open a track's rasters as one, on the pixels of the first."""
    sheets = [open_sheet(location, track) for location in rasters_in(track.path)]
    layers = {
        name: [sheet.layers[name] for sheet in sheets if name in sheet.layers]
        for name in ("velocity", "error", *(a for a in ANGLES if getattr(track, a) is None))
    }
    look = sheets[0].look | track.model_dump(include=set(ANGLES), exclude_none=True)
    if missing := [angle for angle in ANGLES if look[angle] is None and not layers[angle]]:
        raise no_look(missing)
    grid = radar_grid_for(layers["velocity"][0], study)
    extents = [footprint(layer, grid) for layer in layers["velocity"]]
    extent = Window.around([extent for extent in extents if extent.cells])
    masks, remarks = _survey(track, sheets, grid, grid.tiles(extent), each)
    if track.finds_masks:
        layers["velocity"] = [Masked.of(layer, masks) for layer in layers["velocity"]]
    mosaics = {
        name: Mosaic.of(own, grid, "nearest" if name in ANGLES else "linear")
        for name, own in layers.items()
        if own
    }
    by_pixel = ANGLES if mosaics.keys() & ANGLES else ()

    def read(tile: Window, _: None) -> dict[str, np.ndarray]:
        planes = {angle: np.full(tile.shape, look[angle], np.float32) for angle in by_pixel}
        return planes | {name: mosaic.read(tile) for name, mosaic in mosaics.items()}

    systems = [layer.crs for layer in layers["velocity"]]
    return Velocity(grid, extent, read, None if by_pixel else look, systems, remarks)


READER: VelocityReader = open_velocity
