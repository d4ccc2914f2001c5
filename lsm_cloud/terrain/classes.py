"""Window factors that are categories, as float32 codes whose names are in `entries.py`."""

import numpy as np

# Dikau's limit: ground is straight where its radius of curvature is over 2,000 m.
STRAIGHT = 1 / 2000


def side(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """Class values as 0 up to `low`, 2 from `high`, and 1 between."""
    return (values > low).view(np.uint8) + (values >= high).view(np.uint8)


def aspect_class(aspect: np.ndarray) -> np.ndarray:
    """Class bearings as 1 to 8 clockwise from north, each 45° wide, and level ground as 9."""
    codes = np.floor(aspect / np.float32(45) + np.float32(1.5))
    return np.fmin(codes - np.float32(8) * (codes == 9), np.float32(9))


def slope_form(profile: np.ndarray, tangential: np.ndarray) -> np.ndarray:
    """Dikau's (1988) nine forms: concave, straight or convex, down the slope and across it."""
    down, across = side(profile, -STRAIGHT, STRAIGHT), side(tangential, -STRAIGHT, STRAIGHT)
    return (1 + down + 3 * across).astype(np.float32)
