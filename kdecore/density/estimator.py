"""The kernel density estimate."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from kdecore import kernels
from kdecore._summation import images
from kdecore._summation.summation import DensitySums
from kdecore._utils import validation
from kdecore._utils.boxes import bounding_box
from kdecore._utils.validation import Array, Seed, frozen
from kdecore.density import arguments
from kdecore.density.bandwidth import Minimax
from kdecore.density.bandwidth.matrices import resolve_smoothing
from kdecore.density.distribution import Cumulative, kernel_draws
from kdecore.kernels import Kernel


class KDE:
    """A weighted kernel density estimate in any dimension. It is immutable and picklable.

    Parameters
    ----------
    points : array, list or data frame of shape (n,) or (n, d)
    bandwidth : float, one float for each axis, str or Minimax, default "scott"
        The kernel's standard deviation in the data's units, or a rule: "scott", "silverman",
        "sj", "isj" or "cv".
    kernel : str or Kernel
        "gaussian", "flat-top", "epanechnikov", "biweight", "triweight", "triangular", "box",
        "exponential", or your own. The estimate uses its product over the axes.
    weights : array of shape (n,), optional
        Not negative; they need not sum to 1.
    counts : bool
        Whether a bandwidth rule reads the weights as numbers of repeated rows.
    covariance : array of shape (d, d) or "scott", optional
        The kernel's covariance matrix, in place of `bandwidth`.
    bounds : one (low, high) for each axis, optional
        Mass is reflected at these ends; None leaves an end open.
    columns : sequence of str, optional
        Names for the axes. A data frame supplies its own.

    Examples
    --------
    >>> KDE([0, 1, 10], bandwidth=1).pdf([0, 2]).round(4)
    array([0.2136, 0.0987])
    """

    points: Array
    weights: Array
    bandwidth: Array
    kernel: Kernel
    covariance: Array | None
    bounds: Array | None
    columns: tuple[str, ...] | None
    _sums: DensitySums

    def __init__(
        self,
        points: ArrayLike,
        *,
        bandwidth: ArrayLike | str | Minimax | None = None,
        kernel: str | Kernel = "gaussian",
        weights: ArrayLike | None = None,
        counts: bool = False,
        covariance: ArrayLike | str | None = None,
        bounds: Any = None,
        columns: Sequence[str] | None = None,
    ) -> None:
        rows = validation.as_matrix(points, "points", copy=True)
        extent = bounding_box(rows)
        if not np.isfinite(extent).all():
            validation.check_finite(rows, "points")
        kernel = kernels.resolve(kernel)
        names = arguments.column_names(points, columns, rows.shape[1])
        given = None if weights is None else validation.as_weights(weights, len(rows))
        shares = None if given is None else arguments.normalised(given)
        kept = _positive_rows(shares)
        masses = None if given is None else given[kept]
        widths, matrix = resolve_smoothing(
            bandwidth, covariance, rows[kept], masses, counts=counts, kernel=kernel, names=names
        )
        limits = images.as_bounds(arguments.in_axis_order(bounds, names), rows, shares)
        if limits is not None and matrix is not None:
            raise ValueError(
                "bounds cannot be combined with covariance, since a reflected, tilted kernel is "
                "another kernel; give one bandwidth for each axis instead"
            )
        self._assign(rows, shares, kernel, widths, matrix, limits, names, extent)

    def _assign(
        self,
        points: Array,
        weights: Array | None,
        kernel: Kernel,
        bandwidth: Array,
        covariance: Array | None,
        bounds: Array | None,
        columns: tuple[str, ...] | None,
        extent: Array | None = None,
    ) -> None:
        kept = _positive_rows(weights)
        shares = np.broadcast_to(1 / len(points), len(points)) if weights is None else weights
        support = points[kept]
        if extent is None or len(support) < len(points):
            extent = bounding_box(support)
        vars(self).update(
            points=frozen(points),
            weights=frozen(shares),
            kernel=kernel,
            bandwidth=frozen(bandwidth),
            covariance=None if covariance is None else frozen(covariance),
            bounds=None if bounds is None else frozen(bounds),
            columns=columns,
            _sums=DensitySums(support, shares[kept], kernel, bandwidth, covariance, bounds, extent),
        )

    @classmethod
    def from_scipy(cls, estimate: Any) -> Self:
        """The same density as a `scipy.stats.gaussian_kde`, with its covariance and weights."""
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
        """An estimate on other points, with this one's kernel, bandwidth, bounds and names."""
        return type(self)(
            arguments.as_queries(points, self.dim, self.columns, "points"),
            bandwidth=self.bandwidth if self.covariance is None else None,
            covariance=self.covariance,
            kernel=self.kernel,
            weights=weights,
            bounds=self.bounds,
            columns=self.columns,
        )

    def pdf(self, queries: ArrayLike, *, tol: float = 1e-10) -> Array:
        """The density at each query, within `tol` times its peak. `tol=0` is the exact sum."""
        rows = arguments.as_queries(queries, self.dim, self.columns)
        return self._sums.pdf(rows, arguments.as_tolerance(tol))

    def logpdf(self, queries: ArrayLike) -> Array:
        """The log-density at each query, accurate however far out in the tails."""
        self._refuse_signed("logpdf")
        return self._sums.logpdf(arguments.as_queries(queries, self.dim, self.columns))

    def grid(
        self, shape: int | Sequence[int] = 256, *, tol: float = 1e-10, extent: Any = None
    ) -> tuple[list[Array], Array]:
        """The nodes of each axis, and the density with `values[i, j]` at `axes[0][i], axes[1][j]`.

        `extent` is one `(low, high)` for each axis. By default it covers the data and the kernel
        around them, up to any bounds.
        """
        counts = arguments.as_grid_shape(shape, self.dim, self._sums.grid_bytes_per_node)
        if extent is None:
            ends = self._sums.extent if self.covariance is None else bounding_box(self._support)
            margin = self.bandwidth * min(self._sums.profile.cutoff_radius(1e-4), 12)
            extent = np.array([ends[0] - margin, ends[1] + margin]).T
            if self.bounds is not None:
                extent = np.clip(extent, self.bounds[:, :1], self.bounds[:, 1:])
        limits = arguments.as_extent(extent, self.dim)
        axes = [np.linspace(a, b, count) for (a, b), count in zip(limits, counts, strict=True)]
        return axes, self._sums.grid(axes, arguments.as_tolerance(tol))

    def sample(self, n: int, *, rng: Seed = None) -> Array:
        """`n` independent draws, as an `(n, d)` array."""
        self._refuse_signed("sample")
        n = validation.as_count(n, "n", minimum=0)
        validation.check_memory(32 * n * self.dim, f"{n:,} draws", "draw them in batches")
        generator = np.random.default_rng(rng)
        centres = self.points[generator.choice(self.n, n, p=self.weights)]
        noise = kernel_draws(self.kernel, n * self.dim, generator).reshape(n, self.dim)
        root = self._sums.root
        draws = centres + (noise * self.bandwidth if root is None else noise @ root.T)
        return draws if self.bounds is None else images.fold(draws, self.bounds.T)

    def marginal(self, axes: int | str | Sequence[int | str]) -> Self:
        """The estimate with all but these axes, by number or name, integrated out."""
        kept = arguments.as_axes(axes, self.dim, self.columns)
        if self.covariance is not None and not self._sums.profile.is_gaussian:
            raise ValueError(
                "with covariance=, only the Gaussian kernel's marginal is again a KDE; use that "
                "kernel, or one bandwidth for each axis"
            )
        return type(self)(
            self.points[:, kept],
            bandwidth=self.bandwidth[kept] if self.covariance is None else None,
            covariance=None if self.covariance is None else self.covariance[np.ix_(kept, kept)],
            kernel=self.kernel,
            weights=self.weights,
            bounds=None if self.bounds is None else self.bounds[kept],
            columns=None if self.columns is None else [self.columns[axis] for axis in kept],
        )

    def cdf(self, x: ArrayLike) -> Array:
        """The probability of a value at most `x`, in one dimension. The shape is that of `x`."""
        self._require_line("cdf")
        values = validation.as_floats(x, "x")
        if np.isnan(values).any():
            raise ValueError("x has NaN; remove it or fill it in")
        return self._cumulative.cdf(values.ravel()).reshape(values.shape)[()]

    def ppf(self, p: ArrayLike) -> Array:
        """The quantiles at the probabilities `p`, in one dimension: the inverse of `cdf`."""
        self._require_line("ppf")
        levels = validation.as_floats(p, "p")
        if not ((levels >= 0) & (levels <= 1)).all():
            raise ValueError("p must hold probabilities, from 0 to 1; divide percentages by 100")
        return self._cumulative.ppf(levels.ravel()).reshape(levels.shape)[()]

    @property
    def _support(self) -> Array:
        return self.points[_positive_rows(self.weights)]

    @cached_property
    def _cumulative(self) -> Cumulative:
        if self.covariance is None:
            return Cumulative(self._sums)
        plain = KDE(self.points, bandwidth=self.bandwidth, kernel=self.kernel, weights=self.weights)
        return plain._cumulative

    def _refuse_signed(self, what: str) -> None:
        if self._sums.profile.signed:
            raise ValueError(
                f"{what} needs a true density, but the {kernels.name_of(self.kernel)} kernel takes "
                "negative values; use pdf, or a kernel such as 'gaussian'"
            )

    def _require_line(self, what: str) -> None:
        self._refuse_signed(what)
        if self.dim != 1:
            raise ValueError(f"{what} needs one dimension, not {self.dim}; call marginal first")

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError("a KDE is immutable; build a new one, or use with_points")

    def __delattr__(self, name: str) -> None:
        self.__setattr__(name, None)

    def __getstate__(self) -> tuple[Any, ...]:
        weights = None if self.weights.strides == (0,) else self.weights
        smoothing = self.kernel, self.bandwidth, self.covariance, self.bounds
        return self.points, weights, *smoothing, self.columns

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        own: list[Any] = [np.array(x) if isinstance(x, np.ndarray) else x for x in state]
        self._assign(*own)

    def __repr__(self) -> str:
        shown = [f"{h:.4g}" for h in self.bandwidth[:6]] + ["..."] * (self.dim > 6)
        widths = f"[{', '.join(shown)}]"
        text = f"n={self.n}, dim={self.dim}, kernel={kernels.name_of(self.kernel)!r}"
        text += f", bandwidth={widths}" + ", full covariance" * (self.covariance is not None)
        if self.bounds is not None:
            text += f", bounds={self.bounds.tolist()}"
        return f"KDE({text})"


def _positive_rows(weights: Array | None) -> Any:
    """An index that leaves out rows of weight zero, and copies nothing if there are none."""
    return slice(None) if weights is None or weights.min() > 0 else weights > 0
