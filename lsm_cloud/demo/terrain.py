"""Generated mountains: rivers cut a rising block until slope and catchment are in balance."""

import heapq

import numpy as np
from scipy import ndimage

from lsm_cloud.kernel import kernel

# Flint's law: a river's gradient is STEEPNESS / catchment ** CONCAVITY, with the catchment in m².
STEEPNESS = 90.0
CONCAVITY = 0.45
STEEPEST_HILLSIDE = 0.55
COARSEST = 48


def smooth_noise(shape: tuple[int, ...], cells: float, rng: np.random.Generator) -> np.ndarray:
    """Noise of unit variance that varies over about this many cells."""
    spectrum = ndimage.fourier_gaussian(np.fft.rfft2(rng.normal(size=shape)), cells, shape[1])
    noise = np.fft.irfft2(spectrum, shape, (0, 1))
    return (noise - noise.mean()) / noise.std()


@kernel
def _balance(
    z: np.ndarray, strength: np.ndarray, luck: np.ndarray, cell: float, area: np.ndarray
) -> None:
    """Route water to the south edge, then rebuild the heights upstream by Flint's law."""
    height, width = area.shape
    flow = area.reshape(-1)
    receiver = np.full(z.size, -1)
    step = np.zeros(z.size)
    order = np.empty(z.size, np.int64)
    state = np.zeros(z.size, np.uint8)  # 1 when queued, 2 when drained
    queue = [(z[k], k) for k in range(z.size - width, z.size)]
    heapq.heapify(queue)
    state[z.size - width :] = 1
    for turn in range(z.size):
        _, here = heapq.heappop(queue)
        order[turn], state[here], flow[here], steepest = here, 2, cell * cell, -np.inf
        row, col = here // width, here % width
        for i in range(max(row - 1, 0), min(row + 2, height)):
            for j in range(max(col - 1, 0), min(col + 2, width)):
                other, length = i * width + j, cell * np.hypot(i - row, j - col)
                if state[other] == 0:
                    state[other] = 1
                    heapq.heappush(queue, (z[other], other))
                elif state[other] == 2 and other != here and row < height - 1:
                    drop = (z[here] - z[other]) / length * luck[(here * 7 + other) % z.size]
                    if drop > steepest:
                        steepest, receiver[here], step[here] = drop, other, length
    for turn in range(z.size - 1, -1, -1):
        here = order[turn]
        if receiver[here] >= 0:
            flow[receiver[here]] += flow[here]
    for turn in range(z.size):
        here = order[turn]
        gradient = min(STEEPNESS * flow[here] ** -CONCAVITY, STEEPEST_HILLSIDE) * strength[here]
        z[here] = z[receiver[here]] + gradient * step[here] if receiver[here] >= 0 else 0.0


def mountains(size: int, cell: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Heights in metres and catchment areas in m², on a square of `size` cells."""
    rng = np.random.default_rng(seed)
    # A margin is grown and cut off, so that the level outlet and the walled sides do not show.
    margin = size // 12
    full = size + 2 * margin
    sides = [full]
    while sides[0] > 2 * COARSEST:
        sides.insert(0, sides[0] // 2)
    rock = np.exp(0.22 * smooth_noise((full, full), full / 12, rng))
    z = 300 * smooth_noise((sides[0], sides[0]), 2, rng) + np.linspace(900, 0, sides[0])[:, None]
    for side in sides:
        # Bending the ground at each scale, and luck in routing, hide the grid's eight directions.
        place = np.indices((side, side)) * ((len(z) - 1) / (side - 1))
        place += 0.9 * np.array([smooth_noise((side, side), 5, rng) for _ in range(2)])
        z = ndimage.map_coordinates(z, place, order=1, mode="nearest")
        strength = ndimage.zoom(rock, side / full, order=1).ravel()
        spacing, area = cell * full / side, np.empty((side, side))
        for _ in range(3 if side == full else 12):
            rough = z + spacing * 0.05 * smooth_noise(z.shape, 1.2, rng)
            _balance(rough.reshape(-1), strength, rng.uniform(0.3, 1, z.size), spacing, area)
            z = 0.5 * z + 0.5 * ndimage.gaussian_filter(rough, 0.7)
    # Large rivers widen their floors.
    floor = (12 * ndimage.gaussian_filter((area > 4e6).astype(float), 4)).clip(0, 1)
    z += floor * (ndimage.gaussian_filter(ndimage.minimum_filter(z, 9), 2) - z)
    z += 600 + cell * (0.02 * smooth_noise(z.shape, 1, rng) + 0.1 * smooth_noise(z.shape, 4, rng))
    inner = np.s_[margin:-margin, margin:-margin]
    return z[inner].astype(np.float32), area[inner]
