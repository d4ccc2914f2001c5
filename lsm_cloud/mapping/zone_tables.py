"""The tables of what each of the five zones holds."""

import numpy as np
import pandas as pd

from lsm_cloud.classing.zones import ZONE_NAMES, rate_curve

RATE_POINTS = 201
LANDSLIDE_COLUMNS = ("landslides", "landslide_share", "relative_density", "precision")


def area_table(edges: np.ndarray, cell: float, cells: np.ndarray) -> pd.DataFrame:
    """Each zone's scores and area, from the lowest up, with its landslides left unknown."""
    return pd.DataFrame(
        {
            "zone": list(ZONE_NAMES),
            "name": list(ZONE_NAMES.values()),
            "score_from": [0, *edges],
            "score_to": [*edges, 1],
            "cells": cells,
            "area_km2": cells * cell**2 / 1e6,
            "area_share": pd.Series(cells) / cells.sum(),
            **dict.fromkeys(LANDSLIDE_COLUMNS, np.nan),
        }
    )


def zone_table(
    edges: np.ndarray, cell: float, counts: np.ndarray, held_out: pd.DataFrame
) -> pd.DataFrame:
    """Each zone's area and held-out landslides, from the highest down.

    `counts` has a row of unsurveyed cells and a row of surveyed ones, with a column a zone.
    """
    surveyed = pd.Series(counts[1]).replace(0, np.nan)
    landslides, slid_cells = (
        pd.Series(np.bincount(held_out["zone"], held_out[name], 6)[1:])
        for name in ("weight", "cells")
    )
    share = landslides / landslides.sum()
    return area_table(edges, cell, counts.sum(axis=0)).assign(
        landslides=landslides,
        landslide_share=share,
        relative_density=share / (surveyed / surveyed.sum()),
        precision=(slid_cells / surveyed).clip(upper=1),
    )[::-1]


def rate_table(surveyed: np.ndarray, mapped: np.ndarray, held_out: np.ndarray) -> pd.DataFrame:
    """The success and prediction rates, from histograms of the scores of three sets of cells.

    These are the surveyed cells, the landslide cells as `mapped`, and those as `held_out`.
    """
    shares = np.linspace(0, 1, RATE_POINTS)
    return pd.DataFrame({"area_share": shares}).assign(
        success_rate=rate_curve(surveyed, mapped, shares),
        prediction_rate=rate_curve(surveyed, held_out, shares),
    )
