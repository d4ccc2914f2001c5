"""Exact Euclidean distance from cell centres to the nearest marked cell (site), a block at a time.

Along a row, the squared distances to the nearest site of each column are parabolas, and their
lower envelope is the answer (Felzenszwalb & Huttenlocher 2012). Of the sites beyond a block, only
those count that are nearest to some point of its edge, and they join in as further columns.
"""

from bisect import bisect_left

import numpy as np

from lsm_cloud.geo.grid import Window
from lsm_cloud.geo.places import distinct
from lsm_cloud.kernel import kernel

# In cells. It is less than half of what int32 holds, and stands for a column with no site.
NONE = 1 << 30
FARTHEST = NONE // 4


@kernel
def _envelope(x: np.ndarray, y: np.ndarray, count: int, kept: np.ndarray) -> int:
    """Cut points (x ascending) down to their lower convex hull in place, and count those left.

    With y = x² + the squared distance off the line, these are the parabolas on the envelope.
    """
    top = 0
    for index in range(count):
        qx, qy = x[index], y[index]
        while top > 1:
            a, b = np.uint64(top - 2), np.uint64(top - 1)
            if (y[b] - y[a]) * (qx - x[b]) < (qy - y[b]) * (x[b] - x[a]):
                break
            top -= 1
        x[np.uint64(top)], y[np.uint64(top)], kept[np.uint64(top)] = qx, qy, index
        top += 1
    return top


@kernel
def _contenders(gap: np.ndarray, first: int, width: int, hopeful: np.ndarray) -> None:
    """Mark the columns that have a site, less most of those that two others hide.

    Only the `width` columns from `first` are evenly spaced. This runs in vector lanes, and spares
    the envelope, whose branches no processor can guess, most of its work.
    """
    for col in range(gap.size):
        hopeful[col] = gap[col] < NONE
    for k in (1, 3, 9, 27, 81):
        left, here, right = gap[first:], gap[first + k :], gap[first + 2 * k :]
        marks, bend = hopeful[first + k :], np.float32(2 * k * k)
        for col in range(width - 2 * k):
            a, b, c = np.float32(left[col]), np.float32(here[col]), np.float32(right[col])
            # A little under 2, so that rounding drops no column that counts.
            marks[col] &= a * a + c * c + bend > np.float32(1.9999) * b * b


@kernel
def _transform(
    sites: np.ndarray,
    columns: np.ndarray,
    first: int,
    above: np.ndarray,
    below: np.ndarray,
    size: float,
    out: np.ndarray,
) -> None:
    """Fill in the distance to the nearest site, a row at a time.

    `sites` has a column for each of `columns`, of which the block's own start at `first`. `above`
    and `below` give, for each, how far the nearest site beyond lies from the row before the first
    and from the row after the last.
    """
    height, count = sites.shape
    gaps = np.empty(sites.shape, np.int32)
    for row in range(height - 1, -1, -1):
        marked, gap = sites[row], gaps[row]
        for col in range(count):
            gap[col] = below[col] = 0 if marked[col] else below[col] + 1
    width = out.shape[1]
    x, y, kept = np.empty(count + 1), np.empty(count + 1), np.empty(count + 1, np.int64)
    starts, owner = np.empty(count, np.uint32), np.empty(width + 1, np.uint32)
    squares, hopeful = np.empty(width), np.empty(count, np.int32)
    for row in range(out.shape[0]):
        gap, distances = gaps[row], out[row]
        for col in range(count):
            gap[col] = above[col] = min(gap[col], above[col] + 1)
        _contenders(gap, first, width, hopeful)
        used = np.uint64(0)
        for col in range(count):
            kept[used] = col
            used += np.uint64(hopeful[col])
        for index in range(used):
            at = np.uint64(kept[index])
            x[index], y[index] = columns[at], columns[at] ** 2 + np.float64(gap[at]) ** 2
        top = _envelope(x, y, int(np.int64(used)), kept)
        for index in range(top - 1):
            crossing = (y[index + 1] - y[index]) / (2 * (x[index + 1] - x[index]))
            starts[index] = np.int32(min(max(np.ceil(crossing), 0.0), width))
        owner[:] = 0
        for index in range(top - 1):
            owner[starts[index]] = index + 1
        nearest = np.uint32(0)
        for col in range(width):
            nearest = max(nearest, owner[col])
            squares[col] = y[nearest] + col * (col - 2 * x[nearest])
        for col in range(width):
            distances[col] = np.sqrt(squares[col]) * size


def _nearest_to_line(along: np.ndarray, off: np.ndarray, length: int) -> np.ndarray:
    """Which sites are the nearest to some point between the ends of a line of cells."""
    order = np.lexsort((abs(off), along))
    order = order[np.diff(along[order], prepend=along[order[:1]] - 1) != 0]
    x = along[order].astype(float)
    y, kept = x**2 + off[order].astype(float) ** 2, np.empty(x.size, np.int64)
    top = _envelope(x, y, x.size, kept)
    crossings = np.diff(y[:top]) / (2 * np.diff(x[:top]))
    first, last = np.searchsorted(crossings, [-1, length])
    return order[kept[:top][first : last + 1]]


def distances(
    sites: np.ndarray, beyond: np.ndarray, shape: tuple[int, int], size: float
) -> np.ndarray:
    """Metres to the nearest site for the top left `shape` of a block, whose own are `sites`.

    `beyond` holds the rows and the columns of sites outside it, counted from its first cell.
    """
    (height, width), rows, cols = sites.shape, beyond[0], beyond[1]
    seen = [_nearest_to_line(cols, rows - row, width) for row in (0, height - 1)]
    seen += [_nearest_to_line(rows, cols - col, height) for col in (0, width - 1)]
    rows, cols = rows[np.concatenate(seen)], cols[np.concatenate(seen)]
    columns = distinct(np.append(cols, np.arange(width)))
    first, column = np.searchsorted(columns, 0), np.searchsorted(columns, cols)
    wide = np.zeros((height, columns.size), bool)
    wide[:, first : first + width] = sites
    up, down = rows < 0, rows >= height
    wide[rows[~up & ~down], column[~up & ~down]] = True
    above, below = np.full((2, columns.size), NONE, np.int32)
    np.minimum.at(above, column[up], (-1 - rows[up]).astype(np.int32))
    np.minimum.at(below, column[down], (rows[down] - height).astype(np.int32))
    out = np.empty(shape, np.float32)
    _transform(wide, columns.astype(float), int(first), above, below, float(size), out)
    return out


@kernel
def outermost(sites: np.ndarray) -> np.ndarray:
    """Find the outermost sites of a square block. No other site is nearest to the outside.

    They are the first and the last site's row in each column, then the first and the last site's
    column in each row; -1 for none.
    """
    side = sites.shape[0]
    ends = np.full((4, side), -1, np.int32)
    top, bottom = ends[0], ends[1]
    for row in range(side):
        marked, first, last = sites[row], np.int32(side), np.int32(-1)
        for col in range(side):
            top[col] = row if marked[col] & (top[col] < 0) else top[col]
            bottom[col] = row if marked[col] else bottom[col]
        for col in range(side):
            first = min(first, np.int32(col if marked[col] else side))
            last = max(last, np.int32(col if marked[col] else -1))
        ends[2, row], ends[3, row] = first if last >= 0 else -1, last
    return ends


def facing(ends: np.ndarray, block: Window, other: Window) -> np.ndarray:
    """Pick a block's `outermost` sites that face another, as rows and columns of that one."""
    if block.row != other.row:
        line = ends[int(other.row > block.row)]
        cols = np.flatnonzero(line >= 0)
        rows = line[cols]
    else:
        line = ends[2 + (other.col > block.col)]
        rows = np.flatnonzero(line >= 0)
        cols = line[rows]
    return np.array([rows + (block.row - other.row), cols + (block.col - other.col)], np.int64)


def landmarks(ends: np.ndarray, block: Window) -> np.ndarray:
    """The first and last row and column of a block's sites, and the row and column of one."""
    rows, cols = np.flatnonzero(ends[2] >= 0), np.flatnonzero(ends[0] >= 0)
    middle = cols[cols.size // 2]
    marks = np.array([[rows[0], cols[0]], [rows[-1], cols[-1]], [ends[0, middle], middle]])
    return marks + np.array([block.row, block.col])


def within_reach(marks: np.ndarray, block: Window, side: int) -> np.ndarray:
    """Which blocks of this side, by their `landmarks`, may hold the nearest site of a cell here.

    They come row by row, so that of a continent's blocks only a band needs looking at.
    """
    first = np.array([block.row, block.col])
    last = first + block.shape - 1

    def band(reach: float) -> slice:
        ends = (first[0] - reach) // side, (last[0] + reach) // side + 1
        return slice(
            *(bisect_left(marks[:, 0, 0], end, key=lambda row: row // side) for end in ends)
        )

    def surely_within(near: np.ndarray) -> int:
        span = np.maximum(abs(near[:, 2] - first), abs(near[:, 2] - last))
        return (span**2).sum(axis=1).min()

    reach = side
    while not len(marks[band(reach)]):
        reach *= 2
    rows = band(surely_within(marks[band(reach)]) ** 0.5 + 1)
    gap = np.maximum(np.maximum(marks[rows, 0] - last, first - marks[rows, 1]), 0)
    return rows.start + np.flatnonzero((gap**2).sum(axis=1) <= surely_within(marks[rows]))
