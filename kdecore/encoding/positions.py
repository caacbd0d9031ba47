"""Encoding a string of bits in the choice of a few data points.

The first axis is cut into K = n / (3 ln n) bins. Each bin is a union of 101 evenly spaced
intervals, so that all are occupied whatever the smooth density (the paper's Lemma 1).

The bins form m groups of G. Keeping one point from each group writes m digits in base G: a point's
group gives the digit's place, and its bin within the group gives the digit.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from kdecore._utils.validation import Array, Indices, as_count, as_points, as_positive
from kdecore.encoding.quantisation import HEADER_BITS, pack, unpack
from kdecore.encoding.series import FourierSeries, empirical_coefficients, frequencies

_INTERVALS_PER_BIN = 101
_MOST_POINTS = 4096
_CUTOFF = 1.5
"""The series that is encoded stops at the frequency `_CUTOFF / bandwidth`, in radians."""


def _bin_count(n: int) -> int:
    return int(n / (3 * math.log(n)))


def _bins(points: Array, n: int) -> Indices:
    """Return the bin of each point. The bins repeat `_INTERVALS_PER_BIN` times along the axis."""
    positions = points[:, 0] + 0.5
    phases = (_INTERVALS_PER_BIN * positions) % 1
    return (_bin_count(n) * phases).astype(np.intp)


def _in_cube(values: ArrayLike) -> Array:
    """Return the values as rows, after checking that they can be encoded."""
    points = as_points(values)
    if points.shape[1] > 3:
        raise ValueError(f"encoding works in 1 to 3 dimensions, not {points.shape[1]}")
    if np.abs(points).max() > 0.5:
        raise ValueError("encoding needs points within [-1/2, 1/2] on each axis; rescale them")
    return points


def capacity(n: int, size: int) -> int:
    """Count the bits that `size` points out of `n` can encode.

    Parameters
    ----------
    n : int
        The size of the sample.
    size : int
        The number m of points that are kept, from 2 to 4096.

    Returns
    -------
    int
        The count floor(m log2 G), where G is the number of bins in each of the m groups.

    Examples
    --------
    >>> from kdecore.encoding import capacity
    >>> capacity(2**20, 10)
    112
    """
    n = as_count(n, "n", minimum=2)
    size = as_count(size, "size", minimum=2)
    if size > _MOST_POINTS:
        raise ValueError(f"size must be at most {_MOST_POINTS}, not {size}")
    base = _bin_count(n) // size
    if base == 0:
        return 0
    message_count = base**size
    return message_count.bit_length() - 1  # The floor of log2, exactly.


def _length_and_base(n: int, size: int) -> tuple[int, int]:
    """Return the number of bits in a message, and the base G in which it is written."""
    length = capacity(n, size)
    if length <= HEADER_BITS:
        raise ValueError(
            f"{size} points out of {n} spell {length} bits, and {HEADER_BITS + 1} are needed; "
            f"use a larger sample, and a size of at most n / (6 ln n) = {_bin_count(n) // 2}"
        )
    return length, _bin_count(n) // int(size)


def encode(points: ArrayLike, *, size: int, bandwidth: float) -> Indices:
    """Choose `size` points whose positions encode an estimate of the density.

    Parameters
    ----------
    points : array_like of shape (n,) or (n, d)
        A sample in [-1/2, 1/2]^d, with d at most 3.
    size : int
        From 2 to n / (6 ln n), and at most 4096.
    bandwidth : float
        The estimate that is quantised is the sample's Fourier series up to 1.5 / bandwidth radians.

    Returns
    -------
    ndarray of shape (size,)
        The sorted row numbers. If a bin that is needed is empty, the encoding fails. The rows then
        include two from one bin, which `decode` reads as the zero function.

    Notes
    -----
    The coefficients are rounded to multiples of a step, which is whichever of 64 gives the least
    error. The first six bits name the step. The multiples follow in order of frequency, in signed
    exp-Golomb code, until the bits run out. The finest step is 3.6e-5, so however many bits there
    are, the risk on `kdecore.targets.Lacunary` does not go much below 1e-4.

    For a smooth density, a bin that is needed is empty with a chance of about 1 / n². For rounded
    or discrete data that is the usual outcome.

    References
    ----------
    .. [1] Turner, Liu and Rigollet (2021), "A statistical perspective on coreset density
       estimation", AISTATS, Theorem 1.

    Examples
    --------
    >>> import numpy as np
    >>> from kdecore.encoding import decode, encode
    >>> x = np.random.default_rng(0).beta(3, 3, 50_000) - 0.5
    >>> rows = encode(x, size=8, bandwidth=0.05)
    >>> decode(x[rows], n=len(x)).pdf([0.0]).round(1)
    array([1.9])
    """
    points = _in_cube(points)
    n, dim = points.shape
    cutoff = _CUTOFF / as_positive(bandwidth, "bandwidth")
    length, base = _length_and_base(n, size)

    # A frequency has two coefficients, each of at least one bit, so no more than these can fit.
    candidates = frequencies(length // 2, dim)
    radians = 2 * np.pi * np.linalg.norm(candidates, axis=1)
    frequency_count = int(np.sum(radians <= cutoff))
    coefficients = empirical_coefficients(points, 2 * frequency_count)
    message = int(pack(coefficients, length), base=2)

    wanted_bins = []
    for group in range(size):
        message, digit = divmod(message, base)
        wanted_bins.append(group * base + digit)

    bins = _bins(points, n)
    first_row_in_bin = np.full(_bin_count(n) + 1, n)  # An empty bin keeps the value n.
    np.minimum.at(first_row_in_bin, bins, np.arange(n))
    rows = first_row_in_bin[wanted_bins]
    a_wanted_bin_is_empty = rows.max() == n
    if a_wanted_bin_is_empty:
        rows = _rows_for_failure(bins, size)
    return np.sort(rows)


def _rows_for_failure(bins: Indices, size: int) -> Indices:
    """Return `size` distinct rows, two of which share a bin to show that the encoding failed."""
    fullest_bin = np.bincount(bins).argmax()
    pair = np.flatnonzero(bins == fullest_bin)[:2]
    others = np.setdiff1d(np.arange(size), pair)
    return np.concatenate([pair, others[: size - 2]])


def decode(points: ArrayLike, *, n: int) -> FourierSeries:
    """Read the density estimate from the points that `encode` chose.

    Parameters
    ----------
    points : array_like of shape (size,) or (size, d)
        All the chosen points, unrounded, in any order.
    n : int
        The size of the sample that they came from.

    Returns
    -------
    FourierSeries
        The quantised estimate.

    Notes
    -----
    A point's bin gives both its digit and the digit's place. Points that do not fall one in each
    group of bins are refused, but the code has no checksum: a small change can decode to another
    series.

    Examples
    --------
    >>> import numpy as np
    >>> from kdecore.encoding import decode, encode
    >>> x = np.random.default_rng(0).beta(3, 3, 50_000) - 0.5
    >>> rows = encode(x, size=8, bandwidth=0.05)
    >>> decode(x[rows[::-1]], n=len(x)).pdf([0.0]).round(1)
    array([1.9])
    """
    points = _in_cube(points)
    size, dim = points.shape
    length, base = _length_and_base(n, size)
    bins = np.sort(_bins(points, n))
    two_share_a_bin = np.any(np.diff(bins) == 0)
    if two_share_a_bin:  # This is how `encode` signals that it failed.
        return FourierSeries(np.empty(0), dim, constant=0.0)
    groups, digits = np.divmod(bins, base)
    message = 0
    for digit in digits[::-1].tolist():
        message = message * base + digit
    one_in_each_group = np.array_equal(groups, np.arange(size))
    if not one_in_each_group or message.bit_length() > length:
        raise ValueError(
            f"these points are not an encoding for n = {n}; give all the rows that encode chose, "
            "unrounded, and the size of the sample that they came from"
        )
    bits = f"{message:b}".zfill(length)
    return FourierSeries(unpack(bits), dim)
