"""The functions of numpy.linalg, and functions of a matrix, on arrays of python-flint's `arb`."""

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from flint import acb, acb_mat, arb, arb_mat

from kdecore.testing.balls.functions import absolute, power

_ROOT_STEPS = 70
"""Enough for eigenvalues from 1e-35 to 1e35. With too few, the balls are only wider."""


def _matrix(a: Any) -> arb_mat:
    if a.ndim != 2:
        raise TypeError("ball arithmetic takes one matrix at a time")
    return arb_mat(a.tolist())


def _det(a: Any) -> arb:
    return _matrix(a).det()


class _Slogdet(NamedTuple):
    sign: arb
    logabsdet: arb


def _slogdet(a: Any) -> _Slogdet:
    determinant = _det(a)
    return _Slogdet(determinant.sgn(), abs(determinant).log())


def _solve(a: Any, b: Any) -> Any:
    solution = _matrix(a).solve(_matrix(b.reshape(len(b), -1)))
    return np.array(solution.entries()).reshape(b.shape)


def _inv(a: Any) -> Any:
    return np.array(_matrix(a).inv().tolist())


def _cholesky(a: Any) -> Any:
    factor = np.full(a.shape, arb(0))
    for j in range(len(a)):
        column = a[j:, j] - factor[j:] @ factor[j]
        if not column[0] > 0:
            raise np.linalg.LinAlgError("the matrix is not positive definite")
        factor[j:, j] = column / column[0].sqrt()
    return factor


def _eigvalsh(a: Any) -> Any:
    """Like NumPy's, this reads the lower triangle. The balls are disjoint or the same."""
    symmetric = np.where(np.tri(len(a), dtype=bool), a, a.T)
    values = [value.real for value in _matrix(symmetric).eig(multiple=True)]
    return np.array(sorted(values, key=arb.mid))


def _svdvals(a: Any) -> Any:
    gram = a.T @ a if a.shape[0] >= a.shape[1] else a @ a.T
    return np.array([value.nonnegative_part().sqrt() for value in _eigvalsh(gram)[::-1]])


def _svd(a: Any, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    if compute_uv:
        raise TypeError("ball arithmetic has singular values, but no singular vectors")
    return _svdvals(a)


def _vector_norm(x: Any, order: Any) -> arb:
    exponent = arb(getattr(order, "arb", order))
    if exponent == np.inf:
        return reduce(arb.max, map(absolute, x))
    if not exponent > 0:
        raise TypeError(f"ball arithmetic has no norm of order {order}")
    total = sum((power(absolute(entry), exponent) for entry in x), arb(0))
    return power(total.nonnegative_part(), 1 / exponent)


def _norm(x: Any, ord: Any = None, axis: int | None = None) -> Any:
    if axis is not None:
        return np.apply_along_axis(_vector_norm, axis, x, 2 if ord is None else ord)
    if ord is None or x.ndim == 1:
        return _vector_norm(x.ravel(), 2 if ord is None else ord)
    if not isinstance(ord, str):
        ord = float(getattr(ord, "arb", ord))
    if ord in (1, np.inf):
        return _vector_norm(_norm(x, 1, axis=int(ord != 1)), np.inf)
    return _vector_norm(_svdvals(x), {"nuc": 1, "fro": 2, 2: np.inf}[ord])


def expm(a: Any) -> Any:
    return np.array(_matrix(a).exp().tolist())


def logm(a: Any) -> Any:
    return _principal(acb.log, a)


def sqrtm(a: Any) -> Any:
    try:
        return _root_by_residual(a)
    except (np.linalg.LinAlgError, ZeroDivisionError):
        return _principal(acb.sqrt, a)


def _root_by_residual(a: Any) -> Any:
    """This needs a positive definite symmetric part, and allows repeated eigenvalues.

    The root Y then has one too (Kato). For any X, Y(Y − X) + (Y − X)X = A − X². So in the
    Frobenius norm ‖Y − X‖ ≤ ‖A − X²‖/μ, where μ > 0 is the least eigenvalue of (X + Xᵀ)/2.
    """
    _cholesky((a + a.T) / 2)
    root, inverse = _matrix(a).mid(), _matrix(np.eye(len(a), dtype=int))
    for _ in range(_ROOT_STEPS):  # Denman and Beavers's iteration.
        previous = root
        root = ((root + inverse.inv()) / 2).mid()
        inverse = ((inverse + previous.inv()) / 2).mid()
    x = np.array(root.tolist())
    symmetric = (x + x.T) / 2
    _cholesky(symmetric)
    error = _norm(a - x @ x) * _inv(symmetric).trace()  # The trace is at least 1/μ.
    return x + arb(0, error.upper())


def _principal(function: Callable[[acb], acb], a: Any) -> Any:
    """The root or logarithm of a matrix that is diagonal, or has simple eigenvalues."""
    if all(entry.is_zero() for entry in a[~np.eye(len(a), dtype=bool)]):
        values = [acb(entry) for entry in a.diagonal()]
        left = right = acb_mat(np.eye(len(a), dtype=int).tolist())
    else:
        values, left, right = acb_mat(_matrix(a)).eig(left=True, right=True)
    if not all(value.real > 0 for value in values):
        raise ArithmeticError("an eigenvalue may not have a positive real part")
    middle = acb_mat(len(a), len(a))
    for i, value in enumerate(values):
        middle[i, i] = function(value)
    return np.array((right * middle * left).real.tolist())


LINEAR_ALGEBRA: dict[Any, Callable[..., Any]] = {
    np.linalg.cholesky: _cholesky,
    np.linalg.det: _det,
    np.linalg.eigvalsh: _eigvalsh,
    np.linalg.inv: _inv,
    np.linalg.norm: _norm,
    np.linalg.slogdet: _slogdet,
    np.linalg.solve: _solve,
    np.linalg.svd: _svd,
    np.linalg.svdvals: _svdvals,
}
