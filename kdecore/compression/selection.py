"""The entry point: choose rows by a method, and measure what was lost."""

import math
from collections.abc import Callable
from typing import cast

import numpy as np

from kdecore import methods
from kdecore._utils.progress import progress_bar
from kdecore._utils.threads import meanwhile, serial_blas
from kdecore._utils.validation import Seed
from kdecore.compression.goal import NOISE, NOISE_SHARE, as_goal
from kdecore.compression.result import KDECoreset
from kdecore.compression.size_search import Attempt, search_sizes, search_targets
from kdecore.compression.usefulness import check_error, check_size
from kdecore.coreset import Coreset
from kdecore.density.arguments import normalised
from kdecore.density.certificate import RESOLUTION, Comparison, no_error
from kdecore.density.derived import on_rows
from kdecore.density.estimator import KDE
from kdecore.density.queries import check_relative_norm, sample_size
from kdecore.methods.protocol import ErrorDriven, Method, SelfSizing

_SEEDS = 2**63
"""Derived seeds are drawn from the whole numbers below this."""


def compress(
    kde: KDE,
    *,
    size: int | None = None,
    tol: float | str | None = None,
    norm: str = "l2",
    floor: float | None = None,
    method: str | Method = "adaptive",
    rng: Seed = None,
) -> KDECoreset:
    r"""Shrink a KDE to a few weighted points of its own, and report the error.

    Parameters
    ----------
    kde : KDE
        The full estimate f.
    size : int, optional
        Keep at most this many points.
    tol : float or "noise", optional
        Keep as few points as the method can while the error is at most this. "noise" is a tenth
        of the estimate's own sampling error in L2. The default, without `size`, is 1e-3, or 0.02
        in the relative norm. At 1e-9 or less, which rounding hides, every row is kept.
    norm : {"l2", "sup", "relative"}, default "l2"
        The error that `tol` bounds. Choose "relative" where the tails matter, as they do to
        log-densities. The adaptive method then aims at that error, with `size` too.
    floor : float, default 1e-4
        For the relative norm, the share of the peak below which the error is taken as absolute.
    method : str or Method, default "adaptive"
        One of "adaptive", "caratheodory", "halving", "herding", "quantile" and "random", an object
        from `kdecore.methods`, or your own.
    rng : int or numpy.random.Generator, optional
        The seed or the source of randomness.

    Returns
    -------
    KDECoreset
        The rows, their weights, their estimate g and its error.

    Raises
    ------
    ValueError
        If `size` is so small for the bandwidth that the L2 error is 1 or more, like that of zero.

    See Also
    --------
    thin : For averages, such as those of a Markov chain, in any dimension.

    Notes
    -----
    The L2 and sup errors are :math:`\|g - f\| / \|f\|`, and the relative one is

    .. math:: \sup_x |g(x) - f(x)| / \max(f(x), \mathrm{floor} \cdot \sup f).

    Each is over all of space, and is measured apart from the method. It is a proved bound for the
    Gaussian and flat-top kernels in up to three dimensions; `ErrorReport` says what holds beyond.
    On a `Positive` or `HeavyTailed` axis, f and g are the densities on the scale where they are
    smoothed. Under a `Variable` bandwidth the errors are estimates.

    For the kernel K and N observations, the squared sampling error is estimated by
    :math:`(\|K\|^2 - \|f\|^2) / (N - 1)`. The L2 risk is at least the sampling error, so under
    "noise" it grows by at most a tenth.

    References
    ----------
    Turner, Liu and Rigollet (2021), A statistical perspective on coreset density estimation.

    Examples
    --------
    >>> import kdecore, numpy as np
    >>> kde = kdecore.KDE(np.random.default_rng(0).normal(size=100_000))
    >>> core = kdecore.compress(kde, tol=1e-3, rng=0)
    >>> core.size < 60, core.error.l2 <= 1e-3, core.error.certified
    (True, True, True)
    >>> kdecore.compress(kde, tol=0.02, norm="relative", rng=0).error.relative <= 0.02
    True
    """
    core = compress_unchecked(
        kde, size=size, tol=tol, norm=norm, floor=floor, method=method, rng=rng, screen=check_size
    )
    check_error(core.error.l2, core.size if size is None else size)
    return core


def compress_unchecked(
    kde: KDE,
    *,
    size: int | None = None,
    tol: float | str | None = None,
    norm: str = "l2",
    floor: float | None = None,
    method: str | Method = "adaptive",
    rng: Seed = None,
    screen: Callable[[Comparison, int], None] = lambda comparison, size: None,
) -> KDECoreset:
    """Like `compress`, but it accepts any error. `screen` may refuse a size before any work."""
    if not isinstance(kde, KDE):
        raise ValueError(f"compress takes a KDE, not {type(kde).__name__}; pass KDE(points)")
    method = methods.resolve(method)
    goal = as_goal(size, tol, norm, floor, method)
    if goal.floor is not None:
        check_relative_norm(kde)
        method = methods.for_relative_error(method, goal.floor)
    # A new seed is drawn, since the caller may have generated the data from this same seed.
    derived_seed = np.random.default_rng(rng).integers(_SEEDS)
    generator = np.random.default_rng(derived_seed)

    # Rows without weight take no part.
    rows = np.flatnonzero(kde.weights)
    full = kde if len(rows) == kde.n else on_rows(kde, rows, kde.weights[rows])
    comparison = Comparison(full, floor=goal.floor)
    with serial_blas():
        if goal.tol is None:
            found = _select_by_size(comparison, goal.size, method, generator, screen)
        else:
            tol = goal.tol
            if tol == NOISE:
                tol = NOISE_SHARE * comparison.sampling_error(sample_size(kde))
            found = _search(comparison, float(tol), goal.norm, method, generator.integers(_SEEDS))
        if found is None:  # Every row is kept.
            return KDECoreset(rows, full.weights, full, no_error(goal.floor), kde.n)
        error = comparison.report(found.kde)

    small = found.kde
    if comparison.kde is not full:  # Return from smoothing coordinates to the data's own.
        small = on_rows(full, found.core.indices, found.kde.weights)
    return KDECoreset(rows[found.core.indices], small.weights, small, error, kde.n)


def _select_by_size(
    comparison: Comparison,
    size: int | None,
    method: Method,
    rng: np.random.Generator,
    screen: Callable[[Comparison, int], None],
) -> Attempt | None:
    """The method's coreset, or None if every row is to be kept.

    If `size` is None, the method's own options fix the size.
    """
    kde = comparison.kde
    if size is None:
        return accept(kde, cast(SelfSizing, method).select_fixed(kde, rng), kde.n)
    if size >= kde.n:
        return None
    screen(comparison, size)
    # Most of a method's work is serial, so a second thread can start on the error report.
    with meanwhile(comparison.prepare):
        return accept(kde, method.select(kde, size, rng), size)


def _search(
    comparison: Comparison, tol: float, norm: str, method: Method, seed: np.integer
) -> Attempt | None:
    """The smallest coreset found within `tol`, or None if every row must be kept.

    Every attempt starts from the same seed, so that the error falls steadily with the size.
    """
    kde = comparison.kde
    if tol <= RESOLUTION:  # Only all the rows are known to be that close.
        return None
    with progress_bar("searching for the size", unit="try") as bar:

        def measured(core: Coreset, limit: int) -> Attempt:
            attempt = accept(kde, core, limit)
            bar.update()
            return attempt._replace(error=comparison.error(attempt.kde, norm))

        def by_size(size: int) -> Attempt:
            return measured(method.select(kde, size, np.random.default_rng(seed)), size)

        if not isinstance(method, ErrorDriven) or kde.n == 1:
            return search_sizes(by_size, tol, kde.n)
        select_for_error = method.select_for_error

        def by_error(l2: float) -> Attempt:
            return measured(select_for_error(kde, l2, np.random.default_rng(seed)), kde.n)

        return search_targets(by_error, tol, retry_when_met=norm == "sup")


def accept(kde: KDE, core: Coreset, limit: int) -> Attempt:
    """Check what a method returned, and build its estimate. The error is left unmeasured."""
    if not isinstance(core, Coreset):
        raise ValueError(f"a method must return a kdecore.Coreset, not {type(core).__name__}")
    if core.size > limit or core.indices[-1] >= kde.n:
        raise ValueError(
            f"a method must return at most {limit} rows, numbered below {kde.n}, but it returned "
            f"{core.size}, up to row {core.indices[-1]}"
        )
    return Attempt(core, on_rows(kde, core.indices, normalised(core.weights)), error=math.nan)
