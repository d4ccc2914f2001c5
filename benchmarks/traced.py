"""`python -m benchmarks.traced FILE ARGUMENTS...` is `lsm`, and lists its tasks' times in FILE."""

import json
import sys
import time
from pathlib import Path
from typing import Any

from lsm_cloud.cli import main
from lsm_cloud.engine.payload import Work

spans: list[tuple[float, float]] = []
untimed = Work.__call__


def timed(work: Work, items: bytes) -> Any:
    start = time.perf_counter()
    try:
        return untimed(work, items)
    finally:
        spans.append((start, time.perf_counter()))


if __name__ == "__main__":
    file, Work.__call__ = Path(sys.argv.pop(1)), timed
    try:
        main()
    finally:
        file.write_text(json.dumps(spans))
