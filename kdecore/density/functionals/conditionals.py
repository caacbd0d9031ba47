"""The density of some axes at given values of the others, which is again a KDE.

An upright kernel is a product over the axes, and a tilted one has a full covariance. A row's copies
are its reflections in the bounds, or its shifts by a period.
"""

from collections.abc import Iterator, Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from kdecore._utils.validation import Array, Indices
from kdecore.density.arguments import as_axes
from kdecore.density.bandwidth.matrices import Bandwidth, Full
from kdecore.density.functionals.coordinates import copies_of

_SUM_TOLERANCE = 1e-10


class Condition(NamedTuple):
    """What a band needs to weight a conditional's rows anew, at another bandwidth."""

    weights: Array
    """The rows' weights before any axis was fixed."""
    squares: Array
    """Each row's squared distance from the given values, in bandwidths."""
    axes: int
    """How many axes have been fixed."""


class _Slice(NamedTuple):
    """The kernels of the rows that have weight, cut at the given values."""

    points: Array
    """Their centres on the free axes, in the data's units."""
    log_weights: Array
    squares: Array
    """Their squared distances from the given values, in bandwidths."""
    bandwidth: Bandwidth


def conditional(kde: Any, given: Any) -> Any:
    """Return the KDE of the free axes, where the others have the `given` values."""
    _check_conditional_is_kde(kde)
    fixed, values = _as_condition(given, kde.dim, kde.columns)
    free = [axis for axis in range(kde.dim) if axis not in fixed]
    rows = np.flatnonzero(kde.weights)
    fixed_domain = kde._domain.marginal(fixed)
    centres = fixed_domain.transform(kde.points[rows][:, fixed])
    target = fixed_domain.transform(values)[0]
    slice_of = _upright_slice if kde.covariance is None else _tilted_slice
    sliced = slice_of(kde, rows, fixed, free, centres, target)
    if not _contains(fixed_domain, values) or sliced.log_weights.max() == -np.inf:
        raise ValueError(
            f"the density is zero wherever {dict(given)!r} holds, so there is no conditional; give "
            "values inside the domain and nearer the data, or widen the bandwidth"
        )

    points = kde.points[:, free]
    points[rows] = sliced.points
    weights = np.zeros(kde.n)
    weights[rows] = np.exp(sliced.log_weights - sliced.log_weights.max())
    names = None if kde.columns is None else [kde.columns[axis] for axis in free]
    free_domain = kde._domain.marginal(free)
    result = kde._like(
        points, weights, bandwidth=sliced.bandwidth, bounds=free_domain, columns=names
    )

    # An estimate is frozen, so these attributes are set through its dictionary.
    state = vars(result)
    state["_condition"] = _extended_condition(kde, rows, sliced.squares, len(fixed))
    # A count of 0 says that the weights no longer tell how many observations a row stands for.
    state["_total_count"] = None if kde._total_count is None else 0.0
    if kde._reliability:
        on_slice = np.empty((len(result._support), kde.dim))
        on_slice[:, free] = result._support
        on_slice[:, fixed] = values
        peak = kde._sums.at(kde._align(on_slice), _SUM_TOLERANCE).max()
        state["_errors"] = kde._reliability.of_slice(peak)
    return result


def _check_conditional_is_kde(kde: Any) -> None:
    kde._refuse_signed("conditional")
    if kde._domain.spherical:
        raise ValueError(
            "a conditional of an estimate on the sphere is no KDE; evaluate pdf along the "
            "parallel or the meridian, or use domain=[Periodic(-180, 180), None]"
        )
    if kde.covariance is not None and not kde._sums.profile.is_gaussian:
        raise ValueError(
            "with covariance=, only the Gaussian kernel's conditional is again a KDE; use that "
            "kernel, or one bandwidth for each axis"
        )


def _as_condition(given: Any, d: int, names: tuple[str, ...] | None) -> tuple[list[int], Array]:
    """Check the `given` argument, and return its axes, and its values as a matrix of one row."""
    if not isinstance(given, Mapping) or not 0 < len(given) < d:
        raise ValueError(
            f"given must be a dict from some of the {d} axes, but not all, to their values, such "
            f"as {{0: 1.5}}, not {given!r}"
        )
    for axis, value in given.items():
        if isinstance(value, bool) or not isinstance(value, Real) or not np.isfinite(float(value)):
            raise ValueError(f"the value of axis {axis!r} must be one finite number, not {value!r}")
    return as_axes(list(given), d, names), np.array([list(given.values())], float)


def _contains(domain: Any, point: Array) -> bool:
    """Say whether a point, as a matrix of one row in the data's units, lies in a domain."""
    smooth = domain.transform(point)
    if (smooth < domain.box[0]).any() or (smooth > domain.box[1]).any():
        return False
    # On a log scale, a value that is not positive shows as a Jacobian of zero.
    log_jacobian = domain.log_jacobian(point)
    return log_jacobian is None or bool(log_jacobian[0] > -np.inf)


def _upright_slice(
    kde: Any, rows: Indices, fixed: list[int], free: list[int], centres: Array, target: Array
) -> _Slice:
    """Cut product kernels, whose `centres` on the fixed axes are in smoothing coordinates."""
    factors = np.ones(1) if kde.factors is None else kde.factors[rows]
    log_weights = np.log(kde.weights[rows])
    squares = np.zeros(len(rows))
    for axis, axis_centres, value in zip(fixed, centres.T, target, strict=True):
        widths = factors * kde.bandwidth[axis]
        gaps = ((value - copy) / widths for copy in copies_of(kde, axis, axis_centres, widths))
        log_kernels, least_squares = _log_kernel_over_copies(kde, gaps)
        log_weights += log_kernels - np.log(factors)
        squares += least_squares
    return _Slice(kde.points[:, free][rows], log_weights, squares, kde._bandwidth.marginal(free))


def _log_kernel_over_copies(kde: Any, gaps: Iterator[Array]) -> tuple[Array, Array]:
    """Return the log of each row's kernel summed over its copies, and its least squared gap."""
    with np.errstate(over="ignore"):
        own_gaps = next(gaps)
        log_kernels = _log_kernel(kde, own_gaps)
        least_squares = np.square(own_gaps)
        for copy_gaps in gaps:
            log_kernels = np.logaddexp(log_kernels, _log_kernel(kde, copy_gaps))
            least_squares = np.minimum(least_squares, np.square(copy_gaps))
    return log_kernels, least_squares


def _log_kernel(kde: Any, u: Array) -> Array:
    """Return the kernel's logarithm, up to a constant, without underflow far in its tails."""
    profile = kde._sums.profile
    with np.errstate(divide="ignore", over="ignore"):
        if profile.decays:
            power = 2 if profile.is_gaussian else 1
            return -(np.abs(u * profile.packed.rate) ** power)
        values = np.maximum(kde.kernel.pdf(u), 0)
        return np.log(np.where(np.abs(u) <= profile.radius, values, 0))


def _tilted_slice(
    kde: Any, rows: Indices, fixed: list[int], free: list[int], centres: Array, target: Array
) -> _Slice:
    """Cut Gaussians of a full covariance, which also moves their centres on the free axes."""
    # With the fixed axes first, the Cholesky factor's blocks give the regression of free on fixed.
    order = fixed + free
    root = np.linalg.cholesky(kde.covariance[np.ix_(order, order)])
    k = len(fixed)
    fixed_root = root[:k, :k]
    slopes = root[k:, :k]
    residual_root = root[k:, k:]

    whitened_gaps = np.linalg.solve(fixed_root, (target - centres).T)
    squares = np.square(whitened_gaps).sum(axis=0)
    log_weights = np.log(kde.weights[rows]) - squares / 2
    free_domain = kde._domain.marginal(free)
    smooth = free_domain.transform(kde.points[:, free][rows])
    points = free_domain.inverse(smooth + (slopes @ whitened_gaps).T)
    return _Slice(points, log_weights, squares, Full(residual_root @ residual_root.T))


def _extended_condition(kde: Any, rows: Indices, squares: Array, axes: int) -> Condition:
    """Add newly fixed axes to the estimate's condition, in case it is a conditional already."""
    earlier = kde._condition
    if earlier is None:
        earlier = Condition(kde.weights, squares=np.zeros(kde.n), axes=0)
    total_squares = np.full(kde.n, np.inf)
    total_squares[rows] = earlier.squares[rows] + squares
    return Condition(earlier.weights, total_squares, earlier.axes + axes)
