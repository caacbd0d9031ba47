"""The queries that a coreset is fitted to, and the fresh ones on which it is judged."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from kdecore._utils.validation import Array, Seed, as_floats, as_points
from kdecore.nearconvex.losses.base import is_linear_model, is_smooth
from kdecore.nearconvex.protocol import Loss

WIDENING = 1.25
"""Default queries spread this much wider than the Laplace approximation, to cover its tails."""

_BLENDED_EMPHASIS = 0.5
"""How much the error at a blend of two queries counts, relative to that at a given query."""

_STRETCH = 2.0
"""A stretched copy of a query lies this many times as far from the queries' mean."""

_STRETCHED_EMPHASIS = 0.1
_STRETCHED_EVERY = 4
"""One query in this many gets a stretched copy."""


class Training(NamedTuple):
    """The queries to match, and the factor by which each one's error counts."""

    queries: Array
    emphasis: Array

    @classmethod
    def of(cls, queries: Array, loss: Loss, size: int, count: int) -> Self:
        """Take the first `count` queries, and for a linear model add synthetic ones.

        Only a linear model's loss is known to be finite at any query. None are added if there are
        so few queries that `size` rows can match them exactly.
        """
        queries = queries[:count]
        training = cls(queries, np.ones(len(queries)))
        if not is_linear_model(loss) or len(queries) < size:
            return training
        centre = queries.mean(axis=0)
        training = training._with_blends(centre, count - len(queries))
        if is_smooth(loss):
            return training
        return training._with_stretched_copies(centre)

    def _with_blends(self, centre: Array, count: int) -> Self:
        """Append `count` blends of random pairs, which have the queries' mean and covariance."""
        rng = np.random.default_rng(0)
        first, second = rng.choice(self.queries - centre, (2, count))
        blends = centre + (first + second) / np.sqrt(2)
        return self._replace(
            queries=np.vstack([self.queries, blends]),
            emphasis=np.append(self.emphasis, np.full(count, _BLENDED_EMPHASIS)),
        )

    def _with_stretched_copies(self, centre: Array) -> Self:
        """Mix in copies of some queries that lie farther from the centre, for a loss with a kink.

        Without them, a row whose kink is just beyond the queries would look like the rows that are
        far from their kinks, and might take all of their weight.
        """
        places = np.arange(0, len(self.queries), _STRETCHED_EVERY)
        stretched = centre + _STRETCH * (self.queries[places] - centre)
        return self._replace(
            queries=np.insert(self.queries, places, stretched, axis=0),
            emphasis=np.insert(self.emphasis, places, _STRETCHED_EMPHASIS),
        )


def as_queries(queries: ArrayLike) -> Array:
    """Return a user's queries as a checked `(k, p)` array."""
    given = as_floats(queries, "queries")
    if given.ndim != 2:
        raise ValueError(f"queries must have shape (k, p), with one in each row, not {given.shape}")
    return as_points(given, "queries")


def shuffled(queries: Array) -> Array:
    """Shuffle the queries with a fixed seed, since a Markov chain or a grid gives them in order."""
    return np.random.default_rng(0).permutation(queries)


def without_holdout(queries: Array, size: int) -> Array:
    """Leave out the last tenth of the queries for `assess`, unless `size` rows can match all."""
    if len(queries) < size:
        return queries
    held_out = len(queries) // 10
    return queries[: len(queries) - held_out]


def unused(queries: Array, used: Array | None) -> Array:
    """Return the queries that are not among the `used` ones."""
    if used is None:
        return queries
    seen = {query.tobytes() for query in used}
    is_unused = [query.tobytes() not in seen for query in queries]
    return queries[is_unused]


def stream_for(purpose: str, rng: Seed) -> np.random.Generator:
    """Return a generator that is independent of any other purpose's, even at the same seed."""
    seed = np.random.default_rng(rng).integers(2**63)
    return np.random.default_rng([seed, *purpose.encode()])
