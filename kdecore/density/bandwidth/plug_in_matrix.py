"""The unconstrained plug-in matrix of Duong and Hazelton (2003), for the Gaussian kernel.

On sphered data it minimises the asymptotic MISE, (4π)^(-d/2) / (n √|H|) + Σ H_ab H_cd ψ_abcd / 4.
For a multi-index r, the functional ψ_r = ∫ f D^r f is estimated by Σ w_i w_j D^r φ_g(X_i - X_j).
The pilot width g for order 4 comes from order 6, and that one's from a normal reference.

The pilots are those that `Hpi` computes by default in R's ks 1.15.1, so that the two agree. Where
they differ from the least mean squared error that the paper derives, a comment says so.
"""

import math
from itertools import combinations_with_replacement, product
from typing import Any

import numpy as np
from scipy.optimize import minimize

from kdecore._summation.profiles import exp_negative
from kdecore._utils.boxes import bounding_box
from kdecore._utils.threads import blocks, thread_map, vectorised
from kdecore._utils.validation import Array, Indices, TooLargeError
from kdecore.density.bandwidth.sample import Sample

MAX_DIM = 10
_MOST_TERMS = 1e11
"""Of pair sums in over three dimensions. They take about a minute."""
_CUTOFF = 6.5
"""In pilot widths, and in their reciprocals for frequencies."""
_MOST_FREQUENCIES = 2**21
_BLOCK = 128
_TERMS_PER_PAIR, _TERMS_PER_FREQUENCY, _TERMS_PER_POINT = 30, 500, 1000


def plug_in_matrix(sample: Sample, scott: Array) -> Array:
    """The matrix in the data's units, given Scott's, which is a multiple of the covariance."""
    n, d = sample.size, sample.dim
    _refuse_if_dear(len(sample.points), d)
    root = np.linalg.cholesky(scott) * n ** (1 / (d + 4))
    points = sample.standardised @ np.linalg.inv(root / sample.deviations[:, None]).T
    # The symmetric square root, by a rotation, which spheres exactly however the scales differ.
    left, _, right = np.linalg.svd(root)
    points, root = points @ (left @ right).T, root @ (left @ right).T

    pilot = (_scalar_pilot if d > 2 else _samse_pilot)(sample, points)
    entries = np.eye(d, dtype=int)[list(product(range(d), repeat=4))].sum(axis=1)
    orders, position = np.unique(entries, axis=0, return_inverse=True)
    psi = functionals(points, sample.weights, pilot, orders)[position].reshape(d * d, d * d)
    root = root @ _least_amise(psi, n, d)
    return root @ root.T


def _refuse_if_dear(rows: int, d: int) -> None:
    if d > MAX_DIM:
        raise TooLargeError(
            f"covariance='plug-in' takes at most {MAX_DIM} columns, not {d}; use covariance='scott'"
        )
    terms = math.comb(d + 3, 4) + math.comb(d + 2, 3) + 2 * _TERMS_PER_PAIR
    if d > 3 and rows > (most := int(round(math.sqrt(2 * _MOST_TERMS / terms), -3))):
        raise TooLargeError(
            f"covariance='plug-in' sums over all pairs in {d} dimensions, so it takes at most "
            f"{most:,} rows, not {rows:,}; use covariance='scott', or find the matrix on m of the "
            f"n rows and multiply it by (m / n)^(2 / {d + 4})"
        )


def _samse_pilot(sample: Sample, points: Array) -> float:
    """In one or two dimensions, the width with the least sum of squared asymptotic biases."""
    n, d = sample.size, sample.dim

    def even(order: int) -> Indices:
        return np.array([[order]] if d == 1 else [[order - k, k] for k in range(0, order + 1, 2)])

    def width(order: int, laplacians: Array) -> float:
        own = _at_zero(even(order))
        squares, cross = (2 * order + 2 * d) * own @ own, (order + d - 2) * own @ laplacians
        return _balance(squares, cross, laplacians @ laplacians, n) ** (1 / (order + d + 2))

    spread = math.sqrt(2) * (sample.axis(0).spread if d == 1 else 1)
    normal = np.sum([_at_zero(even(6) + 2 * step) for step in np.eye(d, dtype=int)], axis=0)
    first = width(6, normal / spread ** (d + 8))
    if d == 1:
        return width(4, functionals(points, sample.weights, first, even(6)))
    # The paper has ψ60 + ψ42, ψ42 + ψ24 and ψ24 + ψ06. ks reads these other entries, which gives a
    # wider pilot, and one that depends on the order of the columns.
    p60, p51, p42 = functionals(points, sample.weights, first, np.array([[6, 0], [5, 1], [4, 2]]))
    return width(4, np.array([p60 + p51, 2 * p51, p51 + p42]))


def _scalar_pilot(sample: Sample, points: Array) -> float:
    """In more dimensions, ks's "dscalar". Its constants give a narrower pilot than the paper's."""
    n, d = sample.size, sample.dim
    cross = -4 * (d + 4) * 2 ** (-d / 2)
    first = _balance(2, cross, (d + 6) * 2.0 ** (-d - 8), n) ** (1 / (d + 8))
    halves = np.eye(d, dtype=int)[list(combinations_with_replacement(range(d), 3))].sum(axis=1)
    repeats = [6 / math.prod(map(math.factorial, half)) for half in halves]
    trace = repeats @ functionals(points, sample.weights, first, 2 * halves)
    trace *= (2 * math.pi) ** (d / 2)
    squares = 6 * d * (d + 2) * (d + 4)
    return _balance(squares, 3 * (d + 2) * trace, trace**2, n) ** (1 / (d + 6))


def _balance(a: Any, b: Any, c: Any, n: float) -> float:
    """1 / (n t), for the positive root t of a t² + b t = c."""
    return 2 * a / (n * (math.sqrt(b * b + 4 * a * c) - b))


def _at_zero(orders: Indices) -> Array:
    """Even derivatives of the standard normal density, at the origin."""
    line = [math.prod(range(-1, -order, -2)) / math.sqrt(2 * math.pi) for order in range(9)]
    return np.take(line, orders).prod(axis=1)


def _least_amise(psi: Array, n: float, d: int) -> Array:
    """A square root of the best matrix: its shape by descent, and then its size by a formula."""

    def bias_at_unit_volume(flat: Array) -> tuple[float, Array]:
        root = flat.reshape(d, d)
        matrix = (root @ root.T).ravel()
        pull = psi @ matrix
        value = math.log(pull @ matrix) - 4 / d * np.linalg.slogdet(root)[1]
        slope = 4 * pull.reshape(d, d) @ root / (pull @ matrix) - 4 / d * np.linalg.inv(root).T
        return value, slope.ravel()

    best = minimize(bias_at_unit_volume, np.eye(d).ravel(), jac=True, options={"gtol": 1e-8})
    root = best.x.reshape(d, d)
    size = (d * (4 * math.pi) ** (-d / 2) / (n * math.exp(best.fun))) ** (1 / (d + 4))
    return root * size / abs(np.linalg.det(root)) ** (1 / d)


def functionals(points: Array, weights: Array, pilot: float, orders: Indices) -> Array:
    """ψ_r for each row r of `orders`. The rows have one even sum, and at most four axes each."""
    d = points.shape[1]
    sums = _pair_sums(points / pilot, weights, orders)
    return sums / ((2 * math.pi) ** (d / 2) * pilot ** (d + orders[0].sum()))


def _pair_sums(points: Array, weights: Array, orders: Indices) -> Array:
    """Σ w_i w_j D^r exp(-|x_i - x_j|² / 2), directly, or by a transform, or in two parts."""
    n, d = points.shape
    directly = n * n / 2 * (len(orders) + _TERMS_PER_PAIR)
    if d > 3 or n <= 2 * _BLOCK:
        return _directly(points, weights, orders)
    low, high = bounding_box(points)
    periods = high - low + _CUTOFF
    frequencies = math.prod((periods * _CUTOFF / math.pi + 2).tolist())
    if frequencies <= min(_MOST_FREQUENCIES, 2**15 + 16 * n):
        if directly < _TERMS_PER_FREQUENCY * frequencies + _TERMS_PER_POINT * n:
            return _directly(points, weights, orders)
        return _by_transform(points - (low + high) / 2, weights, orders, periods)
    axis = int(np.argmax(periods))
    if periods[axis] < 5 * _CUTOFF:
        return _by_transform(points - (low + high) / 2, weights, orders, periods)
    # Cut where few points lie near. Only these make pairs across the cut.
    x, cuts = points[:, axis], low[axis] + (high - low)[axis] * np.linspace(0.25, 0.75, 5)
    cut = min(cuts, key=lambda cut: np.count_nonzero(np.abs(x - cut) < _CUTOFF))
    below, near = x < cut, np.abs(x - cut) < _CUTOFF
    added, removed = (
        sum(_pair_sums(points[rows], weights[rows], orders) for rows in parts)
        for parts in ((below, ~below, near), (near & below, near & ~below))
    )
    return np.subtract(added, removed)


def _by_transform(points: Array, weights: Array, orders: Indices, periods: Array) -> Array:
    """By Parseval's identity, from the sample's characteristic function."""
    import finufft

    d, steps = len(periods), 2 * math.pi / periods
    halves = np.ceil(_CUTOFF / steps).astype(int)
    transform = getattr(finufft, f"nufft{d}d1")
    angles, shape = (points * steps).T.copy(), tuple((2 * halves + 1).tolist())
    table = np.abs(transform(*angles, weights.astype(complex), shape, eps=1e-6, nthreads=1)) ** 2
    for half, step in zip(halves, steps, strict=True):
        omega = step * np.arange(-half, half + 1)
        powers = np.vander(omega, 7, increasing=True) * np.exp(-(omega[:, None] ** 2) / 2)
        table = np.tensordot(table, powers * step / math.sqrt(2 * math.pi), (0, 0))
    return table[tuple(orders.T)] * (-1) ** (orders[0].sum() // 2)


def _directly(points: Array, weights: Array, orders: Indices) -> Array:
    factors = np.zeros((len(orders), 4), np.intp)  # rows of a table of Hermite polynomials
    for row, order in zip(factors, orders, strict=True):
        (axes,) = np.nonzero(order)
        row[: len(axes)] = 7 * axes + order[axes]
    columns, masses = points.T.copy(), np.array(weights)
    tasks = blocks(len(points), 2 * _BLOCK)
    sums = thread_map(lambda rows: _sums(columns, masses, rows.start, rows.stop, factors), tasks)
    return sum(sums, np.zeros(len(orders)))


@vectorised
def _sums(columns: Array, weights: Array, first: int, last: int, factors: Indices) -> Array:
    """The pairs of these rows with themselves, and twice those with earlier rows."""
    d, totals = len(columns), np.zeros(len(factors))
    hermite, gauss = np.ones((7 * d, _BLOCK)), np.empty(_BLOCK)
    for i in range(first, last):
        for start in range(0, last, _BLOCK):
            count = min(_BLOCK, last - start)
            gauss[:] = 0.0
            for a in range(d):
                column, x, centre = columns[a, start:], hermite[7 * a + 1], columns[a, i]
                for j in range(count):
                    x[j] = column[j] - centre
                    gauss[j] += x[j] * x[j]
                for k in range(1, 6):
                    before, now, after = hermite[7 * a + k - 1], hermite[7 * a + k], 7 * a + k + 1
                    for j in range(count):
                        hermite[after, j] = x[j] * now[j] - k * before[j]
            share, others = weights[i] * (2.0 if start < first else 1.0), weights[start:]
            for j in range(count):
                gauss[j] = share * others[j] * exp_negative(gauss[j] / 2)
            for r in range(len(factors)):
                p, q = hermite[factors[r, 0]], hermite[factors[r, 1]]
                s, t = hermite[factors[r, 2]], hermite[factors[r, 3]]
                total = 0.0
                for j in range(count):
                    total += gauss[j] * p[j] * q[j] * s[j] * t[j]
                totals[r] += total
    return totals
