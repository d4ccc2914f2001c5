"""How each window factor follows from a block of heights.

A new window factor is a line in `FORMULAS` and an entry in `entries.py`.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial

import numpy as np

from lsm_cloud.terrain import angles, classes, curvature, derivatives, distortion, squares
from lsm_cloud.terrain.block import STEPS_PER_DEGREE, STEPS_PER_METRE, Block, Scale, each_cell
from lsm_cloud.terrain.factor import Factor
from lsm_cloud.terrain.windows import inside


def _slope(scale: Scale) -> np.ndarray:
    return each_cell(angles.slope, *scale.gradient)


def _aspect(scale: Scale) -> np.ndarray:
    return each_cell(angles.aspect, *scale.gradient)


def _curvature(formula: Callable[..., None], scale: Scale) -> np.ndarray:
    return each_cell(formula, *scale.gradient, *scale.bending)


def _slope_form(scale: Scale) -> np.ndarray:
    return classes.slope_form(
        _curvature(curvature.profile, scale), _curvature(curvature.tangential, scale)
    )


def _surface_area(scale: Scale) -> np.ndarray:
    p, q = scale.gradient
    area = np.sqrt(1 + p * p + q * q) * np.float32(scale.block.size**2)
    return area if scale.jacobian is None else area / distortion.areal_scale(scale.jacobian)


def _convergence(scale: Scale) -> np.ndarray:
    (out,) = scale.block.planes(1)
    derivatives.convergence(scale.block.heights, scale.block.halo, out)
    return out


def _tri(scale: Scale) -> np.ndarray:
    """The root of 8 times the mean squared rise to the other cells: Riley's sum, at radius 1."""
    return _of_heights(squares.scatter, scale) * np.float32(8**0.5)


def _of_heights(statistic: Callable[..., np.ndarray], scale: Scale) -> np.ndarray:
    return statistic(scale.block.heights, STEPS_PER_METRE, scale.radius, scale.block.halo)


def _of_slopes(statistic: Callable[..., np.ndarray], scale: Scale) -> np.ndarray:
    return statistic(scale.block.wide_slope, STEPS_PER_DEGREE, scale.radius, scale.block.halo - 1)


FORMULAS: Mapping[str, Callable[[Scale], np.ndarray]] = {
    "elevation": lambda s: inside(s.block.heights, s.block.halo).copy(),
    "slope": _slope,
    "aspect": _aspect,
    "aspect_class": lambda s: classes.aspect_class(_aspect(s)),
    "plan_curvature": partial(_curvature, curvature.plan),
    "profile_curvature": partial(_curvature, curvature.profile),
    "tangential_curvature": partial(_curvature, curvature.tangential),
    "general_curvature": partial(_curvature, curvature.general),
    "total_curvature": partial(_curvature, curvature.total),
    "longitudinal_curvature": partial(_curvature, curvature.longitudinal),
    "cross_sectional_curvature": partial(_curvature, curvature.cross_sectional),
    "minimal_curvature": partial(_curvature, curvature.minimal),
    "maximal_curvature": partial(_curvature, curvature.maximal),
    "flow_line_curvature": partial(_curvature, curvature.flow_line),
    "slope_form": _slope_form,
    "surface_area": _surface_area,
    "convergence_index": _convergence,
    "tpi": lambda s: s.block.height_discs.excess(s.radius, s.block.halo),
    "tri": _tri,
    "relief": lambda s: s.block.octagons.range(s.radius, s.block.halo),
    "roughness": partial(_of_heights, squares.deviation),
    "mean_slope": partial(_of_slopes, squares.mean),
    "slope_deviation": partial(_of_slopes, squares.deviation),
    "texture": lambda s: s.block.texture_discs.mean(s.radius, s.block.halo - 1),
    "convexity": lambda s: s.block.convexity_discs.mean(s.radius, s.block.halo - 1),
    "uphill_gradient": lambda s: s.fall_line[0],
    "downhill_gradient": lambda s: s.fall_line[1],
    "lower_side": lambda s: s.fall_line[2],
    "higher_side": lambda s: s.fall_line[3],
    "openness": lambda s: s.above[0],
    "steepest_rise": lambda s: s.above[1],
    "negative_openness": lambda s: s.below[0],
    "steepest_fall": lambda s: s.below[1],
}


def measure(
    block: Block, factors: Iterable[Factor], blank: np.ndarray
) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each factor's name and values, with NaN where `blank`, narrowest window first.

    They come one at a time, so that memory does not grow with their number.
    """
    scale, some_blank = Scale(block, 1), blank.any()
    for factor in sorted(factors, key=lambda factor: factor.radius(block.size)):
        if factor.radius(block.size) != scale.radius:
            scale = Scale(block, factor.radius(block.size))
        values = FORMULAS[factor.entry.name](scale)
        if some_blank:
            np.copyto(values, np.nan, where=blank)
        yield factor.name, values
