"""Rules that choose a bandwidth from the data."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from kdecore.density.spread import Sample
from kdecore.validation import Array, as_positive, look_up


@dataclass(frozen=True)
class Minimax:
    """The bandwidth that attains the minimax rate for densities of smoothness `beta`."""

    beta: float
    _: KW_ONLY
    constant: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "beta", as_positive(self.beta, "beta"))
        object.__setattr__(self, "constant", as_positive(self.constant, "constant"))


def select_bandwidth(
    rule: str | Minimax,
    points: Array,
    weights: Array | None,
    *,
    counts: bool,
    kernel: Any,
    names: Sequence[str] | None,
) -> Array:
    """One bandwidth for each axis, in the data's units. Weights must be positive."""
    if not isinstance(rule, Minimax):
        rule = look_up(rule, {"scott": Minimax(2)}, "bandwidth rule")
    sample = Sample.of(points, weights, counts=counts, names=names)
    return rule.constant * sample.deviations * sample.size ** (-1 / (2 * rule.beta + sample.dim))


def scott_covariance(
    points: Array, weights: Array | None, *, counts: bool, names: Sequence[str] | None
) -> Array:
    """The sample covariance times n^(-2/(d+4)), as in SciPy's `gaussian_kde`."""
    sample = Sample.of(points, weights, counts=counts, names=names)
    scatter = np.atleast_2d(np.cov(sample.standardised().T, aweights=sample.shares, ddof=0))
    correlation = scatter / np.sqrt(np.outer(np.diag(scatter), np.diag(scatter)))
    spectrum, directions = np.linalg.eigh(correlation)
    # Rounding leaves an exact dependence with an eigenvalue near 1e-16, of either sign.
    if spectrum[0] < 1e-13 * spectrum[-1]:
        involved = np.flatnonzero(np.abs(directions[:, 0]) > 1e-6)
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
