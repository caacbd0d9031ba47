"""Checks on users' input. Each error names the cause and the cure."""

import math
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
Seed: TypeAlias = int | np.integer | np.random.SeedSequence | np.random.Generator | None

T = TypeVar("T")

_COMPLEX_OR_TIME_KINDS = "cmM"  # NumPy's codes for complex numbers, durations and dates

MEMORY_LIMIT = 4 * 2**30
"""The most bytes that one request may need for a result or a working array."""


class TooLargeError(ValueError, MemoryError):
    """A request was refused because it would need more than the stated limit."""


def check_memory(n_bytes: float, what: str, cure: str) -> None:
    """Refuse `what` before anything is allocated, if it needs more than the limit."""
    if n_bytes > MEMORY_LIMIT:
        raise TooLargeError(
            f"{what} would need {n_bytes / 2**30:,.1f} GiB, over the limit of "
            f"{MEMORY_LIMIT / 2**30:.0f} GiB; {cure}"
        )


def frozen(array: NDArray[Any]) -> NDArray[Any]:
    """A read-only view. Give compiled loops the original, since Numba recompiles for read-only."""
    view = array.view()
    view.flags.writeable = False
    return view


def as_floats(values: ArrayLike, name: str, *, copy: bool = False) -> Array:
    """A writable, C-ordered float64 array, which may be the caller's own unless `copy` is set."""
    if np.ma.is_masked(values):
        raise ValueError(f"{name} has masked entries; remove those rows or fill them in")
    if hasattr(values, "toarray"):
        raise ValueError(f"{name} is a sparse matrix; make it dense with .toarray()")
    try:
        raw = np.asarray(values)
        if raw.dtype == object and hasattr(values, "isna"):
            raw = np.where(values.isna(), np.nan, raw)  # pandas.NA cannot be cast to a float.
        if raw.dtype.kind in _COMPLEX_OR_TIME_KINDS:
            raise TypeError(f"its type is {raw.dtype}")
        if copy or not raw.flags.writeable:
            return np.array(raw, np.float64, order="C")
        return np.asarray(raw, np.float64, order="C")
    except (TypeError, ValueError) as error:
        if hasattr(values, "columns") and hasattr(values, "items"):
            # Converting each column of a frame raises an error that names the one at fault.
            for label, column in values.items():
                as_floats(column, f"column {label!r} of {name}")
        raise ValueError(
            f"{name} must hold real numbers in rows of equal length ({error}); "
            "convert or leave out the other columns"
        ) from None


def check_finite(values: Array, name: str, weights: Array | None = None) -> None:
    """Refuse NaN and infinity, naming the first such row. Rows of weight zero are ignored."""
    finite = np.isfinite(values)
    if weights is not None:
        finite[weights == 0] = True
    if not finite.all():
        first = np.unravel_index(np.argmin(finite), values.shape)
        kind = "NaN" if np.isnan(values[first]) else "infinity"
        raise ValueError(f"{name} has {kind} in row {first[0]}; remove that row or fill it in")


def as_matrix(values: ArrayLike, name: str, *, copy: bool = False) -> Array:
    """An array of shape `(n, d)`, from one of that shape or `(n,)`. Its values are not checked."""
    array = as_floats(values, name, copy=copy)
    if array.ndim not in (1, 2):
        raise ValueError(f"{name} must have shape (n,) or (n, d), not {array.shape}")
    if len(array) == 0:
        raise ValueError(f"{name} has no rows; give at least one")
    if array.size == 0:
        raise ValueError(f"{name} has no columns; give at least one")
    return array.reshape(len(array), -1)


def as_points(values: ArrayLike, name: str = "points", *, copy: bool = False) -> Array:
    """Finite points as an `(n, d)` array."""
    points = as_matrix(values, name, copy=copy)
    check_finite(points, name)
    return points


def as_weights(values: ArrayLike | None, n: int, name: str = "weights") -> Array:
    """A new array of `n` finite, non-negative weights, not all zero. None gives ones."""
    if values is None:
        return np.ones(n)
    weights = as_floats(values, name, copy=True)
    if weights.shape != (n,):
        raise ValueError(f"{name} must have shape ({n},), one for each row, not {weights.shape}")
    check_finite(weights, name)
    if weights.min() < 0:
        row = int(np.argmax(weights < 0))
        raise ValueError(f"{name} must not be negative, but row {row} has {weights[row]:g}")
    if weights.max() == 0:
        raise ValueError(f"{name} are all zero; give at least one row a positive weight")
    return weights


def is_number(value: Any) -> bool:
    """Whether the value is a real number other than True or False."""
    return isinstance(value, Real) and not isinstance(value, bool)


def as_count(value: Any, name: str, *, minimum: int = 1) -> int:
    """A whole number of at least `minimum`."""
    is_whole = is_number(value) and isinstance(value, Integral)
    if not is_whole or int(value) < minimum:
        raise ValueError(f"{name} must be a whole number of at least {minimum}, not {value!r}")
    return int(value)


def as_positive(value: Any, name: str) -> float:
    """A finite number above zero."""
    if not is_number(value) or not 0 < float(value) < math.inf:
        raise ValueError(f"{name} must be a finite number above zero, not {value!r}")
    return float(value)


def look_up(name: Any, known: Mapping[str, T], what: str) -> T:
    """The entry for `name`, whatever its letter case; an unknown name lists the known ones."""
    if isinstance(name, str):
        key = name.strip().lower()
        if key in known:
            return known[key]
    raise ValueError(f"unknown {what} {name!r}; choose from {', '.join(map(repr, known))}")
