"""Measures of how near the claim lhs ≤ rhs comes to failing, for sides of either sign."""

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
"""The score of a point where the claim is undefined or does not apply. It is the lowest score."""
LARGEST_DIFFERENCE = 1e300
"""A score caps |lhs - rhs| at this, so that it stays finite."""
_LOG_RATIO_LIMIT = 1000.0
"""The logarithm of every positive float lies between minus this number and this number."""


class Sides(NamedTuple):
    """The two sides at one point, and a ratio that exceeds 1 exactly when lhs > rhs.

    The ratio is lhs/rhs if rhs is positive, and rhs/lhs if both are negative.

    `doubt` is the reason why ball (interval) arithmetic could not confirm the sides. It is empty
    if they were confirmed.
    """

    lhs: float
    rhs: float
    ratio: float
    doubt: str = ""

    @classmethod
    def of(cls, lhs: Any, rhs: Any) -> "Sides":
        """Build the sides. The ratio is taken first, as a side may be too large for a float."""
        if rhs > 0:
            ratio = lhs / rhs
        elif lhs < 0:
            ratio = abs(rhs / lhs)
        else:
            ratio = math.inf if lhs > rhs else 0.0
        return cls(float(lhs), float(rhs), float(ratio))

    @property
    def score(self) -> float:
        """The number that a search maximises, which is the log of the ratio where that is finite.

        Where the ratio is 0 or infinite, the score orders points by lhs - rhs, and lies below or
        above every such logarithm.
        """
        if 0 < self.ratio < math.inf:
            return math.log(self.ratio)
        distance = min(LARGEST_DIFFERENCE, abs(self.lhs - self.rhs))
        size = _LOG_RATIO_LIMIT + math.asinh(distance)
        return size if self.ratio > 0 else -size

    @property
    def violated(self) -> bool:
        """Whether lhs exceeds rhs by more than the tolerance, which is wider if unconfirmed."""
        tolerance = ROUNDING if self.doubt else MARGIN
        return self.ratio > 1 + tolerance

    @property
    def refuted(self) -> bool:
        """Whether there is a violation that ball arithmetic has confirmed."""
        return self.violated and not self.doubt


def ratios(left: Array, right: Array) -> Array:
    """Return the ratio of each pair of entries, as `Sides` defines it."""
    with np.errstate(all="ignore"):
        if (right > 0).all():
            return left / right
        result = np.where(left > right, np.inf, 0.0)
        result = np.where(left < 0, abs(right / left), result)
        return np.where(right > 0, left / right, result)


def worst_entry(left: Array, right: Array) -> Sides:
    """Return the entry of two flat arrays that has the highest score."""
    entry_ratios = ratios(left, right)
    np.fmax(entry_ratios, 0, out=entry_ratios)  # This also turns NaN into 0.
    # Among the entries with the largest ratio, the one with the largest difference is worst.
    tied = np.flatnonzero(entry_ratios == entry_ratios.max())
    half_differences = left[tied] / 2 - right[tied] / 2  # Halving prevents an overflow.
    index = tied[half_differences.argmax()]
    return Sides.of(float(left[index]), float(right[index]))


def two_sides(result: Any) -> Any:
    """Check that a claim returned a pair, and return that pair."""
    if not isinstance(result, (tuple, list)) or len(result) != 2:
        raise TypeError(f"a claim must return its two sides, (lhs, rhs), not {result!r}")
    return result


def paired(lhs: NDArray[Any], rhs: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Broadcast the two sides, and return them as flat arrays of one length."""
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
    """Multiply positive bounds by `factor` and divide negative ones. Below 1, it lowers both."""
    if factor == 1:
        return right
    return right * np.where(right < 0, 1 / factor, factor)
