"""Which of several risks a paired test cannot tell from the least."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from kdecore._utils.validation import Array
from kdecore.study.core.replicates import mean_error, unresolved

LEVEL = 0.05
"""The chance that the tests of one group separate any two entries whose true risks are equal."""

_FEWEST_FOR_PERMUTATIONS = 16
"""A permutation test of r replicates gives no p-value below 2/2**r, so fewer get a t-test."""
_PERMUTATIONS_PER_PAIR = 200
"""With this many, about ten permutations lie beyond Holm's strictest threshold, LEVEL / pairs."""
_FEWEST_PERMUTATIONS = 4000
_PERMUTATIONS_AT_ONCE = 500
_ROUNDING = 1e-12
"""Two risks that are closer than this share of their size are taken as equal."""


def name_of_test(replicates: int) -> str:
    return "paired t-test" if replicates < _FEWEST_FOR_PERMUTATIONS else "paired permutation test"


def tied_with_best(losses: Array, numerical_errors: Sequence[float]) -> list[bool]:
    """Return whether each entry has the least risk, or cannot be told from the one that has.

    `losses` has a row for each entry and a column for each replicate. An entry with a failed trial
    (NaN) takes no part, and one with an infinite loss is never the best. No entry is marked if
    there is only one to compare, or only one replicate.
    """
    entry_count, replicates = losses.shape
    has_failed = np.isnan(losses).any(axis=1)
    if replicates < 2 or np.count_nonzero(~has_failed) < 2:
        return [False] * entry_count
    is_tied = [bool(np.isfinite(row).all()) for row in losses]  # Until a test says otherwise.
    finite_entries = np.flatnonzero(is_tied).tolist()
    if len(finite_entries) < 2:
        return is_tied

    # The data choose the best, so the correction must cover every pair that it could be part of.
    pairs = list(combinations(finite_entries, 2))
    p_values = _p_values(losses, numerical_errors, pairs)

    best = min(finite_entries, key=lambda entry: losses[entry].mean())
    for index in _rejected_by_holm(p_values):
        first, second = pairs[index]
        if best in (first, second):
            worse = second if first == best else first
            is_tied[worse] = False
    return is_tied


def _rejected_by_holm(p_values: Array) -> list[int]:
    """Return the indices of the hypotheses that Holm's procedure rejects.

    The version in statsmodels collects garbage on every call, which makes a table take seconds.
    """
    rejected: list[int] = []
    for index in np.argsort(p_values):
        remaining = len(p_values) - len(rejected)
        if p_values[index] > LEVEL / remaining:
            break
        rejected.append(int(index))
    return rejected


def _p_values(
    losses: Array, numerical_errors: Sequence[float], pairs: list[tuple[int, int]]
) -> Array:
    """Return, for each pair of entries, the two-sided p-value of their risks being equal."""
    from scipy.special import stdtr

    replicates = losses.shape[1]
    differences = np.array([losses[first] - losses[second] for first, second in pairs])
    standard_errors = np.array([mean_error(row) for row in differences])

    # The part of a gap that numerical integration or rounding could explain is no evidence.
    gaps = np.abs(differences.mean(axis=1))
    for index, (first, second) in enumerate(pairs):
        numerical_error = numerical_errors[first] + numerical_errors[second]
        gaps[index] -= unresolved(numerical_error, standard_errors[index])
        gaps[index] -= _ROUNDING * np.abs(losses[first]).mean()

    # A t-test has little power if one estimator has a few huge losses, so permutations are used.
    if replicates >= _FEWEST_FOR_PERMUTATIONS:
        return _permutation_p_values(differences, gaps)
    with np.errstate(divide="ignore", invalid="ignore"):
        t_statistics = np.where(gaps > 0, gaps / standard_errors, 0.0)
    return 2 * stdtr(replicates - 1, -t_statistics)


def _permutation_p_values(differences: Array, gaps: Array) -> Array:
    """Return how often each row of differences, with random signs, has a mean beyond its gap."""
    pair_count, replicates = differences.shape
    wanted = max(_FEWEST_PERMUTATIONS, _PERMUTATIONS_PER_PAIR * pair_count)
    batches = wanted // _PERMUTATIONS_AT_ONCE
    rng = np.random.default_rng(0)  # The same study always gives the same table.
    exceedances = np.zeros(pair_count)
    for _ in range(batches):
        signs = rng.choice([-1.0, 1.0], size=(_PERMUTATIONS_AT_ONCE, replicates))
        permuted_gaps = np.abs(signs @ differences.T) / replicates
        exceedances += np.count_nonzero(permuted_gaps >= gaps, axis=0)
    # Counting the observed signs as one more permutation makes the level exact.
    return (exceedances + 1) / (batches * _PERMUTATIONS_AT_ONCE + 1)
