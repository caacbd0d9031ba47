"""Numerical integration."""

import numpy as np
from numpy.typing import ArrayLike

from kdecore._utils.validation import Array

_COSINES_AT_ONCE = 2**20


def gauss_legendre(panels: int, order: int = 12) -> tuple[Array, Array]:
    """Return the nodes and weights of a Gauss–Legendre rule on [0, 1], cut into equal panels."""
    nodes, weights = np.polynomial.legendre.leggauss(order)
    within_panel = (nodes + 1) / 2  # From [-1, 1] to [0, 1].
    panel_starts = np.arange(panels)[:, None]
    all_nodes = (panel_starts + within_panel).ravel() / panels
    all_weights = np.tile(weights, panels) / (2 * panels)
    return all_nodes, all_weights


def cosine_sum(x: ArrayLike, frequencies: Array, coefficients: Array) -> Array:
    """Return Σ coefficient × cos(frequency × x) at each x, a few points at a time."""
    flat = np.asarray(x, dtype=float).ravel()
    cosine_count = flat.size * len(frequencies)
    pieces = np.array_split(flat, 1 + cosine_count // _COSINES_AT_ONCE)
    sums = [np.cos(np.outer(piece, frequencies)) @ coefficients for piece in pieces]
    return np.concatenate(sums).reshape(np.shape(x))
