"""A block of heights, with the work that its window factors share done once."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from lsm_cloud.terrain import angles, derivatives, distortion, squares
from lsm_cloud.terrain.discs import Discs
from lsm_cloud.terrain.factor import BEARING_RADIUS
from lsm_cloud.terrain.fall_line import fall_line
from lsm_cloud.terrain.horizons import horizon
from lsm_cloud.terrain.octagons import Octagons
from lsm_cloud.terrain.windows import inside

Planes = tuple[np.ndarray, ...]

# Window sums round heights to about a millimetre, which is all that float32 holds at 8,000 m.
STEPS_PER_METRE = 2.0**10
STEPS_PER_DEGREE = 2.0**14
STEPS_PER_GRADIENT = 2.0**22


class Block:
    """Heights in metres on cells of `size` metres, with a rim of `halo` cells.

    `jacobian` is the grid's distortion at each cell, if that matters.
    """

    def __init__(
        self, heights: np.ndarray, halo: int, size: float, jacobian: np.ndarray | None
    ) -> None:
        self.heights, self.halo, self.size, self.jacobian = heights, halo, size, jacobian
        self.shape = inside(heights, halo).shape

    def planes(self, count: int) -> Planes:
        return tuple(np.empty(self.shape, np.float32) for _ in range(count))

    def gradient(self) -> Planes:
        p, q = self.planes(2)
        derivatives.gradient(self.heights, self.halo, self.size, p, q)
        return p, q

    def bending(self) -> Planes:
        r, s, t = self.planes(3)
        derivatives.bending(self.heights, self.halo, self.size, r, s, t)
        return r, s, t

    @cached_property
    def height_discs(self) -> Discs:
        return Discs(self.heights, STEPS_PER_METRE)

    @cached_property
    def octagons(self) -> Octagons:
        return Octagons(self.heights)

    @cached_property
    def _wide(self) -> "Block":
        """The same heights, asked about every cell that has all its neighbours."""
        return Block(self.heights, 1, self.size, self.jacobian)

    @cached_property
    def _wide_voids(self) -> np.ndarray:
        return np.isnan(inside(self.heights, 1))

    def _voided(self, values: np.ndarray) -> np.ndarray:
        if self._wide_voids.any():
            np.copyto(values, np.nan, where=self._wide_voids)
        return values

    @cached_property
    def wide_gradient(self) -> list[np.ndarray]:
        return [self._voided(part) for part in self._wide.gradient()]

    @cached_property
    def wide_slope(self) -> np.ndarray:
        gradient = self.wide_gradient
        if self.jacobian is not None:
            gradient = [*distortion.gradient(inside(self.jacobian, 1), *gradient)]
        return each_cell(angles.slope, *gradient)

    @cached_property
    def bearing(self) -> Planes:
        """The gradient along the grid's axes that the fall line follows."""
        return Scale(self, BEARING_RADIUS).grid_gradient()

    @cached_property
    def stretch(self) -> np.ndarray:
        """Metres on the grid for one on the ground, as a mean over directions."""
        if self.jacobian is None:
            return np.ones(self.shape, np.float32)
        return np.sqrt(distortion.areal_scale(inside(self.jacobian, self.halo)))

    @cached_property
    def texture_discs(self) -> Discs:
        (flags,) = self._wide.planes(1)
        derivatives.pits_and_peaks(self.heights, flags)
        return Discs(self._voided(flags), 1.0)

    @cached_property
    def convexity_discs(self) -> Discs:
        r, _, t = self._wide.bending()
        return Discs(self._voided((r + t < 0) * np.float32(100)), 1.0)


class Scale:
    """A block as seen through windows of one radius.

    Past a radius of 1, the gradient is a mean of the cells' own, with weights that fall to 0 at
    the radius. Unlike that of smoothed heights, it stays true beside edges and voids. The second
    derivatives are its rates of change.
    """

    def __init__(self, block: Block, radius: int) -> None:
        self.block, self.radius = block, radius
        self._step = radius // 2

    @cached_property
    def _mean_gradient(self) -> list[np.ndarray]:
        """The smoothed gradient, with a rim of `_step` cells."""
        # One square alone would streak the map along its sides, so a second smooths the first.
        first, second = self.radius // 2, (self.radius - 1) // 2
        rim = self.block.halo - 1 - self._step - second
        once = (squares.mean(p, STEPS_PER_GRADIENT, first, rim) for p in self.block.wide_gradient)
        return [squares.mean(part, STEPS_PER_GRADIENT, second, second) for part in once]

    @property
    def jacobian(self) -> np.ndarray | None:
        block = self.block
        return None if block.jacobian is None else inside(block.jacobian, block.halo)

    def grid_gradient(self) -> Planes:
        if self.radius == 1:
            return self.block.gradient()
        return tuple(inside(part, self._step).copy() for part in self._mean_gradient)

    @cached_property
    def fall_line(self) -> np.ndarray:
        """The gradients uphill and downhill, and to the lower and the higher side."""
        block, (p, q) = self.block, self.block.bearing
        return fall_line(block.heights, p, q, self.radius, block.halo, block.size) * block.stretch

    @cached_property
    def above(self) -> Planes:
        """The openness and the steepest rise."""
        block = self.block
        return horizon(block.heights, self.radius, block.halo, block.size, block.stretch)

    @cached_property
    def below(self) -> Planes:
        """The negative openness and the steepest fall."""
        block = self.block
        return horizon(-block.heights, self.radius, block.halo, block.size, block.stretch)

    @cached_property
    def gradient(self) -> Planes:
        """The first derivatives p and q, corrected for distortion."""
        p, q = self.grid_gradient()
        return (p, q) if self.jacobian is None else distortion.gradient(self.jacobian, p, q)

    @cached_property
    def bending(self) -> Planes:
        """The second derivatives r, s and t, corrected for distortion."""
        if self.radius == 1:
            r, s, t = self.block.bending()
        else:
            (p, q), (r, s, t) = self._mean_gradient, self.block.planes(3)
            derivatives.rates(p, q, self._step, self.block.size, r, s, t)
        return (r, s, t) if self.jacobian is None else distortion.bending(self.jacobian, r, s, t)


def each_cell(formula: Callable[..., None], *planes: np.ndarray) -> np.ndarray:
    """Apply a kernel that takes flat arrays, and fills in the last."""
    out = np.empty_like(planes[0])
    formula(*(plane.ravel() for plane in planes), out.ravel())
    return out
