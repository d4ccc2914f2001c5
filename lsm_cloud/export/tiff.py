"""An uncompressed, tiled TIFF in GDAL's cloud-optimized layout, whose blocks come in any order."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from pathlib import Path

import numpy as np

BLOCK = 512
MOST_CLASSIC_BYTES = 2**32 - 2**26
# A block's level (0 is the full size), and its row and column among that level's blocks.
Place = tuple[int, int, int]
# A tag's type, its count of values, and their little-endian bytes.
Tags = Mapping[int, tuple[int, int, bytes]]

_LONG, _LONG8 = 4, 16
_TYPE_BYTES = {1: 1, 2: 1, 3: 2, _LONG: 4, 5: 8, 12: 8}
_REDUCED, _WIDTH, _HEIGHT, _OFFSETS, _SIZES = 254, 256, 257, 324, 325
# The place, the CRS and GDAL's metadata, which an overview does not repeat.
_OF_FULL_SIZE = {33550, 33922, 34264, 34735, 34736, 34737, 42112}
_LAYOUT = (
    b"GDAL_STRUCTURAL_METADATA_SIZE=000140 bytes\nLAYOUT=IFDS_BEFORE_DATA\nBLOCK_ORDER=ROW_MAJOR\n"
    b"BLOCK_LEADER=SIZE_AS_UINT4\nBLOCK_TRAILER=LAST_4_BYTES_REPEATED\n"
    b"KNOWN_INCOMPATIBLE_EDITION=NO\n \0"
)


def write_tiff(
    path: Path,
    model: bytes,
    shapes: Sequence[tuple[int, int]],
    sizes: Sequence[np.ndarray],
    blocks: Iterable[tuple[Place, np.ndarray]],
) -> None:
    """A file with the tags of `model`, a classic little-endian TIFF of any size.

    Each level has its shape in cells, and the size in bytes of each block: 0 for one of no data.
    """
    starts: list[np.ndarray] = []
    tags, end = _tags_of(model), 0
    for own in reversed(sizes):
        room = (own + 8) * (own > 0)
        starts.insert(0, end + room.cumsum().reshape(own.shape) - room)
        end += room.sum()
    word = 8 if end > MOST_CLASSIC_BYTES else 4

    def header(length: int) -> bytes:
        images = [
            {tag: value for tag, value in tags.items() if not (level and tag in _OF_FULL_SIZE)}
            | {
                _REDUCED: _numbers(level > 0),
                _WIDTH: _numbers(width),
                _HEIGHT: _numbers(height),
                _OFFSETS: _numbers((length + starts[level] + 4) * (sizes[level] > 0), word),
                _SIZES: _numbers(sizes[level]),
            }
            for level, (height, width) in enumerate(shapes)
        ]
        return _directories(images, word)

    with path.open("wb") as file:
        length = file.write(header(len(header(0))))
        for (level, row, col), block in blocks:
            data = np.ascontiguousarray(block).data.cast("B")
            file.seek(length + starts[level][row, col])
            file.writelines([struct.pack("<I", len(data)), data, data[-4:]])


def _tags_of(tiff: bytes) -> Tags:
    (start,) = struct.unpack_from("<I", tiff, 4)
    (count,), tags = struct.unpack_from("<H", tiff, start), {}
    for entry in range(start + 2, start + 2 + 12 * count, 12):
        tag, kind, values, at = struct.unpack_from("<HHII", tiff, entry)
        size = values * _TYPE_BYTES[kind]
        at = at if size > 4 else entry + 8
        tags[tag] = kind, values, tiff[at : at + size]
    return tags


def _numbers(values: int | np.ndarray, word: int = 4) -> tuple[int, int, bytes]:
    array = np.asarray(values).astype(f"<u{word}")
    return _LONG if word == 4 else _LONG8, array.size, array.tobytes()


def _directories(images: Sequence[Tags], word: int) -> bytes:
    """Values too long for their entry follow all directories, so one short request gets those."""
    magic, count_bytes = (b"II*\0", 2) if word == 4 else (b"II+\0\x08\0\0\0", 8)

    def number(value: int, size: int = word) -> bytes:
        return value.to_bytes(size, "little")

    lengths = (count_bytes + (4 + 2 * word) * len(tags) + word for tags in images)
    *starts, end = accumulate(lengths, initial=2 * word + len(_LAYOUT))
    parts, values = [magic, number(starts[0]), _LAYOUT], b""
    for tags, following in zip(images, [*starts[1:], 0], strict=True):
        parts.append(number(len(tags), count_bytes))
        for tag, (kind, count, data) in sorted(tags.items()):
            field = data.ljust(word, b"\0") if len(data) <= word else number(end + len(values))
            parts += [number(tag, 2), number(kind, 2), number(count), field]
            values += (data + b"\0" * (len(data) % 2)) * (len(data) > word)
        parts.append(number(following))
    return b"".join([*parts, values])
