"""The image's entrypoint, run from a folder that stands in for the image."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ENTRYPOINT = Path(__file__).parents[2] / "deploy" / "entrypoint.sh"
CALL = "from lsm_cloud.kernel import whole; print(whole(2.6), len(whole.stats.cache_hits))"

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the image is a Linux one")


@pytest.fixture
def start(tmp_path):
    """Runs a command as a container would, and gives what it printed."""
    (tmp_path / "image").mkdir()
    script = shutil.copy(ENTRYPOINT, tmp_path / "image")

    def run(cache, *command, **env):
        own = {key: value for key, value in os.environ.items() if not key.startswith("NUMBA_")}
        own |= {"NUMBA_CACHE_DIR": str(tmp_path / cache), **env}
        return subprocess.check_output(["sh", script, *command], env=own, text=True).strip()

    return run


def test_a_new_pod_loads_the_kernels_that_the_build_compiled(start):
    assert start("image/kernels", sys.executable, "-c", CALL) == "3 0"
    assert start("pod", sys.executable, "-c", CALL) == "3 1"
    assert start("other", sys.executable, "-c", CALL, NUMBA_CPU_NAME="generic") == "3 0"


@pytest.mark.parametrize(
    ("said", "name"),
    [("x86-64-v3 (supported, searched)", "x86-64-v3"), ("x86-64-v3", "its own")],
)
def test_only_a_processor_with_avx2_is_given_code_for_it(start, tmp_path, said, name):
    (loader := tmp_path / "ld.so").write_text(f"#!/bin/sh\necho '  {said}'\n")
    loader.chmod(0o755)
    path = f"{tmp_path}:{os.environ['PATH']}"
    assert start("pod", "sh", "-c", "echo ${NUMBA_CPU_NAME-its own}", PATH=path) == name


def test_a_command_still_runs_where_the_cache_cannot_be_made(start, tmp_path):
    (tmp_path / "image" / "kernels").mkdir()
    assert start("absent/pod", "echo", "ran") == "ran"
