"""`python hyp3_pairs.py FOLDER_URL BURST_ID...` turns new Sentinel-1 bursts into pairs with HyP3.

Each call orders the pairs that have not been ordered, and copies the finished ones to the folder.
What is ordered today is collected by a later call, unless the folder has no pair yet: then the
call waits for HyP3, since a run would have nothing to stack. It needs `hyp3_sdk`, `asf_search`,
and EARTHDATA_USERNAME and EARTHDATA_PASSWORD in the environment.
"""

import os
import sys
from datetime import UTC, datetime, timedelta
from tempfile import TemporaryDirectory

import asf_search
import fsspec
import hyp3_sdk

LOOK_BACK = timedelta(days=90)
# Three links a date give the loops by which unwrapping errors are found.
LINKS = 3


def order(hyp3: hyp3_sdk.HyP3, burst: str, jobs: hyp3_sdk.Batch) -> None:
    ordered = {frozenset(job.job_parameters["granules"]) for job in jobs}
    start = datetime.now(UTC) - LOOK_BACK
    found = asf_search.search(fullBurstID=burst, polarization="VV", start=start)
    by_day = {scene.properties["startTime"][:10]: scene.properties["sceneName"] for scene in found}
    scenes = [by_day[day] for day in sorted(by_day)]
    for index, second in enumerate(scenes):
        for first in scenes[max(index - LINKS, 0) : index]:
            if frozenset((first, second)) not in ordered:
                hyp3.submit_insar_isce_burst_job(first, second, name=burst, apply_water_mask=True)


def collect(jobs: hyp3_sdk.Batch, url: str) -> None:
    fs, folder = fsspec.core.url_to_fs(url)
    for job in jobs:
        if not job.succeeded() or job.expired():
            continue
        if not all(fs.exists(f"{folder}/{file['filename']}") for file in job.files):
            with TemporaryDirectory() as scratch:
                for path in job.download_files(scratch):
                    fs.put_file(str(path), f"{folder}/{path.name}")


def main(url: str, *bursts: str) -> None:
    hyp3 = hyp3_sdk.HyP3(
        username=os.environ["EARTHDATA_USERNAME"], password=os.environ["EARTHDATA_PASSWORD"]
    )
    since = datetime.now(UTC) - 2 * LOOK_BACK
    for burst in bursts:
        jobs = hyp3.find_jobs(start=since, name=burst)
        collect(jobs, url)
        order(hyp3, burst, jobs)
    fs, folder = fsspec.core.url_to_fs(url, use_listings_cache=False)
    if not fs.glob(f"{folder}/*.zip"):
        for burst in bursts:
            collect(hyp3.watch(hyp3.find_jobs(start=since, name=burst)), url)


if __name__ == "__main__":
    main(*sys.argv[1:])
