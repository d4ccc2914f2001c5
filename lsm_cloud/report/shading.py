"""Shaded relief, and colours over it that stay those of the legend."""

from collections.abc import Sequence

import numpy as np

# Shades run from 1, the darkest, through `LEVEL`, that of level ground. 0 is no data.
LEVEL = 16
# The relief alone is this grey on level ground, and so much more for each shade. White is no data.
LEVEL_GREY, GREY_STEP = 170, 4
# How far the deepest shade moves a colour: by soft light, and by as much in each channel.
SOFT_LIGHT, PLAIN_LIGHT = 0.25, 0.04
EXAGGERATION = 2
# The viewer's script shades by the same numbers.
CONSTANTS = [LEVEL, LEVEL_GREY, GREY_STEP, SOFT_LIGHT, PLAIN_LIGHT]


def hillshade(heights: np.ndarray, cell: float) -> np.ndarray:
    """Give the part of the ground's normal that points north-west, from -1 to 1, or NaN.

    That is a sun on the horizon. Under a higher one, all slopes that face it are alike white.
    """
    around = np.pad(heights, 1, "edge") * np.float32(EXAGGERATION / (2 * cell))
    east = around[1:-1, 2:] - around[1:-1, :-2]
    south = around[2:, 1:-1] - around[:-2, 1:-1]
    east[np.isnan(east)] = south[np.isnan(south)] = 0
    return (east + south) / np.sqrt(2 + 2 * (east * east + south * south)) + 0 * heights


def shades_of(light: np.ndarray) -> np.ndarray:
    """Round the light of `hillshade` to shades."""
    return np.fmax(light * (LEVEL - 1) + (LEVEL + 0.5), 0).astype(np.uint8)


def greys_of(shades: np.ndarray) -> np.ndarray:
    """Draw shades as greys."""
    greys = LEVEL_GREY + GREY_STEP * (np.arange(2 * LEVEL) - LEVEL)
    return np.r_[255, greys[1:]].astype(np.uint8)[shades]


def shades_in(greys: np.ndarray) -> np.ndarray:
    """Read the shades back from greys, which JPEG may have changed a little."""
    shades = np.rint((np.arange(256) - LEVEL_GREY) / GREY_STEP) + LEVEL
    return np.where(shades > 2 * LEVEL + 1, 0, shades.clip(1, 2 * LEVEL - 1)).astype("u1")[greys]


def shaded(classes: np.ndarray, colours: Sequence[str], greys: np.ndarray) -> np.ndarray:
    """Lay the colours of classes from 1 over the relief's greys, and give RGB. 0 leaves the grey.

    Multiplying by grey would turn yellow to olive, and one red into the next. Soft light moves
    a channel by c (1 - c), so it leaves a full or empty channel, and with it the hue.
    """
    every = np.arange(256, dtype=np.uint8)[:, None]
    shades = shades_in(every).astype(int)
    light = np.where(shades, (shades - LEVEL) / (LEVEL - 1), 0)
    channel = np.array([list(bytes.fromhex(hue[1:])) for hue in colours]).reshape(-1, 1, 3) / 255
    lit = channel + light * (SOFT_LIGHT * channel * (1 - channel) + PLAIN_LIGHT)
    # The colour of each class in each grey.
    table = np.vstack([every.repeat(3, axis=1), *np.rint(255 * lit.clip(0, 1)).astype(np.uint8)])
    return table.take(classes.astype(np.uint16) << 8 | greys, axis=0)
