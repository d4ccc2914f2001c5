"""Which server is asked for a bucket, and with whose credentials."""

import json
import os
import re
from urllib.parse import urlsplit

import fsspec
import numpy as np
import pytest
import xarray as xr
from aiobotocore.httpsession import AIOHTTPSession
from fsspec.implementations.memory import MemoryFileSystem
from fsspec.registry import _registry

from lsm_cloud.errors import InputError, StoreError, passing
from lsm_cloud.inputs.settings import DemInput, InventoryInput
from lsm_cloud.inputs.sources import RasterSource
from lsm_cloud.io import files
from lsm_cloud.store import Store
from tests.inputs.files import write_raster
from tests.inputs.test_stac import publish
from tests.service.programs import KEYS, free_port
from tests.service.studies import upload

HEIGHTS = np.arange(100, 500, dtype="float32").reshape(20, 20)


@pytest.fixture(scope="module")
def public(minio, tmp_path_factory):
    """A bucket in which anyone may read an object, and nobody may list without credentials."""
    minio.client.create_bucket(Bucket="public")
    rule = {"Effect": "Allow", "Principal": "*", "Action": "s3:GetObject"}
    policy = {"Version": "2012-10-17", "Statement": [rule | {"Resource": "arn:aws:s3:::public/*"}]}
    minio.client.put_bucket_policy(Bucket="public", Policy=json.dumps(policy))
    path = write_raster(tmp_path_factory.mktemp("public") / "dem.tif", HEIGHTS)
    for name in ("public", "lsm"):
        with open(path, "rb") as file:  # noqa: PTH123
            minio.client.put_object(Bucket=name, Key="tiles/dem.tif", Body=file)
    return "s3://public/tiles/dem.tif"


@pytest.fixture
def amazon(gateway, minio, monkeypatch):
    """Lists the host and the signature of each request for Amazon, and gives it to MinIO."""
    asked, send = [], AIOHTTPSession.send

    async def divert(session, request):
        url = urlsplit(request.url)
        if url.hostname != "127.0.0.1":
            asked.append((url.hostname, request.headers.pop("Authorization", None)))
            name = url.hostname.partition(".")[0]
            port = gateway.port if gateway.answers else minio.port
            request.url = f"http://127.0.0.1:{port}/{name}{url.path}?{url.query}"
        return await send(session, request)

    monkeypatch.setattr(AIOHTTPSession, "send", divert)
    return asked


def heights(dem):
    """As a run reads them: the files are found, identified, and then opened."""
    source = RasterSource.find(DemInput.model_validate(dem), lambda: (13, 45, 14, 46))
    source.identify(None)
    (file,) = source.headers
    return file.read(file.extent).tolist()


def test_the_endpoint_for_s3_alone_keeps_the_bucket_of_the_url(bucket, minio, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", os.environ["AWS_ENDPOINT_URL"])
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}")
    Store("s3://lsm/district/b").write("a", b"1")
    assert minio.client.get_object(Bucket="lsm", Key="district/b/a")["Body"].read() == b"1"


@pytest.mark.parametrize("variable", ["AWS_REGION", "AWS_DEFAULT_REGION"])
def test_a_new_region_is_asked_at_its_own_endpoint(variable, bucket, public, amazon, monkeypatch):
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    monkeypatch.setenv(variable, "af-south-1")
    assert Store("s3://public/tiles").exists("dem.tif")
    ((host, signature),) = amazon
    assert host == "public.s3.af-south-1.amazonaws.com" and "/af-south-1/s3/" in str(signature)


def test_a_bucket_in_a_new_region_is_found_with_no_region_set(
    bucket, gateway, public, amazon, monkeypatch
):
    for name in ("AWS_ENDPOINT_URL", "AWS_DEFAULT_REGION"):
        monkeypatch.delenv(name)
    refusal = b"<Error><Code>IllegalLocationConstraintException</Code></Error>"
    gateway.answers = [(400, {"x-amz-bucket-region": "ap-east-1"}, refusal)]
    assert Store("s3://public/tiles").read("dem.tif")
    assert amazon[-1][0] == "public.s3.ap-east-1.amazonaws.com"


@pytest.mark.parametrize("how", ["asked", "no credentials"])
def test_a_public_input_is_read_unsigned_with_no_right_to_list(how, bucket, public, monkeypatch):
    if how == "asked":
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
        monkeypatch.setenv("AWS_NO_SIGN_REQUEST", "YES")
    else:
        for name in KEYS:
            monkeypatch.delenv(name)
    assert heights(public) == HEIGHTS.tolist()
    with pytest.raises(StoreError, match=r"403 AccessDenied.*unsigned"):
        Store(bucket).write("a", b"")


def test_a_catalogue_s_assets_get_neither_the_store_s_server_nor_its_keys(
    bucket, gateway, minio, amazon, public, tmp_path
):
    publish(tmp_path, "", "item", HEIGHTS, 0, 0, href="s3://public/item.tif")
    minio.client.put_object(
        Bucket="public", Key="item.tif", Body=(tmp_path / "item.tif").read_bytes()
    )
    dem = {"stac": str(tmp_path / "item.item")}
    assert heights(dem) == HEIGHTS.tolist() and not gateway.requests
    assert {(host.endswith(".amazonaws.com"), keys) for host, keys in amazon} == {(True, None)}
    assert heights(dem | {"s3": "environment"}) == HEIGHTS.tolist() and gateway.requests


@pytest.mark.parametrize("how", ["profile", "env_prefix"])
def test_an_input_has_its_own_server_and_credentials(
    how, bucket, gateway, minio, public, tmp_path, monkeypatch
):
    endpoint = f"http://127.0.0.1:{minio.port}"
    lines = [f"{name.lower()} = {value}" for name, value in KEYS.items()]
    (tmp_path / "config").write_text(
        "\n".join(["[profile partner]", f"endpoint_url = {endpoint}", *lines])
    )
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    for name, value in KEYS.items():
        monkeypatch.setenv(name.replace("AWS", "GEO"), value)
        monkeypatch.setenv(name, "the-store-s")
    monkeypatch.setitem(fsspec.config.conf, "s3", {"key": "the-store-s", "secret": "too"})
    s3 = {"profile": "partner"} if how == "profile" else {"endpoint": endpoint, how: "GEO"}
    assert heights({"path": "s3://lsm/tiles/*.tif", "s3": s3}) == HEIGHTS.tolist()
    assert not gateway.requests


def test_a_zarr_input_has_its_own_server_too(bucket, gateway, minio, tmp_path, monkeypatch):
    centres = {"y": 5e6 - 10.0 * np.arange(20), "x": 5e5 + 10.0 * np.arange(20)}
    xr.DataArray(HEIGHTS, centres, name="z").to_zarr(f"{tmp_path}/a.zarr", consolidated=False)
    upload(tmp_path, bucket)
    gateway.reset()
    s3 = {"endpoint": f"http://127.0.0.1:{minio.port}", "env_prefix": "AWS"}
    assert heights({"path": f"{bucket}/a.zarr", "crs": 32633, "s3": s3}) == HEIGHTS.tolist()
    assert not gateway.requests


def test_the_files_of_an_inventory_share_its_access_unless_they_have_their_own():
    own = {"path": "s3://a/2.csv", "s3": "environment"}
    inventory = InventoryInput.model_validate({"path": ["s3://a/1.csv", own], "s3": "anonymous"})
    first, second = (file.path for file in inventory.files)
    assert files.filesystem(first)[0].anon and files.unsigned(first) == "s3://a/1.csv"
    assert second == own["path"]


@pytest.mark.parametrize(
    ("s3", "advice"),
    [
        ({"profile": "absent"}, "absent"),
        ({"env_prefix": "UNSET"}, "set UNSET_ACCESS_KEY_ID and UNSET_SECRET_ACCESS_KEY"),
        ("anonymous", "403.*the input's key `s3`"),
    ],
)
def test_access_that_cannot_work_says_what_to_mend(s3, advice, bucket, public, amazon):
    with pytest.raises(InputError, match=advice) as refusal:
        heights({"path": "s3://lsm/tiles/dem.tif", "s3": s3})
    assert not passing(refusal.value) and "@" not in str(refusal.value)


def test_two_slashes_from_joined_paths_are_one(bucket, public):
    Store(f"{bucket}//a").write("b", b"1")
    assert Store(f"{bucket}/a").read("b") == b"1"
    assert heights("s3://lsm/tiles//dem.tif") == HEIGHTS.tolist()


def test_a_key_that_holds_two_slashes_is_listed_and_read(bucket, gateway, public, monkeypatch):
    # MinIO allows no such key, so the gateway shows one of its keys under that name.
    gateway.renamed = "tiles//dem", "tiles/dem"
    assert Store("s3://lsm").size("tiles") > HEIGHTS.size
    monkeypatch.setenv("AWS_NO_SIGN_REQUEST", "YES")
    assert heights("s3://public/tiles//dem.tif") == HEIGHTS.tolist()
    assert gateway.seen("GET /public/tiles//dem.tif")


class Azure(MemoryFileSystem):
    """Like adlfs, it takes the account from a URL, and leaves it out of its paths."""

    protocol = ("abfs", "abfss")

    @classmethod
    def _strip_protocol(cls, path):
        return re.sub(r"^\w+://|@[^/]*", "", path).strip("/")


def test_an_azure_container_keeps_its_account(monkeypatch):
    monkeypatch.setitem(_registry, "abfss", Azure)
    folder = "abfss://maps@survey.dfs.core.windows.net/district"
    Store(folder).write("dem.tif", b"1")
    assert Store(folder).address("dem.tif") == f"{folder}/dem.tif"
    assert files.expand(f"{folder}/dem.tif") == [files.unsigned(f"{folder}/dem.tif")]
    assert files.unsigned(folder) == folder
    assert "hush" not in files.unsigned("abfss://maps:hush@survey/x")
