"""`lsm demo`: generate a study and run it, while other processes compile its kernels."""

from contextlib import nullcontext
from pathlib import Path

from dask.system import CPU_COUNT

from lsm_cloud.cli import work
from lsm_cloud.demo.compiling import compiling_ahead


def run_demo(folder: Path, workers: int | None) -> None:
    has_run = (folder / "store" / "report.html").exists()
    with nullcontext() if has_run else compiling_ahead(min(workers or CPU_COUNT, CPU_COUNT)):
        # The other processes need not wait for its libraries.
        from lsm_cloud.demo.study import generate

        study = generate(folder)
        print(f"The generated study is in {folder}.")
        work.running.run_studies([study], None, workers, None)
