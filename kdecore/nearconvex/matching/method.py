"""Choosing rows whose weighted terms add up to the full loss at each of many queries.

The mean squared relative error over the queries is a maximum mean discrepancy, under the kernel
E[fᵢ(x) fⱼ(x) / F(x)²]. Only the totals F(x) need all the rows. The rows themselves are chosen from
some thousands of candidates, by non-negative least squares.

The classes' weights are matched too, and the total weight is kept exactly. The candidates are drawn
by their leverage among the terms.
"""

import numpy as np

from kdecore._utils.progress import progress_bar
from kdecore._utils.threads import serial_blas
from kdecore._utils.validation import Array, Indices, Mask, TooLargeError
from kdecore.coreset import Coreset
from kdecore.nearconvex.data import Data, check_room_for_classes, class_members, with_class_totals
from kdecore.nearconvex.importance_sampling import ImportanceSampler, by_weight
from kdecore.nearconvex.matching import nnls
from kdecore.nearconvex.matching.queries import Training
from kdecore.nearconvex.matching.totals import check_totals, loss_totals, over_blocks, row_terms
from kdecore.nearconvex.matrices import gram, inverse_root, squared_norms
from kdecore.nearconvex.protocol import Loss

MAX_SIZE = 2000
"""Time grows as the cube of the size, and memory as its square."""

_LEVERAGE_QUERIES, _LEVERAGE_ROWS = 64, 4096
_CHEAP_TERMS = 2**27


def check_size(size: int) -> None:
    if size > MAX_SIZE:
        raise TooLargeError(
            f"a matched coreset has at most {MAX_SIZE:,} rows, not {size:,}; ask for fewer, or "
            "leave out method and queries"
        )


def query_count(size: int, n: int) -> int:
    """Two queries for each row keep the weights from overfitting. Up to six help, if cheap."""
    return 128 + int(np.clip(_CHEAP_TERMS / n, 2 * size, min(6 * size, 3 * MAX_SIZE)))


def matched_sums(
    data: Data, loss: Loss, queries: Array, total_weight: float, factors: Array | None = None
) -> Array:
    """What a coreset should keep: the loss at each query, and then the weight of each class."""
    classes = (data.weights if factors is None else factors) @ class_members(data, loss)
    return np.append(check_totals(loss_totals(data, loss, queries, total_weight, factors)), classes)


def leverage_sampler(
    data: Data, loss: Loss, queries: Array, rng: np.random.Generator
) -> ImportanceSampler:
    """Draws mostly by each row's leverage among the terms, which is high if none is like it."""
    members, total, queries = (
        class_members(data, loss),
        data.weights.sum(),
        queries[:_LEVERAGE_QUERIES],
    )
    sample = by_weight(data.weights, members).stratified(_LEVERAGE_ROWS, rng)
    terms = check_totals(row_terms(data.take(sample.indices), loss, queries, total))
    root = inverse_root(gram(terms, sample.weights))

    def leverages(rows: slice) -> Array:
        return squared_norms(row_terms(data.take(rows), loss, queries, total) @ root)

    # The sample understates the scale of rare rows, and a true leverage is at most 1.
    scores = np.fmin(data.weights * np.hstack(over_blocks(leverages, len(data.weights), loss)), 1)
    return by_weight(data.weights, members, scores)


def match(
    data: Data,
    loss: Loss,
    training: Training,
    means: Array,
    total_weight: float,
    size: int,
    rng: np.random.Generator,
) -> list[Coreset]:
    """Ever better coresets of at most `size` rows, whose weights sum to 1.

    `means` are the `matched_sums` for that `total_weight`, for each unit of the rows' weight.
    """
    check_room_for_classes(data, loss, size)
    wanted = int(np.clip(28 * size, 2048, 6 * MAX_SIZE))
    pool = Coreset(np.arange(len(data.weights)), data.weights)
    if wanted < len(data.weights):
        with serial_blas():
            pool = leverage_sampler(data, loss, training.queries, rng).stratified(wanted, rng)
    candidates, count = data.take(pool.indices), len(training.queries)
    features = np.empty((pool.size, len(means)))
    features[:, count:] = members = class_members(candidates, loss)

    def fill(rows: slice) -> Array:
        features[rows, :count] = row_terms(
            candidates.take(rows), loss, training.queries, total_weight
        )
        return pool.weights[rows] @ abs(features[rows])

    # The terms of a log-likelihood may cancel, so errors are relative to their absolute sum.
    scales = np.sum(over_blocks(fill, pool.size, loss), axis=0) / pool.weights.sum()
    scales = np.maximum(scales, abs(means))
    emphasis = np.append(training.emphasis, np.ones(len(means) - count)) / np.sqrt(len(means))
    features -= means
    features *= emphasis / np.where(scales > 0, scales, 1)
    path = []
    with serial_blas(), progress_bar("matching", unit="round") as bar:
        for rows, shares in nnls.grow(features, size, rng):
            rows, shares = _with_every_class(rows, shares, members, means[count:], size)
            path.append(Coreset(pool.indices[rows], shares))
            bar.update()
    return path


def _with_every_class(
    rows: Indices, shares: Array, members: Mask, class_shares: Array, size: int
) -> tuple[Indices, Array]:
    """A rare class may matter little at the queries, but a coreset without it is another model's.

    Each that is missing gets a row, if need be in place of the lightest that can be spared.
    """
    missing = np.flatnonzero(members.any(axis=0) & ~members[rows].any(axis=0))
    if len(missing) == 0:
        return rows, shares
    rows = np.append(rows, members[:, missing].argmax(axis=0))
    shares = np.append(shares, class_shares[missing])
    codes = members[rows].argmax(axis=1)
    while len(rows) > size:
        gone = np.argmin(np.where(np.bincount(codes)[codes] > 1, shares, np.inf))
        rows, shares, codes = (np.delete(part, gone) for part in (rows, shares, codes))
    return rows, with_class_totals(shares, codes, class_shares)
