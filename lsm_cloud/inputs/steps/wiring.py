"""How the DEM, the layers and the inventory depend on each other."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

from lsm_cloud.engine.promise import later
from lsm_cloud.geo.grid import Grid
from lsm_cloud.inputs.ground import Ground
from lsm_cloud.inputs.settings import DemInput, GridSettings, InventoryInput, LayerInput
from lsm_cloud.inputs.steps.coverage import account_for
from lsm_cloud.inputs.steps.ground import ingest_ground, plan_ground
from lsm_cloud.inputs.steps.inventory import Inventory, prepare_inventory
from lsm_cloud.inputs.steps.layers import layer_factor, survey_layer
from lsm_cloud.store import Raster


class Inputs(NamedTuple):
    grid: Grid
    ground: Ground
    layers: dict[str, Raster]
    inventory: Inventory | None
    coverage: None
    """Makes the table `inputs`, and refuses a layer that loses too much ground."""


def read_inputs(
    dem: DemInput,
    grid: GridSettings,
    layers: Mapping[str, LayerInput],
    inventory: InventoryInput | None,
    reach: Callable[[float], int | None],
) -> Inputs:
    """Promise each input on the study's grid.

    `reach` gives, for a cell size, the cells of DEM needed past the boundary; None for all.
    """
    layout = plan_ground(dem, grid)
    halo = later(reach)(layout.grid.resolution) if grid.boundary else None
    ground = ingest_ground(layout, dem, grid, halo)
    sites = prepare_inventory(ground, layout.layout, inventory) if inventory else None
    read = {
        name: layer_factor(name, layer, survey_layer(layout.grid, name, layer), ground.area)
        for name, layer in layers.items()
    }
    return Inputs(
        layout.grid,
        ground,
        {name: own[0] for name, own in read.items()},
        None if sites is None else sites[0],
        account_for(layout, ground, dem, grid, layers, read, sites),
    )
