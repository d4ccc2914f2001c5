"""Tell which separately unwrapped parts of a pair can be trusted beside the largest."""

import numpy as np
from scipy import ndimage

# A component is compared with the largest at so many of its pixels, those that lie nearest.
BRIDGES = 50
# Unwrappers label a few dozen. Any beyond so many are the smallest, and are not trusted.
MOST_COMPONENTS = 255


def agreeing_components(labels: np.ndarray, values: np.ndarray, half_cycle: float) -> list[int]:
    """List the largest connected component, and those that meet it without a step of a cycle.

    An unwrapper gives each component a whole number of cycles of its own, and the label 0 to
    ground that it could not unwrap. `values` and `half_cycle` are in one unit.
    """
    labels = np.where(np.isfinite(values) & (labels > 0), labels, 0).astype(int)
    found, sizes = np.unique(labels[labels > 0], return_counts=True)
    if not found.size:
        return []
    found = found[np.argsort(-sizes, kind="stable")][:MOST_COMPONENTS]
    largest = labels == found[0]
    distance, nearest = ndimage.distance_transform_edt(~largest, return_indices=True)
    steps = values - values[tuple(nearest)]
    agreeing = []
    for label in found:
        own = labels == label
        bridges = steps[own][np.argsort(distance[own], kind="stable")[:BRIDGES]]
        if abs(np.median(bridges)) < half_cycle:
            agreeing.append(int(label))
    return agreeing
