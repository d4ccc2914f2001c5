from lsm_cloud.insar.memo import Memo
from lsm_cloud.store import Artefact, Store
from lsm_cloud.store.artefact import finish


def test_a_pair_that_a_prune_took_before_it_was_claimed_is_stored_again(tmp_path):
    store, attempted = Store(str(tmp_path)), []

    def attempt(keys):
        for key in keys:
            if key == "kept" or attempted:
                finish(Artefact(store, key), None)
        attempted.append(keys)
        return [{"found": {"artefact": key}, "lasting": True} for key in keys]

    list(Memo(store, lambda *keys: None).outcomes(attempt, ["1", "2"], ["kept", "pruned"]))
    assert attempted == [["kept", "pruned"], ["pruned"]]
