"""Exchange steps: add points at the witness function's peaks, and drop those that matter least."""

import math
from dataclasses import replace

import numpy as np

from kdecore._utils.progress import progress_bar
from kdecore._utils.threads import compiled
from kdecore._utils.validation import Array, Indices
from kdecore.methods.adaptive.active_set import ActiveSet, better, reweighted
from kdecore.methods.adaptive.candidates import CANDIDATES_PER_POINT, FLOOR, CandidateSet
from kdecore.methods.adaptive.partition import partition
from kdecore.methods.adaptive.simplex_qp import removal_costs

_DROPS_APART = 2.2
"""Points this far apart hardly stand in for each other, so their costs add up."""
_PATIENCE = 3
_LARGE = 4096
"""Among more points than this luck averages out, so a round that gains little is the last."""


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


def first_point(candidates: CandidateSet, rng: np.random.Generator) -> ActiveSet:
    """The best coreset of one candidate."""
    diagonal = candidates.diagonal
    best = np.argmax(candidates.means - (diagonal - diagonal.min()) / 2, keepdims=True)
    fit = ActiveSet.empty(candidates, rng).joined(best, np.ones(1))
    return replace(fit, multiplier=(diagonal[best] - fit.means).item()).refined()


def with_peaks(fit: ActiveSet, count: int) -> ActiveSet:
    """Add up to `count` separate peaks of the witness function, and reweight."""
    candidates, stage = fit.candidates, fit.candidates.stage
    witness = fit.witness() / np.sqrt(candidates.diagonal)
    witness[np.isin(candidates.rows, fit.rows)] = 0
    (high,) = np.nonzero(witness > max(stage.lowest_peak * witness.max(), 0))
    if len(high):
        peaks = spaced_best(candidates.points[high], witness[high], count, stage.separation)
        fit = fit.joined(high[peaks], np.zeros(len(peaks)))
    return reweighted(fit)


def grown(fit: ActiveSet, size: int, error: float, pace: float = 0.5) -> ActiveSet:
    """Add points until there are `size`, or `error` is met, or no row helps any more.

    A round adds at most about `pace` times the present size. The last may overshoot by an eighth,
    since each round also loses points, and creeping up to `size` would take many.
    """
    best, largest, stalls = fit, fit.size, 0
    with progress_bar("adding points", unit="round") as bar:
        while fit.size < size and fit.error > max(error, FLOOR):
            if CANDIDATES_PER_POINT * fit.size > len(fit.candidates):
                fit.candidates.enlarge()
            batch = math.ceil(pace * (fit.size + 32))
            fit = with_peaks(fit, min(batch, size + size // 8 - fit.size))
            stalls = 0 if fit.error < 0.99 * best.error or fit.size > largest else stalls + 1
            best, largest = better(best, fit), max(largest, fit.size)
            if stalls >= _PATIENCE:
                if not fit.candidates.enlarge():
                    break
                stalls = 0
            bar.update()
    return best


def costs(fit: ActiveSet) -> Array:
    """The rise in squared distance if one point went and the rest of its block made up for it."""
    result = np.empty(fit.size)
    for block in partition(fit.points, fit.block_size, fit.rng):
        result[block] = removal_costs(fit.problem.gram(fit.points[block]), fit.weights[block])
    return result


def pruned(fit: ActiveSet, size: int) -> ActiveSet:
    """Drop the cheapest points until at most `size` are left."""
    while (excess := fit.size - size) > 0:
        fit = without_cheapest(fit, costs(fit), excess)
    return fit


def without_cheapest(fit: ActiveSet, cost: Array, count: int) -> ActiveSet:
    """Drop from 1 to `count` points, no two of them close together, and reweight."""
    cheap = np.argsort(cost)[: count + count // 2]
    dropped = cheap[spaced_best(fit.points[cheap], -cost[cheap], count, _DROPS_APART)]
    return reweighted(fit.only(np.delete(np.arange(fit.size), dropped)))


def exchanged(fit: ActiveSet, size: int, share: float) -> ActiveSet:
    """Exceed `size` by this `share` of it, and prune back."""
    return pruned(with_peaks(fit, size - fit.size + math.ceil(share * size)), size)


def best_exchange(fit: ActiveSet, size: int, share: float) -> ActiveSet:
    """The best coreset seen in a few rounds of `exchanged`."""
    best = fit
    for _ in range(3 if size <= fit.block_size else 2):
        if best.error <= FLOOR:
            break
        fit = exchanged(fit, size, share)
        stalled, best = fit.error > 0.97 * best.error, better(best, fit)
        if stalled and size > _LARGE:
            break
    return better(best, reweighted(best))
