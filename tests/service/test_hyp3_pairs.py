"""The script that fetches pairs, against stand-ins for ASF's two packages."""

import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

from tests.service.programs import PROJECT


class Job:
    def __init__(self, *granules):
        self.job_parameters, self.done = {"granules": granules}, False
        self.files = [{"filename": "_".join(granules) + ".zip"}]

    def succeeded(self):
        return self.done

    def expired(self):
        return False

    def download_files(self, folder):
        path = Path(folder, self.files[0]["filename"])
        path.write_bytes(b"pair")
        return [path]


def test_only_a_call_that_finds_no_pairs_waits_for_them(tmp_path, monkeypatch):
    jobs, days = [], ["2024-01-01", "2024-01-13"]

    def watch(batch):
        for job in batch:
            job.done = True
        return batch

    def search(**_):
        return [SimpleNamespace(properties={"startTime": day, "sceneName": day}) for day in days]

    service = SimpleNamespace(
        find_jobs=lambda **_: list(jobs),
        submit_insar_isce_burst_job=lambda *granules, **_: jobs.append(Job(*granules)),
        watch=watch,
    )
    sdk = SimpleNamespace(HyP3=lambda **_: service, Batch=list)
    monkeypatch.setitem(sys.modules, "hyp3_sdk", sdk)
    monkeypatch.setitem(sys.modules, "asf_search", SimpleNamespace(search=search))
    for name in ("EARTHDATA_USERNAME", "EARTHDATA_PASSWORD"):
        monkeypatch.setenv(name, "dummy")
    main = runpy.run_path(str(PROJECT / "deploy" / "hyp3_pairs.py"))["main"]

    main(str(tmp_path), "burst")
    days.append("2024-01-25")
    main(str(tmp_path), "burst")
    assert [path.name for path in tmp_path.iterdir()] == ["2024-01-01_2024-01-13.zip"]
    assert len(jobs) == 3
