"""Minimisers for losses of a linear prediction: ridge·θ²/2 + Σ wᵢ φᵢ(aᵢ·θ).

Each works on the small normal equations, so a step costs one pass over the rows. They run close to
machine precision, since a coreset's error can be as small as 1e-9.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from kdecore._utils.validation import Array
from kdecore.nearconvex.matrices import Matrix, append_columns, dense, gram, inverse_root, nonzero

_NEWTON_STEPS = 200
_MAX_HALVINGS = 40

_CONVERGED = 1e-14
"""Newton's method stops when the decrement is this small a part of the loss."""

_NEARLY_CONVERGED = 1e-6
"""If rounding stops the descent, a decrement up to this part of the loss is still accepted."""

_KINK_SAMPLE_ROWS = 4096
"""About how many rows are read to choose the width over which a kink is smoothed."""
_TINY_PIVOT = 1e-13
"""A Cholesky pivot below this fraction of its diagonal entry shows that columns are dependent."""
_FAR_COLUMN_RANGE = 1e-2
"""A sparse column is far from zero if its range is below this fraction of its entries' size."""
_SETTLED_CHANGE = 1e-8
"""Reweighting has settled when a step changes the loss by less than this fraction."""
_LARGE_SMOOTHING = 1e-2
"""The smoothing δ of `reweighted` shrinks slowly while it is above this."""
_FINAL_SMOOTHING = 1e-6
"""Reweighting may stop early only once the smoothing δ is below this."""
_LEAST_SMOOTHING = 1e-7


class NoFitError(ValueError):
    """The loss has no minimiser on these rows, or none was reached."""


def not_converged() -> NoFitError:
    return NoFitError(
        "the fit did not converge; rescale the columns and the weights, drop columns that are "
        "nearly dependent, or make the loss's C or z less extreme"
    )


@dataclass(frozen=True)
class LinearModel:
    """A loss in the coordinates θ = (β, b + centre·β), so that offsets in the data cost no digits.

    `design` holds the rows aᵢ = (xᵢ - centre, 1), and `ridge` the penalty on each entry of θ.
    """

    design: Matrix
    centre: Array
    weights: Array
    ridge: Array
    terms: Callable[[Array], Array]
    """φ at the predictions."""
    derivatives: Callable[[Array], tuple[Array, Array]]
    """φ' and φ'' at the predictions. A kink is smoothed, so that it has a curvature."""
    smooth: bool

    def to_query(self, theta: Array) -> Array:
        coefficients = theta[:-1]
        intercept = theta[-1] - self.centre @ coefficients
        return np.append(coefficients, intercept)

    def from_query(self, query: Array) -> Array:
        coefficients = query[:-1]
        centred_intercept = query[-1] + self.centre @ coefficients
        return np.append(coefficients, centred_intercept)

    def predictions(self, theta: Array) -> Array:
        return self.design @ theta

    def value(self, theta: Array) -> float:
        terms = self.terms(self.predictions(theta))
        penalty = self.ridge @ theta**2 / 2
        return float(self.weights @ terms + penalty)

    def gradient(self, slopes: Array) -> Array:
        """Return the gradient of the loss without its penalty, given each row's slope φ'."""
        return np.ravel((self.weights * slopes) @ self.design)

    def hessian(self, curvatures: Array) -> Array:
        return gram(self.design, self.weights * curvatures) + np.diag(self.ridge)

    def slope_changes(self, curvatures: Array, step: Array) -> Array:
        """Return the first-order change in each row's slope that a step in θ causes."""
        return curvatures * self.predictions(step)


def centred_design(X: Matrix, weights: Array) -> tuple[Matrix, Array]:
    """Return the matrix [X - centre, 1], and the centre.

    Sparse rows stay sparse, so only their columns that are far from zero are centred.
    """
    design = append_columns(X, np.ones(len(weights)))
    if sparse.issparse(X):
        low = dense(X.min(axis=0)).ravel()
        high = dense(X.max(axis=0)).ravel()
        # A far column, of time stamps say, has no zero, so all of its entries are stored.
        is_far = high - low < _FAR_COLUMN_RANGE * abs(low)
        centre = np.where(is_far, low, 0.0)
        column_offsets = np.append(centre, 0.0)
        design.data -= column_offsets[design.indices]
        return design, centre
    features = design[:, :-1]
    # Subtracting a row first makes a constant column exactly zero.
    features -= X[0]
    centre = X[0] + weights @ features / weights.sum()
    # Start again from X: if the first row is an outlier, subtracting it has rounded the others.
    np.subtract(X, centre, out=features)
    return design, centre


def solve_normal(matrix: Array, right: Array) -> Array:
    """Solve a positive semi-definite system, which is singular when columns are dependent."""
    cholesky, solution, failed = lapack.dposv(matrix, right)
    if failed or _has_tiny_pivot(cholesky, matrix):
        root = inverse_root(matrix)
        return root @ (right @ root)
    return solution


def _has_tiny_pivot(cholesky: Array, matrix: Array) -> bool:
    pivots = cholesky.diagonal() ** 2
    return bool(np.any(pivots < _TINY_PIVOT * matrix.diagonal()))


class _Point(NamedTuple):
    """Coefficients, and the loss there."""

    theta: Array
    value: float


def newton(model: LinearModel, theta: Array) -> Array:
    """Return the minimiser, by Newton steps that are each halved until they lower the loss."""
    value = model.value(theta)
    for _ in range(_NEWTON_STEPS):
        step, decrement = _newton_direction(model, theta)
        if decrement <= _CONVERGED * value:
            return theta - step
        better = _backtrack(model, theta, step, value)
        if better is None:
            break
        theta, value = better
    # Rounding stops the descent early if the rows are fitted exactly, or nearly dependent.
    if decrement <= _NEARLY_CONVERGED * value or _is_rounding(model, theta, value):
        return theta
    raise not_converged()


def newton_update(model: LinearModel, theta: Array) -> Array:
    """Return θ after one Newton step, which is halved until it lowers the loss."""
    value = model.value(theta)
    step, decrement = _newton_direction(model, theta)
    if decrement <= _CONVERGED * value:
        return theta - step
    better = _backtrack(model, theta, step, value)
    return theta if better is None else better.theta


def _newton_direction(model: LinearModel, theta: Array) -> tuple[Array, float]:
    """Return the step to subtract from θ, and the decrement: twice the predicted fall in loss."""
    slopes, curvatures = model.derivatives(model.predictions(theta))
    gradient = model.gradient(slopes) + model.ridge * theta
    step = solve_normal(model.hessian(curvatures), gradient)
    return step, float(gradient @ step)


def _backtrack(model: LinearModel, theta: Array, step: Array, value: float) -> _Point | None:
    """Halve the step until it takes the loss below `value`. Return None if it never does."""
    for _ in range(_MAX_HALVINGS):
        new_value = model.value(theta - step)
        if new_value < value:
            return _Point(theta - step, new_value)
        step = step / 2
    return None


def _is_rounding(model: LinearModel, theta: Array, value: float) -> bool:
    """Return whether the loss is only rounding error: changing θ's last digits would double it."""
    magnitudes = np.maximum(abs(theta), 1e-3 * abs(theta).max())
    nudge = 1e-10 * magnitudes
    nudged_value = max(model.value(theta + nudge), model.value(theta - nudge))
    return nudged_value > 2 * value


def least_squares(design: Matrix, y: Array, weights: Array) -> tuple[Array, Array]:
    """Return the weighted least-squares fit and its residuals."""
    theta = solve_normal(gram(design, weights), (weights * y) @ design)
    return theta, design @ theta - y


def reweighted(
    refit: Callable[[Array], tuple[Array, Array]], weights: Array, z: float, steps: int = 200
) -> Array:
    """Minimise Σ wᵢ |rᵢ|^z by iteratively reweighted least squares.

    `refit(weights)` returns a least-squares fit and its residuals r. |r| is smoothed to √(r² + δ²),
    with δ shrinking from the typical residual. Below z = 1 the loss has a local minimum wherever
    enough residuals vanish, and the smoothing passes over poor ones.
    """
    best_fit, residuals = refit(weights)
    best_value = weights @ abs(residuals) ** z
    typical_residual = (best_value / weights.sum()) ** (1 / z)
    if not typical_residual > 0:
        return best_fit
    previous_value = best_value
    working_weights = weights
    smoothing = 1.0  # δ, in units of the typical residual.
    for _ in range(steps):
        smoothed_squares = (residuals / typical_residual) ** 2 + smoothing**2
        proposed = weights * smoothed_squares ** (z / 2 - 1)
        if z <= 2:
            working_weights = proposed
        else:  # The plain update overshoots, so it is damped.
            working_weights = working_weights * (proposed / working_weights) ** (1 / (z - 1))
        fit, residuals = refit(working_weights)
        value = weights @ abs(residuals) ** z
        if value < best_value:
            best_fit = fit
            best_value = value
        has_settled = abs(previous_value - value) <= _SETTLED_CHANGE * value
        if has_settled and smoothing < _FINAL_SMOOTHING:
            break
        previous_value = value
        # While δ is large it decides which minimum is reached, so it shrinks slowly.
        shrinkage = 0.8 if smoothing > _LARGE_SMOOTHING else 0.5
        smoothing = max(smoothing * shrinkage, _LEAST_SMOOTHING)
    return best_fit


def powell(value: Callable[[Array], float], start: Array) -> Array:
    """Return a local minimiser of any function, by Powell's method."""
    from scipy.optimize import minimize

    result = minimize(value, start, method="Powell")
    if not result.success:
        raise not_converged()
    return np.asarray(result.x)


def kink_width(distances: Array, weights: Array) -> float:
    """Return the width over which to smooth a kink, given each row's signed distance from it.

    A share n^(-1/4) of the rows, but at most half of them, lie within this width of the kink.
    """
    stride = max(1, len(weights) // _KINK_SAMPLE_ROWS)
    sample_distances = abs(distances[::stride])
    sample_weights = weights[::stride]
    share = min(0.5, len(weights) ** -0.25)
    width = np.quantile(sample_distances, share, weights=sample_weights, method="inverted_cdf")
    # The quantile is zero if many rows sit exactly on the kink.
    least_width = 1e-3 * np.average(sample_distances, weights=sample_weights)
    return nonzero(float(max(width, least_width)))
