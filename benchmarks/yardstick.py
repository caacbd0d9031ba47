"""One measure of error for every library, which shares no step with kdecore's certificate."""

import math
from functools import cached_property

import numpy as np

import kdecore
from benchmarks.workloads import Array

_STEP = 0.5  # In bandwidths. The trapezoid rule's error on these Gaussians is under 1e-16.
_REACH = 15  # In nodes. The kernel is under 1e-12 beyond.
_TILE = 16
_CHUNK = 512
_NODES_PER_ROW = 16


class Yardstick:
    """The relative L2 distance from a Gaussian KDE to that of other points within its box.

    It is a quadrature on a lattice if that has few nodes beside the rows. Otherwise it is a sum
    over all pairs, which resolves errors down to about 1e-7.
    """

    def __init__(self, points: Array, bandwidth: float | Array) -> None:
        self._origin, self._bandwidth = points.min(axis=0), bandwidth
        self._points = (points - self._origin) / bandwidth
        self._tiles = (self._points.max(axis=0) // (_STEP * _TILE)).astype(int) + 1
        self._shape = (self._tiles * _TILE + 2 * _REACH).tolist()

    def __call__(self, points: Array, weights: Array | None = None) -> float:
        shares = np.ones(len(points)) if weights is None else weights
        shares, kept = shares / shares.sum(), (points - self._origin) / self._bandwidth
        if math.prod(self._shape) <= _NODES_PER_ROW * len(self._points):
            gap = self._on_lattice(kept, shares) - self._full
            return float(np.linalg.norm(gap) / np.linalg.norm(self._full))
        own = kdecore.KDE(kept, bandwidth=math.sqrt(2), weights=shares).pdf(kept, tol=0)
        squared = shares @ (own - 2 * self._smoothed.pdf(kept, tol=0)) / self._squared_norm + 1
        return math.sqrt(max(squared, 0))

    @cached_property
    def _smoothed(self) -> kdecore.KDE:
        return kdecore.KDE(self._points, bandwidth=math.sqrt(2))

    @cached_property
    def _squared_norm(self) -> float:
        return float(self._smoothed.pdf(self._points, tol=0).mean())

    @cached_property
    def _full(self) -> Array:
        return self._on_lattice(self._points, np.full(len(self._points), 1 / len(self._points)))

    def _on_lattice(self, points: Array, weights: Array) -> Array:
        """The kernel sum at every node. The points of one tile touch one window of nodes."""
        tiles = np.clip(points // (_STEP * _TILE), 0, self._tiles - 1).astype(int)
        values, labels = np.zeros(self._shape), np.ravel_multi_index(tuple(tiles.T), self._tiles)
        order = np.argsort(labels)
        cuts = np.flatnonzero(np.diff(labels[order])) + 1
        window = np.arange(_TILE + 2 * _REACH)
        for rows in np.split(order, np.union1d(cuts, np.arange(_CHUNK, len(order), _CHUNK))):
            nodes = [tile * _TILE + window for tile in tiles[rows[0]]]
            *first, last = (
                np.exp(-0.5 * np.subtract.outer((axis - _REACH) * _STEP, x) ** 2)
                for axis, x in zip(nodes, points[rows].T, strict=True)
            )
            products = weights[rows]
            for factor in first:
                products = products[..., None, :] * factor
            values[np.ix_(*nodes)] += np.tensordot(products, last, (-1, -1))
        return values
