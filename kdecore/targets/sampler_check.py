"""A test of whether a target's `sample` gives independent draws from its `pdf`.

Counts, and the known rates, rest on that. A sampler that adds noise, outliers or dependence is
sound as a model of data, but then neither applies.
"""

from typing import Any

import numpy as np

from kdecore._utils.validation import Array, as_points
from kdecore.targets.base import Density
from kdecore.targets.distributions import Distribution
from kdecore.targets.protocol import support_of
from kdecore.targets.quadrature import mesh, midpoints

_DRAWS = 2**17
_LEVEL = 1e-12  # Of each of at most some thousands of tests.
_NODES = {1: 2**17, 2: 2**9, 3: 2**6}
_BINS = {1: (2, 8, 32, 128, 512), 2: (2, 8, 32), 3: (2, 4, 8)}


def sampler_fault(target: Any) -> str | None:
    """What is seen to be wrong, if anything. Above three dimensions only dependence is."""
    is_built_in = getattr(target.sample, "__func__", None) is Density.sample
    if is_built_in or isinstance(target, Distribution):
        return None
    box = support_of(target, bounded=False)
    try:
        draws = as_points(target.sample(_DRAWS, rng=np.random.default_rng(0)), "the sample")
    except Exception as error:  # It may still serve for a study's own, smaller samples.
        return f"cannot give {_DRAWS:,} points ({error})"
    if draws.shape != (_DRAWS, len(box)):
        return "does not return n rows in its support"
    if ((draws < box[:, 0]) | (draws > box[:, 1])).any():
        return "draws points outside its support"
    if _are_dependent(draws):
        return "draws points that depend on each other"
    # In an unbounded direction, the bins cover the bulk of the draws.
    bulk = np.where(np.isfinite(box), box, np.quantile(draws, [0.005, 0.995], axis=0).T)
    if len(box) in _NODES and _miss_the_pdf(target, draws, bulk):
        return "draws points that do not follow its pdf"
    return None


def _are_dependent(draws: Array) -> bool:
    """Whether a draw is in the lower half, or the outer half, with the one before it."""
    for values in draws, np.abs(draws - np.median(draws, axis=0)):
        is_low = values < np.median(values, axis=0)
        share = is_low.mean(axis=0)
        alike = (is_low[1::2] == is_low[::2]).sum(axis=0)
        chance = share**2 + (1 - share) ** 2
        if _are_unlikely(alike, _DRAWS // 2, chance, 0.0):
            return True
    return False


def _miss_the_pdf(target: Any, draws: Array, box: Array) -> bool:
    dim = len(box)
    fine, *coarser = (_masses(target, box, _NODES[dim] // step) for step in (1, 2, 4))
    is_whole = np.array_equal(box, support_of(target, bounded=False))
    missed = abs(1 - fine.sum()) if is_whole else 0.0
    for bins in _BINS[dim]:
        counts = np.histogramdd(draws, bins, range=box.tolist())[0]
        chances = _binned(fine, bins)
        # The rule's own error is allowed for, wherever in the box a jump or a pole puts it.
        slack = 4 * max(np.abs(chances - _binned(masses, bins)).max() for masses in coarser)
        if _are_unlikely(counts, _DRAWS, chances, slack + missed):
            return True
    return False


def _masses(target: Any, box: Array, nodes: int) -> Array:
    values = target.pdf(mesh([midpoints(low, high, nodes) for low, high in box]))
    volume = np.prod(np.ptp(box, axis=1) / nodes)
    return volume * np.reshape(values, (nodes,) * len(box))


def _binned(masses: Array, bins: int) -> Array:
    dim = masses.ndim
    return masses.reshape((bins, len(masses) // bins) * dim).sum(axis=tuple(range(1, 2 * dim, 2)))


def _are_unlikely(counts: Array, total: int, chances: Array, slack: float) -> bool:
    from scipy.stats import binom

    too_many = binom.sf(counts - 1, total, np.clip(chances + slack, 0, 1))
    too_few = binom.cdf(counts, total, np.clip(chances - slack, 0, 1))
    return bool((np.minimum(too_many, too_few) < _LEVEL).any())
