"""A method's coreset of a sample that is known only by its counts."""

from functools import singledispatch
from typing import Any

import numpy as np

from kdecore.coreset import Coreset
from kdecore.density.estimator import KDE
from kdecore.methods import Caratheodory, Halving, Random
from kdecore.targets.counts import Whole, subsample


@singledispatch
def select_on_counts(
    method: Any, kde: KDE, counts: Whole, size: int, rng: np.random.Generator
) -> Coreset:
    """A coreset of `size` draws, which may be more than there are cells."""
    return method.select(kde, size, rng)


@select_on_counts.register
def _random(
    method: Random, kde: KDE, counts: Whole, size: int, rng: np.random.Generator
) -> Coreset:
    return Coreset(np.arange(kde.n), subsample(counts, size, rng) / size)


@select_on_counts.register
def _caratheodory(
    method: Caratheodory, kde: KDE, counts: Whole, size: int, rng: np.random.Generator
) -> Coreset:
    # It reduces runs of rows together. Sorted rows, as cells are, cost it 3% more points.
    order = rng.permutation(kde.n)
    core = method.select(kde.with_points(kde.points[order], kde.weights[order]), size, rng)
    return Coreset(order[core.indices], core.weights)


@select_on_counts.register
def _halving(
    method: Halving, kde: KDE, counts: Whole, size: int, rng: np.random.Generator
) -> Coreset:
    # Two draws in one cell cancel whatever their signs, so halving keeps the whole part of each
    # cell's share, and has only the fractions to decide.
    fractions, whole = np.modf(size * kde.weights)
    if (rest := round(fractions.sum())) > 0:
        cells_left = np.flatnonzero(fractions)
        left = kde.with_points(kde.points[cells_left], fractions[cells_left])
        core = method.select(left, rest, rng)
        whole[cells_left[core.indices]] += np.round(rest * core.weights)
    return Coreset(np.arange(kde.n), whole)
