"""How near lhs ≤ rhs comes to failing, for sides of either sign."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kdecore._utils.validation import Array

MARGIN = 1e-12
"""A confirmed violation is at least this large, relative to the bound."""
ROUNDING = 1e-9
"""A smaller violation in floating point is put down to rounding."""
UNDEFINED = -2000.0
"""The score of a point where the claim says nothing. Every other score is higher."""
LARGEST_DIFFERENCE = 1e300
"""A score caps |lhs - rhs| at this, so that it stays finite."""
_BEYOND_LOGARITHMS = 1000.0
"""The logarithm of every positive float is smaller in size than this."""


class Sides(NamedTuple):
    """The two sides at one point, and their ratio, which exceeds 1 just when lhs > rhs.

    `doubt` says why ball arithmetic did not confirm them, and is empty if it did.
    """

    lhs: float
    rhs: float
    ratio: float
    doubt: str = ""

    @classmethod
    def of(cls, lhs: Any, rhs: Any) -> "Sides":
        """The ratio is taken in the sides' own arithmetic, whose range may be wider."""
        if rhs > 0:
            ratio = lhs / rhs
        elif lhs < 0:
            ratio = abs(rhs / lhs)
        else:
            ratio = math.inf if lhs > rhs else 0.0
        return cls(float(lhs), float(rhs), float(ratio))

    @property
    def score(self) -> float:
        """What a search climbs: the log of the ratio or, where it has none, the difference."""
        if 0 < self.ratio < math.inf:
            return math.log(self.ratio)
        beyond = _BEYOND_LOGARITHMS + math.asinh(min(LARGEST_DIFFERENCE, abs(self.lhs - self.rhs)))
        return beyond if self.ratio > 0 else -beyond

    @property
    def violated(self) -> bool:
        return self.ratio > 1 + (ROUNDING if self.doubt else MARGIN)

    @property
    def refuted(self) -> bool:
        return self.violated and not self.doubt


def ratios(left: Array, right: Array) -> Array:
    """That of `Sides`, for each entry."""
    with np.errstate(all="ignore"):
        opposite = np.where(left > right, np.inf, 0.0)
        return np.where(right > 0, left / right, np.where(left < 0, abs(right / left), opposite))


def worst_entry(left: Array, right: Array) -> Sides:
    """The entry of two flat arrays that has the highest score."""
    heights = np.fmax(ratios(left, right), 0)
    highest = np.flatnonzero(heights == heights.max())
    index = highest[(left[highest] / 2 - right[highest] / 2).argmax()]
    return Sides.of(float(left[index]), float(right[index]))


def two_sides(result: Any) -> Any:
    """What a claim returned, if that is a pair."""
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise TypeError(f"a claim must return its two sides, (lhs, rhs), not {result!r}")
    return result


def paired(lhs: NDArray[Any], rhs: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Both sides as flat arrays of one length."""
    try:
        left, right = np.broadcast_arrays(lhs, rhs)
    except ValueError:
        raise ValueError(
            f"lhs has shape {lhs.shape} and rhs {rhs.shape}; give them the same shape"
        ) from None
    if left.size == 0:
        raise ValueError("lhs and rhs are empty, so the assertion could not fail; give a value")
    return left.ravel(), right.ravel()


def tightened(right: Array, factor: float) -> Array:
    """The bounds that a ratio above `factor` exceeds, whatever their sign."""
    return right * np.where(right < 0, 1 / factor, factor)
