"""`lsm_cloud.run`: bring a study up to date."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from distributed import Client

from lsm_cloud.config.study import StudyConfig, load
from lsm_cloud.engine.runner import Runner
from lsm_cloud.report import notebook
from lsm_cloud.runs.idle import State
from lsm_cloud.study import Study


def run(
    study: str | Path | Mapping[str, Any] | StudyConfig,
    client: Client | None = None,
    until: str | None = None,
    workers: int | None = None,
    accept: bool = False,
) -> Study:
    """Do whatever is out of date, publish a version if anything changed, and return it.

    Parameters
    ----------
    study
        The path of a study's file, or the same settings as a dict or a `StudyConfig`.
    client
        The dask client whose cluster does the work. By default a local one lasts for the run.
    until
        The stage after which to stop. Nothing is published then.
    workers
        The threads of the local cluster; one a core by default.
    accept
        Publish even an update that has lost over a tenth of its area, landslides or radar, or its
        skill. Otherwise that raises `HeldBackError`, and the published version stays.

    Examples
    --------
    >>> import lsm_cloud
    >>> settings = {"store": "out/trial", "dem": "out/demo/dem.tif", "factors": ["slope"]}
    >>> list(lsm_cloud.run(settings, until="factors").factors)
    ['slope']
    """
    config = load(study)
    with Runner(client, workers, notebook.progress()) as runner:
        return run_on(runner, config, until, accept)


def run_on(
    runner: Runner, config: StudyConfig, until: str | None = None, accept: bool = False
) -> Study:
    """Run a study on a runner that may serve several."""
    state = None if until else State.of(config)
    if state and (current := state.published()):
        return current
    # The workflow loads every library, which takes longer than all of a run with nothing to do.
    from lsm_cloud.runs.update import update

    return update(runner, config, until, accept, state)
