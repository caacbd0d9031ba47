"""The entry point: choose rows by a method, and measure what was lost."""

import math

import numpy as np

from kdecore import methods
from kdecore._utils.progress import progress_bar
from kdecore._utils.threads import serial_blas
from kdecore._utils.validation import Seed, as_count, as_positive, look_up
from kdecore.compression.result import KDECoreset
from kdecore.compression.size_search import Attempt, search_sizes, search_targets
from kdecore.coreset import Coreset
from kdecore.density.arguments import normalised
from kdecore.density.certificate import NORMS, Comparison, ErrorReport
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
        default, without `size`, is 1e-3.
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
        found = _choose(comparison, size, tol, norm, method, generator)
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


def _choose(
    comparison: Comparison,
    size: int | None,
    tol: float | None,
    norm: str,
    method: Method,
    rng: np.random.Generator,
) -> Attempt | None:
    """The coreset, or None for all the rows."""
    kde = comparison.kde
    if size is not None:
        return None if size >= kde.n else _accept(kde, method.select(kde, size, rng), size)
    if tol is None:
        assert isinstance(method, SelfSizing)
        return _accept(kde, method.select_fixed(kde, rng), kde.n)
    # Every attempt starts from one seed, so that the error falls steadily with the size.
    seed = rng.integers(2**63)
    with progress_bar("searching for the size", unit="try") as bar:

        def measured(core: Coreset, limit: int) -> Attempt:
            attempt = _accept(kde, core, limit)
            bar.update()
            return attempt._replace(error=comparison.error(attempt.kde, norm))

        def by_size(size: int) -> Attempt:
            return measured(method.select(kde, size, np.random.default_rng(seed)), size)

        def by_error(l2: float) -> Attempt:
            assert isinstance(method, ErrorDriven)
            return measured(method.select_for_error(kde, l2, np.random.default_rng(seed)), kde.n)

        if isinstance(method, ErrorDriven) and kde.n > 1:
            return search_targets(by_error, tol, retry_when_met=norm != "l2")
        return search_sizes(by_size, tol, kde.n)


def _accept(kde: KDE, core: Coreset, limit: int) -> Attempt:
    if not isinstance(core, Coreset):
        raise ValueError(f"a method must return a kdecore.Coreset, not {type(core).__name__}")
    if core.size > limit or core.indices[-1] >= kde.n:
        raise ValueError(
            f"a method must return at most {limit} rows, numbered below {kde.n}, but it returned "
            f"{core.size}, up to row {core.indices[-1]}"
        )
    return Attempt(core, kde._take(core.indices, normalised(core.weights)), math.nan)
