"""Hypothesis strategies for numbers and vectors.

Every value is built from integers below 100. Hypothesis climbs toward a target in whole steps,
which suits such digits and not floats; and it mixes constants of 100 and over from the user's
source files into its draws, which would let an unrelated edit change a seeded search.

The strategies draw only small integers, so a seeded search does not change when other source files
do.
"""

import math

import numpy as np
from hypothesis import strategies as st

from kdecore._utils.validation import Array, as_count

_DIGIT = st.integers(0, 63)
_SIXTEENTHS = st.integers(-99, 99).map(lambda k: k / 16)


@st.composite
def between(draw: st.DrawFn, low: float, high: float) -> float:
    """Draw one of 4,096 evenly spaced numbers, and both ends often.

    Parameters
    ----------
    low, high : float
        The least and the greatest.

    Returns
    -------
    SearchStrategy
        It draws floats.

    Examples
    --------
    >>> from hypothesis import find
    >>> from kdecore.testing import between
    >>> find(between(0, 2), lambda x: x > 1)
    2.0
    """
    if not -math.inf < low <= high < math.inf:
        raise ValueError(f"between needs finite ends with low <= high, not {low} and {high}")
    inside, coarse, fine = draw(st.integers(0, 3)), draw(_DIGIT), draw(_DIGIT)
    share = (64 * coarse + fine) / 4095 if inside else coarse // 32
    return float(min(max((1 - share) * low + share * high, low), high))


def scales(decades: float = 6) -> st.SearchStrategy[float]:
    """Draw positive numbers of many sizes, half of them of order 1.

    Parameters
    ----------
    decades : float
        Scales run from ``10**-decades`` to ``10**decades``.

    Returns
    -------
    SearchStrategy
        It draws floats.

    Examples
    --------
    >>> from hypothesis import find
    >>> from kdecore.testing import scales
    >>> find(scales(3), lambda scale: scale > 999)
    1000.0
    """
    exponents = st.one_of(st.integers(-8, 8), st.integers(-96, 96))
    return exponents.map(lambda k: 10.0 ** (decades * k / 96))


def numbers(decades: float = 6) -> st.SearchStrategy[float]:
    """Draw small whole numbers, which tie; sixteenths; and sixteenths times a scale.

    Parameters
    ----------
    decades : float
        Scales run from ``10**-decades`` to ``10**decades``.

    Returns
    -------
    SearchStrategy
        It draws floats.

    Examples
    --------
    >>> from hypothesis import find
    >>> from kdecore.testing import numbers
    >>> find(numbers(), lambda x: x**3 > x + 1)
    2.0
    """
    wild = st.tuples(_SIXTEENTHS, scales(decades)).map(lambda pair: pair[0] * pair[1])
    return st.one_of(st.integers(-3, 3).map(float), _SIXTEENTHS, wild)


def vectors(
    min_dim: int = 1, max_dim: int = 6, *, elements: st.SearchStrategy[float] | None = None
) -> st.SearchStrategy[Array]:
    """Draw vectors of varying length.

    Parameters
    ----------
    min_dim, max_dim : int
        The least and the greatest length.
    elements : SearchStrategy, optional
        It draws each entry. The default is ``numbers()``.

    Returns
    -------
    SearchStrategy
        It draws arrays of shape `(d,)`.

    Examples
    --------
    >>> from hypothesis import find
    >>> from kdecore.testing import vectors
    >>> find(vectors(), lambda x: len(x) == 3)
    array([0., 0., 0.])
    """
    as_count(max_dim, "max_dim", minimum=as_count(min_dim, "min_dim"))
    entries = numbers() if elements is None else elements
    return st.lists(entries, min_size=min_dim, max_size=max_dim).map(np.array)


def seeds() -> st.SearchStrategy[int]:
    """Draw seeds for an `rng` argument.

    Returns
    -------
    SearchStrategy
        It draws integers from 0 to 2¹⁸ − 1.

    Examples
    --------
    >>> from hypothesis import find
    >>> from kdecore.testing import seeds
    >>> find(seeds(), lambda seed: seed % 2 == 1)
    1
    """
    return st.tuples(_DIGIT, _DIGIT, _DIGIT).map(lambda d: 4096 * d[0] + 64 * d[1] + d[2])
