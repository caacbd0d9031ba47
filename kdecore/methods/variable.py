"""The L2 distance between KDEs with a bandwidth for each point."""

from copy import copy
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kdecore._summation.dispatch import KernelSum
from kdecore._summation.profiles import exp_negative
from kdecore._utils.threads import blocks, thread_map, vectorised
from kdecore._utils.validation import Array, Indices
from kdecore.density.estimator import KDE
from kdecore.density.queries import domain_of, sums_of
from kdecore.density.whitening import centre_of
from kdecore.methods.chebyshev_cells import ChebyshevCells
from kdecore.methods.problem import KDEProblem, MMDProblem

_FEWEST_ROWS = 32
"""A factor with fewer rows is rare, and its rows are summed pair by pair."""
_PAIRS_PER_FAST_SUM = 5e5
"""Setting up one fast sum takes about as long as this many pairs."""
_TARGETS_PER_TASK = 2048


class _Group(NamedTuple):
    """The rows that share one factor."""

    factor: float
    rows: Indices
    positions: Array


class VariableProblem(MMDProblem):
    """The MMD problem of Gaussian kernels whose widths differ.

    A point is its position in units of the global bandwidth, followed by its factor, which is its
    kernel's width in those units. Kernels of widths a and b have an inner product that is a
    Gaussian of width √(a² + b²) in their distance.
    """

    def __init__(self, kde: KDE) -> None:
        sums = sums_of(kde)
        if not sums.profile.is_gaussian:
            raise ValueError(
                "with a Variable bandwidth, this method needs the Gaussian kernel; use that "
                "kernel, or method='random'"
            )
        assert kde.factors is not None
        positions = (sums.points - centre_of(sums.points)) / sums.scale
        super().__init__(np.column_stack([positions, kde.factors]), np.array(kde.weights))
        self._gaussian = sums.profile
        self._dim = len(sums.scale)
        # The codimension is 0 but on the sphere. There it is 1, because a kernel's height falls
        # with its width squared, although the points have three coordinates.
        self._codimension = self._dim - domain_of(kde).dimension
        self._row_means_by_tol: dict[float, Array] = {}

    def kernel(self, a: Array, b: Array) -> Array:
        matrix = np.empty((len(a), len(b)))
        _fill_overlaps(np.array(a, order="C"), b.T.copy(), self._codimension, matrix)
        return matrix

    def diagonal(self, a: Array) -> Array:
        factors = a[:, -1]
        return self._height(factors, factors)

    def means(self, targets: Array, tol: float = 1e-10) -> Array:
        if self._dim > 1:
            return self._grouped_sums(self.points, self.weights, targets, tol)
        # On a line, a few interpolation nodes (proxies) replace the sources and the targets.
        cells = self._cells if targets is self.points else ChebyshevCells(targets)
        proxy_weights = self._cells.proxy_weights(self.weights)
        proxy_means = self._grouped_sums(self._cells.proxies, proxy_weights, cells.proxies, tol)
        return cells.interpolated(proxy_means)

    def row_means(self, rows: Indices, tol: float) -> Array:
        if tol not in self._row_means_by_tol:
            self._row_means_by_tol[tol] = self.means(self.points, tol)
        return self._row_means_by_tol[tol][rows]

    def squared_norm(self, tol: float) -> float | None:
        if self._dim > 3:
            return None
        every_row = np.arange(len(self.points))
        return float(self.weights @ self.row_means(every_row, tol))

    def subset(self, rows: Indices, weights: Array) -> MMDProblem:
        part = copy(self)
        part.points = self.points[rows]
        part.weights = weights
        part._row_means_by_tol = {}
        vars(part).pop("_cells", None)  # The cached cells were those of the old rows.
        has_same_weights = np.allclose(weights, self.weights[rows], rtol=1e-14, atol=0)
        if len(rows) == len(self.points) and has_same_weights:  # The rows are only reordered.
            for tol, means in self._row_means_by_tol.items():
                part._row_means_by_tol[tol] = means[rows]
        return part

    def sums(self, sources: Array, weights: Array, targets: Array, tol: float) -> Array:
        """`kernel(targets, sources) @ weights`, pair by pair and on several threads."""
        sums = np.empty(len(targets))

        def fill(task: slice) -> None:
            sums[task] = self.gram_product(targets[task], sources, weights)

        thread_map(fill, blocks(len(targets), _TARGETS_PER_TASK))
        return sums

    @cached_property
    def _cells(self) -> ChebyshevCells:
        return ChebyshevCells(self.points)

    def _grouped_sums(self, sources: Array, weights: Array, targets: Array, tol: float) -> Array:
        """`kernel(targets, sources) @ weights`, by a fast sum for each pair of common factors.

        Rows with rare factors go pair by pair, and so do all the rows if that is quicker.
        """
        source_groups, rare_sources = _by_factor(sources)
        target_groups, rare_targets = _by_factor(targets)
        fast_sums = len(source_groups) * len(target_groups)
        common_pairs = (len(sources) - len(rare_sources)) * (len(targets) - len(rare_targets))
        if common_pairs <= _PAIRS_PER_FAST_SUM * fast_sums:
            return self.sums(sources, weights, targets, tol)

        sums = self.sums(sources[rare_sources], weights[rare_sources], targets, tol)
        sums[rare_targets] = self.sums(sources, weights, targets[rare_targets], tol)
        for target in target_groups:
            for source in source_groups:
                scale = np.full(self._dim, np.hypot(target.factor, source.factor))
                fast = KernelSum(self._gaussian, source.positions, weights[source.rows], tol, scale)
                height = self._height(target.factor, source.factor)
                sums[target.rows] += height * fast.at(target.positions)
        return sums

    def _height(self, a: Array | float, b: Array | float) -> Array:
        """The inner product of two kernels with these factors, at the same position."""
        return np.power(2 / (a * a + b * b), self._dim / 2) * (a * b) ** self._codimension


def _by_factor(points: Array) -> tuple[list[_Group], Indices]:
    """A group for each common factor, and the rows whose factors are rare."""
    factors = points[:, -1]
    distinct, counts = np.unique(factors, return_counts=True)
    common = distinct[counts >= _FEWEST_ROWS]
    groups = []
    for factor in common:
        rows = np.flatnonzero(factors == factor)
        groups.append(_Group(factor, rows, points[rows, :-1]))
    return groups, np.flatnonzero(~np.isin(factors, common))


@vectorised
def _fill_overlaps(points: Array, columns: Array, codimension: int, matrix: Array) -> None:
    """Fill the matrix of `VariableProblem.kernel(points, columns.T)`."""
    dim = len(columns) - 1
    factors = columns[dim]
    heights_per_axis = np.empty(len(factors))
    for i in range(len(points)):
        row = matrix[i]
        factor = points[i, dim]
        for j in range(len(row)):
            row[j] = 0.0
        for axis in range(dim):
            centre = points[i, axis]
            for j in range(len(row)):
                row[j] += (columns[axis, j] - centre) ** 2
        for j in range(len(row)):
            precision = 1 / (factor * factor + factors[j] * factors[j])
            heights_per_axis[j] = np.sqrt(2 * precision)
            row[j] = exp_negative(row[j] * precision / 2)
        # The powers are taken by repeated products, which vectorise.
        for _ in range(dim):
            for j in range(len(row)):
                row[j] *= heights_per_axis[j]
        for _ in range(codimension):
            for j in range(len(row)):
                row[j] *= factor * factors[j]


def problem_of(kde: KDE, *, anchored: bool = False) -> MMDProblem:
    """The problem of the L2 distance from this estimate, whatever the form of its bandwidth."""
    return KDEProblem(kde, anchored=anchored) if kde.factors is None else VariableProblem(kde)
