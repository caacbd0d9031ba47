"""Random signs s that keep |Σ s_i v_i| small, for vectors known by their Gram matrix.

Each walk takes a C-ordered (N, N) matrix, which it leaves unchanged, and N uniform draws from
[0, 1). It returns N signs of ±1.0, each with mean zero.
"""

import math

import numpy as np

from kdecore._utils.threads import compiled, vectorised
from kdecore._utils.validation import Array

RIDGE = 1e-6
"""Added to the diagonal, relative to its largest entry, so that dependent vectors are allowed."""
_TINY = 1e-300
"""The least ridge, for a Gram matrix that is all zeros."""
_LEAST_SQUARE = 1e-100
"""The least squared length of a vector, so that the balancing walk's threshold is not zero."""
_ALMOST_ONE = 1 - 1e-15
_BEYOND_THE_CUBE = 4.0
"""A step length that no step reaches: the pivot moves at speed 1, and so for at most 2."""


@vectorised
def gram_schmidt_walk(gram: Array, uniforms: Array) -> Array:
    """Return signs by the walk of Bansal, Dadush, Garg and Lovett (2018), in O(N³) time.

    The walk moves x from 0 to a corner of the cube [-1, 1]^N. A coordinate is frozen once it is ±1,
    and the last one that is not is the pivot. The direction u is 1 at the pivot and 0 where x is
    frozen, and otherwise minimises |Σ u_i v_i|. A step of mean zero along ±u reaches a face of the
    cube. The signed sum is subgaussian with variance (1 + RIDGE) max |v_i|² (Harshaw, Sävje,
    Spielman and Zhang 2024).
    """
    n = len(gram)
    factor = _ridged_cholesky(gram)
    x = np.zeros(n)
    direction = np.zeros(n)
    pivot = n - 1
    for step in range(n):
        while abs(x[pivot]) == 1:
            pivot -= 1
        _find_direction(factor, x, pivot, direction)
        frozen = _step_to_a_face(x, direction, pivot, uniforms[step])
        _drop_from_factor(factor, x, frozen, pivot + 1)
    return x


@vectorised
def _find_direction(factor: Array, x: Array, pivot: int, direction: Array) -> None:
    """Fill `direction` up to the pivot, by back substitution in the Cholesky factor."""
    direction[pivot] = 1.0
    for i in range(pivot - 1, -1, -1):
        direction[i] = 0.0
        if abs(x[i]) < 1:
            row = factor[i, i + 1 : pivot + 1]
            later = direction[i + 1 : pivot + 1]
            total = 0.0
            for j in range(len(row)):
                total += row[j] * later[j]
            direction[i] = -total / factor[i, i]


@vectorised
def _step_to_a_face(x: Array, direction: Array, pivot: int, uniform: float) -> int:
    """Move x forward or backward until a coordinate freezes, and return that coordinate."""
    forward_length = _BEYOND_THE_CUBE
    backward_length = _BEYOND_THE_CUBE
    forward_face = pivot
    backward_face = pivot
    for i in range(pivot + 1):
        speed = abs(direction[i])
        # This is the coordinate, with its sign chosen so that a forward step raises it.
        progress = x[i] if direction[i] > 0 else -x[i]
        if speed > 0 and 1 - progress < forward_length * speed:
            forward_length = (1 - progress) / speed
            forward_face = i
        if speed > 0 and 1 + progress < backward_length * speed:
            backward_length = (1 + progress) / speed
            backward_face = i

    # These odds give the step a mean of zero.
    is_forward = uniform * (forward_length + backward_length) < backward_length
    length = forward_length if is_forward else -backward_length
    face = forward_face if is_forward else backward_face
    # Only one coordinate may freeze in a step, so any that ties with it stops just short.
    for i in range(pivot + 1):
        if direction[i] != 0:
            moved = x[i] + length * direction[i]
            x[i] = min(max(moved, -_ALMOST_ONE), _ALMOST_ONE)
    is_rising = (direction[face] > 0) == is_forward
    x[face] = 1.0 if is_rising else -1.0
    return face


@vectorised
def _ridged_cholesky(gram: Array) -> Array:
    """Return a matrix whose upper triangle R has R'R = gram + ridge × I."""
    n = len(gram)
    ridge = _TINY
    for i in range(n):
        ridge = max(ridge, RIDGE * gram[i, i])
    factor = gram.copy()
    for i in range(n):
        row = factor[i, i:]
        for k in range(i):
            earlier_row = factor[k, i:]
            multiple = factor[k, i]
            for j in range(n - i):
                row[j] -= multiple * earlier_row[j]
        row[0] = max(row[0], 0.0) + ridge
        scale = 1 / math.sqrt(row[0])
        for j in range(n - i):
            row[j] *= scale
    return factor


@vectorised
def _drop_from_factor(factor: Array, x: Array, frozen: int, stop: int) -> None:
    """Update the Cholesky factor for the loss of a coordinate, by Givens rotations.

    The frozen coordinate's row is rotated into each later row that is not frozen, up to `stop`.
    """
    for i in range(frozen + 1, stop):
        if abs(x[i]) < 1:
            row = factor[i, i:stop]
            dropped = factor[frozen, i:stop]
            scale = 1 / math.sqrt(row[0] * row[0] + dropped[0] * dropped[0])
            cos = row[0] * scale
            sin = dropped[0] * scale
            for j in range(len(row)):
                rotated = cos * row[j] + sin * dropped[j]
                dropped[j] = cos * dropped[j] - sin * row[j]
                row[j] = rotated


@compiled
def balancing_walk(gram: Array, uniforms: Array) -> Array:
    """Return signs by the self-balancing walk of Dwivedi and Mackey (2024), in O(N²) time.

    Each sign is biased against the inner product of its vector with the signed sum so far. The
    threshold that scales this bias follows the sum's subgaussian variance, as in kernel thinning.
    """
    n = len(gram)
    signs = np.empty(n)
    variance = 0.0
    log_factor = 2 * math.log(4 * n)  # 2 log(2 / δ), for a failure probability δ = 1 / 2n a step
    for i in range(n):
        inner = 0.0
        for j in range(i):
            inner += signs[j] * gram[i, j]
        square = max(gram[i, i], _LEAST_SQUARE)
        threshold = max(math.sqrt(square * variance * log_factor), square)
        chance_of_plus = (1 - inner / threshold) / 2
        signs[i] = 1.0 if uniforms[i] < chance_of_plus else -1.0
        growth = 1 + (square - 2 * threshold) * variance / threshold**2
        variance += square * max(growth, 0.0)
    return signs
