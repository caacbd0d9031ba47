"""The order of the greedy choices and the swaps, and the limits on their cost.

A pass of swaps costs size² × candidates, so a large coreset gets fewer passes. Past the limits
below, which for a large input means above 1,024 points, the solver leaves stepwise selection out.
"""

import numpy as np

from kdecore.methods.adaptive.active_set import ActiveSet, reweighted
from kdecore.methods.adaptive.candidates import CandidateSet
from kdecore.methods.adaptive.stepwise.least_squares import LeastSquares
from kdecore.methods.adaptive.stepwise.screening import RUNS, Screen

MOST_ENTRIES = 2**24
"""The limit on size × candidates, which is the size of the table of kernel values."""
_MOST_READS = 2**34
"""The limit on size² × candidates × passes, since each slot's turn reads the whole table."""
_FEWEST_SLOTS_TO_SCREEN = 32
"""With fewer slots the shortlists are too short, and trying every candidate is cheap."""
_PASSES_PER_SHORTLIST = 3
_LEAST_RELATIVE_GAIN = 0.03
"""A round that lowers the squared error by less than this share is the last."""


def affordable_passes(size: int, candidates: int) -> int:
    """Count the passes over the slots that the limits allow, the first filling included."""
    if size * candidates > MOST_ENTRIES:
        return 0
    return _MOST_READS // (size**2 * candidates)


def selected(fit: ActiveSet, size: int, passes: int) -> ActiveSet:
    """Make `size` greedy choices afresh, and improve them by up to `passes` rounds of swaps."""
    candidates = fit.candidates
    model = LeastSquares(candidates, np.arange(len(candidates)), size)
    model.fill(slice(0, size))
    longest_shortlist = RUNS * size
    if size >= _FEWEST_SLOTS_TO_SCREEN and len(candidates) > 2 * longest_shortlist:
        model = _swapped_among_shortlists(candidates, model, passes)
    else:
        model.swap(passes)
    is_filled = model.weights > 0
    empty = ActiveSet.empty(candidates, fit.rng)
    return reweighted(empty.joined(model.chosen[is_filled], model.weights[is_filled]))


def _swapped_among_shortlists(
    candidates: CandidateSet, model: LeastSquares, rounds: int
) -> LeastSquares:
    """Return a better model, after rounds that each draw up a shortlist and swap within it.

    A swap among all the candidates reads a table that is too large for the processor's cache.
    One matrix product screens them for many swaps at once.
    """
    screen = Screen(candidates, model)
    for _ in range(rounds):
        before = model.squared_error
        model = screen.shortlisted(model)
        model.swap(_PASSES_PER_SHORTLIST)
        # If the target's norm is only estimated, so is the error that a gain is compared with.
        least_gain = _LEAST_RELATIVE_GAIN * before if candidates.norm_is_known else 0.0
        if before - model.squared_error <= least_gain:
            break
    return model
