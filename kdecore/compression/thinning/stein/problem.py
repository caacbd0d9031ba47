"""The kernel Stein discrepancy as an MMD, mended at the target's bounds and between its modes."""

from typing import Any

import numpy as np

from kdecore._utils.cells import totals
from kdecore._utils.validation import Array, Indices
from kdecore.compression.thinning.distances import SquaredDistances
from kdecore.compression.thinning.problems import LENGTH, as_kernel, units
from kdecore.compression.thinning.stein.bounds import find_bounds
from kdecore.compression.thinning.stein.modes import find_modes, settled_rows
from kdecore.compression.thinning.stein.projections import ScoredSample
from kdecore.density.arguments import normalised
from kdecore.kernels.radial import InverseMultiquadric, Radial
from kdecore.methods.problem import MMDProblem

_TAPER = 1.0
"""The distance over which the kernel fades towards a bound, in the solvers' units."""
_PENALTY = 8.0
"""On the squared error in a share, as a multiple of the kernel's diagonal near a mode's peak."""


def stein_problems(
    points: Array, score: Array, weights: Array, kernel: Any
) -> tuple[MMDProblem, MMDProblem]:
    """The problem to solve, and the one whose MMD is the Stein discrepancy alone.

    The rows are distinct, and in the order in which they were drawn.
    """
    kernel = as_kernel(kernel, InverseMultiquadric())
    if not isinstance(kernel, Radial):
        raise ValueError(
            "a Stein kernel needs the derivatives of its base kernel, which a function does not "
            "give; with score=, use a kernel from kdecore.kernels"
        )
    sample = ScoredSample(points, score)
    bounds = find_bounds(sample)
    labels = find_modes(sample)
    if not labels.any():
        problem = _stein_problem(sample, weights, bounds, kernel, *units(points, weights, kernel))
        return problem, problem
    settled = normalised(weights * settled_rows(sample, weights, labels))
    shares = totals(labels, settled)
    # The kernel must resolve each mode, however far they are from one another and from the start.
    sums = np.column_stack([totals(labels, settled * column) for column in points.T])
    offsets = points - (sums / shares[:, None])[labels]
    problem = _stein_problem(sample, weights, bounds, kernel, *units(offsets, settled, kernel))
    return SharesKept(problem, labels, shares), problem


def _stein_problem(
    sample: ScoredSample, weights: Array, bounds: Array, kernel: Radial, unit: Array, length: float
) -> MMDProblem:
    points, score = sample.points, sample.score * unit
    scaled = (points - weights @ points) / unit
    if np.isinf(bounds).all():
        return SteinProblem(np.hstack([scaled, score]), weights, kernel, length)
    taper, slope = _taper((points - bounds[0]) / unit, (bounds[1] - points) / unit)
    rows = np.hstack([scaled, taper * score + slope, taper])
    return BoundedSteinProblem(rows, weights, kernel, length)


def _taper(above: Array, below: Array) -> tuple[Array, Array]:
    """For each entry, a factor that is 0 at its axis's bounds and 1 far from them; its slope."""
    low, high = np.tanh(above / _TAPER), np.tanh(below / _TAPER)
    return low * high, ((1 - low**2) * high - low * (1 - high**2)) / _TAPER


class SteinProblem(MMDProblem):
    """Each row is a point and its score. The target density has kernel means of zero.

    The Stein kernel is Σ_a (∂/∂x_a + s_a(x)) (∂/∂y_a + s_a(y)) k(x, y). It is scaled to a typical
    diagonal of 1, and 1 is added.
    """

    empirical = False

    def __init__(self, rows: Array, weights: Array, radial: Radial, length: float) -> None:
        super().__init__(rows, weights)
        self._radial = radial
        self._curvature = -2 * float(radial._derivatives(np.zeros(1))[1][0]) / LENGTH**2
        self._typical = float(np.median(self._stein_diagonal(rows)))
        self.unit = self._typical * (LENGTH / length) ** 2

    def kernel(self, a: Array, b: Array) -> Array:
        return self._stein(a, b) / self._typical + 1

    def diagonal(self, a: Array) -> Array:
        return self._stein_diagonal(a) / self._typical + 1

    def means(self, targets: Array, tol: float = 1e-10) -> Array:
        return np.ones(len(targets))

    def squared_norm(self, tol: float) -> float:
        return 1.0

    def _stein(self, a: Array, b: Array) -> Array:
        (x, s), (y, t) = np.hsplit(a, 2), np.hsplit(b, 2)
        value, slope, bend = self._radial._derivatives(SquaredDistances(y, LENGTH)(x))
        # (x - y)·(t - s), for every pair
        drift = a @ np.hstack([t, y]).T - (x * s).sum(axis=1)[:, None] - (y * t).sum(axis=1)
        return (2 * slope * (drift - x.shape[1]) - 4 * bend) / LENGTH**2 + value * (s @ t.T)

    def _stein_diagonal(self, a: Array) -> Array:
        _, s = np.hsplit(a, 2)
        return (s * s + self._curvature).sum(axis=1)


class BoundedSteinProblem(SteinProblem):
    """Term a of the Stein kernel is made from h_a(x) k(x, y) h_a(y), where h_a is 0 at a's bounds.

    No mass then flows through a bound, so the identity holds. Each row is x, then h s + h', then h.
    """

    def _stein(self, a: Array, b: Array) -> Array:
        (x, s, h), (y, t, g) = np.hsplit(a, 3), np.hsplit(b, 3)
        squares = SquaredDistances(y, LENGTH)(x)
        value, slope, bend = self._radial._derivatives(squares)
        # Σ (x - y)(h t - s g) - h g, for every pair
        drift = np.hstack([x * h, -h, -x * s - h, s]) @ np.hstack([t, y * t, g, y * g]).T
        # The mean of h g over the axes, weighted by (x - y)²
        tapered = np.hstack([h * x * x, -2 * h * x, h]) @ np.hstack([g, g * y, g * y * y]).T
        mean_taper = np.clip(tapered / (LENGTH**2 * squares + 1e-300), 0, 1)
        return (2 * slope * drift - 4 * bend * mean_taper) / LENGTH**2 + value * (s @ t.T)

    def _stein_diagonal(self, a: Array) -> Array:
        _, s, h = np.hsplit(a, 3)
        return (s * s + self._curvature * h * h).sum(axis=1)


class SharesKept(MMDProblem):
    """A problem's squared MMD, plus a multiple of the squared errors in the modes' shares.

    Each row ends with the number of its mode.
    """

    empirical = False

    def __init__(self, inner: MMDProblem, labels: Indices, shares: Array) -> None:
        super().__init__(np.column_stack([inner.points, labels]), inner.weights)
        self._inner = inner
        self._shares = shares
        # A narrow mode has large scores, which would otherwise outweigh the error in its share.
        diagonal = inner.diagonal(inner.points)
        typical = max(np.quantile(diagonal[labels == mode], 0.2) for mode in range(len(shares)))
        self._penalty = _PENALTY * float(typical)

    def kernel(self, a: Array, b: Array) -> Array:
        return self._inner.kernel(a[:, :-1], b[:, :-1]) + self._penalty * (a[:, -1:] == b[:, -1])

    def diagonal(self, a: Array) -> Array:
        return self._inner.diagonal(a[:, :-1]) + self._penalty

    def means(self, targets: Array, tol: float = 1e-10) -> Array:
        return 1 + self._penalty * self._shares[targets[:, -1].astype(np.intp)]

    def squared_norm(self, tol: float) -> float:
        return 1 + self._penalty * float(self._shares @ self._shares)
