"""Systematic sampling, which turns the rows' weights into whole numbers of equal shares."""

import numpy as np

from kdecore._utils.validation import Array, Indices


def systematic_counts(weights: Array, total: int, offset: float) -> Indices:
    """Share out `total` counts among the rows, in proportion to their weights.

    The weights are laid end to end along [0, 1), and a row counts the levels (j + offset) / total
    that fall in its interval.

    Every run of rows gets its fair number, rounded down or up. An `offset` drawn uniformly from
    [0, 1) makes the counts unbiased.
    """
    cumulative = np.cumsum(weights / weights.max())  # This is exact when the weights are equal.
    levels_passed = np.ceil(cumulative * total / cumulative[-1] - offset).astype(np.intp)
    # Rounding must neither lose a level nor add one.
    levels_passed[-1] = total
    levels_passed = np.minimum(levels_passed, total)
    return np.diff(levels_passed, prepend=0)


def count_limits(weights: Array, size: int) -> Indices:
    """How often each row may be chosen: once, unless its weight is above 1 / size."""
    return np.ceil(weights * size).astype(np.intp)
