"""What `compress` returns, and its file format."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from kdecore import kernels
from kdecore._utils import archives
from kdecore._utils.files import PathLike
from kdecore.coreset import Coreset
from kdecore.density.certificate import ErrorReport
from kdecore.density.estimator import KDE
from kdecore.kernels import Kernel

_KIND, _VERSION = "kdecore coreset", 1


@dataclass(frozen=True, eq=False, repr=False)
class KDECoreset(Coreset):
    """Rows of a KDE's points, weighted so that they give nearly the same density.

    Attributes
    ----------
    indices, weights
        Sorted, distinct rows of the input, and their positive weights, which sum to 1.
    kde : KDE
        The estimate on those rows, with the input's kernel, bandwidth and bounds.
    error : ErrorReport
        Its distance from the full estimate.
    n : int
        The number of rows of the input.
    """

    kde: KDE
    error: ErrorReport
    n: int

    def __post_init__(self) -> None:
        given = self.indices
        super().__post_init__()
        if not np.array_equal(given, self.indices) or self.size != self.kde.n:
            raise ValueError("the indices must be sorted and distinct, one for each point")

    @property
    def columns(self) -> tuple[str, ...] | None:
        """The names of the axes, if the input had any."""
        return self.kde.columns

    def save(self, path: PathLike) -> None:
        """Write a .npz file that `kdecore.load` reads."""
        arrays = smoothing_arrays(self.kde) | {
            "indices": self.indices,
            "weights": self.weights,
            "points": self.kde.points,
            "n": self.n,
            "error_l2": self.error.l2,
            "error_sup": self.error.sup,
            "certified": self.error.certified,
        }
        archives.write_archive(path, _KIND, _VERSION, arrays)

    def __repr__(self) -> str:
        return f"KDECoreset({self.size:,} of {self.n:,} points, dim={self.kde.dim}, {self.error})"


def load(path: PathLike, *, kernel: Kernel | None = None) -> KDECoreset:
    """Read a coreset that `KDECoreset.save` wrote.

    A file holds no code, so one made with a kernel of your own needs that `kernel` again.
    """
    arrays = archives.read_archive(path, _KIND, _VERSION)
    options = smoothing_options(arrays, path, _KIND, kernel)
    with archives.blaming(path, _KIND):
        kde = KDE(arrays["points"], weights=arrays["weights"], **options)
        error = ErrorReport(
            float(arrays["error_l2"]), float(arrays["error_sup"]), bool(arrays["certified"])
        )
        return KDECoreset(arrays["indices"], arrays["weights"], kde, error, int(arrays["n"]))


def smoothing_arrays(kde: KDE) -> dict[str, Any]:
    """All of a KDE but its points and weights, for an archive."""
    return {
        "kernel": kernels.name_of(kde.kernel),
        "own_kernel": not kernels.is_built_in(kde.kernel),
        "bandwidth": kde.bandwidth,
        "covariance": kde.covariance,
        "bounds": kde.bounds,
        "columns": kde.columns,
    }


def smoothing_options(
    arrays: Mapping[str, Any], path: PathLike, kind: str, kernel: Kernel | None
) -> dict[str, Any]:
    """The keyword arguments of `KDE` that `smoothing_arrays` stored."""
    with archives.blaming(path, kind):
        name, own, bandwidth = (
            str(arrays["kernel"]),
            bool(arrays["own_kernel"]),
            arrays["bandwidth"],
        )
    if own and kernel is None:
        raise ValueError(
            f"{path} was made with the kernel {name!r}, which is not built in; "
            "load it in Python and pass that object as kernel="
        )
    if kernel is not None and kernels.name_of(kernels.resolve(kernel)) != name:
        raise ValueError(f"{path} was made with the kernel {name!r}; pass that one")
    return {
        "kernel": kernel if own else name,
        "bandwidth": None if "covariance" in arrays else bandwidth,
        **{key: arrays.get(key) for key in ("covariance", "bounds", "columns")},
    }
