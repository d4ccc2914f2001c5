from concurrent.futures import ThreadPoolExecutor

import numpy  # noqa: F401 (it loads a BLAS)
import pytest
from threadpoolctl import threadpool_info

from lsm_cloud import threads
from lsm_cloud.threads import one_thread
from tests.service.programs import wait_for


def blas_threads():
    return {own["num_threads"] for own in threadpool_info() if own["user_api"] == "blas"}


def test_the_last_of_two_overlapping_threads_gives_blas_its_threads_back():
    # The tests' shared cluster may still be at a task of a run that was broken off.
    wait_for(lambda: not threads._users)
    if (before := blas_threads()) == {1}:
        pytest.skip("BLAS has only one thread here")
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        for first, second in (one, other), (other, one):
            limits = {first: one_thread(), second: one_thread()}
            for thread, limit in limits.items():
                thread.submit(limit.__enter__).result()
            for thread, limit in limits.items():
                assert blas_threads() == {1}
                thread.submit(limit.__exit__, None, None, None).result()
            assert blas_threads() == before
