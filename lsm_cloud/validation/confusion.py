"""Scores of a yes-or-no prediction, which do not depend on how many test cells were drawn."""

import numpy as np
from numpy.typing import ArrayLike

from lsm_cloud.errors import InputError


def class_shares(
    label: ArrayLike, group: ArrayLike, groups: int, weight: ArrayLike | None, prevalence: float
) -> np.ndarray:
    """The share of all ground that is stable (row 0) or landslide (row 1) in each group.

    The rows are scaled so that landslides make up `prevalence` of the whole.
    """
    place = np.asarray(label, np.int64) * groups + np.asarray(group, np.int64)
    table = np.bincount(place, weight, 2 * groups).reshape(2, groups)
    totals = table.sum(axis=1, keepdims=True)
    if not totals.all():
        raise InputError("A prediction can be scored only on both landslides and other ground.")
    return table / totals * np.array([[1 - prevalence], [prevalence]])


def confusion_scores(
    label: ArrayLike, flagged: ArrayLike, weight: ArrayLike | None = None, prevalence: float = 0.5
) -> dict[str, float]:
    """Accuracy, precision, recall, F1, Matthews' correlation and Cohen's kappa.

    They are those of ground of which the share `prevalence` is landslide. Precision is NaN where
    nothing is flagged, and the correlation 0 where nothing or everything is.
    """
    (tn, fp), (fn, tp) = class_shares(label, flagged, 2, weight, prevalence).tolist()
    agreement = tp * tn - fp * fn
    margins = (tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)
    return {
        "accuracy": tp + tn,
        "precision": tp / (tp + fp) if tp + fp else np.nan,
        "recall": tp / (tp + fn),
        "f1": 2 * tp / (2 * tp + fp + fn),
        "mcc": agreement / margins**0.5 if margins else 0.0,
        "kappa": 2 * agreement / ((tp + fp) * (fp + tn) + (tp + fn) * (fn + tn)),
    }


def flag_scores(
    label: ArrayLike, flagged: ArrayLike, weight: ArrayLike | None, prevalence: float
) -> dict[str, float]:
    """Give the tables' measures: on the ground as it is, and `balanced_` for equal classes.

    Recall is the same either way. Kappa is always for equal classes, as in the papers.
    """
    real, even = (confusion_scores(label, flagged, weight, share) for share in (prevalence, 0.5))
    balanced = {f"balanced_{name}": even[name] for name in ("accuracy", "precision", "f1", "mcc")}
    return real | {"kappa": even["kappa"]} | balanced


def zone_precision(
    label: ArrayLike, zone: ArrayLike, weight: ArrayLike | None = None, prevalence: float = 0.5
) -> np.ndarray:
    """The share of the ground in each of zones 1 to 5 that is landslide; NaN for an empty zone."""
    shares = class_shares(label, np.asarray(zone) - 1, 5, weight, prevalence)
    with np.errstate(invalid="ignore"):
        return shares[1] / shares.sum(axis=0)
