"""Numerical integration."""

import numpy as np
from numpy.typing import ArrayLike

from kdecore._utils.validation import Array


def gauss_legendre(panels: int, order: int = 12) -> tuple[Array, Array]:
    """Nodes and weights of a composite rule on [0, 1]."""
    nodes, weights = np.polynomial.legendre.leggauss(order)
    nodes = (np.arange(panels)[:, None] + (nodes + 1) / 2).ravel() / panels
    return nodes, np.tile(weights, panels) / (2 * panels)


def cosine_sum(x: ArrayLike, frequencies: Array, coefficients: Array) -> Array:
    """Σ c cos(ωx) at each x, in little memory."""
    flat = np.asarray(x, dtype=float).ravel()
    pieces = np.array_split(flat, 1 + flat.size * len(frequencies) // 2**20)
    sums = [np.cos(np.outer(piece, frequencies)) @ coefficients for piece in pieces]
    return np.concatenate(sums).reshape(np.shape(x))
