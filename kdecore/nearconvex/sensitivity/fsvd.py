"""The f-SVD as a result: an ellipsoid that sandwiches a loss."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kdecore._utils.validation import Array, check_memory
from kdecore.nearconvex.matrices import Matrix, row_blocks, scale_rows


class Ellipsoid(NamedTuple):
    """The ellipsoidal norm |DVᵀx|, which lies between loss/`alpha` and the loss.

    The columns of `axes` are the ellipsoid's semi-axes. For the data's rows, `rows @ axes` equals
    `rows @ V / D`, but it stays accurate when the entries of D differ hugely in size.
    """

    axes: Array
    D: Array
    V: Array
    alpha: float

    @classmethod
    def empty(cls, dim: int) -> "Ellipsoid":
        """Return the ellipsoid of a loss that is zero everywhere, which has rank 0."""
        return cls(np.zeros((dim, 0)), np.zeros(0), np.zeros((dim, 0)), 1.0)

    def shrunk(self, factor: float) -> "Ellipsoid":
        """The norm divided by `factor`, with the same alpha."""
        return self._replace(axes=self.axes * factor, D=self.D / factor)


def principal_axes(rows: Matrix, scale: Array, basis: Array, units: Array) -> Ellipsoid:
    """Return the norm |scale * (rows @ (units * x))| as an `Ellipsoid`.

    `basis` must whiten the scaled rows, as the result of `whiten` does.
    """
    # The scaled rows' Gram matrix is factor @ factor.T.
    factor = np.zeros(basis.shape)
    for part in row_blocks(rows):
        whitened = rows[part] @ basis
        factor += rows[part].T @ scale_rows(whitened, scale[part] ** 2)
    V, D, rotation = np.linalg.svd(factor * units[:, None], full_matrices=False)
    axes = basis @ rotation.T / units[:, None]
    return Ellipsoid(axes, D, V, alpha=1.0)


@dataclass(frozen=True, eq=False, repr=False)
class FSVD:
    """The result of `fsvd`: for every x, |DVᵀx| ≤ (Σ wᵢ g(pᵢ, x)^z)^(1/z) ≤ alpha |DVᵀx|.

    Parameters
    ----------
    D : (rank,) array
        The diagonal, in descending order.
    V : (d, rank) array
        Orthonormal columns.
    alpha : float
        A certified ratio of the outer ellipsoid to the inner one.
    _rows, _axes : array
        The matrices whose product is `U`. `fsvd` supplies them.

    Attributes
    ----------
    U : (n, rank) array
        The rows in the ellipsoid's coordinates, D⁻¹Vᵀp. It is dense, so it is computed only when
        it is first read.

    Examples
    --------
    >>> from kdecore import nearconvex as nc
    >>> result = nc.fsvd([[3, 1], [2, 4], [1, 1]], loss=nc.Lz(1))
    >>> (result.U * result.D @ result.V.T).round(6)
    array([[3., 1.],
           [2., 4.],
           [1., 1.]])
    """

    D: Array
    V: Array
    alpha: float
    _rows: Matrix
    _axes: Array

    @cached_property
    def U(self) -> Array:
        """The rows in the ellipsoid's coordinates."""
        size_in_bytes = 8 * self._rows.shape[0] * len(self.D)
        check_memory(size_in_bytes, "U", "map fewer rows, as rows @ V / D")
        return self._rows @ self._axes

    def __repr__(self) -> str:
        return f"FSVD(rank={len(self.D)}, alpha={self.alpha:.4g})"
