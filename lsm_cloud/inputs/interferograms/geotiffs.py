"""Pairs in GeoTIFF files: HyP3's, LiCSAR's, and GAMMA's as PyRate writes them.

In all three, phase is in radians, positive away from the satellite, and 0 where there is none.
"""

from __future__ import annotations

import hashlib
import re
import shutil
import warnings
import zipfile
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import numpy as np
import rasterio
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from lsm_cloud.errors import InputError
from lsm_cloud.grid import Window
from lsm_cloud.inputs import files
from lsm_cloud.inputs.interferograms.bands import Band
from lsm_cloud.inputs.interferograms.pair import (
    RADAR_COORDINATES,
    SENTINEL_1,
    WRAPPED,
    Angle,
    Look,
    Pair,
    UnreachableError,
    mm_per_radian,
)
from lsm_cloud.inputs.interferograms.products import NAMERS, PAIR_ROLES, Product, day
from lsm_cloud.inputs.rasters import FILLS

LIGHT = 299_792_458.0
LOOK_ROLES = ("phase", "lv_theta", "lv_phi", "txt", "E", "N", "U", "metadata", "par")
MM_PER_UNIT = {"MILLIMETRES": 1.0, "METRES": 1000.0}
# A whole scene at 20 m is under 1 GB a layer.
LARGEST_MEMBER = 8 << 30


def _save(source: IO[bytes], path: Path) -> Path:
    with path.open("wb") as target:
        shutil.copyfileobj(source, target, 1 << 20)
    return path


def _unzip(archive: Path, roles: Collection[str], folder: Path) -> dict[str, Path]:
    found = {}
    try:
        with zipfile.ZipFile(archive) as zipped:
            for member in zipped.infolist():
                name = member.filename.rpartition("/")[2]
                role = (NAMERS["hyp3"](name) or ("", ""))[0]
                if role in roles and role not in found and not name.startswith("."):
                    if member.file_size > LARGEST_MEMBER:
                        raise InputError(f"its member {name} is too large to be a pair")
                    with zipped.open(member) as source:
                        found[role] = _save(source, folder / f"{role}.member")
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"the archive is cut short or damaged ({error})") from None
    if "phase" not in found:
        raise InputError("the archive holds no *_unw_phase.tif")
    return found


def _on_disk(held: ExitStack, product: Product, roles: Collection[str]) -> dict[str, Path]:
    """Paths on this machine of a product's files, fetched and unzipped as need be."""
    wanted = {role: e for role, e in product.parts.items() if role in roles or role == "zip"}
    paths = {role: Path(entry.location) for role, entry in wanted.items()}
    far = {role: entry for role, entry in wanted.items() if files.remote(entry.location)}
    if far or "zip" in paths:
        folder = Path(held.enter_context(TemporaryDirectory()))
        for role, entry in far.items():
            try:
                with files.opened(entry.location) as source:
                    paths[role] = _save(source, folder / role)
            except InputError as error:
                raise UnreachableError(str(error)) from None
        if "zip" in paths:
            return _unzip(paths["zip"], roles, folder)
    return paths


@contextmanager
def _fetched(
    product: Product, roles: Collection[str]
) -> Iterator[tuple[ExitStack, dict[str, Path]]]:
    try:
        with ExitStack() as held:
            held.enter_context(rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="TRUE"))
            yield held, _on_disk(held, product, roles)
    except (FileNotFoundError, PermissionError) as error:
        raise UnreachableError(f"it cannot be opened: {error.strerror}") from None


def _read(dataset: Any, what: str, window: Window) -> np.ndarray:
    row, col, height, width = window
    try:
        return dataset.read(1, window=((row, row + height), (col, col + width)))
    except RasterioError:
        raise InputError(f"{what} is cut short or damaged") from None


def _band(held: ExitStack, path: Path, role: str, zero: bool = True) -> tuple[Band, Any]:
    """A raster and its open file; `zero` says that 0 means no data."""
    what = f"its {role} file"
    try:
        with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
            dataset = held.enter_context(rasterio.open(path, driver="GTiff"))
    except RasterioError:
        raise InputError(f"{what} is empty, cut short or no GeoTIFF") from None
    read = partial(_read, dataset, what)
    if dataset.dtypes[0].startswith("complex"):
        raise InputError(WRAPPED)
    if not dataset.crs or dataset.transform.is_identity:
        # A file that is cut short may also have lost its georeferencing.
        read(Window(dataset.height - 1, 0, 1, dataset.width))
        raise InputError(RADAR_COORDINATES)
    fills = [0.0, *FILLS, *([] if dataset.nodata is None else [dataset.nodata])] if zero else []
    return Band.of(dataset.crs.to_wkt(), dataset.transform, dataset.shape, read, *fills), dataset


def _digest(paths: Mapping[str, Path]) -> str:
    digest = hashlib.sha256()
    for role in sorted(paths):
        with paths[role].open("rb") as file:
            digest.update(role.encode() + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def _stated(text: str, *keys: str) -> float | None:
    """The number on a line such as `heading: -12.3 degrees`."""
    number = r"[-+]?\d+\.?\d*(?:e[-+]?\d+)?"
    found = re.search(rf"^(?:{'|'.join(keys)})\s*[:=]\s*({number})", text, re.I | re.M)
    return float(found[1]) if found else None


def _text(paths: Mapping[str, Path], tags: Mapping[str, str]) -> str:
    """What a pair's tags and side files say."""
    sides = [
        paths[role].read_text("latin-1") for role in ("txt", "metadata", "par") if role in paths
    ]
    return "\n".join([*(f"{key}: {value}" for key, value in tags.items()), *sides])


@contextmanager
def open_pair(
    product: Product, form: str, wavelength: float | None, positive: str | None
) -> Iterator[Pair]:
    with _fetched(product, (*PAIR_ROLES, "par")) as (held, paths):
        digest = _digest({role: path for role, path in paths.items() if role != "par"})
        phase, dataset = _band(held, paths["phase"], "phase")
        if form == "geotiff" and dataset.nodata not in (None, 0):
            # Once referenced, as PyRate's later files are, 0 is a value like any other.
            phase = replace(phase, fills=phase.fills[1:])
        tags = dataset.tags()
        tagged = tuple(filter(None, (day(tags.get(f"{n}_DATE", "")) for n in ("FIRST", "SECOND"))))
        if not (dates := tagged if len(tagged) == 2 else product.dates):
            raise InputError("neither its name nor its tags give its two dates")
        said = _text(paths, tags)
        frequency = _stated(said, "radar_frequency")
        wavelength = wavelength or _stated(said, "WAVELENGTH_METRES")
        wavelength = wavelength or (LIGHT / frequency if frequency else SENTINEL_1)
        units = tags.get("DATA_UNITS", "RADIANS").upper()
        if units != "RADIANS" and units not in MM_PER_UNIT:
            raise InputError(f"its DATA_UNITS are {units}, not RADIANS, MILLIMETRES or METRES")
        scale = MM_PER_UNIT.get(units) or mm_per_radian(wavelength)
        coherence, full = None, 1.0
        if "coherence" in paths:
            coherence, dataset = _band(held, paths["coherence"], "coherence", zero=False)
            if dataset.dtypes[0] == "uint8":
                full = 255.0
            elif dataset.nodata is not None:
                coherence = replace(coherence, fills=(dataset.nodata,))
        land = (
            _band(held, paths["water"], "water mask", zero=False)[0] if "water" in paths else None
        )
        toward = scale if positive == "toward" else -scale
        yield Pair.of(dates, wavelength, digest, phase, toward, coherence, full, land)


@contextmanager
def open_look(product: Product) -> Iterator[Look]:
    with _fetched(product, LOOK_ROLES) as (held, paths):
        said = _text(paths, _band(held, paths.pop("phase"), "phase")[1].tags())
        heading: Angle = _stated(said, "HEADING_DEGREES", "heading")
        incidence: Angle = _stated(said, "INCIDENCE_DEGREES", "incidence_angle")
        bands = {
            role: _band(held, paths[role], f"look ({role})")[0]
            for role in ("lv_theta", "lv_phi", "E", "N", "U")
            if role in paths
        }
        # HyP3 gives radians: above the horizon, and anticlockwise from east to the satellite.
        if theta := bands.get("lv_theta"):
            incidence = [theta], lambda theta: 90 - np.degrees(theta)
        if phi := bands.get("lv_phi"):
            heading = [phi], lambda phi: 180 - np.degrees(phi)
        # LiCSAR gives the vector from the ground to the satellite.
        if up := bands.get("U"):
            incidence = [up], lambda up: np.degrees(np.arccos(up.clip(-1, 1)))
        if "E" in bands and "N" in bands:
            heading = [bands["E"], bands["N"]], lambda e, n: np.degrees(np.arctan2(n, -e))
        stated = [angle for angle in (heading, incidence) if isinstance(angle, float)]
        yield Look(f"{_digest({role: paths[role] for role in bands})} {stated}", heading, incidence)
