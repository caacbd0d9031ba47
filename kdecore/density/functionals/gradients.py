"""The gradient of an estimate, on the smoothing scale and in the data's units."""

from typing import Any

import numpy as np

from kdecore._summation.derivatives import GradientSum
from kdecore._utils.validation import Array
from kdecore.density.functionals.coordinates import Coordinates


class Slopes:
    """The sum of kernels and its gradient, at aligned points inside the domain."""

    def __init__(self, coordinates: Coordinates, *, reused: bool = False) -> None:
        sums, domain = coordinates.sums, coordinates.domain

        def fold(places: Array) -> Array:
            walled = np.isfinite(sums.box).any()
            return domain.displaced(places, np.zeros(1), sums.scale) if walled else places

        self._parts = [(gain, GradientSum(part, fold, reused)) for gain, part in sums.parts]

    def at(self, aligned: Array) -> tuple[Array, Array]:
        sums, slopes = np.zeros(len(aligned)), np.zeros(aligned.shape)
        for gain, part in self._parts:
            values, gradients = part.at(aligned)
            sums += gain * values
            slopes += gain * gradients
        return sums, slopes


def gradient(kde: Any, queries: Array) -> Array:
    """By the chain rule, back through the whitening and the domain's transform."""
    coordinates, aligned = Coordinates(kde), kde._align(queries)
    result, log_jacobian = np.zeros(queries.shape), kde._domain.log_jacobian(queries)
    inside = kde._inside(queries)
    queries = queries[inside]
    sums, slopes = Slopes(coordinates).at(aligned[inside])
    if coordinates.root is not None:
        slopes = np.linalg.solve(coordinates.root.T, slopes.T).T.astype(float)
    if log_jacobian is not None:
        slopes += sums[:, None] * kde._domain.log_jacobian_slope(kde._domain.transform(queries))
    # At a tiny value on a log scale the Jacobian overflows, where the slope may well be zero.
    rows = np.flatnonzero(inside)[moving := slopes.any(axis=1)]
    gains = kde._height * (1 if log_jacobian is None else np.exp(log_jacobian[rows, None]))
    result[rows] = kde._domain.pull_back(queries[moving], slopes[moving] * gains)
    return result
