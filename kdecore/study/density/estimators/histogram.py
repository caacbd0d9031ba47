"""The histogram."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from kdecore._utils.validation import Array, check_memory
from kdecore.study.density.estimators.base import Smoother
from kdecore.study.density.estimators.linear import Factor, Weights, box_around_cube, offsets
from kdecore.study.density.estimators.sample import Bins, OnBox, WeightedSample
from kdecore.targets.counts import Counts

_BYTES_PER_BIN = 24
_BREAKS_IN_A_BIN = 129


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
        bins = _bin_count(data.lengths, self._widths(data))
        check_memory(_BYTES_PER_BIN * bins.prod(), "the histogram", "use wider bins")
        edges = [
            np.linspace(low, high, int(count) + 1)
            for (low, high), count in zip(data.box, bins, strict=True)
        ]
        if data.counts:
            counts = _rebinned(data.counts, edges)
        else:
            counts, _ = np.histogramdd(data.points, edges)
        bin_volume = (data.lengths / bins).prod()
        return OnBox(data.box, Bins(counts / data.n / bin_volume))

    def _factors(self, n: int, dim: int, periodic: bool) -> list[Factor] | None:
        box = box_around_cube(self.support, dim, periodic)
        if box is None or not self._has_given_width:
            return None
        width = self._given_width(n)
        factors: list[Factor] = []
        for low, high in box:
            bins = int(_bin_count(high - low, width))
            factors.append(Binning(low, high, bins, periodic))
        return factors


class Binning(Factor):
    """A histogram's factor on one axis, which averages a function over each of its equal bins."""

    is_convolution = False

    def __init__(self, low: float, high: float, bins: int, periodic: bool) -> None:
        self.period = high - low
        self.width = self.period / bins
        self._low = low
        self._bins = bins
        self._periodic = periodic

    @property
    def energy(self) -> float:
        return 1 / self.width

    def weights(self, x: float) -> Weights:
        start = self._start(x)
        end = start + self.width
        # On a torus, the breaks span the period, of length 1, that is centred on the bin.
        first = (start + end - 1) / 2 if self._periodic else self._low - x
        in_bin = np.linspace(start, end, _BREAKS_IN_A_BIN)
        breaks = offsets(first, first + self.period, extra=in_bin)

        def height(u: Array) -> Array:
            is_in_bin = (start < u) & (u < end)
            return is_in_bin / self.width

        return Weights(breaks, height)

    def response(self, omega: Array, x: float) -> Any:
        centre = self._start(x) + self.width / 2
        gain = np.sinc(omega * self.width / (2 * np.pi))
        return gain * np.exp(1j * omega * centre)

    def envelope(self, omega: float) -> float:
        return min(2 / (omega * self.width), 1)  # Since |sinc| is at most 1 and at most 2 / (ωh).

    def _start(self, x: float) -> float:
        """The lower edge of the bin that holds x, minus x. The bin is found as `Bins` finds it."""
        share = (x - self._low) / self.period
        index = min(int(share * self._bins), self._bins - 1)
        return self._low + index * self.width - x


def _bin_count(lengths: Any, widths: Any) -> Any:
    return np.maximum(np.round(lengths / widths), 1)


def _rebinned(sample: Counts, edges: list[Array]) -> Array:
    """The counts in bins with these edges. A cell across an edge is shared out in proportion."""
    counts = sample.counts.astype(float)
    for axis, (low, high) in enumerate(sample.support):
        cell_edges = np.linspace(low, high, counts.shape[axis] + 1)
        below_cell_edges = np.insert(counts.cumsum(axis), 0, values=0, axis=axis)
        interpolate = partial(np.interp, edges[axis], cell_edges)
        below_bin_edges = np.apply_along_axis(interpolate, axis, below_cell_edges)
        counts = np.diff(below_bin_edges, axis=axis)
    return counts
