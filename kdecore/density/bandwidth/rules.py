"""From the arguments `bandwidth=` and `covariance=` to a kernel's shape, by a rule if need be."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from kdecore._utils.frames import in_axis_order
from kdecore._utils.validation import Array, as_positive, look_up
from kdecore.density.bandwidth import classical
from kdecore.density.bandwidth.auto import Cloud, Shape, automatic, most_rows
from kdecore.density.bandwidth.auto.shapes import at_least
from kdecore.density.bandwidth.matrices import Bandwidth, as_diagonal, as_full
from kdecore.density.bandwidth.sample import NoBandwidthError, Sample
from kdecore.kernels import FlatTop, Gaussian, Kernel

AUTOMATIC = ("auto", "auto:diagonal")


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
    box: Array | None = None,
    size: float | None = None,
) -> Bandwidth:
    """What the `bandwidth=` and `covariance=` arguments describe. Weights must be positive.

    With a `size`, the points are a stream's sample of so many observations.
    """
    d = points.shape[1]
    bandwidth, covariance = in_axis_order(bandwidth, names), in_axis_order(covariance, names)
    if bandwidth is not None and covariance is not None:
        raise ValueError("give either bandwidth or covariance, not both")
    if isinstance(bandwidth, Bandwidth):
        return bandwidth
    if not (covariance is None or isinstance(covariance, str)):
        return as_full(covariance, d)
    if not (bandwidth is None or isinstance(bandwidth, str | Minimax)):
        return as_diagonal(bandwidth, d)
    rule = None if covariance is not None else parse_rule(bandwidth)
    sample = sample_for(rule, points, weights, counts=counts, names=names, size=size)
    sample = replace(sample, box=box).unrolled(periods)
    return without_combs(apply_rule(rule, covariance, sample, kernel), sample, kernel)


def sample_for(
    rule: str | Minimax | None,
    points: Array,
    weights: Array | None,
    *,
    counts: bool,
    names: Sequence[str] | None,
    size: float | None,
) -> Sample:
    """The rows that a rule reads."""
    n, d = points.shape
    if d > 50 * n or (n < 10 and d >= 4 * n > 4):
        raise ValueError(
            f"the points are {n} rows of {d:,} columns, too few for a bandwidth rule; if each "
            "column is a point, as in SciPy, transpose them, or else give the bandwidth as a number"
        )
    sample = Sample.of(points, weights, counts=counts, names=names)
    if size is not None:
        return sample.standing_for(size)
    return sample.thinned(most_rows(d)) if rule in AUTOMATIC else sample


def apply_rule(
    rule: str | Minimax | None, covariance: str | None, sample: Sample, kernel: Kernel
) -> Bandwidth:
    """The rule for a covariance if there is one, and else the parsed rule for a bandwidth."""
    if rule in AUTOMATIC:
        # Only the Gaussian has a tilted kernel's marginals, and only an upright one reflects.
        tilts = rule == "auto" and kernel == Gaussian() and not sample.walled
        return _automatic(sample, Shape.FULL if tilts else Shape.DIAGONAL, kernel)
    beta = rule.beta if isinstance(rule, Minimax) else 2
    shrinking = sample.growth ** (-1 / (2 * beta + sample.dim))
    if rule is not None:
        return as_diagonal(shrinking * _select(rule, sample, kernel), sample.dim)
    if look_up(str(covariance), {"scott": False, "plug-in": True}, "covariance rule"):
        from kdecore.density.bandwidth.plug_in_matrix import plug_in_matrix

        rest = sample.levelled()
        matrix = (
            plug_in_matrix(rest, classical.scott_covariance(rest))
            * _gaussian_equivalent(kernel) ** 2
        )
    else:
        matrix = classical.scott_covariance(sample)
    return as_full(matrix * shrinking**2, sample.dim)


def without_combs(chosen: Bandwidth, sample: Sample, kernel: Kernel) -> Bandwidth:
    """A rule's bandwidth, widened where it would give each rounded value a spike."""
    narrowest = chosen.widths
    if chosen.covariance is not None:
        # A tilted kernel is narrowest along an axis where the other axes are held fixed.
        correlation = chosen.covariance / chosen.widths / chosen.widths[:, None]
        narrowest = chosen.widths / np.sqrt(np.linalg.inv(correlation).diagonal())
    needed = sample.without_combs(narrowest, None if kernel == Gaussian() else kernel)
    if (needed == narrowest).all():
        return chosen
    if chosen.covariance is None:
        return as_diagonal(needed, sample.dim)
    least = np.diag(np.where(needed > narrowest, needed, 0))
    return as_full(at_least(chosen.covariance, least), sample.dim)


def _automatic(sample: Sample, shape: Shape, kernel: Kernel) -> Bandwidth:
    sample.check_spread()
    widths, correlation = automatic(Cloud.of(sample), shape)
    if ((needed := sample.without_combs(widths)) > widths).any():
        # It took a comb for the density's own shape, so it must choose again without that.
        widths, correlation = automatic(Cloud.of(sample, 2 * needed * (needed > widths)), shape)
    widths *= _gaussian_equivalent(kernel)
    if correlation is None:
        return as_diagonal(widths, sample.dim)
    return as_full(correlation * widths * widths[:, None], sample.dim)


def _select(rule: str | Minimax, sample: Sample, kernel: Kernel) -> Array:
    """One bandwidth for each axis, in the data's units."""
    if isinstance(rule, Minimax):
        factor = rule.constant * sample.size ** (-1 / (2 * rule.beta + sample.dim))
        return factor * sample.deviations
    if rule == "silverman":
        return classical.silverman(sample) * sample.deviations
    rest = sample.levelled()
    try:
        if rest is sample and sample.has_point_masses:
            raise NoBandwidthError("nearly every row has a point mass in some column")
        return classical.fitted(rule, rest) * rest.deviations * _gaussian_equivalent(kernel)
    except NoBandwidthError as reason:
        classical.warn_of_fallback(rule, sample, reason)
        return _automatic(replace(sample, growth=1.0), Shape.DIAGONAL, kernel).widths


def parse_rule(name: str | Minimax | None) -> str | Minimax:
    """A rule by its name in any case, or the default."""
    if isinstance(name, Minimax):
        return name
    name = "auto" if name is None else name
    prefix, _, numbers = name.strip().lower().partition(":")
    if prefix != "minimax":
        rules = *AUTOMATIC, "scott", "silverman", "sj", "isj", "cv", "lepski", "minimax:BETA"
        rule = look_up(name, {rule: rule for rule in rules}, "bandwidth rule")
        return Minimax(2) if rule == "scott" else rule
    beta, _, constant = numbers.partition(":")
    try:
        return Minimax(float(beta), constant=float(constant or 1))
    except ValueError:
        raise ValueError(
            f"the minimax rule is written 'minimax:BETA' or 'minimax:BETA:CONSTANT', with "
            f"numbers above zero such as 'minimax:2', not {name!r}"
        ) from None


def _gaussian_equivalent(kernel: Kernel) -> float:
    """What to multiply the Gaussian's bandwidth by.

    Kernels of variance 1 share its leading bias, and their best bandwidths are within 5% of its.
    The flat-top kernel has no such bias, so it gets the bandwidth that gives the same variance.
    """
    if not isinstance(kernel, FlatTop):
        return 1.0
    return float(kernel.autocorrelation([0.0])[0]) * 2 * math.sqrt(math.pi)
