"""Exchange steps: add points at the witness function's peaks, and drop those that matter least."""

import math
from dataclasses import replace

import numpy as np

from kdecore._utils.progress import progress_bar
from kdecore._utils.validation import Array
from kdecore.methods.adaptive.active_set import ActiveSet, better, reweighted
from kdecore.methods.adaptive.candidates import CANDIDATES_PER_POINT, FLOOR, CandidateSet
from kdecore.methods.adaptive.partition import partition
from kdecore.methods.adaptive.simplex_qp import removal_costs
from kdecore.methods.adaptive.spacing import spaced_best, spaced_cheapest

_PATIENCE = 3
"""After this many rounds of growth without progress, more candidates are taken."""
_HEAD_START = 32
"""Growth sizes its batches as if there were this many more points, so that it starts quickly."""
_EXCHANGE_ROUNDS = 3
_LITTLE_GAIN = 0.03
"""A large coreset's exchanges end once a round lowers the error by less than this share."""
_STALLED_ERROR_RATIO = 0.99
"""A round of growth makes progress if it leaves less than this share of the error."""


def first_point(candidates: CandidateSet, rng: np.random.Generator) -> ActiveSet:
    """The best coreset of one candidate."""
    # The best maximises z - k(x, x) / 2. Subtracting the least k(x, x) first keeps a tiny z from
    # being lost to rounding.
    diagonal = candidates.diagonal
    scores = candidates.means - (diagonal - diagonal.min()) / 2
    best = np.argmax(scores, keepdims=True)
    fit = ActiveSet.empty(candidates, rng).joined(best, np.ones(1))
    multiplier = (diagonal[best] - fit.means).item()
    return replace(fit, multiplier=multiplier).refined()


def with_peaks(fit: ActiveSet, count: int) -> ActiveSet:
    """Add up to `count` separate peaks of the witness function, and reweight."""
    candidates = fit.candidates
    stage = candidates.stage
    witness = fit.witness() / np.sqrt(candidates.diagonal)
    witness[np.isin(candidates.rows, fit.rows)] = 0
    threshold = max(stage.lowest_peak * witness.max(), 0)
    (high,) = np.nonzero(witness > threshold)
    if len(high):
        peaks = spaced_best(candidates.points[high], witness[high], count, stage.separation)
        fit = fit.joined(high[peaks], np.zeros(len(peaks)))
    return reweighted(fit)


def grown(fit: ActiveSet, size: int, error: float, pace: float = 0.5) -> ActiveSet:
    """Add points until there are `size`, or `error` is met, or no row helps any more.

    A round adds at most about `pace` times the present size. The last may overshoot by an eighth,
    since each round also loses points, and creeping up to `size` would take many rounds.
    """
    overshot_size = size + size // 8
    best = fit
    largest_size = fit.size
    stalls = 0
    with progress_bar("adding points", unit="round") as bar:
        while fit.size < size and fit.error > max(error, FLOOR):
            if CANDIDATES_PER_POINT * fit.size > len(fit.candidates):
                fit.candidates.enlarge()
            batch = math.ceil(pace * (fit.size + _HEAD_START))
            fit = with_peaks(fit, min(batch, overshot_size - fit.size))
            made_progress = fit.error < _STALLED_ERROR_RATIO * best.error or fit.size > largest_size
            stalls = 0 if made_progress else stalls + 1
            best = better(best, fit)
            largest_size = max(largest_size, fit.size)
            if stalls >= _PATIENCE:
                if not fit.candidates.enlarge():
                    break
                stalls = 0
            bar.update()
    return best


def costs(fit: ActiveSet) -> Array:
    """The rise in squared distance from dropping each point alone, and reweighting its block."""
    result = np.empty(fit.size)
    for block in partition(fit.points, fit.block_size, fit.rng):
        gram = fit.problem.gram(fit.points[block])
        result[block] = removal_costs(gram, fit.weights[block])
    return result


def pruned(fit: ActiveSet, size: int) -> ActiveSet:
    """Drop the cheapest points until at most `size` are left."""
    while fit.size > size:
        fit = without_cheapest(fit, costs(fit), fit.size - size)
    return fit


def without_cheapest(fit: ActiveSet, point_costs: Array, count: int) -> ActiveSet:
    """Drop from 1 to `count` points, no two of them close together, and reweight."""
    dropped = spaced_cheapest(fit.points, point_costs, count)
    kept = np.delete(np.arange(fit.size), dropped)
    return reweighted(fit.only(kept))


def exchanged(fit: ActiveSet, size: int, share: float) -> ActiveSet:
    """Add points until `size` is exceeded by this `share` of it, and prune back to `size`."""
    larger_size = size + math.ceil(share * size)
    return pruned(with_peaks(fit, larger_size - fit.size), size)


def best_exchange(fit: ActiveSet, size: int, share: float) -> ActiveSet:
    """The best coreset seen in a few rounds of `exchanged`."""
    best = fit
    for _ in range(_EXCHANGE_ROUNDS):
        if best.error <= FLOOR:
            break
        fit = exchanged(fit, size, share)
        gained_little = fit.error > (1 - _LITTLE_GAIN) * best.error
        best = better(best, fit)
        # Among many points luck averages out, so another round would gain no more.
        if gained_little and size > fit.block_size:
            break
    return better(best, reweighted(best))
