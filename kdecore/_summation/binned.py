"""A binned approximation of kernel means, for kernels that have no Fourier engine.

These only steer a method's choices. No reported error depends on them.
"""

from dataclasses import replace

import numpy as np

from kdecore import kernels
from kdecore._summation.dispatch import KernelSum
from kdecore._summation.fft import MAX_NODES, Lattice, Plan, Spline
from kdecore._summation.profiles import autocorrelation_of
from kdecore._utils import boxes
from kdecore._utils.cells import cell_labels, centroids
from kdecore._utils.validation import Array, Mask

# These tables are by dimension, and lengths are in bandwidths.
MERGE_SIDES = {1: 1 / 128, 2: 1 / 12, 3: 1 / 3}
"""The side of the small cells in which points are merged."""
_LATTICE_SPACINGS = {2: 1 / 8, 3: 1 / 3}
_DENSE_RATIOS = {2: 48, 3: 12}
"""A point is in a dense region if (weight of its unit cell) / (weight of its small cell) ≥ this."""

_SPLINE_ORDER = 6
_TAIL_TOL = 1e-7


class BinnedSum:
    """Σ w (k * k)(t - s) in bandwidth units, with dense regions summed on a lattice.

    A lattice drops the high frequencies of a kernel with kinks. Those cancel where points are
    dense, but not around an isolated point. So isolated points are summed directly, after being
    merged with any others in their small cells.
    """

    def __init__(self, kernel: kernels.Kernel, points: Array, weights: Array) -> None:
        dim = points.shape[1]
        self._dense: Spline | None = None
        if dim in _DENSE_RATIOS:
            is_dense = _in_dense_regions(points, weights)
            self._dense = _on_lattice(kernel, points[is_dense], weights[is_dense])
            if self._dense is not None:
                points = points[~is_dense]
                weights = weights[~is_dense]
        self._isolated: KernelSum | None = None
        if len(points):
            merged, masses = centroids(points, weights, MERGE_SIDES[dim])
            self._isolated = KernelSum(autocorrelation_of(kernel), merged, masses, tol=1e-10)

    def at(self, targets: Array) -> Array:
        sums = np.zeros(len(targets))
        if self._isolated is not None:
            sums += self._isolated.at(targets)
        if self._dense is not None:
            sums += self._dense.at(np.require(targets, np.float64, ["C", "W"]))
        return sums


def _on_lattice(kernel: kernels.Kernel, points: Array, weights: Array) -> Spline | None:
    """The sum as a spline, or None if there are no points or the lattice would be too large."""
    n, dim = points.shape
    if n == 0:
        return None

    def spectrum(omega: Array) -> Array:
        return kernels.transform(kernel, omega) ** 2

    profile = replace(autocorrelation_of(kernel), spectrum=spectrum)
    padding = profile.cutoff_radius(_TAIL_TOL)
    box = boxes.widened(boxes.bounding_box(points), padding)
    plan = Plan(
        profile, box[1] - box[0], _SPLINE_ORDER, _LATTICE_SPACINGS[dim], padding, accuracy=np.inf
    )
    if plan.nodes > MAX_NODES:
        return None
    return Lattice(plan, points, weights, box, scale=np.ones(dim)).smoothed()


def _in_dense_regions(points: Array, weights: Array) -> Mask:
    dim = points.shape[1]
    small_cell_weights = _cell_weights(points, weights, MERGE_SIDES[dim])
    return _DENSE_RATIOS[dim] * small_cell_weights <= _cell_weights(points, weights, 1.0)


def _cell_weights(points: Array, weights: Array, side: float) -> Array:
    """For each point, the total weight of its cell."""
    labels, _ = cell_labels(points, side)
    return np.bincount(labels, weights)[labels].astype(float, copy=False)
