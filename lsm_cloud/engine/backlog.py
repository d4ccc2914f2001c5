"""The autoscaler's metric, as a module for dask's `distributed.scheduler.http.routes`.

dask's own `desired_workers` goes by the queue's duration, and so would never grow for a run that
keeps only a few short tasks queued for each thread.
"""

from typing import Any

from distributed.http.utils import RequestHandler

UNFINISHED = ("waiting", "queued", "no-worker", "processing")


class Backlog(RequestHandler):
    def get(self) -> None:
        groups = self.server.task_groups.values()
        self.write({"tasks": sum(group.states[state] for group in groups for state in UNFINISHED)})


routes: list[tuple[str, type, dict[str, Any]]] = [("/backlog", Backlog, {})]
