"""Sort more arrays by tile than memory would hold."""

import pickle
import weakref
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from tempfile import SpooledTemporaryFile, gettempdir

import numpy as np

from lsm_cloud.geo.grid import Window
from lsm_cloud.io.files import NoRoomError

# Beyond so many bytes the rows go to a file that has no name, and so outlasts no process.
MOST_HELD = 16 << 20


class Spool:
    """Takes the rows of tiles in any order, and gives them back one whole tile at a time."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(MOST_HELD)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._offsets: defaultdict[Window, array[int]] = defaultdict(lambda: array("q"))

    def __len__(self) -> int:
        return len(self._offsets)

    def add(self, tiles: Iterable[tuple[Window, Sequence[np.ndarray]]]) -> None:
        """Append to each tile's columns."""
        for tile, columns in tiles:
            try:
                self._offsets[tile].append(self._file.seek(0, 2))
                self._file.write(pickle.dumps(tuple(columns)))
                self._file.flush()
            except OSError as error:
                raise NoRoomError(
                    f"Cannot sort shapes by tile in {gettempdir()}: {error.strerror}. "
                    "Make room there, or name another folder in the variable TMPDIR."
                ) from None

    def __iter__(self) -> Iterator[tuple[Window, list[np.ndarray]]]:
        """List the tiles row by row, each with its columns in the order in which they came."""
        for tile in sorted(self._offsets):
            parts = map(self._load, self._offsets[tile])
            yield tile, [np.concatenate(column) for column in zip(*parts, strict=True)]

    def _load(self, offset: int) -> tuple[np.ndarray, ...]:
        self._file.seek(offset)
        return pickle.load(self._file)
