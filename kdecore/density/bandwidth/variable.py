"""Abramson's bandwidth for each point."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from kdecore._summation.summation import Summation
from kdecore._utils.validation import Array, as_floats

STEPS_PER_OCTAVE = 16
"""Factors are rounded to powers of 2^(1/16). With 8 steps the risk at n = 10^4 is 13% higher."""
_FINE_STEPS_PER_OCTAVE = 32
"""Used for the user's own factors, and for samples of over `_MANY_ROWS`."""
_MANY_ROWS = 10**5
_PILOT_TOL = 1e-10
PILOT_WIDENING = 1.5
"""The pilot is oversmoothed, since its noise harms the estimate more than its bias does."""
DEFAULT_WIDENING = 1.5
"""A variable estimate has less bias, so its best global bandwidth is above a fixed one's."""


@dataclass(frozen=True, eq=False)
class Variable:
    r"""A bandwidth for each point: narrow where the data are dense, and wide in the tails.

    Parameters
    ----------
    bandwidth : float, sequence of float, str or Minimax, optional
        The global bandwidth h, or a rule for it, as in `KDE`. The default is 1.5 times that of
        "sj", or on the sphere of "cv". Silverman's rule can be far too wide a start.
    factors : array_like of shape (n,), optional
        Your own factor for each point, in place of Abramson's. These are rounded too.

    Notes
    -----
    Point i has the bandwidth :math:`\lambda_i h`, with Abramson's square-root law

    .. math:: \lambda_i = (p(X_i) / G)^{-1/2},

    where the pilot p is the estimate at the fixed bandwidth 1.5 h, and G is the geometric mean of
    its values at the points. Each factor is rounded to a power of :math:`2^{1/16}`, which moves it
    by at most 2.2%, or above 100,000 rows of :math:`2^{1/32}`. The estimate is then exactly a
    mixture of a hundred or so with fixed bandwidths, so that it is quick on any domain.
    `KDE.factors` holds the rounded factors.

    References
    ----------
    Abramson (1982), On bandwidth variation in kernel estimates: a square root law. Annals of
    Statistics 10.

    Examples
    --------
    >>> from kdecore import KDE, Variable
    >>> KDE([0, 0.1, 0.2, 0.3, 9], bandwidth=Variable(1.0)).factors.round(2)
    array([0.88, 0.88, 0.88, 0.88, 1.76])
    """

    bandwidth: Any = None
    _: KW_ONLY
    factors: Any = None


def as_variable(bandwidth: Any) -> Variable | None:
    """The argument as a `Variable`, if it is one or is text such as "variable:0.2". Else None."""
    if isinstance(bandwidth, Variable):
        return _without_tilt(bandwidth)
    if not isinstance(bandwidth, str):
        return None
    name, _, argument = bandwidth.strip().partition(":")
    if name.lower() != "variable":
        return None
    try:
        return Variable([float(number) for number in argument.split(",")])
    except ValueError:  # The argument is not a list of numbers.
        rule = argument if argument else None
        return _without_tilt(Variable(rule))


def _without_tilt(variable: Variable) -> Variable:
    """Keep "auto" from choosing a full covariance, which a variable kernel cannot have."""
    if isinstance(variable.bandwidth, str) and variable.bandwidth.strip().lower() == "auto":
        return replace(variable, bandwidth="auto:diagonal")
    return variable


def abramson_factors(pilot: Summation) -> Array:
    """The rounded factor of each of the pilot's points, by Abramson's square-root law."""
    if pilot.profile.signed:
        raise ValueError(
            "Variable needs a pilot estimate that is positive, but this kernel takes negative "
            "values; use another, such as 'gaussian'"
        )
    # The sum at a point is at least that point's own term, whatever the error of `at`.
    heights = np.maximum(pilot.at(pilot.points, _PILOT_TOL), pilot.weights)
    logs = np.log(heights)
    log_geometric_mean = np.sum(pilot.weights * logs)
    factors = np.exp((log_geometric_mean - logs) / 2)
    steps = _FINE_STEPS_PER_OCTAVE if len(factors) > _MANY_ROWS else STEPS_PER_OCTAVE
    return _rounded(factors, steps)


def as_factors(values: Any, n: int) -> Array:
    factors = as_floats(values, "factors")
    is_valid = np.isfinite(factors) & (factors > 0)
    if factors.shape != (n,) or not is_valid.all():
        raise ValueError(f"factors must be {n:,} finite numbers above zero, one for each point")
    return _rounded(factors, _FINE_STEPS_PER_OCTAVE)


def _rounded(factors: Array, steps_per_octave: int) -> Array:
    steps = np.round(np.log2(factors) * steps_per_octave)
    return np.exp2(steps / steps_per_octave)
