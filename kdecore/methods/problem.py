"""What the solvers minimise: the maximum mean discrepancy (MMD) from a target, under a kernel.

To use `solve`, `halve` or `herd` with a new kernel, subclass `MMDProblem`, as `KDEProblem` and
`DirichletProblem` do. If a problem has no `profile`, the adaptive method works as it does in many
dimensions, herding visits every candidate at each step, and halving leaves out its swaps.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from functools import cached_property, partial

import numpy as np

from kdecore._summation.binned import MERGE_SIDES, BinnedSum
from kdecore._summation.direct import DirectSum
from kdecore._summation.dispatch import KernelSum
from kdecore._summation.profiles import (
    GAUSSIAN,
    Packed,
    Profile,
    autocorrelation_of,
    exp_negative,
    profile_value,
)
from kdecore._utils.threads import blocks, vectorised
from kdecore._utils.validation import Array, Indices, check_memory
from kdecore.density.derived import on_rows
from kdecore.density.estimator import KDE
from kdecore.density.queries import points_in_bandwidths, refuse_variable

_BINNED_ABOVE = 20_000
"""With more rows than this, the kernel means are binned if the kernel is not smooth."""
_FEW_PAIRS = 3e6
"""Summing this many pairs is quicker than building a tree or a lattice."""
_LEAST_PAIRS_FOR_TILES = 2e5
"""From four dimensions up, this many Gaussian pairs repay setting up a direct sum's tiles."""
_CACHED_ROWS = 256
_CACHED_COLUMNS = 512
"""A block of the Gram matrix with so many rows and columns stays in the processor's cache."""


class MMDProblem(ABC):
    """Choose rows of `points` and weights w on the simplex to minimise w'Gw - 2w'z + ‖f‖².

    G is the Gram matrix of a positive definite kernel k. The target f is a function in its Hilbert
    space, by default Σ weights[j] k(points[j], ·), and the kernel means z are the values of f.

    A subclass must give `kernel` and `diagonal`. It overrides `means` and `squared_norm` for
    another target, and other methods only for speed. Solvers expect the kernel's length scale and
    its typical diagonal to be about 1, and ‖f‖ to be positive. If f is zero, as under a Stein
    kernel, add a constant to k: that changes no MMD, and z and ‖f‖² become that constant.
    """

    profile: Profile | None = None
    """The profile p, if k(x, y) = Π p(x_a - y_a). Compiled loops and sliding need this form."""
    empirical = True
    """Whether the target is the sum over the weighted rows, and so changes if they are sampled."""
    has_exact_means = False
    """Whether the kernel means ignore their tolerance, so that a tighter one gains nothing."""
    unit = 1.0
    """The factor that turns a squared MMD under k into one under the caller's unscaled kernel."""

    def __init__(self, points: Array, weights: Array) -> None:
        self.points = points
        self.weights = weights

    @abstractmethod
    def kernel(self, a: Array, b: Array) -> Array:
        """The matrix of k between the rows of a and of b."""

    @abstractmethod
    def diagonal(self, a: Array) -> Array:
        """k(x, x) for each row x of a."""

    def means(self, targets: Array, tol: float = 1e-10) -> Array:
        """The kernel means z at any positions, within `tol` times their peak."""
        return self.gram_product(targets, self.points, self.weights)

    def row_means(self, rows: Indices, tol: float) -> Array:
        """The kernel means z at these rows of `points`."""
        return self.means(self.points[rows], tol)

    def squared_norm(self, tol: float) -> float | None:
        """‖f‖², or None where that would take all pairs of points, so a solver must estimate it."""
        return None

    def subset(self, rows: Indices, weights: Array) -> "MMDProblem":
        """The same kernel on some of the rows, with weights that sum to 1."""
        part = copy(self)
        part.points = self.points[rows]
        part.weights = weights
        return part

    def cutoff_radius(self, tol: float) -> float:
        """A distance along any axis beyond which k is below `tol`."""
        return math.inf if self.profile is None else self.profile.cutoff_radius(tol)

    def gram(self, a: Array, b: Array | None = None) -> Array:
        """`kernel(a, b)`, where b is a by default. A matrix too large for memory is refused."""
        b = a if b is None else b
        needed_bytes = 8 * len(a) * len(b)
        check_memory(needed_bytes, "the Gram matrix", "ask for a smaller coreset")
        return self.kernel(a, b)

    def against(self, b: Array) -> Callable[[Array], Array]:
        """The function a ↦ `kernel(a, b)`, which may prepare b once for many calls."""
        return partial(self.kernel, b=b)

    def gram_product(self, a: Array, b: Array, weights: Array) -> Array:
        """`gram(a, b) @ weights`, without holding the whole matrix."""
        dim = a.shape[1]
        suits_tiles = dim > 3 and weights.ndim == 1 and len(a) * len(b) >= _LEAST_PAIRS_FOR_TILES
        if suits_tiles and self.profile is not None and self.profile.is_gaussian:
            pairs = DirectSum(self.profile, b, weights, scale=np.ones(dim))
            return pairs.at(np.array(a, order="C"), cutoff=math.inf)
        product = np.zeros((len(a), *weights.shape[1:]))
        for columns in blocks(len(b), _CACHED_COLUMNS):
            for rows in blocks(len(a), _CACHED_ROWS):
                product[rows] += self.kernel(a[rows], b[columns]) @ weights[columns]
        return product

    def sums(self, sources: Array, weights: Array, targets: Array, tol: float) -> Array:
        """`gram(targets, sources) @ weights` by the quickest way, within `tol` of its peak."""
        has_few_pairs = len(sources) * len(targets) <= _FEW_PAIRS
        if self.profile is None or (self.profile.is_gaussian and has_few_pairs):
            return self.gram_product(targets, sources, weights)
        return KernelSum(self.profile, sources, weights, tol).at(targets)


class KDEProblem(MMDProblem):
    """The L2 distance between KDEs, which is the MMD under their kernel's autocorrelation.

    Points are in bandwidth units. If `anchored`, their origin is the corner of their bounding box,
    so that the order of the rows cannot shift a grid. Walls are ignored: reflection and wrapping
    are linear, so a coreset of the estimate in free space also serves the one in a box.
    """

    profile: Profile

    def __init__(self, kde: KDE, *, anchored: bool = False) -> None:
        refuse_variable(kde, "this method", "use 'adaptive', 'halving', 'herding' or 'random'")
        points = points_in_bandwidths(kde)
        if anchored:
            points = points - points.min(axis=0)
        super().__init__(points, np.array(kde.weights))
        self.profile = autocorrelation_of(kde.kernel)
        self._kde = kde
        self._sum_by_tol: dict[float, KernelSum] = {}
        self._row_means_by_tol: dict[float, Array] = {}

    def kernel(self, a: Array, b: Array) -> Array:
        return profile_matrix(self.profile, a, b)

    def diagonal(self, a: Array) -> Array:
        return np.ones(len(a))

    def means(self, targets: Array, tol: float = 1e-10) -> Array:
        """The kernel means z. Many rows under a kernel with kinks are binned, whatever `tol` is."""
        n, d = self.points.shape
        has_kinks = self.profile.spectrum is None
        if has_kinks and n > _BINNED_ABOVE and d in MERGE_SIDES:
            return self._binned.at(targets)
        return self._sum(tol).at(targets)

    def row_means(self, rows: Indices, tol: float) -> Array:
        if tol in self._row_means_by_tol:
            return self._row_means_by_tol[tol][rows]
        return super().row_means(rows, tol)

    def squared_norm(self, tol: float) -> float | None:
        if self.profile.spectrum is None or self._kde.dim > 3:
            return None
        from_lattice = self._sum(tol).energy()
        if from_lattice is not None:
            return from_lattice
        if tol not in self._row_means_by_tol:  # These means are kept, to serve the candidates too.
            self._row_means_by_tol[tol] = self.means(self.points, tol)
        return float(self.weights @ self._row_means_by_tol[tol])

    def subset(self, rows: Indices, weights: Array) -> MMDProblem:
        return KDEProblem(on_rows(self._kde, rows, weights))

    def _sum(self, tol: float) -> KernelSum:
        if tol not in self._sum_by_tol:
            kernel_sum = KernelSum(self.profile, self.points, self.weights, tol, reused=True)
            self._sum_by_tol[tol] = kernel_sum
        return self._sum_by_tol[tol]

    @cached_property
    def _binned(self) -> BinnedSum:
        return BinnedSum(self._kde.kernel, self.points, self.weights)


def profile_matrix(profile: Profile, a: Array, b: Array) -> Array:
    """The product kernel between the rows of a and of b."""
    matrix = np.empty((len(a), len(b)))
    columns = b.T.astype(float, "C")
    _fill_gram(profile.packed, np.array(a, float, order="C"), columns, matrix)
    return matrix


@vectorised
def fill_row(packed: Packed, point: Array, columns: Array, start: int, row: Array) -> None:
    """Set `row[j]` to the product kernel between `point` and the point `columns[:, start + j]`."""
    if packed.kind == GAUSSIAN:
        _fill_gaussian_row(packed.rate, point, columns, start, row)
        return
    row[:] = 1.0
    for axis in range(len(point)):
        column = columns[axis, start:]
        centre = point[axis]
        for j in range(len(row)):
            row[j] *= profile_value(packed, column[j] - centre)


@vectorised
def _fill_gaussian_row(rate: float, point: Array, columns: Array, start: int, row: Array) -> None:
    """`fill_row` with one exponential for each pair. `row` first holds the squared distances."""
    for j in range(len(row)):
        row[j] = 0.0
    for axis in range(len(point)):
        column = columns[axis, start:]
        centre = point[axis]
        for j in range(len(row)):
            row[j] += (column[j] - centre) * (column[j] - centre)
    for j in range(len(row)):
        row[j] = exp_negative(row[j] * rate * rate)


@vectorised
def _fill_gram(packed: Packed, a: Array, columns: Array, matrix: Array) -> None:
    for i in range(len(a)):
        fill_row(packed, a[i], columns, 0, matrix[i])
