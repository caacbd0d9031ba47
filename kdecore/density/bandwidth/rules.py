"""From the arguments `bandwidth=` and `covariance=` to a kernel's shape, by a rule if need be.

`combs.py` defines a comb, `ties.py` a heap, and `sample.py` what it means to deflate a sample.
"""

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
from kdecore.kernels import Gaussian, Kernel, gaussian_equivalent

AUTOMATIC = ("auto", "auto:diagonal")
_RULES = (*AUTOMATIC, "scott", "silverman", "sj", "isj", "cv", "lepski", "minimax:BETA")
_COVARIANCE_RULES = ("scott", "plug-in")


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
    """Return the kernel's shape that `bandwidth=` or `covariance=` asks for.

    Weights must be positive. If the points are a sample of a stream, `size` is the effective
    number of observations in the whole stream.
    """
    d = points.shape[1]
    bandwidth = in_axis_order(bandwidth, names)
    covariance = in_axis_order(covariance, names)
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
    chosen = apply_rule(rule, covariance, sample, kernel)
    return without_combs(chosen, sample, kernel)


def sample_for(
    rule: str | Minimax | None,
    points: Array,
    weights: Array | None,
    *,
    counts: bool,
    names: Sequence[str] | None,
    size: float | None,
) -> Sample:
    """Return the rows that a rule reads, which for the default rule may be a subsample."""
    n, d = points.shape
    if _looks_transposed(n, d):
        raise ValueError(
            f"the points are {n} rows of {d:,} columns, too few for a bandwidth rule; if each "
            "column is a point, as in SciPy, transpose them, or else give the bandwidth as a number"
        )
    sample = Sample.of(points, weights, counts=counts, names=names)
    if size is not None:
        return sample.standing_for(size)
    return sample.thinned(most_rows(d)) if rule in AUTOMATIC else sample


def _looks_transposed(rows: int, columns: int) -> bool:
    """Guess whether each column is meant as a point. A handful of rows is more suspect."""
    if 1 < rows < 10:
        return columns >= 4 * rows
    return columns > 50 * rows


def apply_rule(
    rule: str | Minimax | None, covariance: str | None, sample: Sample, kernel: Kernel
) -> Bandwidth:
    """Apply a parsed bandwidth rule or, if `rule` is None, the rule that `covariance` names."""
    if rule in AUTOMATIC:
        # A tilted kernel must be Gaussian for its marginals to be known, and cannot be reflected.
        may_tilt = rule == "auto" and kernel == Gaussian() and not sample.is_bounded
        return _automatic(sample, Shape.FULL if may_tilt else Shape.DIAGONAL, kernel)
    # A subsample's bandwidth is scaled to the whole data by the rate n^(-1/(2β + d)).
    beta = rule.beta if isinstance(rule, Minimax) else 2
    shrinking = sample.growth ** (-1 / (2 * beta + sample.dim))
    if rule is not None:
        return as_diagonal(shrinking * _widths_by_rule(rule, sample, kernel), sample.dim)
    matrix = _covariance_by_rule(str(covariance), sample, kernel)
    return as_full(matrix * shrinking**2, sample.dim)


def _covariance_by_rule(name: str, sample: Sample, kernel: Kernel) -> Array:
    rule = look_up(name, {rule: rule for rule in _COVARIANCE_RULES}, "covariance rule")
    if rule == "scott":
        return classical.scott_covariance(sample)
    from kdecore.density.bandwidth.plug_in_matrix import plug_in_matrix

    deflated = sample.deflated()
    for_gaussian = plug_in_matrix(deflated, classical.scott_covariance(deflated))
    return for_gaussian * gaussian_equivalent(kernel) ** 2


def without_combs(chosen: Bandwidth, sample: Sample, kernel: Kernel) -> Bandwidth:
    """Return a rule's bandwidth, widened where it would give each rounded value a spike."""
    narrowest = chosen.widths
    if chosen.covariance is not None:
        # For a tilted kernel, what matters is its width on each axis given the other axes.
        correlation = chosen.covariance / chosen.widths / chosen.widths[:, None]
        narrowest = chosen.widths / np.sqrt(np.linalg.inv(correlation).diagonal())
    rough_kernel = None if kernel == Gaussian() else kernel
    needed = sample.without_combs(narrowest, rough_kernel)
    if (needed == narrowest).all():
        return chosen
    if chosen.covariance is None:
        return as_diagonal(needed, sample.dim)
    least_root = np.diag(np.where(needed > narrowest, needed, 0))
    return as_full(at_least(chosen.covariance, least_root), sample.dim)


def _automatic(sample: Sample, shape: Shape, kernel: Kernel) -> Bandwidth:
    sample.check_spread()
    widths, correlation = automatic(Cloud.of(sample), shape)
    needed = sample.without_combs(widths)
    draws_comb = needed > widths
    if draws_comb.any():
        # The rule took heaps for the density's own shape. It chooses again, knowing their step.
        comb_steps = np.where(draws_comb, 2 * needed, 0)
        widths, correlation = automatic(Cloud.of(sample, comb_steps), shape)
    widths *= gaussian_equivalent(kernel)
    if correlation is None:
        return as_diagonal(widths, sample.dim)
    return as_full(correlation * widths * widths[:, None], sample.dim)


def _widths_by_rule(rule: str | Minimax, sample: Sample, kernel: Kernel) -> Array:
    """Return one bandwidth for each axis, in the data's units."""
    if isinstance(rule, Minimax):
        factor = rule.constant * sample.size ** (-1 / (2 * rule.beta + sample.dim))
        return factor * sample.deviations
    if rule == "silverman":
        return classical.silverman(sample) * sample.deviations
    deflated = sample.deflated()
    try:
        could_not_deflate = deflated is sample and sample.has_point_masses
        if could_not_deflate:
            raise NoBandwidthError("nearly every row has a point mass in some column")
        in_deviations = classical.data_driven(rule, deflated)
        return in_deviations * deflated.deviations * gaussian_equivalent(kernel)
    except NoBandwidthError as reason:
        classical.warn_of_fallback(rule, sample, reason)
        # The caller scales the result by `growth`, so that must not be done here too.
        return _automatic(replace(sample, growth=1.0), Shape.DIAGONAL, kernel).widths


def parse_rule(name: str | Minimax | None) -> str | Minimax:
    """Return the rule of this name, in any letter case. None means the default rule."""
    if isinstance(name, Minimax):
        return name
    name = "auto" if name is None else name
    prefix, _, numbers = name.strip().lower().partition(":")
    if prefix != "minimax":
        rule = look_up(name, {rule: rule for rule in _RULES}, "bandwidth rule")
        return Minimax(2) if rule == "scott" else rule
    beta, _, constant = numbers.partition(":")
    try:
        return Minimax(float(beta), constant=float(constant) if constant else 1.0)
    except ValueError:
        raise ValueError(
            f"the minimax rule is written 'minimax:BETA' or 'minimax:BETA:CONSTANT', with "
            f"numbers above zero such as 'minimax:2', not {name!r}"
        ) from None
