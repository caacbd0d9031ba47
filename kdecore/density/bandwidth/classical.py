"""The named rules, each extended from one dimension to any number."""

import warnings
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from kdecore._utils.validation import Array
from kdecore.density.bandwidth.auto import Cloud, Shape, automatic
from kdecore.density.bandwidth.auto.mixture import normal_factor
from kdecore.density.bandwidth.sample import Sample

_SILVERMAN_IQR = 1.34
"""The normal's interquartile range, as Silverman and R round it."""
_SINGULAR = 1e-13
"""Rounding gives collinear columns an eigenvalue near 1e-16 of the largest, of either sign."""
_LEAST_LOADING = 1e-6
"""A column with a smaller entry in the null vector takes no part in the linear dependence."""
_LEAST_WIDTH = 1e-150
_GREATEST_WIDTH = 1e150
"""Outside these limits, a width's square may underflow or overflow."""


def silverman(sample: Sample) -> Array:
    """Return R's `bw.nrd0` for each axis, in standard deviations."""
    spreads = [axis.robust_deviation(_SILVERMAN_IQR) for axis in sample.axes()]
    widths = [0.9 * spread * sample.size**-0.2 for spread in spreads]
    return _from_marginals(widths, sample)


def data_driven(rule: str, sample: Sample) -> Array:
    """Return the Gaussian's widths by "sj", "isj", "cv" or "lepski", in standard deviations."""
    # Imported here because they load scipy.optimize, which the default does without.
    from kdecore.density.bandwidth import cross_validation, lepski, plug_in

    joint_rules = {"cv": cross_validation.in_space, "lepski": lepski.in_space}
    if rule in joint_rules and sample.dim > 1:
        if sample.periods is not None:
            raise ValueError(
                f"in several dimensions, the rule {rule!r} is not offered with a periodic axis; "
                "use 'sj' or 'isj'"
            )
        return joint_rules[rule](sample)
    if rule == "sj":
        widths = map(plug_in.sheather_jones, sample.axes(), _pilot_spreads(sample))
        return _from_marginals(widths, sample)
    marginal_rules = {
        "isj": plug_in.improved_sheather_jones,
        "cv": cross_validation.on_a_line,
        "lepski": lepski.on_a_line,
    }
    return _from_marginals(map(marginal_rules[rule], sample.axes()), sample)


def _pilot_spreads(sample: Sample) -> Array:
    """Return a limit on the spread that Sheather and Jones's pilots assume, in standard deviations.

    Data that go around a circle are nothing like a normal. There the limit is the spread of the
    normal density whose best bandwidth is the one that the default rule chooses.
    """
    if sample.periods is None:
        return np.ones(sample.dim)
    goes_around = np.ptp(sample.points, axis=0) > sample.periods / 2
    cloud = Cloud.of(replace(sample, growth=1.0))
    widths, _ = automatic(cloud, Shape.DIAGONAL)
    normal_spreads = widths / normal_factor(sample.size, sample.dim)
    return np.where(goes_around, normal_spreads / sample.deviations, 1)


def _from_marginals(widths: Iterable[float], sample: Sample) -> Array:
    """Rescale the marginals' bandwidths from the rate n^(-1/5) to the joint n^(-1/(d+4))."""
    return np.fromiter(widths, float) * sample.size ** (1 / 5 - 1 / (sample.dim + 4))


def warn_of_fallback(rule: str, sample: Sample, reason: Exception) -> None:
    """Warn that the default replaces a rule that failed, unless ties explain the failure."""
    is_rounded = any(ties.step > 0 for ties in sample.ties_by_axis().values())
    if not (is_rounded or sample.has_point_masses):
        message = f"the rule {rule!r} finds no bandwidth: {reason}; using 'auto' instead"
        warnings.warn(message, stacklevel=2)


def scott_covariance(sample: Sample) -> Array:
    """The sample covariance times n^(-2/(d+4)), as in SciPy's `gaussian_kde`."""
    scatter = np.atleast_2d(np.cov(sample.standardised.T, aweights=sample.shares, ddof=0))
    correlation = scatter / np.sqrt(np.outer(np.diag(scatter), np.diag(scatter)))
    eigenvalues, eigenvectors = np.linalg.eigh(correlation)
    if eigenvalues[0] < _SINGULAR * eigenvalues[-1]:
        null_vector = eigenvectors[:, 0]
        involved = np.flatnonzero(np.abs(null_vector) > _LEAST_LOADING).tolist()
        raise ValueError(
            f"the points are collinear ({' and '.join(map(sample.column_name, involved))} are "
            "linearly dependent), so their covariance is singular; leave a column out, or use "
            "a bandwidth for each axis in place of a covariance"
        )
    widths = sample.deviations * sample.size ** (-1 / (sample.dim + 4))
    if not (widths.min() > _LEAST_WIDTH and widths.max() < _GREATEST_WIDTH):
        raise ValueError(
            "the covariance of these points is too large or too small for a float; rescale them, "
            "or use a bandwidth for each axis in place of a covariance"
        )
    return (correlation + correlation.T) / 2 * np.outer(widths, widths)
