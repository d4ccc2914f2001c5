"""How sure each zone's area is, from the fits to the folds."""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from lsm_cloud.classing import zones
from lsm_cloud.mapping.settings import Zones
from lsm_cloud.validation.scores import HeldOut


def shares_without_each_fold(
    slid: HeldOut, backgrounds: Sequence[np.ndarray], mapped: np.ndarray, settings: Zones
) -> np.ndarray:
    """Give the share of the land in zones 1 to 5 had each fold been missing, a row a fold.

    `slid` are the held-out landslides, on the map's scale. `backgrounds` are the folds' scores of
    a uniform draw of cells, and `mapped` the map's.
    """
    if settings.method == "landslides":
        others = (slid.where(slid.fold != fold) for fold in np.unique(slid.fold))
        edges = [zones.capture_edges(own.score, own.weight, settings.shares) for own in others]
        backgrounds = [mapped] * len(edges)
    elif settings.edges:
        edges = [np.array(settings.edges, np.float32)] * len(backgrounds)
    else:
        counts = map(zones.score_histogram, backgrounds)
        edges = [zones.histogram_edges(own, settings.method) for own in counts]
    zoned = map(zones.zones_of, backgrounds, edges)
    return np.array([np.bincount(zone, minlength=6)[1:] / len(zone) for zone in zoned])


def jackknife_margin(estimates: np.ndarray) -> np.ndarray:
    """Half the width of a 95% interval, from rows of estimates that each leave out one fold."""
    freedom = len(estimates) - 1
    return stdtrit(freedom, 0.975) * np.sqrt(freedom * estimates.var(axis=0))
