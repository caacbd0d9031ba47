"""The density paper's coreset: weights that match the sample's low Fourier moments exactly."""

import math
from bisect import bisect_left
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from kdecore._utils.validation import Array, Indices, TooLargeError, as_positive
from kdecore.coreset import Coreset
from kdecore.density.certificate import measure_error
from kdecore.density.estimator import KDE
from kdecore.methods.moments import FrequencyBox, Spectrum
from kdecore.methods.problem import KDEProblem
from kdecore.methods.protocol import ErrorDriven, Method, SelfSizing
from kdecore.recombination import check_reduction, reduce_rows

MOST_POINTS = 4096
"""The time grows as the cube of the number of points kept, and is some minutes here."""

_RANK_TOL = 1e-11  # Above the NUFFT's noise, and far below the 1e-8 promised for the moments.
_FINEST = 1e-10  # Frequencies that hold less of the kernel's norm are not worth a point.
_MANY_MOMENTS = 2**15
_MOST_PER_POINT, _QUICK_ENTRIES = 512, 2**24  # Past both, the moments are nearly all wasted work.
_CURE = 'lower the cutoff, period or size, raise tol, or use method="adaptive"'


@dataclass(frozen=True, kw_only=True)
class Caratheodory(Method, ErrorDriven, SelfSizing):
    r"""Match the mean of exp(i ω·x) for every ω in (2π / period) Z^d with |ω|∞ ≤ cutoff.

    The weights are positive, and there are no more rows than frequencies: far fewer where the data
    fill only part of the period.

    Parameters
    ----------
    cutoff : float, optional
        In radians for each unit of the data. It fixes the size, so `size` and `tol` are then
        refused. By default each axis gets its own, in inverse proportion to its bandwidth: the
        largest that fits `size`, or the least that meets `tol`.
    period : float, optional
        In the data's units; the paper takes 4 for data in [-1/2, 1/2]^d. By default it is each
        axis's range plus the kernel's cutoff radius. If neither option is given, wide gaps in
        the data are closed first, so that far outliers cost little.

    Notes
    -----
    The weights solve :math:`\sum_j w_j e^{iω \cdot x_j} = \sum_k p_k e^{iω \cdot X_k}`, where the
    data X have weights p. By Carathéodory's theorem, some solution has no more rows than equations,
    and `recombine`'s reduction finds one.

    The moments agree to 1e-8 or better. Rows are reduced in groups whose moments come from
    non-uniform FFTs, so keeping m rows for A frequencies takes O(n + m² A log(n / m)) time and
    O(mA) memory. A request is refused at once if it would keep more than 4,096 rows or need more
    than 4 GiB, or if A is over 512 m while mA is over 2²⁴.

    A period of over 32 times the data's range, with over 256 positive frequencies on that axis, is
    matched through a shorter one whose waves span the same functions on the data. The work then
    stops growing with the period, but in the plane it is still several times the default's. With
    neither option given, a covariance is whitened away. With either, the moments are those of the
    data as they are, and one far outlier can stretch the default period past the limits.

    The transform of a kernel with kinks falls slowly, so a small `tol` needs a high cutoff. Above
    one dimension that keeps nearly every row of a small sample, and is refused for a large one. The
    frequencies number at least 3^d before every axis has any. Above three dimensions their moments
    are summed directly, and a coreset of ordinary size is no better than a random sample.

    References
    ----------
    Turner, Liu and Rigollet (2021), A statistical perspective on coreset density estimation.
    AISTATS.

    Examples
    --------
    >>> import numpy as np
    >>> import kdecore
    >>> from kdecore.methods import Caratheodory
    >>> x = np.random.default_rng(0).uniform(-0.5, 0.5, 10_000)
    >>> kde = kdecore.KDE(x, bandwidth=0.05, kernel="flat-top")
    >>> core = kdecore.compress(kde, method=Caratheodory(cutoff=40.0, period=4.0))
    >>> moment = core.weights @ np.cos(10 * np.pi * x[core.indices])
    >>> core.size <= 51, bool(abs(moment - np.cos(10 * np.pi * x).mean()) < 1e-8)
    (True, True)
    """

    cutoff: float | None = None
    period: float | None = None

    def __post_init__(self) -> None:
        for name, value in ("cutoff", self.cutoff), ("period", self.period):
            if value is not None:
                as_positive(value, name)

    @property
    def fixes_size(self) -> bool:
        """Whether a cutoff was given."""
        return self.cutoff is not None

    def select_fixed(self, kde: KDE, rng: np.random.Generator) -> Coreset:
        if self.cutoff is None:
            raise ValueError("without a cutoff the size is open; give a cutoff, a size or a tol")
        matcher = _Matcher(kde, self)
        periods = matcher.periods(self.cutoff * matcher.widths.min())
        return matcher.match(FrequencyBox.up_to(np.full(kde.dim, self.cutoff), periods))

    def select(self, kde: KDE, size: int, rng: np.random.Generator) -> Coreset:
        self._refuse_cutoff("size")
        matcher = _Matcher(kde, self)
        fits, too_high = 0.0, matcher.spectrum.cutoff_for(_FINEST)
        for _ in range(40):
            middle = (fits + too_high) / 2
            if matcher.expected_size(matcher.box(middle)) <= size:
                fits = middle
            else:
                too_high = middle
        core = matcher.match(matcher.box(fits))
        for box in matcher.smaller_boxes(fits):  # The expected size is close, but is not a bound.
            if core.size <= size:
                break
            core = matcher.match(box, core)
        return core

    def select_for_error(self, kde: KDE, l2: float, rng: np.random.Generator) -> Coreset:
        self._refuse_cutoff("tol")
        matcher = _Matcher(kde, self)

        def error(core: Coreset) -> float:
            return measure_error(kde, kde._take(core.indices, core.weights)).l2

        share = min(max(l2, _FINEST), 0.5)
        while True:
            cutoff = matcher.spectrum.cutoff_for(share)
            if matcher.is_futile(matcher.box(cutoff)):
                core, reached = matcher.distinct_rows(), 0.0
                break
            core = matcher.match(matcher.box(cutoff))
            reached = error(core)
            if reached <= l2 or share == _FINEST:
                break
            share = max(share * l2 / reached / 2, _FINEST)

        def fails(box: FrequencyBox) -> bool:
            nonlocal core
            trial = matcher.match(box, core)
            failed = error(trial) > l2
            core = core if failed else trial
            return failed

        if reached <= l2:
            boxes = [box for box in matcher.smaller_boxes(cutoff) if not matcher.is_futile(box)]
            bisect_left(boxes, True, key=fails)
        return core

    def _refuse_cutoff(self, request: str) -> None:
        if self.fixes_size:
            raise ValueError(f"a cutoff fixes the size; give a cutoff or a {request}, not both")


class _Matcher:
    """Chooses boxes of frequencies for one KDE, by a cutoff in bandwidth units, and solves them."""

    def __init__(self, kde: KDE, options: Caratheodory) -> None:
        problem = KDEProblem(kde)
        self.weights, self.cutoff_radius = problem.weights, problem.cutoff_radius
        self.spectrum, self.period = Spectrum(kde.kernel), options.period
        if options.cutoff is None and options.period is None:
            self.points = problem.points
            self.spreads = self.widths = np.ones(kde.dim)
        else:
            self.points = kde.points - (kde.points.min(axis=0) + kde.points.max(axis=0)) / 2
            self.spreads = self.widths = kde.bandwidth
            if kde.covariance is not None:  # Its conditional widths are below its marginal ones.
                correlation = kde.covariance / np.outer(kde.bandwidth, kde.bandwidth)
                self.widths = kde.bandwidth / np.sqrt(np.linalg.inv(correlation).diagonal())
        self.ranges = np.ptp(self.points, axis=0)

    def periods(self, cutoff: float) -> Array:
        """Periods at which the two ends of the data overlap about as little as the cutoff loses."""
        if self.period is not None:
            return np.full(len(self.ranges), float(self.period))
        share = min(max(self.spectrum.share_beyond(cutoff), _FINEST), 0.5)
        return self.ranges + self.spreads * self.cutoff_radius(share)

    def box(self, cutoff: float) -> FrequencyBox:
        return FrequencyBox.up_to(self._cutoffs(cutoff), self.periods(cutoff))

    def smaller_boxes(self, cutoff: float) -> list[FrequencyBox]:
        """Ever smaller parts of `box(cutoff)`. A solution for it is a start for each of them."""
        periods = self.periods(cutoff)
        cutoffs = [*(cutoff * 0.99 ** np.arange(400)), 0.0]
        boxes = (FrequencyBox.up_to(self._cutoffs(lower), periods) for lower in cutoffs)
        return list(dict.fromkeys(boxes))[1:]

    def _cutoffs(self, cutoff: float) -> Array:
        return np.where(self.ranges > 0, cutoff / self.widths, 0.0)

    def expected_size(self, box: FrequencyBox) -> float:
        """The numerical rank of the box's waves on the data's range (Landau and Widom 1980)."""
        waves = 2.0 * np.array(box.orders) + 1
        resolved = waves * self.ranges / box.periods
        fringe = -2 * math.log(_RANK_TOL) / np.pi**2 * np.log(np.e + np.pi * resolved / 2)
        return math.prod(np.minimum(waves, resolved + fringe).tolist())

    def is_futile(self, box: FrequencyBox) -> bool:
        """Whether a small sample faces so many moments that long work would save no row."""
        n = len(self.weights)
        return n <= MOST_POINTS and box.count > _MANY_MOMENTS and self.expected_size(box) > 8 * n

    def distinct_rows(self) -> Coreset:
        """One row for each point, with the weight of its ties. This matches every moment."""
        _, first, tie = np.unique(self.points, axis=0, return_index=True, return_inverse=True)
        return Coreset(first, np.bincount(tie.ravel(), self.weights).astype(float))

    def match(self, box: FrequencyBox, start: Coreset | None = None) -> Coreset:
        """Rows of `start`, or of all the data, with the same moments on `box`."""
        rows = np.arange(len(self.weights)) if start is None else start.indices
        rank = math.ceil(min(self.expected_size(box), len(rows)))
        if rank > MOST_POINTS:
            raise TooLargeError(
                f"matching {box.count:,} Fourier moments would keep about {rank:,} points, over "
                f"this method's limit of {MOST_POINTS:,}; {_CURE}"
            )
        box = box.with_short_periods(self.ranges)
        check_reduction(len(rows), box.count, rank, _CURE)
        if box.count > _MOST_PER_POINT * rank and box.count * rank > _QUICK_ENTRIES:
            raise TooLargeError(
                f"matching {box.count:,} Fourier moments with only {rank:,} points is over this "
                f"method's limit of {_MOST_PER_POINT} for each; remove far outliers, {_CURE}"
            )
        angles, moments = box.angles(self.points[rows]), box.transformer()

        def group_sums(members: Indices, weights: Array, edges: Indices) -> Array:
            sums = np.empty((len(edges) - 1, box.count))
            for group, (first, last) in enumerate(pairwise(edges)):
                found = moments(angles.take(members[first:last], axis=1), weights[first:last])
                # The moment at -ω is the conjugate, so these sums lose nothing.
                sums[group] = (found.real + found.imag).ravel()
            return sums

        weights = self.weights if start is None else start.weights
        kept, weights = reduce_rows(group_sums, weights, rank=rank, tol=_RANK_TOL)
        return Coreset(rows[kept], weights / weights.sum())
