import json
import shutil

import numpy as np
import pytest
import xarray as xr

from lsm_cloud.insar.readers.listing import in_folder
from lsm_cloud.io import stamps
from lsm_cloud.io.contents import rasters_in
from lsm_cloud.io.identity import identify
from lsm_cloud.io.rasters.raster_file import open_raster
from lsm_cloud.io.vectors.features import read_features
from lsm_cloud.io.watch import InputChangedError, watching
from tests.inputs.files import NORTH, ROUGH, UTM, WEST, centre, write_raster, write_shapes


def put(minio, folder, bucket):
    for file in folder.rglob("*"):
        if file.is_file():
            key = f"{bucket.removeprefix('s3://lsm/')}/{file.relative_to(folder)}"
            minio.client.put_object(Bucket="lsm", Key=key, Body=file.read_bytes())


def heights(path):
    identify([path], None)
    file = open_raster(*rasters_in(path), UTM)
    assert (file.transform.c, file.transform.f) == (WEST, NORTH)
    return file.read(file.extent)


def test_inputs_are_read_with_no_right_to_list(minio, bucket, tmp_path, monkeypatch):
    write_raster(tmp_path / "a.tif", ROUGH)
    write_raster(tmp_path / "b.tif", ROUGH, profile="baseline", tfw=True)
    (tmp_path / "b.tif.aux.xml").unlink(missing_ok=True)
    write_raster(tmp_path / "c.asc", ROUGH, driver="AAIGrid")
    shutil.make_archive(tmp_path / "d", "zip", tmp_path, "a.tif")
    write_shapes(tmp_path / "e.shp", [centre(1, 1)])
    put(minio, tmp_path, bucket)
    only_reading = {"Effect": "Allow", "Principal": {"AWS": ["*"]}, "Action": ["s3:GetObject"]}
    only_reading["Resource"] = [f"arn:aws:s3:::{bucket.removeprefix('s3://')}/*"]
    policy = {"Version": "2012-10-17", "Statement": [only_reading]}
    minio.client.put_bucket_policy(Bucket="lsm", Policy=json.dumps(policy))
    monkeypatch.setenv("AWS_NO_SIGN_REQUEST", "yes")
    assert stamps.listing(f"{bucket}/") is None
    with watching(None):
        for name in ("a.tif", "b.tif", "c.asc", "d.zip"):
            np.testing.assert_allclose(heights(f"{bucket}/{name}"), ROUGH, 1e-7)
        assert read_features(f"{bucket}/e.shp").shapes.tolist() == [centre(1, 1)]


def test_an_object_that_is_replaced_during_a_run_is_noticed(minio, bucket, tmp_path):
    def save(values):
        write_raster(tmp_path / "a.tif", values)
        axes = {"y": NORTH - 5 - 10 * np.arange(90), "x": WEST + 5 + 10 * np.arange(120)}
        dataset = xr.Dataset({"z": (("y", "x"), values)}, axes)
        dataset.to_zarr(tmp_path / "b.zarr", mode="w", consolidated=False)
        put(minio, tmp_path, bucket)

    save(ROUGH)
    paths = f"{bucket}/a.tif", f"{bucket}/b.zarr"
    with watching(None):
        # A listing gives the same stamps as asking for each object.
        assert in_folder(bucket, lambda name: name == "a.tif")
        for path in paths:
            np.testing.assert_array_equal(heights(path), ROUGH)
        save(ROUGH[::-1])
        for path in paths:
            with pytest.raises(InputChangedError):
                heights(path)
