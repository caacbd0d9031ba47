"""Means and log-log slopes, with intervals from resampling the replicates.

A resampled array holds a statistic at index 0, followed by its value in each resample. All arrays
of one length are resampled alike, so values that come from the same samples stay paired.
"""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kdecore._utils.validation import Array, as_floats, as_positive

_RESAMPLES = 2000
_PICKS_AT_ONCE = 2**21
"""The most random indices to hold in memory. With more, resamples are drawn one at a time."""
_TAILS = (0.025, 0.975)
_NORMAL_QUANTILE = 1.96


class Estimate(NamedTuple):
    """A value and its 95% interval. One replicate gives no interval, and the ends are NaN.

    Parameters
    ----------
    value, low, high : float
        The point estimate, and the ends of the interval.

    Examples
    --------
    >>> from kdecore.study import fit_slope
    >>> value, low, high = fit_slope([1, 100], [[1.0, 1.1, 0.9], [0.1, 0.09, 0.11]])
    >>> low < -0.5 < high
    True
    """

    value: float
    low: float
    high: float

    def verdict(self, theory: float, tolerance: float) -> str:
        """Judge the value by an equivalence test.

        Parameters
        ----------
        theory : float
            What the value should be.
        tolerance : float
            How far from the theory still counts as equal. Fix it before the run.

        Returns
        -------
        str
            "agrees" if the whole interval is within the tolerance of the theory, "disagrees" if
            none of it is, and otherwise "undecided".

        Notes
        -----
        These are Schuirmann's two one-sided tests, each at the level 2.5%.

        Examples
        --------
        >>> from kdecore.study import Estimate
        >>> [Estimate(0.34, 0.33, 0.35).verdict(theory, 0.02) for theory in (1 / 3, 0.36, 0.4)]
        ['agrees', 'undecided', 'disagrees']
        """
        margin = as_positive(tolerance, "tolerance")
        if theory - margin <= self.low and self.high <= theory + margin:
            return "agrees"
        apart = self.high < theory - margin or self.low > theory + margin
        return "disagrees" if apart else "undecided"


def bootstrap_means(values: Array) -> Array:
    """The mean of the replicates, then each resample's mean. Any NaN makes all of them NaN."""
    count = len(values)
    if np.isnan(values).any():
        return np.full(_RESAMPLES + 1, math.nan)
    if (values == values[0]).all():
        return np.full(_RESAMPLES + 1, values.mean())
    means = np.empty(_RESAMPLES)
    if count * _RESAMPLES <= _PICKS_AT_ONCE:
        means[:] = values[_picks(count)].mean(axis=1)
    else:
        rng = np.random.default_rng(0)
        for resample in range(_RESAMPLES):
            picks = rng.integers(count, size=count)
            means[resample] = values[picks].mean()
    return np.r_[values.mean(), means]


@lru_cache(maxsize=2)
def _picks(count: int) -> Any:
    """The replicates that each resample picks, in shape (resamples, count)."""
    return np.random.default_rng(0).integers(count, size=(_RESAMPLES, count))


def jackknife_means(values: Array) -> Array:
    """The mean of the replicates on the last axis, followed by the leave-one-out means."""
    # Subtracting each value from the total would lose digits if one dwarfed the others.
    before = _sums_before(values)
    after = np.flip(_sums_before(np.flip(values, axis=-1)), axis=-1)
    others = max(values.shape[-1] - 1, 1)
    mean = values.mean(axis=-1, keepdims=True)
    return np.concatenate([mean, (before + after) / others], axis=-1)


def _sums_before(values: Array) -> Array:
    """For each entry, the sum of those before it on the last axis."""
    sums = np.zeros(values.shape)
    np.cumsum(values[..., :-1], axis=-1, out=sums[..., 1:])
    return sums


def student(replicates: int) -> float:
    """The multiple of a standard error that makes a 95% interval."""
    from scipy.special import stdtrit

    return float(stdtrit(replicates - 1, 0.975))


def interval(resampled: Array, replicates: int) -> Estimate:
    """A bootstrap's percentile interval, widened by the ratio of Student's t to the normal."""
    value = float(resampled[0])
    resamples = _finite_resamples(resampled)
    if replicates < 2 or len(resamples) == 0 or not math.isfinite(value):
        return Estimate(value, math.nan, math.nan)
    widening = _bessel_correction(replicates) * student(replicates) / _NORMAL_QUANTILE
    offsets = np.quantile(resamples, _TAILS) - value
    low, high = value + widening * offsets
    return Estimate(value, float(low), float(high))


def standard_error(resampled: Array, replicates: int) -> float:
    """The Monte Carlo error of a bootstrapped value: the spread of its resamples."""
    resamples = _finite_resamples(resampled)
    if replicates < 2 or len(resamples) == 0 or not math.isfinite(resampled[0]):
        return math.nan
    return float(resamples.std() * _bessel_correction(replicates))


def _finite_resamples(resampled: Array) -> Array:
    resamples = resampled[1:]
    return resamples[np.isfinite(resamples)]


def _bessel_correction(replicates: int) -> float:
    return math.sqrt(replicates / (replicates - 1))


def slope_weights(*groups: Array) -> Array:
    """The weights of log y in its least-squares slope on log x.

    Each argument is an array of x for a group that has its own intercept.
    """
    logs = [np.log(x) for x in groups]
    centred = np.concatenate([log_x - log_x.mean() for log_x in logs])
    return centred / (centred @ centred)


def bootstrap_slope(weights: Array, resampled: Array, replicates: int) -> tuple[Estimate, float]:
    """A slope and its standard error. `resampled` has a bootstrapped row for each weight."""
    slopes = weights @ _logs(resampled)
    return interval(slopes, replicates), standard_error(slopes, replicates)


def jackknife_slope(weights: Array, resampled: Array, replicates: int) -> tuple[Estimate, float]:
    """A slope and its standard error. `resampled` has a jackknifed row for each weight."""
    logs = _logs(resampled)
    slopes = weights @ logs
    value = float(slopes[0])
    if replicates < 2:
        return Estimate(value, math.nan, math.nan), math.nan
    se = float(slopes[1:].std() * math.sqrt(replicates - 1))
    # Student's interval is too narrow for skewed losses, most of all where a few noisy heights
    # decide the slope. This widening was fitted to cover a squared normal loss at 4 replicates.
    log_variances = logs[:, 1:].var(axis=1) * (replicates - 1)
    shares = weights**2 / (weights @ weights)
    widening = 1 + float(shares**2 @ log_variances)
    margin = student(replicates) * se * widening
    return Estimate(value, value - margin, value + margin), se


def positive_mean(values: Array) -> Estimate:
    """The mean of positive replicates, with a jackknife interval that is made on the log scale."""
    mean = values.mean()
    # A slope with one height, of weight 1, is that height's logarithm.
    log_mean, _ = jackknife_slope(np.ones(1), jackknife_means(values)[None], len(values))
    log_offsets = [log_mean.low - log_mean.value, log_mean.high - log_mean.value]
    with np.errstate(over="ignore"):
        low, high = mean * np.exp(log_offsets)
    return Estimate(float(mean), float(low), float(high))


def _logs(values: Array) -> Array:
    """The logarithms, with NaN for any value that is not finite and positive."""
    has_log = (values > 0) & np.isfinite(values)
    return np.log(np.where(has_log, values, np.nan))


def fit_slope(x: ArrayLike, y: ArrayLike) -> Estimate:
    """The least-squares slope of log y against log x.

    Parameters
    ----------
    x : array of shape (k,)
        Positive values, such as sample sizes.
    y : array of shape (k,) or (k, replicates)
        With replicates, the fit is to their mean, and the interval comes from leaving out each
        column in turn. Exact values, of shape (k,), have no interval.

    Returns
    -------
    Estimate
        The slope and its 95% interval.

    Examples
    --------
    >>> from kdecore.study import fit_slope
    >>> round(fit_slope([1, 4, 16], [1, 0.5, 0.25]).value, 6)
    -0.5
    """
    x = as_floats(x, "x")
    y = as_floats(y, "y")
    shapes_match = x.ndim == 1 and y.ndim in (1, 2) and len(y) == len(x)
    if not shapes_match or len(np.unique(x)) < 2:
        raise ValueError("a slope needs two or more distinct x, and one row of y for each")
    if not (x > 0).all() or (y <= 0).any():
        raise ValueError("x and y must be above zero, since the fit takes their logarithms")
    if not (np.isfinite(x).all() and np.isfinite(y).all()):
        raise ValueError(
            "x and y must be finite, since the trials that succeeded are no fair sample of them "
            "all; mend those that failed"
        )
    y = y.reshape(len(x), -1)
    slope, _ = jackknife_slope(slope_weights(x), jackknife_means(y), replicates=y.shape[1])
    return slope
