"""Every factor that can be had by name, and the named sets of them. Nothing heavy is imported."""

import re

from lsm_cloud.errors import InputError
from lsm_cloud.factors.entries import LANDFORM, SLOPE_STRUCTURE, buffers_of
from lsm_cloud.hydrology import entries as hydrology
from lsm_cloud.terrain import entries as terrain
from lsm_cloud.terrain.factor import Factor, within_limit

_BUFFERS = [
    buffers_of(entry.name, entry.long_name)
    for entry in hydrology.ENTRIES
    if entry.name.startswith("distance_to_")
]
ENTRIES = (*terrain.ENTRIES, LANDFORM, SLOPE_STRUCTURE, *hydrology.ENTRIES, *_BUFFERS)
CATALOGUE = {entry.name: entry for entry in ENTRIES}

# A paper's set holds those of its factors that follow from the DEM; the others are layers.
_SETS = {
    "default": """
        elevation slope aspect plan_curvature profile_curvature tri tpi relief mean_slope
        plan_curvature_5 profile_curvature_5 texture slope_16 profile_curvature_16 tpi_16 relief_16
        slope_deviation_16 slope_50 tpi_50 relief_50
    """,
    "detail": """
        aspect_5 tangential_curvature tangential_curvature_5 tangential_curvature_16
        minimal_curvature minimal_curvature_16 slope_deviation uphill_gradient downhill_gradient
        lower_side higher_side uphill_gradient_5 downhill_gradient_5 lower_side_5 higher_side_5
        openness steepest_rise negative_openness steepest_fall slope_150
    """,
    "zigui": """
        slope_structure tci_low texture total_curvature tpi tri valley_depth tangential_curvature
        slope_length slope_height slope_form slope profile_curvature plan_curvature
        minimal_curvature mid_slope_position maximal_curvature longitudinal_curvature
        general_curvature landform elevation cross_sectional_curvature convexity convergence_index
        aspect_class distance_to_rivers twi vertical_distance_to_channels spi
        distance_to_rivers_classes melton_ruggedness ls_factor flow_line_curvature
        flow_path_length flow_width base_level catchment_slope catchment_area
    """,
    "luquan": "distance_to_tributaries elevation slope relief distance_to_main_streams",
    "nancheng": "slope aspect elevation twi distance_to_rivers",
    "jumunjin": """
        slope aspect_class maximal_curvature profile_curvature convexity texture surface_area
        mid_slope_position tri tpi catchment_area twi
    """,
    "factor_groups": """
        slope aspect elevation total_curvature profile_curvature plan_curvature twi spi tri sti
        distance_to_rivers
    """,
}
SETS = {name: tuple(members.split()) for name, members in _SETS.items()}


def split(name: str) -> tuple[str, str]:
    """A name's entry and its scale, which may be empty: `tpi_100m` gives `tpi` and `100m`."""
    scaled = re.fullmatch(r"(.+)_(-?[0-9.]+ *[a-z]*)", name)
    return (scaled[1], scaled[2]) if scaled else (name, "")


def find(name: str) -> Factor:
    """The factor of this name, such as `tpi`, `tpi_5` (in cells) or `tpi_100m`."""
    base, scale = split(name)
    return at_scale(base, scale) if scale else Factor(name, CATALOGUE[name])


def at_scale(base: str, scale: str) -> Factor:
    name, entry = f"{base}_{scale}", CATALOGUE[base]
    if entry.radius is None:
        raise InputError(f"'{base}' has only one scale. Write '{base}' in place of '{name}'.")
    if not re.fullmatch(r"[1-9][0-9]{0,8}m?", scale):
        raise InputError(
            f"The scale of '{name}' must be a whole number of cells from 1 up, as in '{base}_5', "
            f"or of metres, as in '{base}_100m'."
        )
    if scale.endswith("m"):
        return Factor(name, entry, metres=int(scale[:-1]))
    return Factor(name, entry, cells=within_limit(name, int(scale)))
