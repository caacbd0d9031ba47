"""What `compress` returns, and its file format."""

import math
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

_KIND, _NEWEST = "kdecore coreset", 2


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
        The estimate on those rows, with the input's kernel, bandwidth, domain and bounds. It
        refuses a log-density, a quantile, a level or a conditional that `error` cannot support.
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
        given = self.indices
        super().__post_init__()
        if not np.array_equal(given, self.indices) or self.size != self.kde.n:
            raise ValueError("the indices must be sorted and distinct, one for each point")
        if self.size < self.n:  # Its weights were fitted, so they say nothing of sampling error.
            vars(self.kde).update(_total_count=0.0)
        if (error := self.error).sup > 0:
            vars(self.kde).update(_errors=Errors(error.l2, error.sup, error.relative, error.floor))
            vars(self.kde).pop("_reliability", None)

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
            "l2_certified": self.error.l2_certified > self.error.certified or None,
            "l2_interval": self.error.l2_interval,
        }
        # A reader of version 1 would pass over these, so they raise the version.
        newer = {
            "error_relative": self.error.relative,
            "floor": self.error.floor,
            "domain": as_text(self.kde.domain),
            "factors": self.kde.factors,
        }
        version = 2 if any(value is not None for value in newer.values()) else 1
        archives.write_archive(path, _KIND, version, arrays | newer)

    def _reliable_above(self, gap: float) -> float:
        """The value of log g above which the error keeps it within `gap` of log f."""
        reliability = self.kde._reliability
        return reliability.least_log(gap) + self.kde._log_height if reliability else -math.inf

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
    arrays = archives.read_archive(path, _KIND, _NEWEST)
    with archives.blaming(path, _KIND):
        name, own = str(arrays["kernel"]), bool(arrays["own_kernel"])
    if own and kernel is None:
        raise ValueError(
            f"{path} was made with the kernel {name!r}, which is not built in; "
            "load it in Python and pass that object as kernel="
        )
    if kernel is not None and kernels.name_of(kernels.resolve(kernel)) != name:
        raise ValueError(f"{path} was made with the kernel {name!r}; pass that one")
    with archives.blaming(path, _KIND):
        bandwidth = None if "covariance" in arrays else arrays["bandwidth"]
        if "factors" in arrays:
            bandwidth = Variable(bandwidth, factors=arrays["factors"])
        domain = arrays["domain"].tolist() if "domain" in arrays else None
        kde = KDE(
            arrays["points"],
            weights=arrays["weights"],
            kernel=kernel if own and kernel else name,
            bandwidth=bandwidth,
            covariance=arrays.get("covariance"),
            bounds=stored_domain(arrays.get("bounds"), arrays["points"].shape[-1], domain),
            columns=arrays.get("columns"),
        )
        if np.ptp(kde.weights):  # A file does not say whether these were counts.
            vars(kde).update(_total_count=0.0)
        error = _error_in(arrays)
        return KDECoreset(arrays["indices"], arrays["weights"], kde, error, int(arrays["n"]))


def _error_in(arrays: dict[str, Any]) -> ErrorReport:
    numbers = {name: float(arrays[f"error_{name}"]) for name in ("l2", "sup")}
    if "floor" in arrays or "error_relative" in arrays:
        numbers |= {"relative": float(arrays["error_relative"]), "floor": float(arrays["floor"])}
    interval = None
    if "l2_interval" in arrays:
        low, high = map(float, arrays["l2_interval"])
        interval = low, high
    if not all(number >= 0 for number in (*numbers.values(), *(interval or ()))):
        raise ValueError("its error is negative or NaN")
    return ErrorReport(
        **numbers,
        certified=bool(arrays["certified"]),
        l2_certified=bool(arrays.get("l2_certified", False)),
        l2_interval=interval,
    )
