"""The result that every reduction returns: chosen rows and their weights."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kdecore._utils.validation import Array, frozen


@dataclass(frozen=True, eq=False, repr=False)
class Coreset:
    """Sorted, distinct row numbers, each with a positive weight.

    Parameters
    ----------
    indices : array_like of int
        Row numbers, in any order. The weights of a repeated row are added up.
    weights : array_like
        One for each index, and not negative. Rows of weight zero are left out.

    Examples
    --------
    >>> import kdecore
    >>> core = kdecore.Coreset([7, 2, 7], [0.25, 0.25, 0.5])
    >>> core.indices, core.weights
    (array([2, 7]), array([0.25, 0.75]))
    """

    indices: NDArray[np.int64]
    weights: Array

    def __post_init__(self) -> None:
        indices = np.asarray(self.indices)
        weights = np.asarray(self.weights, dtype=np.float64)
        if indices.ndim != 1 or indices.shape != weights.shape:
            raise ValueError(
                f"a coreset needs one weight for each index, but got shapes {indices.shape} "
                f"and {weights.shape}"
            )
        are_integers = indices.dtype.kind in "iu"
        if indices.size == 0 or not are_integers or indices.min() < 0:
            raise ValueError("a coreset's indices must be one or more whole numbers from 0 up")
        if not np.isfinite(weights).all() or weights.min() < 0 or weights.max() == 0:
            raise ValueError("a coreset's weights must be finite, not negative and not all zero")
        distinct, position = np.unique(indices, return_inverse=True)
        totals = np.bincount(position, weights)
        kept = totals > 0
        object.__setattr__(self, "indices", frozen(distinct[kept].astype(np.int64)))
        object.__setattr__(self, "weights", frozen(totals[kept]))

    @property
    def size(self) -> int:
        """The number of rows kept."""
        return len(self.indices)

    def __len__(self) -> int:
        return self.size

    def __repr__(self) -> str:
        return f"{type(self).__name__}(size={self.size}, total_weight={self.weights.sum():.6g})"

    def __reduce__(self) -> tuple[Any, ...]:
        # Going through the constructor keeps the arrays read-only after unpickling.
        return type(self), tuple(getattr(self, field.name) for field in fields(self))
