"""Store each pair once, and remember it by the stamps of its files.

This is the only caching outside the evaluator. A step is named before it runs, but a pair is named
by its content, which only the worker that reads it knows. And an update of thousands of pairs has
to cost only the new ones, so one memo stands in for a look at each pair's artefact.
"""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from lsm_cloud.insar.readers.products import Product
from lsm_cloud.store import Artefact, Store, fingerprint
from lsm_cloud.store.artefact import finished

# What a task `found` in a product, or its `problem`; and whether that is `lasting`.
Outcome = dict[str, Any]
# Gives the outcome of a task for each of some products.
Attempt = Callable[[Sequence[Product]], Iterator[Outcome]]


class Memo:
    """The outcomes of tasks on one track's products. Losing it costs only time."""

    def __init__(self, store: Store, claim: Callable[..., object], *track: Any) -> None:
        self.store, self.claim = store, claim
        self.name = f"digests/{fingerprint('outcomes', *track)}.json"
        self.stored = store.read_memo(self.name)
        # Outcomes are held as JSON text, which the garbage collector need not walk.
        self.known: dict[str, str] = {}
        self.used: dict[str, str] = {}
        # `lsm prune` keeps a catalogue only together with all that it needs.
        if self.stored:
            claim(self.stored["catalogue"])
            if Artefact(store, self.stored["catalogue"]).done:
                self.known |= self.stored["outcomes"]

    def outcomes(
        self, attempt: Attempt, stamps: Sequence[str], products: Sequence[Product]
    ) -> Iterator[Outcome]:
        """Yield each product's outcome, and `attempt` only those whose stamps are new."""
        new = {s: p for s, p in zip(stamps, products, strict=True) if s not in self.known}
        while new:
            # The run's lease is taken before any task stores a pair.
            self.claim()
            stored = {}
            for stamp, outcome in zip(new, attempt(list(new.values())), strict=True):
                self.known[stamp] = json.dumps(outcome)
                if key := outcome.get("found", {}).get("artefact"):
                    stored[stamp] = Artefact(self.store, key)
            new = {stamp: new[stamp] for stamp in self._pruned(stored)}
        for stamp in stamps:
            if (outcome := json.loads(self.known[stamp]))["lasting"]:
                self.used[stamp] = self.known[stamp]
            yield outcome

    def _pruned(self, stored: Mapping[str, Artefact]) -> list[str]:
        """Claim what tasks have stored, and list the stamps of what a prune took before that."""
        self.claim(*(artefact.key for artefact in stored.values()))
        kept = finished(list(stored.values()))
        return [stamp for stamp, artefact in stored.items() if artefact not in kept]

    def save(self, catalogue: Artefact) -> None:
        """Keep the outcomes that this run has used, for as long as the catalogue is kept."""
        latest = {"catalogue": catalogue.key, "outcomes": self.used}
        if latest != self.stored and not self.store.read_only:
            self.store.write_memo(self.name, latest)
