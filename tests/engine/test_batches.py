from hypothesis import given
from hypothesis import strategies as st

from lsm_cloud.engine.batches import Batches


def deal(count, seconds, threads):
    batches, dealt = Batches(range(count)), []
    while batches.left:
        dealt.append(batches.take(threads))
        batches.learn(seconds * len(dealt[-1]), len(dealt[-1]))
    return dealt


@given(st.integers(0, 3000), st.floats(0, 10), st.integers(0, 600))
def test_every_item_is_dealt_once_and_in_order(count, seconds, threads):
    assert [item for batch in deal(count, seconds, threads) for item in batch] == [*range(count)]


def test_slow_items_go_one_to_a_task():
    assert len(deal(500, 1.0, 2)) == 500


def test_a_large_cluster_gets_its_work_in_less_time_than_it_takes_to_do():
    tiles, seconds, threads = 100_000, 0.3, 512
    dealt = deal(tiles, seconds, threads)
    assert 0.004 * len(dealt) < tiles * seconds / threads
    assert max(map(len, dealt[-threads:])) == 1
