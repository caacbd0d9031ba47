"""The functions of numpy.linalg, and functions of a matrix, on arrays of python-flint's `arb`."""

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from flint import acb, acb_mat, arb, arb_mat

from kdecore.testing.balls.functions import absolute, power

_ROOT_STEPS = 70
"""These suffice for eigenvalues from 1e-35 to 1e35. With too few, the balls are only wider."""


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
    columns = b.reshape(len(b), -1)
    solution = _matrix(a).solve(_matrix(columns))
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


def _require_positive_definite(a: Any) -> None:
    """Raise `LinAlgError` unless the symmetric matrix is surely positive definite."""
    _cholesky(a)


def _eigvalsh(a: Any) -> Any:
    """Return the eigenvalues in order. Like NumPy's, this reads only the lower triangle."""
    symmetric = np.where(np.tri(len(a), dtype=bool), a, a.T)
    values = [value.real for value in _matrix(symmetric).eig(multiple=True)]
    # Any two of the balls are disjoint or identical, so their midpoints give the order.
    return np.array(sorted(values, key=arb.mid))


def _svdvals(a: Any) -> Any:
    gram = a.T @ a if a.shape[0] >= a.shape[1] else a @ a.T
    squares = _eigvalsh(gram)[::-1]
    return np.array([square.nonnegative_part().sqrt() for square in squares])


def _svd(a: Any, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    if compute_uv:
        raise TypeError("ball arithmetic has singular values, but no singular vectors")
    return _svdvals(a)


def _order_as_number(order: Any) -> Any:
    """Return a norm's order as an `arb` if it is a `Ball`, and otherwise as it is."""
    return getattr(order, "arb", order)


def _vector_norm(x: Any, order: Any) -> arb:
    exponent = arb(_order_as_number(order))
    if exponent == np.inf:
        return reduce(arb.max, map(absolute, x))
    if not exponent > 0:
        raise TypeError(f"ball arithmetic has no norm of order {order}")
    total = sum((power(absolute(entry), exponent) for entry in x), arb(0))
    return power(total.nonnegative_part(), 1 / exponent)


def _norm(x: Any, ord: Any = None, axis: int | None = None) -> Any:
    vector_order = 2 if ord is None else ord
    if axis is not None:
        return np.apply_along_axis(_vector_norm, axis, x, vector_order)
    if ord is None or x.ndim == 1:
        return _vector_norm(x.ravel(), vector_order)
    if not isinstance(ord, str):
        ord = float(_order_as_number(ord))
    if ord == 1:
        column_sums = _norm(x, 1, axis=0)
        return _vector_norm(column_sums, np.inf)
    if ord == np.inf:
        row_sums = _norm(x, 1, axis=1)
        return _vector_norm(row_sums, np.inf)
    # The other matrix norms are vector norms of the singular values.
    schatten_orders = {"nuc": 1, "fro": 2, 2: np.inf}
    return _vector_norm(_svdvals(x), schatten_orders[ord])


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
    """Approximate the square root Y of A by a matrix X, and bound the error by the residual.

    A may have repeated eigenvalues, but its symmetric part must be positive definite. Then so is
    that of Y (Kato). Also Y(Y − X) + (Y − X)X = A − X². So in the Frobenius norm
    ‖Y − X‖ ≤ ‖A − X²‖/μ, where μ > 0 is the least eigenvalue of (X + Xᵀ)/2.
    """
    _require_positive_definite((a + a.T) / 2)
    root = _matrix(a).mid()
    inverse = _matrix(np.eye(len(a), dtype=int))
    for _ in range(_ROOT_STEPS):  # Denman and Beavers's iteration.
        previous = root
        root = ((root + inverse.inv()) / 2).mid()
        inverse = ((inverse + previous.inv()) / 2).mid()
    x = np.array(root.tolist())
    symmetric = (x + x.T) / 2
    _require_positive_definite(symmetric)
    error = _norm(a - x @ x) * _inv(symmetric).trace()  # The trace is at least 1/μ.
    return x + arb(0, error.upper())


def _principal(function: Callable[[acb], acb], a: Any) -> Any:
    """The principal root or logarithm of a matrix that is diagonal or has distinct eigenvalues."""
    off_diagonal = a[~np.eye(len(a), dtype=bool)]
    if all(entry.is_zero() for entry in off_diagonal):
        values = [acb(entry) for entry in a.diagonal()]
        left = right = acb_mat(np.eye(len(a), dtype=int).tolist())
    else:
        values, left, right = acb_mat(_matrix(a)).eig(left=True, right=True)
    if not all(value.real > 0 for value in values):
        raise ArithmeticError("an eigenvalue may not have a positive real part")
    diagonal = acb_mat(len(a), len(a))
    for i, value in enumerate(values):
        diagonal[i, i] = function(value)
    return np.array((right * diagonal * left).real.tolist())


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
