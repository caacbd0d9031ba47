"""The functions of numpy.linalg, on arrays of python-flint's `arb`."""

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from flint import arb, arb_mat

from kdecore.testing.balls.functions import absolute, power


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
    if order == np.inf:
        return reduce(arb.max, map(absolute, x))
    exponent = arb(getattr(order, "arb", order))
    if not exponent > 0:
        raise TypeError(f"ball arithmetic has no norm of order {order}")
    total = sum((power(absolute(entry), exponent) for entry in x), arb(0))
    return power(total.nonnegative_part(), 1 / exponent)


def _norm(x: Any, ord: Any = None, axis: int | None = None) -> Any:
    if axis is not None:
        return np.apply_along_axis(_vector_norm, axis, x, 2 if ord is None else ord)
    if ord is None or x.ndim == 1:
        return _vector_norm(x.ravel(), 2 if ord is None else ord)
    if ord in (1, np.inf):
        return _vector_norm(_norm(x, 1, axis=int(ord != 1)), np.inf)
    return _vector_norm(_svdvals(x), {"nuc": 1, "fro": 2, 2: np.inf}[ord])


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
