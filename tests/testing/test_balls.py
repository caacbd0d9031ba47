"""Ball arithmetic against its naive twin, NumPy on floats."""

import math
from functools import partial

import numpy as np
import pytest
from scipy import linalg, special, stats

from kdecore.testing.balls.functions import FUNCTIONS
from kdecore.testing.balls.numbers import Ball, ball
from kdecore.testing.confirmation import Unconfirmed, enclose, on_balls

X = np.array([0.3, -1.7, 0.9])
A = np.array([[2.0, 0.3, -0.4], [0.3, 1.0, 0.1], [-0.4, 0.1, 3.0]])
NORMAL = stats.norm(0.1, scale=3)
B = np.array([[1.0, -2.0, 0.5], [0.25, 3.0, 0.1]])


def assert_agrees(function, *arguments):
    with on_balls() as lifter:
        result = lifter.given(function)(*map(lifter.given, arguments))
        balls = np.asarray(result, dtype=object)
        arbs = [ball(entry).arb for entry in balls.flat]
    expected = np.asarray(function(*arguments), dtype=float)
    assert balls.shape == expected.shape
    assert any(isinstance(entry, Ball) for entry in balls.flat)
    assert all(arb.rad() < 1e-12 for arb in arbs)
    midpoints = [float(arb) for arb in arbs]
    np.testing.assert_allclose(midpoints, expected.ravel(), rtol=1e-12, atol=1e-14)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_function(name):
    ufunc = getattr(np, name, None) or getattr(special, name)
    values = np.array([0.3, 0.8]) + (name == "arccosh")
    assert_agrees(ufunc, *[values, 0.6, 0.2][: ufunc.nin])
    assert_agrees(ufunc, *[values[0], 0.6, 0.2][: ufunc.nin])


def in_place(x):
    total = x * 0
    total += x**2
    total[0] -= 1
    return total


def through_views(x):
    rows, square = [[], []], np.zeros((3, 3))
    for k, row in enumerate(rows):
        row.append(x[k])
    np.transpose(square)[0] = x
    np.fill_diagonal(square, 1)
    with np.errstate(divide="ignore"):
        return square @ x + rows[1][0] * square.shape[0] + square.shape[0] / square.size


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
    "through views": through_views,
    "counts of a mask": lambda x: np.cumsum(x > 0) / 3 + np.count_nonzero(x) / 7 + (x > 0) @ x,
    "whole parts": lambda x: x // 0.25 + x % 0.25 + 7 // x + 7 % x,
    "math": lambda x: [math.log(x[0], 3), math.erf(x[1]), math.hypot(*x), math.fsum(x), math.pi],
    "conversions": lambda x: [float(x[0]), int(x[1]), round(x[1]), round(x[0] * 7, 1), round(2.5)],
    "types": lambda x: (
        np.array(x, dtype=float) + (3 * x).astype(int) + np.asarray([1, 2, 3], float)
    ),
    "new arrays": lambda x: np.zeros(3) + np.ones(3) / 3 + np.full(3, x[0]) + np.eye(3)[1],
    "like": lambda x: np.zeros_like(x) + np.ones_like(x) / 3 + np.full_like(x, 0.1),
    "ranges": lambda x: np.arange(1, 4) / 7 + np.linspace(0, x[0], 3) + np.arange(0, 0.3, 0.1),
    "masks": lambda x: [(x > 0).mean(), (x > 0).sum() / 7, x[~(x > 0)][0], np.mean(x > 0) * x[0]],
    "logic": lambda x: np.where((x > 0) & (x < 0.5), x, 0) + np.any(x > 0) + ~(x[0] > 0) * x,
    "indices": lambda x: x[np.argsort(x)] + x[np.arange(3) % 2] + x[x.argmax()] + np.r_[1, x[1:]],
    "repeats": lambda x: np.repeat(x, np.array([1, 0, 2])) + np.tile(x[0], 3) + np.delete(x, 0)[0],
    "counting": lambda x: sum(v / (k + 1) for k, v in enumerate(x)) + 1 / len(x),
    "sizes": lambda x: x / x.size + 1 / x.shape[0] + 1 / np.sqrt(x.size),
    "lists": lambda x: np.mean([1, 2]) + np.prod(range(1, 5)) + np.dot([1, 2], [x[0], 0.1]),
    "trapezoid": lambda x: np.trapezoid(x) + np.average(x, weights=[1, 2, 4]) + np.polyval(x, 0.2),
    "logsumexp": lambda x: special.logsumexp(x) + special.logsumexp(x, b=x**2) + special.softmax(x),
    "counts": lambda x: special.comb(7, np.arange(3)) + special.factorial(4) * x + math.comb(5, 2),
    "normal": lambda x: [
        getattr(stats.norm, name)(x[0], 0.5, scale=2)
        for name in ("pdf", "logpdf", "cdf", "logcdf", "sf", "logsf", "ppf", "isf")
    ],
    "binomial": lambda x: [
        getattr(stats.binom, name)(np.arange(4), 7, x[0])
        for name in ("pmf", "logpmf", "cdf", "logcdf", "sf", "logsf")
    ],
    "frozen laws": lambda x: stats.norm(1, 2).cdf(x) + stats.binom(5, 0.2).sf(x) + NORMAL.sf(x),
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
    "functions": lambda a, b: linalg.expm(a) + linalg.sqrtm(a) + linalg.logm(a @ a + np.tri(3)),
    "root of a diagonal": lambda a, b: linalg.sqrtm(2 * np.eye(3)) + linalg.inv(a),
    "root with repeated eigenvalues": lambda a, b: linalg.sqrtm(np.eye(3) + np.outer(b[0], b[0])),
    "root of a skewed matrix": lambda a, b: linalg.sqrtm(np.triu(a) + 9 * np.eye(3, k=1)),
    "grids": lambda a, b: np.meshgrid(a[0], b[0])[0] * special.zeta(2) + np.finfo(float).eps,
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
        (lambda x: (stats.gamma.cdf(x, 2), 0), "cannot run on balls"),
        (lambda x: (np.float32(x), 0), "floating point"),
        (lambda x: (x * stats.gamma.cdf(1, 2), 0), "cdf computes in floating point"),
        (lambda x: (x if isinstance(x, float) else 0, 0), "type of a number"),
        (lambda x: (special.j0(x), 0), "no j0"),
        (lambda x: (x if np.sqrt(x) ** 2 > x else 0, 0), "too close to tell apart"),
        (lambda x: (1 / (x - x), 0), "undefined"),
        (lambda x: (len(range(x / 3)), x), "may not be whole"),
    ],
)
def test_what_would_lose_the_guarantee_is_refused(claim, reason):
    with pytest.raises(Unconfirmed, match=reason):
        enclose(partial(claim, 2.0))


@pytest.mark.parametrize("order", range(5))
def test_polygamma_of_each_order(order):
    assert_agrees(lambda x: special.polygamma(order, x), np.array([0.8, 2.5, 40.0]))
