"""The kernel density estimate."""

from collections.abc import Callable, Sequence
from functools import cached_property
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
from kdecore.density.construction import Rows, Smoother, positive_rows
from kdecore.density.domains import Domain, as_domain, as_text, stored_domain
from kdecore.density.evaluation import Evaluation
from kdecore.density.functionals import Functionals
from kdecore.density.functionals.conditionals import Condition
from kdecore.density.functionals.reliability import Errors
from kdecore.kernels import Kernel

_ARGUMENTS = "points", "weights", "kernel", "bandwidth", "covariance", "bounds", "columns"
_PROVENANCE = "_total_count", "_errors", "_condition"
"""These say where the rows came from. No argument sets them, and a marginal keeps them."""
_SHOWN_WIDTHS = 6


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
        Under `Variable`, each point's bandwidth divided by `bandwidth`.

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
    """The box around the points, in smoothing coordinates."""
    _total_count: float | None
    """The sum of the weights if they are counts, else None. A coreset, being no sample, has 0."""
    _errors: Errors | None = None
    """For a coreset's estimate, its errors from the full estimate."""
    _condition: Condition | None = None
    """For a conditional estimate, the record of its fixed axes that `band` needs."""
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
        matrix = validation.as_matrix(points, "points", copy=True)
        dim = matrix.shape[1]
        frames.check_indexes(points=points, weights=weights)
        kernel = kernels.resolve(kernel)
        names = arguments.column_names(points, columns, dim)
        rows = Rows(matrix, weights, counts)
        space = as_domain(bounds, dim, domain, names)
        space.check(matrix, rows.given_shares)
        space = space.fitted(rows.support, rows.support_weights)
        smoothing = Smoother(rows, space, kernel, names).smooth(bandwidth, covariance, domain)
        # The attributes are set through `vars`, since `__setattr__` refuses.
        vars(self).update(
            points=frozen(matrix),
            weights=frozen(rows.shares),
            kernel=kernel,
            bandwidth=frozen(smoothing.bandwidth.widths),
            covariance=_frozen_if_given(smoothing.bandwidth.covariance),
            bounds=_frozen_if_given(space.bounds),
            domain=space.argument,
            columns=names,
            factors=_frozen_if_given(smoothing.bandwidth.factors),
            _bandwidth=smoothing.bandwidth,
            _domain=space,
            _extent=smoothing.extent,
            _total_count=rows.total_count,
            _whiten=smoothing.whiten,
            _sums=smoothing.sums,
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
        bandwidth = self._bandwidth if self.factors is None else Variable(self.bandwidth)
        return self._like(rows, weights, bandwidth=bandwidth)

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
        names = None
        if self.columns is not None:
            names = [self.columns[axis] for axis in kept]
        marginal = self._like(
            self.points[:, kept],
            self.weights,
            bounds=self._domain.marginal(kept),
            bandwidth=self._bandwidth.marginal(kept),
            columns=names,
        )
        vars(marginal).update({name: getattr(self, name) for name in _PROVENANCE})
        return marginal

    def _align(self, points: Array) -> Array:
        """Map points from the data's units to the coordinates of `_sums`."""
        return self._whiten(self._domain.transform(points))

    def _inside(self, points: Array) -> Mask:
        """Whether each point is in the domain, outside which the density is zero."""
        inside = boxes.inside(self._align(points), self._sums.box)
        log_jacobian = self._domain.log_jacobian(points)
        if log_jacobian is not None:
            inside &= log_jacobian > -np.inf
        return inside

    @property
    def _flat(self) -> Self:
        """The estimate in smoothing coordinates, where coresets are chosen and measured."""
        # Caching `self` would make a cycle, which keeps a stream's chunks in memory.
        return self if self._domain.flat is self._domain else self._transformed

    @cached_property
    def _transformed(self) -> Self:
        bandwidth = self._bandwidth
        if self._domain.spherical:
            bandwidth = Diagonal(bandwidth.scale).with_factors(bandwidth.factors)
        # A row of weight zero may lie outside the domain, so it is replaced by ones.
        valid_points = np.where(self.weights[:, None] > 0, self.points, 1)
        points = self._domain.transform(valid_points)
        return self._like(
            points, self.weights, bandwidth=bandwidth, bounds=self._domain.flat, columns=None
        )

    def _like(self, points: Array, weights: ArrayLike | None, **changes: Any) -> Self:
        """An estimate on these points, with this one's other arguments unless they are changed.

        The domain is passed as `bounds`, which accepts a whole `Domain`.
        """
        options: dict[str, Any] = {
            "kernel": self.kernel,
            "columns": self.columns,
            "bandwidth": self._bandwidth,
            "bounds": self._domain,
        }
        options.update(changes)
        return type(self)(points, weights=weights, **options)

    def _take(self, rows: Indices, weights: Array) -> Self:
        """The estimate on some of the rows, with new weights."""
        return self._like(self.points[rows], weights, bandwidth=self._bandwidth.take(rows))

    @property
    def _support(self) -> Array:
        """The points of positive weight."""
        return self.points[positive_rows(self.weights)]

    @property
    def _log_height(self) -> float:
        """The logarithm of the factor that turns the sum of kernels into a density."""
        return self._domain.log_height(self._sums.profile, self._bandwidth)

    @cached_property
    def _height(self) -> Array:
        # NumPy multiplies a small array by a 0-d array faster than by a float.
        return np.array(np.exp(self._log_height))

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
        state = {name: getattr(self, name) for name in (*_ARGUMENTS, "factors", *_PROVENANCE)}
        state["domain"] = as_text(self.domain)
        has_equal_weights = self.weights.strides == (0,)  # They are broadcast from one number.
        if has_equal_weights:
            state["weights"] = None
        return state

    def __setstate__(self, state: Any) -> None:
        options = _migrations.kde_state(state)
        provenance = {name: options.pop(name) for name in _PROVENANCE}
        factors = options.pop("factors")
        domain_text = options.pop("domain")
        if options["covariance"] is not None:
            options["bandwidth"] = None
        if factors is not None:
            options["bandwidth"] = Variable(options["bandwidth"], factors=factors)
        dim = options["points"].shape[1]
        options["bounds"] = stored_domain(options["bounds"], dim, domain_text)
        KDE.__init__(self, **options)
        vars(self).update(provenance)

    def __repr__(self) -> str:
        widths = [f"{width:.4g}" for width in self.bandwidth[:_SHOWN_WIDTHS]]
        if self.dim > _SHOWN_WIDTHS:
            widths.append("...")
        fields = [
            f"n={self.n}",
            f"dim={self.dim}",
            f"kernel={kernels.name_of(self.kernel)!r}",
            f"bandwidth=[{', '.join(widths)}]",
        ]
        if self.covariance is not None:
            fields.append("full covariance")
        if self.factors is not None:
            fields.append("variable")
        if self.domain is not None:
            fields.append(f"domain={self.domain!r}")
        if self.bounds is not None:
            fields.append(f"bounds={self.bounds.tolist()}")
        return f"KDE({', '.join(fields)})"


def _frozen_if_given(array: Array | None) -> Array | None:
    return None if array is None else frozen(array)
