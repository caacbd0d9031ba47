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
"""With more frequencies than this, the kernel means are summed pair by pair."""
_SOURCE_BLOCK = 128
_TARGETS_PER_TASK = 2048
_LEAST_DENOMINATOR = 1e-5
"""Below this the angles are all but equal, and the Dirichlet kernel is taken to be 1."""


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
        table = _sine_table(self.box, b)
        lengths = np.array(self.box.shape, float)
        return lambda a: _dirichlet_gram(table, lengths, self.box.angles(a))

    def means(self, targets: Array, tol: float = 1e-10) -> Array:
        box = self.box
        if 1 <= len(box.shape) <= NUFFT_AXES and box.count <= _MOST_MODES:
            moments = box.transformer()(box.angles(self.points), self.weights)
            # The means are the Fourier series that has the moments as its coefficients.
            series = box.plan(kind=2, sign=-1)
            series.setpts(*box.angles(targets))
            return series.execute(moments).real / box.count

        def means_at(task: slice) -> Array:
            kernel_at_targets = self.against(targets[task])
            sums = np.zeros(task.stop - task.start)
            for rows in blocks(len(self.points), _SOURCE_BLOCK):
                sums += self.weights[rows] @ kernel_at_targets(self.points[rows])
            return sums

        return np.concatenate(thread_map(means_at, blocks(len(targets), _TARGETS_PER_TASK)))


def _sine_table(box: FrequencyBox, points: Array) -> Array:
    """sin(a/2), cos(a/2), sin(L a/2) and cos(L a/2), in an array of shape (axes, 4, n).

    Here a is a point's angle on an axis, and L is the number of frequencies on that axis.
    """
    half_angles = box.angles(points) / 2
    multiples = half_angles * np.array(box.shape)[:, None]
    parts = [np.sin(half_angles), np.cos(half_angles), np.sin(multiples), np.cos(multiples)]
    return np.stack(parts, axis=1)


@vectorised
def _dirichlet_gram(table: Array, lengths: Array, angles: Array) -> Array:
    """Products over the axes of sin(L x / 2) / (L sin(x / 2)), for the differences x of angles.

    The formula for the sine of a difference keeps trigonometry out of the inner loop. `table` is
    the `_sine_table` of one set of points, `angles` belong to the other, and `lengths` holds L.
    """
    gram = np.ones((angles.shape[1], table.shape[2]))
    for point in range(len(gram)):
        row = gram[point]
        for axis in range(len(lengths)):
            length = lengths[axis]
            half_angle = angles[axis, point] / 2
            scaled_sine = length * math.sin(half_angle)
            scaled_cosine = length * math.cos(half_angle)
            multiple_sine = math.sin(length * half_angle)
            multiple_cosine = math.cos(length * half_angle)
            sines = table[axis, 0]
            cosines = table[axis, 1]
            multiple_sines = table[axis, 2]
            multiple_cosines = table[axis, 3]
            for i in range(len(row)):
                numerator = (
                    multiple_sines[i] * multiple_cosine - multiple_cosines[i] * multiple_sine
                )
                denominator = sines[i] * scaled_cosine - cosines[i] * scaled_sine
                row[i] *= numerator / denominator if abs(denominator) > _LEAST_DENOMINATOR else 1.0
    return gram
