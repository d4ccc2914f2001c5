import numpy as np
import pytest

from lsm_cloud.inputs.settings import DemInput, GridSettings, InventoryInput, LayerInput
from lsm_cloud.inputs.steps.wiring import Inputs, read_inputs
from tests.inputs.files import write_raster


def settings(dem, layers=None, inventory=None, **grid):
    return (
        DemInput.model_validate(dem),
        GridSettings(**grid),
        {name: LayerInput.model_validate(layer) for name, layer in (layers or {}).items()},
        inventory and InventoryInput.model_validate(inventory),
    )


def prepared(job, dem, grid, layers, inventory, reach=None):
    """The inputs. Their notes and tables become the job's."""
    promised = tuple(read_inputs(dem, grid, layers, inventory, lambda _: reach))
    found = job.findings(promised)
    job.notes, job.tables = found.notes, found.tables
    return Inputs(*job.need(promised))


@pytest.fixture
def bring(new_job):
    """Prepares inputs in an empty store, or in `job`'s. The last job is `bring.job`."""

    def bring(dem, layers=None, inventory=None, reach=None, job=None, **grid):
        bring.job = job or new_job()
        return prepared(bring.job, *settings(dem, layers, inventory, **grid), reach)

    return bring


@pytest.fixture
def dem(tmp_path):
    """100 x 100 cells of 10 m that rise by 1 m a cell to the south and 0.5 m to the east."""
    rows, cols = np.indices((100, 100))
    return write_raster(tmp_path / "dem.tif", (500 + rows + cols / 2).astype("float32"))
