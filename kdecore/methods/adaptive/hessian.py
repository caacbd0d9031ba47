"""The Gauss-Newton matrix of a block: inner products of kernels and of their derivatives."""

import numpy as np

from kdecore._summation.profiles import GAUSSIAN, Packed, Profile, profile_value
from kdecore._utils.threads import vectorised
from kdecore._utils.validation import Array

DIFFERENCE_STEP = 0.02
"""The step of central differences, in bandwidths."""
_AXES = 3
"""Every product runs over three axes. An axis that the data lack has the factor 1."""
_ORDERS = 3
"""A factor is a derivative of order 0, 1 or 2."""
_NO_AXIS = -1


def gauss_newton_matrix(profile: Profile, gram: Array, points: Array, moving: int) -> Array:
    """The lower triangle of the inner products among kernels and their derivatives.

    The first m rows are the kernels at the m points, whose inner products are `gram`. Row
    m + i d + a is the derivative of kernel i along axis a, for each of the first `moving` points.
    """
    m, d = points.shape
    unknowns = m + moving * d
    matrix = np.zeros((unknowns, unknowns))
    matrix[:m, :m] = gram
    _fill_derivative_rows(profile.packed, gram, points.T.copy(), moving, matrix)
    return matrix


@vectorised
def _fill_derivative_rows(
    packed: Packed, gram: Array, columns: Array, moving: int, matrix: Array
) -> None:
    """Fill the rows after the first m. A derivative of the kernel is a product over the axes."""
    d, m = columns.shape
    factors = np.ones((_AXES, _ORDERS, m))
    for i in range(moving):
        if packed.kind == GAUSSIAN:
            _fill_gaussian_factors(gram[i], columns, i, factors)
        else:
            _fill_difference_factors(packed, columns, i, factors)
        for a in range(d):
            row = matrix[m + i * d + a]
            x, y, z = _differentiated(factors, a, _NO_AXIS)
            for j in range(m):
                row[j] = x[j] * y[j] * z[j]
            for b in range(d):
                # The sign changes, because this derivative is in the kernel's second argument.
                x, y, z = _differentiated(factors, a, b)
                for j in range(i + 1):
                    row[m + j * d + b] = -x[j] * y[j] * z[j]


@vectorised
def _differentiated(factors: Array, a: int, b: int) -> tuple[Array, Array, Array]:
    """The three factors of the kernel's derivative along axes a and b. b may be `_NO_AXIS`."""
    x_order = (a == 0) + (b == 0)
    y_order = (a == 1) + (b == 1)
    z_order = (a == 2) + (b == 2)
    return factors[0, x_order], factors[1, y_order], factors[2, z_order]


@vectorised
def _fill_gaussian_factors(kernel_row: Array, columns: Array, i: int, factors: Array) -> None:
    """Fill `factors[axis, order]` for exp(-u²/4), between point i and each of the points.

    Each derivative is a polynomial times the whole kernel. Only the first axis's factors include
    that kernel, so that it enters the product once.
    """
    d, m = columns.shape
    for axis in range(d):
        centre = columns[axis, i]
        for j in range(m):
            u = centre - columns[axis, j]
            kernel = kernel_row[j] if axis == 0 else 1.0
            factors[axis, 0, j] = kernel
            factors[axis, 1, j] = kernel * (-u / 2)
            factors[axis, 2, j] = kernel * (u * u / 4 - 0.5)


@vectorised
def _fill_difference_factors(packed: Packed, columns: Array, i: int, factors: Array) -> None:
    """Fill `factors[axis, order]` for any profile, by central differences.

    The second difference takes a doubled step, which keeps the whole matrix positive definite.
    """
    d, m = columns.shape
    step = DIFFERENCE_STEP
    for axis in range(d):
        for j in range(m):
            u = columns[axis, i] - columns[axis, j]
            value = profile_value(packed, u)
            rise = profile_value(packed, u + step) - profile_value(packed, u - step)
            outer_sum = profile_value(packed, u + 2 * step) + profile_value(packed, u - 2 * step)
            factors[axis, 0, j] = value
            factors[axis, 1, j] = rise / (2 * step)
            factors[axis, 2, j] = (outer_sum - 2 * value) / (2 * step) ** 2
