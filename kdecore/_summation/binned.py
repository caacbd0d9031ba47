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

MERGE_SIDES = {1: 1 / 128, 2: 1 / 12, 3: 1 / 3}
_SPACINGS = {2: 1 / 8, 3: 1 / 3}
_DENSE = {2: 48, 3: 12}
"""A point is in a dense region if its unit cell weighs this many times its small one."""
_ORDER = 6
_LEFT_OUT = 1e-7


class BinnedSum:
    """Σ w (k * k)(t - s) in bandwidth units, with dense regions summed on a lattice.

    A lattice drops the high frequencies of a kernel with kinks. Where points are dense they cancel;
    an isolated point keeps them, by being summed directly, merged only with the others in
    its small cell.
    """

    def __init__(self, kernel: kernels.Kernel, points: Array, weights: Array) -> None:
        d, autocorrelation = points.shape[1], autocorrelation_of(kernel)
        self._spline: Spline | None = None
        if d in _DENSE and (dense := _in_dense_regions(points, weights)).any():
            profile = replace(autocorrelation, spectrum=lambda w: kernels.transform(kernel, w) ** 2)
            padding = profile.cutoff_radius(_LEFT_OUT)
            box = boxes.widened(boxes.bounding_box(points[dense]), padding)
            plan = Plan(profile, box[1] - box[0], _ORDER, _SPACINGS[d], padding, np.inf)
            if plan.nodes <= MAX_NODES:
                lattice = Lattice(plan, points[dense], weights[dense], box, np.ones(d))
                self._spline = lattice.smoothed()
                points, weights = points[~dense], weights[~dense]
        self._rest: KernelSum | None = None
        if len(points):
            merged = centroids(points, weights, MERGE_SIDES[d])
            self._rest = KernelSum(autocorrelation, *merged, tol=1e-10)

    def at(self, targets: Array) -> Array:
        sums = np.zeros(len(targets)) if self._rest is None else self._rest.at(targets)
        if self._spline is not None:
            sums += self._spline.at(np.require(targets, np.float64, ["C", "W"]))
        return sums


def _in_dense_regions(points: Array, weights: Array) -> Mask:
    d = points.shape[1]
    cells = (cell_labels(points, side)[0] for side in (MERGE_SIDES[d], 1.0))
    small, unit = (np.bincount(labels, weights)[labels] for labels in cells)
    return _DENSE[d] * small <= unit
