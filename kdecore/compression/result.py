"""What `compress` returns, and its file format."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kdecore import kernels
from kdecore._utils import archives
from kdecore._utils.files import PathLike
from kdecore.coreset import Coreset
from kdecore.density.bandwidth import Variable
from kdecore.density.certificate import ErrorReport
from kdecore.density.domains import as_text, stored_domain
from kdecore.density.estimator import KDE
from kdecore.density.functionals.reliability import Errors
from kdecore.kernels import Kernel

_KIND = "kdecore coreset"
_NEWEST_VERSION = 2


@dataclass(frozen=True, eq=False, repr=False)
class KDECoreset(Coreset):
    """Rows of a KDE's points, weighted so that they give nearly the same density.

    Parameters
    ----------
    indices : ndarray of int
        Sorted, distinct rows of the input.
    weights : ndarray
        Their positive weights, which sum to 1.
    kde : KDE
        The estimate on those rows, with the input's kernel, bandwidth, domain and bounds. Asked
        for a log-density, a quantile, a level or a conditional, it raises a ValueError if `error`
        is so large that the answer could be far from the full estimate's.
    error : ErrorReport
        Its distance from the full estimate.
    n : int
        The number of rows of the input.

    Examples
    --------
    >>> import kdecore
    >>> core = kdecore.compress(kdecore.KDE([0, 0, 0, 9], bandwidth=1), size=2, rng=0)
    >>> core.kde.points.ravel(), core.weights.round(3)
    (array([0., 9.]), array([0.75, 0.25]))
    """

    kde: KDE
    error: ErrorReport
    n: int

    def __post_init__(self) -> None:
        given_indices = self.indices
        super().__post_init__()  # This sorts the indices, and merges repeated ones.
        if not np.array_equal(given_indices, self.indices) or self.size != self.kde.n:
            raise ValueError("the indices must be sorted and distinct, one for each point")
        # If rows were dropped, the weights of the others no longer count observations.
        if self.size < self.n:
            _forget_counts(self.kde)
        if self.error.sup > 0:
            _limit_to_error(self.kde, self.error)

    @property
    def columns(self) -> tuple[str, ...] | None:
        """The names of the axes, if the input had any."""
        return self.kde.columns

    def save(self, path: PathLike) -> None:
        """Write a file that `kdecore.load` reads.

        Parameters
        ----------
        path : str or path-like
            A NumPy archive, which is replaced whole or not at all. It holds no pickle.

        Examples
        --------
        >>> import kdecore, numpy as np
        >>> kdecore.compress(kdecore.KDE([0, 1, 2, 4, 8]), size=3, rng=0).save("core.npz")
        >>> np.load("core.npz")["points"].shape
        (3, 1)
        """
        # `certified` covers the L2 error too, so `l2_certified` is stored only if it says more.
        only_l2_is_certified = self.error.l2_certified and not self.error.certified
        l2_certified = True if only_l2_is_certified else None
        # An entry that is None is left out of the file.
        arrays = {
            "kernel": kernels.name_of(self.kde.kernel),
            "own_kernel": not kernels.is_built_in(self.kde.kernel),
            "bandwidth": self.kde.bandwidth,
            "covariance": self.kde.covariance,
            "bounds": self.kde.bounds,
            "columns": self.kde.columns,
            "indices": self.indices,
            "weights": self.weights,
            "points": self.kde.points,
            "n": self.n,
            "error_l2": self.error.l2,
            "error_sup": self.error.sup,
            "certified": self.error.certified,
            "l2_certified": l2_certified,
            "l2_interval": self.error.l2_interval,
        }
        # A reader of version 1 would ignore these entries, so a file with any of them is version 2.
        version_2_entries = {
            "error_relative": self.error.relative,
            "floor": self.error.floor,
            "domain": as_text(self.kde.domain),
            "factors": self.kde.factors,
        }
        needs_version_2 = any(value is not None for value in version_2_entries.values())
        version = 2 if needs_version_2 else 1
        archives.write_archive(path, _KIND, version, arrays | version_2_entries)

    def __repr__(self) -> str:
        return f"KDECoreset({self.size:,} of {self.n:,} points, dim={self.kde.dim}, {self.error})"


def load(path: PathLike, *, kernel: Kernel | None = None) -> KDECoreset:
    """Read a coreset that `KDECoreset.save` wrote.

    Parameters
    ----------
    path : str or path-like
        The file, from this release or an earlier one.
    kernel : Kernel, optional
        A file holds no code, so one made with a kernel of your own needs that kernel again.

    Returns
    -------
    KDECoreset
        The coreset, with its estimate and its error.

    Examples
    --------
    >>> import kdecore
    >>> kde = kdecore.KDE([0, 1, 2, 4, 8], bandwidth=2)
    >>> kdecore.compress(kde, size=3, rng=0).save("core.npz")
    >>> kdecore.load("core.npz").kde
    KDE(n=3, dim=1, kernel='gaussian', bandwidth=[2])
    """
    arrays = archives.read_archive(path, _KIND, _NEWEST_VERSION)
    with archives.blaming(path, _KIND):
        kernel_name = str(arrays["kernel"])
        is_users_kernel = bool(arrays["own_kernel"])
    if is_users_kernel and kernel is None:
        raise ValueError(
            f"{path} was made with the kernel {kernel_name!r}, which is not built in; "
            "load it in Python and pass that object as kernel="
        )
    if kernel is not None and kernels.name_of(kernels.resolve(kernel)) != kernel_name:
        raise ValueError(f"{path} was made with the kernel {kernel_name!r}; pass that one")
    with archives.blaming(path, _KIND):
        kde = _stored_kde(arrays, kernel if is_users_kernel else kernel_name)
        error = _stored_error(arrays)
        return KDECoreset(arrays["indices"], arrays["weights"], kde, error, int(arrays["n"]))


def _stored_kde(arrays: dict[str, Any], kernel: Any) -> KDE:
    bandwidth = None if "covariance" in arrays else arrays["bandwidth"]
    if "factors" in arrays:
        bandwidth = Variable(bandwidth, factors=arrays["factors"])
    domain = arrays["domain"].tolist() if "domain" in arrays else None
    dim = arrays["points"].shape[-1]
    kde = KDE(
        arrays["points"],
        weights=arrays["weights"],
        kernel=kernel,
        bandwidth=bandwidth,
        covariance=arrays.get("covariance"),
        bounds=stored_domain(arrays.get("bounds"), dim, domain),
        columns=arrays.get("columns"),
    )
    if np.ptp(kde.weights) > 0:  # A file does not say whether unequal weights were counts.
        _forget_counts(kde)
    return kde


def _stored_error(arrays: dict[str, Any]) -> ErrorReport:
    numbers = {"l2": float(arrays["error_l2"]), "sup": float(arrays["error_sup"])}
    if "floor" in arrays or "error_relative" in arrays:
        numbers["relative"] = float(arrays["error_relative"])
        numbers["floor"] = float(arrays["floor"])
    every_number = list(numbers.values())
    interval = None
    if "l2_interval" in arrays:
        low, high = map(float, arrays["l2_interval"])
        interval = low, high
        every_number += interval
    if not all(number >= 0 for number in every_number):
        raise ValueError("its error is negative or NaN")
    return ErrorReport(
        **numbers,
        certified=bool(arrays["certified"]),
        l2_certified=bool(arrays.get("l2_certified", False)),
        l2_interval=interval,
    )


def _forget_counts(kde: KDE) -> None:
    """Mark the estimate as one whose number of observations is unknown."""
    vars(kde)["_total_count"] = 0.0  # A count of zero stands for unknown.


def _limit_to_error(kde: KDE, error: ErrorReport) -> None:
    """Tell the estimate its error, so that it refuses the questions which that error spoils."""
    vars(kde)["_errors"] = Errors(error.l2, error.sup, error.relative, error.floor)
    vars(kde).pop("_reliability", None)  # This was cached from the earlier error.
