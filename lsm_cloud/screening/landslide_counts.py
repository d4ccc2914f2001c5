"""What each class says when landslides are counted, as the models count them, and not cells."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from scipy.special import betainc

from lsm_cloud.classing.classes import Classes
from lsm_cloud.classing.weights import class_weights

# The chance that any class of a factor unrelated to the landslides is called significant.
FALSE_ALARMS = 0.05
BY_LANDSLIDES = ["frequency_ratio", "contrast", "studentised_contrast"]


def landslide_evidence(cells: np.ndarray, landslides: np.ndarray) -> pd.DataFrame:
    """Weigh one factor's classes by their surveyed cells and their landslides, a row a class.

    `p_value` is that of an exact, two-sided binomial test of the class's share of the landslides
    against its share of the cells. A studentised contrast overrates a count of two or three.
    """
    # Several small landslides may share a cell.
    weights = class_weights(np.maximum(cells, landslides), landslides)[BY_LANDSLIDES]
    share, others = cells / max(cells.sum(), 1), (landslides.sum() - landslides).clip(0)
    # The binomial's tails, in the form that also takes the fractions of a landslide in two classes.
    as_many = np.where(landslides > 0, betainc(landslides, others + 1, share), 1)
    as_few = np.where(others > 0, betainc(others, landslides + 1, 1 - share), 1)
    p_value = np.minimum(2 * np.minimum(as_many, as_few), 1)
    return pd.DataFrame({"landslides": landslides}).assign(
        **weights.add_suffix("_by_landslides"),
        p_value=p_value,
        significant=p_value * max(np.count_nonzero(cells), 1) < FALSE_ALARMS,
    )


def count_landslides(classes: Classes, values: pd.Series, weight: pd.Series) -> np.ndarray:
    """Add up the weights of landslide cells with these values, by class."""
    return np.bincount(classes.index(values.to_numpy()), weight, classes.slots)[:-1]


def sole_class_notes(table: pd.DataFrame, classes: Mapping[str, Classes]) -> Iterator[str]:
    """Name each class that holds every landslide: any category, or another beyond chance."""
    for factor, rows in table.groupby("factor", sort=False):
        held = rows[rows["landslides"] > 0]
        if len(held) != 1 or len(rows) == 1:
            continue
        if classes[factor].kind == "categorical" or held["significant"].item():
            yield (
                f"Every landslide lies in one class of '{factor}': {held['class'].item()}, which "
                f"is {held['cells'].item() / rows['cells'].sum():.0%} of the surveyed ground. "
                "Check that the other classes were searched, and that the factor was not drawn "
                "from the landslides themselves."
            )
