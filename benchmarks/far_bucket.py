"""What a far bucket costs: a whole run with a wait before each request, against one with none.

The run is that of `benchmarks.service`, on the Helm chart's scheduler and two of its workers, with
the inputs and the store in MinIO. It needs `make services`.
"""

import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

from benchmarks.service import SIDE, run, write_inputs
from benchmarks.timing import Row
from tests.service.programs import KEYS, Minio, aws_settings
from tests.service.relays import Gateway
from tests.service.release import Release
from tests.service.studies import upload

DELAY = 0.05


def rows() -> Iterator[Row]:
    times = []
    with (
        tempfile.TemporaryDirectory() as scratch,
        Minio(Path(scratch, "minio")) as minio,
        Gateway(minio.port) as gateway,
        mock.patch.dict(os.environ, KEYS | aws_settings(gateway.port)),
        Release(Path(scratch, "pods"), gateway.port) as cluster,
    ):
        disk, bucket = Path(scratch, "inputs"), "s3://lsm/inputs"
        write_inputs(disk / "first", 640)
        write_inputs(disk / "timed", SIDE)
        upload(disk, bucket)
        # The first run loads the workers' code.
        run(cluster.scale(2), f"{bucket}/first")
        for gateway.delay in (0, DELAY):
            start = time.perf_counter()
            run(cluster, f"{bucket}/timed")
            times.append(time.perf_counter() - start)
    step = f"{SIDE**2 / 1e6:.0f}M cells with {1000 * DELAY:g} ms a request"
    near, far = times
    yield Row(step, f"{far:.3g} s", f"with none {near:.3g} s", far / near, 1.3, True)
