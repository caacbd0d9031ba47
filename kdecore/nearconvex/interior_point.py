"""Mehrotra's interior-point method, for the piecewise linear losses: hinge, pinball and l_1.

Each residual is written as its positive part less its negative part. The two parts are slack
variables, each with a dual variable, and a row's two duals add up to its cost. Arrays of slacks or
duals have shape `(2, n)`, with the negative parts first.
"""

from typing import NamedTuple

import numpy as np

from kdecore._utils.validation import Array
from kdecore.nearconvex.matrices import gram, nonzero
from kdecore.nearconvex.solvers import LinearModel, least_squares, not_converged, solve_normal

_NEGATIVE = 0
_POSITIVE = 1

_MAX_STEPS = 500
_STEP_FRACTION = 0.995
"""A step stops this fraction of the way to the boundary, so that the variables stay positive."""
_TARGET_GAP = 1e-10
"""The iteration stops when the duality gap is this small a part of the loss."""
_ACCEPTABLE_GAP = 1e-6
"""If the steps run out first, a relative gap up to this is still accepted."""


class _Step(NamedTuple):
    """A Newton step, and the longest part of it that leaves no slack or dual negative."""

    theta: Array
    slacks: Array
    duals: Array
    length: float


def interior_point(
    model: LinearModel, signs: Array | float, goals: Array | float, costs: Array, tau: float = 1.0
) -> tuple[Array, Array]:
    """Minimise ridge·θ²/2 + Σ costᵢ max(τrᵢ, (τ - 1)rᵢ), where rᵢ = goalᵢ - signᵢ aᵢ·θ.

    Return θ and, for each row, the side of the kink that it is on: 1 where r > 0, 0 where r < 0,
    and a number between them at the kink itself.
    """
    theta = np.zeros(len(model.ridge))
    slacks = np.ones((2, len(costs)))
    duals = np.array([costs, costs]) / 2
    negligible_gap = 1e-30 * costs.sum()  # The loss itself may be zero.
    for _ in range(_MAX_STEPS):
        duality_gap = np.sum(slacks * duals)
        row_losses = tau * slacks[_POSITIVE] + (1 - tau) * slacks[_NEGATIVE]
        value = costs @ row_losses + model.ridge @ theta**2 / 2
        if duality_gap <= max(_TARGET_GAP * value, negligible_gap):
            break
        residuals = goals - signs * (model.design @ theta)
        infeasibility = residuals + slacks[_NEGATIVE] - slacks[_POSITIVE]
        residual_slopes = duals[_NEGATIVE] - (1 - tau) * costs
        gradient = model.ridge * theta - (signs * residual_slopes) @ model.design
        step = _predictor_corrector(
            model, signs, slacks, duals, infeasibility, gradient, duality_gap
        )
        length = step.length * _STEP_FRACTION
        theta += length * step.theta
        slacks += length * step.slacks
        duals += length * step.duals
    converged = duality_gap <= max(_ACCEPTABLE_GAP * value, negligible_gap)
    if not converged:
        raise not_converged()
    return theta, duals[_NEGATIVE] / duals.sum(axis=0)


def _predictor_corrector(
    model: LinearModel,
    signs: Array | float,
    slacks: Array,
    duals: Array,
    infeasibility: Array,
    gradient: Array,
    duality_gap: float,
) -> _Step:
    """Return Mehrotra's step, from two solutions of the same Newton equations."""
    ratios = slacks / duals
    row_weights = 1 / (ratios[_NEGATIVE] + ratios[_POSITIVE])
    matrix = gram(model.design, row_weights) + np.diag(model.ridge)

    def solve(slack_aim: Array) -> _Step:
        """Return the step that would change the slacks by `slack_aim` if the duals stayed fixed."""
        misfit = row_weights * (infeasibility + slack_aim[_NEGATIVE] - slack_aim[_POSITIVE])
        theta_step = solve_normal(matrix, (signs * misfit) @ model.design - gradient)
        dual_change = misfit - row_weights * signs * (model.design @ theta_step)
        dual_step = np.array([dual_change, -dual_change])
        slack_step = slack_aim - ratios * dual_step
        slack_fall = -np.min(slack_step / slacks)
        dual_fall = -np.min(dual_step / duals)
        longest_feasible = 1 / max(1, slack_fall, dual_fall)
        return _Step(theta_step, slack_step, dual_step, longest_feasible)

    # The predictor aims at a gap of zero. The better it does, the lower the corrector aims.
    predictor = solve(-slacks)
    predicted_gap = np.vdot(
        slacks + predictor.length * predictor.slacks, duals + predictor.length * predictor.duals
    )
    centring = (predicted_gap / duality_gap) ** 3
    target_product = centring * duality_gap / slacks.size
    corrector_aim = (target_product - predictor.slacks * predictor.duals) / duals - slacks
    del predictor  # Its arrays are as long as the data.
    return solve(corrector_aim)


def quantile_regression(model: LinearModel, y: Array, tau: float) -> tuple[Array, Array]:
    """Minimise the pinball loss, and return the same two arrays as `interior_point`.

    The problem is solved for the least-squares residuals, in units of their mean size.
    """
    start, residuals = least_squares(model.design, y, model.weights)
    unit = nonzero(np.average(abs(residuals), weights=model.weights))
    theta, above = interior_point(
        model, signs=1.0, goals=-residuals / unit, costs=model.weights, tau=tau
    )
    return start + unit * theta, above
