"""The quadrature rule of one cell, and the null rules that estimate its error.

A null rule is a set of weights that gives zero for every polynomial of low degree.
"""

from functools import cache, reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import legendre

from kdecore._utils.validation import Array, Indices
from kdecore.targets.quadrature import mesh

INSET = 1e-4
"""The outer nodes lie this share of a side inside a cell, to see any jump but avoid a pole."""

NULL_RULES = 2
"""The error is estimated from the coefficients of this many of the highest polynomials."""

# How far a function may rise between nodes, for each unit of a polynomial's coefficient. One of
# the highest polynomials may stand for any unresolved detail, and a lower one only for itself.
_HIGH_DEGREE_GAIN = 6
_LOW_DEGREE_GAIN = 0.5


class Face(NamedTuple):
    """A face of the unit cube: its axis, its outward direction (±1), and the nodes next to it."""

    axis: int
    direction: int
    nodes: Indices


class Rule:
    """Lobatto's rule on each axis of the unit cube. `values` have one row for each cell."""

    def __init__(self, dim: int) -> None:
        order = 7 if dim == 1 else 5
        self._shape = (order,) * dim
        # Lobatto's nodes on [-1, 1] are the two ends, and the extrema of a Legendre polynomial.
        extrema = legendre.Legendre.basis(order - 1).deriv().roots().real
        line = np.r_[-1, extrema, 1] * (1 - 2 * INSET)
        basis = legendre.legvander(line, order - 1)
        to_series = np.linalg.inv(basis)
        weights = to_series[0]  # The constant term of a Legendre series is its mean.

        self.nodes = mesh([(line + 1) / 2] * dim)
        self.weights = reduce(np.kron, [weights] * dim)
        self.size = len(self.weights)
        self.faces = _faces(self.nodes)
        antiderivatives = legendre.legint(to_series, lbnd=-1)
        self.cumulative_weights = legendre.legval(line, antiderivatives).T / 2
        """On a line, row i has the weights for the integral from 0 to node i."""

        # Column k gives the coefficient of the polynomial of degree k, orthonormal on the nodes.
        root_weights = np.sqrt(weights)[:, None]
        orthonormal, _ = np.linalg.qr(root_weights * basis)
        modes = root_weights * orthonormal
        # A null rule is scaled to the norm of the weights, so it responds to noise as they do.
        highest = modes[:, -NULL_RULES:]
        nulls = highest * np.linalg.norm(weights) / np.linalg.norm(highest, axis=0)
        self._nulls = _on_each_axis(nulls / np.sqrt(NULL_RULES), weights[:, None], dim)

        curved = modes[:, 2:]  # A straight line cannot rise between its nodes.
        gains = np.full(curved.shape[1], _LOW_DEGREE_GAIN)
        gains[-NULL_RULES:] = _HIGH_DEGREE_GAIN
        self._overshoots = curved * gains

    def errors(self, values: Array) -> Array:
        """For each cell and axis, a vector whose length is the likely error in the rule's mean."""
        return (values @ self._nulls).reshape(len(values), -1, NULL_RULES)

    def overshoots(self, values: Array) -> Array:
        """For each cell and axis, how far the function may rise between the nodes."""
        cubes = values.reshape(-1, *self._shape)
        by_axis = []
        for axis, order in enumerate(self._shape, start=1):
            lines = np.moveaxis(cubes, axis, -1).reshape(-1, order)
            by_line = np.abs(lines @ self._overshoots).sum(axis=1)
            by_axis.append(by_line.reshape(len(values), -1).max(axis=1))
        return np.column_stack(by_axis)


def _faces(nodes: Array) -> list[Face]:
    faces = []
    for axis, column in enumerate(nodes.T):
        faces.append(Face(axis, -1, np.flatnonzero(column == column.min())))
        faces.append(Face(axis, 1, np.flatnonzero(column == column.max())))
    return faces


def _on_each_axis(along: Array, across: Array, dim: int) -> Array:
    """For each axis, the product rule with `along` on that axis and `across` on the others."""
    products = []
    for axis in range(dim):
        factors: list[Any] = [across] * dim
        factors[axis] = along
        products.append(reduce(np.kron, factors))
    return np.hstack(products)


rule_for = cache(Rule)
