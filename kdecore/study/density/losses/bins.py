"""The L2 loss of a histogram g on a density f, from the mass that f has in each bin.

The squared loss is ∫ g² - 2 ∫ fg + ∫ f², and ∫ fg is the sum of each bin's height times that mass.
Each function here returns None if the formula does not apply, or is not accurate enough.
"""

import math
from typing import NamedTuple

import numpy as np

from kdecore._utils import boxes
from kdecore._utils.validation import Array
from kdecore.study.core.loss import LossValue
from kdecore.study.density.integration.residual import Residual
from kdecore.study.density.losses.parseval import rounding
from kdecore.targets.series import exact_bin_masses

_SERIES_RTOL = 1e-6


class _Terms(NamedTuple):
    """A histogram, the integrals ∫ fg and ∫ f², and their numerical error in the squared loss."""

    edges: list[Array]
    heights: Array
    overlap: float
    energy: float
    error: float


def distance(residual: Residual, rtol: float) -> LossValue | None:
    """The L2 distance between a histogram and the truth."""
    terms = _terms(residual)
    if terms is None:
        return None
    bin_widths = [(x[-1] - x[0]) / (len(x) - 1) for x in terms.edges]
    bin_volume = math.prod(bin_widths)
    own_energy = np.vdot(terms.heights, terms.heights) * bin_volume
    square = max(own_energy - 2 * terms.overlap + terms.energy, 0)
    if terms.error > 2 * rtol * square:  # A square has twice the relative error of its root.
        return None
    value = math.sqrt(square)
    error = value - math.sqrt(max(square - terms.error, 0))
    return LossValue(value, error + _SERIES_RTOL * value + rounding(terms.energy, value))


def inner(first: Residual, second: Residual, rtol: float) -> float | None:
    """The inner product of the errors of two histograms on the line."""
    if first.truth.dim > 1:
        return None
    if distance(first, rtol) is None or distance(second, rtol) is None:
        return None
    one = first.cache[_Terms]
    other = second.cache[_Terms]
    # ∫ g₁g₂ sums the first histogram's heights times the second one's mass in the same bins.
    (other_edges,) = other.edges
    other_cdf = np.concatenate([[0], np.cumsum(other.heights * np.diff(other_edges))])
    other_masses = np.diff(np.interp(one.edges[0], other_edges, other_cdf))
    return float(one.heights @ other_masses - one.overlap - other.overlap + one.energy)


def _terms(residual: Residual) -> _Terms | None:
    if _Terms not in residual.cache:
        residual.cache[_Terms] = _compute_terms(residual)
    return residual.cache[_Terms]


def _compute_terms(residual: Residual) -> _Terms | None:
    histogram = residual.estimate.histogram
    truth = residual.truth
    if histogram is None or not truth.is_density or len(histogram.box) != truth.dim:
        return None
    heights = histogram.heights
    edges = histogram.edges()
    within_support = boxes.contains(truth.support, histogram.box.T)
    masses = exact_bin_masses(truth.target, edges) if within_support else None
    if masses is not None:  # Such a target may be too rough for any mesh.
        overlap = heights
        for on_axis in masses:
            overlap = np.tensordot(on_axis, overlap, axes=1)  # This sums over one axis's bins.
        return _Terms(edges, heights, float(overlap), truth.target.energy, error=0.0)
    is_wrapped = truth.periodic and not within_support
    if truth.dim > 1 or is_wrapped:
        return None
    return _on_line(residual, edges, heights)


def _on_line(residual: Residual, edges: list[Array], heights: Array) -> _Terms | None:
    """The terms for any density on the line, from a table of its distribution function."""
    cdf = residual.starting_mesh.cumulative(residual.truth)
    if cdf is None:
        return None
    # By parts, ∫ fg is minus the sum, over the edges, of the histogram's jump times the cdf.
    padded = np.concatenate([[0], heights, [0]])
    jumps = padded[1:] - padded[:-1]
    overlap = -float(jumps @ cdf(edges[0]))
    overlap_error = float(np.abs(jumps).sum()) * cdf.error
    return _Terms(edges, heights, overlap, cdf.energy.value, 2 * overlap_error + cdf.energy.error)
