"""The MMD problem that each kind of kernel gives, in the units that the solvers expect."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from kdecore import kernels
from kdecore._summation.profiles import Profile, autocorrelation_of
from kdecore._utils.threads import blocks, thread_map
from kdecore._utils.validation import Array, Indices, look_up
from kdecore.compression.thinning.distances import Sources
from kdecore.compression.thinning.scales import LENGTH, Scale, default_scale, scale_of
from kdecore.density.estimator import KDE
from kdecore.kernels.radial import (
    InverseMultiquadric,
    Matern,
    Radial,
    SquaredExponential,
    values_at,
)
from kdecore.methods.problem import KDEProblem, MMDProblem, profile_matrix

_NAMED: dict[str, Radial] = {
    "gaussian": SquaredExponential(),
    "matern": Matern(),
    "inverse-multiquadric": InverseMultiquadric(),
}
_LATTICE_DIMENSIONS = 3
"""In up to this many dimensions, a KDE's lattices sum the Gaussian kernel more quickly."""
_MOST_SUMMED_ROWS = 2**16
_BLOCK_ROWS = 320
_TASKS = 16
"""A sum over all pairs is split into this many tasks on any machine, so that it rounds alike."""
_FEW_DIFFERENCES = 2**19
"""Taking this many differences of coordinates is quicker than packing the rows into tiles."""
_CHECKED_ROWS = 64
_CHECK_TOLERANCE = 1e-6


def as_problem(points: Array, weights: Array, kernel: Any) -> MMDProblem:
    """Return the problem of matching the weighted points, whose `weights` sum to 1."""
    return as_kernel(kernel, SquaredExponential()).problem(points, weights)


def as_kde(points: Array, weights: Array, kernel: Any) -> KDE:
    """Return the KDE whose L2 error is a multiple of the MMD under a Gaussian of this length."""
    scale = as_kernel(kernel, SquaredExponential()).scale(points, weights)
    return KDE(points, bandwidth=scale.units, weights=weights)


def as_kernel(kernel: Any, default: Radial) -> "RadialKernel | UserKernel":
    """Check the `kernel` argument of `thin`, and wrap it in the class for its kind."""
    if kernel is None:
        kernel = default
    elif isinstance(kernel, str):
        kernel = look_up(kernel, _NAMED, "kernel")
    elif isinstance(kernel, kernels.Gaussian):
        kernel = SquaredExponential()

    if isinstance(kernel, SquaredExponential):
        return GaussianKernel(kernel)
    if isinstance(kernel, Radial):
        return RadialKernel(kernel)
    if isinstance(kernel, type) or not callable(kernel):
        raise ValueError(
            "thin needs a positive definite kernel: Gaussian(), SquaredExponential(), Matern() or "
            f"InverseMultiquadric() from kdecore.kernels, or a function k(A, B), not {kernel!r}"
        )
    return UserKernel(kernel)


@dataclass(frozen=True)
class RadialKernel:
    """A built-in kernel, which is a function of the distance."""

    radial: Radial

    def scale(self, points: Array, weights: Array) -> Scale:
        return scale_of(points, weights, self.radial)

    def problem(self, points: Array, weights: Array) -> MMDProblem:
        return RadialProblem(self._scaled(points, weights), weights, self.radial)

    def stein_base(self) -> Radial:
        """Return the kernel from whose derivatives a Stein kernel is built."""
        return self.radial

    def _scaled(self, points: Array, weights: Array) -> Array:
        return (points - weights @ points) / self.scale(points, weights).units


class GaussianKernel(RadialKernel):
    """The Gaussian kernel, whose sums are quicker than the other radial kernels'."""

    def problem(self, points: Array, weights: Array) -> MMDProblem:
        scaled = self._scaled(points, weights)
        if points.shape[1] <= _LATTICE_DIMENSIONS:
            return KDEProblem(KDE(scaled, bandwidth=1.0, weights=weights))
        return GaussianProblem(scaled, weights)


@dataclass(frozen=True)
class UserKernel:
    """The user's function of two arrays of rows."""

    function: Callable[..., Any]

    def scale(self, points: Array, weights: Array) -> Scale:
        return default_scale(points, weights)

    def problem(self, points: Array, weights: Array) -> MMDProblem:
        return UserProblem(points, weights, self.function)

    def stein_base(self) -> Radial:
        raise ValueError(
            "a Stein kernel needs the derivatives of its base kernel, which a function does not "
            "give; with score=, use a kernel from kdecore.kernels"
        )


class SampleProblem(MMDProblem):
    """A problem whose target is the weighted rows. If they are few, all pairs are summed once."""

    has_exact_means = True
    thread_safe = True
    """Whether several threads may call the kernel at once."""

    def row_means(self, rows: Indices, tol: float) -> Array:
        if self._every_mean is None:
            return super().row_means(rows, tol)
        return self._every_mean[rows]

    def squared_norm(self, tol: float) -> float | None:
        if self._every_mean is None:
            return None
        return float(self.weights @ self._every_mean)

    def subset(self, rows: Indices, weights: Array) -> MMDProblem:
        # Reordering the rows keeps the target, and so its kernel means. Dropping rows does not.
        is_reordering = len(rows) == len(self.points)
        means = self._every_mean if is_reordering else None
        part = super().subset(rows, weights)
        # This fills in the cached property, so that the subset never sums over all its pairs.
        vars(part)["_every_mean"] = None if means is None else means[rows]
        return part

    @cached_property
    def _every_mean(self) -> Array | None:
        """The kernel mean at every row, or None if the rows are too many."""
        if len(self.points) > _MOST_SUMMED_ROWS:
            return None
        return self._sum_all_pairs()

    def _sum_all_pairs(self) -> Array:
        """Return the kernel mean at every row, from the Gram matrix's lower triangle in blocks."""
        parts = blocks(len(self.points), _BLOCK_ROWS)

        def partial_means(task: int) -> Array:
            means = np.zeros(len(self.points))
            for strip in range(task, len(parts), _TASKS):
                columns = parts[strip]
                kernel_rows = self.against(self.points[columns])
                for rows in parts[strip:]:
                    block = kernel_rows(self.points[rows])
                    means[rows] += block @ self.weights[columns]
                    if rows != columns:
                        means[columns] += self.weights[rows] @ block
            return means

        if self.thread_safe:
            return np.sum(thread_map(partial_means, range(_TASKS)), axis=0)
        return np.sum([partial_means(task) for task in range(_TASKS)], axis=0)


class RadialProblem(SampleProblem):
    """The problem under a built-in kernel, which is a function of the distance."""

    def __init__(self, points: Array, weights: Array, radial: Radial) -> None:
        super().__init__(points, weights)
        self._radial = radial

    def kernel(self, a: Array, b: Array) -> Array:
        return self.against(b)(a)

    def against(self, b: Array) -> Callable[[Array], Array]:
        sources = Sources(b, LENGTH)
        return lambda a: values_at(self._radial, sources.squared_distances(a))

    def diagonal(self, a: Array) -> Array:
        return np.ones(len(a))


class GaussianProblem(RadialProblem):
    """The problem under the Gaussian kernel, whose sums are compiled."""

    profile: Profile

    def __init__(self, points: Array, weights: Array) -> None:
        super().__init__(points, weights, SquaredExponential())
        self.profile = autocorrelation_of(kernels.Gaussian())

    def kernel(self, a: Array, b: Array) -> Array:
        if len(a) * b.size <= _FEW_DIFFERENCES:
            return profile_matrix(self.profile, a, b)
        return super().kernel(a, b)

    def against(self, b: Array) -> Callable[[Array], Array]:
        return Sources(b, LENGTH).gaussian

    def _sum_all_pairs(self) -> Array:
        return Sources(self.points, LENGTH).gaussian_sums(self.weights)


class UserProblem(SampleProblem):
    """The problem under the user's function of two arrays of rows.

    The function is divided by its typical diagonal, and 1 is added, as `MMDProblem` asks.
    """

    thread_safe = False

    def __init__(self, points: Array, weights: Array, function: Callable[..., Any]) -> None:
        # The units are powers of 2, so that the function gets back the very numbers of the data.
        self._units = 2 ** np.round(np.log2(default_scale(points, weights).units))
        super().__init__(points / self._units, weights)
        self._function = function

        stride = max(1, len(points) // _CHECKED_ROWS)
        sample = self.points[::stride]
        gram = self._call_function(sample, sample)
        self.unit = float(np.median(np.diag(gram)))
        if self.unit == 0:
            self.unit = float(np.diag(gram).max())
        if self.unit <= 0 or not _is_positive_semidefinite(gram):
            raise ValueError(
                "the kernel must be symmetric and positive definite, but its matrix on "
                f"{len(gram)} of the rows is not; check its formula"
            )

    def kernel(self, a: Array, b: Array) -> Array:
        return self._call_function(a, b) / self.unit + 1

    def diagonal(self, a: Array) -> Array:
        diagonal = np.empty(len(a))
        for rows in blocks(len(a), _CHECKED_ROWS):
            diagonal[rows] = np.diag(self.kernel(a[rows], a[rows]))
        return diagonal

    def _call_function(self, a: Array, b: Array) -> Array:
        """Call the user's function in the data's units, and check what it returns."""
        matrix = np.asarray(self._function(a * self._units, b * self._units), dtype=float)
        if matrix.shape != (len(a), len(b)):
            raise ValueError(
                f"kernel(A, B) must give a value for each pair of rows, of shape "
                f"{(len(a), len(b))} here, not {matrix.shape}"
            )
        if not np.isfinite(matrix).all():
            raise ValueError("the kernel gave NaN or infinity; check it where two rows are equal")
        return matrix


def _is_positive_semidefinite(gram: Array) -> bool:
    """Say whether a matrix is symmetric and has no negative eigenvalue, but for rounding."""
    slack = _CHECK_TOLERANCE * len(gram) * np.abs(gram).max()
    is_symmetric = np.abs(gram - gram.T).max() <= slack
    return bool(is_symmetric and np.linalg.eigvalsh(gram).min() >= -slack)
