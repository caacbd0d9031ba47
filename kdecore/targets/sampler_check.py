"""A test of whether a target's `sample` gives independent draws from its `pdf`.

Drawing counts in place of points assumes this, and so do the known rates. A sampler that adds
noise, outliers or dependence may be a sound model of data, but it breaks that assumption.
"""

from typing import Any

import numpy as np

from kdecore._utils.validation import Array, as_points
from kdecore.targets.base import Density
from kdecore.targets.distributions import Distribution
from kdecore.targets.protocol import support_of
from kdecore.targets.quadrature import mesh, midpoints

_DRAWS = 2**17
_LEVEL = 1e-12
"""The significance level of each binomial test. There are at most some thousands of them."""

_NODES = {1: 2**17, 2: 2**9, 3: 2**6}
"""By dimension, the number of nodes on each axis at which the pdf is integrated."""

_BINS = {1: (2, 8, 32, 128, 512), 2: (2, 8, 32), 3: (2, 4, 8)}
"""By dimension, the number of bins on each axis in each of the histograms that are tested."""
_QUADRATURE_SAFETY_FACTOR = 4
"""The estimated error of a bin's probability is multiplied by this before it is allowed for."""


def sampler_fault(target: Any) -> str | None:
    """Return a phrase that says what is wrong with the target's sampler, or None if nothing is.

    Above three dimensions the draws are not compared with the pdf.
    """
    sample_function = getattr(target.sample, "__func__", None)  # The function behind a method.
    is_built_in = sample_function is Density.sample  # A subclass may have replaced it.
    if is_built_in or isinstance(target, Distribution):
        return None
    box = support_of(target, bounded=False)
    try:
        draws = as_points(target.sample(_DRAWS, rng=np.random.default_rng(0)), "the sample")
    except Exception as error:  # It may still serve for a study's own, smaller samples.
        return f"cannot give {_DRAWS:,} points ({error})"
    if draws.shape != (_DRAWS, len(box)):
        return "does not return n rows in its support"
    low, high = box.T
    if np.any(draws < low) or np.any(draws > high):
        return "draws points outside its support"
    if _are_dependent(draws):
        return "draws points that depend on each other"
    # In an unbounded direction, the bins cover the bulk of the draws.
    central_range = np.quantile(draws, [0.005, 0.995], axis=0).T
    binned_box = np.where(np.isfinite(box), box, central_range)
    if len(box) in _NODES and _differ_from_pdf(target, draws, binned_box):
        return "draws points that do not follow its pdf"
    return None


def _are_dependent(draws: Array) -> bool:
    """Whether consecutive draws fall on the same side of the median too often, or too rarely.

    The test is made on the draws, and then on their distances from the median.
    """
    distances = np.abs(draws - np.median(draws, axis=0))
    for values in (draws, distances):
        is_low = values < np.median(values, axis=0)
        low_share = is_low.mean(axis=0)
        first_of_pair = is_low[0::2]
        second_of_pair = is_low[1::2]
        matching_pairs = np.sum(first_of_pair == second_of_pair, axis=0)
        chance_of_match = low_share**2 + (1 - low_share) ** 2
        if _are_unlikely(matching_pairs, _DRAWS // 2, chance_of_match, slack=0.0):
            return True
    return False


def _differ_from_pdf(target: Any, draws: Array, box: Array) -> bool:
    """Whether a histogram of the draws in this box disagrees with the integral of the pdf."""
    dim = len(box)
    masses = _cell_masses(target, box, _NODES[dim])
    coarser_masses = [_cell_masses(target, box, _NODES[dim] // factor) for factor in (2, 4)]
    is_whole_support = np.array_equal(box, support_of(target, bounded=False))
    mass_error = abs(1 - masses.sum()) if is_whole_support else 0.0
    for bins in _BINS[dim]:
        counts, _ = np.histogramdd(draws, bins, range=box.tolist())
        chances = _binned(masses, bins)
        # The coarser grids show the error of the quadrature. The largest is allowed in every bin,
        # since a jump or a pole could lie in any of them.
        errors = [np.abs(chances - _binned(coarser, bins)) for coarser in coarser_masses]
        slack = _QUADRATURE_SAFETY_FACTOR * np.max(errors) + mass_error
        if _are_unlikely(counts, _DRAWS, chances, slack):
            return True
    return False


def _cell_masses(target: Any, box: Array, nodes: int) -> Array:
    """Return the target's mass in each cell of a grid, by the midpoint rule."""
    axes = [midpoints(low, high, nodes) for low, high in box]
    values = target.pdf(mesh(axes))
    cell_volume = np.prod(np.ptp(box, axis=1) / nodes)
    return cell_volume * np.reshape(values, (nodes,) * len(box))


def _binned(masses: Array, bins: int) -> Array:
    """Add up the cells of a grid into `bins` equal bins along each axis."""
    cells_per_bin = len(masses) // bins
    split = masses.reshape((bins, cells_per_bin) * masses.ndim)
    axes_within_bins = tuple(range(1, split.ndim, 2))
    return split.sum(axis=axes_within_bins)


def _are_unlikely(counts: Array, total: int, chances: Array, slack: float) -> bool:
    """Whether any count fails a binomial test, even if its chance is off by up to `slack`."""
    from scipy.stats import binom

    p_too_many = binom.sf(counts - 1, total, np.clip(chances + slack, 0, 1))
    p_too_few = binom.cdf(counts, total, np.clip(chances - slack, 0, 1))
    return bool(np.any(np.minimum(p_too_many, p_too_few) < _LEVEL))
