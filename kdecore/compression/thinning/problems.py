"""The MMD problem that each kind of kernel gives, in the units that the solvers expect."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from kdecore import kernels
from kdecore._summation.profiles import autocorrelation_of
from kdecore._utils.threads import blocks, thread_map
from kdecore._utils.validation import Array, Indices, look_up
from kdecore.compression.thinning.distances import SquaredDistances, gaussian_of, median_distance
from kdecore.density.estimator import KDE
from kdecore.kernels.radial import InverseMultiquadric, Matern, Radial, SquaredExponential
from kdecore.methods.problem import KDEProblem, MMDProblem

_NAMED: dict[str, Radial] = {
    "gaussian": SquaredExponential(),
    "matern": Matern(),
    "inverse-multiquadric": InverseMultiquadric(),
}
LENGTH = 2.0
"""In the solvers' units, as for the L2 error of a Gaussian KDE."""
_CHECKED_ROWS, _MOST_SUMMED_ROWS, _TASKS = 64, 2**16, 16


def as_problem(points: Array, weights: Array, kernel: Any) -> MMDProblem:
    """`weights` sum to 1."""
    kernel = as_kernel(kernel, SquaredExponential())
    if not isinstance(kernel, Radial):
        return UserProblem(points, weights, kernel)
    unit, _ = units(points, weights, kernel)
    scaled = (points - weights @ points) / unit
    if isinstance(kernel, SquaredExponential) and points.shape[1] <= 3:  # Lattices are quicker.
        return KDEProblem(KDE(scaled, bandwidth=1.0, weights=weights))
    return RadialProblem(scaled, weights, kernel)


def as_kde(points: Array, weights: Array, kernel: Any) -> KDE:
    """The KDE whose L2 error is a multiple of the MMD under a Gaussian of the kernel's length."""
    kernel = as_kernel(kernel, SquaredExponential())
    unit, _ = units(points, weights, kernel if isinstance(kernel, Radial) else SquaredExponential())
    return KDE(points, bandwidth=unit, weights=weights)


def units(points: Array, weights: Array, kernel: Radial) -> tuple[Array, float]:
    """The solvers' unit of each column, and the kernel's length."""
    if kernel.length is not None:
        return np.full(points.shape[1], kernel.length / LENGTH), kernel.length
    spread = _spread(points, weights)
    length = median_distance(points / spread, weights)
    return spread * length / LENGTH, length


class SampleProblem(MMDProblem):
    """The target is the weighted rows. If they are few enough, all pairs are summed once."""

    thread_safe = True

    def row_means(self, rows: Indices, tol: float) -> Array:
        return super().row_means(rows, tol) if self._means is None else self._means[rows]

    def squared_norm(self, tol: float) -> float | None:
        return None if self._means is None else float(self.weights @ self._means)

    def subset(self, rows: Indices, weights: Array) -> MMDProblem:
        whole = self._means if len(rows) == len(self.points) else None
        part = super().subset(rows, weights)
        vars(part)["_means"] = None if whole is None else whole[rows]
        return part

    @cached_property
    def _means(self) -> Array | None:
        if (n := len(self.points)) > _MOST_SUMMED_ROWS:
            return None
        parts = blocks(n, 320)

        def share(task: int) -> Array:
            """What some strips of the Gram matrix's lower triangle add, and their transposes."""
            means = np.zeros(n)
            for number in range(task, len(parts), _TASKS):
                columns = parts[number]
                against = self.against(self.points[columns])
                for rows in parts[number:]:
                    block = against(self.points[rows])
                    means[rows] += block @ self.weights[columns]
                    if rows != columns:
                        means[columns] += self.weights[rows] @ block
            return means

        return np.sum(list((thread_map if self.thread_safe else map)(share, range(_TASKS))), axis=0)


class RadialProblem(SampleProblem):
    """A built-in kernel. The Gaussian has a compiled form, which lets halving end with swaps."""

    def __init__(self, points: Array, weights: Array, radial: Radial) -> None:
        super().__init__(points, weights)
        self._of_squares: Callable[[Array], Array] = radial._value
        if isinstance(radial, SquaredExponential):
            self.profile, self._of_squares = autocorrelation_of(kernels.Gaussian()), gaussian_of

    def kernel(self, a: Array, b: Array) -> Array:
        return self.against(b)(a)

    def against(self, b: Array) -> Callable[[Array], Array]:
        squares = SquaredDistances(b, LENGTH)
        return lambda a: self._of_squares(squares(a))

    def diagonal(self, a: Array) -> Array:
        return np.ones(len(a))


class UserProblem(SampleProblem):
    """A function of two arrays of rows. It is scaled to a typical diagonal of 1, and 1 is added."""

    thread_safe = False

    def __init__(self, points: Array, weights: Array, function: Callable[..., Any]) -> None:
        spread = _spread(points, weights)
        # Powers of 2, so that the function gets back the very numbers of the data.
        self._scale = 2 ** np.round(np.log2(spread * median_distance(points / spread, weights))) / 2
        super().__init__(points / self._scale, weights)
        self._function = function
        sample = self.points[:: max(1, len(points) // _CHECKED_ROWS)]
        gram = self._called(sample, sample)
        self.unit = float(np.median(np.diag(gram))) or float(np.diag(gram).max())
        slack = 1e-6 * len(gram) * np.abs(gram).max()
        if self.unit <= 0 or np.abs(gram - gram.T).max() > slack or _lowest(gram) < -slack:
            raise ValueError(
                "the kernel must be symmetric and positive definite, but its matrix on "
                f"{len(gram)} of the rows is not; check its formula"
            )

    def kernel(self, a: Array, b: Array) -> Array:
        return self._called(a, b) / self.unit + 1

    def diagonal(self, a: Array) -> Array:
        parts = (np.diag(self.kernel(a[rows], a[rows])) for rows in blocks(len(a), 64))
        return np.concatenate([np.empty(0), *parts])

    def _called(self, a: Array, b: Array) -> Array:
        matrix = np.asarray(self._function(a * self._scale, b * self._scale), dtype=float)
        if matrix.shape != (len(a), len(b)):
            raise ValueError(
                f"kernel(A, B) must give a value for each pair of rows, of shape "
                f"{(len(a), len(b))} here, not {matrix.shape}"
            )
        if not np.isfinite(matrix).all():
            raise ValueError("the kernel gave NaN or infinity; check it where two rows are equal")
        return matrix


def as_kernel(kernel: Any, default: Radial) -> Any:
    """A `Radial`, or the user's function."""
    if kernel is None:
        return default
    if isinstance(kernel, str):
        return look_up(kernel, _NAMED, "kernel")
    if isinstance(kernel, Radial | kernels.Gaussian):
        return kernel if isinstance(kernel, Radial) else SquaredExponential()
    if isinstance(kernel, type) or not callable(kernel):
        raise ValueError(
            "thin needs a positive definite kernel: Gaussian(), SquaredExponential(), Matern() or "
            f"InverseMultiquadric() from kdecore.kernels, or a function k(A, B), not {kernel!r}"
        )
    return kernel


def _spread(points: Array, weights: Array) -> Array:
    """Each column's standard deviation, or 1 if it is constant."""
    shifted = points - points[0]
    spread = np.sqrt(weights @ np.square(shifted - weights @ shifted))
    return np.where(spread > 0, spread, 1.0)


def _lowest(gram: Array) -> float:
    return float(np.linalg.eigvalsh(gram)[0])
