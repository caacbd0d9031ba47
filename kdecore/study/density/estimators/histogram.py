"""The histogram."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from kdecore._utils.validation import Array, check_memory
from kdecore.study.density.estimators.base import Smoother
from kdecore.study.density.estimators.sample import Bins, OnBox, WeightedSample
from kdecore.targets.counts import Counts


@dataclass(frozen=True)
class Histogram(Smoother):
    """The histogram with equal bins. It can use a smoothness of at most 1.

    Parameters
    ----------
    beta : float, optional
        The smoothness to tune for: bins are about 2 σ n^(-1/(2 min(β, 1) + d)) wide, where σ is
        the sample's standard deviation along the axis.
    bandwidth : float or function of n, optional
        About the bins' width, in place of `beta`.
    support : sequence of (low, high), optional
        The box that the bins fill. By default it is the sample's range.

    Examples
    --------
    >>> from kdecore.study.estimators import Histogram
    >>> Histogram(bandwidth=1.0)([0.0, 0.5, 0.7, 2.0]).pdf([0.5, 1.5, 2.5])
    array([0.75, 0.25, 0.  ])
    """

    _: KW_ONLY
    support: Any = None
    _rule_constant: ClassVar[float] = 2.0
    _order: ClassVar[float] = 1

    def __call__(self, sample: Any) -> OnBox:
        data = WeightedSample(sample, self.support)
        bins = np.maximum(np.round(data.lengths / self._widths(data)), 1)
        check_memory(24 * bins.prod(), "the histogram", "use wider bins")
        edges = [np.linspace(a, b, int(k) + 1) for (a, b), k in zip(data.box, bins, strict=True)]
        counts = (
            _rebinned(data.counts, edges) if data.counts else np.histogramdd(data.points, edges)[0]
        )
        heights = counts / data.n / (data.lengths / bins).prod()
        return OnBox(data.box, Bins(heights))


def _rebinned(sample: Counts, edges: list[Array]) -> Array:
    """Counts between other edges. A cell that straddles one is shared out in proportion."""
    counts = sample.counts.astype(float)
    for axis, ((low, high), new) in enumerate(zip(sample.support, edges, strict=True)):
        old = np.linspace(low, high, counts.shape[axis] + 1)
        below = np.insert(counts.cumsum(axis), 0, 0, axis)
        counts = np.diff(np.apply_along_axis(partial(np.interp, new, old), axis, below), axis=axis)
    return counts
