"""The entry points, which make one pass over a stream, or two if they must measure it first."""

from collections.abc import Callable
from typing import Any, TypeVar

from numpy.typing import ArrayLike

from kdecore._utils.validation import Seed
from kdecore.compression import KDECoreset
from kdecore.density.bandwidth import Minimax
from kdecore.kernels import Kernel
from kdecore.methods.protocol import Method
from kdecore.nearconvex.protocol import Loss
from kdecore.nearconvex.sampling import LossCoreset
from kdecore.streaming.accumulator import Accumulator
from kdecore.streaming.density import KDEAccumulator
from kdecore.streaming.first_pass import Survey, follows_from_moments
from kdecore.streaming.losses import LossAccumulator, needs_total_weight
from kdecore.streaming.sources import Feeder, as_source

A = TypeVar("A", bound=Accumulator)


def compress_stream(
    chunks: Any,
    *,
    bandwidth: ArrayLike | str | Minimax | None = None,
    size: int | None = None,
    tol: float | None = None,
    norm: str = "l2",
    method: str | Method = "adaptive",
    kernel: str | Kernel = "gaussian",
    weights: Any = None,
    counts: bool = False,
    covariance: ArrayLike | str | None = None,
    bounds: Any = None,
    buffer: int | None = None,
    rng: Seed = None,
) -> KDECoreset:
    """`kdecore.compress` for points that do not fit in memory.

    Parameters
    ----------
    chunks
        An iterable of arrays or data frames, or of tuples `(points, weights)`; or one large array,
        such as a memory map; or a Dask array, a Dask data frame or a list of `dask.delayed` chunks,
        which are reduced on the current Dask scheduler.
    bandwidth, covariance
        One of them must be given. "scott" and `Minimax` cost an extra pass, so they need chunks
        that can be read twice. The other rules need all the points at once.
    weights : optional
        Beside one array or Dask collection: a weight for each row.
    buffer : int, optional
        The number of rows to gather before reducing them to a quarter as many. The default is
        2**18 or 256 times `size`, whichever is more, and less for wide rows.
    size, tol, norm, method, rng
        As for `kdecore.compress`. `method` chooses the final rows.
    kernel, counts, bounds
        As for `kdecore.KDE`.

    Returns
    -------
    KDECoreset
        Its indices number the rows of the whole stream, and its error is against the whole stream's
        KDE: proved for the Gaussian and flat-top kernels in d ≤ 3, else estimated.

    Examples
    --------
    >>> import numpy as np
    >>> chunks = (np.random.default_rng(seed).normal(size=10_000) for seed in range(5))
    >>> core = compress_stream(chunks, bandwidth=0.2, tol=1e-3, buffer=2**14, rng=0)
    >>> core.n, core.size < 60, core.error.l2 <= 1e-3, core.error.certified
    (50000, True, True, True)
    """
    source, widths = as_source(chunks, weights), {"bandwidth": bandwidth, "covariance": covariance}
    goal: dict[str, Any] = {"size": size, "tol": tol, "norm": norm, "method": method}
    options: dict[str, Any] = goal | {"kernel": kernel, "bounds": bounds, "buffer": buffer}
    rules = [value for value in widths.values() if isinstance(value, str | Minimax)]
    if not rules:
        return source.feed(KDEAccumulator(**widths, **options, rng=rng)).result()  # type: ignore[arg-type]
    if not (source.repeatable and follows_from_moments(rules[0])):
        raise ValueError(
            f"a stream needs an explicit bandwidth in place of {rules[0]!r}; only 'scott' and "
            "'minimax:BETA' can be streamed, and only over chunks that can be read twice, such as "
            "a list or a Dask collection"
        )
    KDEAccumulator(bandwidth=1.0, **options)  # Refuses bad options before the long first pass.

    def accumulator(survey: Survey) -> KDEAccumulator:
        return KDEAccumulator(**survey.widths(widths, counts), **options, rng=rng)

    return _twice(source, Survey(), accumulator).result()


def coreset_stream(
    chunks: Any,
    y: Any = None,
    *,
    loss: Loss,
    size: int,
    method: str = "sensitivity",
    weights: Any = None,
    total_weight: float | None = None,
    buffer: int | None = None,
    rng: Seed = None,
) -> LossCoreset:
    """`nearconvex.coreset` for rows that do not fit in memory.

    Parameters
    ----------
    chunks
        An iterable of `X`, `(X, y)` or `(X, y, weights)`, which may hold one class each; or one
        large array; or a Dask array, a Dask data frame or a list of `dask.delayed` chunks.
    y, weights : optional
        Beside one array or Dask collection: a label and a weight for each row.
    total_weight : float, optional
        The weight of the whole stream (its number of rows, if it is unweighted), or an upper bound.
        `Logistic` and `Hinge` need it. If the chunks can be read twice, a first pass can count it.
    buffer : int, optional
        As for `compress_stream`.
    loss, size, method, rng
        As for `nearconvex.coreset`.

    Returns
    -------
    LossCoreset
        It holds the chosen rows as `X` and `y`, and their numbers in the whole stream.

    References
    ----------
    Tukan, Maalouf and Feldman (2020), Coresets for Near-Convex Functions, Algorithm 2.

    Examples
    --------
    >>> import numpy as np
    >>> from kdecore import nearconvex as nc
    >>> chunks = [(X, X[:, 0] > 1) for X in np.random.default_rng(0).normal(size=(5, 2000, 3))]
    >>> coreset_stream(chunks, loss=nc.Logistic(C=1.0), size=100, rng=0).X.shape
    (100, 3)
    """
    source = as_source(chunks, y, weights)
    options: dict[str, Any] = {"loss": loss, "size": size, "method": method, "buffer": buffer}
    if total_weight is not None or not (needs_total_weight(loss) and source.repeatable):
        return source.feed(LossAccumulator(total_weight=total_weight, **options, rng=rng)).result()
    LossAccumulator(total_weight=1.0, **options)  # Refuses bad options before the long first pass.

    def accumulator(survey: Survey) -> LossAccumulator:
        return LossAccumulator(total_weight=survey.weight, **options, rng=rng)

    return _twice(source, Survey(loss), accumulator).result()


def _twice(source: Feeder, survey: Survey, build: Callable[[Survey], A]) -> A:
    survey = source.feed(survey, "measuring")
    if survey.weight == 0:
        raise ValueError("the stream is empty; give at least one row with weight")
    accumulator = source.feed(build(survey))
    if accumulator.n != survey.n:
        raise ValueError(
            f"the stream had {survey.n:,} rows when first read and {accumulator.n:,} the second "
            "time; give the bandwidth or total_weight as a number, so that one pass is enough"
        )
    return accumulator
