"""Bring a study up to date, and publish it."""

from __future__ import annotations

import re
import time
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lsm_cloud.config.study import StudyConfig, load
from lsm_cloud.engine.evaluation import Evaluation, evaluate
from lsm_cloud.engine.runner import Runner
from lsm_cloud.engine.upload import send
from lsm_cloud.errors import StoreError
from lsm_cloud.io.watch import watching
from lsm_cloud.publishing.contents import contents_of
from lsm_cloud.publishing.steps import FILES
from lsm_cloud.publishing.top_files import show_newest
from lsm_cloud.report import notebook
from lsm_cloud.runs.guard import remember_settings, require_no_worse
from lsm_cloud.store import Artefact, DamageError, Store
from lsm_cloud.store.artefact import to_json
from lsm_cloud.store.leases import Claims, recover_if_cut_off
from lsm_cloud.store.versions import publish, read_manifest, versions
from lsm_cloud.study import Study
from lsm_cloud.workflow import workflow

if TYPE_CHECKING:
    from distributed import Client


def run(
    study: str | Path | Mapping[str, Any] | StudyConfig,
    client: Client | None = None,
    until: str | None = None,
    workers: int | None = None,
    accept: bool = False,
) -> Study:
    """Do whatever is out of date, publish a version if anything changed, and return it.

    `study` is the path of a config file, or the same settings as a dict or a `StudyConfig`. The
    work runs on `client`, or else on a local cluster with `workers` threads (one a core by
    default). With `until`, the run stops after that stage and publishes nothing.

    An update that has lost over a tenth of its area, landslides or radar, or its skill, raises
    `HeldBackError` and leaves the published version as it is, unless you `accept` it.
    """
    config = load(study)
    with Runner(client, workers, notebook.progress()) as runner:
        return run_on(runner, config, until, accept)


def run_on(
    runner: Runner, config: StudyConfig, until: str | None = None, accept: bool = False
) -> Study:
    stages = workflow(config, until)
    while True:
        # A new one each time, since it remembers artefacts that may have been pruned since.
        store = Store(config.store)
        newest = newest_manifest(store)
        published = newest["artefacts"] if newest else ()
        if not store.local:
            # The stages ask for these one by one, which is slow from afar.
            store.recall(Artefact(store, key).name("done.json") for key in published)
        recover_if_cut_off(store)
        with Claims(store, published, runner.go_on) as claims:
            evaluation = Evaluation(store, runner, claims.claim)
            try:
                with watching(store), runner.serving(store, partial(send, evaluation.job())):
                    study = _work(evaluation, config, stages)
                claims.require_held()
                if until:
                    return study
                if number := _publish(study, newest, claims.keys, config, accept):
                    study = replace(study, version=number)
                    remember_settings(study, config)
                    show_newest(store)
                    return study
            except (DamageError, FileNotFoundError):
                claims.require_held()
                if max(versions(store), default=0) == (newest["version"] if newest else 0):
                    raise
        # Another run published first, perhaps from newer inputs, and a prune may have followed.


def _publish(
    study: Study, newest: dict[str, Any] | None, named: set[str], config: StudyConfig, accept: bool
) -> int | None:
    """The version that holds these results, or None if another run has taken the next number."""
    number = newest["version"] if newest else 0
    if newest and newest["contents"] == study.contents:
        return number if number in versions(study.store) else None
    if newest and not accept:
        require_no_worse(Study(study.store, newest["contents"], number), study, config)
    return number + 1 if publish(study.store, number + 1, _manifest(study, named)) else None


def _work(evaluation: Evaluation, config: StudyConfig, stages: Mapping[str, Any]) -> Study:
    seconds, started = {}, time.perf_counter()
    for name, _ in evaluate(stages, evaluation):
        seconds[name] = round(time.perf_counter() - started, 3)
        started = time.perf_counter()
    contents = evaluation.need(contents_of(config.title, stages))
    trusted = tuple(name for choice in config.models for name in choice.trusts)
    return Study(evaluation.store, contents, seconds=seconds, trusted=trusted)


def _manifest(study: Study, named: set[str]) -> dict[str, Any]:
    listed = re.findall(
        r'(?:"|artefacts/)([^"/]+-[0-9a-f]{20})["/]', to_json(study.contents).decode()
    )
    return {
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "lsm_cloud": version("lsm_cloud"),
        "seconds": study.seconds,
        "contents": study.contents,
        "artefacts": sorted(named.union(listed)),
    }


def newest_manifest(store: Store) -> dict[str, Any] | None:
    """None for a new store, which is refused if it holds a file that a run would overwrite."""
    if versions(store):
        return read_manifest(store)
    ours = [name for name in FILES if store.exists(name)]
    # They are a racing run's if a version has appeared meanwhile.
    if ours and not versions(store):
        raise StoreError(
            f"{store.address(ours[0])} was not written by lsm_cloud, and a run would replace it. "
            "Move it, or choose another `store`."
        )
    return None
