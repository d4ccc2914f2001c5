"""Blocks and folds that neither the seed nor the landslides move."""

import numpy as np
from numpy.typing import ArrayLike

FOLDS = 5
BLOCKS_ACROSS = 8
# As a share of a block's side. It cannot follow the landslides, so it is the widest that the
# validation's blocks may have: a narrower one flatters the zones where landslides cluster.
BUFFER = 1 / 3


def block_side(surveyed_cells: int) -> int:
    """Give the side of a block in cells."""
    return max(round(surveyed_cells**0.5 / BLOCKS_ACROSS), 1)


def block_of(places: ArrayLike, side: int) -> np.ndarray:
    """Number the block of each (row, column)."""
    return np.asarray(places) // side @ [2**31, 1]


def fold_of(places: ArrayLike, side: int) -> np.ndarray:
    """Give each (row, column) its fold, whose blocks lie a knight's move apart."""
    return np.asarray(places) // side @ [1, 2] % FOLDS


def clear_of(fold: int, places: ArrayLike, side: int) -> np.ndarray:
    """Tell which places lie beyond the buffer around a fold's blocks."""
    corners = int(BUFFER * side) * np.array([(-1, -1), (-1, 1), (1, -1), (1, 1)])
    return (fold_of(np.asarray(places)[:, None] + corners, side) != fold).all(axis=1)
