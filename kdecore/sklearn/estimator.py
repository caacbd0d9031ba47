"""The estimator, which is exact unless it is asked to compress."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from kdecore import _migrations, methods
from kdecore._utils.dask_partitions import computed
from kdecore._utils.frames import check_indexes
from kdecore._utils.validation import Array
from kdecore.compression import compress
from kdecore.density.cell_means import cell_means
from kdecore.density.derived import unchecked
from kdecore.density.queries import least_reliable_log
from kdecore.domains import Sphere
from kdecore.methods.protocol import fixes_size
from kdecore.sklearn.conventions import as_kde, in_degrees, is_spherical

try:
    from sklearn.base import BaseEstimator
    from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data
except ImportError as error:
    raise ImportError(
        "kdecore.sklearn needs scikit-learn 1.6 or later: pip install 'kdecore[sklearn]'"
    ) from error

_TRUSTED_GAP = 0.05
"""A log-density comes from the coreset only where it is proved to be this near to the exact one."""

_SEED_LIMIT = 2**31 - 1


class CoresetKernelDensity(BaseEstimator):
    """A quicker replacement for `sklearn.neighbors.KernelDensity`, which can also compress.

    It is exact unless `size` or `tol` is given. Then the model compresses the sample to a coreset,
    and scores a point on the coreset wherever that is within 0.05 of the exact log-density.
    Elsewhere, as in the tails, it scores the point on the sample, which it also keeps. With the
    Gaussian kernel, rows of that sample within a quarter of a bandwidth are merged.

    Parameters
    ----------
    bandwidth : float, "auto", "scott" or "silverman", default 1
        "auto" is the rule of `kdecore.KDE`, which follows the data's scale and shape. The others
        are as in scikit-learn: a number is the radius of a compact kernel, and "scott" and
        "silverman" assume that the data have variance 1.
    kernel : {"gaussian", "tophat", "epanechnikov", "exponential", "linear", "cosine"}
        With several features only the Gaussian is offered, since scikit-learn's kernels are
        radial and ours are products.
    size : int, optional
        Compress to a coreset of at most this many points.
    tol : float or "noise", optional
        Compress to this error, as in `kdecore.compress`.
    norm : {"l2", "sup", "relative"}, default "l2"
        The error that `tol` bounds. Under "relative", the coreset serves further into the tails.
    floor : float, default 1e-4
        The floor of the relative norm, as a share of the density's peak.
    method : str or Method, default "adaptive"
        As in `kdecore.compress`.
    random_state : int, RandomState, Generator or None, default 0
        The seed of the compression. It is fixed by default, so that fitting is repeatable.
    metric : {"euclidean", "minkowski", "haversine"}
        The distance between points. "minkowski" must have its default p = 2, so it is Euclidean.
        With "haversine", rows are latitude and longitude in radians, as is the bandwidth. The
        kernel is then von Mises-Fisher's, so the density integrates to 1 over the sphere, and
        `coreset_` is on `kdecore.domains.Sphere`, with longitude first and in degrees.
    algorithm, atol, rtol, breadth_first, leaf_size, metric_params : object
        These tune scikit-learn's trees. They are accepted, and have no effect.

    Attributes
    ----------
    coreset_ : KDECoreset
        The chosen rows, their weights, their KDE and its error. By default it has every row.
    bandwidth_ : float or ndarray
        The bandwidth, in scikit-learn's sense. "auto" gives one for each of several features, and
        `coreset_.kde.covariance` has any correlation between them.

    Examples
    --------
    >>> import numpy as np
    >>> from kdecore.sklearn import CoresetKernelDensity
    >>> X = np.random.default_rng(0).normal(size=(5000, 1))
    >>> model = CoresetKernelDensity(bandwidth=0.3).fit(X)
    >>> model.score_samples([[0.0]]).round(1)
    array([-1.])
    """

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
        self.bandwidth = bandwidth
        self.kernel = kernel
        self.size = size
        self.tol = tol
        self.norm = norm
        self.floor = floor
        self.method = method
        self.random_state = random_state
        self.metric = metric
        self.algorithm = algorithm
        self.atol = atol
        self.rtol = rtol
        self.breadth_first = breadth_first
        self.leaf_size = leaf_size
        self.metric_params = metric_params

    def fit(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Build the KDE of the rows of `X`, and compress it if `size` or `tol` is given.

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
        >>> model = CoresetKernelDensity(size=2).fit([[0], [0], [0], [9]])
        >>> model.coreset_.weights.round(2)
        array([0.75, 0.25])
        """
        X, sample_weight = computed((X, sample_weight))
        points = validate_data(self, X, dtype=np.float64)
        check_indexes(X=X, sample_weight=sample_weight)
        spherical = is_spherical(self.metric, self.metric_params)
        names = getattr(self, "feature_names_in_", None)
        kde, bandwidth = as_kde(
            points, sample_weight, names, self.bandwidth, self.kernel, spherical
        )
        self.coreset_ = compress(
            kde,
            size=self.size if self._compresses() else kde.n,
            tol=self.tol,
            norm=self.norm,
            floor=self.floor,
            method=self.method,
            rng=_seed(self.random_state),
        )
        # `_tails` is the KDE that scores the points where the coreset is not accurate enough.
        is_exact = not self.coreset_.error.sup  # The coreset has no error anywhere.
        self._tails = None if is_exact else cell_means(kde)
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

        Examples
        --------
        >>> from kdecore.sklearn import CoresetKernelDensity
        >>> model = CoresetKernelDensity().fit([[0], [0], [0], [9]])
        >>> model.score_samples([[0], [9]]).round(2)
        array([-1.21, -2.31])
        """
        check_is_fitted(self, "coreset_")
        kde = self.coreset_.kde
        points = validate_data(self, X, dtype=np.float64, reset=False)
        if kde.domain == Sphere():
            points = in_degrees(points)
        scores = unchecked(kde).logpdf(points)
        if self._tails is not None:
            is_unreliable = scores <= least_reliable_log(kde, _TRUSTED_GAP)
            scores[is_unreliable] = self._tails.logpdf(points[is_unreliable])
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
        kde = self.coreset_.kde
        draws = kde.sample(n_samples, rng=_seed(random_state))
        if kde.domain == Sphere():
            return np.radians(draws[:, ::-1])  # Back to latitude first, in radians.
        return draws

    def _compresses(self) -> bool:
        """Whether a size or a tolerance is set, directly or by the method."""
        method = methods.resolve(self.method)
        return self.size is not None or self.tol is not None or fixes_size(method)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(_migrations.kernel_density_state(state))


def _seed(random_state: Any) -> int:
    """Draw an integer seed from any of the forms that `random_state` may take."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(_SEED_LIMIT))
    return int(check_random_state(random_state).randint(_SEED_LIMIT))
