"""What a run has lately written to a bucket or read from it, kept so as not to ask again."""

import threading
from functools import lru_cache

DONE = "done.json"
LARGEST_BYTES = 1 << 20
MOST_BYTES = 32 << 20


class Recent:
    """Every `done.json`, and the latest small objects. What an artefact holds never changes."""

    def __init__(self) -> None:
        self._facts: dict[str, bytes] = {}
        self._small: dict[str, bytes] = {}
        self._bytes = 0
        self._lock = threading.Lock()

    def get(self, name: str) -> bytes | None:
        return self._facts.get(name) or self._small.get(name)

    def keep(self, name: str, *parts: bytes | memoryview) -> None:
        if name.endswith(f"/{DONE}"):
            self._facts[name] = b"".join(parts)
        elif sum(map(len, parts)) <= LARGEST_BYTES:
            with self._lock:
                self._bytes -= len(self._small.pop(name, b""))
                self._small[name] = data = b"".join(parts)
                self._bytes += len(data)
                while self._bytes > MOST_BYTES:
                    self._bytes -= len(self._small.pop(next(iter(self._small))))

    def forget(self, name: str) -> None:
        """Drop an object of an artefact, or all in an artefact's folder."""
        with self._lock:
            self._facts.pop(name, None)
            self._facts.pop(f"{name}/{DONE}", None)
            if not name.endswith(DONE):
                self._small, self._bytes = {}, 0


@lru_cache(maxsize=2)
def recent_of(opening: str) -> Recent:
    """What the copies of one opened store share in this process, as a run's tasks do."""
    return Recent()
