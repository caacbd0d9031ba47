"""The entry points, which make one pass over a stream, or more if they must measure it first."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kdecore._utils.threads import serial_blas
from kdecore._utils.validation import Seed
from kdecore.compression import KDECoreset
from kdecore.density.bandwidth import Minimax, Variable
from kdecore.density.bandwidth.variable import DEFAULT_WIDENING, as_variable
from kdecore.density.domains import depends_on_data, variable_start
from kdecore.kernels import Kernel
from kdecore.methods.protocol import Method
from kdecore.nearconvex.data import as_data
from kdecore.nearconvex.matching.laplace import laplace
from kdecore.nearconvex.matching.plan import least_size_for
from kdecore.nearconvex.matching.queries import WIDENING, stream_for
from kdecore.nearconvex.plans import as_method
from kdecore.nearconvex.protocol import Loss, classifies
from kdecore.nearconvex.sampling import LossCoreset
from kdecore.streaming.accumulators.density import KDEAccumulator
from kdecore.streaming.accumulators.losses import (
    LossAccumulator,
    needs_total_weight,
    stream_query_count,
)
from kdecore.streaming.chunks import Sink
from kdecore.streaming.first_pass import FirstPass, follows_from_moments, repeat
from kdecore.streaming.loss_passes import recentred
from kdecore.streaming.sample_pass import SamplePass
from kdecore.streaming.sources import Feeder, as_source


def compress_stream(
    chunks: Any,
    *,
    bandwidth: ArrayLike | str | Minimax | Variable | None = None,
    size: int | None = None,
    tol: float | str | None = None,
    norm: str = "l2",
    floor: float | None = None,
    method: str | Method = "adaptive",
    kernel: str | Kernel = "gaussian",
    weights: Any = None,
    counts: bool = False,
    covariance: ArrayLike | str | None = None,
    bounds: Any = None,
    domain: Any = None,
    buffer: int | None = None,
    rng: Seed = None,
) -> KDECoreset:
    """Make a coreset of the KDE of points that do not fit in memory.

    Parameters
    ----------
    chunks : iterable, array or Dask collection
        An iterable of arrays or data frames, or of tuples `(points, weights)`; or one large array,
        such as a memory map; or a Dask array, a Dask data frame or a list of `dask.delayed` chunks,
        which are reduced on the current Dask scheduler.
    bandwidth : float, array_like, "scott", Minimax or Variable, optional
        Either this or `covariance` must be given. A rule costs an extra pass, so it needs chunks
        that can be read twice. The other rules of `kdecore.KDE` need all the points at once.
    size : int, optional
        The largest number of points to keep.
    tol : float or "noise", optional
        The largest error against the whole stream's KDE, in place of `size`. "noise" is a tenth of
        that estimate's sampling error.
    norm : {"l2", "sup", "relative"}
        The norm in which `tol` is measured, as for `kdecore.compress`.
    floor : float, optional
        The floor of the relative norm. The lower it is, the more rows are held in memory.
    method : str or Method
        How the final points are chosen, as for `kdecore.compress`.
    kernel : str or Kernel
        The kernel, as for `kdecore.KDE`.
    weights : array_like or Dask collection, optional
        Beside one array or Dask collection: a weight for each row.
    counts : bool
        Whether the weights are numbers of observations, for a bandwidth rule and for "noise".
    covariance : array_like, "scott" or "plug-in", optional
        The kernel's covariance matrix, in place of `bandwidth`.
    bounds : sequence, optional
        The limits at which the estimate is reflected, as for `kdecore.KDE`.
    domain : optional
        Where the data live, as for `kdecore.KDE`.
    buffer : int, optional
        The number of rows to gather before reducing them to a quarter as many. The default is
        2**18 or 256 times `size`, whichever is more, and less for wide rows.
    rng : int or numpy.random.Generator, optional
        The seed, or the source of randomness.

    Returns
    -------
    KDECoreset
        Its indices number the rows of the whole stream, and its error is against the whole stream's
        KDE: proved for the Gaussian and flat-top kernels in d ≤ 3, else estimated.

    Notes
    -----
    The rows pass through a merge-and-reduce tree [1]_, and `kdecore.compress` chooses from its
    root. If the inner nodes' error bounds sum to a, and the coreset's against the root is b, both
    relative to the root's KDE, then the bound that is reported is (a + b) / (1 - a).

    With a domain, "plug-in" or ``Variable()``, the extra pass keeps a sample of 131,072 rows. It
    gives the options of `HeavyTailed`, and a bandwidth that is then scaled to the stream's size. A
    `Variable` takes its factors from the root of the tree, and its error is an estimate.

    References
    ----------
    .. [1] Tukan, Maalouf and Feldman (2020), "Coresets for near-convex functions", NeurIPS,
       Algorithm 2.

    Examples
    --------
    >>> import numpy as np
    >>> from kdecore.streaming import compress_stream
    >>> chunks = (np.random.default_rng(seed).normal(size=10_000) for seed in range(5))
    >>> core = compress_stream(chunks, bandwidth=0.2, tol=1e-3, buffer=2**14, rng=0)
    >>> core.n, core.size < 60, core.error.l2 <= 1e-3, core.error.certified
    (50000, True, True, True)
    """
    source = as_source(chunks, weights)
    goal: dict[str, Any] = {"size": size, "tol": tol, "norm": norm, "floor": floor}
    goal |= {"method": method, "counts": counts, "buffer": buffer}
    make = partial(KDEAccumulator, **goal, kernel=kernel, bounds=bounds)
    variable = as_variable(bandwidth)
    widths: dict[str, Any] = {"bandwidth": bandwidth, "covariance": covariance}
    if by_default := variable is not None and variable.bandwidth is None:
        widths["bandwidth"] = variable_start(domain)
    elif variable:
        widths["bandwidth"] = variable.bandwidth
    rules = [value for value in widths.values() if isinstance(value, str | Minimax)]
    if not rules and not (depends_on_data(domain) and source.repeatable):
        widths["bandwidth"] = bandwidth
        return source.feed(make(**widths, domain=domain, rng=rng)).result()
    by_sample = by_default or str(covariance).strip().lower() == "plug-in"
    if rules and not (source.repeatable and (by_sample or follows_from_moments(rules[0]))):
        raise ValueError(
            f"a stream needs an explicit bandwidth in place of {rules[0]!r}; only 'scott', "
            "'minimax:BETA', 'plug-in' and Variable() can be streamed, and only over chunks that "
            "can be read twice, such as a list or a Dask collection"
        )
    # Bad options are refused before the long first pass.
    ones: dict[str, Any] = {name: 1.0 for name, value in widths.items() if value is not None}
    make(**ones)
    first: FirstPass
    if by_sample or domain is not None:
        first = SamplePass.over(source)
        found = first.smoothing_by(counts, **widths, kernel=kernel, bounds=bounds, domain=domain)
    else:
        first = FirstPass.over(source)
        found = first.bandwidth_by(widths, counts)
    if variable:
        start = found["bandwidth"] * (DEFAULT_WIDENING if by_default else 1)
        found["bandwidth"] = Variable(start, factors=variable.factors)
    return repeat(source, first, make(**found, rng=rng)).result()


def coreset_stream(
    chunks: Any,
    y: Any = None,
    *,
    loss: Loss,
    size: int,
    method: str = "sensitivity",
    queries: ArrayLike | None = None,
    weights: Any = None,
    total_weight: float | None = None,
    buffer: int | None = None,
    rng: Seed = None,
) -> LossCoreset:
    """Make a coreset for a loss, of rows that do not fit in memory.

    Parameters
    ----------
    chunks : iterable, array or Dask collection
        An iterable of `X`, `(X, y)` or `(X, y, weights)`, which may hold one class each; or one
        large array; or a Dask array, a Dask data frame or a list of `dask.delayed` chunks.
    y : array_like or Dask collection, optional
        Beside one array or Dask collection: a label for each row.
    loss : Loss
        The loss whose total the coreset should preserve.
    size : int
        The number of rows to draw.
    method : str
        How rows are drawn, as for `kdecore.nearconvex.coreset`.
    queries : (k, p) array, optional
        For "matched": where the loss will be asked. Finding the default ones, near the fit, usually
        takes two more passes. If the chunks can be read only once, it warns and is less accurate.
    weights : array_like or Dask collection, optional
        Beside one array or Dask collection: a weight for each row.
    total_weight : float, optional
        The weight of the whole stream (its number of rows, if it is unweighted), or an upper bound.
        `Logistic` and `Hinge` need it, except with "matched". If the chunks can be read twice, a
        first pass can count it.
    buffer : int, optional
        The number of rows to gather before reducing them to a quarter as many. The default is
        2**18 or 256 times `size`, whichever is more, and less for wide rows.
    rng : int or numpy.random.Generator, optional
        The seed, or the source of randomness.

    Returns
    -------
    LossCoreset
        It holds the chosen rows as `X` and `y`, and their numbers in the whole stream.

    Notes
    -----
    Each node of a merge-and-reduce tree [1]_ is a sensitivity sample of its children. A node with
    a share s of the total weight owns that share of the loss's penalty, so its bounds use C/s.

    For "matched", each node also records what its sample lacks of the loss at each query. The root
    then chooses from the rows that are held, to match the whole stream's exact loss.

    References
    ----------
    .. [1] Tukan, Maalouf and Feldman (2020), "Coresets for near-convex functions", NeurIPS,
       Algorithm 2.

    Examples
    --------
    >>> import numpy as np
    >>> from kdecore import nearconvex as nc
    >>> from kdecore.streaming import coreset_stream
    >>> chunks = [(X, X[:, 0] > 1) for X in np.random.default_rng(0).normal(size=(5, 2000, 3))]
    >>> coreset_stream(chunks, loss=nc.Logistic(C=1.0), size=100, rng=0).X.shape
    (100, 3)
    """
    source, method = as_source(chunks, y, weights), as_method(method)
    goal: dict[str, Any] = {"loss": loss, "size": size, "method": method, "queries": queries}
    make = partial(LossAccumulator, **goal, total_weight=total_weight, buffer=buffer)
    if method == "matched" and queries is None and source.repeatable:
        return _matched_around_the_fit(source, make, loss, size, np.random.default_rng(rng))
    wants_weight = total_weight is None and needs_total_weight(loss, method)
    wants_classes = queries is not None and classifies(loss)
    if not ((wants_weight or wants_classes) and source.repeatable):
        return source.feed(make(rng=rng)).result()
    make(total_weight=1.0)  # Refuses bad options before the long first pass.
    first = FirstPass.over(source, loss)
    found = {"total_weight": first.weight} if wants_weight else _classes(first)
    return repeat(source, first, make(**found, rng=rng)).result()


def _matched_around_the_fit(
    source: Feeder,
    make: Callable[..., LossAccumulator],
    loss: Loss,
    size: int,
    rng: np.random.Generator,
) -> LossCoreset:
    """One pass for a sample to fit, one to correct that fit, and one to match."""
    first = source.feed(make(rng=rng), "sampling")
    if (sample := first._sample_so_far()) is None:
        return first.result()
    with serial_blas():
        approximation = laplace(as_data(sample.X, sample.y, sample.weights, loss), loss)
    if size < least_size_for(len(approximation.centre), loss):
        return first.result()  # It falls back, and says so.
    approximation = recentred(approximation, source, sample, loss)
    count = stream_query_count(size) * 9 // 8  # A tenth are held out.
    queries = approximation.draw(count, stream_for("matching", rng), WIDENING)
    return repeat(source, first, make(queries=queries, **_classes(first), rng=rng)).result()


def _classes(first: Sink) -> dict[str, Any]:
    return {"classes": first._tally.classes} if len(first._tally.classes) > 1 else {}
