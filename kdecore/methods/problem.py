"""The squared L2 error of a coreset, as the quadratic that the methods minimise."""

from functools import cached_property

import numpy as np

from kdecore._summation.binned import MERGE_SIDES, BinnedSum
from kdecore._summation.dispatch import KernelSum
from kdecore._summation.profiles import (
    GAUSSIAN,
    Packed,
    autocorrelation_of,
    exp_negative,
    profile_value,
)
from kdecore._utils.threads import blocks, vectorised
from kdecore._utils.validation import Array, check_memory
from kdecore.density.estimator import KDE
from kdecore.density.whitening import Whitening

_MERGE_ABOVE = 20_000


class MMDProblem:
    """‖g - f‖² = w'Gw - 2w'z + ‖f‖², in bandwidth units and scaled so that G_ii = 1.

    Bounds on the axes are ignored: reflection is linear, so a coreset of the unbounded estimate
    also serves the bounded one.
    """

    def __init__(self, kde: KDE) -> None:
        aligned = kde._sums.points
        self.points = Whitening(aligned, kde._sums.scale, kde.kernel.radius)(aligned)
        self.weights = np.array(kde.weights)
        self.overlap = autocorrelation_of(kde.kernel)
        n, d = self.points.shape
        self._kernel = kde.kernel
        self._approximate = self.overlap.spectrum is None and n > _MERGE_ABOVE and d in MERGE_SIDES
        self._sums: dict[float, KernelSum] = {}

    def gram(self, a: Array, b: Array | None = None) -> Array:
        """G between the rows of a and of b."""
        b = a if b is None else b
        check_memory(8 * len(a) * len(b), "the Gram matrix", "ask for a smaller coreset")
        return self._gram(a, b)

    def gram_product(self, a: Array, b: Array, weights: Array) -> Array:
        """`gram(a, b) @ weights`, a block at a time so that it stays in the processor's cache."""
        product = np.zeros((len(a), *weights.shape[1:]))
        for columns in blocks(len(b), 512):
            for rows in blocks(len(a), 256):
                product[rows] += self._gram(a[rows], b[columns]) @ weights[columns]
        return product

    def _gram(self, a: Array, b: Array) -> Array:
        matrix = np.empty((len(a), len(b)))
        _fill_gram(
            self.overlap.packed, np.array(a, float, order="C"), b.T.astype(float, "C"), matrix
        )
        return matrix

    def means(self, targets: Array, tol: float = 1e-10) -> Array:
        """z at any positions, within `tol` of its peak if the kernel is Gaussian or flat-top."""
        if self._approximate:
            return self._crowd_sum.at(targets)
        if tol not in self._sums:
            self._sums[tol] = KernelSum(
                self.overlap, self.points, self.weights, tol=tol, reused=True
            )
        return self._sums[tol].at(targets)

    @cached_property
    def _crowd_sum(self) -> BinnedSum:
        return BinnedSum(self._kernel, self.points, self.weights)


@vectorised
def _fill_gram(packed: Packed, a: Array, columns: Array, matrix: Array) -> None:
    gaussian, rate = packed[0] == GAUSSIAN, packed[1]
    for i in range(len(a)):
        row = matrix[i]
        for j in range(len(row)):
            row[j] = 0.0 if gaussian else 1.0
        for axis in range(a.shape[1]):
            column, centre = columns[axis], a[i, axis]
            if gaussian:
                for j in range(len(row)):
                    row[j] += (column[j] - centre) * (column[j] - centre)
            else:
                for j in range(len(row)):
                    row[j] *= profile_value(packed, column[j] - centre)
        if gaussian:
            for j in range(len(row)):
                row[j] = exp_negative(row[j] * rate * rate)
