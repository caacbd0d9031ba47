"""Algorithm 1 at any size.

The data are a few distinct rows, each with a weight that stands for its number of copies. A sample
is then one multinomial draw, whose cost does not depend on its size. So ε and n can range over many
decades, and a size that grows too slowly in either fails however loose the constants are.
"""

import math

import numpy as np

from kdecore import nearconvex as nc

MOST_DRAWS = 2**62
"""NumPy counts a multinomial's draws in 64 bits."""


def theorem_3(t, dimension, epsilon, delta):
    """The size, with its open constant taken to be 1."""
    return math.ceil(t / epsilon**2 * (dimension * math.log(t) - math.log(delta)))


def paper_bounds(loss, X, y, weights):
    return nc.sensitivities(X, y, loss=loss, weights=weights, method="fsvd")


def reweightings(bounds, size, trials, rng):
    """For each trial, the factor by which `size` draws in proportion to `bounds` scale each row."""
    chances = bounds / bounds.sum()
    order = chances.argsort()  # The last count takes the rounding error, so it is the largest.
    counts = rng.multinomial(size, chances[order], trials)[:, order.argsort()]
    return np.divide(counts, size * chances, out=np.zeros(counts.shape), where=chances > 0)


def errors(factors, losses):
    """Each trial's largest relative error. `losses` is weighted, with a column for each query."""
    return np.abs(factors @ losses / losses.sum(axis=0) - 1).max(axis=-1)
