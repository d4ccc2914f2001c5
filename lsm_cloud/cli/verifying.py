"""`lsm verify`: name the damage in a store, and mend it if asked."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from lsm_cloud.cli.listings import store_of
from lsm_cloud.cli.progress import progress
from lsm_cloud.config.study import load
from lsm_cloud.engine.cluster import connect
from lsm_cloud.engine.runner import Runner
from lsm_cloud.publishing.top_files import differing, show_newest
from lsm_cloud.runs.repair import repair
from lsm_cloud.store import DamageError, Store
from lsm_cloud.store.verify import Verified, verify
from lsm_cloud.store.versions import versions


def verify_study(study: str, mend: bool, workers: int | None, scheduler: str | None) -> None:
    """Print what is damaged, and raise if any of it is left."""
    store = store_of(study)
    found, damaged = _survey(store)
    _print_names("Missing or damaged", store, damaged)
    if damaged and mend:
        config = load(study) if "://" not in study and Path(study).expanduser().is_file() else None
        with ExitStack() as stack:
            client = stack.enter_context(connect(scheduler)) if scheduler else None
            runner = stack.enter_context(Runner(client, workers, stack.enter_context(progress())))
            obstacles = repair(store, found, config, runner)
        try:
            if versions(store):
                show_newest(store, anew=any("/" not in name for name in damaged))
        except DamageError:
            # What it would copy is among the damage that is named below.
            pass
        before, (found, damaged) = damaged, _survey(store)
        print(f"Repaired {len(set(before) - set(damaged)):,} of {len(before):,}.")
        _print_names("Not repaired, and left as it was", store, damaged)
        for obstacle in obstacles if damaged else ():
            print(obstacle)
    _print_account(found)
    if damaged:
        remedy = (
            "Put back the inputs and the release that made it and repair again, or restore it from "
            "a backup. `lsm prune --keep 1` drops older versions. For a new map from today's "
            "inputs, delete the damaged artefact's folder and run."
            if mend
            else "`lsm verify STUDY --repair` makes it again."
        )
        count = f"{len(damaged):,} file{'s' * (len(damaged) > 1)}"
        raise DamageError(f"The store {store.url} has damage in {count}. {remedy}")
    print("No damage was found." if not mend else "No damage is left.")


def _survey(store: Store) -> tuple[Verified, list[str]]:
    with progress() as shown:
        found = verify(store, shown)
    newest_is_sound = max(versions(store), default=None) in found.manifests
    return found, found.damaged + (differing(store) if newest_is_sound else [])


def _print_names(heading: str, store: Store, names: Sequence[str]) -> None:
    if names:
        print(f"{heading}:")
    for name in names:
        print(f"  {store.address(name)}")


def _print_account(found: Verified) -> None:
    unchecked = [own.key for own in found.artefacts if own.unchecked]
    old = [str(number) for number, own in found.manifests.items() if own["format"] == 1]
    print(
        f"Checked {len(found.artefacts) - len(unchecked):,} artefacts and "
        f"{len(found.manifests) - len(old):,} manifests."
    )
    if unchecked or old:
        print(
            f"{len(unchecked):,} artefacts and {len(old):,} manifests are unchecked: they are in "
            "format 1, which has no checksums."
        )
