"""Choose whether a study that lists no factors gets the set `detail` beside `default`."""

from contextlib import suppress

from lsm_cloud.engine.job import Job
from lsm_cloud.engine.promise import plan
from lsm_cloud.errors import StoreError
from lsm_cloud.factors.catalogue import SETS
from lsm_cloud.factors.settings import DETAIL_BELOW, Choice
from lsm_cloud.inputs.steps.inventory import Inventory
from lsm_cloud.store.versions import read_manifest


@plan
def further_factors(job: Job, inventory: Inventory, pin: int | None) -> tuple[Choice, ...]:
    """Promise the factors to add: those that a pinned model learnt, or else by the landslides."""
    if pin:
        # Pinning itself says what is wrong with a version that cannot be read.
        with suppress(StoreError):
            model = read_manifest(job.store, pin)["contents"]["model"]
            return tuple(Choice(name=name) for name in SETS["detail"] if name in model["features"])
        return ()
    if inventory.artefact.facts["landslides"] < DETAIL_BELOW:
        job.notes.append(
            f"With fewer than {DETAIL_BELOW:,} landslides, the factors are the sets `default` and "
            "`detail`. To keep both as the inventory grows, list them under `factors`."
        )
        return (Choice(name="detail"),)
    job.notes.append(
        f"With {DETAIL_BELOW:,} landslides or more, the factors are the set `default` alone. To "
        "have the set `detail` too, as a smaller inventory does, list both under `factors`."
    )
    return ()
