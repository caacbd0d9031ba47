"""Where along one axis the mass of some weighted values lies, and nodes that follow it."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from kdecore._utils.validation import Array


def bulk(values: Array, weights: Array, share: float) -> Array:
    """The shortest interval that leaves out at most this share, widened by half on each side."""
    order = np.argsort(values)
    values, below = values[order], np.append(0, np.cumsum(weights[order]))
    lasts = np.searchsorted(below, below[:-1] + (1 - share) * below[-1]) - 1
    firsts = np.flatnonzero(lasts < len(values))
    lengths = values[lasts[firsts]] - values[firsts]
    best = lengths.argmin()
    return values[firsts[best]] + lengths[best] * np.array([-0.5, 1.5])


def uneven_nodes(
    values: Array, weights: Array, reaches: Any, ends: Array, count: int, period: float = math.inf
) -> Array:
    """Nodes whose number per unit length goes as the root of the density, by repeated halving.

    Each value's kernel ends its reach from it. The spacing grows only gradually away from the data,
    so that the trapezoid rule, and a drawn line, put no mass in the gaps.
    """
    table = np.array(np.broadcast_arrays(values, reaches, weights), dtype=float)
    if period < math.inf:
        table[0] = ends[0] + (values - ends[0]) % period
        table = np.tile(table, 3)
        table[0] += np.repeat([-period, 0, period], len(values))
    values, reaches, weights = table
    amounts = np.array([weights, weights / (2 * reaches)])
    started, ended = (_totals_below(values + sign * reaches, amounts) for sign in (-1, 1))
    nodes = np.array(ends, dtype=float)
    while len(nodes) < count:
        widths = np.diff(nodes)
        touching, heights = started(nodes[1:] + widths / 8) - ended(nodes[:-1] - widths / 8)
        masses = np.maximum(np.minimum(touching, heights * widths), 0)
        needs = widths * (masses + 1e-9 * widths / np.ptp(ends))
        split = np.argsort(-needs, kind="stable")[: count - len(nodes)]
        split = split[needs[split] >= needs.max() / 2]
        nodes = np.sort(np.append(nodes, nodes[split] + widths[split] / 2))
    return nodes


def _totals_below(places: Array, amounts: Array) -> Callable[[Array], Array]:
    order = np.argsort(places)
    places, totals = places[order], np.insert(np.cumsum(amounts[:, order], axis=1), 0, 0, axis=1)
    return lambda limits: totals[:, np.searchsorted(places, limits)]
