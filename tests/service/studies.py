"""The studies that these tests run, and what it is for two results to be the same."""

import numpy as np
import pandas as pd

from lsm_cloud.store.objects import Objects

SCHEDULED = {
    "schedule": "0 3 * * *",
    "config": {
        "store": "s3://lsm/scheduled/store",
        "dem": "s3://lsm/scheduled/dem.tif",
        "inventory": "s3://lsm/scheduled/landslides.gpkg",
        "factors": ["slope", "plan_curvature"],
        "models": ["logistic"],
        "insar": {"tracks": {"ascending": {"path": "s3://lsm/scheduled/pairs", "format": "hyp3"}}},
    },
}


def upload(folder, url):
    """Copy the files as they are, with the checksums that they have."""
    store = Objects(url)
    files = [path for path in folder.rglob("*") if path.is_file()]
    store.write_all({path.relative_to(folder).as_posix(): path.read_bytes() for path in files})


def assert_same(study, expected, groups=("factors", "maps")):
    """Equal bit for bit, in the manifest, the rasters and the tables."""
    assert study.contents == expected.contents
    for group in groups:
        wanted = expected.rasters(group)
        for name, raster in study.rasters(group).items():
            extent = raster.grid.extent
            np.testing.assert_array_equal(raster.read(extent), wanted[name].read(extent), name)
    for name, table in expected.tables.items():
        pd.testing.assert_frame_equal(study.tables[name], table, check_exact=True, obj=name)
