"""A loss at many queries, a block of rows at a time, so that its terms are never held whole."""

from collections.abc import Callable

import numpy as np

from kdecore._utils.progress import progress_bar
from kdecore._utils.threads import blocks, serial_blas, thread_map
from kdecore._utils.validation import Array
from kdecore.nearconvex.data import Data
from kdecore.nearconvex.losses.base import is_linear_model
from kdecore.nearconvex.protocol import Loss

NO_PENALTY = 2.0**200
"""A total weight so large that a row's share of any penalty vanishes."""

_BLOCK_ROWS = 2**9
_BLOCK_QUERIES = 2**7
"""Larger blocks of terms are slower: the allocator returns each to the system when it is freed."""

_MAX_BLOCK_GROWTH = 16
"""With few queries, a block may have up to this many times `_BLOCK_ROWS` rows."""


def row_terms(data: Data, loss: Loss, queries: Array, total_weight: float) -> Array:
    """Return the `(rows, queries)` terms of rows that are part of a set with this total weight."""
    rescaled = _with_total_weight(data, total_weight)
    parts = blocks(len(queries), _BLOCK_QUERIES)
    return np.hstack([_checked_terms(rescaled, loss, queries[part]) for part in parts])


def loss_totals(
    data: Data,
    loss: Loss,
    queries: Array,
    total_weight: float | None = None,
    factors: Array | None = None,
) -> Array:
    """Return Σ factorᵢ f(pᵢ, x) at each query x. By default the factors are the weights.

    A penalty is shared out over `total_weight`, which by default is that of these rows.
    """
    multipliers = data.weights if factors is None else factors
    total = data.weights.sum() if total_weight is None else total_weight

    def totals_of(rows: slice) -> Array:
        block = _with_total_weight(data.take(rows), total)
        totals = []
        for part in blocks(len(queries), _BLOCK_QUERIES):
            totals.append(multipliers[rows] @ _checked_terms(block, loss, queries[part]))
        return np.hstack(totals)

    return np.sum(over_blocks(totals_of, len(multipliers), loss), axis=0)


def over_blocks(
    function: Callable[[slice], Array], n: int, loss: Loss, queries: int = _BLOCK_QUERIES
) -> list[Array]:
    """Call `function` on each block of `n` rows, and return the results in order.

    `queries` is how many queries `function` evaluates. With fewer, the blocks are longer.
    """
    growth = int(np.clip(_BLOCK_QUERIES // queries, 1, _MAX_BLOCK_GROWTH))
    parts = blocks(n, _BLOCK_ROWS * growth)

    def with_progress(rows: slice) -> Array:
        bar.update(rows.stop - rows.start)
        return function(rows)

    with serial_blas(), progress_bar("evaluating the loss", n, "row") as bar:
        if is_linear_model(loss):
            return thread_map(with_progress, parts)
        # Any other loss may run a user's code, which may not be safe on threads.
        return [with_progress(rows) for rows in parts]


def relative_error(found: Array, totals: Array) -> float:
    """Return the largest relative error of `found` against `totals`, counting 0/0 as no error."""
    with np.errstate(divide="ignore", invalid="ignore"):
        errors = abs(found - totals) / abs(totals)
    return float(np.where(found == totals, 0, errors).max())


def check_totals(totals: Array) -> Array:
    """Return the totals, after checking that all are finite."""
    if not np.isfinite(totals).all():
        raise ValueError(
            "the loss is infinite or NaN at some of the queries; give queries at which it is "
            "finite, or rescale the data"
        )
    return totals


def _with_total_weight(data: Data, total_weight: float) -> Data:
    """Rescale the weights to this total, which sets each row's share of the loss's penalty."""
    factor = total_weight / data.weights.sum()
    return data._replace(weights=data.weights * factor)


def _checked_terms(data: Data, loss: Loss, queries: Array) -> Array:
    terms = np.asarray(loss.terms(*data, queries), float)
    shape = (len(data.weights), len(queries))
    if terms.shape != shape:
        raise ValueError(
            f"the terms of {type(loss).__name__} must have shape {shape}, a row for each of the "
            f"rows given and a column for each query, not {terms.shape}"
        )
    return terms
