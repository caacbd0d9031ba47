"""Adding points at the peaks of the residual, and dropping those that matter least."""

import numpy as np

from kdecore.methods.adaptive.fit import FLOOR, TILE, Fit, reweighted
from kdecore.methods.adaptive.pool import Pool
from kdecore.methods.adaptive.quadratic import removal_costs
from kdecore.methods.adaptive.tiles import split
from kdecore.threads import compiled
from kdecore.validation import Array, Indices

_APART = 2.2
"""In bandwidths. Changes this far apart hardly interact, so one round can make them all."""
_LOWEST_PEAK = 0.25
_CANDIDATES_PER_POINT = 8
_PATIENCE = 3


def spaced_best(points: Array, scores: Array, count: int) -> Indices:
    """Up to `count` rows in falling order of score, skipping those near a row already taken."""
    order = np.argsort(points[:, np.argmax(np.ptp(points, axis=0))])
    axis = int(np.argmax(np.ptp(points, axis=0)))
    return order[_take_spaced(points[order], axis, np.argsort(-scores[order]), count)]


@compiled
def _take_spaced(points: Array, axis: int, ranking: Indices, count: int) -> Indices:
    """`points` are sorted along `axis`, so only a slab around each taken row is searched."""
    blocked, taken, found = np.zeros(len(points), np.intp), np.zeros(count, np.intp), 0
    for row in ranking:
        if blocked[row] or found == count:
            continue
        taken[found] = row
        found += 1
        for direction in (-1, 1):
            other = row + direction
            while (
                0 <= other < len(points) and abs(points[other, axis] - points[row, axis]) < _APART
            ):
                square = 0.0
                for a in range(points.shape[1]):
                    square += (points[other, a] - points[row, a]) ** 2
                blocked[other] |= square < _APART**2
                other += direction
    return taken[:found]


def first_point(pool: Pool) -> Fit:
    """The best coreset of size 1."""
    best = np.argmax(pool.means, keepdims=True)
    return Fit.on_rows(pool.objective, pool.rows[best], pool.means[best], np.ones(1))


def with_peaks(fit: Fit, pool: Pool, count: int, rng: np.random.Generator) -> Fit:
    """Add up to `count` separate peaks of the residual, and reweight."""
    residual = pool.means + fit.lift - fit.smoothed(pool.points)
    residual[np.isin(pool.rows, fit.rows)] = 0
    (high,) = np.nonzero(residual > max(_LOWEST_PEAK * residual.max(), 0))
    if len(high):
        peaks = high[spaced_best(pool.points[high], residual[high], count)]
        fit = fit.joined(pool.rows[peaks], pool.means[peaks])
    return reweighted(fit, rng)


def grown(fit: Fit, pool: Pool, size: int, error: float, rng: np.random.Generator) -> Fit:
    """Add points until there are `size`, or the `error` is met, or no row helps any more."""
    best, stalls = fit, 0
    while fit.size < size and fit.error > max(error, FLOOR):
        if _CANDIDATES_PER_POINT * fit.size > len(pool):
            pool.enlarge()
        batch = max(size // 8, 1) if error == 0 else 8 + fit.size // 3
        fit = with_peaks(fit, pool, min(batch, size - fit.size), rng)
        stalls = 0 if fit.error < best.error * (1 - 1e-3) or fit.size > best.size else stalls + 1
        best = fit if fit.error < best.error else best
        if stalls >= _PATIENCE:
            if not pool.enlarge():
                break
            stalls = 0
    return best


def costs(fit: Fit, rng: np.random.Generator) -> Array:
    """The rise in squared error if one point went and the others in its tile made up for it."""
    result = np.empty(fit.size)
    for tile in split(fit.points, TILE, rng):
        result[tile] = removal_costs(fit.objective.gram(fit.points[tile]), fit.weights[tile])
    return result


def pruned(fit: Fit, size: int, rng: np.random.Generator) -> Fit:
    """Drop the cheapest points until at most `size` are left."""
    while (excess := fit.size - size) > 0:
        cost = costs(fit, rng)
        cheap = np.argsort(cost)[: excess + excess // 2]
        dropped = cheap[spaced_best(fit.points[cheap], -cost[cheap], excess)]
        fit = reweighted(fit.only(np.delete(np.arange(fit.size), dropped)), rng)
    return fit


def exchanged(fit: Fit, pool: Pool, size: int, rounds: int, rng: np.random.Generator) -> Fit:
    """Overfill and prune back to `size`, several times, and keep the best."""
    best = fit
    for _ in range(rounds):
        if best.error <= FLOOR:
            break
        fit = pruned(with_peaks(fit, pool, size - fit.size + 1 + size // 8, rng), size, rng)
        best = fit if fit.error < best.error else best
    return best
