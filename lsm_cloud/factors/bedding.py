"""The dip and dip direction of beds everywhere, from readings at points.

What is averaged is each bed's unit normal n, as the tensor n nᵀ, whose main axis is the mean
normal (Scheidegger 1965). Angles would make south of 350° and 10°, and plain normals would make
level beds of two near-vertical ones that lean opposite ways.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.kernel import kernel
from lsm_cloud.terrain import angles
from lsm_cloud.terrain.block import each_cell

NEIGHBOURS = 8
# Readings are weighed at every so many cells of the grid, and the tensors blended in between.
SPACING = 8
SQUARINGS = 8


@dataclass(frozen=True)
class Readings:
    """The places of field readings, and the six distinct parts of the tensor at each."""

    places: KDTree
    tensors: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray, y: np.ndarray, dip: np.ndarray, direction: np.ndarray) -> Self:
        """Take readings in degrees, in any order. Those at one place are pooled."""
        order = np.lexsort((direction, dip))
        dip, direction = np.radians(dip[order]), np.radians(direction[order])
        normal = np.array([np.sin(dip) * np.sin(direction), np.sin(dip) * np.cos(direction)])
        normal = np.vstack([normal, np.cos(dip)])
        places, index = np.unique(np.column_stack([x, y])[order], axis=0, return_inverse=True)
        parts = [normal[i] * normal[j] for i, j in zip(*np.triu_indices(3), strict=True)]
        pooled = np.array([np.bincount(index.ravel(), part) for part in parts])
        return cls(KDTree(places), pooled / np.bincount(index.ravel()))

    def attitude(self, grid: Grid, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """The dip and dip direction at each cell, in degrees."""
        top, left = window.row // SPACING, window.col // SPACING
        rows = np.arange(top, (window.row + window.height - 1) // SPACING + 2)
        cols = np.arange(left, (window.col + window.width - 1) // SPACING + 2)
        nodes = self._tensors_at(*np.meshgrid(*grid.centres(rows * SPACING, cols * SPACING)))
        across = np.arange(window.width) + window.col % SPACING
        node, share = across // SPACING, (across % SPACING / SPACING).astype(np.float32)
        lines = nodes.take(node, axis=2) + np.diff(nodes, axis=2).take(node, axis=2) * share
        p, q = np.empty((2, *window.shape), np.float32)
        _gradient_of_beds(lines, window.row % SPACING, p, q)
        return each_cell(angles.slope, p, q), each_cell(angles.aspect, p, q)

    def _tensors_at(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Interpolate the tensors by inverse squared distance.

        Weights fade to 0 at the first reading left out (Franke & Nielson 1980), so that nothing
        jumps where the set of neighbours changes.
        """
        distance, index = self.places.query(np.stack([x, y], axis=-1), NEIGHBOURS + 1)
        fade = 1 / (distance[..., -1] + 1e-3)
        total, weights = np.zeros((6, *x.shape)), np.zeros(x.shape)
        for rank in range(min(NEIGHBOURS, self.places.n)):
            weight = (1 / (distance[..., rank] + 1e-6) - fade) ** 2
            total += self.tensors[:, index[..., rank]] * weight
            weights += weight
        return (total / weights).astype(np.float32)


@kernel
def _gradient_of_beds(lines: np.ndarray, first: int, p: np.ndarray, q: np.ndarray) -> None:
    """Blend the tensors of every `SPACING`th row, and find the plane across their main axis.

    Squaring a tensor again and again leaves only that axis in each of its columns.
    """
    width = p.shape[1]
    tensor = np.empty((6, width), np.float32)
    xx, xy, xz, yy, yz, zz = tensor[0], tensor[1], tensor[2], tensor[3], tensor[4], tensor[5]
    for row in range(p.shape[0]):
        line, share = (row + first) // SPACING, np.float32((row + first) % SPACING / SPACING)
        for part in range(6):
            above, below = lines[part, line], lines[part, line + 1]
            for col in range(width):
                tensor[part, col] = above[col] + (below[col] - above[col]) * share
        for _ in range(SQUARINGS):
            for col in range(width):
                a, b, c, d, e, f = xx[col], xy[col], xz[col], yy[col], yz[col], zz[col]
                norm = np.float32(1) / (a + d + f) ** 2
                xx[col], xy[col] = (a * a + b * b + c * c) * norm, (a * b + b * d + c * e) * norm
                yy[col], xz[col] = (b * b + d * d + e * e) * norm, (a * c + b * e + c * f) * norm
                zz[col], yz[col] = (c * c + e * e + f * f) * norm, (b * c + d * e + e * f) * norm
        for col in range(width):
            if zz[col] >= max(xx[col], yy[col]):
                east, north, up = xz[col], yz[col], zz[col]
            elif xx[col] >= yy[col]:
                east, north, up = xx[col], xy[col], xz[col]
            else:
                east, north, up = xy[col], yy[col], yz[col]
            # A vertical bed is given a gradient that is merely huge.
            up = up if abs(up) > 1e-9 else np.float32(1e-9)
            p[row, col], q[row, col] = -east / up, -north / up
