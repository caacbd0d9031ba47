"""The law of a model's noise or outliers: its draws, and the cells that it adds to a grid."""

import math
from typing import Any, NamedTuple

import numpy as np

from kdecore._utils.validation import Array
from kdecore.targets.counts import check_cells
from kdecore.targets.distributions import as_target

_MOST_CELLS = 2**26


def check_law(law: Any) -> None:
    if isinstance(law, type) or not hasattr(as_target(law), "sample"):
        raise ValueError(
            "a law is a frozen SciPy distribution, such as stats.laplace(scale=0.1), or a target, "
            f"not {law!r}"
        )


def draws_like(sample: Array, law: Any, rng: np.random.Generator) -> Array:
    """Draws of the law, in the sample's shape. A law on the line is drawn anew for each axis."""
    law = as_target(law)
    count = len(sample)
    dim = math.prod(sample.shape[1:])
    draws = np.reshape(law.sample(count, rng=rng), (count, -1))
    if draws.shape[1] == 1:
        other_axes = [law.sample(count, rng=rng) for _ in range(dim - 1)]
        draws = np.column_stack([draws, *other_axes])
    if draws.shape[1] != dim:
        raise ValueError(f"the law has {draws.shape[1]} axes, and the sample {dim}; give one alike")
    return draws.reshape(sample.shape)


def on_the_line(law: Any) -> Any:
    """The law as a target. It must be a SciPy law on the line, whose cdf gives cells' chances."""
    law = as_target(law)
    if not hasattr(law, "reach"):  # Only the wrapper of such a law has `reach`.
        raise ValueError(
            "on counts a model's law must be one of SciPy's continuous distributions on the line; "
            "leave out cells"
        )
    return law


class ExtendedGrid(NamedTuple):
    """A grid with `cells` cells along every axis of its box.

    On each axis, `added_below` of them come before the grid that it was extended from.
    """

    box: Array
    cells: int
    added_below: Array


def extended(box: Array, cells: int, low: Array, high: Array, n: int) -> ExtendedGrid:
    """The grid on the box, with more cells of the same width to reach from `low` to `high`."""
    widths = np.ptp(box, axis=1) / cells
    below = np.maximum(np.ceil((box[:, 0] - low) / widths), 0)
    above = np.maximum(np.ceil((high - box[:, 1]) / widths), 0)
    total = cells + (below + above).max()
    if not total ** len(box) < _MOST_CELLS:  # This also refuses NaN.
        raise ValueError(
            f"to hold the tails of the model's law, counts would need {total:.3g} cells along each "
            "axis; use fewer cells, or leave them out"
        )
    start = box[:, 0] - below * widths
    wider = np.column_stack([start, start + total * widths])
    return ExtendedGrid(wider, check_cells(wider, n, int(total)), below.astype(int))


def masses(law: Any, edges: Array) -> Array:
    """The chance of each interval between the edges."""
    return np.maximum(np.diff(law.cdf(edges)), 0)
