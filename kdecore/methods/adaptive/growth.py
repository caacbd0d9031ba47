"""Adding points at the peaks of the residual, and dropping those that matter least."""

import math
from dataclasses import replace

import numpy as np

from kdecore._utils.progress import progress_bar
from kdecore._utils.threads import compiled
from kdecore._utils.validation import Array, Indices
from kdecore.methods.adaptive.fit import Fit, better, reweighted
from kdecore.methods.adaptive.pool import CANDIDATES_PER_POINT, Pool
from kdecore.methods.adaptive.quadratic import removal_costs
from kdecore.methods.adaptive.stages import FLOOR
from kdecore.methods.adaptive.tiles import split

_DROPS_APART = 2.2
"""In bandwidths. Points this far apart hardly stand in for each other, so their costs add up."""
_PATIENCE = 3


def spaced_best(points: Array, scores: Array, count: int, apart: float) -> Indices:
    """Up to `count` rows in falling order of score, skipping those near a row already taken."""
    axis = int(np.argmax(points.std(axis=0)))
    order = np.argsort(points[:, axis])
    return order[_take_spaced(points[order], axis, np.argsort(-scores[order]), count, apart)]


@compiled
def _take_spaced(points: Array, axis: int, ranking: Indices, count: int, apart: float) -> Indices:
    """`points` are sorted along `axis`, so only a slab around each taken row is searched."""
    blocked, taken, found = np.zeros(len(points), np.intp), np.zeros(count, np.intp), 0
    for row in ranking:
        if blocked[row] or found == count:
            continue
        taken[found] = row
        found += 1
        for direction in (-1, 1):
            other = row + direction
            while 0 <= other < len(points) and abs(points[other, axis] - points[row, axis]) < apart:
                square = 0.0
                for a in range(points.shape[1]):
                    square += (points[other, a] - points[row, a]) ** 2
                blocked[other] |= square < apart**2
                other += direction
    return taken[:found]


def first_point(pool: Pool) -> Fit:
    """The best coreset of one candidate."""
    best = np.argmax(pool.means, keepdims=True)
    return replace(Fit.of_candidates(pool, best, np.ones(1)), lift=1 - pool.means.max()).sharpened()


def every_point(pool: Pool) -> Fit:
    """The KDE itself."""
    while pool.enlarge():
        pass
    return Fit.of_candidates(pool, np.arange(len(pool)), pool.masses)


def with_peaks(fit: Fit, count: int, rng: np.random.Generator) -> Fit:
    """Add up to `count` separate peaks of the residual, and reweight."""
    residual, stage = fit.residual(), fit.pool.stage
    residual[np.isin(fit.pool.rows, fit.rows)] = 0
    (high,) = np.nonzero(residual > max(stage.lowest_peak * residual.max(), 0))
    if len(high):
        fit = fit.joined(
            high[spaced_best(fit.pool.points[high], residual[high], count, stage.apart)]
        )
    return reweighted(fit, rng)


def grown(fit: Fit, size: int, error: float, rng: np.random.Generator, pace: float = 0.5) -> Fit:
    """Add points until there are `size`, or `error` is met, or no row helps any more.

    A round adds at most about `pace` times the present size. The last may overshoot by an eighth,
    since each round also loses points, and creeping up to `size` would take many.
    """
    best, largest, stalls = fit, fit.size, 0
    with progress_bar("adding points", unit="round") as bar:
        while fit.size < size and fit.error > max(error, FLOOR):
            if CANDIDATES_PER_POINT * fit.size > len(fit.pool):
                fit.pool.enlarge()
            batch = math.ceil(pace * (fit.size + 32))
            fit = with_peaks(fit, min(batch, size + size // 8 - fit.size), rng)
            stalls = 0 if fit.error < 0.99 * best.error or fit.size > largest else stalls + 1
            best, largest = better(best, fit), max(largest, fit.size)
            if stalls >= _PATIENCE:
                if not fit.pool.enlarge():
                    break
                stalls = 0
            bar.update()
    return best


def costs(fit: Fit, rng: np.random.Generator) -> Array:
    """The rise in squared distance if one point went and the rest of its tile made up for it."""
    result = np.empty(fit.size)
    for tile in split(fit.points, fit.tile, rng):
        result[tile] = removal_costs(fit.objective.gram(fit.points[tile]), fit.weights[tile])
    return result


def pruned(fit: Fit, size: int, rng: np.random.Generator) -> Fit:
    """Drop the cheapest points until at most `size` are left."""
    while (excess := fit.size - size) > 0:
        fit = without_cheapest(fit, costs(fit, rng), excess, rng)
    return fit


def without_cheapest(fit: Fit, cost: Array, count: int, rng: np.random.Generator) -> Fit:
    """Drop from 1 to `count` points, no two of them close together, and reweight."""
    cheap = np.argsort(cost)[: count + count // 2]
    dropped = cheap[spaced_best(fit.points[cheap], -cost[cheap], count, _DROPS_APART)]
    return reweighted(fit.only(np.delete(np.arange(fit.size), dropped)), rng)


def exchanged(fit: Fit, size: int, share: float, rng: np.random.Generator) -> Fit:
    """Overfill by `share` of `size`, and prune back."""
    return pruned(with_peaks(fit, size - fit.size + math.ceil(share * size), rng), size, rng)
