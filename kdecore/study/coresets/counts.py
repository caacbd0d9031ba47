"""A method's coreset of a sample that is known only by its counts."""

from functools import singledispatch
from typing import Any

import numpy as np

from kdecore._utils.validation import check_memory
from kdecore.coreset import Coreset
from kdecore.density.estimator import KDE
from kdecore.methods import Caratheodory, Halving, Random
from kdecore.targets.counts import Whole, subsample

_ROWS_PER_KEPT_POINT = 8
"""This leaves three rounds of halving. The error doubles each round, so these add the most."""
_BYTES_PER_ROW = 256


@singledispatch
def select_on_counts(
    method: Any, kde: KDE, counts: Whole, size: int, rng: np.random.Generator
) -> Coreset:
    """A coreset of `size` draws, which may be more than there are cells.

    The KDE has one row for each occupied cell, and `counts` are the draws in those cells.
    """
    return method.select(kde, size, rng)


@select_on_counts.register
def _random(
    method: Random, kde: KDE, counts: Whole, size: int, rng: np.random.Generator
) -> Coreset:
    kept_by_cell = subsample(counts, size, rng)
    return Coreset(np.arange(kde.n), kept_by_cell / size)


@select_on_counts.register
def _caratheodory(
    method: Caratheodory, kde: KDE, counts: Whole, size: int, rng: np.random.Generator
) -> Coreset:
    # The method reduces consecutive rows together, and keeps 3% more points if they are sorted.
    order = rng.permutation(kde.n)
    shuffled = kde.with_points(kde.points[order], kde.weights[order])
    core = method.select(shuffled, size, rng)
    return Coreset(order[core.indices], core.weights)


@select_on_counts.register
def _halving(
    method: Halving, kde: KDE, counts: Whole, size: int, rng: np.random.Generator
) -> Coreset:
    # Given few rows for its size, the method would only round their weights. So each cell is split
    # into as many rows as the last rounds of halving would meet there on a sample of points.
    rows_wanted = _ROWS_PER_KEPT_POINT * float(size)
    cure = "lower n or the size, or use the method quantile, whose cost does not grow with them"
    check_memory(_BYTES_PER_ROW * rows_wanted, f"halving counts down to {size:,} points", cure)
    rows_by_cell = np.clip(np.floor(rows_wanted * kde.weights), 1, counts).astype(np.intp)
    cell_of_row = np.repeat(np.arange(kde.n), rows_by_cell)
    row_weights = (kde.weights / rows_by_cell)[cell_of_row]
    split = kde.with_points(kde.points[cell_of_row], row_weights)
    core = method.select(split, size, rng)
    return Coreset(cell_of_row[core.indices], core.weights)
