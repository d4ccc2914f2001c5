"""What the stages of one run share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from lsm_cloud.engine.runner import Runner
from lsm_cloud.store import Artefact, Store

R = TypeVar("R")


@dataclass
class Job:
    """Where a run works and stores, and what its stages have for the user so far."""

    store: Store
    runner: Runner
    tables: dict[str, Artefact] = field(default_factory=dict)
    """`study.tables[name]` is the table `name` of this artefact."""
    notes: list[str] = field(default_factory=list)
    """Sentences that the command prints and the report repeats, the same on every run."""
    claim: Callable[..., None] = field(default=lambda *keys: None)
    """Told of each artefact that the run names, so that `lsm prune` spares it."""
    sent: set[str] = field(default_factory=set)
    """The keys of the copies of inputs that this run has stored, or has found whole."""

    def artefact(self, name: str, *ingredients: Any) -> Artefact:
        artefact = Artefact.of(self.store, name, *ingredients)
        self.claim(artefact.key)
        return artefact

    def start(self, work: Callable[[Job], R], filler: bool = False) -> Callable[[], R]:
        """Begin work beside this thread's, and give the function that waits for its result.

        Its notes and tables join the job's only then, so their order is the same on every run. On a
        read-only store it waits to be asked, so that the stages try to write in their order.
        """
        before = dict(self.tables)
        own = replace(self, tables=dict(before), notes=[])
        coming = None if self.store.read_only else self.runner.meanwhile(lambda: work(own), filler)

        def result() -> R:
            found = coming.result() if coming else work(own)
            self.tables |= {k: table for k, table in own.tables.items() if before.get(k) != table}
            self.notes += own.notes
            return found

        return result
