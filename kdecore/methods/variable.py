"""The L2 distance between KDEs with a bandwidth for each point."""

from copy import copy

import numpy as np

from kdecore._summation.dispatch import KernelSum
from kdecore._utils.validation import Array, Indices
from kdecore.density.estimator import KDE
from kdecore.density.whitening import centre_of
from kdecore.methods.problem import KDEProblem, MMDProblem

_FEWEST_ROWS = 32


class VariableProblem(MMDProblem):
    """Gaussians of widths a and b overlap as one of width √(a² + b²) does with a point.

    A point is its position in units of the global bandwidth, followed by its factor. On the sphere
    a kernel's height falls with the square of its width, and not with the cube.
    """

    def __init__(self, kde: KDE) -> None:
        sums = kde._sums
        if not sums.profile.is_gaussian:
            raise ValueError(
                "with a Variable bandwidth, this method needs the Gaussian kernel; use that "
                "kernel, or method='random'"
            )
        positions = (sums.points - centre_of(sums.points)) / sums.scale
        super().__init__(np.column_stack([positions, kde.factors]), np.array(kde.weights))  # type: ignore[list-item]
        self._gaussian, self._dim = sums.profile, len(sums.scale)
        self._unused = self._dim - kde._domain.dimension
        self._own_means: dict[float, Array] = {}

    def kernel(self, a: Array, b: Array) -> Array:
        from scipy.spatial.distance import cdist

        matrix = cdist(a[:, :-1], b[:, :-1], "sqeuclidean")
        # The factors take few values, so their powers are looked up.
        (left, rows), (right, columns) = (np.unique(x[:, -1], return_inverse=True) for x in (a, b))
        matrix *= (-0.5 / (left[:, None] ** 2 + right**2))[:, columns][rows]
        np.exp(matrix, out=matrix)
        matrix *= self._height(left[:, None], right)[:, columns][rows]
        return matrix

    def diagonal(self, a: Array) -> Array:
        return self._height(a[:, -1], a[:, -1])

    def means(self, targets: Array, tol: float = 1e-10) -> Array:
        """Each pair of common factors is one fast sum. The rows of rare ones go pair by pair."""
        (groups, rare), (sources, few) = self._by_factor(targets), self._by_factor(self.points)
        means = np.empty(len(targets))
        means[rare] = self.gram_product(targets[rare], self.points, self.weights)
        for a, rows, places in groups:
            means[rows] = self.gram_product(targets[rows], self.points[few], self.weights[few])
            for b, members, positions in sources:
                scale = np.full(self._dim, np.hypot(a, b))
                sums = KernelSum(self._gaussian, positions, self.weights[members], tol, scale)
                means[rows] += self._height(a, b) * sums.at(places)
        return means

    def row_means(self, rows: Indices, tol: float) -> Array:
        if tol not in self._own_means:
            self._own_means[tol] = self.means(self.points, tol)
        return self._own_means[tol][rows]

    def squared_norm(self, tol: float) -> float | None:
        if self._dim > 3:
            return None
        return float(self.weights @ self.row_means(np.arange(len(self.points)), tol))

    def subset(self, rows: Indices, weights: Array) -> MMDProblem:
        part = copy(self)
        part.points, part.weights, part._own_means = self.points[rows], weights, {}
        return part

    def _height(self, a: Array, b: Array) -> Array:
        return (2 / (a * a + b * b)) ** (self._dim / 2) * (a * b) ** self._unused

    @staticmethod
    def _by_factor(points: Array) -> tuple[list[tuple[Array, Indices, Array]], Indices]:
        """Each common factor with its rows and their positions, and the rows that are left."""
        factors, counts = np.unique(points[:, -1], return_counts=True)
        common = factors[counts >= _FEWEST_ROWS]
        groups = [np.flatnonzero(points[:, -1] == factor) for factor in common]
        rest = np.flatnonzero(~np.isin(points[:, -1], common))
        return [(points[rows[0], -1], rows, points[rows, :-1]) for rows in groups], rest


def problem_of(kde: KDE, *, anchored: bool = False) -> MMDProblem:
    """The L2 distance from this estimate, whatever the form of its bandwidth."""
    return KDEProblem(kde, anchored=anchored) if kde.factors is None else VariableProblem(kde)
