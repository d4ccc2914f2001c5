"""The horizon in eight directions, and the openness that follows (Yokoyama et al. 2002)."""

import numpy as np

from lsm_cloud.kernel import kernel
from lsm_cloud.terrain.angles import ONE, RIGHT, ZERO, angle
from lsm_cloud.terrain.windows import blank

COMPASS = np.array([(-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1)])
UNSEEN, EIGHTH = np.float32(-np.inf), np.float32(1 / 8)


def horizon(
    heights: np.ndarray, radius: int, rim: int, size: float, stretch: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Give the openness and the steepest rise within `radius` cells, in degrees, inside the `rim`.

    Openness is the mean angle from the zenith to the horizon: 90 on a plane, and less in a hollow.
    Each cell's gradients are multiplied by its `stretch`. Negated heights give the openness below
    ground, and the steepest fall.
    """
    openness, steepest = blank(heights, rim), blank(heights, rim)
    _scan(heights, radius, rim, size, stretch, openness, steepest)
    return openness, steepest


@kernel
def _scan(
    heights: np.ndarray,
    radius: int,
    rim: int,
    size: float,
    stretch: np.ndarray,
    openness: np.ndarray,
    steepest: np.ndarray,
) -> None:
    gradient = np.empty(openness.shape[1], np.float32)
    for row in range(len(openness)):
        centre, opening, highest = heights[row + rim, rim:], openness[row], steepest[row]
        opening[:], highest[:] = RIGHT, -RIGHT
        for way in range(len(COMPASS)):
            down, across = COMPASS[way, 0], COMPASS[way, 1]
            stride = np.hypot(down, across)
            gradient[:] = UNSEEN
            for step in range(1, int(radius / stride + 0.5) + 1):
                seen = heights[row + rim + step * down, rim + step * across :]
                per_metre = np.float32(1 / (step * stride * size))
                for col in range(len(gradient)):
                    rise = (seen[col] - centre[col]) * per_metre
                    gradient[col] = rise if rise > gradient[col] else gradient[col]
            for col in range(len(gradient)):
                # A direction with nothing but voids counts as level.
                rise = ZERO if gradient[col] == UNSEEN else gradient[col] * stretch[row, col]
                degrees = np.copysign(angle(abs(rise), ONE), rise)
                opening[col] -= degrees * EIGHTH
                highest[col] = degrees if degrees > highest[col] else highest[col]
