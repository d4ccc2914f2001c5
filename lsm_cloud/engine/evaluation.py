"""Work through a graph of steps: find what the store has, and make the rest."""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from concurrent import futures
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

from lsm_cloud.engine.job import Findings, Job
from lsm_cloud.engine.promise import Call, Promise, kept, promises_in, work_of
from lsm_cloud.engine.runner import Runner
from lsm_cloud.engine.step import Step
from lsm_cloud.store import Artefact, Store
from lsm_cloud.store.artefact import finished

T = TypeVar("T")


@dataclass(eq=False)
class _Node:
    """One step or call of the graph, in one evaluation."""

    work: Step[Any] | Call | None
    outcome: futures.Future[Any] = field(default_factory=futures.Future)
    parents: list[_Node] = field(default_factory=list)
    findings: Findings = field(default_factory=Findings)


class Evaluation:
    """Keeps promises. Whatever does not depend on another result runs side by side with it.

    Steps that become ready at the same moment are claimed and looked up together, and those of one
    `batch` are made together. On a read-only store, a missing step and all that depends on it raise
    `ReadOnlyError`.
    """

    def __init__(
        self, store: Store, runner: Runner, claim: Callable[..., None] = lambda *keys: None
    ) -> None:
        self.store, self.runner, self.claim = store, runner, claim
        self._nodes: dict[Promise, _Node] = {}
        self._by_key: dict[str, _Node] = {}
        self._ready: list[tuple[_Node, Step[Any]]] = []
        self._lock = threading.RLock()

    def job(self, making: tuple[Artefact, ...] = (), parents: list[_Node] | None = None) -> Job:
        """A job that is `making` these artefacts. Whatever it waits for joins `parents`."""
        need = partial(self.need, parents=parents)
        return Job(self.store, self.runner, need, self.findings, self.claim, making)

    def start(self, value: Any) -> None:
        """Begin work on the promises in a value."""
        self._root(value)

    def need(self, value: T, parents: list[_Node] | None = None) -> T:
        """Wait for the promises in a value, and give it with their results in their places."""
        root = self._root(value)
        if parents is not None:
            parents.append(root)
        return root.outcome.result()

    def findings(self, value: Any) -> Findings:
        """The notes and tables behind a value, in the order of the graph and not of the work."""
        roots: list[_Node] = []
        self.need(value, roots)
        found = [node.findings for node in _in_order(roots, set(), loud=True)]
        notes = dict.fromkeys(note for own in found for note in own.notes)
        return Findings(list(notes), {k: table for own in found for k, table in own.tables.items()})

    def missing(self, value: Any) -> list[str]:
        """The titles of the steps behind a value that are not made, as far as they are known."""
        root = self._root(value)
        while waiting := [n.outcome for n in list(self._nodes.values()) if not n.outcome.done()]:
            futures.wait(waiting)
        failed = [node.work for node in _in_order([root], set()) if node.outcome.exception()]
        return list(dict.fromkeys(work.title() for work in failed if isinstance(work, Step)))

    def _root(self, value: Any) -> _Node:
        with self._changing():
            self._when(root := _Node(None), value, root.outcome.set_result)
        return root

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """Hold the graph still, and afterwards start the steps that have become ready."""
        with self._lock:
            yield
            ready, self._ready = self._ready, []
        if ready:
            self._spawn([node for node, _ in ready], partial(self._look_up, ready))

    def _spawn(
        self, nodes: list[_Node], work: Callable[[], None], background: bool = False
    ) -> None:
        """Do some nodes' work in a thread of its own. If it fails, they all do."""

        def guarded() -> None:
            try:
                work()
            except BaseException as error:
                with self._changing():
                    for node in nodes:
                        _fail(node, error)

        self.runner.meanwhile(guarded, background)

    def _node(self, promise: Promise) -> _Node:
        if promise not in self._nodes:
            work = work_of(promise)
            node = self._nodes[promise] = _Node(work)
            if isinstance(work, Step):
                self._when(
                    node, vars(work), lambda own: self._ready.append((node, replace(work, **own)))
                )
            else:
                self._when(node, (work.args, work.kwargs), lambda own: self._call(node, work, *own))
        return self._nodes[promise]

    def _when(self, node: _Node, value: Any, then: Callable[[Any], None]) -> None:
        """Call `then` with the value once its promises are kept, or fail with the first to."""
        parents = [self._node(promise) for promise in dict.fromkeys(promises_in(value))]
        node.parents += parents
        waiting = {parent.outcome for parent in parents}

        def arrived(outcome: futures.Future[Any] | None) -> None:
            try:
                if outcome:
                    outcome.result()
                    waiting.remove(outcome)
                if not waiting:
                    then(kept(value, lambda promise: self._nodes[promise].outcome.result()))
            except BaseException as error:
                _fail(node, error)

        for parent in parents:
            parent.outcome.add_done_callback(arrived)
        if not parents:
            arrived(None)

    def _call(self, node: _Node, call: Call, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        def plan() -> None:
            job = self.job(parents=node.parents)
            planned = call.function(job, *args, **kwargs)
            node.findings = Findings(job.notes, job.tables)
            with self._changing():
                self._when(node, planned, node.outcome.set_result)

        if call.plans:
            self._spawn([node], plan)
        else:
            self._when(node, call.function(*args, **kwargs), node.outcome.set_result)

    def _look_up(self, ready: list[tuple[_Node, Step[Any]]]) -> None:
        named = [(node, step, Artefact(self.store, step.key)) for node, step in ready]
        own: dict[Artefact, tuple[_Node, Step[Any]]] = {}
        with self._changing():
            for node, step, artefact in named:
                if (first := self._by_key.setdefault(artefact.key, node)) is node:
                    own[artefact] = node, step
                else:
                    first.outcome.add_done_callback(partial(_follow, node, first))
        self.claim(*(artefact.key for artefact in own))
        self.runner.go_on()
        done = finished(list(own))
        batches: dict[Hashable, dict[Artefact, tuple[_Node, Step[Any]]]] = defaultdict(dict)
        for artefact, (node, step) in own.items():
            if artefact not in done:
                batches[type(step), artefact if step.batch is None else step.batch][artefact] = (
                    node,
                    step,
                )
        for batch in batches.values():
            nodes, steps = zip(*batch.values(), strict=True)
            self._spawn(list(nodes), partial(self._make, batch), steps[0].BACKGROUND)
        self._deliver({artefact: own[artefact] for artefact in own if artefact in done})

    def _make(self, batch: Mapping[Artefact, tuple[_Node, Step[Any]]]) -> None:
        self.store.require_writable()
        steps = {artefact: step for artefact, (_, step) in batch.items()}
        job = self.job(making=tuple(steps))
        job.record(type(next(iter(steps.values()))).make_all(job, steps))
        self._deliver(batch)

    def _deliver(self, batch: Mapping[Artefact, tuple[_Node, Step[Any]]]) -> None:
        outputs = {}
        for artefact, (node, step) in batch.items():
            tables = dict.fromkeys(step.tables(artefact), artefact)
            node.findings = Findings(list(step.notes(artefact)), tables)
            outputs[node] = step.output(artefact)
        with self._changing():
            for node, output in outputs.items():
                node.outcome.set_result(output)


def evaluate(stages: Mapping[str, T], evaluation: Evaluation) -> Iterator[tuple[str, T]]:
    """Start the targets of all stages, and yield each stage's name and results in their order."""
    evaluation.start(dict(stages))
    for name, targets in stages.items():
        yield name, evaluation.need(targets)


def _fail(node: _Node, error: BaseException) -> None:
    if not node.outcome.done():
        node.outcome.set_exception(error)


def _follow(node: _Node, first: _Node, outcome: futures.Future[Any]) -> None:
    """End a step as the first one with its key has ended."""
    if error := outcome.exception():
        _fail(node, error)
    elif not node.outcome.done():
        node.findings = first.findings
        node.outcome.set_result(outcome.result())


def _in_order(nodes: list[_Node], seen: set[_Node], loud: bool = False) -> Iterator[_Node]:
    """Each node after its parents. With `loud`, none that is reached only `quietly`."""
    for node in nodes:
        if node not in seen and not (loud and isinstance(node.work, Call) and node.work.quiet):
            seen.add(node)
            yield from _in_order(node.parents, seen, loud)
            yield node
