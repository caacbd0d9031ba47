"""The density of some axes at given values of the others, which is again a KDE."""

from collections.abc import Iterator, Mapping
from functools import reduce
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from kdecore._utils.validation import Array
from kdecore.density.arguments import as_axes
from kdecore.density.bandwidth.matrices import Full
from kdecore.density.functionals.coordinates import copies_of


class Condition(NamedTuple):
    """What a conditional's rows were before it weighted them, so that a band can do so anew."""

    weights: Array
    squares: Array
    """Each row's squared distance from the given values, in bandwidths."""
    axes: int


def conditional(kde: Any, given: Any) -> Any:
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
    fixed, values = _as_condition(given, kde.dim, kde.columns)
    free, rows = [axis for axis in range(kde.dim) if axis not in fixed], np.flatnonzero(kde.weights)
    known, rest = kde._domain.marginal(fixed), kde._domain.marginal(free)
    centres, place = known.transform(kde.points[rows][:, fixed]), known.transform(values)[0]
    points, logs = kde.points[:, free], np.full(kde.n, -np.inf)
    before = kde._condition or Condition(kde.weights, np.zeros(kde.n), 0)
    squares = np.where(kde.weights > 0, before.squares, np.inf)
    if kde.covariance is None:
        bandwidth, logs[rows] = kde._bandwidth.marginal(free), np.log(kde.weights[rows])
        factors = np.ones(1) if kde.factors is None else kde.factors[rows]
        for axis, x, t in zip(fixed, centres.T, place, strict=True):
            widths = factors * kde.bandwidth[axis]
            gaps = ((t - copy) / widths for copy in copies_of(kde, axis, x, widths))
            squares[rows] += _least_square(t, copies_of(kde, axis, x, widths), widths)
            terms = (_log_kernel(kde, u) for u in gaps)
            logs[rows] += reduce(np.logaddexp, terms) - np.log(factors)
    else:
        # With the fixed axes first, the Cholesky factor holds the regression and its residual.
        k, root = len(fixed), np.linalg.cholesky(kde.covariance[np.ix_(fixed + free, fixed + free)])
        white = np.linalg.solve(root[:k, :k], (place - centres).T)
        distances = np.square(white).sum(axis=0)
        squares[rows] += distances
        logs[rows] = np.log(kde.weights[rows]) - distances / 2
        points[rows] = rest.inverse(rest.transform(points[rows]) + (root[k:, :k] @ white).T)
        bandwidth = Full(root[k:, k:] @ root[k:, k:].T)
    outside = (place < known.box[0]).any() or (place > known.box[1]).any()
    if outside or logs.max() == -np.inf or np.isneginf(known.log_jacobian(values) or 0):
        raise ValueError(
            f"the density is zero wherever {dict(given)!r} holds, so there is no conditional; give "
            "values inside the domain and nearer the data, or widen the bandwidth"
        )
    names = None if kde.columns is None else [kde.columns[axis] for axis in free]
    changes = {"bandwidth": bandwidth, "bounds": rest, "columns": names}
    result = kde._like(points, np.exp(logs - logs.max()), **changes)
    # The new weights no longer tell how many observations a row stands for.
    vars(result).update(_total_count=None if kde._total_count is None else 0.0)
    vars(result).update(_condition=Condition(before.weights, squares, before.axes + len(fixed)))
    if kde._reliability:
        places = np.empty((len(result._support), kde.dim))
        places[:, free] = result._support
        places[:, fixed] = values
        height = kde._sums.at(kde._align(places), 1e-10).max()
        vars(result).update(_errors=kde._reliability.of_slice(height))
    return result


def _least_square(place: float, copies: Iterator[Array], widths: Array) -> Array:
    with np.errstate(over="ignore"):
        return reduce(np.minimum, (np.square((place - copy) / widths) for copy in copies))


def _as_condition(given: Any, d: int, names: tuple[str, ...] | None) -> tuple[list[int], Array]:
    if not isinstance(given, Mapping) or not 0 < len(given) < d:
        raise ValueError(
            f"given must be a dict from some of the {d} axes, but not all, to their values, such "
            f"as {{0: 1.5}}, not {given!r}"
        )
    for axis, value in given.items():
        if isinstance(value, bool) or not isinstance(value, Real) or not np.isfinite(float(value)):
            raise ValueError(f"the value of axis {axis!r} must be one finite number, not {value!r}")
    return as_axes(list(given), d, names), np.array([list(given.values())], float)


def _log_kernel(kde: Any, u: Array) -> Array:
    """Up to a constant. For a kernel that never ends, it does not underflow."""
    profile = kde._sums.profile
    with np.errstate(divide="ignore", over="ignore"):
        if profile.decays:
            return -(np.abs(u * profile.packed[1]) ** (2 if profile.is_gaussian else 1))
        return np.log(np.where(np.abs(u) <= profile.radius, np.maximum(kde.kernel.pdf(u), 0), 0))
