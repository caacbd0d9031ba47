"""Hypothesis strategies for numbers and vectors.

Every value is built from integers below 100, for two reasons. Hypothesis optimises a target by
changing integers in whole steps, and does so poorly with floats. It also mixes constants of 100 and
over from the user's source files into its draws, so an unrelated edit could change a seeded search.
"""

import math

import numpy as np
from hypothesis import strategies as st

from kdecore._utils.validation import Array, as_count

_BASE = 64
_DIGIT = st.integers(0, _BASE - 1)
"""A larger integer is drawn as digits in this base."""
_SIXTEENTHS = st.integers(-99, 99).map(lambda k: k / 16)
_SCALE_STEPS = 96
"""There are this many scales above 1, and as many below."""
_MODERATE_SCALE_STEPS = 8
"""A scale of order 1 is within this many steps of 1."""


@st.composite
def between(draw: st.DrawFn, low: float, high: float) -> float:
    """Draw one of 4,096 evenly spaced numbers, with extra weight on the two ends.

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
    is_an_end = draw(st.integers(0, 3)) == 0  # One time in four.
    high_digit = draw(_DIGIT)
    low_digit = draw(_DIGIT)
    if is_an_end:
        fraction = 0.0 if high_digit < _BASE / 2 else 1.0
    else:
        fraction = (_BASE * high_digit + low_digit) / (_BASE**2 - 1)
    value = (1 - fraction) * low + fraction * high
    return float(min(max(value, low), high))  # Rounding may have passed an end.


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
    moderate = st.integers(-_MODERATE_SCALE_STEPS, _MODERATE_SCALE_STEPS)
    of_any_size = st.integers(-_SCALE_STEPS, _SCALE_STEPS)
    steps = st.one_of(moderate, of_any_size)
    return steps.map(lambda k: 10.0 ** (decades * k / _SCALE_STEPS))


def numbers(decades: float = 6) -> st.SearchStrategy[float]:
    """Draw a mixture of small whole numbers, multiples of 1/16, and numbers of any size.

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
    small_integers = st.integers(-3, 3).map(float)  # These make ties likely.
    of_any_size = st.tuples(_SIXTEENTHS, scales(decades)).map(math.prod)
    return st.one_of(small_integers, _SIXTEENTHS, of_any_size)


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
    least = as_count(min_dim, "min_dim")
    as_count(max_dim, "max_dim", minimum=least)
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
    return st.tuples(_DIGIT, _DIGIT, _DIGIT).map(_from_digits)


def _from_digits(digits: tuple[int, ...]) -> int:
    number = 0
    for digit in digits:
        number = _BASE * number + digit
    return number
