"""Bringing a sample's sums to their targets: by choosing among draws, and then by reweighting.

A draw's "contribution" to a sum is its weight times its term. Neither step matches the sums
exactly: each trades their errors against changes to the sample. The nearer the weights stay to
those of an unbiased sample, the better it serves for the sums that were not matched.
"""

from typing import NamedTuple

import numpy as np

from kdecore._utils.validation import Array, Indices
from kdecore.nearconvex.matrices import gram
from kdecore.nearconvex.solvers import solve_normal

_LEAST_RIDGE = 1e-5
"""A combination of the sums whose variance is below this depends on rows too rare to be drawn."""

_RIDGES_TRIED = 200
"""The number of points in the geometric grid from which the ridge is chosen."""

_REACH = 5.0
"""How many standard errors a target may be from the mean of the samples."""

_SWEEPS = 5
"""The number of times that `balanced_choice` visits each stratum."""
_MAX_NEWTON_STEPS = 40
_MAX_HALVINGS = 20
_MAX_LOG_RISE = 4.0
"""The most that one step of raking raises the logarithm of a weight."""

_LEAST_FACTOR = 1e-12
"""Keeps every weight positive."""
_CONVERGED_DECREMENT = 1e-14
"""Raking stops when the Newton decrement is below this."""


class Directions(NamedTuple):
    """Uncorrelated combinations of the sums, and the squared error that is tolerated in each."""

    basis: Array
    ridges: Array


def principal_directions(moments: Array, freedom: float) -> Directions:
    """Choose the combinations of sums to match, given the sums' matrix of second moments.

    As in ridge regression, a principal component with the eigenvalue m uses up m/(m + ridge)
    degrees of freedom. The ridge is the smallest at which they add up to no more than `freedom`.
    """
    values, vectors = np.linalg.eigh(moments)
    values = np.maximum(values, 0)
    largest_ridge = 1e3 * max(values[-1], 1)  # So large that almost no freedom is used.
    ridges = np.geomspace(_LEAST_RIDGE, largest_ridge, _RIDGES_TRIED)
    freedom_used = np.sum(values / (values + ridges[:, None]), axis=1)
    first_allowed = np.argmax(freedom_used <= freedom)
    ridge = ridges[first_allowed]
    kept = values > ridge / 100  # The others would hardly be matched at all.
    ridged_values = values[kept] + ridge
    basis = vectors[:, kept] / np.sqrt(ridged_values)
    return Directions(basis, ridges=ridge / ridged_values)


def within_reach(targets: Array, contributions: Array) -> Array:
    """Clip the targets to a few standard errors from the mean of the samples.

    A target that is farther off depends on rows that were not drawn, and meeting it would ruin the
    weights. `contributions` has shape `(strata, draws, sums)`. It is in the basis from
    `principal_directions`, in which one sample's sum has a variance of at most about 1.
    """
    draws = contributions.shape[1]
    means = contributions.mean(axis=1).sum(axis=0)
    reach = _REACH / np.sqrt(draws)
    return np.clip(targets, means - reach, means + reach)


def balanced_choice(
    rows: Indices, contributions: Array, targets: Array, rng: np.random.Generator
) -> Indices:
    """Choose one draw in each stratum, so that the chosen contributions add up to near the targets.

    `rows` has shape `(strata, draws)`, and `contributions` `(strata, draws, sums)`. Each sweep
    chooses again in every stratum, with the others held fixed. A row that spans two strata is
    chosen twice only if there is no other, since that would make the coreset smaller.
    """
    strata, draws, _ = contributions.shape
    chosen = np.zeros(strata, np.intp)
    if draws == 1:
        return chosen
    times_chosen = np.bincount(rows[:, 0], minlength=rows.max() + 1)
    half_squares = np.einsum("ijk,ijk->ij", contributions, contributions) / 2
    error = contributions[:, 0].sum(axis=0) - targets
    for _ in range(_SWEEPS):
        for stratum in rng.permutation(strata):
            options = contributions[stratum]
            option_rows = rows[stratum]
            old = chosen[stratum]
            error -= options[old]
            times_chosen[option_rows[old]] -= 1
            # |error + option|²/2, apart from a constant.
            costs = options @ error + half_squares[stratum]
            # The least used row wins, and the cost breaks ties.
            new = np.lexsort([costs, times_chosen[option_rows]])[0]
            chosen[stratum] = new
            times_chosen[option_rows[new]] += 1
            error += options[new]
    return chosen


def raking_factors(
    contributions: Array, targets: Array, ridges: Array, flexibility: Array
) -> Array:
    """Return a positive factor u for each row's weight, which brings the sums near their targets.

    With A for the contributions, u minimises

        Σ (uᵢ ln uᵢ - uᵢ)/flexibilityᵢ + Σ (uA - targets)ⱼ²/(2 ridgeⱼ).

    Unlike exact raking, this always has a solution. It is u = exp(flexibility · Aλ), and Newton's
    method on the dual problem finds the multipliers λ.
    """
    factors = np.ones(len(contributions))
    if len(targets) == 0:
        return factors
    multipliers = np.zeros(len(targets))
    for _ in range(_MAX_NEWTON_STEPS):
        gradient = factors @ contributions - targets + ridges * multipliers
        hessian = gram(contributions, flexibility * factors) + np.diag(ridges)
        step = solve_normal(hessian, gradient)
        if gradient @ step < _CONVERGED_DECREMENT:
            break
        log_fall = flexibility * (contributions @ step)
        largest_log_rise = -log_fall.min()
        length = _MAX_LOG_RISE / max(largest_log_rise, _MAX_LOG_RISE)  # At most 1.

        # Halve the step until it lowers the dual: a sum of exponentials, plus a quadratic in λ.
        linear_coefficient = (targets - ridges * multipliers) @ step
        square_coefficient = ridges @ step**2 / 2
        for _ in range(_MAX_HALVINGS):
            exponential_change = (factors / flexibility) @ np.expm1(-length * log_fall)
            quadratic_change = length * (linear_coefficient + length * square_coefficient)
            if exponential_change + quadratic_change <= 0:
                break
            length /= 2
        else:
            break  # Rounding error hides any further progress.
        factors = factors * np.exp(-length * log_fall)
        multipliers -= length * step
    return np.maximum(factors, _LEAST_FACTOR)
