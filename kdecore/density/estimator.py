"""The kernel density estimate."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from kdecore import _migrations, kernels
from kdecore._summation.summation import Summation
from kdecore._utils import boxes, frames, validation
from kdecore._utils.dask_partitions import computed
from kdecore._utils.validation import Array, Indices, Mask, frozen
from kdecore.density import arguments
from kdecore.density.bandwidth import Bandwidth, Minimax, Variable
from kdecore.density.bandwidth.matrices import Diagonal
from kdecore.density.bandwidth.variable import (
    DEFAULT_WIDENING,
    PILOT_WIDENING,
    abramson_factors,
    as_factors,
    as_variable,
)
from kdecore.density.domains import Domain, as_domain, as_text, stored_domain, variable_start
from kdecore.density.evaluation import Evaluation
from kdecore.density.functionals import Functionals
from kdecore.density.functionals.conditionals import Condition
from kdecore.density.functionals.reliability import Errors
from kdecore.kernels import Kernel

_ARGUMENTS = "points", "weights", "kernel", "bandwidth", "covariance", "bounds", "columns"
_ORIGIN = "_total_count", "_errors", "_condition"
"""What the rows stand for, which no argument says and a marginal keeps."""


class KDE(Evaluation, Functionals):
    r"""A weighted kernel density estimate in any dimension. It is immutable and picklable.

    Parameters
    ----------
    points : array_like or data frame of shape (n,) or (n, d)
        The sample, one observation in each row.
    bandwidth : float, sequence of float, str, Minimax or Variable, default "auto"
        The kernel's standard deviation in the data's units, for all axes or for each. Or one of
        the rules of docs/bandwidth.md: "auto", "scott", "silverman", "sj", "isj", "cv" or "lepski".
        "auto" follows the data's shape, and in two or more dimensions it may choose a full
        covariance. `Variable` gives each point its own bandwidth.
    kernel : str or Kernel, default "gaussian"
        One of "gaussian", "flat-top", "epanechnikov", "biweight", "triweight", "triangular", "box"
        and "exponential", or your own. The estimate uses its product over the axes.
    weights : array_like of shape (n,), optional
        Not negative. They need not sum to 1. They are paired with the rows by position, and a row
        of weight zero may hold NaN.
    counts : bool, default False
        Whether the weights are numbers of repeated rows. That sets the size of the sample, for a
        bandwidth rule, for `band` and for ``compress(tol="noise")``.
    covariance : array_like of shape (d, d), "scott" or "plug-in", optional
        The kernel's covariance matrix, in place of `bandwidth`. "plug-in" is the unconstrained
        matrix of Duong and Hazelton, as `Hpi` of R's ks computes it.
    bounds : sequence of (low, high), or dict, optional
        The ends of each axis, or of some axes by name, at which mass is reflected. None leaves an
        end open.
    domain : Periodic, Positive, HeavyTailed or Sphere, optional
        Where the data live, from `kdecore.domains`. Give one for all the axes, a sequence with None
        for an ordinary axis, or a dict by the axes' names.
    columns : sequence of str, optional
        Names for the axes. A data frame supplies its own.

    Attributes
    ----------
    points, weights, bandwidth, kernel, covariance, bounds, domain, columns
        The arguments, as read-only arrays where they are numbers. The weights sum to 1, and the
        bandwidth has one number for each axis.
    factors : ndarray of shape (n,) or None
        Under `Variable`, each point's bandwidth over `bandwidth`.

    Notes
    -----
    With weights w that sum to 1, bandwidths h and the kernel k, the estimate is

    .. math:: f(x) = \sum_i w_i \prod_a \frac{1}{h_a} k\left(\frac{x_a - X_{ia}}{h_a}\right).

    References
    ----------
    Silverman (1986), Density Estimation for Statistics and Data Analysis. Chapman and Hall.

    Examples
    --------
    >>> import kdecore
    >>> kdecore.KDE([0, 1, 2, 4, 8], bandwidth="scott")
    KDE(n=5, dim=1, kernel='gaussian', bandwidth=[2.292])
    """

    points: Array
    weights: Array
    bandwidth: Array
    kernel: Kernel
    covariance: Array | None
    bounds: Array | None
    domain: Any
    columns: tuple[str, ...] | None
    factors: Array | None
    _bandwidth: Bandwidth
    _domain: Domain
    _extent: Array
    _total_count: float | None
    """The sum of the weights if they are counts. 0 if the rows are no sample, as in a coreset."""
    _errors: Errors | None = None
    """Of a coreset, beside the estimate that it stands for."""
    _condition: Condition | None = None
    _whiten: Callable[[Array], Array]
    _sums: Summation

    def __init__(
        self,
        points: ArrayLike,
        *,
        bandwidth: ArrayLike | str | Minimax | Variable | Bandwidth | None = None,
        kernel: str | Kernel = "gaussian",
        weights: ArrayLike | None = None,
        counts: bool = False,
        covariance: ArrayLike | str | None = None,
        bounds: Any = None,
        domain: Any = None,
        columns: Sequence[str] | None = None,
    ) -> None:
        points, weights = computed((points, weights))
        rows = validation.as_matrix(points, "points", copy=True)
        frames.check_indexes(points=points, weights=weights)
        kernel = kernels.resolve(kernel)
        names = arguments.column_names(points, columns, rows.shape[1])
        given = None if weights is None else validation.as_weights(weights, len(rows))
        shares = None if given is None else arguments.normalised(given)
        kept = _positive_rows(shares)
        support, masses = rows[kept], None if given is None else given[kept]
        extent = boxes.bounding_box(support)
        if not np.isfinite(extent).all():
            validation.check_finite(rows, "points", shares)
        space = as_domain(bounds, rows.shape[1], domain, names)
        space.check(rows, shares)
        space = space.fitted(support, masses)
        if (smooth := space.transform(support)) is not support:
            extent = boxes.bounding_box(smooth)
        sample = {"points": smooth, "weights": masses, "counts": counts, "names": names}
        choose: Callable[..., Bandwidth] = partial(space.bandwidth, kernel=kernel, **sample)
        if variable := as_variable(bandwidth):
            bandwidth = variable.bandwidth
            if bandwidth is None:
                bandwidth = DEFAULT_WIDENING * choose(variable_start(domain), covariance).widths
        bandwidth = choose(bandwidth, covariance)
        if shares is None:
            shares = np.broadcast_to(1 / len(rows), len(rows))
        whiten = bandwidth.alignment(smooth)
        aligned = whiten(smooth)
        around = extent if aligned is smooth else boxes.bounding_box(aligned)
        sums = space.summation(kernel, aligned, shares[kept], bandwidth.scale, around)
        if variable and variable.factors is not None:
            bandwidth = bandwidth.with_factors(as_factors(variable.factors, len(rows)))
        elif variable:
            factors = np.ones(len(rows))
            factors[kept] = abramson_factors(replace(sums, scale=PILOT_WIDENING * sums.scale))
            bandwidth = bandwidth.with_factors(factors)
        if bandwidth.factors is not None:
            sums = space.widened(sums, bandwidth.factors[kept], bandwidth)
        vars(self).update(
            points=frozen(rows),
            weights=frozen(shares),
            kernel=kernel,
            bandwidth=frozen(bandwidth.widths),
            covariance=None if bandwidth.covariance is None else frozen(bandwidth.covariance),
            bounds=None if space.bounds is None else frozen(space.bounds),
            domain=space.argument,
            columns=names,
            factors=None if bandwidth.factors is None else frozen(bandwidth.factors),
            _bandwidth=bandwidth,
            _domain=space,
            _extent=extent,
            _total_count=float(given.sum()) if counts and given is not None else None,
            _whiten=whiten,
            _sums=sums,
        )

    @classmethod
    def from_scipy(cls, estimate: Any) -> Self:
        """Convert one of SciPy's estimates.

        Parameters
        ----------
        estimate : scipy.stats.gaussian_kde
            Its points, weights and covariance are taken.

        Returns
        -------
        KDE
            The same density.

        Examples
        --------
        >>> import kdecore, scipy.stats
        >>> theirs = scipy.stats.gaussian_kde([0, 1, 2, 4, 8])
        >>> kdecore.KDE.from_scipy(theirs).pdf(2).round(6), theirs(2).round(6)
        (array([0.115174]), array([0.115174]))
        """
        if not all(hasattr(estimate, name) for name in ("dataset", "covariance", "weights")):
            raise ValueError(f"expected a scipy.stats.gaussian_kde, not {type(estimate).__name__}")
        return cls(estimate.dataset.T, covariance=estimate.covariance, weights=estimate.weights)

    @property
    def n(self) -> int:
        """The number of rows."""
        return len(self.points)

    @property
    def dim(self) -> int:
        """The number of axes."""
        return self.points.shape[1]

    def with_points(self, points: ArrayLike, weights: ArrayLike | None = None) -> Self:
        """Smooth other points in the same way.

        Parameters
        ----------
        points : array_like or data frame of shape (m, d)
            The new sample.
        weights : array_like of shape (m,), optional
            Its weights, which are equal by default.

        Returns
        -------
        KDE
            An estimate with this one's kernel, bandwidth, domain, bounds and names. Under
            `Variable`, the new points get factors of their own.

        Examples
        --------
        >>> import kdecore
        >>> kdecore.KDE([0, 1, 2, 4, 8], bandwidth=2).with_points([1, 6], weights=[3, 2])
        KDE(n=2, dim=1, kernel='gaussian', bandwidth=[2])
        """
        points, weights = computed((points, weights))
        frames.check_indexes(points=points, weights=weights)
        rows = arguments.as_rows(points, self.dim, self.columns, "points")
        same = self._bandwidth if self.factors is None else Variable(self.bandwidth)
        return self._like(rows, weights, bandwidth=same)

    def marginal(self, axes: int | str | Sequence[int | str]) -> Self:
        """Integrate out all but some axes.

        Parameters
        ----------
        axes : int, str or a sequence of them
            The axes to keep, by number or by name.

        Returns
        -------
        KDE
            The exact marginal density, which keeps the bandwidths of those axes.

        Notes
        -----
        A bandwidth that suits all the axes is too wide for a few of them. For the best estimate of
        those alone, fit their columns again, with the same weights and any bounds or domain:
        ``KDE(marginal.points, weights=marginal.weights)``.

        Examples
        --------
        >>> import kdecore
        >>> kde = kdecore.KDE([[0, 5], [1, 7]], bandwidth=[1, 2], columns=["x", "y"])
        >>> kde.marginal("y")
        KDE(n=2, dim=1, kernel='gaussian', bandwidth=[2])
        """
        kept = arguments.as_axes(axes, self.dim, self.columns)
        if self.covariance is not None and not self._sums.profile.is_gaussian:
            raise ValueError(
                "with covariance=, only the Gaussian kernel's marginal is again a KDE; use that "
                "kernel, or one bandwidth for each axis"
            )
        marginal = self._like(
            self.points[:, kept],
            self.weights,
            bounds=self._domain.marginal(kept),
            bandwidth=self._bandwidth.marginal(kept),
            columns=None if self.columns is None else [self.columns[axis] for axis in kept],
        )
        vars(marginal).update({name: getattr(self, name) for name in _ORIGIN})
        return marginal

    def _align(self, points: Array) -> Array:
        """From the data's units to the coordinates of `_sums`."""
        return self._whiten(self._domain.transform(points))

    def _inside(self, points: Array) -> Mask:
        """Whether each point is in the domain, outside which the density is zero."""
        inside = boxes.inside(self._align(points), self._sums.box)
        if (log_jacobian := self._domain.log_jacobian(points)) is not None:
            inside &= log_jacobian > -np.inf
        return inside

    @property
    def _unchecked(self) -> Self:
        """A coreset's estimate as a density in its own right, which refuses no question."""
        if self._errors is None:
            return self
        return self._like(self.points, self.weights)

    @property
    def _flat(self) -> Self:
        """The estimate in smoothing coordinates, where coresets are chosen and measured."""
        # Caching `self` would make a cycle, which keeps a stream's chunks in memory.
        return self if self._domain.flat is self._domain else self._transformed

    @cached_property
    def _transformed(self) -> Self:
        same = self._bandwidth
        if self._domain.spherical:
            same = Diagonal(same.scale).with_factors(same.factors)
        smooth = self._domain.transform(np.where(self.weights[:, None] > 0, self.points, 1))
        return self._like(
            smooth, self.weights, bandwidth=same, bounds=self._domain.flat, columns=None
        )

    def _like(self, points: Array, weights: ArrayLike | None, **changes: Any) -> Self:
        """An estimate on these points, with this one's arguments but for the changes."""
        same: dict[str, Any] = {"kernel": self.kernel, "columns": self.columns}
        same |= {"bandwidth": self._bandwidth, "bounds": self._domain}
        return type(self)(points, weights=weights, **same | changes)

    def _take(self, rows: Indices, weights: Array) -> Self:
        """The estimate on some of the rows, with new weights."""
        return self._like(self.points[rows], weights, bandwidth=self._bandwidth.take(rows))

    @property
    def _support(self) -> Array:
        return self.points[_positive_rows(self.weights)]

    @property
    def _sample_size(self) -> float:
        """The number of observations, or Kish's effective number under importance weights."""
        return self._total_count or float(1 / np.square(self.weights).sum())

    @property
    def _log_height(self) -> float:
        return self._domain.log_height(self._sums.profile, self._bandwidth)

    @cached_property
    def _height(self) -> Array:
        return np.array(np.exp(self._log_height))  # An array multiplies sooner than a float.

    def _refuse_variable(self, what: str, cure: str) -> None:
        if self.factors is not None:
            raise ValueError(f"{what} needs one bandwidth for all points, not Variable; {cure}")

    def _refuse_signed(self, what: str) -> None:
        if self._sums.profile.signed:
            raise ValueError(
                f"{what} needs a true density, but the {kernels.name_of(self.kernel)} kernel takes "
                "negative values; use pdf, or a kernel such as 'gaussian'"
            )

    def __setattr__(self, name: str, value: Any = None) -> None:
        raise AttributeError("a KDE is immutable; build a new one, or use with_points")

    __delattr__ = __setattr__

    def __getstate__(self) -> dict[str, Any]:
        state = {name: getattr(self, name) for name in (*_ARGUMENTS, "factors", *_ORIGIN)}
        if self.weights.strides == (0,):
            state["weights"] = None
        return state | {"domain": as_text(self.domain)}

    def __setstate__(self, state: Any) -> None:
        given = _migrations.kde_state(state)
        origin = {name: given.pop(name) for name in _ORIGIN}
        factors = given.pop("factors")
        if given["covariance"] is not None:
            given["bandwidth"] = None
        if factors is not None:
            given["bandwidth"] = Variable(given["bandwidth"], factors=factors)
        dim = given["points"].shape[1]
        given["bounds"] = stored_domain(given["bounds"], dim, given.pop("domain"))
        KDE.__init__(self, **given)
        vars(self).update(origin)

    def __repr__(self) -> str:
        shown = [f"{h:.4g}" for h in self.bandwidth[:6]] + ["..."] * (self.dim > 6)
        widths = f"[{', '.join(shown)}]"
        text = f"n={self.n}, dim={self.dim}, kernel={kernels.name_of(self.kernel)!r}"
        text += f", bandwidth={widths}" + ", full covariance" * (self.covariance is not None)
        text += ", variable" * (self.factors is not None)
        if self.domain is not None:
            text += f", domain={self.domain!r}"
        if self.bounds is not None:
            text += f", bounds={self.bounds.tolist()}"
        return f"KDE({text})"


def _positive_rows(weights: Array | None) -> Any:
    """An index that leaves out rows of weight zero, and copies nothing if there are none."""
    return slice(None) if weights is None or weights.min() > 0 else weights > 0
