"""Work through a graph of steps: find what the store has, and make the rest."""

from __future__ import annotations

import threading
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from concurrent import futures
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any, TypeVar

from lsm_cloud.engine.job import Claim, Findings, Job
from lsm_cloud.engine.promise import Call, Promise, kept, promises_in, work_of
from lsm_cloud.engine.runner import Runner
from lsm_cloud.engine.step import Step
from lsm_cloud.store import Artefact, Store
from lsm_cloud.store.artefact import finished
from lsm_cloud.store.uploads import await_uploads
from lsm_cloud.threads import one_thread

T = TypeVar("T")

# The batches of one class of step, or the calls of one plan, that work side by side.
MOST_OF_A_KIND = 64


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
    `batch` are made together. A result fails with the first of its parents that fails, in the order
    of the graph and not of time. On a read-only store, a missing step raises `ReadOnlyError`.
    """

    def __init__(self, store: Store, runner: Runner, claim: Claim = lambda *keys: None) -> None:
        self.store, self.runner, self.claim = store, runner, claim
        self._lock = threading.RLock()
        self._nodes: dict[int, _Node] = {}
        # Changes wait here rather than call each other, so that a graph may have any depth.
        self._changes: deque[tuple[_Node, Callable[[], None]]] = deque()
        self._ready: list[tuple[_Node, Step[Any]]] = []
        self._named: dict[Artefact, list[tuple[_Node, Step[Any]]]] = defaultdict(list)
        self._ended: dict[Artefact, BaseException | None] = {}
        self._queued: dict[Hashable, deque[tuple[Callable[[], None], bool]]] = defaultdict(deque)
        self._working: Counter[Hashable] = Counter()

    def job(self) -> Job:
        """A job for work outside the graph."""
        return Job(self.store, self.runner, self.need, self.findings, self.claim)

    def start(self, value: Any) -> None:
        """Begin work on the promises in a value."""
        self._root(value)

    def need(self, value: T) -> T:
        """Wait for the promises in a value, and give it with their results in their places."""
        return self._result(self._root(value))

    def findings(self, value: Any) -> Findings:
        """The notes and tables behind a value, in the order of the graph and not of the work."""
        self._result(root := self._root(value))
        found = [node.findings for node in _in_order(root, loud=True)]
        notes = dict.fromkeys(note for own in found for note in own.notes)
        return Findings(list(notes), {k: table for own in found for k, table in own.tables.items()})

    def missing(self, value: Any) -> list[str]:
        """The titles of the steps behind a value that are not made, as far as they are known."""
        root = self._root(value)
        while waiting := [node.outcome for node in _in_order(root) if not node.outcome.done()]:
            futures.wait(waiting)
        failed = [node.work for node in _in_order(root) if node.outcome.exception()]
        return list(dict.fromkeys(work.title() for work in failed if isinstance(work, Step)))

    def _root(self, value: Any) -> _Node:
        with self._changing():
            self._when(root := _Node(None), value, root.outcome.set_result)
        return root

    def _result(self, node: _Node) -> Any:
        # An interrupt may have left the graph half changed, so no wait outlasts the run.
        while not futures.wait([node.outcome], timeout=0.2).done:
            self.runner.go_on()
        return node.outcome.result()

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """Hold the graph still, follow up a change, and start the steps that it has made ready."""
        with self._lock:
            yield
            while self._changes:
                node, change = self._changes.popleft()
                try:
                    change()
                except Exception as error:
                    node.outcome.set_exception(error)
            ready, self._ready = self._ready, []
            if ready:
                fail = partial(self._fail, [node for node, _ in ready])
                self._spawn(Evaluation, partial(self._look_up, ready), fail)

    def _node(self, promise: Promise) -> _Node:
        work = work_of(promise)
        if id(work) not in self._nodes:
            node = self._nodes[id(work)] = _Node(work)
            self._changes.append((node, partial(self._expand, node, work)))
        return self._nodes[id(work)]

    def _expand(self, node: _Node, work: Step[Any] | Call) -> None:
        if isinstance(work, Call):
            self._when(node, (work.args, work.kwargs), lambda own: self._call(node, work, *own))
        else:
            given = {own.name: getattr(work, own.name) for own in fields(work)}
            self._when(node, given, lambda own: self._ready.append((node, replace(work, **own))))

    def _when(self, node: _Node, value: Any, then: Callable[[Any], None]) -> None:
        """Call `then` with the value once its promises are kept."""
        waiting = deque(map(self._node, promises_in(value)))
        node.parents += waiting

        def advance() -> None:
            while waiting and waiting[0].outcome.done():
                if error := waiting.popleft().outcome.exception():
                    node.outcome.set_exception(error)
                    return
            if waiting:
                waiting[0].outcome.add_done_callback(lambda _: self._changes.append(change))
            else:
                then(kept(value, lambda promise: self._node(promise).outcome.result()))

        self._changes.append(change := (node, advance))

    def _fail(self, nodes: Iterable[_Node], error: BaseException) -> None:
        with self._changing():
            for node in nodes:
                if not node.outcome.done():
                    node.outcome.set_exception(error)

    def _spawn(
        self,
        kind: Hashable,
        work: Callable[[], None],
        fail: Callable[[BaseException], None],
        background: bool = False,
    ) -> None:
        """Do some work in a thread of its own, once fewer than the most of its kind are working."""

        def guarded() -> None:
            try:
                self.runner.go_on()
                work()
            except BaseException as error:
                fail(error)
            finally:
                self._count(kind, -1)

        with self._lock:
            self._queued[kind].append((guarded, background))
            self._count(kind, 0)

    def _count(self, kind: Hashable, change: int) -> None:
        with self._lock:
            self._working[kind] += change
            while self._queued[kind] and self._working[kind] < MOST_OF_A_KIND:
                self._working[kind] += 1
                self.runner.meanwhile(*self._queued[kind].popleft())

    def _job(self, kind: Hashable, parents: list[_Node], **more: Any) -> Job:
        """A job that adds what it waits for to `parents`, and meanwhile counts as not working."""

        def need(value: T) -> T:
            await_uploads()
            parents.append(root := self._root(value))
            self._count(kind, -1)
            try:
                return self._result(root)
            finally:
                self._count(kind, 1)

        return replace(self.job(), need=need, **more)

    def _call(self, node: _Node, call: Call, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        def plan() -> None:
            job = self._job(call.function, node.parents)
            planned = call.function(job, *args, **kwargs)
            node.findings = Findings(job.notes, job.tables)
            with self._changing():
                self._when(node, planned, node.outcome.set_result)

        if call.plans:
            self._spawn(call.function, plan, partial(self._fail, [node]))
        else:
            self._when(node, call.function(*args, **kwargs), node.outcome.set_result)

    def _look_up(self, ready: list[tuple[_Node, Step[Any]]]) -> None:
        """Deliver the steps that the store has, and start the others. Equal keys are made once."""
        artefacts = [Artefact(self.store, step.key) for _, step in ready]
        new: dict[Artefact, Step[Any]] = {}
        with self._lock:
            for artefact, (node, step) in zip(artefacts, ready, strict=True):
                if artefact not in self._named and artefact not in self._ended:
                    new[artefact] = step
                self._named[artefact].append((node, step))
            ended = [artefact for artefact in artefacts if artefact in self._ended]
        batches: dict[tuple[Any, Hashable], dict[Artefact, Step[Any]]] = defaultdict(dict)
        try:
            absent = (new and self.claim(*(artefact.key for artefact in new))) or ()
            done = finished([artefact for artefact in new if artefact.key not in absent])
            for artefact, step in new.items():
                if artefact not in done:
                    batch = artefact if step.batch is None else step.batch
                    batches[type(step), batch][artefact] = step
        except Exception as error:
            self._deliver([*ended, *new], error)
            return
        for (kind, _), steps in batches.items():
            make = partial(self._make, steps, next(iter(steps)).key in absent)
            self._spawn(kind, make, partial(self._deliver, steps), kind.BACKGROUND)
        self._deliver([own for own in artefacts if own in done or own in self._ended])

    def _make(self, steps: Mapping[Artefact, Step[Any]], fresh: bool) -> None:
        self.store.require_writable()
        kind: Any = type(next(iter(steps.values())))
        job = self._job(kind, [], making=tuple(steps), fresh=fresh)
        with one_thread():
            job.record(kind.make_all(job, steps))
        self._deliver(steps)

    def _deliver(self, artefacts: Iterable[Artefact], error: BaseException | None = None) -> None:
        """End the steps that name these artefacts together, so that their children may batch."""
        with self._lock:
            ends = {artefact: self._ended.setdefault(artefact, error) for artefact in artefacts}
            named = [(own, *pair) for own in ends for pair in self._named.pop(own, ())]
        changes = [(node, _ending(node, step, own, ends[own])) for own, node, step in named]
        with self._changing():
            self._changes += changes


def evaluate(stages: Mapping[str, T], evaluation: Evaluation) -> Iterator[tuple[str, T]]:
    """Start the targets of all stages, and yield each stage's name and results in their order."""
    evaluation.start(dict(stages))
    for name, targets in stages.items():
        yield name, evaluation.need(targets)


def _ending(
    node: _Node, step: Step[Any], artefact: Artefact, error: BaseException | None
) -> Callable[[], None]:
    """Read a step's result, and return the change that gives it, or an error, to its node."""
    if error:
        return partial(node.outcome.set_exception, error)
    try:
        tables = dict.fromkeys(step.tables(artefact), artefact)
        node.findings = Findings(list(step.notes(artefact)), tables)
        return partial(node.outcome.set_result, step.output(artefact))
    except Exception as own:
        return partial(node.outcome.set_exception, own)


def _in_order(root: _Node, loud: bool = False) -> Iterator[_Node]:
    """Each node after its parents. With `loud`, none that is reached only `quietly`."""
    seen, path = {root}, [(root, iter(root.parents))]
    while path:
        if (node := next(path[-1][1], None)) is None:
            yield path.pop()[0]
        elif node not in seen and not (loud and isinstance(node.work, Call) and node.work.quiet):
            seen.add(node)
            path.append((node, iter(node.parents)))
