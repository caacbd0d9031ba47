"""Small dense quadratic programs over the simplex, which may be very badly conditioned."""

import numpy as np
from scipy.linalg import blas, lapack

from kdecore._utils.validation import Array

_RIDGE = 1e-13


def cholesky(matrix: Array) -> Array:
    """The upper factor U of U'U = matrix + ridge, with a ridge just large enough for it to exist.

    Every caller solves for a step, so the ridge shortens the step and does not move the optimum.
    """
    for ridge in _RIDGE * 100.0 ** np.arange(9):
        shifted = matrix.copy()
        shifted.flat[:: len(matrix) + 1] *= 1 + ridge
        upper, failed = lapack.dpotrf(shifted.T, overwrite_a=True)
        if not failed:
            return upper
    raise ValueError("the kernel's autocorrelation is not positive definite; check its formula")


class QuadraticProgram:
    """The step s that minimises s'Hs - 2s'r, under linear constraints added one at a time.

    In the coordinates y = Us this is a projection, so a constraint costs one triangular solve.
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
        for _ in range(2):  # Once is not enough to keep nearly parallel normals orthogonal.
            direction -= (self._normals @ direction) @ self._normals
        length = np.linalg.norm(direction)
        if length > 0:
            self._y += direction * (gap / length**2)
            self._normals = np.vstack([self._normals, direction / length])


def better_weights(gram: Array, means: Array, weights: Array, *, whole: bool) -> Array:
    """Walk towards the w that minimises w'Gw - 2w'z, holding each at zero once it gets there.

    This is the inner loop of Lawson and Hanson, so the error never rises. If these are the `whole`
    coreset, the result sums to 1.
    """
    program = QuadraticProgram(gram, means - gram @ weights)
    if whole:
        program.constrain(np.ones(len(weights)), 1 - weights.sum())
    current, free = weights.copy(), np.ones(len(weights), dtype=bool)
    while True:
        goal = np.where(free, weights + program.step(), 0.0)
        (negative,) = np.nonzero(goal < 0)
        if len(negative) == 0:
            return goal
        shares = current[negative] / (current[negative] - goal[negative])
        first = negative[np.argmin(shares)]
        current = np.maximum(current + shares.min() * (goal - current), 0)
        free[first] = False
        program.constrain(np.eye(1, len(weights), first)[0], -weights[first])


def removal_costs(gram: Array, weights: Array) -> Array:
    """w²/(G⁻¹)_ii: the rise in squared error when one point goes and the rest are reweighted."""
    inverse, _ = lapack.dtrtri(cholesky(gram), overwrite_c=True)
    return weights**2 / np.einsum("ij,ij->i", inverse, inverse)
