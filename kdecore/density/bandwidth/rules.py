"""Rules that choose a bandwidth from the data."""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from kdecore._utils.frames import in_axis_order
from kdecore._utils.validation import Array, as_positive, look_up
from kdecore.density.bandwidth.matrices import Bandwidth, as_diagonal, as_full
from kdecore.density.bandwidth.sample import Axis, NoBandwidthError, Sample
from kdecore.kernels import FlatTop, Kernel


@dataclass(frozen=True)
class Minimax:
    r"""The bandwidth with the minimax rate for densities of Hölder smoothness `beta`.

    Parameters
    ----------
    beta : float
        The smoothness. ``Minimax(2)`` is Scott's rule. Above 2, only a kernel of higher order,
        such as the flat-top, attains the rate.
    constant : float, default 1
        The factor c below.

    Notes
    -----
    On an axis with standard deviation s, the bandwidth is :math:`c\, s\, n^{-1/(2\beta + d)}`.

    References
    ----------
    Turner, Liu and Rigollet (2021), A statistical perspective on coreset density estimation.

    Examples
    --------
    >>> from kdecore import KDE, Minimax
    >>> KDE([0, 1, 2, 4, 8], bandwidth=Minimax(1, constant=0.5)).bandwidth.round(3)
    array([0.925])
    """

    beta: float
    _: KW_ONLY
    constant: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "beta", as_positive(self.beta, "beta"))
        object.__setattr__(self, "constant", as_positive(self.constant, "constant"))


def as_bandwidth(
    bandwidth: Any,
    covariance: Any,
    points: Array,
    weights: Array | None,
    *,
    counts: bool,
    kernel: Kernel,
    names: Sequence[str] | None,
    periods: Array | None = None,
) -> Bandwidth:
    """What the `bandwidth=` and `covariance=` arguments describe. Weights must be positive."""
    n, d = points.shape
    bandwidth, covariance = in_axis_order(bandwidth, names), in_axis_order(covariance, names)
    if bandwidth is not None and covariance is not None:
        raise ValueError("give either bandwidth or covariance, not both")
    if isinstance(bandwidth, Bandwidth):
        return bandwidth
    if not (covariance is None or isinstance(covariance, str)):
        return as_full(covariance, d)
    if not (bandwidth is None or isinstance(bandwidth, str | Minimax)):
        return as_diagonal(bandwidth, d)
    if n < 10 and d > 10 * n:
        warnings.warn(
            f"the points are {n} rows of {d:,} columns; if each column is a point, as in SciPy, "
            "transpose them",
            stacklevel=4,
        )
    sample = Sample.of(points, weights, counts=counts, names=names).unrolled(periods)
    chosen = apply_rule(bandwidth, covariance, sample, kernel)
    sample.warn_of_combs(chosen.widths)
    return chosen


def apply_rule(
    bandwidth: str | Minimax | None, covariance: str | None, sample: Sample, kernel: Kernel
) -> Bandwidth:
    """The rule for a covariance if there is one, and else that for a bandwidth."""
    if covariance is not None:
        plug_in = look_up(covariance, {"scott": False, "plug-in": True}, "covariance rule")
        matrix = _scott_covariance(sample)
        if plug_in:
            from kdecore.density.bandwidth.plug_in_matrix import plug_in_matrix

            matrix = plug_in_matrix(sample, matrix) * _gaussian_equivalent(kernel) ** 2
        return as_full(matrix, sample.dim)
    rule = "scott" if bandwidth is None else bandwidth
    widths = _select(parse_rule(rule) if isinstance(rule, str) else rule, sample, kernel)
    return as_diagonal(widths, sample.dim)


def _select(rule: str | Minimax, sample: Sample, kernel: Kernel) -> Array:
    """One bandwidth for each axis, in the data's units."""
    if isinstance(rule, Minimax):
        factors = rule.constant * sample.size ** (-1 / (2 * rule.beta + sample.dim))
    elif rule == "silverman":
        factors = _each_axis(rule, _silverman, sample)
    else:
        factors = _fitted(rule, sample) * _gaussian_equivalent(kernel)
    return factors * sample.deviations


def parse_rule(name: str) -> str | Minimax:
    prefix, _, numbers = name.strip().lower().partition(":")
    if prefix != "minimax":
        known: dict[str, str | Minimax] = {"scott": Minimax(2)}
        known |= {rule: rule for rule in ("silverman", "sj", "isj", "cv", "lepski", "minimax:BETA")}
        return look_up(name, known, "bandwidth rule")
    beta, _, constant = numbers.partition(":")
    try:
        return Minimax(float(beta), constant=float(constant or 1))
    except ValueError:
        raise ValueError(
            f"the minimax rule is written 'minimax:BETA' or 'minimax:BETA:CONSTANT', with "
            f"numbers above zero such as 'minimax:2', not {name!r}"
        ) from None


def _silverman(axis: Axis) -> float:
    """R's `bw.nrd0`."""
    return 0.9 * (min(1.0, axis.interquartile_range / 1.34) or 1.0) * axis.size**-0.2


def _fitted(rule: str, sample: Sample) -> Array:
    """A rule that looks at the density's shape, for the Gaussian kernel."""
    # Imported here because they load scipy.optimize, which Scott's rule does without.
    from kdecore.density.bandwidth import cross_validation, lepski, plug_in

    in_space = {"cv": cross_validation.in_space, "lepski": lepski.in_space}
    if rule in in_space and sample.dim > 1:
        if sample.periods is not None:
            raise ValueError(
                f"in several dimensions, the rule {rule!r} is not offered with a periodic axis; "
                "use 'sj' or 'isj'"
            )
        try:
            return in_space[rule](sample)
        except NoBandwidthError as reason:
            warn_of_fallback(rule, "these points", reason)
            return _each_axis("silverman", _silverman, sample)
    on_a_line = {
        "sj": plug_in.sheather_jones,
        "isj": plug_in.improved_sheather_jones,
        "cv": cross_validation.on_a_line,
        "lepski": lepski.on_a_line,
    }
    return _each_axis(rule, on_a_line[rule], sample)


def _each_axis(rule: str, on_a_line: Callable[[Axis], float], sample: Sample) -> Array:
    """A one-dimensional rule on each marginal, moved from the rate n^(-1/5) to n^(-1/(d+4))."""
    factors = np.empty(sample.dim)
    for column in range(sample.dim):
        axis = sample.axis(column)
        try:
            factors[column] = on_a_line(axis)
        except NoBandwidthError as reason:
            warn_of_fallback(rule, sample.column_name(column), reason)
            factors[column] = _silverman(axis)
    return factors * sample.size ** (1 / 5 - 1 / (sample.dim + 4))


def warn_of_fallback(rule: str, subject: str, reason: Exception) -> None:
    warnings.warn(
        f"the rule {rule!r} finds no bandwidth for {subject}: {reason}; using Silverman's rule "
        "('silverman') instead",
        stacklevel=2,
    )


def _gaussian_equivalent(kernel: Kernel) -> float:
    """What to multiply the Gaussian's bandwidth by.

    Kernels of variance 1 share its leading bias, and their best bandwidths are within 5% of its.
    The flat-top kernel has no such bias, so it gets the bandwidth that gives the same variance.
    """
    if not isinstance(kernel, FlatTop):
        return 1.0
    return float(kernel.autocorrelation([0.0])[0]) * 2 * math.sqrt(math.pi)


def _scott_covariance(sample: Sample) -> Array:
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
