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


@vectorised
def gram_schmidt_walk(gram: Array, uniforms: Array) -> Array:
    """The walk of Bansal, Dadush, Garg and Lovett (2018), in O(N³) time.

    From x = 0, the last coordinate inside (-1, 1) is the pivot. The direction u is 1 there and 0 on
    the coordinates already at ±1, and minimises |Σ u_i v_i|. A step of mean zero along ±u reaches a
    face of the cube. The signed sum is subgaussian with variance (1 + RIDGE) max |v_i|² (Harshaw,
    Sävje, Spielman and Zhang 2024).
    """
    n = len(gram)
    factor = _ridged_cholesky(gram)
    x, u = np.zeros(n), np.zeros(n)
    pivot = n - 1
    for step in range(n):
        while abs(x[pivot]) == 1:
            pivot -= 1
        u[pivot] = 1.0
        for i in range(pivot - 1, -1, -1):
            u[i] = 0.0
            if abs(x[i]) < 1:
                row, later = factor[i, i + 1 : pivot + 1], u[i + 1 : pivot + 1]
                total = 0.0
                for j in range(len(row)):
                    total += row[j] * later[j]
                u[i] = -total / factor[i, i]

        ahead, behind, hit_ahead, hit_behind = 4.0, 4.0, pivot, pivot
        for i in range(pivot + 1):
            speed, along = abs(u[i]), x[i] if u[i] > 0 else -x[i]
            if 1 - along < ahead * speed and speed > 0:
                ahead, hit_ahead = (1 - along) / speed, i
            if 1 + along < behind * speed and speed > 0:
                behind, hit_behind = (1 + along) / speed, i
        forward = uniforms[step] * (ahead + behind) < behind
        length, hit = (ahead, hit_ahead) if forward else (-behind, hit_behind)
        for i in range(pivot + 1):
            if u[i] != 0:  # One coordinate freezes at a step; a tie waits just inside the face.
                x[i] = min(max(x[i] + length * u[i], -1 + 1e-15), 1 - 1e-15)
        x[hit] = 1.0 if (u[hit] > 0) == forward else -1.0
        _drop_from_factor(factor, x, hit, pivot + 1)
    return x


@vectorised
def _ridged_cholesky(gram: Array) -> Array:
    """R in the upper triangle, with R'R = gram + ridge."""
    n = len(gram)
    ridge = 1e-300
    for i in range(n):
        ridge = max(ridge, RIDGE * gram[i, i])
    factor = gram.copy()
    for i in range(n):
        row = factor[i, i:]
        for k in range(i):
            earlier, entry = factor[k, i:], factor[k, i]
            for j in range(n - i):
                row[j] -= entry * earlier[j]
        row[0] = max(row[0], 0.0) + ridge
        scale = 1 / math.sqrt(row[0])
        for j in range(n - i):
            row[j] *= scale
    return factor


@vectorised
def _drop_from_factor(factor: Array, x: Array, frozen: int, stop: int) -> None:
    """Rotate a frozen coordinate's row into the live rows below it, which then factor the rest."""
    for i in range(frozen + 1, stop):
        if abs(x[i]) < 1:
            row, spare = factor[i, i:stop], factor[frozen, i:stop]
            scale = 1 / math.sqrt(row[0] * row[0] + spare[0] * spare[0])
            cos, sin = row[0] * scale, spare[0] * scale
            for j in range(len(row)):
                row[j], spare[j] = cos * row[j] + sin * spare[j], cos * spare[j] - sin * row[j]


@compiled
def balancing_walk(gram: Array, uniforms: Array) -> Array:
    """The self-balancing walk of kernel thinning (Dwivedi and Mackey 2024), in O(N²) time.

    Each sign leans against the inner product of its vector with the signed sum so far. How hard it
    leans follows the sum's subgaussian variance, with a failure probability of 1/2 over the walk.
    """
    n = len(gram)
    signs = np.empty(n)
    variance, tail = 0.0, 2 * math.log(4 * n)
    for i in range(n):
        inner = 0.0
        for j in range(i):
            inner += signs[j] * gram[i, j]
        square = max(gram[i, i], 1e-100)
        threshold = max(math.sqrt(square * variance * tail), square)
        signs[i] = 1.0 if 2 * uniforms[i] < 1 - inner / threshold else -1.0
        variance += square * max(1 + (square - 2 * threshold) * variance / threshold**2, 0.0)
    return signs
