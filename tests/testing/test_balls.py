"""Ball arithmetic against its naive twin, NumPy on floats."""

import math
from functools import partial

import numpy as np
import pytest
from flint import ctx
from scipy import special

from kdecore.testing.balls import Ball, as_balls
from kdecore.testing.balls.functions import FUNCTIONS
from kdecore.testing.confirmation import Unconfirmed, enclose

X = np.array([0.3, -1.7, 0.9])
A = np.array([[2.0, 0.3, -0.4], [0.3, 1.0, 0.1], [-0.4, 0.1, 3.0]])
B = np.array([[1.0, -2.0, 0.5], [0.25, 3.0, 0.1]])


def assert_agrees(function, *arguments):
    with ctx.workprec(128):
        balls = np.asarray(function(*(as_balls(a, exact=True) for a in arguments)), dtype=object)
    expected = np.asarray(function(*arguments))
    assert balls.shape == expected.shape
    assert any(isinstance(ball, Ball) for ball in balls.flat)
    assert all(Ball(ball).arb.rad() < 1e-13 for ball in balls.flat)
    midpoints = [float(Ball(ball).arb) for ball in balls.flat]
    np.testing.assert_allclose(midpoints, expected.ravel(), rtol=1e-12, atol=1e-14)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_function(name):
    ufunc = getattr(np, name, None) or getattr(special, name)
    values = np.array([0.3, 0.8]) + (name == "arccosh")
    assert_agrees(ufunc, *[values, 0.6][: ufunc.nin])
    assert_agrees(ufunc, *[values[0], 0.6][: ufunc.nin])


def in_place(x):
    total = x * 0
    total += x**2
    total[0] -= 1
    return total


EXPRESSIONS = {
    "operators": lambda x: (1 - x) / 3 + 2 / x - 2**x * np.float64(0.1) + X * -x[0] + x[1] / X,
    "reductions": lambda x: [x.sum(), x.mean(), x.prod(), x.max(), np.min(x), np.var(x), x.std()],
    "cumulative": lambda x: np.cumsum(x) + np.maximum.accumulate(x) + np.diff(x, append=x[0]),
    "sorting": lambda x: np.sort(x) + np.roll(x, 1) + max(x) + np.median(x),
    "choices": lambda x: np.where(x > 0, x, 0.5) + np.clip(x, 0, 0.5) + x[x < 0].sum(),
    "products": lambda x: np.outer(x, x) @ x + B.T @ (B @ x) + np.einsum("i,i", x, x),
    "joined": lambda x: np.logaddexp(0, np.concatenate([x, [1.0]])),
    "plain array": lambda x: np.log(np.array([x[0], x[2]])),
    "zeros": lambda x: abs(x / 3 - x / 3) ** 1.5 + (x / 3 - x / 3) ** 2 + special.entr(x * 0),
    "norms": lambda x: [np.linalg.norm(x, order) for order in (None, 1, 2.5, np.inf)],
    "norm of a variable order": lambda x: np.linalg.norm(x, x[2] + 1),
    "in place": in_place,
    "whole parts": lambda x: x // 0.25 + x % 0.25 + 7 // x + 7 % x,
    "methods of a number": lambda x: abs(x[1]).sum() + x[0].max(),
}


@pytest.mark.parametrize("name", EXPRESSIONS)
def test_array_expressions(name):
    assert_agrees(EXPRESSIONS[name], X)


la = np.linalg
MATRIX_EXPRESSIONS = {
    "det": lambda a, b: [la.det(a), *la.slogdet(-a), la.slogdet(a).logabsdet],
    "inv": lambda a, b: la.inv(a) + la.matrix_power(a, 2),
    "solve": lambda a, b: la.solve(a, X) + la.solve(A, b.T)[:, 0],
    "cholesky": lambda a, b: la.cholesky(a),
    "eigvalsh": lambda a, b: la.eigvalsh(a) + la.eigvalsh(a * np.eye(3) / a),
    "singular values": lambda a, b: la.svdvals(b) + la.svd(b.T, compute_uv=False),
    "norms": lambda a, b: [la.norm(b, order) for order in (None, "fro", "nuc", 1, 2, np.inf)],
    "norms of rows": lambda a, b: la.norm(b, axis=1) + b.max(axis=1) + np.trace(a) + b.max(),
}


@pytest.mark.parametrize("name", MATRIX_EXPRESSIONS)
def test_linear_algebra(name):
    assert_agrees(MATRIX_EXPRESSIONS[name], A, B)


@pytest.mark.parametrize(
    ("claim", "reason"),
    [
        (lambda x: (math.log(x), 0), "converts a number to a float"),
        (lambda x: (np.array([x], dtype=float), 0), "converts a number to a float"),
        (lambda x: (special.j0(x), 0), "no j0"),
        (lambda x: (x if x / 3 * 3 > x else 0, 0), "too close to tell apart"),
        (lambda x: (1 / (x - x), 0), "undefined"),
        (lambda x: (len(range(x / 3)), x), "may not be whole"),
        (lambda x: (2.0, 1.0), "both sides in floating point"),
    ],
)
def test_what_would_lose_the_guarantee_is_refused(claim, reason):
    with pytest.raises(Unconfirmed, match=reason):
        enclose(partial(claim, 2.0))
