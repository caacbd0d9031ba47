"""The Fourier moment equations as an MMD problem.

The inner product of two points' waves, summed over a box of frequencies, is a product of Dirichlet
kernels. So herding needs no moments, only that kernel, which has a closed form.
"""

import math
from collections.abc import Callable

import numpy as np

from kdecore._utils.threads import blocks, thread_map, vectorised
from kdecore._utils.validation import Array
from kdecore.methods.moments import NUFFT_AXES, FrequencyBox
from kdecore.methods.problem import MMDProblem

_MOST_MODES = 2**22


class DirichletProblem(MMDProblem):
    """The kernel k(x, y) is the mean of cos(ω·(x - y)) over a box of frequencies."""

    def __init__(self, box: FrequencyBox, points: Array, weights: Array) -> None:
        super().__init__(points, weights)
        self.box = box

    def kernel(self, a: Array, b: Array) -> Array:
        return self.against(b)(a)

    def diagonal(self, a: Array) -> Array:
        return np.ones(len(a))

    def against(self, b: Array) -> Callable[[Array], Array]:
        table, lengths = _sine_table(self.box, b), np.array(self.box.shape, float)
        return lambda a: _dirichlet_gram(table, lengths, self.box.angles(a))

    def means(self, targets: Array, tol: float = 1e-10) -> Array:
        box, points, weights = self.box, self.points, self.weights
        if 1 <= len(box.shape) <= NUFFT_AXES and box.count <= _MOST_MODES:
            plan = box.plan(2, sign=-1)
            plan.setpts(*box.angles(targets))
            return plan.execute(box.transformer()(box.angles(points), weights)).real / box.count

        def sum_at(block: slice) -> Array:
            gram, sums = self.against(targets[block]), np.zeros(block.stop - block.start)
            for rows in blocks(len(points), 128):
                sums += weights[rows] @ gram(points[rows])
            return sums

        return np.concatenate(thread_map(sum_at, blocks(len(targets), 2048)))


def _sine_table(box: FrequencyBox, points: Array) -> Array:
    """Shape (axes, 4, n): the sine and cosine of a/2 and of L a/2, for angle a and length L."""
    half = box.angles(points) / 2
    whole = half * np.array(box.shape)[:, None]
    return np.stack([np.sin(half), np.cos(half), np.sin(whole), np.cos(whole)], axis=1)


@vectorised
def _dirichlet_gram(table: Array, lengths: Array, angles: Array) -> Array:
    """Products over the axes of sin(L x / 2) / (L sin(x / 2)), for the differences x of angles."""
    gram = np.ones((angles.shape[1], table.shape[2]))
    for point in range(len(gram)):
        for axis in range(len(lengths)):
            length, half = lengths[axis], angles[axis, point] / 2
            sin_half, cos_half = length * math.sin(half), length * math.cos(half)
            sin_whole, cos_whole = math.sin(length * half), math.cos(length * half)
            row, sines = gram[point], table[axis]
            for i in range(len(row)):
                above = sines[2, i] * cos_whole - sines[3, i] * sin_whole
                below = sines[0, i] * cos_half - sines[1, i] * sin_half
                row[i] *= above / below if abs(below) > 1e-5 else 1.0
    return gram
