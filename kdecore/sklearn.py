"""A scikit-learn estimator that keeps a coreset of the data. It needs the `sklearn` extra."""

import math
import warnings
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from kdecore import kernels
from kdecore._utils.dask_partitions import computed
from kdecore._utils.frames import check_indexes
from kdecore._utils.validation import Array, as_positive, look_up
from kdecore.compression import compress
from kdecore.density.estimator import KDE
from kdecore.domains import Sphere

try:
    from sklearn.base import BaseEstimator
    from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data
except ImportError as error:
    raise ImportError(
        "kdecore.sklearn needs scikit-learn 1.6 or later: pip install 'kdecore[sklearn]'"
    ) from error

__all__ = ["CoresetKernelDensity"]

_TRUSTED_GAP = 0.25


@dataclass(frozen=True)
class _Cosine:
    name: ClassVar[str] = "cosine"
    radius: ClassVar[float] = 1 / math.sqrt(1 - 8 / math.pi**2)

    def pdf(self, u: Array) -> Array:
        arch = np.cos(np.pi / 2 * u / self.radius) * np.pi / (4 * self.radius)
        return np.where(np.abs(u) < self.radius, arch, 0.0)


# For each of scikit-learn's kernels: ours, and its standard deviation at their bandwidth 1.
_KERNELS: dict[str, tuple[kernels.Kernel, float]] = {
    "gaussian": (kernels.Gaussian(), 1.0),
    "tophat": (kernels.Box(), 1 / kernels.Box().radius),
    "epanechnikov": (kernels.Epanechnikov(), 1 / kernels.Epanechnikov().radius),
    "exponential": (kernels.Exponential(), math.sqrt(2)),
    "linear": (kernels.Triangular(), 1 / kernels.Triangular.radius),
    "cosine": (_Cosine(), 1 / _Cosine.radius),
}


class CoresetKernelDensity(BaseEstimator):
    """A replacement for `sklearn.neighbors.KernelDensity` that keeps only a coreset.

    By default the error is small beside the density's peak, so a score far out in the tails can
    be well below the full estimate's, and `score_samples` then warns. For anomaly scores and
    likelihoods, choose ``norm="relative"``.

    Parameters
    ----------
    bandwidth : float, "scott" or "silverman", default 1
        As in scikit-learn, and so unlike `kdecore.KDE`: it is the radius of a compact kernel,
        and the two rules take the data to have variance 1.
    kernel : {"gaussian", "tophat", "epanechnikov", "exponential", "linear", "cosine"}
        With several features only the Gaussian is offered, since scikit-learn's kernels are
        radial and ours are products.
    size : int, optional
        Keep at most this many points.
    tol : float or "noise", optional
        Keep enough points for this error, as in `kdecore.compress`. The default, without `size`,
        is 1e-3, or 0.02 in the relative norm.
    norm : {"l2", "sup", "relative"}, default "l2"
        The error that `tol` bounds. Under "relative", a score is within about `tol` of the exact
        one wherever the density is above the floor.
    floor : float, default 1e-4
        The floor of the relative norm, as a share of the density's peak.
    method : str or Method, default "adaptive"
        As in `kdecore.compress`.
    random_state : int, RandomState, Generator or None, default 0
        The seed of the compression. It is fixed by default, so that fitting is repeatable.
    metric : {"euclidean", "minkowski", "haversine"}
        The distance between points. The second must have its default p = 2, and is then the first.
        With "haversine", rows are latitude and longitude in radians, as is the bandwidth. The
        kernel is then von Mises-Fisher's, so the density integrates to 1 over the sphere, and
        `coreset_` is on `kdecore.domains.Sphere`, with longitude first and in degrees.
    algorithm, atol, rtol, breadth_first, leaf_size, metric_params : object
        These tune scikit-learn's trees. They are accepted, and have no effect.

    Attributes
    ----------
    coreset_ : KDECoreset
        The chosen rows, their weights, their KDE and its error.
    bandwidth_ : float
        The bandwidth, in scikit-learn's sense.

    Examples
    --------
    >>> import numpy as np
    >>> from kdecore.sklearn import CoresetKernelDensity
    >>> X = np.random.default_rng(0).normal(size=(5000, 1))
    >>> model = CoresetKernelDensity(bandwidth=0.3, size=32).fit(X)
    >>> model.score_samples([[0.0]]).round(1)
    array([-1.])
    """

    floor: float | None = None  # for pickles that have none

    def __init__(
        self,
        *,
        bandwidth: float | str = 1.0,
        kernel: str = "gaussian",
        size: int | None = None,
        tol: float | str | None = None,
        norm: str = "l2",
        floor: float | None = None,
        method: Any = "adaptive",
        random_state: Any = 0,
        metric: str = "euclidean",
        algorithm: str = "auto",
        atol: float = 0,
        rtol: float = 0,
        breadth_first: bool = True,
        leaf_size: int = 40,
        metric_params: dict[str, Any] | None = None,
    ) -> None:
        self.bandwidth, self.kernel = bandwidth, kernel
        self.size, self.tol, self.norm, self.floor = size, tol, norm, floor
        self.method = method
        self.random_state, self.metric, self.algorithm = random_state, metric, algorithm
        self.atol, self.rtol, self.breadth_first = atol, rtol, breadth_first
        self.leaf_size, self.metric_params = leaf_size, metric_params

    def fit(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Build the KDE of the rows of `X`, and compress it.

        Parameters
        ----------
        X : array_like of shape (n_samples, n_features)
            The sample.
        y : None
            Ignored.
        sample_weight : array_like of shape (n_samples,), optional
            The rows' weights, which are equal by default.

        Returns
        -------
        CoresetKernelDensity
            This estimator.

        Examples
        --------
        >>> from kdecore.sklearn import CoresetKernelDensity
        >>> model = CoresetKernelDensity().fit([[0], [0], [0], [9]])
        >>> model.coreset_.weights.round(2)
        array([0.75, 0.25])
        """
        X, sample_weight = computed((X, sample_weight))
        points = validate_data(self, X, dtype=np.float64)
        check_indexes(X=X, sample_weight=sample_weight)
        n, d = points.shape
        kernel, deviation = look_up(self.kernel, _KERNELS, "kernel")
        minkowski_2 = self.metric in ("minkowski", "p") and self.metric_params in (
            None,
            {},
            {"p": 2},
        )
        if self.metric not in ("euclidean", "l2", "haversine") and not minkowski_2:
            raise ValueError(
                f"the metric must be 'euclidean', 'haversine', or 'minkowski' with p=2, not "
                f"{self.metric!r} with metric_params={self.metric_params!r}"
            )
        if d > 1 and kernel != kernels.Gaussian():
            raise ValueError(
                f"with {d} features, scikit-learn's {self.kernel!r} kernel is radial and "
                "kdecore's is a product over the axes; use 'gaussian', where the two agree, or "
                "kdecore.KDE for the product"
            )
        if isinstance(self.bandwidth, str):
            sizes = {"scott": n, "silverman": n * (d + 2) / 4}
            bandwidth = look_up(self.bandwidth, sizes, "bandwidth rule") ** (-1 / (d + 4))
        else:
            bandwidth = as_positive(self.bandwidth, "bandwidth")
        if sample_weight is not None and np.asarray(sample_weight).ndim == 0:
            sample_weight = np.full(n, sample_weight)
        names = getattr(self, "feature_names_in_", None)
        width, domain = bandwidth * deviation, None
        if self.metric == "haversine":
            points, width, domain, names = _in_degrees(points), math.degrees(width), Sphere(), None
        kde = KDE(
            points,
            bandwidth=width,
            kernel=kernel,
            weights=sample_weight,
            domain=domain,
            columns=None if names is None else list(names),
        )
        self.coreset_ = compress(
            kde,
            size=self.size,
            tol=self.tol,
            norm=self.norm,
            floor=self.floor,
            method=self.method,
            rng=_seed(self.random_state),
        )
        self.bandwidth_ = bandwidth
        return self

    def score_samples(self, X: ArrayLike) -> Array:
        """Evaluate the log-density.

        Parameters
        ----------
        X : array_like of shape (n_samples, n_features)
            Where to evaluate it.

        Returns
        -------
        ndarray of shape (n_samples,)
            The log-density at each row.

        Warns
        -----
        UserWarning
            If the coreset's error allows any score to be off by more than 0.25.

        Examples
        --------
        >>> from kdecore.sklearn import CoresetKernelDensity
        >>> model = CoresetKernelDensity().fit([[0], [0], [0], [9]])
        >>> model.score_samples([[0], [9]]).round(2)
        array([-1.21, -2.31])
        """
        check_is_fitted(self, "coreset_")
        kde, points = self.coreset_.kde, validate_data(self, X, dtype=np.float64, reset=False)
        scores = kde.logpdf(_in_degrees(points) if kde.domain == Sphere() else points)
        if scores.min() < (lowest := self.coreset_._reliable_above(_TRUSTED_GAP)):
            floor = self.coreset_.error.floor
            cure = "fit with norm='relative'"
            if floor is not None:
                cure = f"give norm='relative' a floor below {floor:g}, a smaller tol or more points"
            warnings.warn(
                f"some scores are below {lowest:.3g}, where the coreset's error can put them off "
                f"by more than {_TRUSTED_GAP}; {cure}",
                stacklevel=2,
            )
        return scores

    def score(self, X: ArrayLike, y: None = None) -> float:
        """Evaluate the log-likelihood of a sample.

        Parameters
        ----------
        X : array_like of shape (n_samples, n_features)
            The sample.
        y : None
            Ignored.

        Returns
        -------
        float
            The sum of its rows' log-densities.

        Examples
        --------
        >>> from kdecore.sklearn import CoresetKernelDensity
        >>> model = CoresetKernelDensity().fit([[0], [0], [0], [9]])
        >>> round(model.score([[0], [9]]), 2)
        -3.51
        """
        return float(self.score_samples(X).sum())

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Array:
        """Draw from the density.

        Parameters
        ----------
        n_samples : int, default 1
            The number of draws.
        random_state : int, RandomState, Generator or None
            The seed or the source of randomness.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            Independent draws.

        Examples
        --------
        >>> from kdecore.sklearn import CoresetKernelDensity
        >>> model = CoresetKernelDensity().fit([[0], [0], [0], [9]])
        >>> model.sample(5, random_state=0).shape
        (5, 1)
        """
        check_is_fitted(self, "coreset_")
        draws = self.coreset_.kde.sample(n_samples, rng=_seed(random_state))
        return np.radians(draws[:, ::-1]) if self.coreset_.kde.domain == Sphere() else draws


def _in_degrees(points: Array) -> Array:
    """Longitude and latitude in degrees, from latitude and longitude in radians."""
    if points.shape[1] != 2 or np.abs(points[:, 0]).max() > math.pi / 2 * (1 + 1e-6):
        raise ValueError(
            "with metric='haversine', X must have two columns, latitude and then longitude, in "
            "radians; convert degrees with numpy.radians"
        )
    return np.column_stack([np.degrees(points[:, 1]), np.degrees(points[:, 0]).clip(-90, 90)])


def _seed(random_state: Any) -> int:
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31 - 1))
    return int(check_random_state(random_state).randint(2**31 - 1))
