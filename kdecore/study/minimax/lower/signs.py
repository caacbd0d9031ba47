"""The Bayes risk of one bump's sign, from a Poisson process of intensity ``1 ± depth·bump``.

Under the loss |t - sign|^p the risk is 2^(p-1) ∫ √(dP₊ dP₋) (2 cosh(ℓ / 2ν))^-ν, where ℓ is the log
likelihood ratio and ν = p - 1. The Fourier transform of the second factor is a beta function. That
of the first is the process's Hellinger transform, which has a closed form. So Parseval's identity
turns the risk into one smooth integral over frequencies.
"""

import math
from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from kdecore._utils.validation import Array

_EVEN_GRID = np.linspace(-1, 1, 49)
_LEVELS = _EVEN_GRID * np.abs(_EVEN_GRID)
"""A bump's values are rounded to these. They crowd near zero, as products of many outlines do."""
_STEP = 0.15
"""The step of the trapezoid rule over frequencies."""
_ALLOWANCE = 1e-8
"""This covers the trapezoid rule's error, which is under 4 exp(-π / step), and rounding."""
_LEAST_NU = 0.1
"""At ν = 0 the integrand has a kink. A larger ν smooths it, and can only lower the risk."""
_MOST_POWER = 8
"""The allowance is multiplied by 2^(power - 1), so a higher power is bounded through this one."""


class Levels(NamedTuple):
    """The values that a bump takes, and the fraction of its cell on which it takes each."""

    values: Array
    shares: Array


def levels_of(axes: Iterable[Array]) -> Levels:
    """Replace a tensor spline, given by its coefficients on each axis, by a step function.

    The step function's sign is at least as easy to detect, so its Bayes risk is a lower bound. Two
    changes are made, and each gives the observer more information. Every point is labelled with
    the B-spline that produced it. Then every value is split between the two nearest `_LEVELS`.
    """
    values: Array = np.ones(1)
    shares: Any = np.ones(1)
    for coefficients in axes:
        products = np.outer(values, coefficients).ravel()
        product_shares = np.repeat(shares / len(coefficients), len(coefficients))
        below = np.searchsorted(_LEVELS[1:-1], products)
        level_gaps = np.diff(_LEVELS)[below]
        shares_above = product_shares * (products - _LEVELS[below]) / level_gaps
        shares_below = product_shares - shares_above
        totals = np.bincount(below, shares_below, minlength=len(_LEVELS))
        totals += np.bincount(below + 1, shares_above, minlength=len(_LEVELS))
        values = _LEVELS[totals > 0]
        shares = totals[totals > 0]
    return Levels(values, shares)


def bayes_risk(levels: Levels, points: float, depth: float, power: float) -> float:
    """Bound the mean of |t - sign|^power from below, for any guess t.

    The bump's height is `depth` times the base's, and `points` is the expected number of points in
    the cell without the bump.
    """
    if power > _MOST_POWER:  # By Jensen's inequality.
        return bayes_risk(levels, points, depth, _MOST_POWER) ** (power / _MOST_POWER)
    frequencies, weights, missing_weight = _trapezoid_rule(nu=max(power - 1, _LEAST_NU))

    # Each of these arrays has an entry for each level.
    heights = depth * levels.values
    expected_points = points * levels.shares
    affinities = np.sqrt(1 - heights**2)
    hellinger_distances = heights**2 / (1 + affinities)  # 1 - affinity, without cancellation.
    shared_points = expected_points * affinities
    half_log_ratios = np.arctanh(heights)

    # At each frequency, the Hellinger transform is exp(-decay + i phase).
    angles = np.outer(frequencies, half_log_ratios)
    decay_at_zero = expected_points @ hellinger_distances
    decay = decay_at_zero + 2 * np.sin(angles) ** 2 @ shared_points
    extra_points = expected_points @ heights
    phase = np.sin(2 * angles) @ shared_points - 2 * frequencies * extra_points

    integral = float(weights @ (np.exp(-decay) * np.cos(phase)))
    return 2 ** (power - 1) * max(integral - missing_weight - _ALLOWANCE, 0.0)


@cache
def _trapezoid_rule(nu: float) -> tuple[Array, Array, float]:
    """Return nodes, weights that include the beta function, and the weight beyond the last node."""
    from scipy.special import loggamma

    # The beta function decays as exp(-π ν frequency), so it is about 1e-10 at this frequency.
    highest_frequency = 2 + 7 / nu
    frequencies = np.arange(0, highest_frequency, _STEP)
    argument = nu * (0.5 + 1j * frequencies)
    log_beta = 2 * loggamma(argument).real - math.lgamma(nu)
    weights = nu * np.exp(log_beta) * _STEP / np.pi
    weights[0] /= 2
    whole_weight = 2**-nu
    return frequencies, weights, max(whole_weight - float(weights.sum()), 0.0)
