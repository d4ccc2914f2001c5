"""Start the real servers on loopback. `make services` installs them."""

import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import suppress
from pathlib import Path

import botocore.session
import pytest

PROJECT = Path(__file__).parents[2]
PATH = os.pathsep.join(
    [str(Path(sys.executable).parent), str(PROJECT / ".services" / "bin"), os.environ["PATH"]]
)
KEYS = {"AWS_ACCESS_KEY_ID": "dummy-key", "AWS_SECRET_ACCESS_KEY": "dummy-secret-4f1c"}


def missing(what):
    """Skip, unless this machine is meant to have everything."""
    (pytest.fail if os.environ.get("LSM_REQUIRE_SERVICES") else pytest.skip)(what)


def program(name):
    return shutil.which(name, path=PATH) or missing(f"{name} is not installed: `make services`")


def with_empty_disk(folder, command, size="1m"):
    """A command that finds a new, empty file system in place of the folder."""
    if subprocess.run([program("unshare"), "-rm", "true"], capture_output=True).returncode:
        missing("this machine allows no mount namespace")
    mount = f'mount -t tmpfs -o size={size} none "$0" && exec "$@"'
    return ["unshare", "-rm", "sh", "-c", mount, str(folder), *command]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_for(condition, seconds=120):
    """The condition's first true value. A server that does not answer yet counts as false."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(OSError):
            if found := condition():
                return found
        time.sleep(0.05)
    raise TimeoutError(f"still not so after {seconds} s")


def get(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, None, 10) as answer:
        return answer.read()


def aws_settings(port):
    """No setting or file of this machine's own takes part."""
    return {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }


class Process:
    """A program with no environment but `env`, whose output goes to `log` in its folder."""

    def __init__(self, command, folder, env=None):
        folder.mkdir(parents=True, exist_ok=True)
        # Results are compared bit for bit, which needs the same BLAS kernels on both sides.
        names = ["PYTHONPATH", "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"]
        inherited = {name: os.environ[name] for name in names if name in os.environ}
        self.command, self.folder = [str(part) for part in command], folder
        self.env = {
            "PATH": PATH,
            "HOME": str(folder),
            "TMPDIR": str(folder),
            **inherited,
            **(env or {}),
        }
        self.start()

    def start(self):
        with (self.folder / "log").open("ab") as log:
            self.child = subprocess.Popen(
                self.command, cwd=self.folder, env=self.env, stdout=log, stderr=log
            )

    @property
    def log(self):
        return (self.folder / "log").read_text()

    @property
    def running(self):
        return self.child.poll() is None

    def wait(self):
        try:
            return self.child.wait(300)
        finally:
            self.kill()

    def kill(self):
        self.child.kill()
        self.child.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()


class Minio(Process):
    """A MinIO server with the bucket `lsm`."""

    def __init__(self, folder):
        self.port = free_port()
        user, password = KEYS.values()
        env = {"MINIO_ROOT_USER": user, "MINIO_ROOT_PASSWORD": password}
        env |= dict.fromkeys(["MINIO_UPDATE", "MINIO_CALLHOME_ENABLE", "MINIO_BROWSER"], "off")
        address = f"--address=127.0.0.1:{self.port}"
        super().__init__([program("minio"), "server", "--quiet", address, "data"], folder, env)
        endpoint = f"http://127.0.0.1:{self.port}"
        wait_for(lambda: get(f"{endpoint}/minio/health/cluster") == b"")
        self.client = botocore.session.Session().create_client(
            "s3",
            "us-east-1",
            endpoint_url=endpoint,
            aws_access_key_id=user,
            aws_secret_access_key=password,
        )
        self.client.create_bucket(Bucket="lsm")
