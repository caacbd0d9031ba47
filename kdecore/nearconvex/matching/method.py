"""Choosing rows whose weighted terms add up to the full loss at each of many queries.

The mean squared relative error over the queries is a maximum mean discrepancy, under the kernel
E[fᵢ(x) fⱼ(x) / F(x)²]. Only the totals F(x) need all the rows. The rows themselves are chosen from
some thousands of candidates, by non-negative least squares.

The weight of each class is matched too, and the total weight is kept exactly. The candidates are
drawn by their leverage in the matrix of terms, which has a column for each query.
"""

import numpy as np

from kdecore._utils.progress import progress_bar
from kdecore._utils.threads import serial_blas
from kdecore._utils.validation import Array, Indices, Mask, TooLargeError
from kdecore.coreset import Coreset
from kdecore.nearconvex.data import Data, check_room_for_classes, class_members, with_class_totals
from kdecore.nearconvex.draws import all_rows
from kdecore.nearconvex.importance_sampling import ImportanceSampler, by_weight
from kdecore.nearconvex.matching import nnls
from kdecore.nearconvex.matching.queries import Training
from kdecore.nearconvex.matching.totals import check_totals, loss_totals, over_blocks, row_terms
from kdecore.nearconvex.matrices import gram, inverse_root, squared_norms
from kdecore.nearconvex.protocol import Loss

MAX_SIZE = 2000
"""Time grows as the cube of the size, and memory as its square."""

_LEVERAGE_QUERIES = 64
_LEVERAGE_ROWS = 4096
"""Leverages are estimated from the terms of this many rows, at `_LEVERAGE_QUERIES` queries."""

_CHEAP_TERMS = 2**27
"""Evaluating the loss at this many pairs of a row and a query takes no time worth saving."""

_EXTRA_QUERIES = 128
"""These queries are matched on top of the number that is proportional to the size."""

_CANDIDATES_PER_ROW = 28
_MIN_CANDIDATES = 2048
_MAX_CANDIDATES = 6 * MAX_SIZE


def check_size(size: int) -> None:
    if size > MAX_SIZE:
        raise TooLargeError(
            f"a matched coreset has at most {MAX_SIZE:,} rows, not {size:,}; ask for fewer, or "
            "leave out method and queries"
        )


def query_count(size: int, n: int) -> int:
    """Return how many queries to match, for a coreset of `size` rows out of `n`.

    Two for each row keep the weights from overfitting. Up to six help, and are used if cheap.
    """
    fewest = 2 * size
    most = min(6 * size, 3 * MAX_SIZE)
    affordable = _CHEAP_TERMS / n
    return _EXTRA_QUERIES + int(np.clip(affordable, fewest, most))


def matched_sums(
    data: Data, loss: Loss, queries: Array, total_weight: float, factors: Array | None = None
) -> Array:
    """Return the sums that a coreset should keep: the loss at each query, then each class's weight.

    `total_weight` and `factors` are as for `loss_totals`.
    """
    multipliers = data.weights if factors is None else factors
    class_weights = multipliers @ class_members(data, loss)
    losses = check_totals(loss_totals(data, loss, queries, total_weight, factors))
    return np.append(losses, class_weights)


def leverage_sampler(
    data: Data, loss: Loss, queries: Array, rng: np.random.Generator
) -> ImportanceSampler:
    """Return a sampler that favours rows of high leverage, whose terms are unlike other rows'."""
    members = class_members(data, loss)
    total_weight = data.weights.sum()
    queries = queries[:_LEVERAGE_QUERIES]
    sample = by_weight(data.weights, members).stratified(_LEVERAGE_ROWS, rng)
    sample_terms = row_terms(data.take(sample.indices), loss, queries, total_weight)
    whitener = inverse_root(gram(check_totals(sample_terms), sample.weights))

    def whitened_squares(rows: slice) -> Array:
        terms = row_terms(data.take(rows), loss, queries, total_weight)
        return squared_norms(terms @ whitener)

    squares = np.hstack(over_blocks(whitened_squares, len(data.weights), loss))
    # A row unlike any in the sample gets too large an estimate. A true leverage is at most 1.
    leverages = np.fmin(data.weights * squares, 1)
    return by_weight(data.weights, members, leverages)


def match(
    data: Data,
    loss: Loss,
    training: Training,
    means: Array,
    total_weight: float,
    size: int,
    rng: np.random.Generator,
) -> list[Coreset]:
    """Return a sequence of ever better coresets of at most `size` rows, whose weights sum to 1.

    `means` are the `matched_sums` per unit of weight. The penalty is shared over `total_weight`.
    """
    check_room_for_classes(data, loss, size)
    pool = _candidate_pool(data, loss, training.queries, size, rng)
    candidates = data.take(pool.indices)
    errors = _relative_errors(candidates, pool.weights, loss, training, means, total_weight)
    members = class_members(candidates, loss)
    class_shares = means[len(training.queries) :]
    path = []
    with serial_blas(), progress_bar("matching", unit="round") as bar:
        for rows, shares in nnls.grow(errors, size, rng):
            rows, shares = _with_every_class(rows, shares, members, class_shares, size)
            path.append(Coreset(pool.indices[rows], shares))
            bar.update()
    return path


def _candidate_pool(
    data: Data, loss: Loss, queries: Array, size: int, rng: np.random.Generator
) -> Coreset:
    """Return the weighted sample from which the coreset's rows will be chosen."""
    wanted = int(np.clip(_CANDIDATES_PER_ROW * size, _MIN_CANDIDATES, _MAX_CANDIDATES))
    if wanted >= len(data.weights):
        return all_rows(data)
    with serial_blas():
        return leverage_sampler(data, loss, queries, rng).stratified(wanted, rng)


def _relative_errors(
    candidates: Data,
    pool_weights: Array,
    loss: Loss,
    training: Training,
    means: Array,
    total_weight: float,
) -> Array:
    """Return the relative error in each mean if one candidate took all the weight.

    The shape is `(candidates, means)`, and a coreset's errors are a weighted mean of the rows.
    """
    queries = training.queries
    members = class_members(candidates, loss)
    terms = np.empty((len(pool_weights), len(means)))
    terms[:, len(queries) :] = members

    def fill_and_sum(rows: slice) -> Array:
        terms[rows, : len(queries)] = row_terms(candidates.take(rows), loss, queries, total_weight)
        return pool_weights[rows] @ abs(terms[rows])

    # The terms of a log-likelihood may cancel, so errors are relative to their mean absolute value.
    absolute_sums = np.sum(over_blocks(fill_and_sum, len(terms), loss), axis=0)
    scales = np.maximum(absolute_sums / pool_weights.sum(), abs(means))
    class_emphasis = np.ones(members.shape[1])
    # Dividing by √len(means) makes a row's squared norm a mean of its squared errors.
    emphasis = np.append(training.emphasis, class_emphasis) / np.sqrt(len(means))
    terms -= means
    terms *= emphasis / np.where(scales > 0, scales, 1)
    return terms


def _with_every_class(
    rows: Indices, shares: Array, members: Mask, class_shares: Array, size: int
) -> tuple[Indices, Array]:
    """Add a row of each class that the chosen rows lack, and return the new rows and shares.

    A rare class may matter little at the queries, but a fit without it is a different model. To
    stay within `size`, the lightest rows that are not alone in their class are dropped.
    """
    is_available = members.any(axis=0)
    is_chosen = members[rows].any(axis=0)
    missing = np.flatnonzero(is_available & ~is_chosen)
    if len(missing) == 0:
        return rows, shares
    first_members = members[:, missing].argmax(axis=0)
    rows = np.append(rows, first_members)
    shares = np.append(shares, class_shares[missing])
    codes = members[rows].argmax(axis=1)
    while len(rows) > size:
        can_be_spared = np.bincount(codes)[codes] > 1
        lightest = np.argmin(np.where(can_be_spared, shares, np.inf))
        rows = np.delete(rows, lightest)
        shares = np.delete(shares, lightest)
        codes = np.delete(codes, lightest)
    return rows, with_class_totals(shares, codes, class_shares)
