"""Small dense quadratic programs over the simplex, which may be very badly conditioned."""

import numpy as np
from scipy.linalg import blas, lapack

from kdecore._utils.validation import Array

_RIDGES = 1e-13 * 100.0 ** np.arange(9)
"""The shares by which `cholesky` raises the diagonal, in the order in which it tries them."""


def cholesky(matrix: Array) -> Array:
    """The upper factor U of U'U = matrix + ridge, with a ridge just large enough for U to exist.

    Only the lower triangle of the matrix is read. Every caller solves for a step, so the ridge
    shortens the step and does not move the optimum.
    """
    for ridge in _RIDGES:
        shifted = matrix.copy()
        np.fill_diagonal(shifted, matrix.diagonal() * (1 + ridge))
        # The transpose is in Fortran order, so LAPACK can work in place.
        upper, failed = lapack.dpotrf(shifted.T, overwrite_a=True)
        if not failed:
            return upper
    raise ValueError("the kernel's autocorrelation is not positive definite; check its formula")


class QuadraticProgram:
    """The step s that minimises s'Hs - 2s'r, under linear constraints added one at a time.

    H = U'U is the `hessian` and r is the `descent`. In the coordinates y = Us the solution is a
    projection, so a constraint costs one triangular solve.
    """

    def __init__(self, hessian: Array, descent: Array) -> None:
        self._upper = cholesky(hessian)
        self._y = blas.dtrsv(self._upper, descent, trans=1)
        self._normals = np.empty((0, len(descent)))

    def step(self) -> Array:
        return blas.dtrsv(self._upper, self._y)

    def constrain(self, normal: Array, value: float) -> None:
        """Require normal·s = value."""
        direction = blas.dtrsv(self._upper, normal, trans=1)
        gap = value - direction @ self._y
        # Gram-Schmidt runs twice, since once leaves nearly parallel normals far from orthogonal.
        for _ in range(2):
            direction -= (self._normals @ direction) @ self._normals
        length = np.linalg.norm(direction)
        if length > 0:
            self._y += direction * (gap / length**2)
            self._normals = np.vstack([self._normals, direction / length])


def better_weights(gram: Array, means: Array, weights: Array, *, whole: bool) -> Array:
    """Non-negative weights w at which w'Gw - 2w'z is no higher than at `weights`.

    The weights move towards the unconstrained optimum, and each that reaches zero is held there.
    This is the inner loop of Lawson and Hanson. If the points are the `whole` coreset, and not one
    block of it, the result sums to 1.
    """
    count = len(weights)
    program = QuadraticProgram(gram, means - gram @ weights)
    if whole:
        program.constrain(np.ones(count), 1 - weights.sum())
    current = weights.copy()
    is_free = np.ones(count, dtype=bool)
    while True:
        optimum = np.where(is_free, weights + program.step(), 0.0)
        (negative,) = np.nonzero(optimum < 0)
        if len(negative) == 0:
            return optimum
        # Each of these weights reaches zero after some fraction of the way to the optimum.
        fractions = current[negative] / (current[negative] - optimum[negative])
        blocking = negative[np.argmin(fractions)]
        current = np.maximum(current + fractions.min() * (optimum - current), 0)
        is_free[blocking] = False
        unit_vector = np.zeros(count)
        unit_vector[blocking] = 1.0
        program.constrain(unit_vector, -weights[blocking])


def removal_costs(gram: Array, weights: Array) -> Array:
    """The rise in squared error, w²/(G⁻¹)_ii, when point i goes and the others are reweighted."""
    inverse_factor, _ = lapack.dtrtri(cholesky(gram), overwrite_c=True)
    # G⁻¹ = U⁻¹U⁻ᵀ, so its diagonal holds the squared lengths of the rows of U⁻¹.
    inverse_diagonal = np.einsum("ij,ij->i", inverse_factor, inverse_factor)
    return weights**2 / inverse_diagonal
