"""The functions of numpy.linalg that have formulas, on arrays of traced numbers."""

from collections.abc import Callable
from typing import Any

import numpy as np
from flint import arb

from kdecore.testing.balls.linalg import LINEAR_ALGEBRA
from kdecore.testing.balls.numbers import Inexact, as_balls, ball

_MOST_ROWS = 5


def _minor(a: Any, row: int, column: int) -> Any:
    return np.delete(np.delete(a, row, axis=0), column, axis=1)


def _det(a: Any) -> Any:
    """Expand by cofactors, since elimination would divide by entries that may be 0."""
    if a.ndim != 2 or a.shape[0] != a.shape[1] or len(a) > _MOST_ROWS:
        raise Inexact(f"only one square matrix of up to {_MOST_ROWS} rows has a formula")
    if len(a) == 0:
        return ball(1)
    return sum((-1) ** j * a[0, j] * _det(_minor(a, 0, j)) for j in range(len(a)))


def _inv(a: Any) -> Any:
    adjugate = []
    for i in range(len(a)):
        cofactors = [(-1) ** (i + j) * _det(_minor(a, j, i)) for j in range(len(a))]
        adjugate.append(cofactors)
    return as_balls(adjugate) / _det(a)


def _norm(x: Any, ord: Any = None, axis: Any = None) -> Any:
    if ord is None or (isinstance(ord, str) and ord == "fro"):
        return np.sqrt(np.sum(x**2, axis=axis))
    if x.ndim > 1 and not isinstance(axis, int):
        raise Inexact("only the Frobenius norm of a matrix has a formula")
    order = ball(ord)
    if isinstance(order.value, arb) and order.value == np.inf:
        return np.max(abs(x), axis=axis)
    if not ord > 0:
        raise Inexact("only a norm of positive order has a formula")
    is_even = order.fraction is not None and ord % 2 == 0
    bases = x if is_even else abs(x)
    return np.sum(bases**ord, axis=axis) ** (1 / order)


ON_FORMULAS: dict[Any, Callable[..., Any]] = {
    LINEAR_ALGEBRA[np.linalg.det]: _det,
    LINEAR_ALGEBRA[np.linalg.inv]: _inv,
    LINEAR_ALGEBRA[np.linalg.norm]: _norm,
    LINEAR_ALGEBRA[np.linalg.solve]: lambda a, b: _inv(a) @ b,
}
"""For each function of `balls.linalg` that has one, the version that takes formulas."""
