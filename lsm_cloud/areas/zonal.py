"""Sums over the stretches of a tile that lie in one area."""

import numpy as np

from lsm_cloud.kernel import kernel


@kernel
def sum_by_area(
    edges: np.ndarray, places: np.ndarray, scores: np.ndarray, zones: np.ndarray, step: float
) -> tuple[np.ndarray, np.ndarray]:
    """Give each place's cells in zones 1 to 5 and sum of scores in steps, and its highest score.

    The cells from one of `edges` to the next belong to one of `places`. Zone 0 has no score.
    """
    totals = np.zeros((places.max() + 1, 6), np.int64)
    # Floats that are not negative have the order of their bits, and integers vectorise.
    highest, scale = np.zeros(len(totals), np.int32), np.float32(1 / step)
    for stretch, place in enumerate(places):
        own = zones[edges[stretch] : edges[stretch + 1]]
        values = scores[edges[stretch] : edges[stretch + 1]]
        bits, total, top = values.view(np.int32), 0, highest[place]
        for cell in range(len(own)):
            scored = own[cell] > 0
            total += int(np.int32(np.rint(values[cell] * scale) if scored else np.float32(0)))
            top = max(top, np.int32(bits[cell] * scored))
        totals[place, 5] += total
        highest[place] = top
        for zone in range(5):
            count = 0
            for cell in range(len(own)):
                count += own[cell] == zone + 1
            totals[place, zone] += count
    return totals, highest.view(np.float32)
