import os
import traceback
from concurrent.futures import ThreadPoolExecutor

import fsspec
import numpy as np
import pytest
import rasterio
import xarray as xr

import lsm_cloud
from lsm_cloud.errors import InputError, PassingError, StoreError, passing
from lsm_cloud.io.rasters.raster_file import open_raster
from lsm_cloud.store import Store
from lsm_cloud.store.prune import prune
from tests.service.programs import free_port


@pytest.fixture(params=["folder", "memory", "s3", "s3 with settings"])
def store(request, tmp_path, monkeypatch):
    if request.param == "s3 with settings":
        monkeypatch.setitem(fsspec.config.conf, "s3", {"config_kwargs": {"read_timeout": 60}})
    if request.param.startswith("s3"):
        return Store(request.getfixturevalue("bucket"))
    return Store({"folder": str(tmp_path), "memory": f"memory:/{tmp_path}"}[request.param])


def test_every_kind_of_store_behaves_alike(store, tmp_path_factory):
    odd = "a/坡度 #1 100%.bin"
    store.write_all({odd: b"1", "a/b/empty": b"", "ab": b"333"})
    assert store.names("a") == ["b", odd[2:]] and store.names("none") == []
    assert store.read_all([odd, "none", "a/b/empty"]) == [b"1", None, b""]
    assert store.read_all(["ab"]) == [b"333"] and store.size("a") == 1
    with pytest.raises(FileNotFoundError):
        store.read("none")

    large = tmp_path_factory.mktemp("upload") / "large"
    large.write_bytes(np.random.default_rng(0).bytes(9 << 20))
    store.upload(large, "large")
    store.copy("large", "a/copy")
    assert store.read("a/copy") == large.read_bytes()

    for name in ("a", "none"):
        store.delete(name)
    assert not store.exists(odd) and store.exists("ab")
    store.delete("ab")
    assert store.read_all(["ab"]) == [None]


def test_of_many_that_create_one_object_exactly_one_wins(bucket):
    store = Store(bucket)
    with ThreadPoolExecutor(8) as pool:
        won = list(pool.map(lambda racer: store.create("only", bytes([racer])), range(8)))
    assert won.count(True) == 1 and store.read("only") == bytes([won.index(True)])


@pytest.mark.parametrize(
    "url", ["s3://key:hush@lsm/x", "s3://key:hu/sh@lsm/x", "az://lsm/x?sig=hush"]
)
def test_a_store_url_with_a_credential_is_refused_without_showing_it(url, small):
    for use in (lsm_cloud.open, lambda url: lsm_cloud.run(small | {"store": url})):
        with pytest.raises(InputError, match="credentials in the environment") as refusal:
            use(url)
        assert "hu" not in str(refusal.value)


def test_a_wrong_key_or_bucket_is_no_passing_failure(bucket, monkeypatch):
    with pytest.raises(StoreError, match="NoSuchBucket") as no_bucket:
        Store("s3://absent/x").write("a", b"")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hush-hush")
    with pytest.raises(StoreError, match="SignatureDoesNotMatch") as wrong_key:
        lsm_cloud.open(bucket)
    assert not passing(no_bucket.value) and not passing(wrong_key.value)
    assert "hush" not in str(wrong_key.value)


def test_credentials_and_endpoint_may_come_from_a_profile(bucket, tmp_path, monkeypatch):
    Store(bucket).write("a", b"1")
    lines = ["[profile survey]"]
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_ENDPOINT_URL"):
        lines.append(f"{name.lower().replace('aws_endpoint', 'endpoint')} = {os.environ[name]}")
        monkeypatch.delenv(name)
    (tmp_path / "config").write_text("\n".join(lines))
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_PROFILE", "survey")
    assert Store(bucket).read("a") == b"1"


def test_a_dropped_connection_is_tried_again(bucket, gateway):
    def drop():
        raise ConnectionError

    gateway.on("PUT", 1, drop)
    Store(bucket).write("a", b"1")
    assert len(gateway.seen("PUT")) == 2 and Store(bucket).read("a") == b"1"


def test_a_bucket_that_stays_away_is_a_passing_failure_and_never_a_missing_file(
    bucket, generated, monkeypatch
):
    Store(bucket).upload(generated / "dem.tif", "dem.tif")
    dem = open_raster(f"{bucket}/dem.tif")
    monkeypatch.setenv("LSM_STORE_WAIT", "0")
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}")
    for use in (lambda: Store(bucket).exists("dem.tif"), lambda: dem.read(dem.extent)):
        with pytest.raises(PassingError, match="s3://lsm has been away"):
            use()


def test_a_mask_beside_a_raster_in_a_bucket_is_heeded(bucket, generated, tmp_path):
    with rasterio.open(generated / "dem.tif") as dem:
        heights, profile = dem.read(1), dem.profile
    low = heights < np.median(heights)
    with (
        rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False),
        rasterio.open(tmp_path / "a.tif", "w", **profile) as file,
    ):
        file.write(heights, 1)
        file.write_mask(low)
    for name in ("a.tif", "a.tif.msk"):
        Store(bucket).upload(tmp_path / name, name)
    masked = open_raster(f"{bucket}/a.tif")
    np.testing.assert_array_equal(masked.read(masked.extent), np.where(low, heights, np.nan))


def test_the_side_files_that_a_raster_lacks_are_not_asked_for_one_by_one(
    bucket, gateway, generated
):
    Store(bucket).upload(generated / "dem.tif", "dem.tif")
    dem = open_raster(f"{bucket}/dem.tif")
    assert np.isfinite(dem.read(dem.extent)).any()
    assert not gateway.seen(r"(?i)HEAD .*\.(aux|xml|msk)")


def test_a_study_in_a_bucket_is_plain_zarr_and_can_be_pruned(bucket, generated, small, run):
    Store(bucket).upload(generated / "dem.tif", "inputs/dem.tif")
    study = small | {"store": bucket, "dem": f"{bucket}/inputs/*.tif"}
    run(study, "factors", factors=["tri"])
    slope = run(study).rasters("factors")["slope"]
    assert [key for key in prune(Store(bucket)).artefacts if key.startswith("tri-")]
    address = Store(bucket).address(slope.artefact.name("data.zarr"))
    stored = xr.open_zarr(address, consolidated=False, chunks=None)
    np.testing.assert_array_equal(stored.slope, slope.read(slope.grid.extent))
    assert run(study).version == 1


def test_a_new_store_is_not_asked_for_what_it_cannot_have(bucket, gateway, small, run):
    run(small | {"store": bucket}, "factors")
    assert gateway.seen("PUT .*/slope-.*/done.json")
    assert not gateway.seen("(GET|HEAD) .*/done.json")
    assert len(gateway.seen("prefix=.*leases%2Fpruning")) == 1


def refusal(status, code):
    return status, {}, f"<Error><Code>{code}</Code><Message>hush</Message></Error>".encode()


@pytest.mark.parametrize(
    ("status", "code", "may_pass"),
    [
        (507, "XMinioStorageFull", True),
        (403, "QuotaExceeded", True),
        (400, "ExpiredToken", False),
        (501, "NotImplemented", False),
    ],
)
def test_a_refusal_is_told_at_once_and_without_its_text(status, code, may_pass, bucket, gateway):
    gateway.answers = [refusal(status, code)]
    with pytest.raises(StoreError, match=f"{status} {code}") as caught:
        Store(bucket).write("a", b"1")
    assert passing(caught.value) == may_pass
    assert "hush" not in "".join(traceback.format_exception(caught.value, limit=0))


def test_a_busy_server_is_asked_again(bucket, gateway):
    gateway.answers = [refusal(500, "InternalError"), refusal(503, "SlowDown"), (502, {}, b"<p>")]
    Store(bucket).write("a", b"1")
    assert Store(bucket).read("a") == b"1"


def test_an_endpoint_that_is_no_url_is_named(bucket, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", "127.0.0.1:9000")
    with pytest.raises(StoreError, match=r"endpoint.*127\.0\.0\.1:9000"):
        Store(bucket).exists("a")
