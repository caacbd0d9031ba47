"""Minimisers for losses of a linear prediction: ridge·θ²/2 + Σ wᵢ φᵢ(aᵢ·θ).

Each works on the small normal equations, so a step costs one pass over the rows. They run close to
machine precision, since a coreset's error can be as small as 1e-9.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from kdecore._utils.validation import Array
from kdecore.nearconvex.matrices import Matrix, append_columns, dense, gram, inverse_root

_NEWTON_STEPS = 200


class NoFitError(ValueError):
    """The loss has no minimiser on these rows, or none was reached."""


def not_converged() -> NoFitError:
    return NoFitError(
        "the fit did not converge; rescale the columns and the weights, drop columns that are "
        "nearly dependent, or make the loss's C or z less extreme"
    )


@dataclass(frozen=True)
class LinearModel:
    """A loss in the coordinates θ = (β, b + centre·β), where offsets in the data do no harm."""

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
        return np.append(theta[:-1], theta[-1] - self.centre @ theta[:-1])

    def from_query(self, query: Array) -> Array:
        return np.append(query[:-1], query[-1] + self.centre @ query[:-1])

    def predictions(self, theta: Array) -> Array:
        return self.design @ theta

    def value(self, theta: Array) -> float:
        return float(self.weights @ self.terms(self.predictions(theta)) + self.ridge @ theta**2 / 2)

    def gradient(self, slopes: Array) -> Array:
        """That of the rows' part of the loss, without the penalty."""
        return np.ravel((self.weights * slopes) @ self.design)

    def hessian(self, curvatures: Array) -> Array:
        return gram(self.design, self.weights * curvatures) + np.diag(self.ridge)

    def slope_changes(self, curvatures: Array, step: Array) -> Array:
        """What a step in θ does to the slopes, to first order."""
        return curvatures * self.predictions(step)


def centred_design(X: Matrix, weights: Array) -> tuple[Matrix, Array]:
    """[X - centre, 1] and the centre. Sparse rows stay sparse: only far columns are centred."""
    design = append_columns(X, np.ones(len(weights)))
    if sparse.issparse(X):
        low, high = dense(X.min(axis=0)).ravel(), dense(X.max(axis=0)).ravel()
        # Such a column, of time stamps say, has no zero, so all of its entries are stored.
        centre = np.where(high - low < 1e-2 * abs(low), low, 0.0)
        design.data -= np.append(centre, 0.0)[design.indices]
        return design, centre
    features = design[:, :-1]
    # Subtracting a row first makes a constant column exactly zero.
    features -= X[0]
    centre = X[0] + weights @ features / weights.sum()
    np.subtract(X, centre, out=features)  # Afresh, since a far first row rounds the others.
    return design, centre


def solve_normal(matrix: Array, right: Array) -> Array:
    """Solve a positive semi-definite system, which is singular when columns are dependent."""
    factor, solution, failed = lapack.dposv(matrix, right)
    if failed or (factor.diagonal() ** 2 < 1e-13 * matrix.diagonal()).any():
        root = inverse_root(matrix)
        return root @ (right @ root)
    return solution


def newton(model: LinearModel, theta: Array) -> Array:
    """The minimiser, by Newton steps that are each halved until they lower the loss."""
    value = model.value(theta)
    for _ in range(_NEWTON_STEPS):
        step, decrement = _newton_direction(model, theta)
        if decrement <= 1e-14 * value:
            return theta - step
        if (better := _backtrack(model, theta, step, value)) is None:
            break
        theta, value = better
    # Rounding stops the descent early if the rows are fitted exactly, or nearly dependent.
    if decrement <= 1e-6 * value or _is_rounding(model, theta, value):
        return theta
    raise not_converged()


def newton_update(model: LinearModel, theta: Array) -> Array:
    """One of those steps."""
    value = model.value(theta)
    step, decrement = _newton_direction(model, theta)
    if decrement <= 1e-14 * value:
        return theta - step
    better = _backtrack(model, theta, step, value)
    return theta if better is None else better[0]


def _newton_direction(model: LinearModel, theta: Array) -> tuple[Array, float]:
    """The step to subtract, and twice the fall in the loss that it promises."""
    slopes, curvatures = model.derivatives(model.predictions(theta))
    gradient = model.gradient(slopes) + model.ridge * theta
    step = solve_normal(model.hessian(curvatures), gradient)
    return step, float(gradient @ step)


def _backtrack(
    model: LinearModel, theta: Array, step: Array, value: float
) -> tuple[Array, float] | None:
    for _ in range(40):
        if (lower := model.value(theta - step)) < value:
            return theta - step, lower
        step = step / 2
    return None


def _is_rounding(model: LinearModel, theta: Array, value: float) -> bool:
    """Whether the last digits of θ move the loss as much as is left of it."""
    nudge = 1e-10 * np.maximum(abs(theta), 1e-3 * abs(theta).max())
    return max(model.value(theta + nudge), model.value(theta - nudge)) > 2 * value


def interior_point(
    model: LinearModel, signs: Array | float, goals: Array | float, costs: Array, tau: float = 1.0
) -> tuple[Array, Array]:
    """Minimise ridge·θ²/2 + Σ costᵢ max(τrᵢ, (τ - 1)rᵢ), where rᵢ = goalᵢ - signᵢ aᵢ·θ.

    This is Mehrotra's predictor and corrector. Each r is a shortfall less a surplus, and each of
    those has a multiplier. The two add up to the row's cost. Besides θ it gives the surplus's share
    of that cost, which is 1 where r > 0, 0 where r < 0, and between them at the kink.
    """
    design, theta = model.design, np.zeros(len(model.ridge))
    slacks, duals = np.ones((2, len(costs))), np.array([costs, costs]) / 2
    for _ in range(500):
        infeasible = goals - signs * (design @ theta) + slacks[0] - slacks[1]
        gradient = model.ridge * theta - (signs * (duals[0] - (1 - tau) * costs)) @ design
        gaps, ratios = slacks * duals, slacks / duals
        gap = gaps.sum()
        value = costs @ (tau * slacks[1] + (1 - tau) * slacks[0]) + model.ridge @ theta**2 / 2
        if gap <= max(1e-10 * value, 1e-30 * costs.sum()):
            break
        scaling = 1 / (ratios[0] + ratios[1])
        matrix, wanted = gram(design, scaling) + np.diag(model.ridge), -slacks
        for predicting in (True, False):
            residual = scaling * (infeasible + wanted[0] - wanted[1])
            step = solve_normal(matrix, (signs * residual) @ design - gradient)
            change = residual - scaling * signs * (design @ step)
            dual_step = np.array([change, -change])
            slack_step = wanted - ratios * dual_step
            length = 1 / max(1, -(slack_step / slacks).min(), -(dual_step / duals).min())
            if predicting:
                reached = np.vdot(slacks + length * slack_step, duals + length * dual_step)
                target = (reached / gap) ** 3 * gap / gaps.size
                wanted = (target - slack_step * dual_step) / duals - slacks
        length *= 0.995
        theta += length * step
        slacks += length * slack_step
        duals += length * dual_step
    if not gap <= max(1e-6 * value, 1e-30 * costs.sum()):
        raise not_converged()
    return theta, duals[0] / duals.sum(axis=0)


def least_squares(design: Matrix, y: Array, weights: Array) -> tuple[Array, Array]:
    """The fit and its residuals."""
    theta = solve_normal(gram(design, weights), (weights * y) @ design)
    return theta, design @ theta - y


def quantile_regression(model: LinearModel, y: Array, tau: float) -> tuple[Array, Array]:
    """`interior_point` for a pinball loss, from the least-squares fit and in units of its error."""
    start, residuals = least_squares(model.design, y, model.weights)
    unit = np.average(abs(residuals), weights=model.weights) or 1.0
    theta, shares = interior_point(model, 1.0, -residuals / unit, model.weights, tau)
    return start + unit * theta, shares


def reweighted(
    refit: Callable[[Array], tuple[Array, Array]], weights: Array, z: float, steps: int = 200
) -> Array:
    """Lower Σ wᵢ |rᵢ|^z by reweighted least squares; `refit(weights)` gives a fit and its r.

    |r| is smoothed to √(r² + δ²), with δ shrinking from the typical residual. Below z = 1 the loss
    has a local minimum wherever enough residuals vanish, and the smoothing passes over poor ones.
    """
    best, residuals = refit(weights)
    lowest = previous = weights @ abs(residuals) ** z
    typical = (lowest / weights.sum()) ** (1 / z)
    smoothing, working = 1.0, weights
    for _ in range(steps if typical > 0 else 0):
        proposed = weights * ((residuals / typical) ** 2 + smoothing**2) ** (z / 2 - 1)
        # Above z = 2 the plain update overshoots.
        working = proposed if z <= 2 else working * (proposed / working) ** (1 / (z - 1))
        fit, residuals = refit(working)
        value = weights @ abs(residuals) ** z
        if value < lowest:
            best, lowest = fit, value
        if abs(previous - value) <= 1e-8 * value and smoothing < 1e-6:
            break
        previous, smoothing = value, max(smoothing * (0.8 if smoothing > 1e-2 else 0.5), 1e-7)
    return best


def powell(value: Callable[[Array], float], start: Array) -> Array:
    """A local minimum of any function."""
    from scipy.optimize import minimize

    result = minimize(value, start, method="Powell")
    if not result.success:
        raise not_converged()
    return np.asarray(result.x)


def kink_width(distances: Array, weights: Array) -> float:
    """How widely to smooth a kink: far enough to reach a share of the rows that shrinks with n."""
    every = slice(None, None, max(1, len(weights) // 4096))
    share = min(0.5, len(weights) ** -0.25)
    sizes = abs(distances[every])
    width = np.quantile(sizes, share, weights=weights[every], method="inverted_cdf")
    return float(max(width, 1e-3 * np.average(sizes, weights=weights[every]))) or 1.0
