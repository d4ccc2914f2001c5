"""Writes a figure's pixels as PNG.

Pillow tries four filters on each row, and cannot be told not to. Figures repeat a few colours, so
unfiltered they take a third of the time, and less room.
"""

import struct
import zlib

import numpy as np

SIGNATURE = b"\x89PNG\r\n\x1a\n"
BITS, RGBA, PER_METRE = 8, 6, 1
METRES_PER_INCH = 0.0254


def as_png(pixels: np.ndarray, dpi: float) -> bytes:
    """Encode rows of red, green, blue and alpha bytes, the top row first."""
    height, width, _ = pixels.shape
    # Each row opens with the number of its filter, and 0 is none.
    rows = np.zeros((height, 1 + 4 * width), np.uint8)
    rows[:, 1:] = pixels.reshape(height, -1)
    dots = round(dpi / METRES_PER_INCH)
    chunks = [
        b"IHDR" + struct.pack(">IIBB3x", width, height, BITS, RGBA),
        b"pHYs" + struct.pack(">IIB", dots, dots, PER_METRE),
        b"IDAT" + zlib.compress(rows.data, 3),
        b"IEND",
    ]
    return SIGNATURE + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )
