"""The coreset of a loss over a stream, in one pass or, to keep its fit, in a few."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kdecore._utils.threads import serial_blas
from kdecore._utils.validation import Seed
from kdecore.nearconvex.matching.laplace import laplace
from kdecore.nearconvex.matching.plan import least_size_for
from kdecore.nearconvex.matching.queries import WIDENING, stream_for
from kdecore.nearconvex.plans import method_for
from kdecore.nearconvex.protocol import Loss, classifies
from kdecore.nearconvex.sampling import LossCoreset
from kdecore.streaming.accumulators.losses import (
    FITTING_METHODS,
    LossAccumulator,
    needs_total_weight,
    stream_query_count,
)
from kdecore.streaming.chunks import Sink
from kdecore.streaming.first_pass import FirstPass, repeat
from kdecore.streaming.loss_passes import LossSample
from kdecore.streaming.sources import Feeder, as_source


def coreset_stream(
    chunks: Any,
    y: Any = None,
    *,
    loss: Loss,
    size: int,
    method: str = "auto",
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
        How rows are chosen, as for `kdecore.nearconvex.coreset`. "auto" usually reads the chunks
        two or three times, to keep their fit. If it can read them once, it keeps each part's.
    queries : (k, p) array, optional
        Where the loss will be asked, for "matched". The default ones are near the fit.
    weights : array_like or Dask collection, optional
        Beside one array or Dask collection: a weight for each row.
    total_weight : float, optional
        The weight of the whole stream (its number of rows, if it is unweighted), or an upper bound.
        `Logistic` and `Hinge` need it, except with "auto" and "matched". If the chunks can be read
        twice, a first pass can count it.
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

    For "auto", further passes take Newton steps, and reweight the root until its fit is the
    stream's. With one pass only, each node is reweighted to keep its own fit.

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
    source = as_source(chunks, y, weights)
    method = method_for(method, loss, queries)
    goal: dict[str, Any] = {
        "loss": loss,
        "size": size,
        "method": method,
        "queries": queries,
        "total_weight": total_weight,
        "buffer": buffer,
    }
    if method in FITTING_METHODS and queries is None and source.repeatable:
        return _around_the_fit(source, goal, np.random.default_rng(rng))
    accumulator = partial(LossAccumulator, **goal)
    wants_weight = total_weight is None and needs_total_weight(loss, method)
    wants_classes = queries is not None and classifies(loss)
    wants_first_pass = wants_weight or wants_classes
    if not (wants_first_pass and source.repeatable):
        return source.feed(accumulator(rng=rng)).result()
    accumulator(total_weight=1.0)  # This refuses bad options before the long first pass.
    first = FirstPass.over(source, loss)
    found = {"total_weight": first.weight} if wants_weight else _classes_option(first)
    return repeat(source, first, accumulator(**found, rng=rng)).result()


def _around_the_fit(source: Feeder, goal: dict[str, Any], rng: np.random.Generator) -> LossCoreset:
    """The coreset of a stream that can be read again, when no queries are given.

    One pass takes a sample, and a few more give that sample the stream's fit. For "matched", a last
    pass matches the loss at queries around the fit.
    """
    first = source.feed(LossSample(**goal, rng=rng), "sampling")
    corrected = first.correct(source)
    if corrected is None or goal["method"] == "auto":
        return first.result()
    sample, fit = corrected
    if goal["size"] < least_size_for(len(fit), goal["loss"]):
        return first.result()
    with serial_blas():
        approximation = laplace(sample, goal["loss"], fit)
    matched_count = stream_query_count(goal["size"])
    held_out_count = matched_count // 8
    query_rng = stream_for("matching", rng)
    queries = approximation.draw(matched_count + held_out_count, query_rng, WIDENING)
    options: dict[str, Any] = goal | {"queries": queries} | _classes_option(first)
    matching = LossAccumulator(**options, rng=rng)
    return repeat(source, first, matching).result()


def _classes_option(first: Sink) -> dict[str, Any]:
    """The keyword that tells an accumulator the classes which a first pass met, if it met two."""
    classes = first._tally.classes
    return {"classes": classes} if len(classes) > 1 else {}
