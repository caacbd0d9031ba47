"""Forty inequalities from the appendices of papers, on which the prover was developed."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy import cos, cosh, exp, log, pi, sin, sqrt
from scipy.special import erf, gammaln, ndtr

from kdecore.testing import Integers, Interval, Positive, Reals, Simplex


class Lemma(NamedTuple):
    """A claim lhs ≤ rhs, and the rest of the arguments of `prove`."""

    claim: Callable[..., Any]
    arguments: dict[str, Any]


def lemma(claim: Callable[..., Any], **arguments: Any) -> Lemma:
    return Lemma(claim, arguments)


def tail(x: Any) -> Any:
    return ndtr(-x)


def density(x: Any) -> Any:
    return exp(-(x**2) / 2) / sqrt(2 * pi)


def entropy(p: Any) -> Any:
    return -p * log(p) - (1 - p) * log(1 - p)


def kl(p: Any, q: Any) -> Any:
    return p * log(p / q) + (1 - p) * log((1 - p) / (1 - q))


def stirling(x: Any) -> Any:
    return (x + 1 / 2) * log(x) - x + log(2 * pi) / 2


def gross_entropy(p: Any) -> Any:
    return (1 + p) ** 2 * log(1 + p) + (1 - p) ** 2 * log(1 - p) - (1 + p**2) * log(1 + p**2)


def kearns_saul(p: Any, t: Any) -> Any:
    cumulant = log(p * exp(t * (1 - p)) + (1 - p) * exp(-t * p))
    return cumulant, (1 - 2 * p) * t**2 / (4 * log((1 - p) / p))


def bonami(a: Any, b: Any) -> Any:
    noisy = b / sqrt(3)
    return (((a + noisy) ** 4 + (a - noisy) ** 4) / 2) ** (1 / 4), sqrt(a**2 + b**2)


def schur(x: Any, y: Any, z: Any) -> Any:
    return x * y * (x + y) + y * z * (y + z) + z * x * (z + x), x**3 + y**3 + z**3 + 3 * x * y * z


def cyclic_sum(x: Any) -> Any:
    return (x / (np.roll(x, -1) + np.roll(x, -2))).sum()


X = {"x": Positive()}
P = {"p": Interval(0, 1)}
PQ = {"p": Interval(0, 1), "q": Interval(0, 1)}

LEMMAS = {
    "log(1 + x) ≤ x": lemma(lambda x: (log(1 + x), x), x=Reals(), where=lambda x: x > -1),
    "log(1 + x) above its quadratic": lemma(lambda x: (x - x**2 / 2, log(1 + x)), **X),
    "log(1 + x) above 2x/(2 + x)": lemma(lambda x: (2 * x / (2 + x), log(1 + x)), **X),
    "cosh x ≤ exp(x²/2)": lemma(lambda x: (cosh(x), exp(x**2 / 2)), x=Reals()),
    "Bennett to Bernstein": lemma(
        lambda x: (x**2 / (2 + 2 * x / 3), (1 + x) * log(1 + x) - x), **X
    ),
    "exp x ≤ 1 + x + x²": lemma(
        lambda x: (exp(x), 1 + x + x**2), x=Reals(), where=lambda x: x <= 1.79
    ),
    "Bernstein's exponential": lemma(
        lambda x: (exp(x) - 1 - x, x**2 / (2 * (1 - x / 3))), where=lambda x: x < 3, **X
    ),
    "Laurent–Massart": lemma(
        lambda x: (-log(1 - 2 * x) / 2 - x, x**2 / (1 - 2 * x)), where=lambda x: x < 1 / 2, **X
    ),
    "Mills, upper": lemma(lambda x: (tail(x), density(x) / x), **X),
    "Mills, lower": lemma(lambda x: (x * density(x) / (1 + x**2), tail(x)), **X),
    "Chernoff for the normal": lemma(lambda x: (tail(x), exp(-(x**2) / 2) / 2), **X),
    "Birnbaum": lemma(lambda x: (2 * density(x) / (x + sqrt(x**2 + 4)), tail(x)), **X),
    "Entropy, upper": lemma(lambda p: (entropy(p), 2 * log(2) * sqrt(p * (1 - p))), **P),
    "Entropy, lower": lemma(lambda p: (4 * log(2) * p * (1 - p), entropy(p)), **P),
    "Jordan": lemma(lambda x: (2 * x / pi, sin(x)), x=Interval(0, pi / 2)),
    "Hellinger below KL": lemma(lambda x: ((sqrt(x) - 1) ** 2, x * log(x) - x + 1), **X),
    "Kemperman": lemma(lambda x: ((x - 1) ** 2, (4 / 3 + 2 * x / 3) * (x * log(x) - x + 1)), **X),
    "Pólya": lemma(lambda x: (erf(x) ** 2, 1 - exp(-4 * x**2 / pi)), **X),
    "The sub-gamma rate": lemma(lambda x: (x**2 / (2 * (1 + x)), 1 + x - sqrt(1 + 2 * x)), **X),
    "Pinsker, binary": lemma(lambda p, q: (2 * (p - q) ** 2, kl(p, q)), **PQ),
    "Hoeffding's lemma": lemma(
        lambda p, x: (log(1 - p + p * exp(x)), p * x + x**2 / 8), x=Reals(), **P
    ),
    "Okamoto": lemma(
        lambda p, q: ((p - q) ** 2 / (2 * q), kl(p, q)), where=lambda p, q: p <= q, **PQ
    ),
    "KL below χ²": lemma(lambda p, q: (kl(p, q), (p - q) ** 2 / (q * (1 - q))), **PQ),
    "Young–Fenchel": lemma(lambda x, y: (x * y, x * log(x) - x + exp(y)), y=Reals(), **X),
    "Bernoulli": lemma(
        lambda x, y: (1 + x * y, (1 + x) ** y),
        x=Reals(),
        y=Reals(),
        where=lambda x, y: x > -1 and y >= 1,
    ),
    "Bretagnolle–Huber, binary": lemma(lambda p, q: ((p - q) ** 2, 1 - exp(-kl(p, q))), **PQ),
    "The logarithmic mean": lemma(
        lambda x, y: (log(y) - log(x), (y - x) / sqrt(x * y)),
        y=Positive(),
        where=lambda x, y: x <= y,
        **X,
    ),
    "Gross, two points": lemma(lambda p: (gross_entropy(p), 2 * p**2), **P),
    "Nesbitt": lemma(lambda x: (3 / 2, cyclic_sum(x)), x=Positive(3)),
    "Schur": lemma(schur, y=Positive(), z=Positive(), **X),
    "Motzkin": lemma(
        lambda x, y: (3 * x**2 * y**2, x**4 * y**2 + x**2 * y**4 + 1), x=Reals(), y=Reals()
    ),
    "Le Cam, binary": lemma(
        lambda p, q: ((p - q) ** 2, 1 - (sqrt(p * q) + sqrt((1 - p) * (1 - q))) ** 2), **PQ
    ),
    "Kearns–Saul": lemma(kearns_saul, t=Reals(), **P),
    "Pinsker, three points": lemma(
        lambda p, q: (abs(p - q).sum() ** 2 / 2, p @ log(p / q)), p=Simplex(3), q=Simplex(3)
    ),
    "Robbins": lemma(
        lambda x: (
            [stirling(x) + 1 / (12 * x + 1), gammaln(x + 1)],
            [gammaln(x + 1), stirling(x) + 1 / (12 * x)],
        ),
        where=lambda x: x >= 1,
        **X,
    ),
    "n² ≤ 2^n": lemma(lambda n: (n**2, 2**n), n=Integers(4, 10**12)),
    "Bonami, two points": lemma(bonami, a=Reals(), b=Reals()),
    "1 − cos x above 2x²/π²": lemma(lambda x: (2 * x**2 / pi**2, 1 - cos(x)), x=Interval(0, pi)),
    "Cauchy–Schwarz": lemma(lambda x, y: ((x @ y) ** 2, (x @ x) * (y @ y)), x=Reals(3), y=Reals(3)),
    "Shapiro, four terms": lemma(lambda x: (2, cyclic_sum(x)), x=Positive(4)),
}
