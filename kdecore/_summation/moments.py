"""The weighted moments of the points in each cell of an evenly divided axis."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from kdecore._summation.profiles import exp_negative
from kdecore._summation.simd import (
    Lanes,
    add,
    aligned_zeros,
    filled,
    load,
    multiply_add,
    powers,
    store,
)
from kdecore._utils.threads import compiled, vectorised
from kdecore._utils.validation import Array, Indices

CellIndices: TypeAlias = NDArray[np.uint32]

BATCH = 256
"""Points are located this many at a time, in a loop that vectorises."""


class Cells(NamedTuple):
    """An axis cut into equal steps, each of which is cut in the same way into one to three cells.

    A point at the fraction t of its step has the local coordinate u = (t - centre) × stretch, with
    the centre and the stretch of its cell. Its moments are the powers of u. With a `decay`, they
    are exp(-decay × u) and exp(decay × u) instead.

    One more step at each end collects the points that lie outside.
    """

    origin: float
    steps_per_unit: float
    steps: int
    starts: tuple[float, ...] = (0.0,)
    """Where each cell of a step starts, as a fraction of the step."""
    centres: tuple[float, ...] = (0.0,)
    stretches: tuple[float, ...] = (1.0,)
    decay: float = 0.0


def compact_weights(weights: Array, rows: Indices | slice = slice(None)) -> Array:
    """The weights of some rows, or a single weight if they are all broadcast from it."""
    if weights.strides == (0,):
        return np.array(weights[:1])
    return weights[rows]


def moments_on_line(x: Array, weights: Array, cells: Cells, terms: int) -> Array:
    """The moments of the points x, with shape (steps, cells in a step, terms).

    If `weights` has one entry, every point has that weight.
    """
    moments = aligned_zeros((cells.steps + 2, len(cells.starts), terms))
    lanes = tuple(range(terms))
    if len(weights) == 1 and cells.decay == 0:
        _add_powers(x, cells, lanes, moments)
        moments *= weights[0]
    else:
        _add_moments(x, weights, cells, lanes, moments)
    return moments[1:-1]


@vectorised
def _add_powers(x: Array, cells: Cells, terms: Lanes, moments: Array) -> None:
    """`_add_moments` for weights of 1 and no decay, which is a fifth quicker."""
    indices = np.empty(BATCH, np.uint32)
    bases = np.empty(BATCH)
    unused_masses = np.empty(BATCH)
    for start in range(0, len(x), BATCH):
        batch = x[start : start + BATCH]
        locate(batch, cells, indices, bases, unused_masses)
        for i in range(len(batch)):
            first = indices[i] * len(terms)
            store(moments, first, add(powers(bases[i], terms), load(moments, first, terms)))


@vectorised
def _add_moments(x: Array, weights: Array, cells: Cells, terms: Lanes, moments: Array) -> None:
    indices = np.empty(BATCH, np.uint32)
    bases = np.empty(BATCH)
    masses = np.empty(BATCH)
    for start in range(0, len(x), BATCH):
        batch = x[start : start + BATCH]
        if len(weights) == 1:
            masses[:] = weights[0]
        else:
            batch_weights = weights[start:]
            for i in range(len(batch)):
                masses[i] = batch_weights[i]
        locate(batch, cells, indices, bases, masses)
        for i in range(len(batch)):
            mass = filled(masses[i], terms)
            first = indices[i] * len(terms)
            totals = load(moments, first, terms)
            store(moments, first, multiply_add(mass, powers(bases[i], terms), totals))


@vectorised
def locate(x: Array, cells: Cells, indices: CellIndices, bases: Array, masses: Array) -> None:
    """Fill in each point's cell, and the base such that its k-th moment is mass × base^k.

    `masses` holds the weights on entry. Cells are numbered from the extra step at the low end.
    """
    for i in range(len(x)):
        position = (x[i] - cells.origin) * cells.steps_per_unit
        position = min(max(position, -1.0), cells.steps)
        step = np.floor(position)
        fraction = position - step
        index = (step + 1) * len(cells.starts)
        local = (fraction - cells.centres[0]) * cells.stretches[0]
        for part in range(1, len(cells.starts)):
            if fraction >= cells.starts[part]:
                index += 1
                local = (fraction - cells.centres[part]) * cells.stretches[part]
        indices[i] = np.int32(index)
        bases[i] = local
    if cells.decay > 0:
        for i in range(len(x)):
            falling = exp_negative(cells.decay * bases[i])
            masses[i] *= falling
            bases[i] = 1 / (falling * falling)


@compiled
def counting_sort(keys: Indices | CellIndices, key_count: int) -> tuple[Indices, Indices]:
    """`order` and `starts`, such that `order[starts[k] : starts[k + 1]]` are the rows of key k."""
    starts = np.zeros(key_count + 1, np.intp)
    for key in keys:
        starts[key + 1] += 1
    for key in range(key_count):
        starts[key + 1] += starts[key]
    next_free = starts.copy()
    order = np.empty(len(keys), np.intp)
    for row, key in enumerate(keys):
        order[next_free[key]] = row
        next_free[key] += 1
    return order, starts
