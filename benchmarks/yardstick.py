"""One measure of error for every library, which shares no step with kdecore's certificate."""

import math
from functools import cached_property

import numpy as np

import kdecore
from benchmarks.workloads import Array, Indices

_STEP = 0.5  # In bandwidths. The trapezoid rule's error on these Gaussians is under 1e-16.
_REACH = 15  # In nodes. The kernel is under 1e-12 beyond.
_TILE = 16
_CHUNK = 4096


class Yardstick:
    """The relative L2 distance from a Gaussian KDE to the KDE of some of its rows.

    It is a quadrature on a lattice in one or two dimensions, and above them a sum over all pairs,
    which resolves errors down to about 1e-7.
    """

    def __init__(self, points: Array, bandwidth: float | Array) -> None:
        self._points = (points - points.min(axis=0)) / bandwidth

    def __call__(self, rows: Indices, weights: Array | None = None) -> float:
        shares = np.full(len(rows), 1 / len(rows)) if weights is None else weights / weights.sum()
        kept = self._points[rows]
        if kept.shape[1] <= 2:
            gap = self._on_lattice(kept, shares) - self._full
            return float(np.linalg.norm(gap) / np.linalg.norm(self._full))
        own = kdecore.KDE(kept, bandwidth=math.sqrt(2), weights=shares).pdf(kept, tol=0)
        squared = shares @ (own - 2 * self._means[rows]) / self._means.mean() + 1
        return math.sqrt(max(squared, 0))

    @cached_property
    def _means(self) -> Array:
        return kdecore.KDE(self._points, bandwidth=math.sqrt(2)).pdf(self._points, tol=0)

    @cached_property
    def _full(self) -> Array:
        return self._on_lattice(self._points, np.full(len(self._points), 1 / len(self._points)))

    def _on_lattice(self, points: Array, weights: Array) -> Array:
        """The kernel sum at every node. The points of one tile touch one window of nodes."""
        tiles = (points // (_STEP * _TILE)).astype(int)
        counts = (self._points.max(axis=0) // (_STEP * _TILE)).astype(int) + 1
        values = np.zeros(counts * _TILE + 2 * _REACH)
        labels = np.ravel_multi_index(tuple(tiles.T), counts)
        order = np.argsort(labels)
        cuts = np.flatnonzero(np.diff(labels[order])) + 1
        window = np.arange(_TILE + 2 * _REACH)
        for rows in np.split(order, np.union1d(cuts, np.arange(_CHUNK, len(order), _CHUNK))):
            nodes = [tile * _TILE + window for tile in tiles[rows[0]]]
            factors = [
                np.exp(-0.5 * np.subtract.outer((axis - _REACH) * _STEP, x) ** 2)
                for axis, x in zip(nodes, points[rows].T, strict=True)
            ]
            if len(factors) == 1:
                values[nodes[0]] += factors[0] @ weights[rows]
            else:
                values[np.ix_(*nodes)] += (factors[0] * weights[rows]) @ factors[1].T
        return values
