"""Choosing boxes of frequencies for one KDE, and finding few rows with the same moments on them.

A cutoff is the highest frequency of a box. Its share is the part of the kernel's L2 norm that lies
at higher frequencies.
"""

import math
from itertools import pairwise

import numpy as np

from kdecore._utils.validation import Array, Indices, TooLargeError
from kdecore.coreset import Coreset
from kdecore.density.estimator import KDE
from kdecore.methods.moments import FrequencyBox, Spectrum
from kdecore.methods.problem import KDEProblem
from kdecore.recombination import check_reduction, reduce_rows

MOST_POINTS = 4096
"""The time grows as the cube of the number of points kept, and is some minutes at this size."""
LEAST_SHARE = 1e-10
"""Frequencies that hold less than this share of the kernel's norm are not worth a point."""

_RANK_TOL = 1e-11
"""This is above the NUFFT's noise, and far below the 1e-8 that is promised for the moments."""
_MANY_MOMENTS = 2**15
"""`is_futile` lets any box with at most this many frequencies be tried."""
_MOST_MOMENTS_PER_POINT = 512
"""With more moments for each point kept, a request is refused unless its matrix is small."""
_SMALL_MATRIX = 2**24
"""A matrix of moments by points is small if it has at most this many entries."""
_FUTILE_RANK_PER_ROW = 8
"""A box is taken to need every row if its expected size is over this many times their number."""
_CUTOFF_FACTORS = 0.99 ** np.arange(400)
"""`smaller_boxes` multiplies a cutoff by each of these."""
_CURE = 'lower the cutoff, period or size, raise tol, or use method="adaptive"'


def limited_share(share: float) -> float:
    """A share of the kernel's norm, brought into the range in which a cutoff is useful."""
    return min(max(share, LEAST_SHARE), 0.5)


class MomentMatcher:
    """Matches the Fourier moments of one KDE's points. Cutoffs are in radians per bandwidth.

    If the user gave a cutoff or a period, the points keep the data's units. Otherwise they are
    whitened. `widths` holds the kernel's narrowest width along each axis, in the points' units.
    """

    def __init__(self, kde: KDE, user_cutoff: float | None, user_period: float | None) -> None:
        problem = KDEProblem(kde)
        self.spectrum = Spectrum(kde.kernel)
        self._weights = problem.weights
        self._cutoff_radius = problem.cutoff_radius
        self._period = user_period
        if user_cutoff is None and user_period is None:
            self._points = problem.points
            self._marginal_widths = np.ones(kde.dim)
            self.widths = np.ones(kde.dim)
        else:
            centre = (kde.points.min(axis=0) + kde.points.max(axis=0)) / 2
            self._points = kde.points - centre
            self._marginal_widths = kde.bandwidth
            self.widths = _conditional_widths(kde)
        self._ranges = np.ptp(self._points, axis=0)

    def periods(self, cutoff: float) -> Array:
        """The user's period, or else the data's range plus a gap between its wrapped ends.

        Both the gap and the cutoff truncate the kernel, one in space and one in frequency. The gap
        is made just wide enough that the two lose about the same share of it.
        """
        if self._period is not None:
            return np.full(len(self._ranges), float(self._period))
        share = limited_share(self.spectrum.share_beyond(cutoff))
        return self._ranges + self._marginal_widths * self._cutoff_radius(share)

    def box(self, cutoff: float) -> FrequencyBox:
        return FrequencyBox.up_to(self._axis_cutoffs(cutoff), self.periods(cutoff))

    def smaller_boxes(self, cutoff: float) -> list[FrequencyBox]:
        """Ever smaller parts of `box(cutoff)`, whose moments any solution for it also matches."""
        periods = self.periods(cutoff)
        cutoffs = np.append(cutoff * _CUTOFF_FACTORS, 0.0)
        boxes = [FrequencyBox.up_to(self._axis_cutoffs(lower), periods) for lower in cutoffs]
        distinct = list(dict.fromkeys(boxes))
        return distinct[1:]

    def expected_size(self, box: FrequencyBox) -> float:
        """The numerical rank of the box's waves on the data's range (Landau and Widom 1980)."""
        wave_counts = 2.0 * np.array(box.orders) + 1
        # The eigenvalues stay near 1 up to the time-bandwidth product N, and then plunge. About
        # log(1/ε) log(πN/2) / π² more of them are above ε, which here is _RANK_TOL squared.
        near_one = wave_counts * self._ranges / box.periods
        log_inverse_epsilon = -2 * math.log(_RANK_TOL)
        log_product = np.log(math.e + np.pi * near_one / 2)  # Adding e keeps this at least 1.
        plunging = log_inverse_epsilon / np.pi**2 * log_product
        ranks = np.minimum(wave_counts, near_one + plunging)
        return math.prod(ranks.tolist())

    def is_futile(self, box: FrequencyBox) -> bool:
        """Whether matching this box would take long, and still keep every row of a small sample."""
        n = len(self._weights)
        if n > MOST_POINTS or box.count <= _MANY_MOMENTS:
            return False
        return self.expected_size(box) > _FUTILE_RANK_PER_ROW * n

    def distinct_rows(self) -> Coreset:
        """One row for each position, with the weight of its ties. This matches every moment."""
        _, firsts, labels = np.unique(self._points, axis=0, return_index=True, return_inverse=True)
        return Coreset(firsts, np.bincount(labels.ravel(), self._weights).astype(float))

    def match(self, box: FrequencyBox, start: Coreset | None = None) -> Coreset:
        """Rows of `start`, or of all the data, that have the same moments on `box`."""
        rows = np.arange(len(self._weights)) if start is None else start.indices
        rank = math.ceil(min(self.expected_size(box), len(rows)))
        if rank > MOST_POINTS:
            raise TooLargeError(
                f"matching {box.count:,} Fourier moments would keep about {rank:,} points, over "
                f"this method's limit of {MOST_POINTS:,}; {_CURE}"
            )
        box = box.with_short_periods(self._ranges)
        check_reduction(len(rows), box.count, rank, _CURE)
        if box.count > _MOST_MOMENTS_PER_POINT * rank and box.count * rank > _SMALL_MATRIX:
            raise TooLargeError(
                f"matching {box.count:,} Fourier moments with only {rank:,} points is over this "
                f"method's limit of {_MOST_MOMENTS_PER_POINT} for each; remove far outliers, "
                f"{_CURE}"
            )
        angles = box.angles(self._points[rows])
        moments_of = box.transformer()

        def group_sums(members: Indices, weights: Array, edges: Indices) -> Array:
            """The real moments of each group. Group i is `members[edges[i] : edges[i + 1]]`."""
            sums = np.empty((len(edges) - 1, box.count))
            for group, (first, stop) in enumerate(pairwise(edges)):
                group_angles = angles.take(members[first:stop], axis=1)
                moments = moments_of(group_angles, weights[first:stop])
                # The moment at -ω is the conjugate, so adding the two parts loses nothing.
                sums[group] = (moments.real + moments.imag).ravel()
            return sums

        weights = self._weights if start is None else start.weights
        kept, weights = reduce_rows(group_sums, weights, rank=rank, tol=_RANK_TOL)
        return Coreset(rows[kept], weights / weights.sum())

    def _axis_cutoffs(self, cutoff: float) -> Array:
        """The cutoff in each axis's units. An axis on which the data are constant needs none."""
        return np.where(self._ranges > 0, cutoff / self.widths, 0.0)


def _conditional_widths(kde: KDE) -> Array:
    """The kernel's width along each axis with the others held fixed. A tilt makes it narrower."""
    if kde.covariance is None:
        return kde.bandwidth
    correlation = kde.covariance / np.outer(kde.bandwidth, kde.bandwidth)
    return kde.bandwidth / np.sqrt(np.linalg.inv(correlation).diagonal())
