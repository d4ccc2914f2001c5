"""The area of applicability (Meyer and Pebesma 2021), against a bounded set of prototypes.

A cell is inside where, in standardised factors weighted by importance, it lies no further from a
training site than the training sites lay from those of the other folds.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lsm_cloud.kernel import kernel

PROTOTYPES = 100
MOST_FACTORS = 12
BLOCK = 2048


@dataclass(frozen=True)
class Space:
    """The factors that distance is measured in, and the scale of each."""

    factors: np.ndarray
    centre: np.ndarray
    scale: np.ndarray
    categorical: np.ndarray
    circular: np.ndarray

    def axes(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Coordinates (axis, cell), and each axis's cap on a squared difference.

        Codes differ by at least 1, so capping a category's axis makes all its classes equally far.
        """
        caps: list[float] = []
        axes = np.empty(
            (len(self.factors) + self.circular[self.factors].sum(), values.shape[1]), "f4"
        )
        for index in self.factors:
            row, scale, own = values[index], self.scale[index], axes[len(caps) :]
            if self.circular[index]:
                angle = row * np.float32(np.pi / 180)
                own[0], own[1] = np.sin(angle), np.cos(angle)
                np.copyto(own[:2], 0, where=np.isnan(row))
                own[:2] *= scale
                caps += [np.inf, np.inf]
            elif self.categorical[index]:
                np.multiply(row, 2, out=own[0])
                caps.append(2 * scale**2)
            else:
                np.subtract(row, self.centre[index], out=own[0])
                own[0] *= scale
                caps.append(np.inf)
        return axes, np.array(caps, np.float32)


@dataclass(frozen=True)
class Applicability:
    """Tells whether cells are like some training site."""

    space: Space
    prototypes: np.ndarray
    """(prototype, axis)."""
    limit: float
    """The greatest squared distance that counts as inside."""
    seen: dict[int, np.ndarray]
    """The classes that training met, by factor."""

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Whether each cell of float32 `values` (factor, cell) is like some training site."""
        inside = (
            _squared_distance(*self.space.axes(values), self.prototypes, self.limit) <= self.limit
        )
        for index, classes in self.seen.items():
            inside &= np.isin(values[index], classes)
        return inside


def applicability_of_samples(
    samples: pd.DataFrame,
    importance: pd.DataFrame,
    model: str,
    kinds: Mapping[str, str],
    biases: Sequence[str],
    seed: int,
) -> Applicability:
    """A model's applicability, from a study's tables and the kind of each of its factors."""
    names, kind, training = list(kinds), np.array([*kinds.values()]), samples[samples["train"]]
    loss = importance[importance["model"] == model].set_index("factor")["auc_loss"]
    # A bias is held constant, and a region without a model of its own has the pooled one.
    ignored = [*biases, "region"]
    return fit_applicability(
        training[names].to_numpy().T,
        training["fold"].to_numpy(),
        loss.drop(ignored, errors="ignore").reindex(names).to_numpy(),
        (kind == "categorical") & ~np.isin(names, ignored),
        kind == "circular",
        seed,
    )


def fit_applicability(
    values: np.ndarray,
    fold: np.ndarray,
    importance: np.ndarray,
    categorical: np.ndarray,
    circular: np.ndarray,
    seed: int,
) -> Applicability:
    """Choose prototypes from the training sites (factor, site), by their folds and importance.

    A factor of NaN importance takes no part. Where none has any, the others count equally.
    """
    weight = np.nan_to_num(importance).clip(0)
    weight = weight / weight.max() if weight.any() else np.isfinite(importance).astype(float)
    ranked = np.argsort(-weight, kind="stable")[:MOST_FACTORS]
    plain = np.nan_to_num(values.astype(float))
    deviation = np.where(categorical | circular, 1, plain.std(axis=1))
    scale = weight / np.where(deviation > 0, deviation, 1)
    centre = plain.mean(axis=1).astype("f4")
    space = Space(ranked[weight[ranked] > 0], centre, scale.astype("f4"), categorical, circular)
    axes, caps = space.axes(values)
    rng, folds = np.random.default_rng(seed), np.unique(fold)
    parts = [np.ascontiguousarray(axes[:, fold == k]) for k in folds]
    chosen = [_far_apart(part, caps, max(PROTOTYPES // len(folds), 2), rng) for part in parts]
    across = np.sqrt(
        np.concatenate(
            [
                _squared_distance(part, caps, np.concatenate(chosen[:k] + chosen[k + 1 :]))
                for k, part in enumerate(parts)
            ]
        )
    )
    lower, upper = np.quantile(across, [0.25, 0.75])
    limit = across[across <= upper + 1.5 * (upper - lower)].max()
    seen = {int(index): np.unique(values[index]) for index in np.flatnonzero(categorical)}
    limit = float(np.float32(limit**2 * (1 + 1e-6)))
    prototypes = _most_useful_first(axes, caps, np.concatenate(chosen), limit)
    return Applicability(space, prototypes, limit, seen)


def _far_apart(
    axes: np.ndarray, caps: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Draw sites with odds of their squared distance from those drawn before, as k-means++."""
    chosen = [int(rng.integers(axes.shape[1]))]
    nearest = np.full(axes.shape[1], np.inf)
    while len(chosen) < count:
        nearest = np.minimum(nearest, _squared_distance(axes, caps, axes.T[chosen[-1:]]))
        if not nearest.any():
            break
        chosen.append(rng.choice(len(nearest), p=nearest / nearest.sum()))
    return axes.T[chosen]


def _squared_distance(
    axes: np.ndarray, caps: np.ndarray, prototypes: np.ndarray, enough: float = 0.0
) -> np.ndarray:
    """The squared distance to the nearest prototype, or to any that is within `enough`."""
    out = np.empty(axes.shape[1], np.float32)
    _nearest(axes, caps, np.ascontiguousarray(prototypes), np.float32(enough), out)
    return out


def _most_useful_first(
    axes: np.ndarray, caps: np.ndarray, prototypes: np.ndarray, limit: float
) -> np.ndarray:
    """Order the prototypes so that searches end early: each is near the most sites not yet met."""
    near = np.array([_squared_distance(axes, caps, one[None]) <= limit for one in prototypes])
    order: list[int] = []
    waiting = list(range(len(prototypes)))
    while waiting:
        order.append(waiting.pop(int(near[waiting].sum(axis=1).argmax())))
        near = near[:, ~near[order[-1]]]
    return prototypes[order]


@kernel
def _nearest(
    axes: np.ndarray, caps: np.ndarray, prototypes: np.ndarray, enough: np.float32, out: np.ndarray
) -> None:
    own = np.empty((len(axes), BLOCK), np.float32)
    total, best = np.empty(BLOCK, np.float32), np.empty(BLOCK, np.float32)
    cell, left = np.empty(BLOCK, np.uint32), np.empty(BLOCK, np.uint32)
    for start in range(0, len(out), BLOCK):
        count, found = min(BLOCK, len(out) - start), out[start:]
        for a in range(len(axes)):
            row, source = own[a], axes[a, start:]
            for i in range(count):
                row[i] = source[i]
        for i in range(count):
            cell[i], best[i] = i, np.inf
        for prototype in prototypes:
            for i in range(count):
                total[i] = 0
            whole = len(axes) // 4 * 4
            for a in range(0, whole, 4):
                p, q, r, s = prototype[a], prototype[a + 1], prototype[a + 2], prototype[a + 3]
                w, x, y, z = caps[a], caps[a + 1], caps[a + 2], caps[a + 3]
                for i in range(count):
                    part = total[i] + _capped(own[a, i] - p, w) + _capped(own[a + 1, i] - q, x)
                    total[i] = part + _capped(own[a + 2, i] - r, y) + _capped(own[a + 3, i] - s, z)
            for a in range(whole, len(axes)):
                p, w = prototype[a], caps[a]
                for i in range(count):
                    total[i] += _capped(own[a, i] - p, w)
            searching = np.int32(0)
            for i in range(count):
                best[i] = total[i] if total[i] < best[i] else best[i]
                searching = np.int32(searching + (best[i] > enough))
            # Once most cells are settled, the rest close ranks so that SIMD stays full.
            if 4 * searching <= count:
                kept = np.uint64(0)
                for i in range(count):
                    found[cell[i]], left[kept] = best[i], i
                    kept += np.uint64(best[i] > enough)
                count = int(kept)
                for i in range(count):
                    cell[i], best[i] = cell[left[i]], best[left[i]]
                for row in own:
                    for i in range(count):
                        row[i] = row[left[i]]
                if not count:
                    break
        for i in range(count):
            found[cell[i]] = best[i]


@kernel(forceinline=True)
def _capped(difference: np.float32, cap: np.float32) -> np.float32:
    square = difference * difference
    return square if square < cap else cap
