"""The quadrature rule of one cell, and the null rules that estimate its error."""

from functools import cache, reduce
from typing import Any

import numpy as np
from numpy.polynomial import legendre

from kdecore._utils.validation import Array
from kdecore.targets.quadrature import mesh

INSET = 1e-4
"""The outer nodes lie this share of a cell inside it: they see any jump, and avoid a pole."""


class Rule:
    """Lobatto's rule on each axis of the unit cube. Values have one row for each cell."""

    def __init__(self, dim: int) -> None:
        order = 7 if dim == 1 else 5
        inner = legendre.Legendre.basis(order - 1).deriv().roots().real
        line = np.r_[-1, inner, 1] * (1 - 2 * INSET)
        basis = legendre.legvander(line, order - 1)
        to_series = np.linalg.inv(basis)
        weights = to_series[0]
        self.nodes = mesh([(line + 1) / 2] * dim)
        self.weights = reduce(np.kron, [weights] * dim)
        self.size = len(self.weights)
        self.faces = [
            (axis, direction, np.flatnonzero(direction * (column - 0.5) > 0.49))
            for axis, column in enumerate(self.nodes.T)
            for direction in (-1, 1)
        ]
        """Each face's axis, its outward direction, and the nodes that lie on it."""
        self.running = legendre.legval(line, legendre.legint(to_series, lbnd=-1)).T / 2
        """On a line, it takes the values at the nodes to the integrals up to them."""

        # Each column gives the coefficient of one polynomial that is orthonormal on the nodes.
        root = np.sqrt(weights)[:, None]
        modes = root * np.linalg.qr(root * basis)[0]
        # Scaled so, a null rule answers to noise just as the rule itself does.
        nulls = modes[:, -2:] * np.linalg.norm(weights) / np.linalg.norm(modes[:, -2:], axis=0)
        self._nulls = _on_each_axis(nulls / np.sqrt(2), weights[:, None], dim)
        # A high mode may stand for anything between the nodes, and a low one only for itself.
        gains = np.r_[np.full(order - 4, 0.5), 6, 6]
        self._overshoots = modes[:, 2:] * gains
        self._shape = (order,) * dim

    def errors(self, values: Array) -> Array:
        """For each cell and axis, a vector whose length is the likely error in the rule's mean."""
        return (values @ self._nulls).reshape(len(values), -1, 2)

    def overshoots(self, values: Array) -> Array:
        """For each cell and axis, how far the function may rise between the nodes."""
        cubes = values.reshape(-1, *self._shape)
        rises = []
        for axis in range(1, cubes.ndim):
            lines = np.moveaxis(cubes, axis, -1).reshape(-1, len(self._overshoots))
            sizes = np.abs(lines @ self._overshoots).sum(axis=1)
            rises.append(sizes.reshape(len(values), -1).max(axis=1))
        return np.column_stack(rises)


_kron: Any = np.kron  # Its overloads are too many for `reduce`'s signature.


def _on_each_axis(along: Array, across: Array, dim: int) -> Array:
    products = [
        reduce(_kron, [along if other == axis else across for other in range(dim)])
        for axis in range(dim)
    ]
    return np.hstack(products)


rule_for = cache(Rule)
