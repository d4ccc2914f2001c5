"""The weights of the dense sample, from which the default model learns.

It has more stable sites and more cells of each landslide than slower models could afford.
"""

import numpy as np
import pandas as pd

STABLE_SITES = 10_000
# Neighbouring cells are near-copies, so a small area gives no more than this share of its own.
STABLE_SHARE = 0.1
LANDSLIDE_ROWS = 32_000
MOST_CELLS = 16
# No landslide weighs more than this many average ones.
HEAVIEST = 5
# In a smaller inventory, a landslide of one cell lends weight to the four cells beside it.
FEW_LANDSLIDES = 2500
BESIDE = np.array([(0, 1), (0, -1), (1, 0), (-1, 0)])
LENT = 1 / 8


def stable_count(surveyed_cells: int) -> int:
    return min(STABLE_SITES, round(STABLE_SHARE * surveyed_cells))


def most_cells(landslides: int) -> int:
    return int(np.clip(LANDSLIDE_ROWS // landslides, 1, MOST_CELLS))


def neighbours(slides: pd.DataFrame) -> np.ndarray:
    """List the site, row and column of the cells beside each landslide, as three rows."""
    own = slides[["site", "row", "col"]].to_numpy(np.int64)
    if len(own) >= FEW_LANDSLIDES:
        own = own[:0]
    return (own[:, None] + np.pad(BESIDE, ((0, 0), (1, 0)))).reshape(-1, 3).T


def weighted_by_size(cells: pd.DataFrame, beside: pd.DataFrame, size: np.ndarray) -> pd.DataFrame:
    """Keep the root of each landslide's `size` of its first cells, with weights that grow likewise.

    The mean weight of a landslide is 1. The cells `beside` a single one share in its weight, since
    a point is seldom placed to the cell.
    """
    root = np.sqrt(size)
    cells = cells[cells.groupby("site").cumcount() < root[cells["site"]]]
    kept = np.bincount(cells["site"], minlength=len(size))
    whole = np.minimum(root, HEAVIEST * root[kept > 0].mean())
    whole /= whole[kept > 0].mean()
    beside = beside[size[beside["site"]] == 1]
    left = whole * (1 - LENT * np.bincount(beside["site"], minlength=len(size)))
    own = cells.assign(weight=left[cells["site"]] / kept[cells["site"]])
    return pd.concat([own, beside.assign(weight=LENT * whole[beside["site"]])])
