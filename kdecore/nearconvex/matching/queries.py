"""The queries that a coreset is fitted to, and the fresh ones on which it is judged.

A stretched copy lies at twice its distance from the queries' mean, and has a tenth of the emphasis.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from kdecore._utils.validation import Array, Seed, as_floats, as_points
from kdecore.nearconvex.losses.base import LinearModelLoss
from kdecore.nearconvex.protocol import Loss

WIDENING = 1.25
"""Of the Laplace approximation, so that its outer queries are inside those that are matched."""

_BLENDED_EMPHASIS = 0.5
_STRETCH, _STRETCHED_EMPHASIS, _STRETCHED_EVERY = 2.0, 0.1, 4


class Training(NamedTuple):
    """The queries to match, and the factor by which each one's error counts."""

    queries: Array
    emphasis: Array

    @classmethod
    def of(cls, queries: Array, loss: Loss, size: int, count: int) -> Self:
        """The first `count` queries. A linear model's loss is finite anywhere, so it may get more.

        If there are too few, yet more than `size` rows can match exactly, blends of pairs make up
        the number. If the loss has a kink, stretched copies are mixed in. Otherwise a row just
        short of its kink would look like those far from it, and might take all their weight.
        """
        queries, emphasis = queries[:count], np.ones(min(count, len(queries)))
        if not isinstance(loss, LinearModelLoss) or len(queries) < size:
            return cls(queries, emphasis)
        centre = queries.mean(axis=0)
        pairs = np.random.default_rng(0).choice(queries - centre, (2, count - len(queries)))
        queries = np.vstack([queries, centre + pairs.sum(axis=0) / np.sqrt(2)])
        emphasis = np.append(emphasis, np.full(pairs.shape[1], _BLENDED_EMPHASIS))
        if loss._smooth:
            return cls(queries, emphasis)
        places = np.arange(0, count, _STRETCHED_EVERY)
        queries = np.insert(queries, places, centre + _STRETCH * (queries[places] - centre), axis=0)
        return cls(queries, np.insert(emphasis, places, _STRETCHED_EMPHASIS))


def as_queries(queries: ArrayLike) -> Array:
    given = as_floats(queries, "queries")
    if given.ndim != 2:
        raise ValueError(f"queries must have shape (k, p), with one in each row, not {given.shape}")
    return as_points(given, "queries")


def shuffled(queries: Array) -> Array:
    """In an order that is random, since a chain's or a grid's is not, and always the same."""
    return np.random.default_rng(0).permutation(queries)


def without_holdout(queries: Array, size: int) -> Array:
    """All but a tenth, which is left for `assess`, unless `size` rows can match them all."""
    return queries if len(queries) < size else queries[: len(queries) - len(queries) // 10]


def unused(queries: Array, used: Array | None) -> Array:
    if used is None:
        return queries
    seen = {query.tobytes() for query in used}
    return queries[[query.tobytes() not in seen for query in queries]]


def stream_for(purpose: str, rng: Seed) -> np.random.Generator:
    """Random numbers that are independent of those for any other purpose, even at the same seed."""
    return np.random.default_rng([np.random.default_rng(rng).integers(2**63), *purpose.encode()])
