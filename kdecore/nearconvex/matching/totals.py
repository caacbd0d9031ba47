"""A loss at many queries, a block of rows at a time, so that its terms are never held whole."""

from collections.abc import Callable

import numpy as np

from kdecore._utils.progress import progress_bar
from kdecore._utils.threads import blocks, serial_blas, thread_map
from kdecore._utils.validation import Array
from kdecore.nearconvex.data import Data
from kdecore.nearconvex.losses.base import LinearModelLoss
from kdecore.nearconvex.protocol import Loss

NO_PENALTY = 2.0**200
"""A total weight so large that a row's share of any penalty vanishes."""

_BLOCK_ROWS, _BLOCK_QUERIES = 2**9, 2**7
"""The allocator would hand larger blocks back to the system, and fault them in again."""


def row_terms(data: Data, loss: Loss, queries: Array, total_weight: float) -> Array:
    """The terms that these rows have as part of a set with that total weight."""
    X, y, weights = data
    parts = blocks(len(queries), _BLOCK_QUERIES)
    scaled = weights * (total_weight / weights.sum())
    return np.hstack([_checked_terms(Data(X, y, scaled), loss, queries[part]) for part in parts])


def loss_totals(
    data: Data,
    loss: Loss,
    queries: Array,
    total_weight: float | None = None,
    factors: Array | None = None,
) -> Array:
    """Σ factorᵢ f(pᵢ, x) at each query. The default factors, the weights, give the loss."""
    multipliers = data.weights if factors is None else factors
    total = data.weights.sum() if total_weight is None else total_weight

    def total_of(rows: slice) -> Array:
        X, y, weights = data.take(rows)
        block = Data(X, y, weights * (total / weights.sum()))
        parts = blocks(len(queries), _BLOCK_QUERIES)
        return np.hstack(
            [multipliers[rows] @ _checked_terms(block, loss, queries[p]) for p in parts]
        )

    return np.sum(over_blocks(total_of, len(multipliers), loss), axis=0)


def over_blocks(
    function: Callable[[slice], Array], n: int, loss: Loss, queries: int = _BLOCK_QUERIES
) -> list[Array]:
    """The function of each block of rows, which is longer if it takes only a few `queries`.

    A user's own code may not be safe on threads.
    """
    parts = blocks(n, _BLOCK_ROWS * min(max(_BLOCK_QUERIES // queries, 1), 16))

    def counted(rows: slice) -> Array:
        bar.update(rows.stop - rows.start)
        return function(rows)

    with serial_blas(), progress_bar("evaluating the loss", n, "row") as bar:
        if isinstance(loss, LinearModelLoss):
            return thread_map(counted, parts)
        return list(map(counted, parts))


def relative_error(found: Array, totals: Array) -> float:
    """The worst one. A loss that is zero where it should be has none."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(np.where(found == totals, 0, abs(found - totals) / abs(totals)).max())


def check_totals(totals: Array) -> Array:
    if not np.isfinite(totals).all():
        raise ValueError(
            "the loss is infinite or NaN at some of the queries; give queries at which it is "
            "finite, or rescale the data"
        )
    return totals


def _checked_terms(data: Data, loss: Loss, queries: Array) -> Array:
    terms, shape = np.asarray(loss.terms(*data, queries), float), (len(data.weights), len(queries))
    if terms.shape != shape:
        raise ValueError(
            f"the terms of {type(loss).__name__} must have shape {shape}, a row for each of the "
            f"rows given and a column for each query, not {terms.shape}"
        )
    return terms
