"""Bringing a sample's sums to their targets: by choosing among draws, and then by reweighting.

Both work on contributions, which are a draw's weight times its terms, and in both a sum's error
counts against a tolerance. The nearer the weights stay to those of an unbiased sample, the better
it serves for the sums that were not matched.
"""

from typing import NamedTuple

import numpy as np

from kdecore._utils.validation import Array, Indices
from kdecore.nearconvex.matrices import gram
from kdecore.nearconvex.solvers import solve_normal

_LEAST_RIDGE = 1e-5
"""For moments of order 1. Slighter combinations rest on rare rows, which the draws may lack."""

_REACH = 5.0
_SWEEPS = 5
_MOST_STEPS = 40
_LONGEST_STEP = 4.0
"""The most that one step raises the logarithm of a weight."""


class Directions(NamedTuple):
    """Uncorrelated combinations of the sums, and the squared tolerance of each."""

    basis: Array
    ridges: Array


def principal_directions(moments: Array, freedom: float) -> Directions:
    """For sums with these second moments, of which about `freedom` combinations are to be met.

    As in ridge regression, a combination with the moment m counts m/(m + ridge) towards that.
    """
    values, vectors = np.linalg.eigh(moments)
    values = np.maximum(values, 0)
    ridges = np.geomspace(_LEAST_RIDGE, 1e3 * max(values[-1], 1), 200)
    counts = (values / (values + ridges[:, None])).sum(axis=1)
    ridge = ridges[np.argmax(counts <= freedom)]
    kept = values > ridge / 100
    squares = values[kept] + ridge
    return Directions(vectors[:, kept] / np.sqrt(squares), ridge / squares)


def within_reach(targets: Array, contributions: Array) -> Array:
    """The targets, drawn in to a few standard errors from the mean of the samples.

    A sum that is farther off rests on rows that were not drawn, and chasing it would ruin the
    weights. The contributions are in `principal_directions`, with the axes (stratum, draw, sum).
    """
    means = contributions.mean(axis=1).sum(axis=0)
    reach = _REACH / np.sqrt(contributions.shape[1])
    return np.clip(targets, means - reach, means + reach)


def balanced_choice(
    rows: Indices, contributions: Array, targets: Array, rng: np.random.Generator
) -> Indices:
    """A draw from each stratum, such that no one exchange brings their sum much nearer the targets.

    The contributions have the axes (stratum, draw, sum). A row that spans two strata is chosen
    twice only if there is no other, since that would waste a place.
    """
    strata, draws, _ = contributions.shape
    chosen = np.zeros(strata, np.intp)
    uses = np.bincount(rows[:, 0], minlength=rows.max() + 1)
    half_squares = np.einsum("ijk,ijk->ij", contributions, contributions) / 2
    miss = contributions[:, 0].sum(axis=0) - targets
    for _ in range(_SWEEPS if draws > 1 else 0):
        for stratum in rng.permutation(strata):
            options = contributions[stratum]
            miss -= options[chosen[stratum]]
            uses[rows[stratum, chosen[stratum]]] -= 1
            costs = options @ miss + half_squares[stratum]
            chosen[stratum] = np.lexsort([costs, uses[rows[stratum]]])[0]
            uses[rows[stratum, chosen[stratum]]] += 1
            miss += options[chosen[stratum]]
    return chosen


def give_of(due: Array) -> Array:
    """How freely each weight may change, for rows that were due these numbers of draws.

    A row that was due many is exact as it is, and so large that it would absorb every correction.
    """
    return 1 / np.maximum(due, 1) ** 2


def raking_factors(contributions: Array, targets: Array, ridges: Array, give: Array) -> Array:
    """The u > 0 that minimises Σ (uᵢ ln uᵢ - uᵢ)/giveᵢ + Σ (uA - targets)ⱼ²/(2 ridgeⱼ).

    It is exp(give · Aλ), and Newton's method finds λ. Unlike exact raking, it always exists.
    """
    factors = np.ones(len(contributions))
    pull = np.zeros(len(targets))
    for _ in range(_MOST_STEPS if len(targets) else 0):
        gradient = factors @ contributions - targets + ridges * pull
        step = solve_normal(gram(contributions, give * factors) + np.diag(ridges), gradient)
        if gradient @ step < 1e-14:
            break
        change = give * (contributions @ step)
        slope = (targets - ridges * pull) @ step
        bend = ridges @ step**2 / 2
        length = _LONGEST_STEP / max(-change.min(), _LONGEST_STEP)
        for _ in range(20):
            rise = (factors / give) @ np.expm1(-length * change)
            if rise + length * (slope + length * bend) <= 0:
                break
            length /= 2
        else:
            break
        factors = factors * np.exp(-length * change)
        pull -= length * step
    return np.maximum(factors, 1e-12)
