"""The named rules, each brought from a line to any number of dimensions."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from itertools import starmap

import numpy as np

from kdecore._utils.validation import Array
from kdecore.density.bandwidth.auto import Cloud, Shape, automatic
from kdecore.density.bandwidth.auto.mixture import normal_factor
from kdecore.density.bandwidth.sample import Sample


def silverman(sample: Sample) -> Array:
    """R's `bw.nrd0`, in standard deviations."""
    spreads = (min(1.0, axis.interquartile_range / 1.34) or 1.0 for axis in sample.axes())
    return _from_marginals((0.9 * spread * sample.size**-0.2 for spread in spreads), sample)


def fitted(rule: str, sample: Sample) -> Array:
    """A rule that looks at the density's shape, for the Gaussian, in standard deviations."""
    # Imported here because they load scipy.optimize, which the default does without.
    from kdecore.density.bandwidth import cross_validation, lepski, plug_in

    in_space = {"cv": cross_validation.in_space, "lepski": lepski.in_space}
    if rule in in_space and sample.dim > 1:
        if sample.periods is not None:
            raise ValueError(
                f"in several dimensions, the rule {rule!r} is not offered with a periodic axis; "
                "use 'sj' or 'isj'"
            )
        return in_space[rule](sample)
    if rule == "sj":
        pairs = zip(sample.axes(), _pilot_spreads(sample), strict=True)
        return _from_marginals(starmap(plug_in.sheather_jones, pairs), sample)
    on_a_line = {
        "isj": plug_in.improved_sheather_jones,
        "cv": cross_validation.on_a_line,
        "lepski": lepski.on_a_line,
    }
    return _from_marginals(map(on_a_line[rule], sample.axes()), sample)


def _pilot_spreads(sample: Sample) -> Array:
    """The most spread that Sheather and Jones's pilots may assume, in standard deviations.

    Modes all around a circle are nothing like a normal, so there the default rule sets it.
    """
    if sample.periods is None:
        return np.ones(sample.dim)
    circled = np.ptp(sample.points, axis=0) > sample.periods / 2
    widths, _ = automatic(Cloud.of(replace(sample, growth=1.0)), Shape.DIAGONAL)
    return np.where(circled, widths / normal_factor(sample.size, sample.dim) / sample.deviations, 1)


def _from_marginals(factors: Iterable[float], sample: Sample) -> Array:
    """Each marginal's own bandwidth, moved from the rate n^(-1/5) to n^(-1/(d+4))."""
    return np.fromiter(factors, float) * sample.size ** (1 / 5 - 1 / (sample.dim + 4))


def warn_of_fallback(rule: str, sample: Sample, reason: Exception) -> None:
    """Say that the bandwidth is not the named rule's, unless ties have left it no choice."""
    columns = [sample.ties(axis) for axis in range(sample.dim)]
    if not (sample.has_point_masses or any(ties and ties.step for ties in columns)):
        message = f"the rule {rule!r} finds no bandwidth: {reason}; using 'auto' instead"
        warnings.warn(message, stacklevel=2)


def scott_covariance(sample: Sample) -> Array:
    """The sample covariance times n^(-2/(d+4)), as in SciPy's `gaussian_kde`."""
    scatter = np.atleast_2d(np.cov(sample.standardised.T, aweights=sample.shares, ddof=0))
    correlation = scatter / np.sqrt(np.outer(np.diag(scatter), np.diag(scatter)))
    spectrum, directions = np.linalg.eigh(correlation)
    # Rounding leaves an exact dependence with an eigenvalue near 1e-16, of either sign.
    if spectrum[0] < 1e-13 * spectrum[-1]:
        involved = np.flatnonzero(np.abs(directions[:, 0]) > 1e-6).tolist()
        raise ValueError(
            f"the points are collinear ({' and '.join(map(sample.column_name, involved))} are "
            "linearly dependent), so their covariance is singular; leave a column out, or use "
            "a bandwidth for each axis in place of a covariance"
        )
    widths = sample.deviations * sample.size ** (-1 / (sample.dim + 4))
    if not (widths.min() > 1e-150 and widths.max() < 1e150):
        raise ValueError(
            "the covariance of these points is too large or too small for a float; rescale them, "
            "or use a bandwidth for each axis in place of a covariance"
        )
    return (correlation + correlation.T) / 2 * np.outer(widths, widths)
