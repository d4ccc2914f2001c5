import numpy  # noqa: F401 (it loads a BLAS)
from threadpoolctl import threadpool_info, threadpool_limits

from lsm_cloud import threads
from lsm_cloud.threads import one_thread
from tests.service.programs import wait_for


def blas_threads():
    return {own["num_threads"] for own in threadpool_info() if own["user_api"] == "blas"}


def test_the_last_of_two_overlapping_users_gives_blas_its_threads_back():
    # The tests' shared cluster may still be at a task of a run that was broken off.
    wait_for(lambda: not threads._users)
    with threadpool_limits(2):
        first, second = one_thread(), one_thread()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert blas_threads() == {1}
        second.__exit__(None, None, None)
        assert blas_threads() == {2}
