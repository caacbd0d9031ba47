"""The error of replacing rows by others, from the difference of their power sums.

Within a cell, replace the Gaussian kernel by its polynomial interpolant in the row's position, at
Chebyshev nodes. Any rows then act exactly as signed weights on those nodes, which their power sums
give. The certificate measures these, and `interpolation_error` bounds what the replacement changes.
"""

import math

import numpy as np

from kdecore._utils.validation import Array
from kdecore.streaming.lattice.cells import POWERS, Cells

_NODES = np.polynomial.chebyshev.chebpts1(POWERS)


def weighted_nodes(cells: Cells, sums: Array) -> tuple[Array, Array]:
    """Points in bandwidth units, and signed weights for them, that have these power sums."""
    # Column i holds the coefficients of node i's Lagrange polynomial.
    lagrange = np.linalg.inv(np.vander(_NODES, increasing=True))
    weights = sums @ lagrange
    if cells.dim == 2:
        weights = lagrange.T @ weights
    axes = np.meshgrid(*[_NODES] * cells.dim, indexing="ij")
    offsets = np.column_stack([axis.ravel() for axis in axes])
    points = cells.centres()[:, None] + offsets * cells.side / 2
    return points.reshape(-1, cells.dim), weights.ravel()


def interpolation_error(cells: Cells) -> float:
    """A bound on the distance of a kernel from its interpolant, relative to the kernel's norm.

    It holds in the L2 and the sup norm. On one axis, with n nodes, the remainder is the nodes'
    polynomial, at most 2 (side / 4)^n, times an average of shifts of the kernel's n-th derivative
    over n! (the Hermite-Genocchi formula). For even n, that derivative's norm is at most (n - 1)!!
    times the kernel's. The kernel is a product over the axes.
    """
    double_factorial = math.prod(range(1, POWERS, 2))
    on_one_axis = 2 * (cells.side / 4) ** POWERS * double_factorial / math.factorial(POWERS)
    # (1 + on_one_axis)^dim - 1, without cancellation.
    return math.expm1(cells.dim * math.log1p(on_one_axis))
