"""Colours that stay distinct for colour-blind readers, and what each stands for on a map."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from lsm_cloud.report.text import in_decimals
from lsm_cloud.store import Raster

INK, FAINT, RULE = "#1d2530", "#7b8591", "#e3e7eb"
# Okabe and Ito (2008).
BLUE, RED, SKY = "#0072b2", "#d55e00", "#56b4e9"
DISTINCT = (BLUE, RED, "#009e73", "#cc79a7", "#e69f00", SKY, "#f0e442", "#555555")
# ColorBrewer's YlOrRd, RdBu, YlGnBu, RdPu (Cynthia Brewer), and viridis (van der Walt and Smith).
WARM = ("#ffffb2", "#fecc5c", "#fd8d3c", "#f03b20", "#bd0026")
BLUE_TO_RED = ("#2166ac", "#67a9cf", "#f7f7f7", "#ef8a62", "#b2182b")
COOL = ("#ffffcc", "#a1dab4", "#41b6c4", "#2c7fb8", "#253494")
PURPLES = ("#fbb4b9", "#f768a1", "#ae017e", "#49006a")
VIRIDIS = ("#fde725", "#5ec962", "#21918c", "#3b528b", "#440154")

CLASSES = 10
SAMPLED_TILES = 16
MM_A_YEAR = (-80, -40, -20, -10, -5, 5, 10, 20, 40, 80)
# A scale of rates is stretched by the least of these that leaves the fastest within its reach.
STRETCHES = (0.4, 1, 2, 3, 5, 10, 20, 50)
# A map's edges between classes, and the colours that they run through.
SCALES: dict[str, tuple[Sequence[float], Sequence[str]]] = {
    "susceptibility": ([step / 10 for step in range(1, 10)], (*WARM, "#67001f")),
    "probability": ([1e-4, 3e-4, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3], (*WARM, "#67001f")),
    "uncertainty": ([0.02, 0.04, 0.06, 0.08, 0.1, 0.15], COOL),
    "runout_speed": ([1, 5, 10, 15, 20, 30], ("#ffffff", *COOL[1:])),
    "downslope": (MM_A_YEAR, BLUE_TO_RED),
    **dict.fromkeys(["velocity", "up", "east"], (MM_A_YEAR, BLUE_TO_RED[::-1])),
}
# The maps whose classes are the five zones.
REACH_MAPS = ("reach", "far_reach")
ZONE_MAPS = ("zone", "refined_zone", "planning_zone", "unit_zone", *REACH_MAPS)
CATEGORIES: dict[str, dict[int, tuple[str, str]]] = {
    "applicability": {0: ("#7b3294", "extrapolated"), 1: ("#d9f0d3", "like a training site")},
    "doubtful": {0: ("#e3e7eb", "not doubtful"), 1: ("#7b3294", "steep, yet rated low")},
    "activity": {
        1: ("#7b3294", "not observable"),
        2: ("#cfe6f5", "stable"),
        3: (RED, "moving"),
        4: ("#c2a5cf", "inconclusive"),
    },
}


def blend(colours: Sequence[str], shares: Sequence[float] | np.ndarray) -> list[str]:
    """Mix the colours at these shares of the way through a ramp."""
    channels = np.array([list(bytes.fromhex(colour[1:])) for colour in colours]).T
    stops = np.linspace(0, 1, len(colours))
    mixed = np.array([np.interp(shares, stops, channel) for channel in channels])
    return [f"#{rgb.tobytes().hex()}" for rgb in mixed.T.round().astype(np.uint8)]


@dataclass(frozen=True)
class Palette:
    """A map's classes: either the `codes` of a category, or the `edges` between ranges."""

    colours: Sequence[str]
    labels: Sequence[str]
    codes: Sequence[int] = ()
    edges: Sequence[float] = ()
    ordered: bool = True

    def classify(self, values: np.ndarray) -> np.ndarray:
        """Give each cell its class from 1, or 0 for no data. A value on an edge goes above."""
        edges = self.codes or self.edges
        classes = np.zeros(values.shape, np.uint8 if len(edges) < 255 else np.uint16)
        if not self.codes:
            classes += values == values
        for edge in edges:
            classes += values >= edge
        return classes


class _InTurn(Palette):
    def classify(self, values: np.ndarray) -> np.ndarray:
        return np.where(values > 0, (values - 1) % len(self.colours) + 1, 0).astype(np.uint8)


# Numbered areas take the colours in turn, so that most neighbours differ.
IN_TURN = _InTurn(DISTINCT[:7], [f"{n}, {n + 7}, {n + 14}…" for n in range(1, 8)], ordered=False)


def palette_of(raster: Raster, factor: bool = False) -> Palette:
    """Choose a raster's classes and colours. The name of a `factor` implies no scale."""
    name, classes = "" if factor else raster.name, raster.attrs.get("classes")
    if name in CATEGORIES:
        colours, labels = zip(*CATEGORIES[name].values(), strict=True)
        return Palette(colours, labels, list(CATEGORIES[name]))
    if name in ZONE_MAPS:
        codes = range(_lowest_reaching(raster) if name in REACH_MAPS else 1, 6)
        labels = tuple(raster.attrs["classes"][str(code)] for code in codes)
        return Palette(WARM[codes[0] - 1 :], labels, codes)
    if name == "reach_grade":
        return Palette(PURPLES, list(raster.attrs["classes"].values()), range(1, 5))
    if name == "zone_change":
        steps = range(-4, 5)
        labels = tuple(f"{abs(n)} {'lower' if n < 0 else 'higher'}" if n else "same" for n in steps)
        return Palette(
            blend(BLUE_TO_RED, (np.sign(steps) * np.abs(steps) ** 0.5 + 2) / 4), labels, steps
        )
    if classes:
        return _categories({int(code): label for code, label in classes.items()})
    if raster.attrs.get("kind") == "circular":
        around = blend((*BLUE_TO_RED, "#40254d", BLUE_TO_RED[0]), np.arange(8) / 8)
        bearings = range(45, 360, 45)
        return Palette(around, ranges(bearings), edges=bearings)
    edges, ramp = SCALES.get(name) or (_quantiles(raster), VIRIDIS)
    return _scale(_stretched(raster) if edges is MM_A_YEAR else edges, ramp)


def _lowest_reaching(reach: Raster) -> int:
    """Find the lowest zone in a map of reach. Landslides start only in the higher ones."""
    return next((zone for zone, cells in enumerate(reach.artefact.facts["cells"], 1) if cells), 5)


def _categories(names: Mapping[int, str]) -> Palette:
    """Colour categories. Past the distinct colours, the same ones return ever paler."""
    codes, rounds = sorted(names), -(-len(names) // len(DISTINCT))
    paler = [blend((hue, "#ffffff"), np.arange(rounds) / rounds) for hue in DISTINCT]
    colours = [colour for turn in zip(*paler, strict=True) for colour in turn]
    return Palette(colours[: len(codes)], [names[code] for code in codes], codes, ordered=False)


def _scale(edges: Sequence[float], ramp: Sequence[str]) -> Palette:
    return Palette(blend(ramp, np.linspace(0, 1, len(edges) + 1)), ranges(edges), edges=edges)


def ranges(edges: Sequence[float]) -> list[str]:
    """Name the classes between and beyond these edges."""
    texts = [in_decimals(f"{edge:,.10g}") for edge in edges]
    return [
        f"under {texts[0]}",
        *(f"{a} to {b}" for a, b in pairwise(texts)),
        f"{texts[-1]} or more",
    ]


def _sample(raster: Raster) -> np.ndarray:
    tiles = raster.tiles[:: -(-len(raster.tiles) // SAMPLED_TILES)]
    values = np.concatenate([raster.read(tile).ravel()[::7] for tile in tiles])
    return values[np.isfinite(values)]


def _stretched(raster: Raster) -> list[float]:
    """Fit the edges of a map of rates to its values, from slow creep to a sinking city."""
    fastest = np.quantile(np.append(np.abs(_sample(raster)), 0), 0.999)
    stretch = next((s for s in STRETCHES if fastest <= 1.5 * s * MM_A_YEAR[-1]), STRETCHES[-1])
    return [stretch * edge for edge in MM_A_YEAR]


def _quantiles(raster: Raster) -> list[float]:
    if not (values := _sample(raster)).size:
        return [0.0]
    edges = np.quantile(values, np.arange(1, CLASSES) / CLASSES)
    return sorted({float(f"{edge:.3g}") for edge in edges})
