"""A convolution's integrated squared bias over a Hölder ball, by a linear program on the spectrum.

Write β = l + α, and let g be the density's derivative of order l. A shift by t changes g by at
most t^α. So if θ is the density's Fourier coefficient at the frequency ω, Parseval's identity gives

    Σ |θ|² ω^(2l) (2 - 2 cos ωt) ≤ t^(2α)    for every t.

The squared bias is Σ |θ|² ω^(2l) demand(ω), where demand(ω) = (1 - response(ω))² / ω^(2l). Take any
weighted sum of these inequalities in which 2 - 2 cos ωt, the *supply*, adds up to at least the
demand at every ω. Then its right side, the *cost*, bounds the squared bias. A linear program finds
the cheapest sum.
"""

import math
from typing import Any

import numpy as np

from kdecore._utils.threads import blocks
from kdecore._utils.validation import Array
from kdecore.study.density.estimators.linear import Factor
from kdecore.study.minimax.upper.sobolev import frequencies

_LARGEST_SHIFT = 0.5
_SHIFT_RATIO = 2**0.25
"""The shifts t are grouped into intervals whose ends grow by this factor."""
_LEAST_TOP_FREQUENCY = 64
_PROGRAM_ROWS = 1500
"""The linear program sees at most this many frequencies. All of them are checked afterwards."""
_FREQUENCIES_PER_BLOCK = 2**14
_SMALL_ANGLE = 1e-3
"""Below this angle 1 - sinc would lose digits, so its Taylor series is used."""
_EXTRA_WEIGHT = 1e-6
"""This much of every inequality is added, to meet demands that are below the solver's tolerance."""


def convolution_bias(factor: Factor, beta: float, periodic: bool) -> float:
    """Bound the integrated squared bias for a radius of 1, and a β that is not whole."""
    order = math.floor(beta)
    alpha = beta - order
    omega = frequencies(factor)[1:]  # A constant has no bias.
    top = omega[-1]
    demands = (1 - factor.response(omega, 0.0)) ** 2 / omega ** (2 * order)

    # Each inequality is averaged over an interval of t, so that 2 - 2 cos ωt has no zeros.
    ends = _ends_of_intervals(top)
    costs = _costs(ends, alpha, periodic)

    # One demand and one row of supplies stand for all the frequencies above the top.
    demand_above_top = (1 + factor.envelope(top)) ** 2 / top ** (2 * order)
    # Over an interval of length ℓ, the mean of cos ωt is at most 2 / (ωℓ).
    largest_mean_cosine = 2 / (top * np.diff(ends))
    supplies_above_top = 2 * np.maximum(1 - largest_mean_cosine, 0)

    ranks = np.geomspace(1, len(omega), _PROGRAM_ROWS).round().astype(int)
    sampled = np.unique(ranks) - 1  # Ranks count from 1, and indices from 0.
    sampled_supplies = np.vstack([_supplies(omega[sampled], ends), supplies_above_top])
    sampled_demands = np.append(demands[sampled], demand_above_top)
    weights = _cheapest_weights(costs, sampled_supplies, sampled_demands)

    # Scaling the weights until every demand is met makes the bound valid, whatever the solver did.
    scale = demand_above_top / (supplies_above_top @ weights)
    for block in blocks(len(omega), _FREQUENCIES_PER_BLOCK):
        supplied = _supplies(omega[block], ends) @ weights
        scale = max(scale, (demands[block] / supplied).max())
    return float(scale * costs @ weights)


def _ends_of_intervals(top_frequency: float) -> Array:
    """Return 0, and then a geometric sequence from about 4 / top_frequency to the largest shift."""
    smallest_shift = 4 / max(top_frequency, _LEAST_TOP_FREQUENCY)
    count = math.ceil(math.log(_LARGEST_SHIFT / smallest_shift, _SHIFT_RATIO))
    exponents = np.arange(count, -1, -1)
    return np.append(0, _LARGEST_SHIFT / _SHIFT_RATIO**exponents)


def _costs(ends: Array, alpha: float, periodic: bool) -> Array:
    """Bound the right side of each interval's inequality, which is the mean of t^(2α)."""
    exponent = 2 * alpha + 1
    costs = np.diff(ends**exponent) / np.diff(ends) / exponent
    if not periodic:
        # A shift also moves the two edges of the support, which may then overlap.
        costs *= 1 + 3 * ends[1:]
    return costs


def _supplies(omega: Array, ends: Array) -> Any:
    """Return the mean of 2 - 2 cos ωt, with a row for each ω and a column for each interval."""
    middle_angles = np.outer(omega, ends[1:] + ends[:-1]) / 2
    half_widths = np.outer(omega, np.diff(ends)) / 2
    # The mean is 2 - 2 sinc(half width) cos(middle angle). This form of it avoids cancellation.
    sinc = np.sinc(half_widths / np.pi)
    taylor_series = half_widths**2 / 6 - half_widths**4 / 120
    one_minus_sinc = np.where(half_widths < _SMALL_ANGLE, taylor_series, 1 - sinc)
    half_angle_sines = np.sin(middle_angles / 2)
    return 2 * one_minus_sinc + 4 * sinc * half_angle_sines**2


def _cheapest_weights(costs: Array, supplies: Array, demands: Array) -> Array:
    """Minimise costs @ weights subject to supplies @ weights ≥ demands, up to a common factor."""
    from scipy.optimize import linprog

    # For good scaling, the unknowns are costs × weights, and no entry or demand exceeds 1.
    supplies_per_cost = supplies / costs
    row_scales = supplies_per_cost.max(axis=1)
    matrix = supplies_per_cost / row_scales[:, None]
    scaled_demands = demands / row_scales
    scaled_demands = scaled_demands / scaled_demands.max()
    found = linprog(np.ones(len(costs)), A_ub=-matrix, b_ub=-scaled_demands)
    spending = np.maximum(found.x, 0) if found.success else np.ones(len(costs))
    return (spending + _EXTRA_WEIGHT) / costs
