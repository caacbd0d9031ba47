"""The entry point: choose rows by a method, and measure what was lost."""

import math
from collections.abc import Callable
from functools import partial
from typing import cast

import numpy as np

from kdecore import methods
from kdecore._utils.progress import progress_bar
from kdecore._utils.threads import serial_blas
from kdecore._utils.validation import Seed, as_count, as_positive, look_up
from kdecore.compression.result import KDECoreset
from kdecore.compression.size_search import Attempt, search_sizes, search_targets
from kdecore.coreset import Coreset
from kdecore.density.arguments import normalised
from kdecore.density.certificate import NORMS, RESOLUTION, Comparison, ErrorReport
from kdecore.density.estimator import KDE
from kdecore.methods.protocol import ErrorDriven, Method, SelfSizing

DEFAULT_TOL = 1e-3


def compress(
    kde: KDE,
    *,
    size: int | None = None,
    tol: float | None = None,
    norm: str = "l2",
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
    tol : float, optional
        Keep as few points as the method can while the relative error is at most this. The
        default, without `size`, is 1e-3. At 1e-9 or less, which rounding hides, every row is kept.
    norm : {"l2", "sup"}, default "l2"
        The error that `tol` bounds.
    method : str or Method, default "adaptive"
        One of "adaptive", "caratheodory", "halving", "herding", "quantile" and "random", an object
        from `kdecore.methods`, or your own.
    rng : int or numpy.random.Generator, optional
        The seed or the source of randomness.

    Returns
    -------
    KDECoreset
        The rows, their weights, their estimate g and its error.

    Notes
    -----
    The error is :math:`\|g - f\| / \|f\|`, over all of space. It is measured apart from the
    method, and is a proved bound for the Gaussian and flat-top kernels in up to three dimensions.
    Elsewhere it is an estimate.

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
    """
    if not isinstance(kde, KDE):
        raise ValueError(f"compress takes a KDE, not {type(kde).__name__}; pass KDE(points)")
    method = methods.resolve(method)
    size, tol, norm = check_request(size, tol, norm, method)
    # A derived stream: with rng=0, the caller's own may be the one that drew the data.
    generator = np.random.default_rng(np.random.default_rng(rng).integers(2**63))
    rows = np.flatnonzero(kde.weights)
    full = kde if len(rows) == kde.n else kde._take(rows, kde.weights[rows])
    comparison = Comparison(full)
    with serial_blas():
        found = None
        if tol is not None:
            found = _search(comparison, tol, norm, method, generator.integers(2**63))
        elif size is None:
            found = _accept(full, cast(SelfSizing, method).select_fixed(full, generator), full.n)
        elif size < full.n:
            found = _accept(full, method.select(full, size, generator), size)
        if found is None:
            exact = ErrorReport(0.0, 0.0, certified=True)
            return KDECoreset(rows, full.weights, full, exact, kde.n)
        error = comparison.report(found.kde)
    return KDECoreset(rows[found.core.indices], found.kde.weights, found.kde, error, kde.n)


def check_request(
    size: int | None, tol: float | None, norm: str, method: Method
) -> tuple[int | None, float | None, str]:
    """Validate the options. Both `size` and `tol` come back None if the method fixes the size."""
    norm = look_up(norm, {name: name for name in NORMS}, "norm")
    if size is not None and tol is not None:
        raise ValueError("give size or tol, not both: each determines the other")
    if isinstance(method, SelfSizing) and method.fixes_size:
        if size is not None or tol is not None:
            raise ValueError(f"{method!r} fixes the size itself; leave out size and tol")
        return None, None, norm
    if size is not None:
        return as_count(size, "size"), None, norm
    return None, DEFAULT_TOL if tol is None else as_positive(tol, "tol"), norm


def _search(
    comparison: Comparison, tol: float, norm: str, method: Method, seed: np.integer
) -> Attempt | None:
    """Every attempt starts from one seed, so that the error falls steadily with the size."""
    kde = comparison.kde
    if tol <= RESOLUTION:  # Only all the rows are known to be that close.
        return None
    with progress_bar("searching for the size", unit="try") as bar:

        def measured(select: Callable[..., Coreset], goal: float, limit: int) -> Attempt:
            attempt = _accept(kde, select(kde, goal, np.random.default_rng(seed)), limit)
            bar.update()
            return attempt._replace(error=comparison.error(attempt.kde, norm))

        if isinstance(method, ErrorDriven) and kde.n > 1:
            by_error = partial(measured, method.select_for_error, limit=kde.n)
            return search_targets(by_error, tol, retry_when_met=norm != "l2")
        return search_sizes(lambda size: measured(method.select, size, size), tol, kde.n)


def _accept(kde: KDE, core: Coreset, limit: int) -> Attempt:
    if not isinstance(core, Coreset):
        raise ValueError(f"a method must return a kdecore.Coreset, not {type(core).__name__}")
    if core.size > limit or core.indices[-1] >= kde.n:
        raise ValueError(
            f"a method must return at most {limit} rows, numbered below {kde.n}, but it returned "
            f"{core.size}, up to row {core.indices[-1]}"
        )
    return Attempt(core, kde._take(core.indices, normalised(core.weights)), math.nan)
