"""CRC-32C checksums, and two ways for an object to carry its own."""

import mmap
from collections.abc import Iterable

import google_crc32c

Buffer = bytes | memoryview | mmap.mmap
TRAILER_BYTES = 4
# A line break, a space or a tab for each bit, and a line break.
JSON_LINE_BYTES = 34
_BITS_AS_BLANKS = bytes.maketrans(b"01", b" \t")


def crc32c(parts: Iterable[Buffer]) -> int:
    """The checksum of these bytes, one part after another."""
    checksum = 0
    for part in parts:
        checksum = google_crc32c.extend(checksum, part)
    return checksum


def trailer(*parts: Buffer) -> bytes:
    """The bytes that Zarr's `crc32c` codec appends to these."""
    return crc32c(parts).to_bytes(TRAILER_BYTES, "little")


def without_trailer(data: Buffer) -> memoryview | None:
    """What comes before the trailer, or None if that is not what the trailer was made for."""
    body = memoryview(data)[:-TRAILER_BYTES]
    return body if data[-TRAILER_BYTES:] == trailer(body) else None


def json_line(*parts: Buffer) -> bytes:
    """The checksum as a last line of white space, which every reader of JSON passes over."""
    return f"\n{crc32c(parts):032b}\n".encode().translate(_BITS_AS_BLANKS)


def without_json_line(data: Buffer) -> memoryview | None:
    """What comes before the checksum's line, or None if that is not what it was made for."""
    body = memoryview(data)[:-JSON_LINE_BYTES]
    return body if data[-JSON_LINE_BYTES:] == json_line(body) else None
