"""The coreset of Turner, Liu and Rigollet, which matches the sample's low Fourier moments."""

from dataclasses import dataclass

import numpy as np

from kdecore._utils.validation import as_positive
from kdecore.coreset import Coreset
from kdecore.density.certificate import measure_error
from kdecore.density.derived import on_rows
from kdecore.density.estimator import KDE
from kdecore.methods.moment_matching import LEAST_SHARE, MomentMatcher, limited_share
from kdecore.methods.moments import FrequencyBox
from kdecore.methods.protocol import ErrorDriven, Method, SelfSizing

_BISECTIONS = 40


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
    O(m × A) memory. A request is refused at once if it would keep more than 4,096 rows, or need
    more than 4 GiB. It is also refused if there are over 512 frequencies for each row kept, unless
    m × A is at most 2²⁴.

    A very long period is replaced by a shorter one. On the data, each original wave is a
    combination of the new waves, so the original moments still match. This is done on an axis that
    has over 256 positive frequencies, if its period is over 32 times the data's range. The work
    then stops growing with the period, but in the plane it is still several times the default's.

    With neither option given, a covariance is whitened away. With either, the moments are those of
    the data as they are, and one far outlier can stretch the default period past the limits.

    The transform of a kernel with kinks falls slowly, so a small `tol` needs a high cutoff. Above
    one dimension that keeps nearly every row of a small sample, and is refused for a large one.
    Even one positive frequency on each axis makes 3^d frequencies in all. Above three dimensions
    their moments are summed directly, and a coreset of ordinary size is no better than a random
    sample.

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
        matcher = MomentMatcher(kde, self.cutoff, self.period)
        cutoff_in_bandwidths = self.cutoff * matcher.widths.min()
        periods = matcher.periods(cutoff_in_bandwidths)
        return matcher.match(FrequencyBox.up_to(np.full(kde.dim, self.cutoff), periods))

    def select(self, kde: KDE, size: int, rng: np.random.Generator) -> Coreset:
        self._refuse_cutoff("size")
        matcher = MomentMatcher(kde, self.cutoff, self.period)
        cutoff = _highest_cutoff(matcher, size)
        core = matcher.match(matcher.box(cutoff))
        for box in matcher.smaller_boxes(cutoff):  # The expected size is close, but is not a bound.
            if core.size <= size:
                break
            core = matcher.match(box, core)
        return core

    def select_for_error(self, kde: KDE, l2: float, rng: np.random.Generator) -> Coreset:
        self._refuse_cutoff("tol")
        matcher = MomentMatcher(kde, self.cutoff, self.period)
        # Raise the cutoff, by lowering the share of the kernel's norm beyond it, until l2 is met.
        share = limited_share(l2)
        while True:
            cutoff = matcher.spectrum.cutoff_for(share)
            box = matcher.box(cutoff)
            if matcher.is_futile(box):
                return _reduced_further(kde, matcher, matcher.distinct_rows(), cutoff, l2)
            core = matcher.match(box)
            error = _l2_error(kde, core)
            if error <= l2:
                return _reduced_further(kde, matcher, core, cutoff, l2)
            if share == LEAST_SHARE:
                return core
            # The error is taken to be proportional to the share, and the next try aims at l2 / 2.
            share = max(share * l2 / error / 2, LEAST_SHARE)

    def _refuse_cutoff(self, request: str) -> None:
        if self.fixes_size:
            raise ValueError(f"a cutoff fixes the size; give a cutoff or a {request}, not both")


def _highest_cutoff(matcher: MomentMatcher, size: int) -> float:
    """The highest useful cutoff whose expected size is at most `size`, by bisection."""
    low = 0.0
    high = matcher.spectrum.cutoff_for(LEAST_SHARE)
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        if matcher.expected_size(matcher.box(middle)) <= size:
            low = middle
        else:
            high = middle
    return low


def _reduced_further(
    kde: KDE, matcher: MomentMatcher, core: Coreset, cutoff: float, l2: float
) -> Coreset:
    """Reduce a coreset for `cutoff` to one for the smallest box that still meets `l2`."""
    boxes = [box for box in matcher.smaller_boxes(cutoff) if not matcher.is_futile(box)]
    best = core
    # The boxes shrink along the list. Bisect for the first that is too small to meet `l2`.
    low = 0
    high = len(boxes)
    while low < high:
        middle = (low + high) // 2
        trial = matcher.match(boxes[middle], best)
        if _l2_error(kde, trial) > l2:
            high = middle
        else:
            best = trial
            low = middle + 1
    return best


def _l2_error(kde: KDE, core: Coreset) -> float:
    return measure_error(kde, on_rows(kde, core.indices, core.weights)).l2
