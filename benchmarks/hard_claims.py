"""False claims that a local optimiser should find hard, for five different reasons.

`worst_case` was tuned on them. Those in `unseen_claims.py` are the fair test of it.
"""

import itertools
import math
from typing import Any

import numpy as np
from scipy.special import gammaln, ndtr

from benchmarks.false_claims import Case, classical, sine_remainder
from kdecore.testing import Integers, Interval, Positive, Reals

_SIGNS = np.array([(1, *signs) for signs in itertools.product([-1, 1], repeat=7)])
_PAIRS = np.triu_indices(5, 1)


def _wirtinger(x: Any) -> Any:
    """For a sequence that is zero beyond both ends (Fan, Taussky and Todd)."""
    steps = x[0] ** 2 + ((x[1:] - x[:-1]) ** 2).sum() + x[-1] ** 2
    return 4 * np.sin(np.pi / (2 * len(x) + 2)) ** 2 * (x @ x), steps


def _khintchine(a: Any) -> Any:
    return np.sqrt(a @ a), np.sqrt(2) * abs(_SIGNS @ a).mean()


def _largest_determinant(A: Any) -> Any:
    return np.linalg.det(A), 4


def _five_points(x: Any) -> Any:
    """In a unit square, they are furthest apart at the corners and the centre."""
    gaps = x[_PAIRS[0]] - x[_PAIRS[1]]
    return (gaps**2).sum(axis=1).min(), 1 / 2


def _gibbs(x: Any) -> Any:
    """The first of 25 peaks reaches 1.821."""
    k = np.arange(1, 51)
    return (np.sin(k * x) / k).sum(), 1.82


def _three_sines(x: Any) -> Any:
    return np.sin(x) + np.sin(np.sqrt(2) * x) + np.sin(np.sqrt(3) * x), 2.95


def _cirtoaje(a: Any, b: Any) -> Any:
    """The largest factor that works in the exponents is e."""
    return a ** (2.75 * b) + b ** (2.75 * a), a ** (2.75 * a) + b ** (2.75 * b)


def _binomial_peak(n: Any, k: Any, p: Any) -> Any:
    """The bound is approached at k = 0 and np = 1/2, as n grows."""
    log_choices = gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
    chance = np.exp(log_choices + k * np.log(p) + (n - k) * np.log1p(-p))
    return chance * np.sqrt(n * p * (1 - p)), 1 / np.sqrt(2 * math.e)


def _root_of_two(p: Any, q: Any) -> Any:
    """Only 17/12 is this near."""
    return 1 / (2.83 * q**2), abs(np.sqrt(2) - p / q)


def _sum_on_a_ball(x: Any) -> Any:
    return x.sum(), np.sqrt(6)


def _logarithm(x: Any) -> Any:
    """The two sides meet at x = exp(50)."""
    return np.log(x), 50 * x ** (1 / 50) / math.e


def _mills(x: Any) -> Any:
    """Cut by 0.1%, it fails from x = 32, and floats underflow from 38."""
    return ndtr(-x), np.exp(-(x**2) / 2) / (x * np.sqrt(2 * np.pi))


def hard_claims() -> dict[str, Case]:
    sharp = classical()
    sine = Case(sine_remainder, {"x": Positive()})
    binomial = {"n": Integers(20, 10_000), "k": Integers(0, 20), "p": Interval(1e-9, 1 - 1e-9)}
    return {
        # The margin is near the rounding error.
        "Pinsker, cut by 1e-6": sharp["Pinsker"].cut(1e-6),
        "Hoeffding's lemma, cut by 1e-6": sharp["Hoeffding's lemma"].cut(1e-6),
        "Hardy, cut by 1e-9": sharp["Hardy"].cut(1e-9),
        "Sine's remainder, cut by 1e-10": sine.cut(1e-10),
        # There are many variables, and in two of them kinks.
        "Wirtinger, 10 terms, cut": Case(_wirtinger, {"x": Reals(10)}).cut(),
        "Khintchine, 8 signs, cut": Case(_khintchine, {"a": Reals(8)}).cut(),
        "Five points in a square, cut": Case(_five_points, {"x": Interval(0, 1, (5, 2))}).cut(),
        # There are many lesser peaks, or a ridge of ties.
        "Gibbs's overshoot": Case(_gibbs, {"x": Interval(0, 6.25)}),
        "Three sines": Case(_three_sines, {"x": Interval(0, 1000)}),
        "Cîrtoaje's powers": Case(_cirtoaje, {"a": Positive(), "b": Positive()}),
        # Some variables are integers, with too many combinations to try.
        "Binomial peak, cut": Case(_binomial_peak, binomial).cut(),
        "Fractions near √2": Case(_root_of_two, {"p": Integers(1, 1500), "q": Integers(10, 1000)}),
        # The violation is at an edge, or far out.
        "Largest determinant, cut": Case(
            _largest_determinant, {"A": Interval(-1, 1, (3, 3))}
        ).cut(),
        "Sum on a ball, cut": Case(_sum_on_a_ball, {"x": Reals(6)}, lambda x: x @ x <= 1).cut(),
        "Logarithm and a root, cut": Case(_logarithm, {"x": Positive()}).cut(),
        "Mills's ratio, cut": Case(_mills, {"x": Positive()}).cut(),
    }
