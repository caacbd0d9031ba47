"""The kernel Stein discrepancy as an MMD, adapted to the target's bounds and separate modes."""

from typing import Any

import numpy as np

from kdecore._utils.cells import totals
from kdecore._utils.validation import Array, Indices
from kdecore.compression.thinning.distances import Sources
from kdecore.compression.thinning.problems import as_kernel
from kdecore.compression.thinning.scales import LENGTH, Scale, scale_of
from kdecore.compression.thinning.stein.bounds import find_bounds
from kdecore.compression.thinning.stein.modes import find_modes, settled_rows
from kdecore.compression.thinning.stein.projections import ScoredSample
from kdecore.density.arguments import normalised
from kdecore.kernels.radial import InverseMultiquadric, Radial, derivatives_at
from kdecore.methods.problem import MMDProblem

_TAPER_WIDTH = 1.0
"""The distance over which the kernel fades towards a bound, in the solvers' units."""
_SHARE_PENALTY = 8.0
"""A squared error in a mode's share is weighted by this times the kernel's diagonal near a peak."""
_PEAK_QUANTILE = 0.2
"""The diagonal grows with the score, so this quantile of it stands for a mode's peak."""
_TINY = 1e-300


def stein_problems(
    points: Array, score: Array, weights: Array, kernel: Any
) -> tuple[MMDProblem, MMDProblem]:
    """Return the problem to solve, and the problem whose MMD is the Stein discrepancy alone.

    The two differ if the target has separate modes. The rows must be distinct, and in the order in
    which they were drawn.
    """
    kernel = as_kernel(kernel, InverseMultiquadric()).stein_base()
    sample = ScoredSample(points, score)
    bounds = find_bounds(sample)
    modes = find_modes(sample)
    if modes.max() == 0:
        problem = _stein_problem(sample, weights, bounds, kernel, scale_of(points, weights, kernel))
        return problem, problem

    settled_weights = normalised(weights * settled_rows(sample, weights, modes))
    shares = totals(modes, settled_weights)
    # The kernel must resolve each mode, so its scale comes from the offsets within the modes.
    sums = np.column_stack([totals(modes, settled_weights * column) for column in points.T])
    centres = sums / shares[:, None]
    scale = scale_of(points - centres[modes], settled_weights, kernel)
    problem = _stein_problem(sample, weights, bounds, kernel, scale)
    return SharePenalisedProblem(problem, modes, shares), problem


def _stein_problem(
    sample: ScoredSample, weights: Array, bounds: Array, kernel: Radial, scale: Scale
) -> MMDProblem:
    """Scale the sample, and taper the kernel if any of the (2, d) `bounds` is finite."""
    points = sample.points
    scaled = (points - weights @ points) / scale.units
    score = sample.score * scale.units
    if np.isinf(bounds).all():
        return SteinProblem(np.hstack([scaled, score]), weights, kernel, scale.length)
    low, high = bounds
    taper, taper_slope = _taper((points - low) / scale.units, (high - points) / scale.units)
    rows = np.hstack([scaled, taper * score + taper_slope, taper])
    return BoundedSteinProblem(rows, weights, kernel, scale.length)


def _taper(from_low: Array, from_high: Array) -> tuple[Array, Array]:
    """Return a factor that is 0 at the bounds and 1 far from them, and its derivative."""
    rising = np.tanh(from_low / _TAPER_WIDTH)
    falling = np.tanh(from_high / _TAPER_WIDTH)
    rising_slope = 1 - rising**2
    falling_slope = falling**2 - 1
    derivative = (rising_slope * falling + rising * falling_slope) / _TAPER_WIDTH
    return rising * falling, derivative


class SteinProblem(MMDProblem):
    """The problem under the Stein kernel, for rows that each hold a point and then its score.

    The Stein kernel is Σ_a (∂/∂x_a + s_a(x)) (∂/∂y_a + s_a(y)) k(x, y), and its means under the
    target are zero. It is divided by its typical diagonal, and 1 is added, as `MMDProblem` asks.
    """

    empirical = False

    def __init__(self, rows: Array, weights: Array, radial: Radial, length: float) -> None:
        super().__init__(rows, weights)
        self._radial = radial
        _, slope_at_zero, _ = derivatives_at(radial, np.zeros(1))
        self._curvature = -2 * float(slope_at_zero[0]) / LENGTH**2  # ∂²k / ∂x_a ∂y_a at x = y
        self._typical_diagonal = float(np.median(self._stein_diagonal(rows)))
        self.unit = self._typical_diagonal * (LENGTH / length) ** 2

    def kernel(self, a: Array, b: Array) -> Array:
        return self._stein(a, b) / self._typical_diagonal + 1

    def diagonal(self, a: Array) -> Array:
        return self._stein_diagonal(a) / self._typical_diagonal + 1

    def means(self, targets: Array, tol: float = 1e-10) -> Array:
        return np.ones(len(targets))

    def squared_norm(self, tol: float) -> float:
        return 1.0

    def _stein(self, a: Array, b: Array) -> Array:
        x, x_score = np.hsplit(a, 2)
        y, y_score = np.hsplit(b, 2)
        dim = x.shape[1]
        squares = Sources(y, LENGTH).squared_distances(x)
        # For k = φ(q), where q is the squared distance, these are φ, φ' and q φ''.
        value, slope, q_curvature = derivatives_at(self._radial, squares)
        # The drift is (x - y)·(y_score - x_score), multiplied out.
        cross_terms = a @ np.hstack([y_score, y]).T
        drift = cross_terms - (x * x_score).sum(axis=1)[:, None] - (y * y_score).sum(axis=1)
        derivative_terms = (2 * slope * (drift - dim) - 4 * q_curvature) / LENGTH**2
        return derivative_terms + value * (x_score @ y_score.T)

    def _stein_diagonal(self, a: Array) -> Array:
        _, score = np.hsplit(a, 2)
        return (score * score + self._curvature).sum(axis=1)


class BoundedSteinProblem(SteinProblem):
    """The Stein problem with a taper h_a for each axis a, which is 0 at that axis's bounds.

    Term a of the Stein kernel is made from h_a(x) k(x, y) h_a(y). No mass then flows through a
    bound, so Stein's identity holds. Each row holds x, then the tapered score h s + h', then h.
    """

    def _stein(self, a: Array, b: Array) -> Array:
        x, x_score, x_taper = np.hsplit(a, 3)
        y, y_score, y_taper = np.hsplit(b, 3)
        squares = Sources(y, LENGTH).squared_distances(x)
        value, slope, q_curvature = derivatives_at(self._radial, squares)

        # The drift is Σ (x - y)(x_taper y_score - x_score y_taper) - x_taper y_taper over the axes,
        # multiplied out so that it is one matrix product.
        x_factors = np.hstack([x * x_taper, -x_taper, -x * x_score - x_taper, x_score])
        y_factors = np.hstack([y_score, y * y_score, y_taper, y * y_taper])
        drift = x_factors @ y_factors.T

        # Σ x_taper y_taper (x - y)² is multiplied out likewise.
        x_factors = np.hstack([x_taper * x * x, -2 * x_taper * x, x_taper])
        y_factors = np.hstack([y_taper, y_taper * y, y_taper * y * y])
        tapered_squares = x_factors @ y_factors.T
        mean_taper = np.clip(tapered_squares / (LENGTH**2 * squares + _TINY), 0, 1)

        derivative_terms = (2 * slope * drift - 4 * q_curvature * mean_taper) / LENGTH**2
        return derivative_terms + value * (x_score @ y_score.T)

    def _stein_diagonal(self, a: Array) -> Array:
        _, score, taper = np.hsplit(a, 3)
        return (score * score + self._curvature * taper * taper).sum(axis=1)


class SharePenalisedProblem(MMDProblem):
    """Another problem's squared MMD, plus a multiple of the squared errors in the modes' shares.

    Each row is a row of the `inner` problem, followed by the number of its mode.
    """

    empirical = False

    def __init__(self, inner: MMDProblem, modes: Indices, shares: Array) -> None:
        super().__init__(np.column_stack([inner.points, modes]), inner.weights)
        self._inner = inner
        self._shares = shares
        # A narrow mode has large scores, which would otherwise outweigh the error in its share.
        diagonal = inner.diagonal(inner.points)
        peaks = [np.quantile(diagonal[modes == m], _PEAK_QUANTILE) for m in range(len(shares))]
        self._penalty = _SHARE_PENALTY * float(max(peaks))

    def kernel(self, a: Array, b: Array) -> Array:
        is_same_mode = np.equal.outer(a[:, -1], b[:, -1])
        return self._inner.kernel(a[:, :-1], b[:, :-1]) + self._penalty * is_same_mode

    def diagonal(self, a: Array) -> Array:
        return self._inner.diagonal(a[:, :-1]) + self._penalty

    def means(self, targets: Array, tol: float = 1e-10) -> Array:
        modes = targets[:, -1].astype(np.intp)
        return 1 + self._penalty * self._shares[modes]

    def squared_norm(self, tol: float) -> float:
        return 1 + self._penalty * float(self._shares @ self._shares)
