"""Means and log-log slopes, with intervals bootstrapped over replicates."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kdecore._utils.validation import Array, as_floats, as_positive

_RESAMPLES = 2000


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


def mean_of(values: Array) -> Array:
    """The mean along the last axis, without the failed replicates, which are NaN."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis=-1) / np.sum(~np.isnan(values), axis=-1)


def resampled_means(values: Array) -> Array:
    """The mean over replicates, then that of each resample. Every call resamples alike."""
    count = values.shape[-1]
    picks = np.random.default_rng(0).integers(count, size=(_RESAMPLES, count))
    return mean_of(values[..., np.vstack([np.arange(count), picks])])


def interval(resampled: Array, replicates: int) -> Estimate:
    """Percentiles, widened as Student's t is wider than the normal: replicates may be few."""
    from scipy.special import stdtrit

    value, others = float(resampled[0]), resampled[1:][~np.isnan(resampled[1:])]
    if replicates < 2 or len(others) == 0:
        return Estimate(value, math.nan, math.nan)
    widening = math.sqrt(replicates / (replicates - 1)) * stdtrit(replicates - 1, 0.975) / 1.96
    low, high = value + widening * (np.quantile(others, [0.025, 0.975]) - value)
    return Estimate(value, float(low), float(high))


def standard_error(resampled: Array, replicates: int) -> float:
    """The Monte Carlo error of the first value: the spread of the others."""
    others = resampled[1:][~np.isnan(resampled[1:])]
    if replicates < 2 or len(others) == 0:
        return math.nan
    return float(others.std() * math.sqrt(replicates / (replicates - 1)))


def resampled_slopes(x: Array, resampled: Array) -> Array:
    """The slope of each column against x on log scales, or NaN if a value is not positive."""
    from statsmodels.regression.linear_model import OLS

    logs = np.log(np.where(resampled > 0, resampled, np.nan))
    return np.reshape(OLS(logs, np.vander(np.log(x), 2)).fit().params, (2, -1))[0]


def fit_slope(x: ArrayLike, y: ArrayLike) -> Estimate:
    """The least-squares slope of log y against log x.

    Parameters
    ----------
    x : array of shape (k,)
        Positive values, such as sample sizes.
    y : array of shape (k,) or (k, replicates)
        With replicates, the fit is to their mean, without any NaN, and the interval comes from
        resampling the columns. Exact values, of shape (k,), have no interval.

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
    x, y = as_floats(x, "x"), as_floats(y, "y")
    if x.ndim != 1 or y.ndim not in (1, 2) or len(y) != len(x) or len(np.unique(x)) < 2:
        raise ValueError("a slope needs two or more distinct x, and one row of y for each")
    if not (x > 0).all() or (y <= 0).any():
        raise ValueError("x and y must be above zero, since the fit takes their logarithms")
    y = y.reshape(len(x), -1)
    return interval(resampled_slopes(x, resampled_means(y)), y.shape[1])
