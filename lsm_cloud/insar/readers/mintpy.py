"""MintPy's geocoded `ifgramStack.h5`, and the `geometryGeo.h5` beside it."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from affine import Affine

from lsm_cloud.errors import InputError
from lsm_cloud.geo.grid import Window
from lsm_cloud.insar.readers.bands import Band
from lsm_cloud.insar.readers.listing import Entry, in_folder
from lsm_cloud.insar.readers.pair import (
    RADAR_COORDINATES,
    Angle,
    Look,
    Pair,
    PairReader,
    mm_per_radian,
)
from lsm_cloud.insar.readers.products import DROPPED, Named, Namer, Product, dates_in, gather
from lsm_cloud.insar.readers.statements import Statement, lines_of, require_wavelength
from lsm_cloud.insar.settings import Track
from lsm_cloud.io import copies, files

EXPECTED = "ifgramStack.h5 (for a velocity.h5, name the file itself)"
ROWS_AT_ONCE = 512
# MintPy keeps each correction of unwrapping errors beside the phase. The fullest comes first.
PHASES = [
    f"unwrapPhase{end}" for end in ("_bridging_phaseClosure", "_bridging", "_phaseClosure", "")
]
# Each angle's dataset, with the scale and offset that give it. The azimuth is that of the
# satellite from the ground, anticlockwise from north.
ANGLES = {"heading": ("azimuthAngle", -1, 90), "incidence": ("incidenceAngle", 1, 0)}


@contextmanager
def opened(location: str) -> Iterator[tuple[Any, dict[str, str]]]:
    """Open an HDF5 file, and give its attributes too."""
    import h5py

    with ExitStack() as held:
        in_place = files.remote(location) and files.split(location)[1] is None
        source = held.enter_context(
            copies.opened(location) if in_place else copies.on_disk(location)
        )
        try:
            # Chunks span many pairs, and with no cache HDF5 reads only the part that is wanted.
            file = held.enter_context(h5py.File(source, "r", locking=False, rdcc_nbytes=0))
        except OSError:
            raise InputError(f"{files.name(location)} is empty, cut short or not HDF5") from None
        attributes = file.attrs.items()
        yield file, {k: v.decode() if isinstance(v, bytes) else str(v) for k, v in attributes}


def _crs(attributes: dict[str, str]) -> str:
    if attributes.get("EPSG", "").isdigit():
        return f"EPSG:{attributes['EPSG']}"
    if zone := attributes.get("UTM_ZONE"):
        return f"EPSG:{(32700 if zone[-1] == 'S' else 32600) + int(zone[:-1])}"
    if attributes.get("X_UNIT", "degrees").startswith("m"):
        raise InputError("it is in metres, but has neither an EPSG nor a UTM_ZONE attribute")
    return "EPSG:4326"


def band_of(data: Any, attributes: dict[str, str], index: tuple[int, ...], *fills: float) -> Band:
    """Place a dataset, or one plane of it, on the ground."""
    if "X_FIRST" not in attributes:
        raise InputError(RADAR_COORDINATES)
    west, north, across, down = (
        float(attributes[key]) for key in ("X_FIRST", "Y_FIRST", "X_STEP", "Y_STEP")
    )

    def fetch(window: Window) -> np.ndarray:
        try:
            return data[(*index, *window.within(Window(0, 0, 0, 0)))]
        except OSError:
            raise InputError(f"its dataset {data.name} is damaged") from None

    transform = Affine(across, 0, west, 0, down, north)
    return Band.of(_crs(attributes), transform, data.shape[-2:], fetch, *fills)


def _digest(*bands: Band | None) -> str:
    digest = hashlib.sha256()
    for band in filter(None, bands):
        digest.update(f"{band.crs} {band.transform[:6]} {band.extent} {band.fills}".encode())
        for row in range(0, band.height, ROWS_AT_ONCE):
            rows = Window(row, 0, ROWS_AT_ONCE, band.width).clip(band.extent)
            digest.update(band.fetch(rows).data)
    return digest.hexdigest()


def name_file(name: str) -> Named:
    if re.fullmatch(r".*ifgramStack.*\.h5", name):
        return "stack", name
    return ("geometry", "") if re.fullmatch(r"geometryGeo\.h5|geo_geometry.*\.h5", name) else None


def _products(entries: list[Entry], namer: Namer, track: Track) -> list[Product]:
    if track.path.endswith(".h5"):
        beside = in_folder(f"{track.path.rpartition('/')[0]}/*.h5", namer)
        entries = entries + [e for e in beside if namer(e.name) == ("geometry", "")]
    pairs = [pair for stack in gather(entries, namer) for pair in _pairs_in(stack)]
    return sorted(pairs, key=lambda pair: sorted(pair.dates))


def _pairs_in(product: Product) -> list[Product]:
    """Give a product for each pair. MintPy marks those that it keeps by a true `dropIfgram`."""
    try:
        with opened(product.parts["stack"].location) as (file, attributes):
            if "date" not in file or not any(name in file for name in PHASES):
                raise InputError("it has no unwrapped phase: `date` or `unwrapPhase` is missing")
            names = [b"_".join(pair).decode() for pair in file["date"][:]]
            kept = file["dropIfgram"][:] if "dropIfgram" in file else np.ones(len(names))
            for layer in (*PHASES, "coherence", "connectComponent", "dropIfgram"):
                if layer in file and len(file[layer]) != len(names):
                    raise InputError(f"it has {len(names)} pairs, but `{layer}` {len(file[layer])}")
    except InputError as error:
        return [product._replace(problem=str(error))]
    ascending = Statement.of(lines_of(attributes)).ascending
    return [
        product._replace(
            name=f"{product.name}:{name}",
            dates=dates_in(name),
            index_in_file=index,
            problem="" if kept[index] else DROPPED,
            ascending=ascending,
        )
        for index, name in enumerate(names)
    ]


@contextmanager
def open_pair(product: Product, track: Track) -> Iterator[Pair]:
    """Open a pair. MintPy's phase is always positive away from the satellite."""
    with opened(product.parts["stack"].location) as (file, attributes):
        if not product.dates:
            raise InputError("its dates are not written as YYYYMMDD")
        index, name = (product.index_in_file,), next(name for name in PHASES if name in file)
        phase = band_of(file[name], attributes, index, 0.0, *(track.nodata or ()))
        coherence, components = (
            band_of(file[name], attributes, index) if name in file else None
            for name in ("coherence", "connectComponent")
        )
        stated = Statement.of(lines_of(attributes)).wavelength
        wavelength = require_wavelength(track.wavelength or stated)
        first, second = product.dates
        digest, scale = _digest(phase, coherence, components), -mm_per_radian(wavelength)
        yield Pair(
            first, second, wavelength, digest, phase, scale, coherence, components=components
        ).in_order()


@contextmanager
def open_look(product: Product) -> Iterator[Look]:
    with ExitStack() as held:
        _, attributes = held.enter_context(opened(product.parts["stack"].location))
        said = Statement.of(lines_of(attributes))
        angles: dict[str, Angle] = {"heading": said.heading, "incidence": said.incidence}
        digest = str(angles)
        if "geometry" in product.parts:
            file, own = held.enter_context(opened(product.parts["geometry"].location))
            for angle, (name, scale, offset) in ANGLES.items():
                if name in file:
                    band = band_of(file[name], attributes | own, (), 0.0)
                    angles[angle] = [replace(band, scale=scale, offset=offset)], np.asarray
                    digest += _digest(band)
        yield Look(digest, **angles)


READER = PairReader(EXPECTED, name_file, _products, open_pair, open_look)
